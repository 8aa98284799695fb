// The stream storage's disk use over time. These tests wait for its maintenance, which runs every 5 s.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { createTempDirectory, startNodeRed } from '../support/node-red';
import { listChildProcesses } from '../support/resources';
import {
  CATALOG,
  client,
  getCatalogDirectory,
  listFiles,
  measureMegabytes,
  shiftClock,
  writeFormat1Catalog,
} from '../stream-view-format/support';

const DAY_MS = 86_400_000;
const MAINTENANCE_MS = 5500;

/** `count` CSV lines that take about 50 bytes each when compressed: a number from `first` on, and random text. */
const createLines = (first, count) =>
  Array.from({ length: count }, (_, index) => `${first + index},${randomBytes(48).toString('hex')}\n`).join(
    '',
  );

async function createStream(api, name, properties?) {
  await api.create(name, properties);
  await api.view(name, 'v', 'csv', 'n int, text string', { header: 'false' });
}

const readRange = async (api, name) =>
  (await api.rows(`SELECT count(*) AS count, min(n) AS min, max(n) AS max FROM stream_${name}_view_v`))[0];

describe('on a working disk', () => {
  let red, api, directory;
  beforeAll(async () => {
    red = await startNodeRed({ flow: [CATALOG] });
    api = client(red);
    directory = join(getCatalogDirectory(red.userDir), 'streams');
  });
  afterAll(() => red.stop());

  it('returns the space of a truncated and of a deleted stream', async () => {
    await createStream(api, 'a');
    for (const [method, path] of [
      ['POST', '/streams/a/truncate'],
      ['DELETE', '/streams/a'],
    ]) {
      await api.upload('a', createLines(0, 20_000));
      await readRange(api, 'a');
      await red.kill('SIGTERM');
      await red.start();
      expect(await readRange(api, 'a')).toEqual({ count: 20_000, min: 0, max: 19_999 });
      expect(measureMegabytes(directory, '.parquet')).toBeGreaterThan(0.5);
      await api.call(method, path);
      await expect.poll(() => measureMegabytes(directory)).toBeLessThan(0.01);
    }
  });

  it.each(['before', 'after'])(
    'keeps the newest events within a maxMegabytes that is set %s they arrive',
    async (order) => {
      await createStream(api, 'capped', order === 'before' ? { maxMegabytes: 4 } : {});
      for (let batch = 0; batch < 40; batch++) await api.upload('capped', createLines(batch * 3000, 3000));
      await api.call('PUT', '/streams/capped/properties', { json: { maxMegabytes: 4 } });
      await readRange(api, 'capped');
      await sleep(MAINTENANCE_MS);
      await expect.poll(() => measureMegabytes(directory)).toBeLessThanOrEqual(4);
      const { count, min, max } = await readRange(api, 'capped');
      expect([min + count, max]).toEqual([120_000, 119_999]);
      expect(count).toBeGreaterThan(20_000);
      expect((await api.call('GET', '/streams/capped/stats')).json).toMatchObject({
        events: count,
        views: [{ rows: count }],
      });
      await api.call('DELETE', '/streams/capped');
    },
  );

  it('deletes nothing while the clock is a year ahead, and expires past an event stamped then', async () => {
    await api.create('clock', { ttl: 30 * 86_400 });
    await api.send('clock', 'before');
    await shiftClock(red, 'Date', 365 * DAY_MS);
    await api.send('clock', 'during');
    await api.rows('FROM stream_clock');
    await sleep(MAINTENANCE_MS);
    await api.call('PUT', '/streams/clock/properties', { json: { ttl: 31 * 86_400 } });
    await shiftClock(red, 'Date', 0);
    await api.send('clock', 'after');
    expect(await api.values('FROM stream_clock')).toEqual(['before', 'during', 'after']);
    await api.call('PUT', '/streams/clock/properties', { json: { ttl: 1 } });
    await expect.poll(() => api.values('FROM stream_clock')).toEqual([]);
    await expect.poll(() => listFiles(directory, 'log')).toEqual([]);
  });

  it('stops an engine that has been idle for five minutes, and starts it for the next query', async () => {
    await createStream(api, 'idle');
    await api.upload('idle', createLines(0, 10));
    await readRange(api, 'idle');
    await sleep(500);
    await shiftClock(red, 'performance', 5 * 60_000);
    await expect.poll(() => listChildProcesses(red)).toEqual([]);
    expect(await readRange(api, 'idle')).toEqual({ count: 10, min: 0, max: 9 });
  });
});

