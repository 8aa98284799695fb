import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { SourceIdentity } from '../../nodes/http-source/checkpoint/identity';
import { options } from '../../nodes/http-source/options';
import { RequestBuilder } from '../../nodes/http-source/request/request-builder';
import { readOptions } from '../../nodes/lib/options/read';
import { startNodeRed } from '../support/node-red';
import { createResponse } from './api';
import { createIdRows, createPageHandler, useGateway } from './support';

const gateway = useGateway({ inProcess: true });
const { deploy, read, run } = gateway;
const getCheckpointPath = (name) =>
  join(gateway.red.userDir, 'datagate/http-source', name, 'checkpoint.json');
const getIds = ({ rows }) => rows.map(({ id }) => id);

function writeCheckpoint(name, text) {
  mkdirSync(dirname(getCheckpointPath(name)), { recursive: true });
  writeFileSync(getCheckpointPath(name), text);
}

describe('resuming', () => {
  const failAtPage = (page) => (request) =>
    request.query.page === page ? createResponse(403) : createPageHandler(8, 2)(request);
  const createConfig = (name) => ({ paging: { type: 'page' }, incremental: { name } });

  test('continues after the last delivered page across a deploy, and restarts once complete', async () => {
    expect(getIds(await read(createConfig('resume'), failAtPage('3')))).toEqual([1, 2, 3, 4]);
    expect(getIds(await read(createConfig('resume'), createPageHandler(8, 2)))).toEqual([5, 6, 7, 8]);
    expect((await run()).rows).toEqual(createIdRows(1, 8));
  });

  test('restarts after msg.reset, or when the request has changed', async () => {
    await read(createConfig('afresh'), failAtPage('3'));
    await gateway.red.send('src', { reset: true });
    expect(getIds(await run())).toEqual([1, 2, 3, 4]);
    expect(
      (await read({ ...createConfig('afresh'), params: { size: 4 } }, createPageHandler(8, 4))).rows,
    ).toEqual(createIdRows(1, 8));
  });

  test('drops a cursor that has expired', async () => {
    const paging = { type: 'cursor', cursorPath: '$.next', maxPages: 1 };
    await read({ paging, incremental: { name: 'expired' } }, ({ query }) =>
      query.cursor ? createResponse(410) : { id: 1, next: 'old' },
    );
    expect((await run()).errors[0]).toMatch(/status 410.*saved position is dropped/);
    expect(getIds(await run())).toEqual([1]);
  });

  test('does not advance past a page that a store rejected', async () => {
    const table = {
      id: 'table',
      type: 'kps-table',
      name: 'Refusing',
      properties: [{ name: 'id', type: 'Integer' }],
    };
    const sink = { id: 'sink', type: 'kps-store', table: 'table' };
    let fifth: unknown = 'five';
    const handler = (request) =>
      createPageHandler(8, 2)(request).map(({ id }) => ({ id: id === 5 ? fifth : id }));
    await deploy({ ...createConfig('refused'), wires: [['sink', 'rows'], ['end']] }, handler, [table, sink]);
    expect((await run()).end.complete).toBe(false);
    fifth = 5;
    expect(getIds(await run())).toEqual([5, 6, 7, 8]);
  });
});

