import { createRequire } from 'node:module';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { loadFlow } from '../support/node-test-helper';
import { createViewNode } from './helpers';

let red;
beforeAll(async () => (red = await loadFlow()));
afterAll(() => red.stop());
beforeEach(() => {
  red.caught.length = red.received('out').length = 0;
});

test.each([1, 5000])("fails its page's receipt when a batch of %i is refused", async (length) => {
  await red.deploy([createViewNode({ maxTuples: 1 })]);
  const { FlowProducer } = createRequire(__filename)('../../dist/nodes/lib/flow-control/producer');
  const feed = new FlowProducer();
  const sendPage = async (payload) => {
    const receipt = feed.issueReceipt();
    await red.send('view', { payload, receipt: receipt.id });
    receipt.markSent();
    return (await receipt.settled)?.message ?? 'stored';
  };
  expect(await sendPage({ n: 0 })).toBe('stored');
  expect(await sendPage(Array.from({ length }, (_, n) => ({ n })))).toMatch(/raise maxTuples/);
  await expect
    .poll(() => red.status('view'))
    .toMatchObject({ fill: 'red', text: expect.stringMatching(/^1 tuple · .*maxTuples/) });
});

test('counts an NGSI deletion notice, and keeps the last reading', async () => {
  await red.deploy([
    createViewNode({ window: 'sliding, count(1)', partitionKey: 'id', emit: true, wires: [['out']] }),
  ]);
  const deletion = { id: 'a', type: 'Room', deletedAt: '2026-03-09T09:00:00Z' };
  await red.send(
    'view',
    { payload: { id: 'a', type: 'Room', no2: 1 } },
    { payload: deletion, ngsi: { deleted: true } },
  );
  await red.send('view', { payload: { ...deletion, id: 'other source' } });
  await expect.poll(() => red.status('view').text).toBe('2 tuples · 2 partitions · 1 deletion ignored');
  expect(red.received('out').map(({ partition }) => partition)).toEqual(['a', 'other source']);
  expect(red.caught).toEqual([]);
});

test('topicAttribute adds msg.topic to each object tuple, without changing the message', async () => {
  await red.deploy([
    createViewNode({ window: 'tumbling, punct()', topicAttribute: 'sensor', emit: true, wires: [['out']] }),
  ]);
  const payload = { n: 1, sensor: 'overwritten' };
  await red.send(
    'view',
    { topic: 'a', payload },
    { topic: 'b', payload: [{ n: 2 }, { n: 3 }] },
    { payload: { n: 4 } },
    { topic: 'c', payload: 5 },
    { punct: true },
  );
  await expect
    .poll(() => red.received('out')[0]?.payload)
    .toEqual([
      { n: 1, sensor: 'a' },
      { n: 2, sensor: 'b' },
      { n: 3, sensor: 'b' },
      { n: 4 },
      { topic: 'c', payload: 5 },
    ]);
  expect(payload.sensor).toBe('overwritten');
});

describe('emitEvictions', () => {
  const createEviction = (partition) => ({
    _msgid: expect.any(String),
    evicted: true,
    partition,
    portName: 'port0',
  });

  test('reports a silent sensor without emit, and not a reset', async () => {
    const window = 'sliding, count(1), partitionAge(0.05)';
    await red.deploy([
      createViewNode({
        window,
        topicAttribute: 'id',
        partitionKey: 'id',
        emitEvictions: true,
        wires: [['out']],
      }),
    ]);
    await red.send(
      'view',
      { topic: 'reset', payload: {} },
      { reset: true },
      { topic: 'silent', payload: {} },
    );
    await expect.poll(() => red.received('out')).toEqual([createEviction('silent')]);
  });

  test("follows the partition's last snapshot, without the properties of the input", async () => {
    const window = 'sliding, count(1), partitionCount(1)';
    await red.deploy([
      createViewNode({ window, partitionKey: 'k', emit: true, emitEvictions: true, wires: [['out']] }),
    ]);
    await red.send('view', { own: 1, payload: [{ k: 'a' }, { k: 'b' }] });
    await expect
      .poll(() => red.received('out'))
      .toEqual([
        expect.objectContaining({ own: 1, payload: [{ k: 'a' }] }),
        createEviction('a'),
        expect.objectContaining({ own: 1, payload: [{ k: 'b' }] }),
      ]);
  });
});

describe('emit', () => {
  const getOutput = () => red.received('out');
  const deployWithOutput = (options) =>
    red.deploy([createViewNode({ ...options, emit: true, wires: [['out']] })]);

  test('sends each snapshot in message form, with the properties of its cause', async () => {
    await deployWithOutput({
      window: 'tumbling, punct()',
      partitionKey: 'k,n',
      schema: 'k blob, n long, d decimal',
    });
    const k = Buffer.from('k');
    await red.send('view', { payload: { k, n: 2n ** 60n, d: 1.5 } }, { punct: true, inputPort: 0, own: [1] });
    const n = '1152921504606846976';
    await expect.poll(getOutput).toEqual([
      {
        _msgid: expect.any(String),
        own: [1],
        payload: [{ k, n, d: '1.5' }],
        partition: [k, n],
        portName: 'port0',
      },
    ]);
  });

  test('sends one snapshot a partition for a batch into a live window', async () => {
    await deployWithOutput({ window: 'sliding, count(1)', partitionKey: 'k' });
    await red.send('view', { own: 1, payload: Array.from({ length: 5000 }, (_, n) => ({ k: n % 2, n })) });
    await expect.poll(getOutput).toMatchObject([
      { own: 1, partition: 0, payload: [{ n: 4998 }] },
      { own: 1, partition: 1, payload: [{ n: 4999 }] },
    ]);
  });
});
