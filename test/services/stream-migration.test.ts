import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { CATALOG, client, getCatalogDirectory, readFormat1Fixture } from '../stream-view-format/support';

const FORMAT_1 = readFormat1Fixture();

let red, api, directory, file;
beforeAll(async () => {
  red = await startNodeRed();
  api = client(red);
  directory = getCatalogDirectory(red.userDir);
  file = join(directory, 'catalog.duckdb');
});
afterAll(() => red.stop());

const getErrorCode = async () => (await api.call('GET', '/streams/meters')).json.error?.code;

/** Closes the catalog, replaces it by a format 1 file, calls `prepare`, and opens it. */
async function openFormat1(content, prepare = async () => {}) {
  await red.deploy([]);
  rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  mkdirSync(directory, { recursive: true });
  writeFileSync(file, content);
  await prepare();
  await red.deploy([CATALOG]);
}

it('migrates a format 1 file, removes it, and continues its sequence numbers', async () => {
  await openFormat1(FORMAT_1);
  const { text, json } = await api.query('FROM stream_meters_view_typed');
  expect(text).toContain(
    '"rows":[{"id":9007199254740993,"kwh":1.50,"at":"2024-02-03T03:05:06Z","tags":["ñ"]},{"id":2,"kwh":null,"at":null,"tags":null}]',
  );
  expect(json.warnings).toMatchObject([{ unparsed: 1, partial: 1 }]);
  expect((await api.call('GET', '/streams/meters')).json.description).toBe('Readings');

  expect(existsSync(file)).toBe(false);
  await api.send('meters', '{"id":5}');
  expect(
    await api.rows(`SELECT _seq, _headers, _body, _error IS NOT NULL AS failed, id
      FROM events.stream_meters_view_typed OFFSET 1`),
  ).toEqual([
    { _seq: 3, _headers: { site: 'Vigo' }, _body: '{"id":2,"kwh":"x"}', failed: true, id: 2 },
    { _seq: 4, _headers: {}, _body: String.raw`\xFF\x00`, failed: true, id: null },
    { _seq: 5, _headers: {}, _body: '{"id":5}', failed: false, id: 5 },
  ]);
  await api.view('meters', 'typed', 'json', 'kwh string');
  expect(await api.values('FROM stream_meters_view_typed LIMIT 1 OFFSET 1')).toEqual(['x']);
});

it('reports a locked or newer file', async () => {
  let instance;
  await openFormat1(FORMAT_1, async () => void (instance = await DuckDBInstance.create(file)));
  expect(await getErrorCode()).toBe('storage_locked');
  const connection = await instance.connect();
  await connection.run('UPDATE meta.format SET version = 99');
  connection.closeSync();
  instance.closeSync();
  await expect.poll(getErrorCode).toBe('unsupported_version');
});

it('reports a damaged file, leaves it unchanged, and migrates it once it is restored', async () => {
  for (const damaged of [Buffer.alloc(0), Buffer.alloc(20_000, 'garbage'), FORMAT_1.subarray(0, 20_000)]) {
    await openFormat1(damaged);
    expect(await getErrorCode()).toBe('storage_corrupt');
    expect(readFileSync(file).equals(damaged)).toBe(true);
  }
  await expect.poll(() => red.status('catalog').text).toContain('is damaged');
  writeFileSync(file, FORMAT_1);
  await expect.poll(getErrorCode).toBeUndefined();
  expect(await api.values('SELECT _seq FROM events.stream_meters')).toEqual([2, 3, 4]);
});

it('does not delete a format 1 file that it has not migrated', async () => {
  await red.deploy([]);
  writeFileSync(file, FORMAT_1);
  await red.deploy([CATALOG]);
  expect((await api.call('GET', '/streams')).json.error.message).toContain('not migrated');
  expect(existsSync(file)).toBe(true);
});