describe('the watermark', () => {
  const createConfig = (name, overrides = {}) => ({
    incremental: { name, field: 'at', param: 'since', ...overrides },
  });

  test('is sent next time, and rows at the boundary are neither missed nor repeated', async () => {
    const data = [
      { id: 0, at: 1 },
      { id: 2, at: 10 },
      { id: 1, at: 9 },
    ];
    const first = await read(createConfig('boundary', { initial: 9 }), () => data);
    expect([first.requests[0].url, getIds(first)]).toEqual(['/items?since=9', [2, 1]]);
    data.push({ id: 3, at: 10 }, { id: 2, at: 10 });
    const second = await run();
    expect([second.requests[0].url, getIds(second)]).toEqual(['/items?since=10', [3, 2]]);
    expect((await read(createConfig('boundary'), () => data)).end).toMatchObject({ complete: true, rows: 0 });
    await gateway.red.send('src', { reset: true });
    expect((await run()).requests[0].url).toBe('/items');
  });

  test.each([
    ['9007199254740992', '9007199254740993', undefined],
    ['"2024-03-09T12:00:00+02:00"', '"2024-03-09T11:00:00Z"', undefined],
    ['"2024-03-09T11:00:00Z"', '"2024-03-09T11:00:00.000000001Z"', undefined],
    ['"31.01.2024"', '"01.02.2024"', 'at date'],
    ['"a9"', '"b1"', undefined],
  ])('puts %s below %s, and sends it as the API wrote it', async (low, high, schema) => {
    await read({ ...createConfig(low + high), schema }, () => `[{"at":${high}},{"at":${low}}]`);
    const { requests, rows } = await run();
    expect([requests[0].query.since, rows]).toEqual([high.replaceAll('"', ''), []]);
  });

  test('is not taken from a row that has text in place of a time', async () => {
    await read(createConfig('odd-text'), () => [{ at: '2024-03-09' }, { at: 'unknown' }, { at: null }]);
    const { requests, rows } = await run();
    expect([requests[0].query.since, rows]).toEqual(['2024-03-09', [{ at: 'unknown' }, { at: null }]]);
  });

  test('remembers a row that was rejected before a resumption', async () => {
    let isBroken = true;
    const handler = ({ query }) =>
      query.page === '1' ? [{ at: 4, n: 'bad' }, { at: 5 }] : isBroken ? createResponse(403) : [{ at: 6 }];
    const paged = { ...createConfig('rejected'), paging: { lastPage: 2 } };
    await read({ ...paged, schema: 'at int, n int' }, handler);
    isBroken = false;
    expect((await run()).end).toMatchObject({ complete: true, rows: 1, rejected: 0 });
    expect((await run()).requests[0].url).toBe('/items?page=1&since=6');
    expect((await read({ ...paged, schema: 'at int, n string' }, handler)).rows).toEqual([
      { at: 4, n: 'bad' },
    ]);
  });

  test('does not advance in a failed run, and includes its pages after resumption', async () => {
    let isBroken = true;
    await read({ ...createConfig('broken'), paging: { lastPage: 2 } }, ({ query }) =>
      query.page === '1' ? [{ at: 9 }] : isBroken ? createResponse(403) : [{ at: 2 }],
    );
    isBroken = false;
    expect((await run()).requests.map(({ url }) => url)).toEqual(['/items?page=2']);
    expect((await run()).requests[0].url).toBe('/items?page=1&since=9');
  });

  test.each([
    ['promises more but names no page', { items: [{ at: 5 }], has_more: true }],
    ['is an error in place of the rows', { items: null, errors: [{ message: 'rate limited' }] }],
  ])('does not advance when a response %s, and that page is requested again', async (name, second) => {
    const paging = { type: 'cursor', cursorPath: '$.next' };
    const first = await read({ ...createConfig(name), contentField: '$.items', paging }, ({ query }) =>
      query.cursor ? second : { items: [{ at: 9 }], next: 'b' },
    );
    expect(first.end.complete).toBe(false);
    expect((await run()).requests.map(({ url }) => url)).toEqual(['/items?cursor=b']);
  });

  test('is separate for each parent', async () => {
    await read(
      { ...createConfig('children'), url: '/{{msg.payload}}' },
      ({ path }) => [{ at: path === '/a' ? 9 : 2 }],
      { payload: 'a' },
    );
    expect((await run({ payload: 'b' })).rows).toEqual([{ at: 2 }]);
    expect((await run({ payload: 'a' })).requests[0].url).toBe('/a?since=9');
  });

  test('is separate for each tenant in a header, but not for each token', async () => {
    const request = { headers: { 'X-Tenant': '{{msg.topic}}' }, params: { access_token: '{{msg.token}}' } };
    await read({ ...createConfig('by-header'), ...request }, () => [{ at: 9 }], { topic: 'a', token: 'one' });
    expect((await run({ topic: 'b', token: 'one' })).rows).toEqual([{ at: 9 }]);
    expect((await run({ topic: 'a', token: 'two' })).rows).toEqual([]);
  });

  test('moves when a 404 follows the last page', async () => {
    await read({ ...createConfig('ends-in-404'), paging: { type: 'page' } }, ({ query }) =>
      query.page === '1' ? [{ at: 9 }] : createResponse(404),
    );
    expect((await run()).requests[0].url).toBe('/items?page=1&since=9');
  });

  test('with manual commit, moves only when the end message comes back, and never backwards', async () => {
    let at = 0;
    const first = await read({ ...createConfig('manual'), commit: 'manual' }, () => [{ at: ++at }]);
    const [second, third] = [await run(), await run()];
    expect(third.requests[0].url).toBe('/items');
    await gateway.red.send(
      'src',
      { ...second.endMessage, commit: true },
      { ...first.endMessage, commit: true },
    );
    expect((await run()).requests[0].url).toBe('/items?since=2');
  });
});

