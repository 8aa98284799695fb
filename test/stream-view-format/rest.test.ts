import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { client } from './support';

let red, api;
beforeAll(async () => {
  red = await startNodeRed({
    flow: [
      {
        id: 'owner',
        type: 'stream-view-format',
        stream: 'owned',
        view: 'v',
        format: 'csv',
        schema: 'a int',
        ttlSeconds: 900,
      },
    ],
  });
  api = client(red);
});
afterAll(() => red.stop());

const getStatus = async (...request) => (await api.call(...request)).status;

describe('streams', () => {
  it('creates, describes, lists and deletes a stream', async () => {
    await api.create('life', { description: 'First', ttl: 60 });
    await api.create('life', { description: 'Second' });
    await api.call('PUT', '/streams/life/properties', { json: { 'notification.threshold.mb': 5 } });
    expect((await api.call('GET', '/streams/life')).json).toMatchObject({
      ttl: 60,
      description: 'First',
      'notification.threshold.mb': 5,
      format: { name: 'text' },
    });
    await api.view('life', 'v', 'csv');
    expect((await api.call('GET', '/streams')).json.map(({ name }) => name)).toContain('life');
    expect(await getStatus('DELETE', '/streams/life')).toBe(200);
    expect(await getStatus('GET', '/streams/life')).toBe(404);
    expect((await api.query('FROM stream_life_view_v')).json.error.code).toBe('unknown_table');
  });

  it('accepts the properties that it returned', async () => {
    await api.create('echo');
    const { text } = await api.call('GET', '/streams/echo');
    expect(text).toContain('"ttl":9223372036854775,');
    expect(await getStatus('PUT', '/streams/echo/properties', { json: text })).toBe(200);
    expect((await api.call('GET', '/streams/echo')).text).toBe(text);
  });

  it.each([
    ['PUT', '/streams/a.b', undefined, 400],
    ['PUT', '/streams/OWNED', undefined, 409],
    ['POST', '/streams/none', {}, 404],
    ['POST', '/streams/none/truncate', undefined, 404],
    ['PUT', '/streams/owned/properties', { ttl: -1 }, 400],
    ['PUT', '/streams/owned/properties', { tll: 1 }, 400],
    ['PUT', '/streams/owned/properties', { format: { name: 'nope' } }, 400],
    ['PUT', '/streams/owned/properties', { ttl: 5 }, 409],
    ['GET', '/streams/owned/events?start=5&end=5', undefined, 400],
    ['GET', '/streams/owned/events?limit=0', undefined, 400],
    ['GET', '/streams/owned/events', undefined, 204],
    ['PUT', '/streams/owned/views/w', undefined, 400],
    ['PUT', '/streams/owned/views/w', '{"format"', 400],
    ['PUT', '/streams/owned/views/w', { format: { name: 'json', schema: 'r record<a:int,A:int>' } }, 400],
    ['PUT', '/streams/owned/views/w!', { format: { name: 'csv' } }, 400],
    ['PUT', '/streams/owned/views/v', { format: { name: 'csv' } }, 409],
    ['DELETE', '/streams/owned/views/v', undefined, 409],
    ['DELETE', '/streams/owned/views/w', undefined, 404],
    ['DELETE', '/streams/owned', undefined, 409],
  ])('responds to %s %s %j with %i', async (method, path, json, status) => {
    expect(await getStatus(method, path, { json })).toBe(status);
  });

  it.each([
    [{ tll: 1 }, 'property "tll" is unknown'],
    [{ description: 5 }, 'property "description" must be string'],
    [{ ttl: 1.5 }, 'property "ttl" must be integer'],
    [{ format: { nmae: 'csv' } }, 'property "format.nmae" is unknown'],
    [[], 'the document must be object, not array'],
  ])('names the invalid property of %j', async (json, message) => {
    expect((await api.call('PUT', '/streams/owned/properties', { json })).json.error.message).toContain(
      message,
    );
  });

  it('deletes nothing when a destructive request has an unknown parameter', async () => {
    await api.fill('guarded', ['1']);
    await api.view('guarded', 'v', 'csv', 'n int');
    for (const [method, path, json] of [
      ['POST', '/truncate?end=1'],
      ['POST', '/truncate', { end: 1 }],
      ['DELETE', '?end=1'],
      ['DELETE', '', { end: 1 }],
      ['DELETE', '/views/v?end=1'],
      ['DELETE', '/views/v', { end: 1 }],
      ['PUT', '/views/v?end=1', { format: { name: 'text' } }],
      ['PUT', '/properties?end=1', { ttl: 0 }],
    ] as any) {
      const response = await api.call(method, `/streams/guarded${path}`, { json });
      expect([response.status, response.json.error.message]).toEqual([400, expect.stringContaining('"end"')]);
    }
    expect(await api.rows('FROM stream_guarded_view_v')).toEqual([{ n: 1 }]);
  });

  it('reads events back with their time, headers and exact bytes', async () => {
    const before = Date.now();
    await api.fill('raw', ['', Buffer.from([0xff, 0x41, 0]), 'a\0\x1e\x1fé\x1es']);
    await api.send('raw', 'last', { 'raw.Unit': 'kPa', 'raw.__proto__': 'x', other: 'no' });
    const events = (await api.call('GET', '/streams/raw/events')).json;
    expect(events.map(({ body }) => body)).toEqual(['', '\\xFFA\\x00', 'a\\x00\\x1E\\x1Fé\\x1Es', 'last']);
    expect(Object.entries(events[3].headers)).toEqual([
      ['Unit', 'kPa'],
      ['__proto__', 'x'],
    ]);
    expect(events[0].timestamp).toBeGreaterThanOrEqual(before);
    expect((await api.call('GET', '/streams/raw/events?order=desc&limit=1')).json).toEqual([events[3]]);
    expect(await getStatus('GET', `/streams/raw/events?end=${events[0].timestamp}`)).toBe(204);
    await api.view('raw', 'bytes', 'text', 'b bytes');
    expect(await api.values('SELECT hex(b) FROM stream_raw_view_bytes LIMIT 3')).toEqual([
      '',
      'FF4100',
      '61001E1FC3A91E73',
    ]);
    expect(await api.values(`SELECT _headers['Unit'] FROM events.stream_raw WHERE _seq = 4`)).toEqual([
      'kPa',
    ]);
  });

  it('stores concurrent events once each', async () => {
    await api.create('many');
    const sent = Array.from({ length: 200 }, (_, n) =>
      api.call('POST', `/streams/many${n % 2 ? '/async' : ''}`, { body: `${n}` }),
    );
    expect((await Promise.all(sent)).slice(0, 2).map(({ status }) => status)).toEqual([200, 202]);
    expect(await api.rows('SELECT count(DISTINCT body) n, max(_seq) m FROM events.stream_many')).toEqual([
      { n: 200, m: 200 },
    ]);
  });

  it('stores a large compressed batch in order', async () => {
    await api.create('big');
    await api.view('big', 'n', 'csv', 'n long, word string');
    const body = gzipSync(Array.from({ length: 150_000 }, (_, n) => `${n},señal ${n}\r\n`).join(''));
    const headers = { 'content-type': 'text/csv', 'content-encoding': 'gzip' };
    expect((await api.call('POST', '/streams/big/batch', { body, headers })).json).toEqual({
      events: 150_000,
    });
    const rows = await api.rows('FROM stream_big_view_n');
    expect(rows).toHaveLength(150_000);
    expect(rows.findIndex(({ n, word }, index) => n !== index || word !== `señal ${index}`)).toBe(-1);
  });

  it('stores nothing of a batch that fails late', async () => {
    await api.create('atomic');
    const body = `${'a line of a log\n'.repeat(100_000)}${'x'.repeat(1_100_000)}\n`;
    await expect(api.upload('atomic', body)).rejects.toThrow(/^413/);
    await expect(api.upload('atomic', 'x', 'image/png')).rejects.toThrow(/^406/);
    await expect(api.send('atomic', 'x'.repeat(1_100_000))).rejects.toThrow(/^413/);
    await api.send('atomic', 'one');
    expect(await api.rows('SELECT _seq, body FROM events.stream_atomic')).toEqual([{ _seq: 1, body: 'one' }]);
  });

  it('never reuses a sequence number after a truncate', async () => {
    await api.fill('cut', ['1', 'x']);
    await api.view('cut', 'v', 'csv', 'n int');
    expect((await api.query('FROM stream_cut_view_v')).json.warnings).toHaveLength(1);
    await api.call('POST', '/streams/cut/truncate');
    await api.send('cut', '3');
    const { rows, warnings } = (await api.query('SELECT _seq, n FROM events.stream_cut_view_v')).json;
    expect([rows, warnings]).toEqual([[{ _seq: 3, n: 3 }], []]);
  });

  it('drops events from the stream and its views once they expire', async () => {
    await api.fill('brief', ['1']);
    await api.view('brief', 'v', 'csv', 'n int');
    expect(await api.values('FROM stream_brief_view_v')).toEqual([1]);
    await api.call('PUT', '/streams/brief/properties', { json: { ttl: 1 } });
    await expect.poll(() => api.values('FROM stream_brief_view_v'), { timeout: 10_000 }).toEqual([]);
    await api.call('PUT', '/streams/brief/properties', { json: { ttl: 1000 } });
    await api.send('brief', '2');
    expect(await api.values('FROM stream_brief')).toEqual(['2']);
  });
});

