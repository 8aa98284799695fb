/** The stream catalogs and the lake in the fixture. */
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import avsc from 'avsc';
import { requestJson, waitUntil } from './responses';

const CENTURY_SECONDS = 3_155_760_000;

const TYPED_SCHEMA = [
  'ok boolean, i8 tinyint, i16 smallint, i32 int, i64 bigint, u64 uint64, f float, d double, money decimal(38,9)',
  'free decimal, `full name` string, size enum{S,M}, bin bytes, born date, utc timestamp, local timestamp, at time',
  'zoned time, j json, u union<int,string>, list array<array<uint64>>, m map<string,decimal(30,1)>',
  'nested record<local:array<timestamp>,utc:timestamp,at:time>, byNumber map<int,timestamp>',
].join(', ');

const TYPED_EVENTS = [
  '{"ok":true,"i8":-128,"i16":-32768,"i32":-2147483648,"i64":-9223372036854775808,"u64":18446744073709551615,"f":0.1,' +
    '"d":1.7976931348623157e+308,"money":12345678901234567890123456789.123456789,"free":0.000000000001,' +
    '"full name":"é\'\\n😀","size":"M","bin":"/wA=","born":"1500-02-28","utc":"2024-01-01T10:00:00.000001+01:00",' +
    '"local":"1969-12-31T23:59:59.250001","at":"23:59:59.999999","zoned":"10:00:00+02:00",' +
    '"j":{"z":1.00000000000000000001},"u":"text","list":[[18446744073709551615,null],null,[]],"m":{"k":12345678901234567890.1},' +
    '"nested":{"local":["2024-01-01T10:00:00"],"utc":"2024-01-01T10:00:00Z","at":"10:00:00"},"byNumber":{"7":"2024-01-01T10:00:00Z"}}',
  '[{"i64":9007199254740993,"d":"NaN","u":3,"list":[],"m":{}},{"i32":2}]',
  '{"i32":"not a number","ok":false}',
  '{"local":"2024-01-01T10:00:00.123456789"}',
  'not JSON',
];

const AVRO_SCHEMA: any = {
  type: 'record',
  name: 'reading',
  fields: [
    { name: 'id', type: 'long' },
    { name: 'note', type: ['null', 'string'] },
    { name: 'seen', type: { type: 'long', logicalType: 'timestamp-millis' } },
  ],
};

/** By stream name: its properties, its views' formats, the events sent one at a time, and a file sent as a batch. */
const STREAMS = {
  typed: {
    properties: { ttl: CENTURY_SECONDS, description: 'Every type', 'notification.threshold.mb': 5 },
    views: { all: { name: 'json', schema: TYPED_SCHEMA }, whole: { name: 'json' } },
    events: TYPED_EVENTS,
  },
  'Binary-1': {
    views: {
      bytes: { name: 'text', schema: 'body bytes' },
      latin: { name: 'text', schema: 'body string', settings: { charset: 'windows-1252' } },
    },
    events: [Buffer.from([0xff, 0, 0x5c, 0x1f, 0x1e, 0x0a]), Buffer.from('caña', 'latin1'), 'a\\x41\0\r\n😀'],
  },
  sales: {
    properties: { format: { name: 'csv', schema: 'sold date, town string, price decimal(8,2)' } },
    views: {
      strict: {
        name: 'csv',
        schema: 'price double, town string',
        settings: { on_error: 'skip', drop: 'town' },
      },
      texts: { name: 'csv', schema: 'town string, price double', settings: { on_error: 'text' } },
    },
    file: [
      'text/csv',
      'Sales report\r\nTown;Price;Sold\r\nVigo;1.234,50;25/03/2024\r\n"A\nCoruña";7,25;01/04/2024\r\nLugo;unknown;02/04/2024\r\n',
    ],
  },
  tabs: { views: { cells: { name: 'tsv' } }, events: ['a\tb', 'c\t\td'] },
  weblog: {
    views: {
      hits: { name: 'clf' },
      grokked: {
        name: 'grok',
        settings: { pattern: '^%{IP:[source][ip]} .*" %{CODE:status:int} ', patterns: 'CODE \\d{3}' },
      },
    },
    file: [
      'text/plain',
      '192.0.2.7 - ann [10/Oct/2023:13:55:36 -0700] "GET /a HTTP/1.1" 200 2326 "-" "curl/8"\nno log line\n',
    ],
  },
  system: {
    views: { lines: { name: 'syslog' } },
    events: [
      '<34>Oct 11 22:14:15 gate su[12]: failed',
      '<165>1 2003-10-11T22:14:15.003Z gate app 7 ID47 [a@1 b="c"] started',
    ],
  },
  tanks: {
    views: {
      levels: {
        name: 'wrangler',
        schema: 'tank string, m3 decimal(8,3)',
        settings: {
          recipe:
            "parse-as-csv :body ';'\ndrop :body\nset-headers :tank,:litres\nsend-to-error exp:{litres < 0}\nset-column :m3 exp:{litres / 1000}",
        },
      },
    },
    events: ['north;1250', 'south;-1'],
  },
  records: { views: { decoded: { name: 'avro', schema: 'id long, note string, seen timestamp' } } },
  truncated: { views: { numbers: { name: 'csv', schema: 'n int' } }, events: ['1', '2'] },
  empty: {},
};

