import { describe, expect, test } from 'vitest';
import { COMPLETION_TIMEOUT_MS, NodeBuffer } from '../../nodes/lib/red/tracking/node-buffer';
import { Receipt } from '../../nodes/lib/flow-control/receipt';
import { createIdRows, useGateway } from './support';

const gateway = useGateway();
const { deploy, run } = gateway;

let rowCount = 0;
/** Ten rows a page, from the id in `since`. */
function handleRequest({ query }) {
  const first = Number(query.since ?? 1) + (query.page - 1) * 10;
  return createIdRows(first, Math.min(first + 9, rowCount));
}

const createSource = (name, targets, endTargets: string[] = []) => ({
  paging: { type: 'page' },
  incremental: { name, field: 'id', param: 'since' },
  wires: [targets, ['end', ...endTargets]],
});
const createStore = (name, overrides = {}) => [
  { id: 'table', type: 'kps-table', name, properties: [{ name: 'id', type: 'Integer' }] },
  { id: 'store', type: 'kps-store', table: 'table', wires: [['stored']], ...overrides },
];
const createDelay = (overrides) => ({
  id: 'middle',
  type: 'delay',
  pauseType: 'delay',
  timeout: 1,
  timeoutUnits: 'hours',
  rate: 1,
  nbRateUnits: 1,
  rateUnits: 'hour',
  outputs: 1,
  wires: [['store']],
  ...overrides,
});
const createJoin = (count) => ({
  id: 'middle',
  type: 'join',
  mode: 'custom',
  build: 'array',
  property: 'payload',
  count,
  wires: [['store']],
});
const createFunction = (func, overrides = {}) => ({
  id: 'middle',
  type: 'function',
  func,
  outputs: 1,
  wires: [['store']],
  ...overrides,
});

const countStored = async (table) =>
  (await gateway.red.request(`/api/kps/${table}?limit=1000`)).text.match(/"id"/g)?.length ?? 0;
const takeIds = (probe) =>
  gateway.red
    .received(probe)
    .splice(0)
    .map(({ payload }) => payload.id);
const listIds = (first, last) => createIdRows(first, last).map(({ id }) => id);
const listHooks = () =>
  gateway.red.evaluate(({ RED }) =>
    ['onSend', 'onReceive', 'onComplete'].filter((name) => RED.hooks.has(`${name}.datagate-http-source`)),
  );

