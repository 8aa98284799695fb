import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listChildProcesses } from '../../support/resources';
import { sendAndReceive, range } from '../../kps-store/support';
import { CATALOG, client, whileDiskIsStalled, writePlugin } from '../../stream-view-format/support';
import {
  startRequest,
  createGzipBomb,
  COUNT,
  expectRejected,
  expectAccepted,
  GZIP,
  formatRequestHead,
  MB,
  red,
  useNodeRed,
} from './support';

const ENDLESS = 'SELECT sum(hash(i)) FROM range(1e12::BIGINT) t(i)';

async function open(stream, options = {}) {
  await red.deploy([{ ...CATALOG, ...options }]);
  const api = client(red);
  await api.create(stream);
  return api;
}

/** A format that sleeps as it starts, and for as many milliseconds as each event says. */
function sleepyFormat(name, startMilliseconds) {
  const source = `
    const sleep = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    exports.create = () => {
      sleep(${startMilliseconds});
      return { parse: ({ text }) => ({ value: sleep(Number(text)) }) };
    };`;
  writePlugin(red, name, source);
}

/** The size of a directory of the catalog, whose files may come and go meanwhile. */
function megabytesIn(name) {
  const directory = join(red.userDir, 'datagate/streams/default', name);
  const files = existsSync(directory) ? readdirSync(directory) : [];
  const sizes = files.map((file) => statSync(join(directory, file), { throwIfNoEntry: false })?.size ?? 0);
  return sizes.reduce((sum, size) => sum + size, 0) / MB;
}

describe('a stream', () => {
  useNodeRed();

  test('takes an event of 1 MB, alone or as a line', async () => {
    const api = await open('events');
    await api.send('events', 'x'.repeat(MB));
    await api.upload('events', `${'x'.repeat(MB)}\n`);
    for (const path of ['', '/batch'])
      await expectRejected(
        api.call('POST', `/streams/events${path}`, { body: createGzipBomb(500, 'x'), headers: GZIP }),
        413,
        /1 MB/,
      );
    expect(await api.values('SELECT length(body) FROM stream_events')).toEqual([MB, MB]);
  });

  test('takes a batch of 1 GB', async () => {
    const api = await open('gigabyte');
    const body = createGzipBomb(1024, `${'x'.repeat(65_535)}\n`);
    await expectAccepted(api.call('POST', '/streams/gigabyte/batch', { body, headers: GZIP }));
    expect(await api.rows('SELECT count(*) n, min(length(body)) shortest FROM stream_gigabyte')).toEqual([
      { n: 16_384, shortest: 65_535 },
    ]);
    await expectAccepted(api.call('DELETE', '/streams/gigabyte'));
  });

  test('refuses a batch that unpacks to over 1 GB, and keeps none of it', async () => {
    const api = await open('bomb');
    const body = createGzipBomb(8000, `${'x'.repeat(65_535)}\n`);
    await expectRejected(api.call('POST', '/streams/bomb/batch', { body, headers: GZIP }), 413, /1024 MB/);
    expect(await api.values('SELECT count(*) FROM stream_bomb')).toEqual([0]);
  });

  test('takes 16 large uploads at once', async () => {
    const api = await open('uploads');
    const answers: string[] = [];
    for (let count = 0; count < 40; count++) {
      const socket = await startRequest(
        red.port,
        formatRequestHead('/v3/namespaces/default/streams/uploads/batch', `Content-Length: ${9 * MB}`),
      );
      socket.on('data', (data) => answers.push(String(data))).write('line\n'.repeat(MB / 2));
    }
    await expect
      .poll(() => answers)
      .toEqual(Array(24).fill(expect.stringMatching(/429[^]*too_many_uploads/)));
    await api.upload('uploads', 'small\n');
  });

  test('lets 64 MB of events wait for the disk, and stores each one that it did not refuse', async () => {
    const api = await open('waiting');
    const body = 'x'.repeat(MB - 1024);
    const post = () => api.call('POST', '/streams/waiting', { body });
    // Counts the bodies that Node-RED has read, so that the next is sent only then.
    await red.evaluate(({ require }) => {
      globalThis.bodiesRead = 0;
      require('node:diagnostics_channel').subscribe('http.server.request.start', ({ request }) =>
        request.on('end', () => globalThis.bodiesRead++),
      );
    });
    const waiting: Promise<unknown>[] = [];
    const head = formatRequestHead(
      '/v3/namespaces/default/streams/waiting',
      `Content-Length: ${body.length}`,
      'Connection: close',
    );
    const early = await startRequest(red.port, head);
    await whileDiskIsStalled(red, async () => {
      while (waiting.length < 65) {
        waiting.push(expectAccepted(post()));
        await expect.poll(() => red.evaluate(() => globalThis.bodiesRead)).toBe(waiting.length);
      }
      for (let count = 0; count < 400; count++) await expectRejected(post(), 503, /faster than/);
      // It began while there was room.
      early.write(body);
      expect(await text(early)).toMatch(/^HTTP\/1.1 503/);
    });
    await Promise.all(waiting);
    await expectAccepted(post());
    expect(await api.values('SELECT count(*) FROM stream_waiting')).toEqual([66]);
  });

  test('gives a format 5 s to start and 2 s an event', async () => {
    const api = await open('formats');
    for (const milliseconds of ['1500', 'Infinity']) await api.send('formats', milliseconds);
    sleepyFormat('drowsy', 4000);
    await api.view('formats', 'v', 'drowsy');
    expect(await api.values('SELECT _error FROM events.stream_formats_view_v')).toEqual([
      null,
      expect.stringContaining('longer than 2 s'),
    ]);
    sleepyFormat('asleep', Infinity);
    await expect(api.view('formats', 'w', 'asleep')).rejects.toThrow(/400.*longer than 5 s/);
  });
});