/** The namespace `default` publishes to a lake. The namespace `killed` is last written just before a SIGKILL. */
export function createCatalogFlow(userDir, lakeIntervalSeconds = 0.1) {
  return [
    { id: 'catalog', type: 'stream-catalog', lakeDir: join(userDir, 'lake'), lakeIntervalSeconds },
    {
      id: 'append',
      type: 'stream-view-format',
      catalog: 'catalog',
      stream: 'flow',
      view: 'owned',
      format: 'json',
      schema: 'n int',
    },
  ];
}

export const KILLED_CATALOG = { id: 'killed-catalog', type: 'stream-catalog', namespace: 'killed' };

function callStreams(red, namespace, method, path, options = {}) {
  return requestJson(red, `/v3/namespaces/${namespace}/streams${path}`, { method, ...options });
}

function appendEvent(red, namespace, stream, body, headers = {}) {
  return callStreams(red, namespace, 'POST', `/${stream}`, { body, headers });
}

async function writeStream(red, namespace, name) {
  const { properties, views = {}, events = [], file } = STREAMS[name];
  await callStreams(red, namespace, 'PUT', `/${name}`, { json: properties });
  for (const [view, format] of Object.entries(views))
    await callStreams(red, namespace, 'PUT', `/${name}/views/${view}`, { json: { format } });
  for (const [index, body] of events.entries())
    await appendEvent(
      red,
      namespace,
      name,
      body,
      index % 2 ? {} : { [`${name}.site`]: `site ${index}`, [`${name}.unit`]: 'kWh' },
    );
  if (file)
    await callStreams(red, namespace, 'POST', `/${name}/batch`, {
      headers: { 'content-type': file[0] },
      body: file[1],
    });
}

export async function writePublishedEvents(red) {
  for (const name of Object.keys(STREAMS)) await writeStream(red, 'default', name);
  const encoder = new avsc.streams.BlockEncoder(AVRO_SCHEMA);
  encoder.write({ id: 1, note: 'first', seen: 1_700_000_000_123 });
  encoder.end({ id: -2, note: null, seen: 0 });
  const body = Buffer.concat(await encoder.toArray());
  await callStreams(red, 'default', 'POST', '/records/batch', {
    headers: { 'content-type': 'avro/binary' },
    body,
  });
  await callStreams(red, 'default', 'PUT', '/tabs/views/named', {
    json: { format: { name: 'tsv', schema: 'first string' }, tableName: 'first_cells' },
  });
  await red.send('append', { payload: [{ n: 1 }, { n: 2 }], eventHeaders: { origin: 'flow' } });
  await waitForLakeRow(red, 'stream_flow_view_owned', 2);
  await waitForLakeRow(red, 'stream_truncated_view_numbers', 2);
  await callStreams(red, 'default', 'POST', '/truncated/truncate');
  await appendEvent(red, 'default', 'truncated', '3');
  await waitForLakeRow(red, 'stream_truncated_view_numbers', 3);
}

