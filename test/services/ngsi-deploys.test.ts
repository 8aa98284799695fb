import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { drainMessages, createListenNode } from '../ngsi-listen/support';
import { runUnderLoad } from '../ngsi-listen/load';

let red;
beforeAll(async () => {
  red = await startNodeRed();
});
afterAll(() => red.stop());

/** Ends in `out`, by way of a function that drops the receipt, a link and a subflow. */
function createLongFlow(changedId, round) {
  return [
    createListenNode({ wires: [['function', 'second']] }),
    {
      id: 'function',
      type: 'function',
      func: 'return { topic: msg.topic };',
      outputs: 1,
      wires: [['link-out']],
    },
    { id: 'link-out', type: 'link out', links: ['link-in'] },
    { id: 'link-in', type: 'link in', links: ['link-out'], wires: [['instance']] },
    {
      id: 'sub',
      type: 'subflow',
      name: 'Sub',
      in: [{ wires: [{ id: 'inner' }] }],
      out: [{ wires: [{ id: 'inner', port: 0 }] }],
    },
    { id: 'inner', z: 'sub', type: 'change', rules: [], wires: [[]] },
    { id: 'instance', type: 'subflow:sub', wires: [['out']] },
  ].map((node) => (node.id === changedId ? { ...node, name: `round ${round}` } : node));
}

describe('deploys under load', () => {
  it.each([
    ['full', 'ngsi'],
    ['flows', 'function'],
    ['nodes', 'ngsi'],
    ['nodes', 'function'],
    ['nodes', 'inner'],
  ])('of type %s that change %s deliver each notification once, in order', async (type, changedId) => {
    await red.deploy(createLongFlow(changedId, 0));
    const { acknowledged, refused } = await runUnderLoad(red, async (waitForTraffic) => {
      for (let round = 1; round <= 8; round++) {
        await waitForTraffic();
        await red.deploy(createLongFlow(changedId, round), type);
      }
    });
    expect(refused).toEqual([]);
    for (const probe of ['out', 'second']) {
      await expect.poll(() => red.received(probe).length).toBeGreaterThanOrEqual(acknowledged.flat().length);
      const topics = (await drainMessages(red, probe)).map(({ topic }) => topic);
      expect(acknowledged.map((_, sender) => topics.filter((id) => id.startsWith(`S${sender}-`)))).toEqual(
        acknowledged,
      );
    }
    expect(red.caught).toEqual([]);
  });
});

it('full deploys under load reject and lose nothing on a listener', async () => {
  const flow = [{ id: 'port', type: 'datagate-listener', port: 0 }, createListenNode({ listener: 'port' })];
  await red.deploy(flow);
  await expect.poll(() => red.status('port').text).toMatch(/:[1-9]\d+$/);
  const { acknowledged, refused } = await runUnderLoad(
    { url: red.status('port').text },
    async (waitForTraffic) => {
      for (let round = 0; round < 8; round++) await waitForTraffic().then(() => red.deploy(flow));
    },
  );
  expect(refused).toEqual([]);
  await expect.poll(() => red.received('out').length).toBe(acknowledged.flat().length);
});

describe('a store and a stream lose nothing that was acknowledged', () => {
  const createStorageFlow = (description) => [
    createListenNode({ payloadFormat: 'keyValues', wires: [['store', 'stream']] }),
    {
      id: 'stream',
      type: 'stream-view-format',
      name: description,
      view: 'ids',
      format: 'json',
      schema: 'id string',
    },
    { id: 'store', type: 'kps-store', table: 'table', extra: 'ignore' },
    { id: 'table', type: 'kps-table', name: 'rooms', description, properties: [{ name: 'id' }] },
  ];

  async function findMissingIds(ids) {
    const stored = new Set();
    for (let query: string | undefined = ''; query !== undefined;) {
      const { json, headers } = await red.request(`/api/kps/rooms?limit=10000${query}`);
      for (const { id } of json) stored.add(id);
      query = headers['x-next-cursor'] && `&cursor=${encodeURIComponent(headers['x-next-cursor'])}`;
    }
    return ids.filter((id) => !stored.has(id));
  }

  async function queryStreamIds(prefix) {
    const query = `SELECT id FROM stream_events_view_ids WHERE id LIKE '${prefix}%'`;
    const { json } = await red.request('/v3/namespaces/default/query', { json: { query } });
    return json.rows?.map(({ id }) => id).toSorted() ?? json;
  }

  it('across full and partial deploys', async () => {
    await red.deploy(createStorageFlow(''));
    const { acknowledged, refused } = await runUnderLoad(red, async (waitForTraffic) => {
      for (let round = 0; round < 15; round++) {
        await waitForTraffic();
        await red.deploy(createStorageFlow(`round ${round}`), ['full', 'flows', 'nodes'][round % 3]);
      }
    });
    expect(refused).toEqual([]);
    await expect.poll(() => findMissingIds(acknowledged.flat())).toEqual([]);
    await expect.poll(() => queryStreamIds('S')).toEqual(acknowledged.flat().toSorted());
    expect(red.caught).toEqual([]);
  });

  it('across a shutdown', async () => {
    await red.deploy(createStorageFlow(''));
    await expect.poll(() => queryStreamIds('None')).toEqual([]);
    const { acknowledged } = await runUnderLoad(
      red,
      async (waitForTraffic) => {
        await waitForTraffic();
        await red.kill('SIGTERM');
      },
      'Last',
    );
    await red.start();
    expect(await findMissingIds(acknowledged.flat())).toEqual([]);
    expect(await queryStreamIds('Last')).toEqual(expect.arrayContaining(acknowledged.flat()));
  });
});
