import { afterAll, beforeAll, expect, it } from 'vitest';
import { readExample } from '../support/examples';
import { startNodeRed } from '../support/node-red';
import { getIds } from './support';

let red;
beforeAll(async () => (red = await startNodeRed()));
afterAll(() => red?.stop());

/** Removes the debug nodes, so that probes receive their messages. */
const deploy = (name) =>
  red.deploy(readExample(`kps-store/${name}.json`, red.url).filter(({ type }) => type !== 'debug'));

async function waitForPayload(inject, debug) {
  if (inject) await red.send(inject, {});
  await expect.poll(() => red.received(debug).length).toBeGreaterThan(0);
  return red.received(debug).shift().payload;
}

it('serves a staff directory', async () => {
  await deploy('01 - Serve a staff directory as REST');
  expect(getIds(await waitForPayload(undefined, 'kps1-stored'))).toEqual(['e1', 'e2']);
  expect(await waitForPayload('kps1-mail', 'kps1-one')).toMatchObject({ name: 'Luis' });
  expect(getIds(await waitForPayload('kps1-town', 'kps1-found'))).toEqual(['e1']);
});

it('enriches a reading', async () => {
  await deploy('02 - Enrich readings from a look-up table');
  await waitForPayload(undefined, 'kps2-stored');
  expect(await waitForPayload('kps2-reading', 'kps2-text')).toBe('12.5 kWh at Harbour Road, tariff 0.1450');
});

it('reacts to a flow and to a REST client', async () => {
  await deploy('03 - React to changes from any writer');
  expect(await waitForPayload('kps3-warm', 'kps3-changed')).toEqual({ id: 'boiler', celsius: 70 });
  await red.request('/api/kps/setpoints/boiler', { method: 'PUT', json: { celsius: 68 } });
  expect(await waitForPayload(undefined, 'kps3-changed')).toEqual({ id: 'boiler', celsius: 68 });
  expect(red.caught).toEqual([]);
});

it('ignores a late reading, and raises an alarm when the sensor expires', async () => {
  const flow = readExample('kps-store/04 - Raise an alarm when a sensor stops reporting.json', red.url);
  await red.deploy(flow.filter(({ type }) => type !== 'debug'));
  const reading = await waitForPayload('kps4-reading', 'kps4-stored');
  expect(await waitForPayload('kps4-late', 'kps4-stored')).toEqual({ ...reading, level: 2.4 });
  flow.find(({ type }) => type === 'kps-table').ttlSeconds = 0.01;
  await red.deploy(flow.filter(({ type }) => type !== 'debug'));
  expect(await waitForPayload(undefined, 'kps4-alarm')).toEqual(reading);
});

it('queries and sorts invoices', async () => {
  await deploy('05 - Query, sort and export a table');
  await waitForPayload(undefined, 'kps5-stored');
  expect(await waitForPayload('kps5-query', 'kps5-found')).toEqual([
    { id: 2, amount: '1250.00' },
    { id: 1, amount: '99.90' },
  ]);
});