/** Call it while the lake's interval is long. */
export async function writeUnpublishedEvents(red) {
  await appendEvent(red, 'default', 'truncated', '4');
  await appendEvent(red, 'default', 'typed', '{"i32":4}');
}

export async function writeKilledCatalog(red) {
  for (const name of ['typed', 'Binary-1', 'sales']) await writeStream(red, 'killed', name);
}

/** Resolves to every stream's definition and statistics, and to all its events and rows. */
export async function readCatalog(red, namespace) {
  const runQuery = (query) => requestJson(red, `/v3/namespaces/${namespace}/query`, { json: { query } });
  const [definitions, contents] = [{}, {}];
  for (const { name, table, views } of await callStreams(red, namespace, 'GET', '')) {
    const getResource = (path) => callStreams(red, namespace, 'GET', `/${name}${path}`);
    for (const tableName of [table, ...views.map((view) => view.table)]) {
      const { columns, rows, warnings } = await runQuery(`FROM ${tableName}`);
      const events = await runQuery(
        `SELECT _seq, _ts, _headers, _body, _error IS NOT NULL AS failed FROM events.${tableName}`,
      );
      contents[tableName] = {
        columns,
        rows,
        failures: warnings.map(({ unparsed, partial }) => ({ unparsed, partial })),
        events: events.rows,
      };
    }
    contents[`${name}/events`] = await getResource('/events');
    const { events, first, last } = await getResource('/stats');
    definitions[name] = {
      properties: await getResource(''),
      views: await getResource('/views'),
      events,
      first,
      last,
    };
  }
  return { definitions, contents };
}

/** Appends an event, and resolves to the lake's rows and versions once that event is published. */
export async function continuePublishing(red) {
  await waitForLakeRow(red, 'stream_typed_view_all', TYPED_EVENTS.length + 1);
  // The second event is published by a later cycle than the first, so one cycle has covered every table.
  for (const sequence of [5, 6]) {
    await appendEvent(red, 'default', 'truncated', String(sequence));
    await waitForLakeRow(red, 'stream_truncated_view_numbers', sequence);
  }
  const versionsDirectory = join(red.userDir, 'lake/default/_versions');
  const tables = {};
  for (const table of readdirSync(versionsDirectory)) {
    const versions = readdirSync(join(versionsDirectory, table)).filter((name) => name.startsWith('v'));
    tables[table] = { versions, rows: await readLakeRows(red, table) };
  }
  return tables;
}

function waitForLakeRow(red, table, sequence) {
  return waitUntil(`${table} has event ${sequence} in the lake`, async () => {
    // A file may be replaced while it is read.
    const rows = await readLakeRows(red, table).catch(() => []);
    return rows.some(({ _seq }) => _seq === String(sequence));
  });
}

let duckdb;

/** Every value is text. */
async function readLakeRows(red, table) {
  const directory = join(red.userDir, 'lake/default', table);
  if (!existsSync(directory) || !readdirSync(directory).some((name) => name.startsWith('day='))) return [];
  duckdb ??= await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();
  const files = `read_parquet('${directory}/*/*.parquet', hive_partitioning = false)`;
  const result = await duckdb.runAndReadAll(
    `SELECT COLUMNS(* EXCLUDE _ts)::VARCHAR FROM ${files} ORDER BY ALL`,
  );
  return result.getRowObjectsJS();
}
