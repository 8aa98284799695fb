import { afterAll, beforeAll, expect, it } from 'vitest';
import { readExample } from '../support/examples';
import { startNodeRed } from '../support/node-red';

let red;
beforeAll(async () => {
  red = await startNodeRed();
});
afterAll(() => red.stop());

/** Debug nodes become probes, so that what they would show can be read. */
function deployExample(title) {
  const nodes = readExample(`ngsi-listen/${title}.json`, red.url);
  return red.deploy(nodes.map((node) => (node.type === 'debug' ? { ...node, type: 'probe' } : node)));
}

const getPayloads = (id) => red.received(id).map(({ payload }) => payload);

it('the first example gives one kind of record for three dialects, and shows a rejection', async () => {
  await deployExample('01 - Receive notifications from any broker');
  for (const button of ['v2', 'ld', 'v1', 'bad']) await red.send(`ngsi1-${button}`, {});
  const defaults = { type: 'Room', service: 'hotel' };
  await expect
    .poll(() => getPayloads('ngsi1-records').toSorted((a, b) => a.temperature - b.temperature))
    .toEqual([
      { ...defaults, id: 'Room2', temperature: 19, servicePath: '/floor2' },
      { ...defaults, id: 'Room4', temperature: 20, servicePath: '/' },
      { ...defaults, id: 'Room1', temperature: 21.5, servicePath: '/floor1' },
      { ...defaults, id: 'urn:ngsi-ld:Room:3', temperature: 23, servicePath: '/' },
    ]);
  await expect.poll(() => getPayloads('ngsi1-refused')).toEqual(['{"temperature":21}']);
});

it('the mapping example renames a cow', async () => {
  await deployExample('03 - Rename entities and attributes');
  await red.send('ngsi3-cow', {});
  await expect
    .poll(() => getPayloads('ngsi3-mapped'))
    .toEqual([
      { id: 'animal7', type: 'Animal', temperature: 38.6, service: 'agri', servicePath: '/eu_barn' },
    ]);
});

it('the tenants example subscribes, and serves latest values and history for each', async () => {
  red.caught.length = 0;
  await deployExample('02 - Keep latest values and history for two tenants');
  const getNo2 = async (tenant) => (await red.request(`/api/kps/${tenant}Air/Sensor1`)).json.no2;
  await expect.poll(() => getNo2('north')).toBeLessThan(30);
  await expect.poll(() => getNo2('south')).toBeGreaterThanOrEqual(40);

  const query =
    'SELECT service, id, avg(no2) >= 40 AS high FROM stream_tenants_view_air GROUP BY service, id ORDER BY ALL';
  await expect
    .poll(async () => (await red.request('/v3/namespaces/default/query', { json: { query } })).json.rows)
    .toEqual([
      { service: 'north', id: 'Sensor1', high: false },
      { service: 'north', id: 'Sensor2', high: false },
      { service: 'south', id: 'Sensor1', high: true },
      { service: 'south', id: 'Sensor2', high: true },
    ]);
  expect(red.caught).toEqual([]);
});
