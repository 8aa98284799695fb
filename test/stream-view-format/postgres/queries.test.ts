import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  connectClient,
  encodeInt32,
  encodeMessage,
  READING_TEXTS,
  READING_TYPES,
  sendRawBytes,
  startPostgresCatalog,
} from './support';

const AS_TEXT = { getTypeParser: () => (text) => text };

let red, api, port, flow, database;
beforeAll(async () => {
  ({ red, api, port, flow } = await startPostgresCatalog({ queryTimeoutSeconds: 600 }));
  database = await connectClient(port, { types: AS_TEXT });
});
afterAll(() => red.stop());

const queryValues = async (text, values?) =>
  (await database.query({ text, values, rowMode: 'array' })).rows.flat();

async function openConnection(options?) {
  const connection: any = await connectClient(port, options);
  onTestFinished(() => void connection.connection.stream.destroy());
  return connection;
}

async function collectNotices(sql) {
  const notices: string[] = [];
  database.on('notice', ({ message }) => notices.push(message));
  await database.query(sql);
  database.removeAllListeners('notice');
  return notices;
}

describe('results', () => {
  it('have every type in its text format', async () => {
    const { rows } = await database.query('SELECT * FROM readings');
    expect(rows[0]).toEqual(READING_TEXTS);
    expect(Object.values(rows[1]).filter((value) => value !== null)).toEqual(['1']);
  });

  it.each([
    [`'infinity'::timestamptz`, 'infinity'],
    [`'-infinity'::date`, '-infinity'],
    [`'0044-03-15 (BC) 10:00:00'::timestamp`, '0044-03-15 10:00:00 BC'],
    [`'2024-01-01 10:00:00.123456789'::timestamp_ns`, '2024-01-01T10:00:00.123456789'],
    [`interval '14 months 1 day' - interval '100 hours 0.5 seconds'`, '1 year 2 mons 1 day -100:00:00.5'],
    [`'nan'::double`, 'NaN'],
    ['0.1::real', '0.1'],
    ['[[1], [2, 3]]', '[[1],[2,3]]'],
    [`(1, 'a')`, '[1,"a"]'],
    ['1.23456::numeric', '1.234560000000'],
    ['16777217::float', '16777217'],
    [`'\\x00ff'::bytea`, '\\x00ff'],
    [`'{1,NULL}'::int[]`, '{1,NULL}'],
    [`$tag$a;(b$tag$ /* ; /* ' */ */`, 'a;(b'],
  ])('give %s as %s', async (expression, expected) => {
    expect(await queryValues(`SELECT ${expression}`)).toEqual([expected]);
  });

  it("include a view's warnings as notices", async () => {
    await api.fill('bad', ['x']);
    await api.view('bad', 'numbers', 'csv', 'n int');
    expect(await collectNotices('SELECT * FROM numbers')).toEqual([
      expect.stringContaining('1 lost a value'),
    ]);
  });

  it('are complete and in order when the client reads slowly, and leave no file behind', async () => {
    const connection = await openConnection();
    const listSpoolFiles = () => readdirSync(join(red.userDir, 'datagate/streams/default/spool'));
    connection.connection.stream.pause();
    const result = connection.query(`SELECT range::INT AS n, repeat('x', 500) FROM range(50000)`);
    await expect.poll(listSpoolFiles).toHaveLength(1);
    connection.connection.stream.resume();
    const { rows } = await result;
    expect([rows.length, rows.findIndex(({ n }, index) => n !== index)]).toEqual([50_000, -1]);
    await expect.poll(listSpoolFiles).toEqual([]);
  });

  it('fail when the query fails after its first rows', async () => {
    const sql = `SELECT if(range < 150000, range, error('late')) FROM range(200000)`;
    await expect(database.query(sql)).rejects.toThrow('late');
  });

  it('arrive in parts from a portal with a row limit', async () => {
    let suspendedCount = 0;
    const connection = await openConnection();
    connection.connection.on('portalSuspended', () => suspendedCount++);
    const { rows } = await connection.query({ text: 'SELECT range::INT AS n FROM range(50000)', rows: 7000 });
    expect([suspendedCount, rows.length, rows.findIndex(({ n }, index) => n !== index)]).toEqual([
      7, 50_000, -1,
    ]);
  });

  it('arrive in parts from a cursor, which ends with its transaction', async () => {
    await database.query('BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT * FROM range(3)');
    expect(await queryValues('FETCH FORWARD 2 FROM c')).toEqual(['0', '1']);
    expect(await queryValues('FETCH ALL c')).toEqual(['2']);
    expect(await queryValues('FETCH c')).toEqual([]);
    await database.query('COMMIT');
    await expect(database.query('FETCH c')).rejects.toMatchObject({ code: '34000' });
  });
});

