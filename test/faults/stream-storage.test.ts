import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { createTempDirectory, startNodeRed } from '../support/node-red';
import { listChildProcesses } from '../support/resources';
import { CATALOG, client, getCatalogDirectory, writeFormat1Catalog } from '../stream-view-format/support';

const KILL_COUNT = Number(process.env.KILL_COUNT ?? 100);

async function killOne(red, round) {
  if (round % 3 === 2) return listChildProcesses(red).forEach((pid) => process.kill(pid, 'SIGKILL'));
  await red.kill();
  await red.start();
}

// The cap makes segments of 128 KB and chunks of 512 KB, so that sealing and compaction are under way all the time.
test('kills during sealing, compaction and deletion lose nothing acknowledged, and show no part of a batch', async () => {
  const view = { view: 'v', format: 'csv', schema: 'n int, part int', maxMegabytes: 2 };
  const red = await startNodeRed({
    flow: [{ id: 'append', type: 'stream-view-format', stream: 's', ...view }],
  });
  onTestFinished(() => red.stop());
  const api = client(red);
  const getSize = (n) => (n % 50 === 0 ? 5000 : 1);
  let sentCount = 0;
  for (let round = 0; round < KILL_COUNT; round++) {
    const acknowledged: number[] = [];
    const firstNumber = sentCount + 1;
    let isWriting = true;
    const writers = Array.from({ length: 4 }, async () => {
      while (isWriting) {
        const n = ++sentCount;
        const lines = Array.from({ length: getSize(n) }, (_, part) => `${n},${part}\n`).join('');
        await api.upload('s', lines).then(
          () => acknowledged.push(n),
          () => (isWriting = false),
        );
      }
    });
    await expect.poll(() => acknowledged.length).toBeGreaterThan(100);
    await sleep((round * 137) % 900);
    const killed = killOne(red, round);
    isWriting = false;
    await Promise.all([killed, ...writers]);

    await expect.poll(async () => (await api.query('SELECT 1')).status).toBe(200);
    const rows = await api.rows(
      `SELECT n, count(*) AS size, count(DISTINCT part) AS parts FROM stream_s_view_v WHERE n >= ${firstNumber} GROUP BY n`,
    );
    expect(rows.filter(({ n, size, parts }) => size !== getSize(n) || parts !== size)).toEqual([]);
    expect([...new Set(acknowledged).difference(new Set(rows.map(({ n }) => n)))]).toEqual([]);
    expect(
      await api.values(
        `SELECT count(*) = max(_seq) - min(_seq) + 1 AND bool_and(_body = n || ',' || part) FROM events.stream_s_view_v`,
      ),
    ).toEqual([true]);
  }
});

test('a migration that is killed again and again shows its progress and keeps every event', async () => {
  const eventCount = 1_500_000;
  const userDir = createTempDirectory();
  const file = await writeFormat1Catalog(getCatalogDirectory(userDir), eventCount);
  const red = await startNodeRed({ flow: [CATALOG], userDir });
  onTestFinished(async () => {
    await red.stop();
    rmSync(userDir, { recursive: true });
  });
  const getPercent = () =>
    existsSync(file) ? Number(/migrating.* (\d+)%/.exec(red.status('catalog').text)?.[1] ?? 0) : NaN;
  for (const [round, percent] of [5, 15, 30, 45, 55].entries()) {
    await expect.poll(getPercent, { timeout: 120_000 }).toBeGreaterThanOrEqual(percent);
    await killOne(red, round);
  }
  await expect.poll(() => existsSync(file), { timeout: 120_000 }).toBe(false);
  expect(existsSync(join(getCatalogDirectory(userDir), 'catalog.json'))).toBe(true);
  expect(
    await client(red)
      .values(`SELECT count_if(epoch_ms(_ts) = _seq // 10 AND _headers['n'] = (_seq // 1000)::VARCHAR AND id = _seq)
      FROM events.stream_meters_view_typed`),
  ).toEqual([eventCount]);
});
