import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { createResponse } from './api';
import { createIdRows, useGateway } from './support';

const gateway = useGateway({ inProcess: true, coreNodes: ['function'] });
const { read } = gateway;

describe('types', () => {
  test('gives every type its message form, in nested rows and arrays of rows too', async () => {
    const fields = {
      m: 'map<string, string>',
      a: 'array<int>',
      s: 'string',
      b: 'boolean',
      t: 'tinyint',
      h: 'smallint',
      i: 'int',
      l: 'bigint',
      f: 'float',
      d: 'double',
      y: 'bytes',
      day: 'date',
      c: 'decimal(38, 18)',
      ts: 'timestamp',
      at: 'time',
      n: 'null',
    };
    const record =
      '"m":{"k":1},"a":["1",2],"s":8.90,"b":"TRUE","t":-128,"h":" 7","i":1.0,"l":-9223372036854775808,"f":1.5,"d":"1e300","y":"aGk=","day":"2024/03/09","c":1.50,"ts":"2024-03-09 10:05:00.123456789","at":"10:05:00","n":3,"extra":1';
    const typed = {
      m: { k: '1' },
      a: [1, 2],
      s: '8.90',
      b: true,
      t: -128,
      h: 7,
      i: 1,
      l: '-9223372036854775808',
      f: 1.5,
      d: 1e300,
      y: Buffer.from('hi'),
      day: '2024-03-09',
      c: '1.50',
      ts: '2024-03-09T10:05:00.123456789',
      at: '10:05:00',
      n: null,
    };
    const schema = { fields: { ...fields, row: fields, rows: [fields], absent: 'int' } };
    const { rows } = await read({ schema }, () => `{${record},"row":{${record}},"rows":[{${record}}]}`);
    expect(rows).toEqual([{ ...typed, row: typed, rows: [typed], absent: null }]);
  });

  test.each([
    { contentField: '$.d', schema: 'id bigint, p decimal(19,2)' },
    { jsonField: { id: '$.d[*].id', p: '$.d[*].p' }, schema: 'id bigint, p decimal(19,2)' },
    { jsonField: { id: '$.d[*].id', p: '$.d[*].p' } },
    { contentField: '$.d.*' },
  ])('loses no digit with %j', async (config) => {
    const { rows } = await read(config, () => '{"d":[{"id":9007199254740993,"p":12345678901234567.89}]}');
    expect(JSON.stringify(rows)).toBe('[{"id":"9007199254740993","p":"12345678901234567.89"}]');
  });

  test.each(['row', 'page'])(
    'sends a row that the schema rejects to Catch, and continues (emit: %s)',
    async (emit) => {
      const { rows, end, caught } = await read(
        { schema: 'id int', emit },
        () => [{ id: 1 }, { id: 1.9 }, 'x', { id: 4 }],
        { mine: 1 },
      );
      expect(rows.flat()).toEqual([{ id: 1 }, { id: 4 }]);
      expect(end).toEqual({ complete: true, rows: 2, rejected: 2, pages: 1 });
      expect(caught.map(({ payload, mine }) => [payload, mine])).toEqual([
        [{ id: 1.9 }, 1],
        ['x', 1],
      ]);
      expect(caught[0].error.message).toMatch(/^Page 1, row 2: Field "id": 1.9 does not fit type int/);
    },
  );
});

