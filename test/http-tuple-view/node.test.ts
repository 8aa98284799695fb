import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { request, startNodeRed } from '../support/node-red';
import { toMessages, TUPLES, createViewNode } from './helpers';

let red;
beforeAll(async () => (red = await startNodeRed()));
afterAll(() => red.stop());
beforeEach(() => {
  red.caught.length = red.received('out').length = 0;
});

const getJson = async (path = TUPLES) => (await red.request(path)).json;
const getErrors = () => red.caught.map(({ error }) => error.message);
const getStatus = () => red.status('view').text;

describe('input', () => {
  test('is a tuple, a batch, or a value with its topic', async () => {
    await red.deploy([createViewNode()]);
    await red.send('view', ...toMessages({ a: 1 }, [{ a: 2 }, { a: 3 }], [], [4, 5]), {
      topic: 't',
      payload: 6,
    });
    expect(await getJson()).toEqual([
      { a: 1 },
      { a: 2 },
      { a: 3 },
      { payload: [4, 5] },
      { topic: 't', payload: 6 },
    ]);
    await expect.poll(() => red.status('view')).toMatchObject({ fill: 'green', text: '5 tuples' });
  });

  test('is copied, so a later change to the message changes nothing', async () => {
    await red.deploy([createViewNode({ window: 'tumbling, count(2)', emit: true, wires: [['out']] })]);
    await red.evaluate(({ RED }) => {
      const payload = { list: [1] };
      RED.nodes.getNode('view').receive({ payload });
      payload.list[0] = 2;
      RED.nodes.getNode('view').receive({ payload });
    });
    expect(await getJson()).toEqual([{ list: [1] }, { list: [2] }]);
    await expect.poll(() => red.received('out')[0]?.payload).toEqual([{ list: [1] }, { list: [2] }]);
  });

  test('goes to the port that inputPort names, as do marks and resets', async () => {
    const ports = [{}, { name: 'marked', window: 'tumbling, punct()', partitionBy: 'k' }];
    await red.deploy([createViewNode({ ports })]);
    const second = '/view/ports/input/1/tuples';
    await red.send('view', { payload: { k: 0 } }, { inputPort: '1', payload: { k: 1 } }, { punct: true });
    expect(await getJson(second)).toEqual([]);
    await red.send('view', { inputPort: 'marked', punct: true, payload: { k: 'no tuple' } }, { reset: true });
    expect([await getJson(), await getJson(second)]).toEqual([[], [{ k: 1 }]]);
  });

  test.each([
    [{ schema: 'n int' }, { payload: { n: 1.5 } }, /Field "n": 1.5 does not fit type int/],
    [{ schema: 'n int' }, { payload: [{ n: 1 }, { n: 'x' }] }, /^payload\[1]: Field "n".* 0 of 2 tuples/],
    [{}, { payload: [{ n: 1 }, 2] }, /^payload\[1]: The element is not an object/],
    [{ partitionKey: 'id' }, { payload: { n: 1 } }, /lacks the partition key "id"/],
    [{ window: 'sliding, delta(t, 1)' }, { payload: { t: 'soon' } }, /Field "t": "soon".*number or an ISO/],
    [{ window: 'sliding, delta(t, 1)' }, { payload: { t: NaN } }, /Field "t"/],
    [{}, { payload: { n: new Map() } }, /Map has no JSON form/],
    [{}, { payload: 1, inputPort: 1 }, /must be one of 0 \(port0\)/],
    [{}, { topic: 'empty' }, /has no payload/],
  ])('to %j, %j reaches Catch and does not change the window', async (options, msg, expectedError) => {
    await red.deploy([createViewNode(options)]);
    await red.send('view', msg);
    await expect.poll(getErrors).toEqual([expect.stringMatching(expectedError)]);
    expect(await getJson()).toEqual([]);
  });

  test('keeps its order behind a large batch', async () => {
    await red.deploy([createViewNode({ window: 'sliding, count(2)' })]);
    const batch = Array.from({ length: 10_000 }, (_, n) => ({ n }));
    await red.send('view', ...toMessages(batch, [...batch, 'bad'], { n: 'last' }));
    await expect.poll(() => getJson()).toEqual([{ n: 9999 }, { n: 'last' }]);
    await expect.poll(getErrors).toEqual([expect.stringMatching(/^payload\[10000]/)]);
  });
});

test('closes a window by the clock, with no further tuple', async () => {
  await red.deploy([
    createViewNode({ window: 'tumbling, time(0.05)', partitionKey: 'k', emit: true, wires: [['out']] }),
  ]);
  await red.send('view', { payload: { k: 'a' } });
  await expect
    .poll(() => red.received('out').slice(0, 2))
    .toMatchObject([{ payload: [{ k: 'a' }] }, { payload: [] }]);
  expect(await getJson()).toEqual([]);
});