describe('parameters of undeclared type', () => {
  it.each([
    [
      'SELECT i32 FROM readings WHERE i64 = $1 AND name = $2',
      ['9007199254740993', READING_TEXTS.name],
      ['2147483647'],
    ],
    ['SELECT i32 FROM readings WHERE i32 = ANY($1) LIMIT $2', [[1, 5], 3], ['1']],
    [
      'SELECT i32 FROM readings WHERE bin = $1 AND utc > $2',
      [Buffer.of(255, 0, 92), new Date(0)],
      ['2147483647'],
    ],
    ['SELECT $1::numeric = 0.0015, -$2', ['+1.5E-3', ' .5'], ['t', '-0.5']],
    ['SELECT i16 + $1 FROM readings WHERE i32 = ANY($2)', [1, [2_147_483_647]], ['-32767']],
    ['SELECT $2', ['unused', 'a'], ['a']],
    ['SELECT i32 + $1 FROM readings WHERE i32 = $2', [0.5, 1], ['1.5']],
    [
      'SELECT $1, $2::date, $3',
      ["'; DROP TABLE t", '2024-02-29', null],
      ["'; DROP TABLE t", '2024-02-29', null],
    ],
    ['SELECT count(*) FROM (SELECT 1.23 AS price) WHERE price = $1', ['1.234'], ['0']],
  ])('are bound exactly in %s', async (sql, values, expected) => {
    expect(await queryValues(sql, values)).toEqual(expected);
  });

  it('are not rounded to an integer', async () => {
    await expect(queryValues('SELECT 1 FROM readings WHERE i32 = $1', [1.2])).rejects.toMatchObject({
      code: '22P02',
    });
  });
});

