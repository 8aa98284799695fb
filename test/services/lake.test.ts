import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import {
  setClockOffset,
  EVERY_TYPE,
  createLakeCatalog,
  createNumberedLines,
} from '../stream-view-format/lake/support';
import { client } from '../stream-view-format/support';
import { runCli } from '../support/cli';
import { createTempDirectory, startNodeRed } from '../support/node-red';
import { startTrino } from './support/trino';

const SLOW_POLL = { timeout: 120_000, interval: 500 };
const LINES = 40_000;
const TOTALS = `SELECT status, count(*) AS hits, count(DISTINCT request) AS pages, sum(content_length) AS bytes
  FROM stream_web_view_log GROUP BY status ORDER BY status`;

const scratch = createTempDirectory();
const log = Array.from({ length: LINES }, (_, index) => ({
  page: `/page/${index}`,
  status: [200, 200, 404, 500][index % 4],
  bytes: (index * 7919) % 100_003,
}));
let trino, machines, apis;

beforeAll(async () => {
  trino = await startTrino();
  const node = { type: 'stream-view-format', catalog: 'catalog' };
  const flow = [
    createLakeCatalog(join(scratch, 'the lake'), {
      trinoUrl: trino.url,
      lakeIntervalSeconds: 0.5,
      queryTimeoutSeconds: 120,
    }),
    { ...node, id: 'in', stream: 'web', view: 'log', format: 'clf' },
    { ...node, id: 'ask', operation: 'query', engine: 'trino', wires: [['answer']] },
    { ...node, id: 'ask-local', operation: 'query', wires: [['local-answer']] },
  ];
  machines = [await startNodeRed({ flow }), await startNodeRed({ flow, env: setClockOffset(scratch, 0) })];
  apis = machines.map((red) => client(red));
});
afterAll(async () => {
  for (const red of machines ?? []) await red.stop();
  await trino?.stop();
  rmSync(scratch, { recursive: true });
});

const runQuery = (query, options = {}, api = apis[0]) =>
  api.call('POST', '/query', { json: { query, engine: 'trino', ...options } });
const queryRows = (query, api?) => runQuery(query, {}, api).then(({ json }) => json.rows ?? json.error);
const getRowsText = ({ text }) => text.slice(text.indexOf('"rows":'));

function computeTotals(entries) {
  return [200, 404, 500].map((status) => {
    const matching = entries.filter((entry) => entry.status === status);
    return {
      status,
      hits: matching.length,
      pages: matching.length,
      bytes: matching.reduce((sum, { bytes }) => sum + bytes, 0),
    };
  });
}

it('gives the totals of a whole log through either machine, though one was killed on the way', async () => {
  for (let index = 0; index < LINES; index += 2000) {
    const lines = log
      .slice(index, index + 2000)
      .map(
        ({ page, status, bytes }) =>
          `10.0.0.1 - - [01/Jan/2024:10:00:00 +0000] "GET ${page} HTTP/1.1" ${status} ${bytes}`,
      );
    await apis[(index / 2000) % 2].upload('web', lines.join('\n'));
    if (index === 10_000)
      await expect.poll(() => queryRows(TOTALS), SLOW_POLL).toEqual(computeTotals(log.slice(0, 12_000)));
    if (index !== 22_000) continue;
    await machines[1].kill();
    // It comes back on another day, so Trino has a partition to learn.
    setClockOffset(scratch, 1);
    await machines[1].start();
  }
  for (const api of apis)
    await expect.poll(() => queryRows(TOTALS, api), SLOW_POLL).toEqual(computeTotals(log));
  expect(await apis[0].values('SELECT count(*) FROM stream_web_view_log')).toEqual([LINES / 2]);
});

it('returns every column type as the local engine does, over REST, as CSV and in a message', async () => {
  await apis[0].fill('types', EVERY_TYPE.events);
  await apis[0].view('types', 'v', 'json', EVERY_TYPE.schema);
  const sql = 'SELECT * FROM stream_types_view_v ORDER BY ok NULLS LAST';
  const local = await runQuery(sql, { engine: 'duckdb' });
  expect(local.json).toMatchObject({ rows: [{}, {}, {}], warnings: [] });
  expect(local.text).toContain(EVERY_TYPE.events[0]);
  await expect.poll(() => queryRows(sql, apis[1]), SLOW_POLL).toHaveLength(3);
  expect(getRowsText(await runQuery(sql, {}, apis[1]))).toBe(getRowsText(local));
  expect((await runQuery(sql, { format: 'csv' })).text).toBe(
    (await runQuery(sql, { format: 'csv', engine: 'duckdb' })).text,
  );

  const [red] = machines;
  for (const id of ['ask', 'ask-local']) await red.send(id, { sql });
  await expect
    .poll(() => red.received('answer').length + red.received('local-answer').length, SLOW_POLL)
    .toBe(2);
  expect(red.received('answer')[0].payload).toEqual(red.received('local-answer')[0].payload);
});

