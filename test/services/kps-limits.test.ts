import { afterAll, beforeAll, expect, test } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { range, createRestClient, createTable } from '../kps-store/support';

const MB = 2 ** 20;

let red;
beforeAll(async () => {
  red = await startNodeRed({
    flow: [createTable('many', 'id Integer'), createTable('large', 'id String, v String, w String')],
  });
});
afterAll(() => red.stop());

test.each([
  ['a list', (size) => `/api/kps/many?limit=${size}`],
  ['an iteration', (size) => `/api/kps/iterator/start/many/${size}`],
])('a page of %s has up to 10,000 objects', async (_, path) => {
  await createRestClient(red, 'many').ready();
  await createRestClient(red, 'many').putAll(range(10_001, (id) => ({ id })));
  const { json, headers } = await red.request(path(10_000));
  expect([json.length, headers['x-next-cursor']]).toEqual([10_000, expect.any(String)]);
  expect((await red.request(path(10_001))).json.error.message).toContain('from 1 to 10000');
});

test('an object grows to 16 MB, and is unchanged by a write that would exceed that', async () => {
  const api = createRestClient(red, 'large');
  await api.ready();
  const half = 'x'.repeat(8 * MB - 100);
  await api.put('a', { v: half });
  expect((await api.put('a', { w: half })).status).toBe(204);
  expect((await api.put('a', { w: 'x'.repeat(15 * MB) })).json.error.message).toContain('16 MB');
  expect((await api.get('a')).json.w.length).toBe(half.length);
});

test('an empty key counts as none', async () => {
  const api = createRestClient(red, 'large');
  await api.ready();
  expect((await api.post({ id: ' ' })).json.id).toBe(' ');
  expect((await api.post({ id: '' })).json.id).toMatch(/^[0-9a-f-]{36}$/);
});

test('an index returns each of its large objects once, over as many pages as they need', async () => {
  await red.deploy([createTable('heavy', 'id Integer, town String indexed, v String')]);
  const api = createRestClient(red, 'heavy');
  await api.ready();
  for (let id = 1; id <= 12; id++) await api.put(id, { town: 'Porto', v: 'x'.repeat(id % 3 ? 3 * MB : 1) });
  const found = await api.all('town=Porto');
  expect(found.map(({ id }) => id)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
});

test('a sort or range without an index reads 100,000 objects, and beyond that names the index to add', async () => {
  await red.deploy([createTable('unindexed', 'id Integer, n Integer, tie Integer indexed, on Boolean')]);
  const api = createRestClient(red, 'unindexed');
  await api.ready();
  await api.post(range(100_000, (id) => ({ id, n: -id, tie: 0 })));
  const queries = ['sort=n', 'n[lt]=-99998', 'tie=0&sort=n', 'sort=tie,n'];
  for (const query of queries) expect((await api.list(`${query}&limit=1`)).json[0].id, query).toBe(99_999);
  await api.put(100_000, { n: 1, tie: 0 });
  for (const query of queries) {
    expect((await api.list(query)).json.error, query).toEqual({
      code: 'index_required',
      message: expect.stringContaining(
        query === 'sort=tie,n' ? 'sort by "tie" alone' : 'add an index on "n"',
      ),
    });
  }
  expect((await api.list('sort=on')).json.error.message).toContain('"on" cannot be indexed');
  for (const query of ['n=1', 'sort=-id', 'id[gt]=99999&sort=n'])
    expect((await api.list(`${query}&limit=1`)).json[0].id, query).toBe(100_000);
  expect((await api.list('sort=-tie&limit=1')).json[0].id).toBe(0);
});

test('a condition has up to 1,000 values, and a sort up to 8 properties', async () => {
  const names = range(9, (index) => `p${index}`);
  await red.deploy([createTable('wide', ['id', ...names].map((name) => `${name} Integer`).join(', '))]);
  const api = createRestClient(red, 'wide');
  await api.ready();
  const listIn = (count) => api.list(range(count, (id) => `id[in]=${id}`).join('&'));
  const responses = [
    await listIn(1000),
    await listIn(1001),
    await api.list(`sort=${names.slice(1).join()}`),
    await api.list(`sort=${names.join()}`),
  ];
  expect(responses.map(({ status }) => status)).toEqual([200, 400, 200, 400]);
});