describe('queries', () => {
  const sendGet = (parameters) => api.call('GET', `/query?${new URLSearchParams(parameters).toString()}`);

  it('runs by GET, with exact parameters', async () => {
    const { text } = await sendGet({ query: 'SELECT $1 AS n, $2 AS s', params: '[9007199254740993,"a&b"]' });
    expect(text).toContain('"rows":[{"n":9007199254740993,"s":"a&b"}]');
  });

  it.each([
    [{}, 'invalid_input'],
    [{ query: 'SELECT $1', params: '[' }, 'malformed_json'],
    [{ query: 'SELECT 1', escapeFormulas: 'no' }, 'invalid_input'],
    [{ query: 'DROP TABLE t' }, 'sql_not_allowed'],
  ])('rejects the GET parameters %j', async (parameters, code) => {
    expect((await sendGet(parameters)).json.error.code).toBe(code);
  });

  it('escapes formulas in CSV unless escapeFormulas is false', async () => {
    const request = { query: `SELECT '+34 600 111' AS "@phone"`, format: 'csv' };
    expect((await sendGet(request)).text).toBe(`'@phone\r\n'+34 600 111\r\n`);
    const unescaped = '@phone\r\n+34 600 111\r\n';
    expect((await sendGet({ ...request, escapeFormulas: 'false' })).text).toBe(unescaped);
    expect((await api.call('POST', '/query', { json: { ...request, escapeFormulas: false } })).text).toBe(
      unescaped,
    );
  });
});