/** An API that returns the rows of `data` whose `at` is at or after the parameter `since`. */
const filterSince =
  (data) =>
  ({ query }) =>
    data.filter(({ at }) => query.since === undefined || at >= query.since);

describe('a time in the future', () => {
  test.each([
    ['a timestamp', '2024-01-01T00:00:00Z', '2024-01-02T00:00:00Z', '2099-01-01T00:00:00Z'],
    ['a date', '2024-01-01', '2024-01-02', '2099-01-01'],
    ['Unix seconds', 1704067200, 1704153600, 4070908800],
    ['Unix milliseconds', 1704067200000, 1704153600000, 4070908800000],
  ])('as %s is sent once and does not hide later rows', async (name, first, second, future) => {
    const data = [
      { id: 1, at: first },
      { id: 2, at: future },
    ];
    expect(
      getIds(await read({ incremental: { name, field: 'at', param: 'since' } }, filterSince(data))),
    ).toEqual([1, 2]);
    data.push({ id: 3, at: second });
    const next = await run();
    expect([next.requests[0].query.since, getIds(next)]).toEqual([String(first), [3]]);
    expect(getIds(await run())).toEqual([]);
  });

  test('becomes the watermark when it has passed, and is not sent again', async () => {
    const at = new Date(Date.now() + 3_600_000).toISOString();
    await read({ incremental: { name: 'passing', field: 'at', param: 'since' } }, () => [{ at }]);
    const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.parse(at) + 1);
    onTestFinished(() => clock.mockRestore());
    const [second, third] = [await run(), await run()];
    expect([second.requests[0].query.since, third.requests[0].query.since]).toEqual([undefined, at]);
    expect([...second.rows, ...third.rows]).toEqual([]);
  });

  test('in a stored watermark is discarded', async () => {
    writeCheckpoint(
      'stored-future',
      JSON.stringify({
        version: 1,
        field: 'at',
        mark: { value: '"2099-01-01"', order: '2099-01-01', rows: [] },
      }),
    );
    const incremental = { name: 'stored-future', field: 'at', param: 'since' };
    expect(getIds(await read({ incremental }, filterSince([{ id: 1, at: '2024-01-01' }])))).toEqual([1]);
  });

  test.each([
    ['id', 4070908800],
    ['updatedAt', 202403091005],
  ])('is not assumed for %s = %d', async (field, value) => {
    await read({ incremental: { name: field, field, param: 'since' } }, () => [{ [field]: value }]);
    expect((await run()).requests[0].query.since).toBe(String(value));
  });
});