it('takes parameters, and keeps the digits of what it computes', async () => {
  const query = `SELECT sum(u64) + ? AS total, ? AS word, ? AS big FROM stream_types_view_v WHERE contains(?, size) OR u64 = 5 LIMIT ?`;
  const json = `{"engine":"trino","query":"${query}","params":[1,"it's",9007199254740993,["M"],1]}`;
  const { text } = await apis[0].call('POST', '/query', { json });
  expect(text).toContain(`"rows":[{"total":18446744073709551621,"word":"it's","big":9007199254740993}]`);
});

it('returns a large result whole', async () => {
  const all = await queryRows(
    'SELECT * FROM stream_web_view_log CROSS JOIN UNNEST(ARRAY[1, 2]) AS copies (copy)',
  );
  expect(all).toHaveLength(2 * LINES);
});

it('serves the command line', async () => {
  const sql = 'SELECT count(*) AS hits FROM stream_web_view_log';
  const { stdout } = await runCli(['--url', machines[1].url, 'execute', sql, '--engine', 'trino', '--csv']);
  expect(stdout.trim()).toBe(`hits\r\n${LINES}`);
});

it('shows the tables to any client of Trino, also by day', async () => {
  expect(await queryRows('SHOW TABLES')).toContainEqual({ Table: 'stream_web_view_log' });
  expect(await trino.run('SELECT count(*) FROM hive.default.stream_web_view_log')).toEqual([[LINES]]);
  const days = await queryRows(
    'SELECT day, count(*) AS hits FROM default__files.stream_web_view_log GROUP BY 1 ORDER BY 1',
  );
  expect(days.at(-1).hits).toBe(8000);
});

it('reads nothing but its own tables, and changes nothing', async () => {
  await trino.run('CREATE SCHEMA hive.private');
  await trino.run(`CREATE TABLE hive.private.pay AS SELECT 1 AS amount`);
  for (const sql of [
    'SELECT * FROM private.pay',
    'SELECT (SELECT max(amount) FROM hive.private.pay) FROM stream_web',
    'SELECT query FROM system.runtime.queries',
    'SELECT * FROM information_schema.tables',
    'DROP VIEW stream_web',
    'WITH x AS (SELECT 2) INSERT INTO private.pay SELECT * FROM x',
  ])
    expect((await runQuery(sql)).status, sql).toBe(400);
  expect(await trino.run('SELECT * FROM hive.private.pay')).toEqual([[1]]);
  expect(await queryRows('SELECT 1::int')).toMatchObject({
    code: 'invalid_sql',
    message: expect.stringContaining('line 1:9'),
  });
  expect(await queryRows('SELECT * FROM stream_none')).toMatchObject({ code: 'unknown_table' });
});

it('moves to a changed view when both machines have it, and warns until then', async () => {
  for (const [index, api] of apis.entries()) {
    await api.create('shift');
    await api.view('shift', 'v', 'csv', 'n int, word string');
    await api.upload('shift', `${createNumberedLines(index * 100, 100)}x,w\n`);
  }
  const count = (column) =>
    runQuery(`SELECT count(${column}) AS n FROM stream_shift_view_v`).then(({ json }) => json);
  await expect
    .poll(() => count('word'), SLOW_POLL)
    .toMatchObject({
      rows: [{ n: 202 }],
      warnings: [{ table: 'stream_shift_view_v', count: 2, partial: 2 }],
    });

  await apis[0].view('shift', 'v', 'csv', 'id string, label string');
  const waiting = {
    rows: [{ n: 202 }],
    warnings: [{ message: expect.stringContaining('lacks the newest rows') }, {}],
  };
  await expect.poll(() => count('word'), SLOW_POLL).toMatchObject(waiting);

  await apis[1].view('shift', 'v', 'csv', 'id string, label string');
  await expect.poll(() => count('label'), SLOW_POLL).toMatchObject({ rows: [{ n: 202 }], warnings: [] });
  const registered = () => trino.run(`SHOW TABLES FROM hive.default__files LIKE 'stream_shift_view_v_v%'`);
  await expect.poll(registered, SLOW_POLL).toHaveLength(1);
});

it('responds while both machines keep replacing their files', async () => {
  let [sent, seen] = [0, 0];
  for (const api of apis) await api.create('busy');
  await expect.poll(() => queryRows('SELECT count(*) AS n FROM stream_busy'), SLOW_POLL).toEqual([{ n: 0 }]);
  const sql = 'SELECT count(*) AS n, count(DISTINCT body) AS distinct_count FROM stream_busy';
  for (let round = 0; round < 12; round++) {
    for (const api of apis) await api.upload('busy', createNumberedLines((sent += 50), 50));
    const [{ n, distinct_count }] = await queryRows(sql);
    expect([n, n >= seen]).toEqual([distinct_count, true]);
    seen = n;
  }
  await expect.poll(() => queryRows(sql), SLOW_POLL).toEqual([{ n: sent, distinct_count: sent }]);
});

it('continues without Trino, and reports it', async () => {
  await trino.stop();
  await apis[0].fill('late', ['a']);
  await expect.poll(() => machines[0].status('in').text).toContain('Trino cannot be reached');
  expect(await queryRows('SELECT 1')).toMatchObject({ code: 'unavailable' });
  expect(await apis[0].values('FROM stream_late')).toEqual(['a']);
});