describe('the bare name of a view', () => {
  beforeAll(async () => {
    await api.fill('bare', ['1']);
    await api.view('bare', 'My-View', 'csv', 'n int');
  });

  it.each([
    'select * from my_view',
    `SELECT 1 AS "é😀" FROM "My-View" WHERE "My-View".n = 1`,
    'SELECT a.n FROM my_view a JOIN MY_VIEW ON a.n = my_view.n',
    'SELECT n FROM events.my_view WHERE _seq IN (FROM my_view)',
    'WITH my_view AS (SELECT n + 1 AS n FROM my_view) SELECT n - 1 FROM my_view',
    'SELECT count(*) FROM (DESCRIBE my_view)',
  ])('is a table in %s', async (sql) => {
    expect(await api.values(sql)).toEqual([1]);
  });

  it('is an error that lists the full names while it is ambiguous', async () => {
    await api.create('twin');
    await api.view('twin', 'my_view', 'csv', 'n int');
    expect((await api.query('FROM my_view')).json.error).toMatchObject({
      code: 'unknown_table',
      message: expect.stringContaining('stream_bare_view_my_view, stream_twin_view_my_view'),
    });
    await api.call('DELETE', '/streams/twin');
    expect(await api.values('FROM my_view')).toEqual([1]);
  });
});