describe('dateOrder', () => {
  test.each([
    ['dmy', undefined, '05-03-2025', '02-04-2025'],
    ['dmy', 'at date', '05-03-2025', '02-04-2025'],
    ['dmy', 'at string', '05/03/25 10:00', '02/04/25 09:00'],
    ['mdy', 'at timestamp', '12/01/2024 10:00', '01/02/2025 09:00'],
  ])('%s with the schema %s puts %s before %s', async (dateOrder, schema, earlier, later) => {
    const data = [{ at: earlier }];
    await read(
      { dateOrder, schema, incremental: { name: `order ${schema}`, field: 'at', param: 'since' } },
      () => data,
    );
    data.push({ at: later });
    expect((await run()).rows).toHaveLength(1);
    const { requests, rows } = await run();
    expect([requests[0].query.since, rows]).toEqual([later, []]);
  });

  test.each([undefined, 'at date'])(
    'is named by the error for an ambiguous date, with the schema %s',
    async (schema) => {
      const incremental = { name: `ambiguous ${schema}`, field: 'at' };
      const { end, errors } = await read({ schema, incremental }, () => [{ at: '05-03-2025' }]);
      expect([end.complete, errors]).toEqual([false, [expect.stringMatching(/"05-03-2025".*set dateOrder/)]]);
    },
  );

  test('applies to every column, and is named where it is missing', async () => {
    const handler = () => [{ day: '05/03/2025' }];
    expect((await read({ schema: 'day date' }, handler)).errors[0]).toMatch(/set dateOrder/);
    expect((await read({ schema: 'day date', dateOrder: 'mdy' }, handler)).rows).toEqual([
      { day: '2025-05-03' },
    ]);
  });
});

describe('a rejected row', () => {
  const createConfig = (name, schema) => ({ schema, incremental: { name, field: 'at', param: 'since' } });
  const getTimes = ({ rows }) => rows.map(({ at }) => at);

  test('is reported once, stays in the status, and alone is sent after the schema changes', async () => {
    const data: any[] = [
      { at: 1, n: 1 },
      { at: 2, n: 1.5 },
      { at: 3, n: 'x' },
      { at: 4, n: 4 },
    ];
    const first = await read(createConfig('retry', 'at int, n int'), filterSince(data));
    expect([getTimes(first), first.caught.length]).toEqual([[1, 4], 2]);
    data.push({ at: 5, n: 5 }, { at: 5, n: 5.5 });
    const second = await run();
    expect([second.requests[0].query.since, getTimes(second), second.caught.length]).toEqual(['4', [5], 1]);
    expect(await run()).toMatchObject({ rows: [], caught: [] });
    await expect
      .poll(() => gateway.red.status('src'))
      .toMatchObject({ fill: 'yellow', text: expect.stringMatching(/3 rejected/) });

    const asDouble = await read(createConfig('retry', 'at int, n double, extra string'), filterSince(data));
    expect([asDouble.rows.map(({ n }) => n), asDouble.caught.length]).toEqual([[1.5, 5.5], 1]);
    expect(getTimes(await run())).toEqual([]);
    expect(getTimes(await read(createConfig('retry', 'at int, n string'), filterSince(data)))).toEqual([3]);
    const last = await run();
    expect([last.requests[0].query.since, last.rows]).toEqual(['5', []]);
    await expect.poll(() => gateway.red.status('src').fill).toBe('green');
  });

  test('is not confused with a delivered row that a mistaken schema rejects', async () => {
    const data = [
      { at: 1, n: 7 },
      { at: 2, n: 1.5 },
      { at: 3, n: true },
    ];
    await read(createConfig('mistake', 'at int, n int'), filterSince(data));
    expect(getTimes(await read(createConfig('mistake', 'at int, n boolean'), filterSince(data)))).toEqual([
      3,
    ]);
    expect(getTimes(await read(createConfig('mistake', 'at int, n string'), filterSince(data)))).toEqual([2]);
  });

  test('without a usable value is reported once too', async () => {
    const handler = () => [{ at: 'bad' }, { at: 5 }];
    expect((await read(createConfig('unusable', 'at int'), handler)).caught).toHaveLength(1);
    expect(await run()).toMatchObject({ rows: [], caught: [] });
    expect(getTimes(await read(createConfig('unusable', 'at string'), handler))).toEqual(['bad']);
  });
});

