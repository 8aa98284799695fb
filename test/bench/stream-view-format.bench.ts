import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, readFileSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { DuckDBInstance } from '@duckdb/node-api';
import { CATALOG, client } from '../stream-view-format/support';
import { runCli } from '../support/cli';
import { createTempDirectory, startNodeRed } from '../support/node-red';
import { listChildProcesses } from '../support/resources';
import { measureRates, createRequestLoad } from './load';
import {
  measureBareRate,
  createCoreEndpoint,
  AUTH_HEADERS,
  measureLoopDelay,
  measureMedians,
  measureSeconds,
  EXPRESS_SETTINGS,
} from './measure';

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const LINES = 1_000_000 * SCALE;
const MESSAGES = 100_000 * SCALE;
const STATUSES = [200, 200, 200, 200, 200, 200, 200, 304, 404, 500];
const AGENTS = [
  'Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0',
  'Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Safari/605.1.15',
  'curl/8.5.0',
];
const NINE_FIELDS = String.raw`regexp_extract(line, '^(\S+) (\S+) (\S+) \[([^\]]+)\] "([^"]*)" (\d+) (\S+) "([^"]*)" "([^"]*)"',
  ['host', 'login', 'name', 'time', 'request', 'status', 'bytes', 'referrer', 'agent'])`;

const count = (number) => number.toLocaleString('en-US');
const totals = (lines) => [
  [200, 0.7 * lines],
  [304, 0.1 * lines],
  [404, 0.1 * lines],
  [500, 0.1 * lines],
];
const byStatus = (table) => `SELECT status, count(*)::INTEGER FROM ${table} GROUP BY 1 ORDER BY 1`;

function createLine(n) {
  const clock = new Date(n * 50).toISOString().slice(11, 19);
  const request = `GET /catalogue/item/${(n * 7919) % 50_000}?page=${n % 13} HTTP/1.1`;
  return `198.51.${n % 97}.${n % 251} - - [03/Feb/2024:${clock} +0000] "${request}" ${STATUSES[n % 10]} ${(n * 31) % 90_000} "https://example.org/list/${n % 400}" "${AGENTS[n % 3]}"`;
}

function* logOf(lines) {
  for (let start = 0; start < lines; start += 1000)
    yield Array.from({ length: 1000 }, (_, n) => `${createLine(start + n)}\n`).join('');
}

const median = async (work, runs) => (await measureMedians(runs, [() => measureSeconds(work)]))[0];

/** DuckDB in this process, on lines that it has loaded already: by pattern at read time, and from a typed table. */
async function duckdbAlone(file) {
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  const fields = `(SELECT fields.status::INTEGER AS status FROM (SELECT ${NINE_FIELDS} AS fields FROM raw))`;
  const time = (table, runs) =>
    median(
      async () =>
        assert.deepEqual((await connection.runAndReadAll(byStatus(table))).getRows(), totals(LINES)),
      runs,
    );
  await connection.run(
    `CREATE TABLE raw AS FROM read_csv($1, columns = {line: 'VARCHAR'}, delim = '\t', quote = '', header = false)`,
    [file],
  );
  const scan = await time(fields, 3);
  await connection.run(`CREATE TABLE typed AS FROM ${fields}`);
  const typed = await time('typed', 21);
  connection.closeSync();
  instance.closeSync();
  return { scan, typed };
}

