import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { createRestClient, createTable } from '../kps-store/support';
import { startNodeRed } from '../support/node-red';
import { CATALOG, client } from './support';

const SENSORS = {
  id: 'table',
  type: 'kps-table',
  name: 'Sensors',
  aliases: 'sensors',
  key: 'id',
  properties: [
    { name: 'id', type: 'Long' },
    { name: 'place', type: 'String' },
    { name: 'price', type: 'Decimal' },
  ],
};

let red, api;
beforeAll(async () => {
  red = await startNodeRed({
    flow: [
      { ...CATALOG, kpsTables: ['sensors', 'absent', 'times', 'zones', 'prices'] },
      {
        id: 'small',
        type: 'stream-catalog',
        namespace: 'tight',
        queryTimeoutSeconds: 1,
        memoryMegabytes: 1024,
      },
      { id: 'low-memory', type: 'stream-catalog', namespace: 'tiny', memoryMegabytes: 512 },
      SENSORS,
      createTable('times', 'id Integer, seen Timestamp, log List<Timestamp>'),
      createTable('prices', 'id Integer, price Decimal, history List<Decimal>'),
      createTable(
        'zones',
        'id Integer, local List<Timestamp>, utc List<Timestamp>, byName Map<String,List<Timestamp>>',
      ),
      { ...SENSORS, id: 'hidden', name: 'Secrets', aliases: 'secrets' },
    ],
  });
  api = client(red);
  await api.fill('s', ['9007199254740993,1.5', '2,=1+1']);
  await api.view('s', 'v', 'csv', 'id long, note string');
  writeFileSync(join(red.userDir, 'datagate/streams/default/private.csv'), 'a\n1\n');
});
afterAll(() => red.stop());

const getErrorCode = async (sql, params?, through = api) =>
  (await through.query(sql, params)).json.error?.code;

