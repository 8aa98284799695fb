import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { generate, parser } from 'mqtt-packet';
import { expect, onTestFinished, test } from 'vitest';
import { startNodeRed } from '../support/node-red';

const MESSAGE_COUNT = 400_000;

/** An MQTT broker on loopback for one subscriber, to which it publishes as fast as TCP allows. */
async function startBroker() {
  const subscriber = Promise.withResolvers<any>();
  const server = createServer((socket) => {
    const packets = parser().on('packet', ({ cmd, messageId }: any) => {
      if (cmd === 'connect') socket.write(generate({ cmd: 'connack', returnCode: 0, sessionPresent: false }));
      if (cmd === 'disconnect') socket.end();
      if (cmd !== 'subscribe') return;
      socket.write(generate({ cmd: 'suback', messageId, granted: [0] }));
      subscriber.resolve(socket);
    });
    socket.on('data', (data: Buffer) => packets.parse(data)).on('error', () => undefined);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const publish = async (payloads) => {
    const flags = { cmd: 'publish', topic: 'readings', qos: 0, dup: false, retain: false } as const;
    const packets = payloads.map((payload) => generate({ ...flags, payload: JSON.stringify(payload) }));
    (await subscriber.promise).write(Buffer.concat(packets));
  };
  return { port: (server.address() as any).port, publish };
}

/** Runs `nodes` behind an `mqtt in` with a 256 MB heap, and counts by node the messages that end well or in Catch. */
async function startFlow(nodes, configNodes: object[] = []) {
  const broker = await startBroker();
  const ids = nodes.map(({ id }) => id);
  const func = `
    const counts = global.get('counts') ?? {};
    const key = msg.error ? msg.error.source.id + ' ' + msg.error.code : 'completed';
    counts[key] = (counts[key] ?? 0) + 1;
    global.set('counts', counts);`;
  const red = await startNodeRed({ execArgv: ['--max-old-space-size=256'] });
  onTestFinished(() => red.stop());
  const flow = [
    { id: 'broker', type: 'mqtt-broker', broker: '127.0.0.1', port: broker.port, keepalive: 3600 },
    { id: 'tab', type: 'tab' },
    ...configNodes,
    ...[
      {
        id: 'in',
        type: 'mqtt in',
        broker: 'broker',
        topic: 'readings',
        qos: '0',
        datatype: 'json',
        wires: [ids],
      },
      { id: 'catch', type: 'catch', wires: [['count']] },
      { id: 'complete', type: 'complete', scope: ids, wires: [['count']] },
      { id: 'count', type: 'function', func },
      ...nodes,
    ].map((node) => ({ z: 'tab', x: 0, y: 0, wires: [], ...node })),
  ];
  // `deploy` would add a Catch node that copies each rejected message to the test.
  await red.request('/flows', { json: flow });
  const getCounts = () =>
    red.evaluate(({ RED }) => RED.nodes.getNode('count')?.context().global.get('counts') ?? {});
  const waitForOutcomes = async (expectedCount) => {
    const getTotal = async () =>
      Object.values<number>(await getCounts()).reduce((sum, count) => sum + count, 0);
    while ((await getTotal()) < expectedCount) await sleep(250);
    expect(await getTotal()).toBe(expectedCount);
    return getCounts();
  };
  return { red, publish: broker.publish, waitForOutcomes };
}

const createReadings = (count, firstId = 0) =>
  Array.from({ length: count }, (_, index) => ({ id: `sensor-${firstId + index}`, value: index / 8 }));

/** Every message is stored or reaches Catch with the code, and the node accepts messages again afterwards. */
async function expectFloodToBeAccountedFor({ red, publish, waitForOutcomes }, getStoredCount) {
  await publish(createReadings(MESSAGE_COUNT));
  const counts = await waitForOutcomes(MESSAGE_COUNT);
  const { completed, 'sink memory_budget_exceeded': rejectedCount = 0 } = counts;
  expect(completed + rejectedCount).toBe(MESSAGE_COUNT);
  expect(await getStoredCount()).toBe(completed);
  await expect
    .poll(() => Number(/(\d+) refused/.exec(red.status('sink').text)?.[1] ?? 0))
    .toBe(rejectedCount);
  await publish(createReadings(1000, MESSAGE_COUNT));
  await waitForOutcomes(MESSAGE_COUNT + 1000);
  expect(await getStoredCount()).toBe(completed + 1000);
}

test('400,000 MQTT messages into kps-store do not fill a heap of 256 MB', async () => {
  const properties = [
    { name: 'id', type: 'String' },
    { name: 'value', type: 'Double' },
  ];
  const table = { id: 'table', type: 'kps-table', name: 't', key: 'id', properties };
  const flow = await startFlow(
    [{ id: 'sink', type: 'kps-store', table: 'table', operation: 'put' }],
    [table],
  );
  await expectFloodToBeAccountedFor(flow, async () => {
    const { headers } = await flow.red.request('/api/kps/t', { headers: { range: 'items=0-0' } });
    return Number(headers['content-range'].split('/')[1]);
  });
});

test('400,000 MQTT messages into a stream with a view do not fill a heap of 256 MB', async () => {
  const view = { view: 'v', format: 'json', schema: 'id string, value double' };
  const flow = await startFlow([
    { id: 'sink', type: 'stream-view-format', operation: 'append', stream: 's', ...view },
  ]);
  await expectFloodToBeAccountedFor(flow, async () => {
    const json = { query: 'SELECT count(*) AS n FROM stream_s_view_v' };
    return (await flow.red.request('/v3/namespaces/default/query', { json })).json.rows[0].n;
  });
});

test('three time windows share the budget, and a deploy returns their memory', async () => {
  const names = ['a', 'b', 'c'];
  const windows = ['sliding, time(3600)', 'sliding, time(3600)', 'tumbling, time(3600)'];
  const nodes = names.map((id, index) => ({
    id,
    name: id,
    type: 'http-tuple-view',
    ports: [{ window: windows[index] }],
  }));
  const { red, publish, waitForOutcomes } = await startFlow(nodes);
  // 70 MB of JSON for each window, a seventh of its own limit.
  const tuples = createReadings(70_000).map((reading) => ({ ...reading, text: 'x'.repeat(1000) }));
  await publish(tuples);
  const counts = await waitForOutcomes(3 * tuples.length);
  expect(Object.keys(counts).sort()).toEqual([
    ...names.map((id) => `${id} memory_budget_exceeded`),
    'completed',
  ]);
  const rejectedCount = counts['a memory_budget_exceeded'];
  await expect.poll(() => red.status('a').text).toContain(`${rejectedCount} refused: The memory budget`);
  const getTotal = async () =>
    Number((await red.request('/a/ports/input/0/tuples?limit=0')).headers['x-total-count']);
  expect(await getTotal()).toBe(tuples.length - rejectedCount);

  await red.deploy([nodes[0]]);
  await red.send('a', { payload: tuples.slice(0, 40_000) });
  await expect.poll(getTotal).toBe(40_000);
});