describe('incremental.resumePath', () => {
  const createConfig = (name, overrides = {}) => ({
    contentField: '$.value',
    paging: { type: 'nextUrl', cursorPath: "$['@odata.nextLink']" },
    incremental: { name, resumePath: "$['@odata.deltaLink']" },
    ...overrides,
  });
  /** An OData service with two changes a page. A token is the number of changes already read. */
  const createDeltaHandler =
    (changes) =>
    ({ query }) => {
      if (query.token > changes.length) return createResponse(410);
      const start = Number(query.token ?? query.skip ?? 0);
      const link =
        start + 2 < changes.length
          ? { '@odata.nextLink': `?skip=${start + 2}` }
          : { '@odata.deltaLink': `?token=${changes.length}` };
      return { value: changes.slice(start, start + 2), ...link };
    };

  test('starts the next run from the URL in the last page, also after a deploy', async () => {
    const changes = createIdRows(1, 3);
    const first = await read(createConfig('delta'), createDeltaHandler(changes));
    expect([getIds(first), first.endMessage.partial]).toEqual([[1, 2, 3], true]);
    expect(await run()).toMatchObject({
      rows: [],
      end: { complete: true },
      requests: [{ url: '/items?token=3' }],
    });
    changes.push({ id: 4 });
    expect(getIds(await run())).toEqual([4]);
    changes.push(...createIdRows(5, 7));
    expect(getIds(await read(createConfig('delta'), createDeltaHandler(changes)))).toEqual([5, 6, 7]);
    expect((await run()).requests[0].url).toBe('/items?token=7');
  });

  test('reads from the start after the URL has expired', async () => {
    const changes = createIdRows(1, 2);
    await read(createConfig('expired-delta', { paging: undefined }), createDeltaHandler(changes));
    changes.pop();
    expect((await run()).errors[0]).toMatch(/status 410.*saved position is dropped/);
    expect(getIds(await run())).toEqual([1]);
  });

  test('gives a new destination every row, and the others only the changes', async () => {
    const changes = createIdRows(1, 3);
    await read(createConfig('delta-destinations'), createDeltaHandler(changes));
    changes.push({ id: 4 });
    const second = await read(
      createConfig('delta-destinations', { wires: [['rows', 'added'], ['end']] }),
      createDeltaHandler(changes),
    );
    const added = gateway.red.received('added').map(({ payload }) => payload.id);
    expect([getIds(second), added]).toEqual([[4], [1, 2, 3, 4]]);
    expect((await run()).requests).toHaveLength(1);
  });

  test('reads from the start when the schema changes after a rejected row', async () => {
    const handler = createDeltaHandler([{ id: 1 }, { id: 'b' }]);
    await read(createConfig('delta-rejected', { schema: 'id int' }), handler);
    expect(await run()).toMatchObject({ rows: [], caught: [] });
    await expect.poll(() => gateway.red.status('src').text).toMatch(/1 rejected/);
    expect(getIds(await read(createConfig('delta-rejected', { schema: 'id string' }), handler))).toEqual([
      '1',
      'b',
    ]);
    expect(getIds(await run())).toEqual([]);
  });

  test('warns if the last page has no such URL', async () => {
    await read(createConfig('no-delta'), () => ({ value: [{ id: 1 }] }));
    expect(gateway.red.log).toMatch(/no URL at incremental.resumePath/);
  });

  test('is rejected with numbered pages', async () => {
    await deploy(createConfig('numbered-delta', { paging: { type: 'page' } }), () => []);
    await expect
      .poll(() => gateway.red.status('src').text)
      .toMatch(/resumePath needs paging.type nextUrl or link/);
  });
});

