import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, it, onTestFinished } from 'vitest';
import { createTempDirectory, startNodeRed } from '../../support/node-red';
import { client } from '../support';
import { createLakeCatalog, readLake } from './support';

/** The fixture holds a catalog and its lake, as a file's content or a link's target by path. */
function unpackFixture(directory) {
  const packed = readFileSync(join(__dirname, '../fixtures/lake-format-1.json.gz'));
  for (const [path, { link, base64 }] of Object.entries<any>(JSON.parse(gunzipSync(packed).toString()))) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    if (link) symlinkSync(link, join(directory, path));
    else writeFileSync(join(directory, path), base64, 'base64');
  }
}

it('continues publishing to a lake of format 1, as the same version and with each row once', async () => {
  const userDir = createTempDirectory();
  const [lake, table] = [join(userDir, 'lake'), 'stream_meters_view_v'];
  unpackFixture(userDir);
  const red = await startNodeRed({ userDir, flow: [createLakeCatalog(lake)] });
  onTestFinished(async () => {
    await red.stop();
    rmSync(userDir, { recursive: true });
  });
  const api = client(red);
  await api.send('meters', '{"id":3,"kwh":0.25}');
  await expect
    .poll(() => readLake(lake, table, 'SELECT id, kwh::VARCHAR AS kwh FROM t ORDER BY _seq'))
    .toEqual([
      { id: 9007199254740993n, kwh: '1.50' },
      { id: 2n, kwh: null },
      { id: 3n, kwh: '0.25' },
    ]);
  const versions = readdirSync(join(lake, 'default/_versions', table)).filter((name) => name.startsWith('v'));
  expect(versions).toEqual(['vccea0e86f961']);

  // The fixture does not record the zones of nested times, so they count as zoned.
  const progress = join(lake, 'default', table, '_progress');
  const readProgress = () => JSON.parse(readFileSync(join(progress, '5d8b2e0e859d-5a819b19-2.json'), 'utf8'));
  await expect.poll(readProgress).toMatchObject({ last: 3, zoned: [3] });
  expect(await api.values(`SELECT "at" FROM ${table} LIMIT 1`)).toEqual([['2024-02-03T03:05:06Z']]);
});