describe('results', () => {
  it('writes each type exactly', async () => {
    const { text } =
      await api.query(`SELECT 170141183460469231731687303715884105727::HUGEINT a, 1.10 b, 0.1::FLOAT c,
      'nan'::DOUBLE d, TIMESTAMP_NS '2024-01-01 00:00:00.123456789' e, INTERVAL 90 MINUTE f, {x: [NULL]} g, 1 a,
      {__proto__: 1} h`);
    expect(text).toContain(
      '[{"a":170141183460469231731687303715884105727,"b":1.10,"c":0.1,"d":"NaN","e":"2024-01-01T00:00:00.123456789","f":"01:30:00","g":{"x":[null]},"a_1":1,"h":{"__proto__":1}}]',
    );
  });

  it.each([
    ["chr(65279) || 'x'", '\ufeffx'],
    ['[{a: chr(65279)}]', [{ a: '\ufeff' }]],
    ["(1, 'a', NULL)", [1, 'a', null]],
    ['list_zip([1], [2])', [[1, 2]]],
    ["['infinity', '-infinity', '2024-02-29']::DATE[]", ['infinity', '-infinity', '2024-02-29']],
    ["'infinity'::TIMESTAMP_S", 'infinity'],
    ["'-infinity'::TIMESTAMP_NS", '-infinity'],
    ["'-infinity'::TIMESTAMPTZ", '-infinity'],
    ["'2024-01-01 00:00:00.123456789+02'::TIMESTAMPTZ_NS", '2023-12-31T22:00:00.123456789Z'],
    ["'infinity'::TIMESTAMPTZ_NS", 'infinity'],
    ["['x'::VARIANT, NULL, DATE '2024-02-29'::VARIANT]", ['x', null, '2024-02-29']],
    [
      `'[1, "a", null, {}, [], {"": {"b": [true]}}]'::JSON::VARIANT`,
      [1, 'a', null, {}, [], { '': { b: [true] } }],
    ],
    [`'{"__proto__": 1}'::JSON::VARIANT`, JSON.parse('{"__proto__": 1}')],
    ['-1e400', '-Infinity'],
    ["to_json('nan'::DOUBLE)", 'NaN'],
    ["[to_json({a: ['inf', '-inf']::DOUBLE[]})]", [{ a: ['Infinity', '-Infinity'] }]],
    [
      `'[-nan, Inf, "NaN \\" inf,]", {"info": 1,} , ]'::JSON`,
      ['NaN', 'Infinity', 'NaN " inf,]', { info: 1 }],
    ],
  ])('gives %s as DuckDB holds it', async (expression, value) => {
    expect(await api.values(`SELECT ${expression}`)).toEqual([value]);
  });

  it('writes the numbers in a VARIANT exactly', async () => {
    const { text } = await api.query('SELECT {id: 9007199254740993, price: 1.10}::VARIANT AS v');
    expect(text).toContain('[{"v":{"id":9007199254740993,"price":1.10}}]');
  });

  it('gives back every event as it was sent, whatever it holds', async () => {
    const texts = ['', '\ufeffa', '\x1e', 'a\x1fb\x1es\0', 'é😀'];
    await api.fill('raw', [...texts, Buffer.from([255, 31])]);
    await Promise.all(texts.map((text) => api.send('raw', text)));
    const bodies = await api.values('FROM stream_raw');
    expect(bodies.slice(0, 6)).toEqual([...texts, String.raw`\xFF\x1F`]);
    expect(bodies.slice(6).sort()).toEqual(texts.toSorted());
  });

  it('keeps a time to the microsecond, and says so where that drops digits', async () => {
    const fine = '2024-01-01T10:00:00.123456789Z';
    const events = [{ a: fine }, { b: '10:00:00.0000001' }, { c: [null, { at: fine }] }];
    await api.fill(
      'fine',
      [...events, { a: fine.replace('789', '000') }].map((event) => JSON.stringify(event)),
    );
    await api.view('fine', 'v', 'json', 'a timestamp, b time, c array<record<at:timestamp>>');
    const { rows, warnings } = (await api.query('SELECT a, _error FROM events.stream_fine_view_v')).json;
    const cut = (name) => expect.stringMatching(`"${name}": .* microsecond`);
    expect(rows.map(({ _error }) => _error)).toEqual([cut('a'), cut('b'), cut('c'), null]);
    expect(rows[0].a).toBe('2024-01-01T10:00:00.123456Z');
    expect(warnings).toMatchObject([{ partial: 3, unparsed: 0 }]);
  });

  it('gives a nested time a zone only once its place in the column has had one', async () => {
    const [time, clock] = ['2024-01-01T10:00:00.5', '10:00:00'];
    const event = {
      list: [time, null],
      r: { TIMETZ: `${time}Z`, local: time, m: { [time]: [clock] } },
      own: time,
    };
    await api.fill('zones', [JSON.stringify(event)]);
    const record = 'record<TIMETZ:timestamp,local:timestamp,m:map<timestamp,array<time>>>';
    await api.view('zones', 'v', 'json', `list array<timestamp>, r ${record}, own timestamp`);
    expect(await api.rows('FROM stream_zones_view_v')).toEqual([event]);
    await api.send('zones', `{"list":["${time}+02:00"]}`);
    expect(await api.rows('FROM stream_zones_view_v')).toEqual([
      { ...event, list: [`${time}Z`, null] },
      { list: ['2024-01-01T08:00:00.5Z'], r: null, own: null },
    ]);
  });

  it.each([
    ['$1 = 1e21', '1e+21'],
    ['$1 = 1e300', '1e300'],
    ['$1 = 0.1::DOUBLE + 0.2::DOUBLE', '0.30000000000000004'],
    ["$1::VARCHAR = '123456.78901234567891'", '1.2345678901234567891e5'],
    ['-0.1234567890123456789 IN $1 AND 2.5 IN $1', '[-0.1234567890123456789,2.5]'],
    ['0.1234567890123456788 NOT IN $1', '[0.1234567890123456789]'],
    ["1 NOT IN $1 AND 'a' NOT IN $1", '[]'],
    ["DATE '2024-02-29' = ANY($1::DATE[])", '["2024-02-29"]'],
  ])('finds %s true of the parameter %s', async (condition, value) => {
    const json = `{"query":"SELECT ${condition} AS holds","params":[${value}]}`;
    expect((await api.call('POST', '/query', { json })).json).toMatchObject({ rows: [{ holds: true }] });
  });

  it('truncates times exactly as the built-in functions do', async () => {
    const values = ['TIMESTAMPTZ', 'TIMESTAMP', 'TIMESTAMP_S', 'TIMESTAMP_NS', 'TIMESTAMPTZ_NS', 'DATE']
      .map((type) => `'2024-03-05 10:11:12.5+02'::${type}`)
      .concat(["'infinity'::TIMESTAMPTZ", "'1500-03-05 10:11:12+02'::TIMESTAMPTZ", 'NULL::TIMESTAMPTZ']);
    const calls = values.flatMap((value) => [
      ...["'day'", "'week'", 'NULL'].map((unit) => `date_trunc(${unit}, ${value})`),
      ...['7 MINUTE', '5 MONTH'].map((width) => `time_bucket(INTERVAL ${width}, ${value})`),
    ]);
    const select = async (prefix) =>
      (await api.query(`SELECT ${calls.map((call, index) => `${prefix}${call} AS c${index}`).join()}`)).json;
    const builtIn = await select('system.main.');
    expect(builtIn.columns).toHaveLength(calls.length);
    expect(await select('')).toEqual(builtIn);
  });

  it('answers CSV in which text stays text', async () => {
    const response = await api.call('POST', '/query', {
      json: { query: 'FROM stream_s_view_v' },
      headers: { accept: 'text/csv' },
    });
    expect(response.text).toBe("id,note\r\n9007199254740993,1.5\r\n2,'=1+1\r\n");
  });

  it('binds parameters by position and name without losing a digit', async () => {
    const exact = (sql, params) =>
      api.call('POST', '/query', { json: `{"query":"${sql}","params":${params}}` });
    const notes = 'SELECT note FROM stream_s_view_v WHERE';
    expect((await exact(`${notes} id = ?`, '[9007199254740993]')).json.rows).toEqual([{ note: '1.5' }]);
    expect((await exact(`${notes} id IN $ids`, '{"ids":[2,9007199254740992],"spare":1}')).json.rows).toEqual([
      { note: '=1+1' },
    ]);
    expect((await exact('SELECT $1 d', '[0.12345678901234567890123]')).text).toContain(
      '"d":0.12345678901234567890123',
    );
    expect(await api.values(`${notes} id = ?`, ['9007199254740993'])).toEqual(['1.5']);
    expect(await api.values(`${notes} note = ?`, ["' OR 1=1 --"])).toEqual([]);
    expect(
      await api.values('SELECT count(*) FROM events.stream_s WHERE _ts > ?', ['2020-01-01T00:00:00Z']),
    ).toEqual([2]);
    expect(await api.values('SELECT ?', [null])).toEqual([null]);
    for (const params of [[], [1, 2], { a: 1 }, 'x'])
      expect(await getErrorCode('SELECT ?', params)).toBe('invalid_parameters');
  });

  it('answers an error, not fewer rows, when a late row fails', async () => {
    const { status, json } = await api.query(
      `SELECT if(i < 400000, '1', 'late')::INT FROM range(500000) t(i)`,
    );
    expect([status, json.error.message]).toEqual([400, expect.stringContaining('late')]);
  });

  it('answers an error also for a late one of a kind that DuckDB lets a transaction survive', async () => {
    const { json } = await api.query(
      'SELECT list_reduce(if(i < 400000, [i], []), lambda a, b: a + b) FROM range(500000) t(i)',
    );
    expect(json.error?.message).toContain('empty input list');
  });

  it('joins a keyed store as it is now', async () => {
    const join = 'SELECT note, place, price FROM stream_s_view_v JOIN kps.Sensors USING (id)';
    expect(await api.rows(join)).toEqual([]);
    for (const place of ['Quay', 'Market\u2028\u2029\u0085Hall']) {
      const json = `{"place":"${place}","price":0.1234567890123456789}`;
      await red.request('/api/kps/sensors/9007199254740993', { method: 'PUT', json });
      expect((await api.query(join)).text).toContain(
        `[{"note":"1.5","place":"${place}","price":0.1234567890123456789}]`,
      );
    }
    expect(await getErrorCode('FROM kps.secrets')).toBe('unknown_table');
    expect(await getErrorCode('FROM kps.absent')).toBe('unknown_table');
  });

  it('reads NULL for a stored decimal that does not fit beside the others, and warns', async () => {
    const long = `0.${'1'.repeat(34)}`;
    await createRestClient(red, 'prices').post(`[
      {"id": 1, "price": ${long}, "history": [${long}]},
      {"id": 2, "price": 123456.5, "history": [2.5]},
      {"id": 3, "price": 98765}
    ]`);
    const { rows, warnings } = (await api.query('FROM kps.prices')).json;
    expect(rows).toEqual([
      { id: 1, price: null, history: null },
      { id: 2, price: 123456.5, history: [2.5] },
      { id: 3, price: 98765, history: null },
    ]);
    expect(warnings).toMatchObject([
      { table: 'kps.prices', partial: 1, message: expect.stringContaining('NULL (price,history)') },
    ]);
  });

  it('says how many objects of a keyed store had a time cut, for as long as there are any', async () => {
    const [store, fine] = [createRestClient(red, 'times'), '2024-01-01T10:00:00.123456789Z'];
    await store.post([
      { id: 1, seen: fine, log: [fine] },
      { id: 2, log: [fine] },
      { id: 3, seen: fine.replace('789', '000') },
    ]);
    const query = async () => (await api.query('SELECT seen FROM kps.times WHERE seen < now()')).json;
    expect(await query()).toMatchObject({
      rows: Array(2).fill({ seen: '2024-01-01T10:00:00.123456Z' }),
      warnings: [
        { table: 'kps.times', partial: 2, message: expect.stringContaining('microsecond (seen,log)') },
      ],
    });
    expect((await api.query('FROM kps.sensors')).json.warnings).toEqual([]);
    for (const id of [1, 2]) await store.delete(id);
    expect((await query()).warnings).toEqual([]);
  });

  it('gives the times in a keyed store’s lists and maps a zone only if they had one', async () => {
    const time = '2024-01-01T10:00:00.5';
    const object = { id: 1, local: [time, null], utc: [`${time}Z`], byName: { a: [time], b: null } };
    await createRestClient(red, 'zones').post([object, { id: 2 }]);
    expect(await api.rows('FROM kps.zones')).toEqual([
      object,
      { id: 2, local: null, utc: null, byName: null },
    ]);
  });
});