describe('rows that wait in another node', () => {
  test.each([
    ['rate', [createDelay({ pauseType: 'rate' })]],
    ['delay', [createDelay({})]],
    ['join', [createJoin(40)]],
    ['batch', [{ id: 'middle', type: 'batch', mode: 'count', count: 40, overlap: 0, wires: [['store']] }]],
    ['promise', [createFunction('await new Promise(() => {});')]],
    [
      'copy',
      [
        createFunction('return { payload: msg.payload };', { wires: [['wait']] }),
        createDelay({ id: 'wait' }),
      ],
    ],
  ])('are read again after a deploy discards them (%s)', async (name, nodes) => {
    rowCount = 50;
    await deploy(createSource(name, ['middle']), handleRequest, [...nodes, ...createStore(name)]);
    await gateway.red.send('src', {});
    await expect.poll(() => gateway.red.status('src').text).toMatch(/6 pages/);
    await deploy(createSource(name, ['store']), handleRequest, createStore(name));
    await run();
    expect(await countStored(name)).toBe(50);
  });

  test('are stored before the end message if a delay node releases them, and the hooks are then removed', async () => {
    rowCount = 25;
    const nodes = [createDelay({ timeout: 300, timeoutUnits: 'milliseconds' }), ...createStore('delayed')];
    await deploy(createSource('delayed', ['middle']), handleRequest, nodes);
    expect(await listHooks()).toEqual([]);
    expect((await run()).end).toMatchObject({ complete: true, rows: 25 });
    expect([await countStored('delayed'), await listHooks()]).toEqual([25, []]);
    await deploy(createSource('delayed', ['middle']), handleRequest, nodes);
    expect((await run()).end.rows).toBe(0);
  });

  test('fail the run when only the delay node is redeployed, or is reset', async () => {
    rowCount = 5;
    const { red, api } = gateway;
    const source = {
      id: 'src',
      type: 'http-source',
      url: `${api.url}/items`,
      ...createSource('partial', ['middle']),
    };
    const createFlow = (rate) => [
      source,
      createDelay({ pauseType: 'rate', rate }),
      ...createStore('partial'),
    ];
    await deploy(source, handleRequest, createFlow(1).slice(1));
    await red.deploy(createFlow(1));
    for (const [discard, cause] of [
      [() => red.deploy(createFlow(2), 'nodes'), /delay node middle was redeployed/],
      [() => red.send('middle', { reset: true }), /delay node middle discarded/],
    ] as const) {
      await red.send('src', {});
      await expect.poll(() => red.status('src').text).toMatch(/2 pages, 5 rows/);
      await discard();
      await expect.poll(() => red.status('src').text).toMatch(cause);
      expect(red.received('end').pop().payload.complete).toBe(false);
    }
  });

  test('in a join are not repeated by the next run, and count as stored once it sends them', async () => {
    rowCount = 15;
    const nodes = [createJoin(20), ...createStore('joined')];
    await deploy(createSource('joined', ['middle']), handleRequest, nodes);
    expect((await run()).end).toMatchObject({ complete: true, rows: 15 });
    rowCount = 20;
    expect((await run()).end.rows).toBe(5);
    await expect.poll(listHooks).toEqual([]);
    expect(await countStored('joined')).toBe(20);
    await deploy(createSource('joined', ['middle']), handleRequest, nodes);
    expect((await run()).end.rows).toBe(0);
  });

  test('in a join may be flushed by the end message, and are all read again if the store refuses them', async () => {
    rowCount = 25;
    const flush = createFunction('return { complete: true };', { id: 'flush', wires: [['middle']] });
    const [table, store] = createStore('flushed');
    const refusing = { ...table, key: 'missing', properties: [{ name: 'missing' }] };
    await deploy(createSource('flushed', ['middle'], ['flush']), handleRequest, [
      createJoin(''),
      flush,
      refusing,
      store,
    ]);
    await run();
    await expect.poll(() => gateway.red.log).toMatch(/checkpoint did not advance.*no property/);
    expect((await run()).end.rows).toBe(25);
  });

  test("behind a child keep its parent's checkpoint from advancing", async () => {
    rowCount = 3;
    const child = { id: 'child', type: 'http-source', url: `${gateway.api.url}/child/{{msg.payload.id}}` };
    const handleParentOrChild = (request) =>
      request.path === '/items' ? handleRequest(request) : { id: Number(request.path.at(-1)) };
    const source = createSource('parent', ['child']);
    await deploy(source, handleParentOrChild, [
      { ...child, wires: [['middle'], []] },
      createJoin(2),
      ...createStore('parent'),
    ]);
    await run();
    await deploy(source, handleParentOrChild, [
      { ...child, wires: [['store'], []] },
      ...createStore('parent'),
    ]);
    await run();
    expect(await countStored('parent')).toBe(3);
  });

  test('do not hold up the polls of a source without a checkpoint, whose end message is marked partial', async () => {
    const config = { mode: 'stream', pollSeconds: 0.001, wires: [['middle'], ['end']] };
    await deploy(config, () => createIdRows(1, 1), [createDelay({})]);
    await expect.poll(() => gateway.red.received('end').length).toBeGreaterThan(2);
    expect(gateway.red.received('end').at(-1).partial).toBe(true);
    await gateway.red.deploy([]);
  });
});

test.each([
  ['other-package', true],
  ['join', false],
])('a row in a node of type %s that never calls done times out: %s', async (type, isReleased) => {
  const node: any = { id: 'node', type };
  const buffer = new NodeBuffer({ nodes: { getNode: () => node } } as any, node);
  const receipt = new Receipt('receipt');
  buffer.add({}, receipt);
  receipt.markSent();
  await receipt.delivered;
  buffer.sweep(COMPLETION_TIMEOUT_MS - 1);
  expect([buffer.isEmpty, receipt.isSettled]).toEqual([false, false]);
  buffer.sweep(1);
  expect(buffer.isEmpty).toBe(isReleased);
});