/** Linux only, which is where the figure is taken. */
function peakMegabytes(red) {
  return (
    Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${listChildProcesses(red)[0]}/status`, 'utf8'))[1]) /
    1024
  );
}

/** Loads the file a second time. Each time includes the command's own start. */
async function commandLine(report, red, { file, table, first }) {
  const run = async (...args) => {
    const { code, stdout, stderr } = await runCli(['--url', red.url, '--json', ...args]);
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout);
  };
  const check = async () =>
    assert.deepEqual((await run('execute', byStatus(table))).rows.map(Object.values), totals(2 * LINES));
  report({
    work: `Command line: load ${count(LINES)} lines, until the first answer`,
    unit: 's',
    ours: await measureSeconds(() => run('load', 'stream', 'log', file).then(check)),
    baseline: first,
    against: 'by HTTP',
  });
  report({
    work: `Command line: group-by over ${count(2 * LINES)} lines`,
    unit: 'ms',
    ours: 1000 * (await median(check, 5)),
    bare: 1000 * (await median(() => promisify(execFile)(process.execPath, ['-e', '']), 5)),
  });
}

async function bulk(report, file) {
  const { scan, typed } = await duckdbAlone(file);
  const red = await startNodeRed({ flow: [CATALOG] });
  try {
    const api = client(red);
    const table = 'stream_log_view_hits';
    // `fetch` would take a second of the two cores for itself.
    const upload = async () => {
      const options = { method: 'POST', headers: { 'content-type': 'text/plain' } };
      const sending = request(`${red.url}/v3/namespaces/default/streams/log/batch`, options);
      const [[response]] = await Promise.all([
        once(sending, 'response'),
        pipeline(createReadStream(file, { highWaterMark: 2 ** 20 }), sending),
      ]);
      assert.deepEqual(await json(response), { events: LINES });
    };
    const check = async (lines) =>
      assert.deepEqual((await api.rows(byStatus(table))).map(Object.values), totals(lines));
    const delayRow = async (work, job) =>
      report({
        work: `Event-loop delay, p99: ${work}`,
        unit: 'ms',
        ours: await measureLoopDelay(red, job),
        atMost: 50,
      });
    await api.create('log');
    await api.view('log', 'hits', 'clf');

    let first;
    await delayRow(
      'upload and parse',
      async () => (first = await measureSeconds(() => upload().then(() => check(LINES)))),
    );
    const against = 'DuckDB, by pattern at read time';
    report({
      work: `Upload and parse ${count(LINES)} lines, until the first answer`,
      unit: 's',
      ours: first,
      baseline: scan,
      against,
      atMost: 5,
    });
    const grouped = await median(() => check(LINES), 21);
    report({
      work: `Group-by over ${count(LINES)} lines, by HTTP`,
      unit: 'queries/s',
      ours: 1 / grouped,
      baseline: 1 / scan,
      against,
      bare: 1 / typed,
      atLeast: 50,
    });

    const smallPeak = process.platform === 'linux' && peakMegabytes(red);
    await commandLine(report, red, { file, table, first });
    const more = await measureSeconds(async () => {
      for (let loaded = 2; loaded < 10; loaded++) await upload();
      await check(10 * LINES);
    });
    const tenth = { unit: 's', baseline: first, against: `the first ${count(LINES)}` };
    report({
      work: `Upload and parse up to ${count(10 * LINES)} lines, for each ${count(LINES)}`,
      ours: more / 8,
      ...tenth,
      atMost: 1.3,
    });
    if (smallPeak)
      report({
        work: `Engine's peak memory at ${count(10 * LINES)} lines`,
        ours: peakMegabytes(red),
        ...tenth,
        unit: 'MB',
        baseline: smallPeak,
        atMost: 1.5,
      });

    let rows = 10 * LINES;
    const total = async () =>
      assert.deepEqual(await api.values(`SELECT count(status) FROM ${table}`), [rows]);
    const afterOne = await median(async () => {
      await api.send('log', createLine(rows++));
      await total();
    }, 11);
    report({
      work: `One new event, then a query over ${count(10 * LINES)} lines`,
      unit: 'ms',
      ours: afterOne * 1000,
      baseline: (await median(total, 11)) * 1000,
      against: 'the query alone',
    });

    await delayRow(`read ${count(LINES)} rows`, async () => {
      const query = `SELECT remote_host, status, content_length FROM ${table} LIMIT ${LINES}`;
      const time = await measureSeconds(async () => assert.equal((await api.rows(query)).length, LINES));
      report({ work: `Read ${count(LINES)} rows as JSON`, unit: 'rows/s', ours: LINES / time });
    });
  } finally {
    await red.stop();
  }
}

