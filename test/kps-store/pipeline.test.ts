import { afterAll, beforeAll, expect, it } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { range, createRestClient, StoreFixture, createStoreNode, createTable } from './support';

const fixture = new StoreFixture();
let red;
beforeAll(async () => (red = fixture.red = await startNodeRed()));
afterAll(() => red?.stop());

/** A source that reads the table `origin` over REST, and feeds the node `sink`. */
const createSourceNode = (id) => ({
  id,
  type: 'http-source',
  url: `${red.url}/api/kps/origin?limit=3000`,
  wires: [['sink'], [`${id}-end`]],
});
const origin = createTable('origin', 'id Integer, n Long');

it("ends a source's run only once its rows are stored, and fails it if one is not", async () => {
  const api = await fixture.open(
    origin,
    createTable('copy', 'id Integer, n Long'),
    createStoreNode('sink', 'copy', { wires: [] }),
    createSourceNode('good'),
  );
  await api.post(range(3000, (id) => ({ id, n: id })));
  await red.send('good', {});
  await expect.poll(() => red.received('good-end')[0]?.payload).toMatchObject({ complete: true, rows: 3000 });
  expect((await createRestClient(red, 'copy').list()).headers['content-range']).toBe('items 0-99/3000');

  await fixture.open(
    origin,
    createTable('narrow', 'id Integer, n Byte'),
    createStoreNode('sink', 'narrow', { wires: [] }),
    createSourceNode('bad'),
  );
  await red.send('bad', {});
  await expect.poll(() => red.received('bad-end')[0]?.payload).toMatchObject({ complete: false });
});

it('copies one store into another by iterating, and exposes its latest rows to SQL', async () => {
  const api = await fixture.open(
    createTable('from', 'id Integer, n Long'),
    createTable('target', 'id Integer, n Long'),
    createStoreNode('walk', 'from', { operation: 'iterate', wires: [['write']] }),
    createStoreNode('write', 'target'),
    { id: 'catalog', type: 'stream-catalog', kpsTables: ['target'] },
  );
  await api.post(range(250, (id) => ({ id, n: 1 })));
  // As a source's end message starts it.
  await red.send('walk', { punct: true });
  await expect.poll(() => red.received('write-out').length).toBe(3);
  const json = { query: 'SELECT sum(n) AS total FROM kps.target' };
  const total = async () => (await red.request('/v3/namespaces/default/query', { json })).text;
  expect(await total()).toContain('"total":250');
  await createRestClient(red, 'target').put(0, '{"n":9007199254740744}');
  expect(await total()).toContain('"total":9007199254740993');
});

it('gives SQL no encrypted property', async () => {
  const api = await fixture.open(
    createTable('cards', 'id Integer, pin String encrypted, owner String', {
      credentials: { encryptionKey: 'key' },
    }),
    { id: 'catalog', type: 'stream-catalog', kpsTables: ['cards'] },
  );
  await api.put(1, { pin: 'secret-pin', owner: 'Ann' });
  const { json } = await red.request('/v3/namespaces/default/query', {
    json: { query: 'SELECT * FROM kps.cards' },
  });
  expect(json.rows).toEqual([{ id: 1, owner: 'Ann' }]);
});