describe('after an edit', () => {
  const base = {
    url: '/items?team=a&api_key=one',
    method: 'POST',
    params: { limit: 10 },
    headers: { 'X-Tenant': 'a', 'X-Auth-Token': 'one' },
    body: '{"state":"open","password":"one"}',
    paging: { type: 'link' },
    auth: 'basic',
    credentials: { username: 'me', password: 'one' },
  };
  const readAfter = async (name, edit) => {
    const incremental = { name, field: 'at', param: 'since' };
    await read({ ...base, incremental }, () => [{ at: 9 }]);
    const { requests, rows } = await read({ ...base, ...edit, incremental }, () => [{ at: 2 }]);
    return [requests[0].query.since, rows];
  };

  test.each([
    ['the path', { url: '/others?team=a&api_key=one' }],
    ['the query', { url: '/items?team=b&api_key=one' }],
    ['a filter that is named like a secret', { params: { limit: 10, author: 'me' } }],
    ['a header', { headers: { ...base.headers, 'X-Tenant': 'b' } }],
    ['the body', { body: '{"state":"all","password":"one"}' }],
    ['the row path', { contentField: '$[?(@.at > 0)]' }],
    ['the paging', { paging: { type: 'link', lastPage: 9 } }],
    ['the user', { credentials: { username: 'you', password: 'one' } }],
  ])('of %s, rows below the old watermark are read', async (name, edit) => {
    expect(await readAfter(name, edit)).toEqual([undefined, [{ at: 2 }]]);
    expect((await run()).requests[0].query.since).toBe('2');
    expect(gateway.red.log).toMatch(/saved for another request or login/);
  });

  test.each([
    [
      'the connection',
      { timeoutSeconds: 5, retries: 1, parallelism: 2, paging: { type: 'link', maxPages: 9 } },
    ],
    ['the schema', { schema: 'at int, more string' }],
    ['the page size', { params: { limit: 500 } }],
    [
      'the spelling',
      {
        url: '/items',
        params: { api_key: 'one', limit: 10, team: 'a' },
        body: '{\n  "state": "open",\n  "password": "one"\n}',
      },
    ],
  ])('of %s, the watermark is kept', async (name, edit) => {
    expect(await readAfter(name, edit)).toEqual(['9', []]);
  });

  test.each([
    ['a password', { credentials: { username: 'me', password: 'two' } }],
    ['a key in the query', { url: '/items?team=a&api_key=two' }],
    ['a token in a header', { headers: { ...base.headers, 'X-Auth-Token': 'two' } }],
    ['a password in the body', { body: '{"state":"open","password":"two"}' }],
  ])('of %s, the watermark is kept only if its rows come back', async (name, edit) => {
    const incremental = { name, field: 'at', param: 'since' };
    await read({ ...base, incremental }, () => [{ at: 9 }]);
    const renewed = await read({ ...base, ...edit, incremental }, () => [{ at: 2 }, { at: 9 }, { at: 10 }]);
    expect([renewed.requests.at(-1).query.since, renewed.rows]).toEqual(['9', [{ at: 10 }]]);
    expect((await run()).requests).toHaveLength(1);
    const otherAccount = await read({ ...base, incremental }, () => [{ at: 2 }, { at: 10, account: 'b' }]);
    expect([otherAccount.requests.at(-1).query.since, otherAccount.rows.length]).toEqual([undefined, 2]);
    expect(gateway.red.log).toMatch(/credentials changed/);
  });

  test('of the key, an API that omits the boundary rows is searched for them, and a wrong key retains the checkpoint', async () => {
    const withKey = (apiKey) => ({
      auth: 'apiKey',
      credentials: { apiKey },
      incremental: { name: 'after', field: 'id', param: 'after' },
    });
    let count = 3;
    const handler = ({ query, headers }) =>
      headers['x-api-key'] === 'mistyped'
        ? createResponse(401)
        : createIdRows(Number(query.after ?? 0) + 1, count);
    await read(withKey('first-secret'), handler);
    count = 5;
    expect((await read(withKey('mistyped'), handler)).end.complete).toBe(false);
    expect((await read(withKey('second-secret'), handler)).rows).toEqual(createIdRows(4, 5));
    expect(readFileSync(getCheckpointPath('after'), 'utf8')).not.toMatch(/secret/);
  });

  test('that was a mistake, and is undone, the watermark is still there', async () => {
    const incremental = { name: 'undone', field: 'at', param: 'since' };
    await read({ incremental }, () => [{ at: 9 }]);
    await read({ incremental, url: '/itmes' }, () => createResponse(404));
    expect((await read({ incremental }, () => [])).requests[0].url).toBe('/items?since=9');
  });

  test('of a header, an interrupted run starts from the first page', async () => {
    const createConfig = { paging: { type: 'page' }, incremental: { name: 'other-tenant' } };
    await read(
      { ...createConfig, paging: { maxPages: 2 }, headers: { tenant: 'a' } },
      createPageHandler(8, 2),
    );
    expect((await read({ ...createConfig, headers: { tenant: 'b' } }, createPageHandler(8, 2))).rows).toEqual(
      createIdRows(1, 8),
    );
  });
});