/** Core's file node answers before the line is on disk; no core node waits for that. */
function smallFlow(directory) {
  const file = (id, wires) => ({
    id,
    type: 'file',
    filename: join(directory, `${id}.log`),
    filenameType: 'str',
    appendNewline: true,
    overwriteFile: 'false',
    wires,
  });
  const [receive, , respond] = createCoreEndpoint('core', 'post', '/core', '');
  return [
    { ...receive, wires: [['posted']] },
    file('posted', [[respond.id]]),
    respond,
    {
      id: 'store',
      type: 'stream-view-format',
      stream: 'messages',
      view: 'v',
      format: 'json',
      schema: 'n int, line string',
      wires: [['sink']],
    },
    file('written', [['sink']]),
    { id: 'sink', type: 'junction' },
  ];
}

/** Sends the messages inside Node-RED, a thousand a turn, and waits for the last to come out. */
function pump(red, id) {
  const work = ({ RED }, { id, messages, line }) =>
    new Promise((resolve) => {
      let [seen, sum, n] = [0, 0, 0];
      RED.nodes.getNode('sink').receive = ({ payload }) => {
        sum += payload.n;
        if (++seen === messages) resolve(sum);
        else if (seen % 1000 === 0) turn.send();
      };
      const turn = {
        send() {
          for (const end = Math.min(n + 1000, messages); n < end; n++)
            RED.nodes.getNode(id).receive({ payload: { n, line } });
        },
      };
      for (let ahead = 0; ahead < 4; ahead++) turn.send();
    });
  return measureSeconds(async () =>
    assert.equal(
      await red.evaluate(work, { id, messages: MESSAGES, line: createLine(1) }),
      (MESSAGES * (MESSAGES - 1)) / 2,
    ),
  );
}

async function small(report, directory, guarded) {
  const settings = guarded ? EXPRESS_SETTINGS : {};
  const red = await startNodeRed({ flow: smallFlow(directory), settings });
  try {
    const headers = guarded ? AUTH_HEADERS : {};
    const body = JSON.stringify({ n: 1, line: createLine(1) });
    const post = (path) => [{ method: 'POST', path, headers, body }];
    const api = client(red);
    const ours = post('/v3/namespaces/default/streams/messages');
    await api.call('GET', '/streams', { headers });
    const against = 'file node, not synced';
    const rates = await measureRates([
      createRequestLoad(red.port, ours, (text) => assert.equal(text, '')),
      createRequestLoad(red.port, post('/core'), (text) => assert.equal(text, body)),
    ]);
    report({
      work: `Store an event by HTTP, on disk before the answer${guarded ? ', through RED.httpNode' : ''}`,
      unit: 'requests/s',
      ours: rates[0],
      baseline: rates[1],
      against,
      bare: guarded ? undefined : await measureBareRate(ours, ''),
      atLeast: guarded ? 1.3 : undefined,
    });
    if (guarded) return;
    await api.call('POST', '/streams/messages/truncate');
    const [stored, written] = [await pump(red, 'store'), await pump(red, 'written')];
    assert.deepEqual(await api.values('SELECT count(DISTINCT n) FROM stream_messages_view_v'), [MESSAGES]);
    report({
      work: `Store and parse ${count(MESSAGES)} messages`,
      unit: 'messages/s',
      ours: MESSAGES / stored,
      baseline: MESSAGES / written,
      against,
      atLeast: 4,
    });
  } finally {
    await red.stop();
  }
}

export default async function (report) {
  const directory = createTempDirectory();
  try {
    const file = join(directory, 'access.log');
    await writeFile(file, logOf(LINES));
    await bulk(report, file);
    for (const guarded of [false, true]) await small(report, directory, guarded);
  } finally {
    rmSync(directory, { recursive: true });
  }
}
