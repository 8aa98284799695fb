import { afterAll, beforeAll, expect, it } from 'vitest';
import { killUnderLoad } from '../kps-store/kill-under-load';
import { range, createRestClient, StoreFixture, createStoreNode, createTable } from '../kps-store/support';
import { startNodeRed } from '../support/node-red';

const site = new StoreFixture();
beforeAll(async () => (site.red = await startNodeRed()));
afterAll(() => site.red?.stop());

it('loses nothing acknowledged in 100 kills under load', async () => {
  await killUnderLoad(site, Number(process.env.FAULT_ROUNDS ?? 100));
});

it('leaves no part of a large batch', async () => {
  await killUnderLoad(site, 6, 4000);
});

it('finishes a Type change that a kill and then a deploy interrupted', async () => {
  const { red } = site;
  const api = await site.open(createTable('big', 'id Integer, town String'));
  for (let part = 0; part < 10; part++) await api.post(range(20_000, (n) => ({ town: `t${n}` })));
  const changed = [createTable('big', 'id Long, town String indexed'), createStoreNode('node', 'big')];
  await site.deploy(...changed);
  await expect.poll(() => red.status('node').text).toMatch(/applying the Type: [1-9]/);
  await red.kill();
  await red.start();
  await site.deploy(...changed);
  await createRestClient(red, 'big').ready();
  expect(await api.all('town=t7')).toEqual(range(10, (part) => ({ id: part * 20_000 + 8, town: 't7' })));
  expect((await api.list()).headers['content-range']).toBe('items 0-99/200000');
});