/** Starts Node-RED with its data on a tmpfs, in a private mount namespace. `diskPath` reaches it from outside. */
async function startOnSmallDisk(megabytes, prepare = async (_diskPath) => {}) {
  const userDir = createTempDirectory();
  const mountPoint = join(userDir, 'datagate');
  mkdirSync(mountPoint);
  const holder = spawn('unshare', [
    '-rm',
    'sh',
    '-c',
    `mount -t tmpfs -o size=${megabytes}m none "$0" && echo && exec cat`,
    mountPoint,
  ]);
  await once(holder.stdout, 'data', { signal: AbortSignal.timeout(10_000) });
  const execPath = join(userDir, 'node');
  writeFileSync(
    execPath,
    `#!/bin/sh\nexec nsenter -t ${holder.pid} -U -m --preserve-credentials "${process.execPath}" "$@"\n`,
    { mode: 0o755 },
  );
  const diskPath = `/proc/${holder.pid}/root${mountPoint}`;
  await prepare(diskPath);
  const red = await startNodeRed({ flow: [CATALOG], userDir, execPath });
  onTestFinished(async () => {
    await red.stop();
    holder.kill();
    await once(holder, 'exit');
    rmSync(userDir, { recursive: true });
  });
  return { red, api: client(red), diskPath };
}

it('serves reads on a full disk, also after a restart, and takes writes again after expiry, truncate and delete', async () => {
  const { red, api, diskPath } = await startOnSmallDisk(6);
  const post = async (name, first, count) =>
    (await api.call('POST', `/streams/${name}/batch`, { body: createLines(first, count) })).status;
  for (const [name, method, path, json] of [
    ['expired', 'PUT', '/properties', { ttl: 1 }],
    ['truncated', 'POST', '/truncate'],
    ['deleted', 'DELETE', ''],
  ] as const) {
    rmSync(join(diskPath, 'filler'), { force: true });
    await api.create(`after_${name}`);
    await createStream(api, name);
    await expect.poll(() => existsSync(join(diskPath, 'streams/default/reserve'))).toBe(true);
    let count = 0;
    while ((await post(name, count, 5000)) === 200) count += 5000;
    expect(() => writeFileSync(join(diskPath, 'filler'), randomBytes(2 ** 21))).toThrow('ENOSPC');
    await red.kill();
    await red.start();
    expect(count).toBeGreaterThan(50_000);
    expect(await post(name, count, 5000)).toBe(507);
    expect(await readRange(api, name)).toEqual({ count, min: 0, max: count - 1 });
    expect((await api.call('GET', `/streams/${name}/events?limit=30000`)).json).toHaveLength(30_000);
    expect((await api.call(method, `/streams/${name}${path}`, { json })).status).toBe(200);
    await expect.poll(() => post(`after_${name}`, 0, 5000), { interval: 250 }).toBe(200);
  }
});

it('changes nothing if the disk is too small for a migration, and migrates once there is space', async () => {
  const source = createTempDirectory();
  onTestFinished(() => rmSync(source, { recursive: true }));
  const original = await writeFormat1Catalog(source, 100_000);
  const { api, diskPath } = await startOnSmallDisk(24, async (path) => {
    mkdirSync(join(path, 'streams/default'), { recursive: true });
    copyFileSync(original, join(path, 'streams/default/catalog.duckdb'));
    writeFileSync(join(path, 'filler'), Buffer.alloc(23.5 * 2 ** 20 - readFileSync(original).length, 1));
  });
  const { status, json } = await api.call('GET', '/streams');
  expect([status, json.error.message]).toEqual([507, expect.stringMatching(/needs .* MB of free disk/)]);
  const files = listFiles(join(diskPath, 'streams')).filter((path) => !path.endsWith('.lock'));
  expect(files.map((path) => readFileSync(path).equals(readFileSync(original)))).toEqual([true]);
  rmSync(join(diskPath, 'filler'));
  await expect
    .poll(async () => (await api.query('SELECT count(*) AS n FROM stream_meters')).json.rows)
    .toEqual([{ n: 100_003 }]);
});