describe('statements', () => {
  it.each([
    ['INSERT INTO stream_air VALUES (1)', '25006'],
    ['WITH x AS (SELECT 1) DELETE FROM stream_air', '25006'],
    ['DROP VIEW stream_air', '25006'],
    [`COPY stream_air TO 'out.csv'`, '25006'],
    ['GRANT ALL ON stream_air TO ana', '25006'],
    [`SELECT * FROM read_text('catalog.duckdb')`, '42501'],
    [`SELECT pg_read_file('catalog.duckdb')`, '42501'],
    ['SELECT * FROM duckdb_settings()', '42501'],
    [`SELECT * FROM 'out.csv'`, '42P01'],
    ['SELECT * FROM kps.secrets', '42P01'],
    [`SELECT current_setting('temp_directory')`, '42704'],
    ['SELECT missing FROM readings', '42703'],
    ['SELECT missing()', '42883'],
    ['SELEC 1', '42601'],
    ['SELECT 1) UNION (SELECT 2', '42601'],
    [`SELECT 'x'::int`, '22P02'],
  ])('rejects %s with SQLSTATE %s, and the session continues', async (sql, code) => {
    await expect(database.query(sql)).rejects.toMatchObject({ code });
    await expect(database.query({ text: sql, queryMode: 'extended' })).rejects.toMatchObject({ code });
    expect(await queryValues('SELECT count(*) FROM stream_air')).toEqual(['2']);
  });

  it('accepts transaction and session statements', async () => {
    const sql = `BEGIN READ ONLY; SAVEPOINT a; ROLLBACK TO a; RELEASE a; SET application_name = 'Report';
      SET DateStyle TO ISO; SET TIME ZONE 'UTC'; SET extra_float_digits = 3; COMMIT; DEALLOCATE ALL`;
    expect(await collectNotices(sql)).toEqual([]);
    expect(await queryValues('SHOW application_name')).toEqual(['Report']);
    await database.query('DISCARD ALL');
    expect(await queryValues('SHOW application_name')).toEqual(['']);
  });

  it.each([
    [`SET TIME ZONE 'Europe/Madrid'`, 'timezone cannot be changed; it remains "UTC".'],
    ['SET search_path TO events, public', 'search_path cannot be changed; it remains "public".'],
    [
      'BEGIN ISOLATION LEVEL SERIALIZABLE; END',
      'transaction_isolation cannot be changed; it remains "read committed".',
    ],
  ])('warns that %s has no effect', async (sql, message) => {
    expect(await collectNotices(sql)).toEqual([message]);
  });

  it('cancels a running query, but only with the right key', async () => {
    const connection = await openConnection();
    const sendCancel = (secret) =>
      sendRawBytes(
        port,
        encodeMessage('', Buffer.concat([80_877_102, connection.processID, secret >>> 0].map(encodeInt32))),
      );
    let error;
    const result = connection
      .query('SELECT sum(hash(range)) FROM range(1e12::BIGINT)')
      .catch((cause) => (error = cause));
    await sendCancel(connection.secretKey ^ 1);
    await queryValues('SELECT 1');
    expect(error).toBeUndefined();
    await sendCancel(connection.secretKey);
    expect(await result).toMatchObject({ code: '57014' });
    expect((await connection.query('SELECT 1 AS n')).rows).toEqual([{ n: 1 }]);
  });

  it("frees the engine's query slots when clients disconnect", async () => {
    const connections = await Promise.all(Array.from({ length: 4 }, () => openConnection()));
    for (const connection of connections)
      connection.query('SELECT sum(hash(range)) FROM range(1e12::BIGINT)').catch(() => {});
    await api.call('GET', '/streams');
    for (const connection of connections) connection.connection.stream.destroy();
    expect(await api.values('SELECT 1')).toEqual([1]);
  });
});

describe('the system catalog', () => {
  it('lists only what may be queried', async () => {
    await api.call('DELETE', '/streams/bad');
    const sql = `SELECT table_schema || '.' || table_name FROM information_schema.tables ORDER BY 1`;
    expect(await queryValues(sql)).toEqual([
      'events.stream_air',
      'events.stream_air_view_readings',
      'kps.meters',
      'public.stream_air',
      'public.stream_air_view_readings',
    ]);
    expect(await queryValues('SELECT count(*) FROM "default".public.stream_air')).toEqual(['2']);
  });

  it('gives the types of columns', async () => {
    const sql =
      'SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = $1::regclass ORDER BY attnum';
    expect(await queryValues(sql, ['stream_air_view_readings'])).toEqual(READING_TYPES);
    expect(await queryValues(sql, ['kps.meters'])).toEqual(['text']);
  });
});

describe('a deploy', () => {
  it('ends the sessions and reopens the port', async () => {
    const failure = once(await openConnection(), 'error');
    await red.deploy(flow);
    expect(await failure).toMatchObject([{ code: '57P01' }]);
    const connection = await vi.waitFor(() => openConnection(), 20_000);
    expect((await connection.query('SELECT i32 FROM readings')).rowCount).toBe(2);
  });

  it('leaves the port closed without a password, and says so', async () => {
    await red.deploy([
      { id: 'open-catalog', type: 'stream-catalog', postgresPort: port },
      { id: 'writer', type: 'stream-view-format', catalog: 'open-catalog', stream: 'air' },
    ]);
    await expect(connectClient(port)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
    await expect.poll(() => red.log).toContain('postgresPassword');
    expect(await api.values('SELECT count(*) FROM stream_air')).toEqual([2]);
  });
});
