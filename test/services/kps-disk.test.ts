import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { openFile } from '../../nodes/kps-store/storage/lmdb-file';
import { startNodeRed } from '../support/node-red';
import { pollErrorMessage, getStorePath, createNotesTable } from '../kps-store/file-support';
import {
  sendAndReceive,
  getIds,
  range,
  createRestClient,
  StoreFixture,
  createStoreNode,
  createTable,
} from '../kps-store/support';

const fixture = new StoreFixture();
beforeAll(async () => (fixture.red = await startNodeRed()));
afterAll(() => fixture.red?.stop());

it('reports a damaged or newer file, does not modify it, and serves the other stores', async () => {
  const { red } = fixture;
  await (
    await fixture.open(createNotesTable('sound'))
  ).post(range(3000, (id) => ({ id, text: 'x'.repeat(200) })));
  const intact = readFileSync(getStorePath(red, 'sound'));
  const half = Math.floor(intact.length / 2 / 65536) * 65536;
  const contents = {
    empty: Buffer.alloc(0),
    garbage: Buffer.alloc(100_000, 'garbage'),
    halved: intact.subarray(0, half),
    clipped: intact.subarray(0, -100),
    overwritten: Buffer.from(intact).fill(0xa5, half, half + 65536),
  };
  for (const [name, bytes] of Object.entries(contents)) writeFileSync(getStorePath(red, name), bytes);
  const before = { ...contents };
  for (const [name, metadata] of Object.entries({ newer: '{"format":99}', invalid: '{"format":1}' })) {
    writeFileSync(getStorePath(red, name), intact);
    const file = openFile(getStorePath(red, name));
    await file.put('\x01head', metadata);
    await file.close();
    before[name] = readFileSync(getStorePath(red, name));
  }

  await fixture.open(
    createNotesTable('sound'),
    ...Object.keys(before).flatMap((name) => [createNotesTable(name), createStoreNode(name, name)]),
  );
  for (const [name, bytes] of Object.entries(before)) {
    const expectedMessage =
      { newer: 'newer version', invalid: 'property "definition" is required' }[name] ?? 'damaged';
    await pollErrorMessage(red, name).toContain(expectedMessage);
    expect((await sendAndReceive(red, name, { payload: { id: 1 } })).error.message).toContain(
      expectedMessage,
    );
    await expect.poll(() => red.status(name).text).toContain(expectedMessage);
    expect(readFileSync(getStorePath(red, name)).equals(bytes), name).toBe(true);
  }
  expect((await createRestClient(red, 'sound').get(1)).status).toBe(200);
  writeFileSync(getStorePath(red, 'halved'), intact);
  await createRestClient(red, 'halved').ready();
});

it('reads a file of format 1', async () => {
  mkdirSync(join(fixture.red.userDir, 'datagate/kps'), { recursive: true });
  writeFileSync(
    getStorePath(fixture.red, 'old'),
    gunzipSync(readFileSync(join(__dirname, '../kps-store/fixtures/format-1.mdb.gz'))),
  );
  const properties = 'id Long, mail String, town String indexed';
  const api = await fixture.open(createTable('old', properties, { readKey: 'mail' }));
  expect((await api.call('/by/ann@example.org')).text).toBe(
    '{"id":9007199254740993,"mail":"ann@example.org","town":"Vigo"}',
  );
  expect(getIds(await api.all('town=A Coruña'))).toEqual([-1, 1]);
  expect((await api.list('sort=-town&fields=town&limit=1')).json).toEqual([{ town: 'Vigo' }]);
  expect((await api.post({ mail: 'new' })).json.id).toBe(2);
  await fixture.open(createTable('old', `${properties}, price Decimal`, { readKey: 'mail' }));
  expect((await api.get(1)).text).toContain('"price":1.50');
});

it('returns the disk space of a cleared store, and serves reads and writes meanwhile', async () => {
  const { red } = fixture;
  const api = await fixture.open(createNotesTable('cleared'));
  await api.post(range(2000, (id) => ({ id, text: 'x'.repeat(2000) })));
  expect(statSync(getStorePath(red, 'cleared')).size).toBeGreaterThan(4_000_000);
  let response;
  void api.call('?all=true', { method: 'DELETE' }).then((result) => (response = result));
  while (!response)
    expect([(await api.list('limit=1')).status, [200, 404].includes((await api.get(1)).status)]).toEqual([
      200,
      true,
    ]);
  expect(response.json).toEqual({ deleted: 2000 });
  expect(statSync(getStorePath(red, 'cleared')).size).toBeLessThan(100_000);

  await Promise.all([
    api.call('?all=true', { method: 'DELETE' }),
    api.call('?all=true', { method: 'DELETE' }),
  ]);
  await api.put(7, {});
  await fixture.deploy();
  await fixture.open(createNotesTable('cleared'));
  expect(await api.all()).toEqual([{ id: 7 }]);
});
