// Real clients of the PostgreSQL protocol, over TLS. Their programs are in `postgres-clients/`.
import { execFile, execFileSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import {
  connectClient,
  encodeInt32,
  encodeMessage,
  PASSWORD,
  READING_TEXTS,
  READING_TYPES,
  sendRawBytes,
  startPostgresCatalog,
} from '../stream-view-format/postgres/support';
import { createTempDirectory } from '../support/node-red';
import { MAKE_CERTIFICATE } from './support/service';

const JDBC_VERSION = '42.7.15';
const CACHE_DIRECTORY = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'datagate');
const TABLE = 'stream_air_view_readings';
const PUBLIC_TABLES = ['stream_air', TABLE];
const COLUMNS = Object.keys(READING_TEXTS);

const directory = createTempDirectory();
const certificatePath = join(directory, 'server.crt');
let red, api, port;

beforeAll(async () => {
  execFileSync('openssl', MAKE_CERTIFICATE.split(' '), { cwd: directory, stdio: 'pipe' });
  const tls = { id: 'tls', type: 'tls-config', cert: certificatePath, key: join(directory, 'server.key') };
  ({ red, api, port } = await startPostgresCatalog({ postgresTls: 'tls' }, [tls]));
});
afterAll(async () => {
  await red.stop();
  rmSync(directory, { recursive: true });
});

async function runProgram(program, args, overrides = {}) {
  const env = {
    ...process.env,
    PGHOST: 'localhost',
    PGPORT: String(port),
    PGUSER: 'ana',
    PGPASSWORD: PASSWORD,
    PGDATABASE: 'default',
    PGSSLMODE: 'verify-full',
    PGSSLROOTCERT: certificatePath,
    LC_ALL: 'C.UTF-8',
    TZ: 'UTC',
    ...overrides,
  };
  const { stdout } = await promisify(execFile)(program, args, {
    cwd: join(__dirname, 'postgres-clients'),
    env,
  });
  return stdout.trim();
}

async function openConnection() {
  const ssl = { ca: await runProgram('cat', [certificatePath]), servername: 'localhost' };
  const connection = await connectClient(port, { ssl });
  onTestFinished(() => connection.end());
  return connection;
}

describe('psql', () => {
  const runPsql = async (command, env?) =>
    (await runProgram('psql', ['-XAt', '-v', 'ON_ERROR_STOP=1', '-c', command], env))
      .split('\n')
      .map((line) => line.split('|'));

  it('runs a query', async () => {
    expect(await runPsql('SELECT * FROM readings WHERE ok')).toEqual([Object.values(READING_TEXTS)]);
  });

  it('lists tables, schemas and databases', async () => {
    expect(await runPsql('\\dt')).toEqual(PUBLIC_TABLES.map((name) => ['public', name, 'table', 'ana']));
    expect(await runPsql('\\dt kps.*')).toEqual([['kps', 'meters', 'table', 'ana']]);
    expect((await runPsql('\\dn')).map(([name]) => name)).toEqual(['events', 'kps', 'public']);
    expect((await runPsql('\\l')).map(([name]) => name)).toEqual(['default']);
  });

  it.each(['\\d', '\\d+'])('describes a table with %s', async (command) => {
    expect((await runPsql(`${command} ${TABLE}`)).map(([name, type]) => [name, type])).toEqual(
      COLUMNS.map((name, index) => [name, READING_TYPES[index]]),
    );
  });

  it.each([
    ['a wrong password', 'SELECT 1', { PGPASSWORD: 'wrong' }, 'Password authentication failed'],
    ['a connection without TLS', 'SELECT 1', { PGSSLMODE: 'disable' }, 'requires TLS'],
    ['a write', 'DELETE FROM stream_air', {}, 'read-only'],
    ['a file function', `SELECT * FROM read_csv('${certificatePath}')`, {}, 'read_csv'],
  ])('is refused %s', async (_name, sql, env, message) => {
    await expect(runPsql(sql, env)).rejects.toMatchObject({ stderr: expect.stringContaining(message) });
    expect(await api.values('SELECT count(*) FROM stream_air')).toEqual([2]);
  });
});

it.each([
  [
    'plain text after an SSLRequest',
    Buffer.concat([encodeMessage('', encodeInt32(80_877_103)), Buffer.from('x')]),
  ],
  ['an oversized message', encodeInt32(2 ** 31)],
  ['a malformed message', encodeMessage('', '\0\x03\0\0user')],
])('refuses %s, and Node-RED runs on', async (_name, bytes) => {
  expect(await sendRawBytes(port, bytes)).toContain('C08P01');
  expect(await api.values('SELECT 1')).toEqual([1]);
});

