import { once } from 'node:events';
import { connect } from 'node:net';
import pg from 'pg';
import { startNodeRed } from '../../support/node-red';
import { findFreePort } from '../../support/ports';
import { CATALOG, client } from '../support';

export const PASSWORD = 'contraseña :/@';

const READING_SCHEMA = `ok boolean, i16 smallint, i32 int, i64 bigint, u64 uint64, f float, d double, money decimal(38,9),
  name string, bin bytes, day date, utc timestamp, local timestamp, clock time, zoned time, j json, ids array<bigint>,
  words array<string>, r record<n:bigint>`;

const READING =
  '{"ok":true,"i16":-32768,"i32":2147483647,"i64":9007199254740993,"u64":18446744073709551615,"f":0.1,' +
  '"d":0.30000000000000004,"money":-12345678901234567890123456789.000000089,"name":"+34 é\'😀","bin":"/wBc",' +
  '"day":"2024-02-29","utc":"2024-01-01T12:00:00.000001+02:00","local":"1969-12-31T23:59:59.25","clock":"23:59:59.999999",' +
  '"zoned":"10:00:00+05:30","j":{"n":[18446744073709551617]},"ids":[9007199254740993,null],' +
  '"words":["a,b","NULL","","\\"\\\\"],"r":{"n":9007199254740993}}';

/** The first row of the view `readings`, in PostgreSQL's text format. The second has only `i32`. */
export const READING_TEXTS = {
  ok: 't',
  i16: '-32768',
  i32: '2147483647',
  i64: '9007199254740993',
  u64: '18446744073709551615',
  f: '0.1',
  d: '0.30000000000000004',
  money: '-12345678901234567890123456789.000000089',
  name: "+34 é'😀",
  bin: '\\xff005c',
  day: '2024-02-29',
  utc: '2024-01-01 10:00:00.000001+00',
  local: '1969-12-31 23:59:59.25',
  clock: '23:59:59.999999',
  zoned: '10:00:00+05:30',
  j: '{"n":[18446744073709551617]}',
  ids: '{9007199254740993,NULL}',
  words: '{"a,b","NULL","","\\"\\\\"}',
  r: '{"n":9007199254740993}',
};

export const READING_TYPES = [
  'boolean',
  'smallint',
  'integer',
  'bigint',
  'numeric',
  'double precision',
  'double precision',
  'numeric(38,9)',
  'text',
  'bytea',
  'date',
  'timestamp with time zone',
  'timestamp without time zone',
  'time without time zone',
  'time with time zone',
  'json',
  'bigint[]',
  'text[]',
  'json',
];

/** Starts Node-RED with the protocol on, the stream `air` with its view `readings`, and the store `meters`. */
export async function startPostgresCatalog(options = {}, otherNodes: object[] = []) {
  const port = await findFreePort();
  const properties = [{ name: 'id', type: 'String' }];
  const flow = [
    {
      ...CATALOG,
      postgresPort: port,
      kpsTables: ['meters'],
      credentials: { postgresPassword: PASSWORD },
      ...options,
    },
    { id: 'listed', type: 'kps-table', name: 'meters', properties },
    { id: 'unlisted', type: 'kps-table', name: 'secrets', properties },
    ...otherNodes,
  ];
  const red = await startNodeRed({ flow });
  const api = client(red);
  await api.fill('air', [READING, '{"i32":1}']);
  await api.view('air', 'readings', 'json', READING_SCHEMA);
  return { red, api, port, flow };
}

export async function connectClient(port, options = {}) {
  const settings = {
    host: '127.0.0.1',
    port,
    user: 'ana',
    password: PASSWORD,
    database: 'default',
    ...options,
  };
  const connection = new pg.Client(settings).on('error', () => {});
  await connection.connect();
  return connection;
}

export function encodeInt32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

export function encodeMessage(tag, body) {
  return Buffer.concat([Buffer.from(tag), encodeInt32(Buffer.byteLength(body) + 4), Buffer.from(body)]);
}

/** Writes `bytes` to a new connection, and returns all that the server sends until it closes the connection. */
export async function sendRawBytes(port, bytes) {
  const socket = connect(port, '127.0.0.1');
  const chunks: Buffer[] = [];
  socket.on('data', (chunk: Buffer) => chunks.push(chunk)).write(bytes);
  await once(socket, 'close');
  return Buffer.concat(chunks).toString('latin1');
}