describe('the guard', () => {
  it.each([
    ['WITH a AS (FROM stream_s), b AS (FROM a) FROM b', ['9007199254740993,1.5', '2,=1+1']],
    ['WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) FROM n', [1, 2, 3]],
    ['WITH a AS (SELECT 1) FROM a UNION ALL (WITH b AS (FROM a) FROM b);', [1, 1]],
    ['FROM unnest([7]), range(2), (VALUES (1))', [7, 7]],
    ["PIVOT stream_s ON body IN ('2,=1+1') USING count(*)", [1]],
    ['DESCRIBE stream_s_view_v', ['id', 'note']],
    ['SUMMARIZE events.stream_s', ['_seq', '_ts', '_headers', '_body', '_error', 'body']],
    [
      'SHOW TABLES',
      expect.toSatisfy(
        (names) => names.includes('stream_s_view_v') && names.every((name) => name.startsWith('stream_')),
      ),
    ],
  ])('allows %s', async (sql, firstColumn) => {
    expect(await api.values(sql)).toEqual(firstColumn);
  });

  it.each([
    ['SELECT list_transform([1], x -> x + 1)', 'lambda x'],
    ['SELECT 1 // 0', 'TRY(...)'],
    ["SELECT 1 ORDER BY 'a'", 'no effect'],
    ['SELECT (FROM range(2))', 'More than one row'],
    ['SELECT st_area(1)', 'st_area'],
  ])('suggests no statement that users cannot run for %s', async (sql, cause) => {
    const { message } = (await api.query(sql)).json.error;
    expect(message).toContain(cause);
    expect(message).not.toMatch(/SET|INSTALL|LOAD/);
  });

  it.each([
    'DELETE FROM stream_s',
    'SELECT 1; SELECT 2',
    'SET threads = 1',
    "COPY (SELECT 1) TO 'out.csv'",
    "ATTACH 'other.db'",
    'PRAGMA version',
    'EXPLAIN SELECT 1',
    'SHOW ALL TABLES',
    'SHOW DATABASES',
    "FROM read_blob('catalog.json')",
    "FROM 'private.csv'",
    'FROM private.csv',
    "DESCRIBE 'private.csv'",
    'FROM meta.streams',
    'FROM data.e2',
    'FROM catalog.main.stream_s',
    'FROM pg_settings',
    'FROM duckdb_databases()',
    "FROM query('SELECT 1')",
    'SELECT (FROM enable_logging())',
    "SELECT system.main.CURRENT_SETTING('temp_directory')",
    "SELECT ('temp_directory').current_setting()",
    "SELECT nextval('meta.ids')",
    "SELECT setval('meta.ids', 1)",
    'SELECT datagate_event_body(1, 1)',
    'SELECT sleep_ms(10)',
    'WITH pg_settings AS (FROM pg_settings) FROM pg_settings',
    'WITH a AS (FROM pg_settings), pg_settings AS (SELECT 1) FROM a',
    'FROM (WITH pg_settings AS (SELECT 1) SELECT 1), pg_settings',
    'WITH RECURSIVE pg_settings AS (SELECT name FROM pg_settings UNION SELECT null) FROM pg_settings',
  ])('refuses %s', async (sql) => {
    expect(['sql_not_allowed', 'unknown_table']).toContain(await getErrorCode(sql));
    expect(existsSync(join(red.userDir, 'datagate/streams/default/out.csv'))).toBe(false);
  });

  it('names what is wrong with a statement', async () => {
    expect((await api.query('SELEC 1')).json.error.message).toContain('syntax error');
    expect((await api.query('SELECT nte FROM stream_s_view_v')).json.error.message).toContain('"note"');
  });
});