it('serves node-postgres', async () => {
  const connection = await openConnection();
  const tables = await connection.query('SELECT tablename FROM pg_tables WHERE schemaname = $1 ORDER BY 1', [
    'public',
  ]);
  expect(tables.rows.map(({ tablename }) => tablename)).toEqual(PUBLIC_TABLES);
  const { rows } = await connection.query('SELECT *, j::text AS text FROM readings WHERE i64 = $1', [
    9007199254740993n,
  ]);
  // The driver keeps int8 and numeric as strings, and makes a Date, in milliseconds, of a timestamp.
  expect(rows).toEqual([
    {
      ...READING_TEXTS,
      ok: true,
      i16: -32_768,
      i32: 2_147_483_647,
      f: 0.1,
      d: 0.1 + 0.2,
      bin: Buffer.of(255, 0, 92),
      day: new Date(2024, 1, 29),
      utc: new Date('2024-01-01T10:00:00Z'),
      local: new Date('1969-12-31T23:59:59.25'),
      j: JSON.parse(READING_TEXTS.j),
      ids: ['9007199254740993', null],
      words: ['a,b', 'NULL', '', '"\\'],
      r: JSON.parse(READING_TEXTS.r),
      text: READING_TEXTS.j,
    },
  ]);
});

it('serves psycopg, SQLAlchemy and pandas', async () => {
  const environment = join(CACHE_DIRECTORY, 'python-clients');
  if (!existsSync(environment)) await runProgram('python3', ['-m', 'venv', environment]);
  await runProgram(join(environment, 'bin/pip'), ['install', '-q', '-r', 'requirements.txt']);
  const row = [
    'True',
    '-32768',
    '2147483647',
    '9007199254740993',
    `Decimal('18446744073709551615')`,
    '0.1',
    '0.30000000000000004',
    `Decimal('${READING_TEXTS.money}')`,
    `"${READING_TEXTS.name}"`,
    String.raw`b'\xff\x00\\'`,
    'datetime.date(2024, 2, 29)',
    'datetime.datetime(2024, 1, 1, 10, 0, 0, 1, tzinfo=datetime.timezone.utc)',
    'datetime.datetime(1969, 12, 31, 23, 59, 59, 250000)',
    'datetime.time(23, 59, 59, 999999)',
    'datetime.time(10, 0, tzinfo=datetime.timezone(datetime.timedelta(seconds=19800)))',
    `{'n': [18446744073709551617]}`,
    '[9007199254740993, None]',
    String.raw`['a,b', 'NULL', '', '"\\']`,
    `{'n': 9007199254740993}`,
  ];
  const comparableColumns = COLUMNS.filter((name) => name !== 'j' && name !== 'r');
  expect(JSON.parse(await runProgram(join(environment, 'bin/python'), ['client.py']))).toEqual({
    text: row,
    binary: row,
    mismatches: [],
    '%t': comparableColumns,
    '%b': comparableColumns,
    cursor: [
      [[0], [1], [2]],
      [[3], [4]],
    ],
    schemas: ['events', 'kps', 'public'],
    tables: PUBLIC_TABLES,
    columns: COLUMNS,
    read_sql: [[READING_TEXTS.name, '9007199254740993', '2024-01-01 10:00:00.000001+00:00']],
    read_sql_string: [[2]],
    read_sql_table: [2_147_483_647, 1],
  });
});

it('serves the JDBC driver and its DatabaseMetaData', async () => {
  const jarPath = join(CACHE_DIRECTORY, `postgresql-${JDBC_VERSION}.jar`);
  const artifact = `-Dartifact=org.postgresql:postgresql:${JDBC_VERSION}`;
  if (!existsSync(jarPath))
    await runProgram('mvn', [
      '-B',
      '-q',
      'dependency:copy',
      artifact,
      `-DoutputDirectory=${CACHE_DIRECTORY}`,
    ]);
  const lines = (await runProgram('java', ['-cp', jarPath, 'Client.java']))
    .split('\n')
    .map((line) => line.split('\t').filter(Boolean));
  const row = Object.values({
    ...READING_TEXTS,
    ok: 'true',
    bin: 'ff005c',
    utc: '2024-01-01T10:00:00.000001Z',
    local: '1969-12-31T23:59:59.250',
    zoned: '10:00+05:30',
    ids: '[9007199254740993, null]',
    words: '[a,b, NULL, , "\\]',
  });
  expect(Object.fromEntries(lines.map(([label, ...values]) => [label, values]))).toEqual({
    catalogs: ['default'],
    schemas: ['events', 'kps', 'pg_catalog', 'public'],
    tables: PUBLIC_TABLES,
    columns: COLUMNS,
    types:
      'bool int2 int4 int8 numeric float8 float8 numeric text bytea date timestamptz timestamp time timetz json _int8 _text json'.split(
        ' ',
      ),
    primaryKeys: [],
    foreignKeys: [],
    indexes: [],
    text: row,
    binary: row,
    paged: ['0', '1', '2', '3', '4'],
  });
});

