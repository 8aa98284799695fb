import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { getTableName, startPublisher } from '../stream-view-format/lake/publisher';
import { createNumberedLines, setClockOffset } from '../stream-view-format/lake/support';
import { client, writePlugin } from '../stream-view-format/support';
import { startNodeRed } from '../support/node-red';

const {
  scratch,
  lake,
  flow,
  red,
  api,
  queryTable,
  countRows,
  findProgressFile,
  createNumberStream,
  waitForRowCount,
  waitForProgress,
} = await startPublisher();

const listVersions = (stream) =>
  readdirSync(join(lake, 'default/_versions', getTableName(stream))).filter((name) => name.startsWith('v'));
const countLocalEvents = async (stream) => (await api.call('GET', `/streams/${stream}/stats`)).json.events;

describe('crashes', () => {
  it('publishes each row exactly once, and never shows one twice', async () => {
    await createNumberStream('crash');
    let sent = 0;
    for (const batches of [3, 8, 5]) {
      for (let batch = 0; batch < batches; batch++, sent += 2000)
        await api.upload('crash', createNumberedLines(sent, 2000));
      await expect.poll(async () => (await countRows('crash')).rows).toBeGreaterThan(sent - batches * 2000);
      await api.upload('crash', createNumberedLines(sent, 2000));
      sent += 2000;
      await red.kill();
      await expect
        .poll(() => countRows('crash').then(({ rows, distinct_count }) => rows === distinct_count))
        .toBe(true);
      await red.start();
    }
    await waitForRowCount('crash', sent);
  });

  it('repeats a batch whose file was written but not recorded, and starts a directory for a new day', async () => {
    await createNumberStream('redo');
    await api.upload('redo', createNumberedLines(0, 10));
    await waitForProgress('redo', 10);
    const before = readFileSync(findProgressFile('redo'));
    await api.upload('redo', createNumberedLines(10, 10));
    await waitForProgress('redo', 20);
    await red.kill();
    writeFileSync(findProgressFile('redo'), before);
    setClockOffset(scratch, 2);
    await red.start();
    await api.upload('redo', createNumberedLines(20, 10));
    await waitForRowCount('redo', 30);
    const newest = 'SELECT min(n) AS n FROM t WHERE day = (SELECT max(day) FROM t)';
    expect(await queryTable('redo', newest)).toEqual([{ n: 20 }]);
  });
});

describe('a changed view', () => {
  it('becomes current only once every machine has republished it', async () => {
    const other = await startNodeRed({ flow, env: setClockOffset(scratch, 2) });
    onTestFinished(() => other.stop());
    const machines = [api, client(other)];
    for (const [index, machine] of [red, other].entries()) {
      // The same plugin, with files of distinct_count ages.
      writePlugin(machine, 'loud', 'exports.create = () => ({ parse: (e) => ({ value: `${e.body}!` }) });');
      await createNumberStream('both', machines[index]);
      await machines[index].upload('both', createNumberedLines(index * 100, 100));
    }
    await waitForRowCount('both', 200);

    await api.view('both', 'v', 'loud');
    await expect.poll(() => red.status('in').text).toMatch(/stream_both_view_v lacks the newest rows/);
    await waitForRowCount('both', 200);

    await machines[1].view('both', 'v', 'loud');
    const loud = `SELECT count(DISTINCT value)::INT AS rows FROM t WHERE value LIKE '%!'`;
    await expect.poll(() => queryTable('both', loud)).toHaveLength(1);
    expect(await queryTable('both', loud)).toEqual([{ rows: 200 }]);
    await expect.poll(() => listVersions('both')).toHaveLength(1);
    await expect.poll(() => red.status('in').fill).toBe('green');
  });

  it('keeps the old files when they contain rows that cannot be rebuilt', async () => {
    for (const stream of ['lossy', 'whole']) {
      await createNumberStream(stream);
      await api.upload(stream, createNumberedLines(0, 10));
      await waitForProgress(stream, 10);
    }
    await api.call('POST', '/streams/lossy/truncate');
    for (const stream of ['lossy', 'whole']) {
      await api.view(stream, 'v', 'csv', 'n bigint, other string');
      await api.upload(stream, createNumberedLines(10, 5));
    }
    await waitForRowCount('lossy', 5);
    await waitForRowCount('whole', 15);
    await expect.poll(() => listVersions('whole')).toHaveLength(1);
    expect(listVersions('lossy')).toHaveLength(2);
  });
});

describe('an unreachable directory', () => {
  it('stops neither ingest nor queries, shows in the status, and suspends expiry', async () => {
    await createNumberStream('brief', api, { ttl: 1 });
    await api.upload('brief', createNumberedLines(0, 10));
    await waitForRowCount('brief', 10);

    // Like an unmounted share: the directory is there, and empty.
    await red.kill();
    renameSync(lake, `${lake}.away`);
    mkdirSync(lake);
    await red.start();
    await expect.poll(() => red.status('in').text).toContain('The lake is unreachable');
    expect(red.status('in').fill).toBe('red');
    await api.upload('brief', createNumberedLines(10, 10));
    const expired = `SELECT count(*) FROM events.stream_brief WHERE _seq > 10 AND _ts < to_timestamp($1)`;
    await expect.poll(() => api.values(expired, [Date.now() / 1000 + 2 * 86_400 - 1.5])).toEqual([10]);
    expect(readdirSync(lake)).toEqual([]);

    renameSync(`${lake}.away`, lake);
    await waitForRowCount('brief', 20);
    await expect.poll(() => countLocalEvents('brief')).toBe(0);
    await expect.poll(() => red.status('in').fill).toBe('green');
  });
});