describe('formats', () => {
  const response = '{\n  "code": 200,\n  "data": "get success",\n  "success": true\n}';
  const bookstore = {
    store: {
      book: [
        { title: 'Tides', price: 8.95 },
        { title: 'Maps', price: 12.99 },
      ],
      bicycle: { price: 19.95 },
    },
  };
  const books = [
    { title: 'Tides', price: '8.95' },
    { title: 'Maps', price: '12.99' },
  ];
  const schema = 'title string, price string';

  test.each([
    [
      'an object as one row',
      { schema: 'code int, data string, success boolean' },
      response,
      [JSON.parse(response)],
    ],
    ['text as it is', { format: 'text' }, response, [{ content: response }]],
    ['no text as no row', { format: 'text' }, '', []],
    [
      'lines of text',
      { format: 'text', multiLines: true },
      'a\r\n\r\n b\n',
      [{ content: 'a' }, { content: ' b' }],
    ],
    ['lines of JSON', { multiLines: true }, '\ufeff{"id":1}\r\n\n[{"id":2},{"id":3}]', createIdRows(1, 3)],
    ['each match of contentField', { schema, contentField: '$.store.book.*' }, bookstore, books],
    ['the elements of a matched array', { schema, contentField: '$.store.book' }, bookstore, books],
    ['the elements of an array found anywhere', { schema, contentField: '$..book' }, bookstore, books],
    [
      'columns by jsonField',
      { schema, jsonField: { title: '$.store.book[*].title', price: '$.store.book[*].price' } },
      bookstore,
      books,
    ],
    [
      'contentField ahead of jsonField',
      { schema, contentField: '$.store.book', jsonField: { title: '$.x' } },
      bookstore,
      books,
    ],
    ['arrays by position', { schema, contentField: '$.d[*]' }, { d: [['Tides', 8.95]] }, [books[0]]],
  ])('reads %s', async (_, config, body, expected) => {
    const { rows, end } = await read(config, () => body);
    expect([rows, end.complete]).toEqual([expected, true]);
  });

  test.each([
    [
      { contentField: '$.data.items' },
      { data: null, errors: [{ message: 'busy' }] },
      /an error instead of rows/,
    ],
    [{ contentField: '$..items' }, { error: 'busy' }, /an error instead of rows/],
    [{ jsonField: { id: '$.data[*].id' } }, { data: null, error: { code: 7 } }, /an error instead of rows/],
    [{ schema }, { error: 'busy' }, /an error instead of rows/],
    [{ schema }, bookstore, /set contentField to \$\.store\.book\./],
  ])('with %j, fails on %j', async (config, body, cause) => {
    const { rows, end, errors } = await read(config, () => body);
    expect([rows, end.complete, errors]).toEqual([[], false, [expect.stringMatching(cause)]]);
  });

  test.each([
    { data: null, errors: [] },
    { data: null, error: null },
    { data: [], error: 'OK' },
  ])('reads %j as an empty page', async (body) => {
    expect((await read({ contentField: '$.data' }, () => body)).end).toMatchObject({
      complete: true,
      rows: 0,
    });
  });

  test('reads the euro sign and curly quotes of windows-1252', async () => {
    const headers = { 'content-type': 'text/plain; charset=windows-1252' };
    const { rows } = await read({ format: 'text' }, () =>
      createResponse(200, Buffer.from([0x93, 0x80, 0x94]), headers),
    );
    expect(rows).toEqual([{ content: '“€”' }]);
  });

  test('names multiLines where a response has several documents', async () => {
    expect((await read({}, () => '{"id":1}\n{"id":2}')).errors[0]).toMatch(/set multiLines/);
  });

  test.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['br', brotliCompressSync],
  ])('decompresses %s, and reads the declared charset', async (encoding, compress) => {
    const headers = { 'content-encoding': encoding, 'content-type': 'application/json; charset=ISO-8859-1' };
    const { rows } = await read({}, () =>
      createResponse(200, compress(Buffer.from('{"city":"Málaga"}', 'latin1')), headers),
    );
    expect(rows).toEqual([{ city: 'Málaga' }]);
  });

  test('is sent gzip by a server whose first choice is raw deflate', async () => {
    const { rows } = await read({}, ({ headers }) =>
      headers['accept-encoding'].includes('deflate')
        ? createResponse(200, deflateRawSync('[1]'), { 'content-encoding': 'deflate' })
        : createResponse(200, gzipSync('[1]'), { 'content-encoding': 'gzip' }),
    );
    expect(rows).toEqual([1]);
  });

  test('rejects bytes that are invalid in the charset', async () => {
    expect((await read({}, () => Buffer.from('["á"]', 'latin1'))).errors[0]).toMatch(/declare the charset/);
  });
});

describe('limits', () => {
  const createPaddedBody = (bytes) => `["${'x'.repeat(bytes - 4)}"]`;

  test('accepts a response of exactly the limit', async () => {
    expect((await read({ maxReplyMegabytes: 1 }, () => createPaddedBody(2 ** 20))).end.rows).toBe(1);
  });

  test.each([
    ['declared', (_, res) => void res.writeHead(200, { 'content-length': 2 ** 30 }).write('[')],
    ['endless', (_, res) => void res.write(createPaddedBody(2 ** 20 + 1))],
    [
      'compressed',
      () => createResponse(200, gzipSync(createPaddedBody(2 ** 25)), { 'content-encoding': 'gzip' }),
    ],
  ])('rejects a larger response that is %s, without a retry', async (_, response) => {
    const { errors, requests } = await read({ maxReplyMegabytes: 1 }, response);
    expect([errors, requests.length]).toEqual([[expect.stringMatching(/larger than 1 MB/)], 1]);
  });

  test('accepts 64 levels of nesting, and no more', async () => {
    const createNestedHandler = (levels) => () => '['.repeat(levels) + ']'.repeat(levels);
    expect((await read({}, createNestedHandler(64))).end).toMatchObject({ complete: true, rows: 1 });
    expect((await read({}, createNestedHandler(65))).errors[0]).toMatch(/more than 64 levels/);
    expect((await read({}, () => '['.repeat(2 ** 20))).errors[0]).toMatch(/more than 64 levels/);
  });
});

describe('messages', () => {
  test('carry the topic, the parent and whatever else the input had', async () => {
    const input = { payload: { id: 7 }, topic: 'in', mine: { a: 1 }, punct: true };
    const { messages, endMessage } = await read({ topic: 'out' }, () => createIdRows(1, 2), input);
    const shared = { _msgid: expect.any(String), topic: 'out', parent: { id: 7 }, mine: { a: 1 } };
    expect(messages).toEqual(
      createIdRows(1, 2).map((payload) => ({ ...shared, payload, receipt: expect.any(String) })),
    );
    expect(endMessage).toEqual({
      ...shared,
      payload: expect.anything(),
      punct: true,
      startedAt: expect.closeTo(Date.now(), -5),
      partial: false,
    });
  });

  test('share nothing that a later node could change', async () => {
    const change = {
      id: 'change',
      type: 'function',
      func: 'msg.parent.seen++; msg.payload.meta.seen++; return msg;',
      outputs: 1,
      wires: [['rows']],
    };
    const config = { jsonField: { meta: '$.meta', id: '$.d[*].id' }, wires: [['change'], ['end']] };
    await gateway.deploy(config, () => ({ meta: { seen: 0 }, d: createIdRows(1, 2) }), [change]);
    const { messages } = await gateway.run({ payload: { seen: 0 } });
    expect(messages.flatMap(({ parent, payload }) => [parent.seen, payload.meta.seen])).toEqual([1, 1, 1, 1]);
  });
});
