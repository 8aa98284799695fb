import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { createResponse } from '../http-source/api';
import { createIdRows, createPageHandler, useGateway } from '../http-source/support';

const gateway = useGateway();
const getPayloads = (id) => gateway.red.received(id).map(({ payload }) => payload);

describe('modes', () => {
  test('once runs at start', async () => {
    gateway.api.handler = () => createIdRows(1, 1);
    await gateway.red.deploy([
      { id: 'src', type: 'http-source', url: gateway.api.url, once: true, wires: [['first'], []] },
    ]);
    await expect.poll(() => getPayloads('first')).toEqual(createIdRows(1, 1));
  });

  test('polls start from the first page, never overlap, continue after a failure, and obey stop', async () => {
    const { red, api } = gateway;
    const config = {
      url: '/{{msg.topic}}',
      mode: 'stream',
      pollSeconds: 0.001,
      retries: 0,
      paging: { lastPage: 2 },
    };
    await gateway.deploy(
      config,
      async () => (await sleep(15), api.requests.length === 4 ? createResponse(500) : createIdRows(1, 1)),
    );
    api.maxInFlight = 0;
    await red.send('src', { topic: 'a' }, { topic: 'a' });
    await expect.poll(() => getPayloads('end').length).toBeGreaterThan(3);
    await red.send('src', { stop: true });
    await expect.poll(() => [red.status('src').text, api.inFlight]).toEqual(['stopped', 0]);
    expect(
      api.requests
        .slice(0, 8)
        .map(({ query }) => query.page)
        .join(''),
    ).toBe('12121212');
    expect([api.maxInFlight, red.caught.length]).toEqual([1, 1]);
    const requestCount = api.requests.length;
    await sleep(100);
    expect(api.requests).toHaveLength(requestCount);
  });

  test('stop cancels the run and the queued runs, without an error', async () => {
    const { red, api } = gateway;
    await gateway.deploy({ paging: { type: 'page' } }, ({ query }) =>
      query.page === '1' ? createIdRows(1, 2) : undefined,
    );
    await red.send('src', {}, {});
    await expect.poll(() => api.requests.length).toBe(2);
    const { end, errors } = await gateway.run({ stop: true });
    expect([end, errors]).toEqual([{ complete: false, rows: 2, rejected: 0, pages: 1 }, []]);
    await expect.poll(() => api.inFlight).toBe(0);
  });

  test('a deploy ends a request that hangs', async () => {
    await gateway.deploy({}, () => undefined);
    await gateway.red.send('src', {});
    await expect.poll(() => gateway.api.inFlight).toBe(1);
    await gateway.red.deploy([]);
    await expect.poll(() => gateway.api.inFlight).toBe(0);
    expect(gateway.red.log).not.toMatch(/Close timed out/);
  });
});

test('yields to the event loop while a large page is sent', async () => {
  const func = `const seen = global.get('seen') ?? { turn: 0, most: 0, all: 0 };
      global.set('seen', seen);
      if (seen.turn++ === 0) timers.setImmediate(() => (seen.turn = 0));
      seen.most = Math.max(seen.most, seen.turn);
      return ++seen.all === 60000 ? { payload: [seen.most, msg.payload.id] } : null;`;
  const counter = {
    id: 'count',
    type: 'function',
    func,
    libs: [{ var: 'timers', module: 'timers' }],
    outputs: 1,
    wires: [['rows']],
  };
  await gateway.deploy({ wires: [['count'], ['end']] }, () => createIdRows(1, 60_000), [counter]);
  const [[maxPerIteration, last]] = (await gateway.run()).rows;
  expect(last).toBe(60_000);
  expect(maxPerIteration).toBeLessThanOrEqual(500);
});

describe('a child', () => {
  const createChild = (overrides = {}) => ({
    id: 'child',
    type: 'http-source',
    url: `${gateway.api.url}/child/{{msg.payload.id}}`,
    retries: 0,
    wires: [['rows'], []],
    ...overrides,
  });
  const parent = { paging: { type: 'page' }, wires: [['child'], ['end']] };

  test.each(['row', 'page'])(
    'runs for each parent row (emit: %s), and the parent ends only after it',
    async (emit) => {
      const handler = async (request) =>
        request.path === '/items'
          ? createPageHandler(12, 4)(request)
          : (await sleep(40), { of: request.path });
      await gateway.deploy({ ...parent, emit }, handler, [createChild({ parallelism: 3 })]);
      const { messages, end } = await gateway.run();
      expect(end).toMatchObject({ complete: true, rows: 12 });
      const pairs = messages.map((msg) => [msg.parent.id, msg.payload.of]).sort(([a], [b]) => a - b);
      expect(pairs).toEqual(createIdRows(1, 12).map(({ id }) => [id, `/child/${id}`]));
    },
  );

  test('respects parallelism across all its runs', async () => {
    await gateway.deploy(
      { url: '/{{msg.payload}}', parallelism: 3, paging: { lastPage: 3 } },
      async () => (await sleep(20), []),
    );
    gateway.api.maxInFlight = 0;
    await gateway.red.send('src', ...createIdRows(1, 6).map(({ id }) => ({ payload: id })));
    await expect.poll(() => getPayloads('end').length).toBe(6);
    expect(gateway.api.maxInFlight).toBeLessThanOrEqual(3);
  });

  test("fails its parent's run, which then resumes at that page", async () => {
    let isBroken = true;
    const handler = (request) =>
      request.path === '/items'
        ? createPageHandler(6, 2)(request)
        : isBroken && request.path === '/child/3'
          ? createResponse(500)
          : [];
    await gateway.deploy({ ...parent, incremental: { name: 'parent' } }, handler, [
      createChild({ parallelism: 4 }),
    ]);
    const first = await gateway.run();
    expect([first.end.complete, first.errors.at(-1)]).toEqual([
      false,
      expect.stringMatching(/Page 2 was not stored: .*child\/3/),
    ]);
    isBroken = false;
    expect((await gateway.run()).end).toMatchObject({ complete: true, rows: 4 });
  });

  test('that is blocked lets its parent fetch no more than parallelism pages ahead', async () => {
    const { red, api } = gateway;
    const countPageRequests = () => api.requests.filter(({ path }) => path === '/items').length;
    await gateway.deploy(
      { ...parent, parallelism: 3 },
      (request) => (request.path === '/items' ? createPageHandler(1e6, 5000)(request) : undefined),
      [createChild()],
    );
    await red.send('src', {});
    await expect
      .poll(() => [countPageRequests(), red.status('src').text])
      .toEqual([4, expect.stringMatching(/2\d\d\d rows/)]);
    for (let round = 0; round < 25; round++) await gateway.drain();
    expect(countPageRequests()).toBe(4);
    await gateway.run({ stop: true });
  });

  test('that falls behind pauses its parent', async () => {
    const { red, api } = gateway;
    await gateway.deploy(
      parent,
      (request) => (request.path === '/items' ? createPageHandler(1e6, 500)(request) : undefined),
      [createChild()],
    );
    await red.send('src', {});
    await expect.poll(() => red.status('src').text).toMatch(/2[0-5]\d\d rows/);
    // An unthrottled parent sends rows in every event-loop iteration, however slow the machine is.
    for (let round = 0; round < 25; round++) await gateway.drain();
    expect(api.requests.length).toBeLessThan(10);
    const { end } = await gateway.run({ stop: true });
    expect(end).toMatchObject({ complete: false, pages: 4 });
    expect(end.rows).toBeLessThanOrEqual(2500);
  });
});