describe('limits', () => {
  it('stops long queries, and stores events meanwhile', async () => {
    const tight = client(red, 'tight');
    await tight.create('t');
    const slow = Array.from({ length: 5 }, () =>
      getErrorCode('SELECT sum(hash(i)) FROM range(1e12::BIGINT) t(i)', [], tight),
    );
    await tight.send('t', 'during');
    expect(await Promise.all(slow)).toEqual(Array(5).fill('query_timeout'));
    expect(await getErrorCode('FROM range(1e12::BIGINT)', [], tight)).toBe('query_timeout');
    expect(await tight.values('FROM stream_t')).toEqual(['during']);
  });

  it('reports a query that runs out of memory', async () => {
    const sql = "SELECT list(repeat('x', 100000) || i) FROM range(10000) t(i)";
    const { error } = (await client(red, 'tiny').query(sql)).json;
    expect(error).toMatchObject({
      code: 'query_out_of_memory',
      message: expect.stringContaining('memoryMegabytes'),
    });
  });

  it('caps memory even where DuckDB does not count it, and carries on', async () => {
    const tight = client(red, 'tight');
    await tight.fill('m', ['kept']);
    const { error } = (await tight.query('SELECT len(range(100000000))')).json;
    expect(error.message).toMatch(/memoryMegabytes|queryTimeoutSeconds/);
    expect(await tight.values('FROM stream_m')).toEqual(['kept']);
  });
});