describe('the stored file', () => {
  const WITHOUT_SOURCE = '{"version":1,"field":"at","mark":{"value":"7","order":"7","rows":[]}}';

  test('without a source digest is bound to the first source, even if that finds no new row', async () => {
    writeCheckpoint('unclaimed', WITHOUT_SOURCE);
    const incremental = { name: 'unclaimed', field: 'at', param: 'since' };
    expect((await read({ incremental }, () => [])).requests[0].url).toBe('/items?since=7');
    expect((await read({ incremental, url: '/others' }, () => [])).requests[0].url).toBe('/others');
  });

  test('identifies its source by a stable digest', () => {
    const settings = readOptions(options, {
      url: 'https://api.example.org/{{msg.payload}}?a=1',
      paging: { type: 'page' },
    });
    const identity = new SourceIdentity(settings, {}, new RequestBuilder(settings));
    expect([identity.source, identity.getFileKey(new Map([['payload', 'a']]))]).toMatchInlineSnapshot(`
      [
        "0d50719d1118b98afc2936a297a55cda",
        "bd09863eafdde5e2c66edaba35552eb2",
      ]
    `);
  });

  // The expected digests were computed by version 0.1.0. If one changes, users' checkpoints are discarded.
  test.each([
    [
      'a query and headers',
      {
        url: 'https://api.example.org/items?b=%C3%A9&flag&api_key=k&limit=5',
        params: { a: 1, q: '{{msg.topic}}' },
        headers: { 'X-Tenant': 't', 'User-Agent': 'u' },
        paging: { type: 'offset', field: 'skip', start: 5 },
        incremental: { initial: '3', param: 'since', field: 'at', name: 'n' },
        auth: 'bearer',
      },
      [
        'f0b7c77c9abd93662af5790e0118bd43',
        '9a5876ea1da307fa72651d5549e17474',
        'ea62f6ebbca8b1f4addb996578f4c1dd',
      ],
    ],
    [
      'a JSON body',
      {
        url: 'https://api.example.org/items',
        method: 'POST',
        body: '{ "state": "open", "password": "p", "n": ${page} }',
        contentField: '$.data',
        paging: { lastPage: 9, batchSize: 2 },
        incremental: { name: 'n' },
        auth: 'basic',
      },
      ['db534a5e67171ab2d65242f8227c0c4a', '1c786cd545cd38a02a3b067b99a4271a', 'checkpoint'],
    ],
    [
      'a form',
      {
        url: 'https://api.example.org/items',
        method: 'POST',
        body: 'b=1&a={{msg.topic}}',
        jsonField: { at: '$.d[*].at', id: '$.d[*].id' },
        paging: { type: 'cursor', cursorPath: '$.next' },
        incremental: { field: 'at' },
        auth: 'oauth2',
        tokenUrl: 'https://api.example.org/items',
        scope: 's',
        audience: 'a',
      },
      [
        'a872e3cedaf810c24c9db776e3a5d928',
        '16f2c9bc513cc55eca610ac6a5a0cc3e',
        'ea62f6ebbca8b1f4addb996578f4c1dd',
      ],
    ],
    [
      'an XML body',
      {
        url: 'https://api.example.org/items',
        method: 'POST',
        body: '<a/>',
        jsonField: { id: '$.id' },
        paging: { type: 'link' },
        incremental: { field: 'at' },
        auth: 'apiKey',
      },
      ['04805f905c0fdbe29f74643c62b3b754', 'c68f525433733432c526936e88747ff3', 'checkpoint'],
    ],
    [
      'a text body',
      {
        url: 'https://api.example.org/items',
        method: 'POST',
        body: 'some text',
        paging: { type: 'nextUrl', cursorPath: '$.next' },
        incremental: { name: 'n' },
      },
      ['5d127d763451562b6189ae5c8289c835', '685eb579cd7aabbe681dd51c73f47999', 'checkpoint'],
    ],
  ])('has stable digests for a request with %s', (_, createConfig, expected) => {
    const settings = readOptions(options, createConfig);
    const identity = new SourceIdentity(
      settings,
      { username: 'me', password: 'p', clientId: 'c' },
      new RequestBuilder(settings),
    );
    expect([identity.source, identity.request, identity.getFileKey(new Map([['topic', 'a']]))]).toEqual(
      expected,
    );
  });

  test('of format 1 is read', async () => {
    writeCheckpoint(
      'v1',
      '{"version":1,"field":"at","mark":{"value":"7","order":"7","rows":["fpUaTTj2mpMqaREd"]}}',
    );
    const { requests, rows } = await read(
      { incremental: { name: 'v1', field: 'at', param: 'since' } },
      () => [{ at: 7 }, { at: 7, late: true }],
    );
    expect([requests[0].url, rows]).toEqual(['/items?since=7', [{ at: 7, late: true }]]);
  });

  test.each([
    ['truncated', '{"version":1,"ma', /corrupt/],
    ['incomplete', '{"version":1,"resume":{}}', /corrupt/],
    [
      'mistyped',
      '{"version":1,"mark":{"value":"7","order":"7","rows":[7]}}',
      /"mark.rows\[0\]" must be string/,
    ],
    ['newer', '{"version":2}', /newer Datagate/],
  ])('is reported and kept when it is %s', async (name, text, cause) => {
    writeCheckpoint(name, text);
    const { errors, requests } = await read({ incremental: { name, field: 'id' } }, () => createIdRows(1, 1));
    expect([errors[0], requests]).toEqual([expect.stringMatching(cause), []]);
    expect(readFileSync(getCheckpointPath(name), 'utf8')).toBe(text);
  });

  test('fails the run when it cannot be written', async () => {
    const blockFile = () => (
      mkdirSync(getCheckpointPath('blocked'), { recursive: true }),
      createIdRows(1, 1)
    );
    const { errors, end } = await read({ incremental: { name: 'blocked', field: 'id' } }, blockFile);
    expect([errors[0], end.complete]).toEqual([expect.stringMatching(/cannot be written/), false]);
  });

  test('is locked against a second Node-RED with the same user directory', async () => {
    const incremental = { name: 'shared', field: 'id' };
    await read({ incremental }, () => createIdRows(1, 1));
    const source = { id: 'src', type: 'http-source', url: gateway.api.url, incremental, once: true };
    const second = await startNodeRed({ userDir: gateway.red.userDir, flow: [source] });
    try {
      await expect
        .poll(() => second.caught[0]?.error.message)
        .toMatch(/another Node-RED is using this directory/);
      expect(gateway.api.requests).toEqual([]);
    } finally {
      await second.stop();
    }
  });

  test('cannot be shared by two nodes', async () => {
    const secondSource = {
      id: 'twin',
      type: 'http-source',
      url: gateway.api.url,
      incremental: { name: 'one' },
    };
    await deploy({ incremental: { name: 'one' } }, () => [], [secondSource]);
    await expect
      .poll(() => gateway.red.status('twin').text)
      .toMatch(/Another http-source uses the checkpoint "one"/);
  });
});
