import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import avsc from 'avsc';
import { CATALOG, client } from '../stream-view-format/support';
import { createTempDirectory, startNodeRed } from '../support/node-red';
import { measureLoopDelay, measureSeconds } from './measure';

const ROWS = 200_000 * Number(process.env.BENCH_SCALE ?? 1);
const COUNT = ROWS.toLocaleString('en-US');
const SUM = (ROWS * (ROWS + 1)) / 2;
const SCHEMA = 'id long, site string, level double, at timestamp';
const SITES = ['Málaga', 'Porto', 'Vienna', 'Helsinki'];
const AVRO = {
  type: 'record',
  name: 'reading',
  fields: Object.entries({ id: 'long', site: 'string', level: 'double', at: 'string' }).map(
    ([name, type]) => ({ name, type }),
  ),
};

const RECORDS = Array.from({ length: ROWS }, (_, n) => ({
  id: n + 1,
  site: SITES[n % 4],
  level: (n % 977) / 8,
  at: new Date(1.7e12 + n * 61_000).toISOString(),
}));
const formatLines = (formatLine) => `${RECORDS.map(formatLine).join('\n')}\n`;
const formatCsvLine = (record) => Object.values(record).join();
const CSV = `id,site,level,at\n${formatLines(formatCsvLine)}`;

async function createAvroFile() {
  const encoder = new avsc.streams.BlockEncoder(AVRO, { codec: 'deflate' });
  for (const record of RECORDS) encoder.write(record);
  return Buffer.concat(await encoder.end().toArray());
}

/** `reader` is DuckDB's own for such a file. */
const FORMATS = [
  { name: 'csv', type: 'text/csv', file: () => CSV, reader: 'read_csv' },
  {
    name: 'json',
    type: 'application/x-ndjson',
    file: () => formatLines((record) => JSON.stringify(record)),
    reader: 'read_json',
  },
  { name: 'avro', type: 'avro/binary', file: createAvroFile },
  {
    name: 'clf',
    file: () =>
      formatLines(({ id, at }) => {
        const time = `14/Nov/2023:${at.slice(11, 19)} +0000`;
        return `192.0.2.${id % 250} - - [${time}] "GET /pumps/${id % 977} HTTP/1.1" 200 ${id} "-" "Mozilla/5.0 (X11; Linux x86_64)"`;
      }),
    schema: '',
    id: 'content_length',
  },
  {
    name: 'syslog',
    file: () => formatLines(({ id, level }) => `Feb  3 04:05:06 gateway pump[${id}]: level is ${level}`),
    schema: 'pid long, program string, message string, time timestamp',
    id: 'pid',
  },
  {
    name: 'grok',
    file: () => formatLines(({ id, site, level, at }) => `${at} [${site}] reading ${id} is ${level}`),
    settings: {
      pattern: String.raw`%{TIMESTAMP_ISO8601:at} \[%{DATA:site}\] reading %{INT:id} is %{NUMBER:level}`,
    },
  },
  {
    name: 'wrangler',
    file: () => formatLines(formatCsvLine),
    settings: {
      recipe: `parse-as-csv :body ','; drop :body; set-headers :id,:site,:level,:at; set-column :level exp:{level * 2}`,
    },
  },
];

/** The seconds that DuckDB takes to load the file into a table on disk. It keeps no events. */
async function measureDuckdbLoad(content, reader) {
  const directory = createTempDirectory();
  writeFileSync(join(directory, 'file'), content);
  const instance = await DuckDBInstance.create(join(directory, 'alone.duckdb'));
  const connection = await instance.connect();
  try {
    return await measureSeconds(() =>
      connection.run(`CREATE TABLE t AS FROM ${reader}($1)`, [join(directory, 'file')]),
    );
  } finally {
    connection.closeSync();
    instance.closeSync();
    rmSync(directory, { recursive: true });
  }
}