describe('a query', () => {
  useNodeRed();

  test('takes a statement of 100,000 characters, however it is nested', async () => {
    const api = await open('statements');
    expect(await api.values('SELECT 1'.padEnd(100_000))).toEqual([1]);
    await expectRejected(api.query('SELECT 1'.padEnd(900_000)), 413, /100000 characters/);
    await expectRejected(api.query('SELECT 1'.padEnd(9 * MB)), 413, /1 MB/);
    for (const sql of [
      `SELECT ${'('.repeat(40_000)}1${')'.repeat(40_000)}`,
      `SELECT 1${'+1'.repeat(40_000)}`,
    ])
      await expectRejected(api.query(sql), 400, /depth|deep|memory/i);
  });

  test.each([
    [3, ['answer', 'timeout', 'timeout', 'timeout']],
    [4, ['timeout', ...Array(4).fill(expect.any(String))]],
  ])('runs at once, or waits as the fifth, after %i endless ones', async (count, order) => {
    const node = (id, sql) => ({
      id,
      type: 'stream-view-format',
      operation: 'query',
      sql,
      wires: [['rows']],
    });
    const endless = range(count, (n) => node(`endless${n}`, ENDLESS));
    await red.deploy([{ ...CATALOG, queryTimeoutSeconds: 10 }, ...endless, node('short', 'SELECT 1')]);
    await client(red).rows('SELECT 1');
    await red.evaluate(({ RED }) => {
      globalThis.ends = [];
      RED.hooks.remove('*.ends');
      RED.hooks.add('onComplete.ends', ({ node: { id }, error }) => {
        if (id === 'short') globalThis.ends.push(error ? String(error) : 'answer');
        else if (id.startsWith('endless')) globalThis.ends.push(error?.code.replace('query_', ''));
      });
    });
    for (const { id } of endless) await red.send(id, {});
    // Nothing tells when a query has begun to run.
    await pause(2000);
    await red.send('short', {});
    const ends = () => red.evaluate(() => globalThis.ends);
    await expect.poll(ends, { timeout: 60_000 }).toEqual(order);
    expect(await ends()).toContain('answer');
  });

  test('lets 128 queries run or wait', async () => {
    const api = await open('busy');
    const json = { query: ENDLESS };
    const codes: string[] = [];
    const asked = range(200, async () =>
      codes.push((await api.call('POST', '/query', { json })).json.error.code),
    );
    const ended = Promise.allSettled(asked);
    await expect.poll(() => codes).toEqual(Array(72).fill('too_many_queries'));
    await api.send('busy', 'still taken');
    // Left alone, each would run for its whole time.
    for (const id of listChildProcesses(red)) process.kill(id, 'SIGKILL');
    await red.deploy([]);
    await ended;
  });

  test('puts no more rows in a message than the heap holds', async () => {
    await red.deploy([{ id: 'sql', type: 'stream-view-format', operation: 'query', wires: [['sql-out']] }]);
    expect((await sendAndReceive(red, 'sql', { sql: 'FROM range(200000)' })).payload).toHaveLength(200_000);
    for (const sql of [
      'SELECT 1 AS a FROM range(2000000)',
      "SELECT repeat('x', 1000) FROM range(120000)",
      "SELECT repeat('x', 1000) FROM range(1e9::BIGINT)",
    ])
      expect((await sendAndReceive(red, 'sql', { sql })).error?.message).toMatch(
        /fewer rows|max-old-space-size/,
      );
  });

  test('waits ten times its own limit for a view to be built', async () => {
    const api = await open('building', { queryTimeoutSeconds: 2 });
    sleepyFormat('steady', 0);
    await api.view('building', 'v', 'steady');
    await api.upload('building', '500\n'.repeat(24));
    expect(await api.values('SELECT count(*) FROM stream_building_view_v')).toEqual([24]);
    await api.upload('building', '500\n'.repeat(1000));
    await expectRejected(api.query('FROM stream_building_view_v'), 503, /still being built/);
    await expectAccepted(api.call('DELETE', '/streams/building'));
  });

  test.each([
    ['short', 1000, /^413 .*larger than 1024 MB/],
    // DuckDB makes thousands of rows ahead, which may fill the engine first.
    ['long', MB / 2, /^413 .*larger than 1024 MB|^503 .*memoryMegabytes/],
  ])('gives a result of 1 GB in %s rows, and leaves no file of a larger one', async (_, length, refusal) => {
    const api = await open('results', { queryTimeoutSeconds: 600 });
    const sql = (count) => `SELECT repeat('x', ${length}) AS a FROM range(${count})`;
    const count = Math.floor((1020 * MB) / (length + 9));
    const response = await fetch(`${red.url}/v3/namespaces/default/query`, {
      method: 'POST',
      body: JSON.stringify({ query: sql(count) }),
    });
    let [bytes, end] = [0, ''];
    for await (const chunk of response.body!) {
      bytes += chunk.length;
      end = (end + Buffer.from(chunk.subarray(-300)).toString()).slice(-300);
    }
    const around = '{"columns":[{"name":"a","type":"VARCHAR"}],"rows":[],"warnings":[]}'.length;
    expect([response.status, bytes], end).toEqual([200, around + count * (length + 9) - 1]);
    expect(end).toMatch(/x"}],"warnings":\[]}$/);
    await expect(api.rows(sql(count * 1000))).rejects.toThrow(refusal);
    await expect.poll(() => megabytesIn('spool')).toBe(0);
  });
});

// DuckDB also spills the tables that it has in memory, and leaves them there until they are read.
describe('a query in an empty catalog', () => {
  useNodeRed();

  test('spills 8 GB to disk, and gives the space back', async () => {
    const api = await open('spill', { queryTimeoutSeconds: 900 });
    // Hashes do not compress, and a row of them takes 64 bytes. DuckDB adds to that.
    const columns = range(8, (n) => `hash(i, ${n}) AS c${n}`);
    const sql = (megabytes) => `
      WITH kept AS MATERIALIZED (SELECT ${columns.join()} FROM range(${(megabytes * MB) / 64}) t(i))
      SELECT count(*), max(COLUMNS(*)) FROM kept`;
    let most = 0;
    const timer = setInterval(() => (most = Math.max(most, megabytesIn('tmp/spill'))), 100);
    onTestFinished(() => clearInterval(timer));
    expect(await api.values(sql(6800))).toEqual([(6800 * MB) / 64]);
    expect(most).toBeGreaterThan(6500);
    await expectRejected(api.query(sql(16_000)), 413, /8 GB of disk/);
    expect(most).toBeLessThanOrEqual(8192);
    await expect.poll(() => megabytesIn('tmp/spill')).toBe(0);
  });
});

describe('a query on a large heap', () => {
  useNodeRed(2048);

  test('puts 128 MB in a message', async () => {
    await red.deploy([
      { id: 'sql', type: 'stream-view-format', operation: 'query', wires: [['count']] },
      { id: 'count', type: 'function', func: COUNT, wires: [['sql-out']] },
    ]);
    const rows = (count) =>
      sendAndReceive(red, 'sql', { sql: `SELECT repeat('x', 1000) FROM range(${count})` });
    expect((await rows(130_000)).payload).toBe(130_000);
    expect((await rows(1e9)).error.message).toMatch(/larger than 128 MB/);
  });
});