describe('views', () => {
  it("runs the original's sample", async () => {
    await api.fill('stream1', ['a,b,c', 'd,e,f']);
    expect(await api.rows('select * from stream_stream1')).toEqual([{ body: 'a,b,c' }, { body: 'd,e,f' }]);
    await api.view('stream1', 'view1', 'csv', 'ticker string, num_traded int, price double', {
      on_error: 'text',
    });
    await api.view('stream1', 'view2', 'csv', undefined, { drop: 'num_traded', on_error: 'text' });
    expect((await api.rows('select * from stream_stream1_view_view1'))[0]).toEqual({
      ticker: 'a',
      num_traded: 'b',
      price: 'c',
    });
    expect(await api.rows('select * from view2')).toEqual([
      { ticker: 'a', price: 'c' },
      { ticker: 'd', price: 'f' },
    ]);
    const listed = (await api.call('GET', '/streams/stream1/views')).json;
    expect(listed.map(Object.keys)).toEqual(Array(2).fill(['id', 'stream', 'format']));
    expect((await api.call('GET', '/views')).json).toEqual(expect.arrayContaining(listed));
  });

  it('counts and lists invalid events, and parses them again when the view is corrected', async () => {
    await api.fill('fixed', ['1', 'x', '3', '"open']);
    expect((await api.view('fixed', 'v', 'csv', 'n int')).status).toBe(201);
    const { rows, warnings } = (await api.query('FROM stream_fixed_view_v')).json;
    expect(rows).toEqual([{ n: 1 }, { n: null }, { n: 3 }]);
    expect(warnings).toMatchObject([{ table: 'stream_fixed_view_v', count: 2, unparsed: 1, partial: 1 }]);
    expect(
      await api.rows('SELECT _body, _error FROM events.stream_fixed_view_v WHERE _error IS NOT NULL'),
    ).toEqual([
      { _body: 'x', _error: expect.stringContaining('does not fit type int') },
      { _body: '"open', _error: expect.stringContaining('quote') },
    ]);
    expect((await api.call('GET', '/streams/fixed/stats')).json).toMatchObject({
      events: 4,
      views: [{ id: 'v', rows: 3, failed: 2, pending: 0 }],
    });
    expect((await api.view('fixed', 'v', 'csv', 'n string', { quotes: 'false' })).status).toBe(200);
    expect((await api.query('FROM stream_fixed_view_v')).json).toMatchObject({
      rows: { length: 4 },
      warnings: [],
    });
  });

  it('gives the default view a format, and a view a table name of its own', async () => {
    await api.fill('My-Log', ['1,2']);
    await api.call('PUT', '/streams/My-Log/properties', {
      json: { format: { name: 'csv', schema: 'a int, b int' } },
    });
    await api.call('PUT', '/streams/My-Log/views/v', {
      json: { format: { name: 'text' }, tableName: 'lines' },
    });
    expect(await api.rows('FROM Stream_My_Log, lines')).toEqual([{ a: 1, b: 2, body: '1,2' }]);
  });

  it('keeps every type and digit', async () => {
    const record =
      '{"id":9007199254740993,"d":12345678901234567890.123,"f":0.1,"ok":true,"day":"2024-02-29","bin":"/wA=",' +
      '"utc":"2024-01-01T10:00:00.25Z","local":"2024-01-01T10:00:00","at":"10:00:00+02:00",' +
      '"list":[1,null,9007199254740993],"m":{"__proto__":12345678901234567890.1},' +
      '"r":{"bin":"AFw=","j":{"n":[1e400]},"s":"null"},"j":{"n":18446744073709551617},"a\\"b":"\'","__proto__":1}';
    await api.fill('types', [record, '{"id":1}']);
    await api.view(
      'types',
      'v',
      'json',
      'id long, d decimal(30,3), f float, ok boolean, day date, bin bytes, utc timestamp, local timestamp, at time, ' +
        'list array<long>, m map<string,decimal(30,1)>, r record<bin:bytes,j:json,s:string>, j json, `a"b` string, __proto__ int',
    );
    const { text, json } = await api.query('FROM stream_types_view_v');
    expect(text).toContain(`"rows":[${record},`);
    expect(Object.values(json.rows[1]).filter((value) => value !== null)).toEqual([1]);
  });

  it('fails only the event with a value that SQL rejects', async () => {
    await api.fill('zones', ['10:00:00Z', '10:00:00+17:00', '11:00:00Z']);
    await api.view('zones', 'v', 'csv', 'at time');
    expect(await api.values('FROM stream_zones_view_v')).toEqual(['10:00:00Z', '11:00:00Z']);
    expect(await api.values('SELECT _error FROM events.stream_zones_view_v')).toEqual([
      null,
      expect.stringContaining('+17:00'),
      null,
    ]);
  });

  it('keeps any text in a cell', async () => {
    const texts = await fc.sample(
      fc.string({ unit: fc.constantFrom('😀', ...'\0\x1e\x1fesz\\"\n'.split('')) }),
      {
        seed: 7,
        numRuns: 300,
      },
    );
    const records = [...texts.map((s) => ({ s, list: [s] })), { s: null, list: null }];
    await api.create('cells');
    await api.upload(
      'cells',
      records.map((record) => JSON.stringify(record)).join('\n'),
      'application/x-ndjson',
    );
    await api.view('cells', 'v', 'json', 's string, list array<string>');
    expect(await api.rows('FROM stream_cells_view_v')).toEqual(records);
  });

  it('lists formats', async () => {
    expect((await red.request('/v3/formats')).json.map(({ name }) => name)).toContain('csv');
    expect((await red.request('/v3/formats/CLF')).json.schema.fields[0].name).toBe('remote_host');
    expect((await red.request('/v3/formats/none')).status).toBe(404);
  });
});