test.each([
  [{ window: 'sliding, count(1), partitioned' }, /Port 0: The window is partitioned; name its key/],
  [{ partitionKey: 'a', partitionBy: 'b' }, /not both/],
  [{ partitionKey: ['a', 'b,a'] }, /"a" is given twice/],
  [{ partitionKey: 'b', schema: 'a int' }, /partition key "b" is not in the schema/],
  [{ window: 'sliding, delta(a, 1)', schema: 'a string' }, /must be a number or timestamp/],
  [{ window: 'hopping' }, /Option "ports\[0].window"/],
  [{ headers: ['X-A:1\r\nSet-Cookie:a'] }, /is not a header/],
  [{ contextResourceBase: '.' }, /needs a context/],
  [{ context: 'c', contextResourceBase: 'nowhere' }, /nowhere is not a directory/],
  [{ name: 'flows' }, /belongs to the editor/],
])('%j is a status that names the cause, and no endpoint', async (options, expectedError) => {
  await red.deploy([createViewNode(options)]);
  await expect.poll(getStatus).toMatch(expectedError);
  expect((await red.request('/ports/info')).status).toBe(404);
});

describe('deploys', () => {
  const createOtherNode = (name) => ({ ...createViewNode({ name }), id: 'other' });

  test('keep the tuples of an unmodified node', async () => {
    await red.deploy([createViewNode(), createOtherNode('one')]);
    await red.send('view', { payload: { a: 1 } });
    await red.deploy([createViewNode(), createOtherNode('two')], 'nodes');
    expect(await getJson()).toEqual([{ a: 1 }]);
  });

  test('empty a restarted node, and unmount a deleted one', async () => {
    await red.deploy([createViewNode(), createOtherNode('one')]);
    await red.send('view', { payload: { name: 'a' } });
    const headers = { 'if-none-match': (await red.request(TUPLES)).headers.etag };
    await red.deploy([createViewNode(), createOtherNode('one')]);
    await red.send('view', { payload: { name: 'b' } });
    expect((await red.request(TUPLES, { headers })).json).toEqual([{ name: 'b' }]);
    await red.deploy([createOtherNode('one')]);
    expect((await red.request(TUPLES)).status).toBe(404);
    expect((await getJson('/ports/info')).exposedPorts).toMatchObject([{ operatorName: 'one' }]);
  });

  test('refuse a second node of one name', async () => {
    await red.deploy([createOtherNode('view'), createViewNode()]);
    await expect.poll(getStatus).toMatch(/already served/);
  });
});

test('serves a context from the first directory given for it, and lists it once', async () => {
  for (const name of ['first', 'second']) {
    mkdirSync(join(red.userDir, name));
    writeFileSync(join(red.userDir, name, 'index.html'), name);
  }
  const createContextNode = (id, contextResourceBase) => ({
    ...createViewNode({ context: 'maps', contextResourceBase }),
    id,
    name: id,
  });
  await red.deploy([
    createContextNode('z', 'first'),
    createContextNode('a', 'second'),
    createViewNode({ context: 'bare' }),
  ]);
  expect((await red.request('/maps/')).text).toBe('first');
  expect((await red.request('/maps?x=1')).headers.location).toBe('./maps/?x=1');
  expect((await red.request('/maps/..%2Fsettings.js')).status).toBe(404);
  expect(await getJson('/maps/a/ports/input/0/tuples')).toEqual([]);
  expect(await getJson('/contexts/info')).toEqual({ contexts: ['/maps'] });
});

test('lists only what the caller may read, and guards its static files', async () => {
  const locked = {
    access: 'token',
    credentials: { readToken: 'r' },
    context: 'own',
    contextResourceBase: '.',
  };
  await red.deploy([createViewNode(locked), { ...createViewNode({ name: 'open' }), id: 'open' }]);
  const listNames = async (headers) =>
    (await red.request('/ports/info', { headers })).json.exposedPorts.map(({ operatorName }) => operatorName);
  expect([await listNames({}), await listNames({ 'x-auth-token': 'r' })]).toEqual([
    ['open'],
    ['open', 'view'],
  ]);
  expect((await red.request('/own/flows.json')).status).toBe(401);
  expect(await getJson('/contexts/info')).toEqual({ contexts: [] });
});

test("reports a listener's port, and serves everything there", async () => {
  await red.deploy([
    { id: 'own', type: 'datagate-listener', host: '127.0.0.1', port: 0 },
    createViewNode({ listener: 'own' }),
  ]);
  await expect.poll(getStatus).toMatch(/^0 tuples · http :[1-9]/);
  const serverPort = Number(getStatus().split(':')[1]);
  const url = `http://127.0.0.1:${serverPort}`;
  expect((await request(`${url}/ports/info`)).json.exposedPorts).toMatchObject([{ https: 0, serverPort }]);
  expect((await request(`${url}/streamsx.inet.resources/`)).text).toContain('<title>Datagate');
  expect((await red.request(TUPLES)).status).toBe(404);
});
