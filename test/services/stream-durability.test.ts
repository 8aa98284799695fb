import { readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { createTempDirectory, startNodeRed } from '../support/node-red';
import { listChildProcesses, isRunning } from '../support/resources';
import { CATALOG, client, getCatalogDirectory, listFiles, writePlugin } from '../stream-view-format/support';

let red, api, directory;
beforeAll(async () => {
  red = await startNodeRed({ flow: [CATALOG] });
  api = client(red);
  directory = getCatalogDirectory(red.userDir);
});
afterAll(() => red.stop());

it('stores every event and batch exactly once while the engine keeps dying', async () => {
  await api.create('s');
  await api.view('s', 'v', 'csv', 'n int');
  let sent = 0;
  for (let round = 0; round < 3; round++) {
    await expect.poll(async () => (await api.query('FROM stream_s_view_v')).status).toBe(200);
    const [engine] = listChildProcesses(red);
    const kill = sent + 20 + round;
    const writer = async () => {
      while (sent < kill + 20) {
        const n = ++sent;
        if (n === kill) process.kill(engine, 'SIGKILL');
        await (n % 5 === 0 ? api.upload('s', `${n}\n`.repeat(1000)) : api.send('s', `${n}`));
      }
    };
    await Promise.all(Array.from({ length: 6 }, writer));
  }
  await expect.poll(async () => (await api.query('SELECT 1')).status).toBe(200);
  const counts = await api.values('SELECT count(*) FROM stream_s_view_v GROUP BY n ORDER BY n');
  expect(counts).toEqual(Array.from({ length: sent }, (_, index) => ((index + 1) % 5 === 0 ? 1000 : 1)));
  expect(readdirSync(join(directory, 'spool'))).toEqual([]);
});

it('ends its engine with Node-RED, even in a query, and keeps events, views and numbering', async () => {
  await api.fill('kept', ['1']);
  await api.view('kept', 'v', 'csv', 'n int');
  await api.call('POST', '/streams/kept/truncate');
  await api.fill('kept', ['2', 'x']);
  const [engine] = listChildProcesses(red);
  const endless = api.query('SELECT sum(hash(i)) FROM range(1e12::BIGINT) t(i)').catch(() => {});
  await api.rows('FROM stream_kept_view_v');
  await red.kill();
  await endless;
  await expect.poll(() => isRunning(engine)).toBe(false);
  await red.start();
  await api.send('kept', '4');
  expect((await api.query('SELECT _seq, n FROM events.stream_kept_view_v')).json).toMatchObject({
    rows: [
      { _seq: 2, n: 2 },
      { _seq: 3, n: null },
      { _seq: 4, n: 4 },
    ],
    warnings: [{ count: 1 }],
  });
});

/** Stops Node-RED cleanly, calls `change`, and starts it again. */
async function restart(change = () => {}) {
  await red.kill('SIGTERM');
  change();
  await red.start();
}

it('saves its views at a clean stop, and rebuilds one whose file is damaged', async () => {
  writePlugin(red, 'random', 'exports.create = () => ({ parse: () => ({ value: String(Math.random()) }) });');
  await api.fill('saved', ['1', '2']);
  await api.view('saved', 'v', 'random');
  const savedValues = await api.values('FROM stream_saved_view_v');
  await api.rows('FROM stream_kept_view_v');
  await restart();
  expect(await api.values('FROM stream_saved_view_v')).toEqual(savedValues);

  await restart(() => {
    for (const path of listFiles(directory, '.parquet'))
      writeFileSync(path, readFileSync(path).fill(7, 10, 30));
  });
  expect(await api.values('FROM stream_kept_view_v')).toEqual([2, null, 4]);
  const rebuiltValues = await api.values('FROM stream_saved_view_v');
  expect(rebuiltValues).toHaveLength(2);
  expect(rebuiltValues).not.toEqual(savedValues);
});

it('reports a newer or damaged file, leaves it unchanged, and recovers by itself', async () => {
  const getErrorCode = async () => (await api.call('GET', '/streams/kept')).json.error?.code;
  const definitionPath = listFiles(directory, 'stream.json').find((path) =>
    readFileSync(path, 'utf8').includes('"kept"'),
  )!;
  for (const [path, damage, code] of [
    [join(directory, 'catalog.json'), () => Buffer.from('{"format":99}'), 'unsupported_version'],
    [definitionPath, (bytes) => bytes.subarray(0, 50), 'storage_corrupt'],
    [
      listFiles(dirname(definitionPath), '.log').at(-1)!,
      (bytes) => Buffer.from(bytes).fill(7, 60, 62),
      'storage_corrupt',
    ],
  ] as const) {
    const intact = readFileSync(path);
    await red.deploy([]);
    writeFileSync(path, damage(intact));
    await red.deploy([CATALOG]);
    await expect.poll(getErrorCode).toBe(code);
    await expect.poll(() => red.status('catalog').text).toContain(basename(path));
    expect(readFileSync(path).equals(damage(intact))).toBe(true);
    writeFileSync(path, intact);
    await expect.poll(getErrorCode).toBeUndefined();
  }
  expect(await api.values('FROM stream_kept')).toEqual(['2', 'x', '4']);
});

it('keeps a second Node-RED out of its directory', async () => {
  const userDir = createTempDirectory();
  symlinkSync(join(red.userDir, 'datagate'), join(userDir, 'datagate'), 'junction');
  const second = await startNodeRed({ flow: [CATALOG], userDir });
  onTestFinished(async () => {
    await second.stop();
    rmSync(userDir, { recursive: true });
  });
  expect((await client(second).call('GET', '/streams')).json.error.code).toBe('storage_locked');
});