it('serves pgx', async () => {
  const row =
    '{"OK":true,"I16":-32768,"I32":2147483647,"I64":9007199254740993,"U64":18446744073709551615,"F":0.1,' +
    `"D":0.30000000000000004,"Money":${READING_TEXTS.money},"Name":"${READING_TEXTS.name}","Bin":"/wBc",` +
    '"Day":"2024-02-29T00:00:00Z","UTC":"2024-01-01T10:00:00.000001Z","Local":"1969-12-31T23:59:59.25Z",' +
    `"Clock":{"Microseconds":86399999999,"Valid":true},"Zoned":"10:00:00+05:30","J":${READING_TEXTS.j},` +
    `"IDs":[9007199254740993,null],"Words":["a,b","NULL","","\\"\\\\"],"R":${READING_TEXTS.r}}`;
  expect((await runProgram('go', ['run', '.'])).split('\n')).toEqual([
    JSON.stringify(PUBLIC_TABLES),
    row,
    row,
    'true',
  ]);
});

describe("the statements of Grafana's PostgreSQL data source", () => {
  const queryRows = async (text) => (await (await openConnection()).query({ text, rowMode: 'array' })).rows;
  const SEARCH_PATH = `string_to_array(current_setting('search_path'),',')`;
  const IS_ON_SEARCH_PATH = `quote_ident(table_schema) IN (
    SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
    FROM generate_series(array_lower(${SEARCH_PATH},1), array_upper(${SEARCH_PATH},1)) as i, ${SEARCH_PATH} s)`;
  const HIDDEN_SCHEMAS = `('information_schema', 'pg_catalog', '_timescaledb_cache', 'timescaledb_information')`;

  it.each([';', '-- ping'])('check its health with %j', async (sql) => {
    expect(await queryRows(sql)).toEqual([]);
  });

  it('probe the version', async () => {
    expect(await queryRows(`SELECT current_setting('server_version_num')::int/100 as version`)).toEqual([
      [1400],
    ]);
    expect(await queryRows(`SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'`)).toEqual([]);
  });

  it('fill the schema and table pickers', async () => {
    const schemas = `SELECT schema_name AS "name" FROM information_schema.schemata
      WHERE schema_name NOT IN ${HIDDEN_SCHEMAS} ORDER BY schema_name`;
    expect((await queryRows(schemas)).flat()).toEqual(['events', 'kps', 'public']);
    const tables = `SELECT CASE WHEN ${IS_ON_SEARCH_PATH} THEN quote_ident(table_name)
      ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
      FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN ${HIDDEN_SCHEMAS}
      ORDER BY CASE WHEN ${IS_ON_SEARCH_PATH} THEN 0 ELSE 1 END, 1`;
    expect((await queryRows(tables)).flat()).toEqual([
      ...PUBLIC_TABLES,
      ...PUBLIC_TABLES.map((name) => `events.${name}`),
      'kps.meters',
    ]);
  });

  it.each([
    [
      TABLE,
      COLUMNS.map((name, index) => [
        name,
        READING_TYPES[index].replace(/\(.*|.*\[\]/, (text) => (text[0] === '(' ? '' : 'ARRAY')),
      ]),
    ],
    ['kps.meters', [['id', 'text']]],
  ])('fill the column picker for %s', async (table, expected) => {
    const sql = `SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
      WHERE CASE WHEN array_length(parse_ident('${table}'),1) = 2
        THEN quote_ident(table_schema) = (parse_ident('${table}'))[1] AND quote_ident(table_name) = (parse_ident('${table}'))[2]
        ELSE quote_ident(table_name) = '${table}' AND ${IS_ON_SEARCH_PATH} END`;
    expect(await queryRows(sql)).toEqual(expected);
  });

  it.each([
    ['utc', '2024-01-01T09:59:59.123Z', '2024-01-01T10:00:01Z', 1_704_103_200.000001, 1_704_103_200],
    ['local', '1969-12-31T23:00:00Z', '1970-01-01T00:00:00.123456789Z', -0.75, -300],
  ])(
    'expand $__timeFilter, $__timeEpoch and $__timeGroup on the column %s',
    async (column, from, to, epoch, bucket) => {
      const source = `FROM ${TABLE} WHERE ${column} BETWEEN '${from}' AND '${to}'`;
      expect(await queryRows(`SELECT extract(epoch from ${column}) as "time", f ${source}`)).toEqual([
        [epoch, 0.1],
      ]);
      const grouped = `SELECT floor(extract(epoch from ${column})/300)*300 AS "time", avg(i16) ${source} GROUP BY 1 ORDER BY 1`;
      expect(await queryRows(grouped)).toEqual([[bucket, -32_768]]);
    },
  );
});