async function benchmarkUploads(report, red) {
  const api = client(red);
  const verifyTable = async (table, id = 'id') =>
    assert.deepEqual(
      await api.rows(`SELECT sum(${id}) AS sum, count(_error) AS errors FROM events.${table}`),
      [{ sum: SUM, errors: 0 }],
    );
  for (const { name, type, file, reader, schema = SCHEMA, settings, id } of FORMATS) {
    const content = await file();
    await api.create(name);
    await api.view(name, 'v', name, schema, settings);
    const elapsed = await measureSeconds(async () => {
      await api.upload(name, content, type);
      await api.rows(`SELECT count(*) FROM stream_${name}_view_v`);
    });
    await verifyTable(`stream_${name}_view_v`, id);
    const bare = reader && ROWS / (await measureDuckdbLoad(content, reader));
    report({ work: `Upload and parse ${COUNT} rows as ${name}`, unit: 'rows/s', ours: ROWS / elapsed, bare });
  }
  const delay = await measureLoopDelay(red, async () => {
    const elapsed = await measureSeconds(async () => {
      await api.view('csv', 'v', 'csv', 'id long, site string');
      await api.rows('SELECT count(*) FROM stream_csv_view_v');
    });
    report({ work: `Rebuild a view of ${COUNT} rows`, unit: 'rows/s', ours: ROWS / elapsed });
  });
  await verifyTable('stream_csv_view_v');
  report({ work: '… event-loop delay meanwhile, p99', unit: 'ms', ours: delay, atMost: 50 });
}

/** Rows a second that reach the sink, from when `start` is called. */
async function measureArrivalRate(red, start) {
  await red.evaluate(({ RED }, rows) => {
    let [count, sum] = [0, 0];
    globalThis.arrived = new Promise((resolve) => {
      RED.nodes.getNode('sink').receive = ({ payload }) => {
        for (const { id } of Array.isArray(payload) ? payload : [payload])
          [count, sum] = [count + 1, sum + id];
        if (count === rows) resolve(sum);
      };
    });
  }, ROWS);
  const elapsed = await measureSeconds(async () => {
    await start();
    assert.equal(await red.evaluate(() => globalThis.arrived), SUM);
  });
  return ROWS / elapsed;
}

async function benchmarkMessages(report, red) {
  const createNode = (id, options) => ({ id, type: 'stream-view-format', wires: [['sink']], ...options });
  await red.deploy([
    CATALOG,
    createNode('parse', { operation: 'parse', format: 'csv', schema: SCHEMA }),
    createNode('query', { operation: 'query', sql: 'FROM stream_json_view_v' }),
    createNode('watch', { operation: 'watch', stream: 'json', view: 'v' }),
    { id: 'core', type: 'csv', hdrin: true, multi: 'one', spec: 'rfc', strings: true, wires: [['sink']] },
    { id: 'sink', type: 'junction' },
  ]);
  const api = client(red);
  await api.rows('SELECT 1');
  const jobs = {
    [`Parse a CSV file of ${COUNT} rows in a message`]: () => red.send('parse', { payload: CSV }),
    [`Query ${COUNT} rows into a message`]: () => red.send('query', {}),
    [`Upload ${COUNT} rows, and watch them as messages`]: () =>
      api.upload('json', FORMATS[1].file(), FORMATS[1].type),
  };
  const baselines = [await measureArrivalRate(red, () => red.send('core', { payload: CSV }))];
  for (const [work, start] of Object.entries(jobs)) {
    let ours;
    const delay = await measureLoopDelay(red, async () => (ours = await measureArrivalRate(red, start)));
    report({ work, unit: 'rows/s', ours, baseline: baselines.shift(), against: 'csv node' });
    report({ work: '… event-loop delay meanwhile, p99', unit: 'ms', ours: delay, atMost: 50 });
  }
}

export default async function (report) {
  const red = await startNodeRed({ flow: [CATALOG] });
  try {
    await benchmarkUploads(report, red);
    await benchmarkMessages(report, red);
  } finally {
    await red.stop();
  }
}
