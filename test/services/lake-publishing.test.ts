import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { CATALOG, client } from '../stream-view-format/support';
import { getTableName, startPublisher } from '../stream-view-format/lake/publisher';
import {
  createLakeCatalog,
  createNumberedLines,
  EVERY_TYPE,
  listParquetFiles,
  readLake,
} from '../stream-view-format/lake/support';

const { lake, red, api, queryTable, findProgressFile, createNumberStream, waitForRowCount, waitForProgress } =
  await startPublisher();

describe('files', () => {
  it('stores every type exactly', async () => {
    await api.fill('types', EVERY_TYPE.events);
    await api.view('types', 'v', 'json', EVERY_TYPE.schema);
    const texts = 'SELECT COLUMNS(*)::VARCHAR FROM t ORDER BY _seq';
    await expect.poll(() => queryTable('types', texts)).toHaveLength(3);
    const [full, , empty] = await queryTable('types', texts);
    expect(full).toMatchObject({
      i64: '-9223372036854775808',
      u32: '4294967295',
      u64: '18446744073709551615',
      money: '12345678901234567890123456789.123456789',
      userName: "é'\n😀",
      day: '1500-02-28',
      utc: '2024-01-01 10:00:00.000001',
      zoned: '10:00:00+02:00',
      j: '{"z":1.00000000000000000001,"a":[18446744073709551617]}',
      list: '[[18446744073709551615, NULL, 1], NULL, []]',
      'a"_ b': 'x',
      day_: expect.stringMatching(/^\d{4}-\d\d-\d\d$/),
    });
    expect(empty).toMatchObject({ ok: 'false', r: null, m: null, list: null });
  });

  it('merges the rows of many intervals into one file a day', async () => {
    await createNumberStream('slow');
    for (let cycle = 1; cycle <= 4; cycle++) {
      await api.upload('slow', createNumberedLines(cycle * 10, 10));
      await waitForRowCount('slow', cycle * 10);
    }
    const days = await queryTable('slow', 'SELECT DISTINCT day FROM t');
    expect(listParquetFiles(lake, getTableName('slow'))).toHaveLength(days.length);
    expect(await readLake(lake, 'stream_slow', 'SELECT body FROM t LIMIT 1')).toEqual([{ body: '10,w' }]);
  });

  it('does not merge rows into a full file', async () => {
    await api.create('big');
    const lines = Array.from({ length: 24 }, () => randomBytes(450_000).toString('base64'));
    const rows = async () => (await readLake(lake, 'stream_big', 'SELECT _seq FROM t')).length;
    await api.upload('big', lines.join('\n'));
    await expect.poll(rows).toBe(24);
    await api.send('big', 'one more');
    await expect.poll(rows).toBe(25);
    expect(listParquetFiles(lake, 'stream_big')).toHaveLength(2);
    await api.call('DELETE', '/streams/big');
  });

  it('does not let a query read or write the files', async () => {
    for (const sql of [
      `FROM '${lake}/default/stream_slow/*/*.parquet'`,
      `FROM read_parquet('tmp/*.parquet')`,
      `COPY (SELECT 1) TO '${lake}/x.csv'`,
      'FROM meta.lake',
    ])
      expect((await api.query(sql)).status, sql).toBe(400);
  });
});

describe('an invalid progress document', () => {
  beforeAll(async () => {
    await createNumberStream('progress');
    await api.upload('progress', createNumberedLines(0, 30));
  });

  it.each([
    ['a damaged record', () => '{"format', /damaged/],
    ['a newer record', (text) => text.replace('"format":1', '"format":2'), /newer release/],
    [
      'a record with a missing property',
      (text) => text.replace('"unbrokenFrom"', '"x"'),
      /"unbrokenFrom" is required/,
    ],
    [
      'a record with a wrong type',
      (text) => text.replace('"last":30', '"last":"30"'),
      /"last" must be integer/,
    ],
    [
      'a catalog restored from a backup',
      (text) => text.replace('"last":30', '"last":99'),
      /copied or restored/,
    ],
  ])('reports %s and overwrites nothing', async (_name, corrupt, message) => {
    await waitForProgress('progress', 30);
    const original = readFileSync(findProgressFile('progress'), 'utf8');
    writeFileSync(findProgressFile('progress'), corrupt(original));
    await expect.poll(() => red.status('in').text).toMatch(message);
    expect(readFileSync(findProgressFile('progress'), 'utf8')).toBe(corrupt(original));
    writeFileSync(findProgressFile('progress'), original);
    await expect.poll(() => red.status('in').fill).toBe('green');
  });
});

it('does not publish into the directory of a namespace that differs only by case', async () => {
  await red.deploy([
    createLakeCatalog(lake, { namespace: 'Default' }),
    { id: 'other', type: 'stream-view-format', catalog: 'catalog', stream: 'other' },
  ]);
  await expect.poll(() => red.status('other').text).toContain('assigns the directory to namespace "default"');
  expect(existsSync(join(lake, 'default/_versions/stream_other'))).toBe(false);
});

it('stores no lake registration in a catalog without a lake', async () => {
  await red.deploy([{ ...CATALOG, namespace: 'plain' }]);
  const plain = client(red, 'plain');
  await plain.fill('s', ['a']);
  const response = await plain.call('POST', '/query', { json: { query: 'SELECT 1', engine: 'trino' } });
  expect(response.json.error).toMatchObject({
    code: 'trino_not_configured',
    message: expect.stringContaining('trinoUrl'),
  });
  expect(existsSync(join(red.userDir, 'datagate/streams/plain/lake.json'))).toBe(false);
});
