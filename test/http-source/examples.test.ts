import { afterAll, beforeAll, expect, test } from 'vitest';
import { readExample } from '../support/examples';
import { startNodeRed } from '../support/node-red';

let red;
beforeAll(async () => void (red = await startNodeRed()));
afterAll(() => red.stop());

/** Without its debug nodes, an example's wires lead to probes. */
const deployExample = (name) =>
  red.deploy(readExample(`http-source/${name}.json`, red.url).filter(({ type }) => type !== 'debug'));
const getPayloads = (id) => red.received(id).map(({ payload }) => payload);

test('copies a paged API into a store', async () => {
  await deployExample('01 - Copy a paged API into a store');
  await red.send('src1-go', {});
  await expect
    .poll(() => getPayloads('src1-end'))
    .toEqual([{ complete: true, rows: 25, rejected: 0, pages: 4 }]);
  expect((await red.request('/api/kps/invoices/9007199254741001')).text).toContain('"amount":12.50');
});

test('polls for new rows only', async () => {
  await deployExample('02 - Poll for new rows only');
  await expect.poll(() => getPayloads('src2-rows').length).toBeGreaterThan(5);
  const ids = getPayloads('src2-rows').map(({ id }) => id);
  expect(ids).toEqual(ids.map((_, index) => ids[0] + index));
});

test('fetches details for each row', async () => {
  await deployExample('03 - Fetch details for each row');
  await red.send('src3-go', {});
  await expect
    .poll(() => getPayloads('src3-end'))
    .toEqual([{ complete: true, rows: 3, rejected: 0, pages: 2 }]);
  expect(getPayloads('src3-rows')).toHaveLength(6);
  expect(getPayloads('src3-rows').filter(({ line }) => line === 'N/1')).toEqual([
    { line: 'N/1', stop: 'Depot', shelter: null },
    { line: 'N/1', stop: 'Market', shelter: true },
  ]);
});

test('follows deletions with a mirror', async () => {
  await deployExample('04 - Follow deletions with a mirror');
  const listStoredIds = async () => (await red.request('/api/kps/stations')).json.map(({ id }) => id);
  await red.send('src4-go', {});
  await expect.poll(() => getPayloads('src4-end')).toHaveLength(1);
  expect(await listStoredIds()).toEqual([1, 2, 3, 4, 5]);
  await red.send('src4-close', {});
  await red.send('src4-go', {});
  await expect.poll(listStoredIds).toEqual([2, 3, 4, 5]);
  expect(red.caught).toEqual([]);
});