describe('each destination gets every row once', () => {
  const DEBUG = { id: 'debug', type: 'debug' };

  test('after a trial with a debug node, and after the table is renamed', async () => {
    rowCount = 50;
    await deploy(createSource('trial', ['debug']), handleRequest, [DEBUG]);
    expect((await run()).end.rows).toBe(50);
    expect((await run()).end.rows).toBe(0);
    for (const table of ['first', 'renamed']) {
      await deploy(createSource('trial', ['debug', 'store']), handleRequest, [DEBUG, ...createStore(table)]);
      await run();
      expect([await countStored(table), (await run()).end.rows]).toEqual([50, 0]);
    }
    rowCount = 52;
    await deploy(createSource('trial', ['store']), handleRequest, createStore('first'));
    expect([(await run()).end.rows, await countStored('first')]).toEqual([2, 52]);
  });

  test.each(['row', 'page'])('after a store was disabled for one run (emit: %s)', async (emit) => {
    const name = `disabled${emit}`;
    const source = { ...createSource(name, ['rows', 'middle']), emit };
    const runWith = async (count, overrides) => {
      rowCount = count;
      await deploy(source, handleRequest, [
        createFunction('return { payload: msg.payload };'),
        ...createStore(name, overrides),
      ]);
      return (await run()).rows.flat().map(({ id }) => id);
    };
    expect(await runWith(10, {})).toEqual(listIds(1, 10));
    expect(await runWith(25, { d: true })).toEqual(listIds(11, 25));
    expect(await runWith(30, {})).toEqual(listIds(26, 30));
    expect(await countStored(name)).toBe(30);
    expect(await run()).toMatchObject({ end: { rows: 0 }, requests: [{ query: { since: '30' } }, {}] });
  });

  test('behind a link, a subflow and a store that has the rows', async () => {
    rowCount = 12;
    const store = createStore('chain', { operation: 'create', wires: [['out']] });
    const links = [
      { id: 'out', type: 'link out', mode: 'link', links: ['in'] },
      { id: 'in', type: 'link in', links: ['out'], wires: [['instance']] },
      {
        id: 'subflow',
        type: 'subflow',
        in: [{ wires: [{ id: 'inner' }] }],
        out: [{ wires: [{ id: 'inner', port: 0 }] }],
      },
      createFunction('return msg;', { id: 'inner', z: 'subflow', wires: [[]] }),
    ];
    const createFlow = (probes) => [
      ...store,
      ...links,
      { id: 'instance', type: 'subflow:subflow', wires: [probes] },
    ];
    await deploy(createSource('chain', ['store']), handleRequest, createFlow(['old']));
    await run();
    expect(takeIds('old')).toEqual(listIds(1, 12));
    rowCount = 13;
    await deploy(createSource('chain', ['store']), handleRequest, createFlow(['old', 'new']));
    const { end, errors } = await run();
    expect([end.complete, errors, takeIds('old'), takeIds('new')]).toEqual([true, [], [13], listIds(1, 13)]);
  });

  test('behind a stream, which gets no duplicate', async () => {
    rowCount = 12;
    const stream = {
      id: 'stream',
      type: 'stream-view-format',
      stream: 'copies',
      format: 'json',
      schema: 'id int',
    };
    await deploy(createSource('stream', ['stream']), handleRequest, [stream]);
    await run();
    rowCount = 13;
    await deploy(createSource('stream', ['stream']), handleRequest, [
      { ...stream, wires: [['store']] },
      ...createStore('behind'),
    ]);
    await run();
    const events = await gateway.red.request('/v3/namespaces/default/streams/copies/events');
    expect([events.json.length, await countStored('behind')]).toEqual([13, 13]);
  });

  test('when a deploy disables one during a run', async () => {
    rowCount = 20;
    const { red, api } = gateway;
    const source = {
      id: 'src',
      type: 'http-source',
      url: `${api.url}/items`,
      ...createSource('during', ['rows', 'store']),
    };
    const gate = Promise.withResolvers<void>();
    await deploy(
      source,
      async (request) => (await gate.promise, handleRequest(request)),
      createStore('during'),
    );
    await red.deploy([source, ...createStore('during')]);
    await red.send('src', {});
    await expect.poll(() => api.requests.length).toBe(1);
    await red.deploy([source, ...createStore('during', { d: true })], 'nodes');
    gate.resolve();
    await expect.poll(() => red.received('end').length).toBe(1);
    await deploy(source, handleRequest, createStore('during'));
    expect([(await run()).rows.length, await countStored('during')]).toEqual([20, 20]);
  });
});

test.each([
  ['row', false],
  ['page', false],
  ['row', true],
  ['page', true],
])('format text is stored in a stream as its text (emit: %s, multiLines: %s)', async (emit, multiLines) => {
  const name = `text${emit}${multiLines}`;
  const stream = {
    id: 'stream',
    type: 'stream-view-format',
    stream: name,
    format: 'csv',
    schema: 'id int, city string',
    wires: [['rows']],
  };
  await deploy(
    { format: 'text', emit, multiLines, wires: [['stream'], ['end']] },
    () => 'id,city\n1,Lugo\n2,Vigo\n',
    [stream],
  );
  const { rows, errors } = await run();
  expect([rows.flat(), errors]).toEqual([
    [
      { id: 1, city: 'Lugo' },
      { id: 2, city: 'Vigo' },
    ],
    [],
  ]);
});
