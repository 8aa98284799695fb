import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { options } from '../../nodes/http-source/options';
import { PageDecoder } from '../../nodes/http-source/rows/decoder';
import { readOptions } from '../../nodes/lib/options/read';
import { createResponse } from './api';
import { createIdRows, createPageHandler, useGateway } from './support';

const gateway = useGateway({ inProcess: true });
const { read, run } = gateway;

const createDecoder = (config) =>
  new PageDecoder(readOptions(options, { url: 'http://127.0.0.1/', ...config }));
const respondWith =
  (body, contentType = 'application/octet-stream') =>
  () =>
    createResponse(200, body, { 'content-type': contentType });

describe('format csv', () => {
  const config = { format: 'csv', schema: 'id bigint, city string, level decimal(10,3)' };
  const EXPECTED = [
    { id: '9007199254740993', city: 'A Coruña', level: '1234.50' },
    { id: 2, city: 'Say "hi",\nLugo', level: null },
  ];
  const CLEAN = 'id,city,level\r\n9007199254740993,A Coruña,1234.50\r\n2,"Say ""hi"",\nLugo",\r\n';

  test.each([
    ['RFC 4180', CLEAN, {}],
    ['a byte-order mark', `\ufeff${CLEAN}`, {}],
    ['UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le'), {}],
    ['the charset option', Buffer.from(CLEAN, 'latin1'), { charset: 'windows-1252' }],
    [
      'semicolons, decimal commas and a title',
      'Levels\n\nlevel;id;city\n1.234,50;9007199254740993;A Coruña\n;2;"Say ""hi"",\nLugo"\n;;\n',
      {},
    ],
    ['tabs', 'id\tcity\tlevel\n9007199254740993\tA Coruña\t1234.50\n2\t"Say ""hi"",\nLugo"', {}],
    [
      'the delimiter option',
      'id~city~level\n9007199254740993~A Coruña~1234.50\n2~"Say ""hi"",\nLugo"~NULL',
      { delimiter: '~' },
    ],
  ])('reads a file with %s', async (_, body, overrides) => {
    const { rows, errors, requests } = await read({ ...config, ...overrides }, respondWith(body));
    expect([rows, errors, requests[0].headers.accept]).toEqual([EXPECTED, [], 'text/csv, */*;q=0.8']);
  });

  test('without a schema gives the text of each cell, under unique names', async () => {
    const { rows } = await read({ format: 'csv' }, () => ',a,a,__proto__\n007,1.50,,x');
    expect(JSON.stringify(rows)).toBe('[{"column_1":"007","a":"1.50","a_3":"","__proto__":"x"}]');
  });

  test.each([
    [{ type: 'page' }, 4],
    [{ type: 'page', batchSize: 10 }, 3],
    [{ type: 'offset' }, 4],
    [{ type: 'cursor', field: 'offset', cursorPath: '$[-1].id' }, 4],
  ])('is paged by %j, and a page that is only a header is empty', async (paging, pages) => {
    const { rows, end } = await read({ format: 'csv', schema: 'id int', paging }, ({ query }) => {
      const offset = query.page ? (query.page - 1) * 10 : Number(query.offset ?? 0);
      return [
        'id,name',
        ...createIdRows(offset + 1, Math.min(offset + 10, 25)).map(({ id }) => `${id},x`),
      ].join('\n');
    });
    expect([rows, end]).toEqual([createIdRows(1, 25), { complete: true, rows: 25, rejected: 0, pages }]);
  });

  test('reads an ambiguous number with the decimal separator of an earlier page, or of the option', async () => {
    const pages = ['id;n\n1;1,5', 'id;n\n2;1.250', 'id;n'];
    const schema = 'n double';
    expect(
      (await read({ format: 'csv', schema, paging: { type: 'page' } }, ({ query }) => pages[query.page - 1]))
        .rows,
    ).toEqual([{ n: 1.5 }, { n: 1250 }]);
    expect((await read({ format: 'csv', schema }, () => 'id;n\n1;1,250')).errors[0]).toMatch(
      /"n".*set decimal/,
    );
    expect((await read({ format: 'csv', schema, decimal: ',' }, () => 'id;n\n1;1,250')).rows).toEqual([
      { n: 1.25 },
    ]);
  });

  test('sends a malformed line to Catch, and continues', async () => {
    const { rows, caught, end } = await read(
      { format: 'csv' },
      () => 'a,b,c\n1,2,3\n4,5,6,7\n8,"9,10\n11,12,13\n',
    );
    expect([rows.map(({ a }) => a), caught.map(({ payload }) => payload), end.rejected]).toEqual([
      ['1', '11'],
      ['4,5,6,7', '8,"9,10'],
      2,
    ]);
  });

  test.each([
    ['<html><body>busy</body></html>', /not CSV/],
    ['{"error":"busy"}', /not CSV/],
    ['Rate limit exceeded', /not the header row/],
    ['2,b\n3,c', /not the header row/],
    [Buffer.from('id,name\n2,é', 'latin1'), /set the charset option/],
  ])('fails if page 2 is %s', async (body, cause) => {
    const { end, errors } = await read({ format: 'csv', paging: { type: 'page' } }, ({ query }) =>
      query.page === '1' ? 'id,name\n1,a' : body,
    );
    expect([end.complete, errors]).toEqual([false, [expect.stringMatching(cause)]]);
  });

  test("fails if the header row has none of the schema's fields", async () => {
    expect((await read(config, () => 'a,b\n1,2')).errors[0]).toMatch(/none of the schema's fields/);
  });

  test('is incremental, and sends only the rejected row after a schema change', async () => {
    const incremental = { name: 'csv', field: 'id' };
    const handler = () => 'id;n;m\n9;x;1\n10;1,5;\n';
    expect(
      (await read({ format: 'csv', schema: 'id int, n double, m int', incremental }, handler)).rows,
    ).toHaveLength(1);
    expect(
      (await read({ format: 'csv', schema: 'id int, n string, m int', incremental }, handler)).rows,
    ).toEqual([{ id: 9, n: 'x', m: 1 }]);
  });

  test('returns any quoted cells unchanged', async () => {
    const cell = fc.string({ unit: fc.constantFrom('a', '1', ',', ';', '"', '\n', '\r\n', ' ', '\t', 'é') });
    const quote = (text) => `"${text.replaceAll('"', '""')}"`;
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.record({ a: cell, b: cell, c: cell }, { noNullPrototype: true })),
        async (rows) => {
          const text = ['a,b,c', ...rows.map(({ a, b, c }) => [a, b, c].map(quote).join(','))].join('\r\n');
          expect((await createDecoder({ format: 'csv' }).decode(text)).records).toEqual(rows);
        },
      ),
      { seed: 1, numRuns: 300 },
    );
  });

  test('reads records that span the slices of a large page', async () => {
    const rows = createIdRows(1, 30_000).map(({ id }) => ({
      id: String(id),
      note: id === 9 ? 'x\n'.repeat(300_000) : `a\r\n${id}`,
    }));
    const text = ['id,note', ...rows.map(({ id, note }) => `${id},"${note}"`)].join('\r\n');
    expect(JSON.stringify((await createDecoder({ format: 'csv' }).decode(text)).records)).toBe(
      JSON.stringify(rows),
    );
  });
});

describe('format xml', () => {
  const toXml = (rows, extra = '') =>
    `<?xml version="1.0"?>\n<result>\n${extra}<items>\n${rows.map(({ id }) => `<item><id>${id}</id></item>`).join('\n')}</items></result>`;
  const config = { format: 'xml', contentField: '$.result.items.item', schema: 'id int' };

  test('gives the document as objects', async () => {
    const xml = `<a xmlns:x="u" n="1"><!-- c --><b>1 &amp; <![CDATA[<2>]]></b><b unit="m">&#233;</b><x:c/><__proto__>p</__proto__></a>`;
    const { rows } = await read({ format: 'xml' }, () => xml);
    expect(JSON.stringify(rows)).toBe(
      '[{"a":{"@xmlns:x":"u","@n":"1","b":["1 & <2>",{"@unit":"m","#text":"é"}],"x:c":null,"__proto__":"p"}}]',
    );
  });

  test('converts by the schema, whether an element has attributes or is repeated', async () => {
    const xml = `<r><s id="9007199254740993"><level unit="m"> 1.50 </level><tag>a</tag></s><s id="2"><level/><tag>a</tag><tag>b</tag></s></r>`;
    const schema = '`@id` bigint, level decimal(5,2), tag array<string>';
    expect((await read({ format: 'xml', contentField: '$.r.s', schema }, () => xml)).rows).toEqual([
      { '@id': '9007199254740993', level: '1.50', tag: ['a'] },
      { '@id': 2, level: null, tag: ['a', 'b'] },
    ]);
  });

  test.each([
    { contentField: '$.result.items.item' },
    { contentField: '$.result.items.item[*]' },
    { contentField: '$.result.items.item[?(@.id)]' },
    { contentField: '$..item' },
    { jsonField: { id: '$.result.items.item[*].id' } },
  ])('with %j reads pages of several rows, one row and none', async (paths) => {
    const { rows, end } = await read(
      { format: 'xml', schema: 'id int', paging: { type: 'page' }, ...paths },
      (request) => toXml(createPageHandler(5, 2)(request)),
    );
    expect([rows, end]).toEqual([createIdRows(1, 5), { complete: true, rows: 5, rejected: 0, pages: 4 }]);
  });

  test('follows a cursor in the document', async () => {
    const paging = { type: 'cursor', cursorPath: '$.result.token' };
    const { rows, end } = await read({ ...config, paging }, ({ query }) =>
      query.cursor === 'b' ? toXml([{ id: 2 }], '<token/>') : toXml([{ id: 1 }], '<token>b</token>'),
    );
    expect([rows, end.complete]).toEqual([createIdRows(1, 2), true]);
  });

  test('reads the encoding that the declaration names', async () => {
    const body = Buffer.from('<?xml version="1.0" encoding="ISO-8859-1"?><a>Málaga</a>', 'latin1');
    expect((await read({ format: 'xml' }, respondWith(body, 'text/xml'))).rows).toEqual([{ a: 'Málaga' }]);
  });

  test.each([
    ['is truncated', '<result><items><item><id>1</id></item>', /not valid XML/],
    ['is JSON', '{"error":"busy"}', /not valid XML at line 1/],
    ['has another root', '<html>busy</html>', /nothing at \$.result/],
    ['reports an error', '<result><items><error>busy</error></items></result>', /nothing at/],
    [
      'has rows of another name',
      '<result><items><row><id>1</id></row><row><id>2</id></row></items></result>',
      /nothing at/,
    ],
  ])('fails if the response %s', async (_, body, cause) => {
    const { end, errors } = await read(config, () => body);
    expect([end.complete, errors]).toEqual([false, [expect.stringMatching(cause)]]);
  });

  test('neither fetches nor expands an entity of the DTD', async () => {
    const definitions = [`SYSTEM "${gateway.api.url}/entity"`, `SYSTEM "file://${__filename}"`, '"expanded"'];
    for (const definition of definitions) {
      const { rows, errors, requests } = await read(
        { format: 'xml' },
        () => `<!DOCTYPE a [<!ENTITY e ${definition}>]><a>&e;</a>`,
      );
      expect([rows, errors, requests.length]).toEqual([
        [],
        [expect.stringMatching(/not valid XML.*entity/)],
        1,
      ]);
    }
  });

  test('accepts 64 levels of nesting, and no more', async () => {
    const createHandler = (depth) => () => '<a>'.repeat(depth) + '</a>'.repeat(depth);
    expect((await read({ format: 'xml' }, createHandler(64))).end).toMatchObject({ complete: true, rows: 1 });
    expect((await read({ format: 'xml' }, createHandler(65))).errors[0]).toMatch(/more than 64 levels/);
  });
});

test.each([
  ['text/csv; charset=utf-8', 'a,b', 'csv'],
  ['application/atom+xml', '<feed/>', 'xml'],
])('format json names the format of a response of type %s', async (contentType, body, format) => {
  expect((await read({}, respondWith(body, contentType))).errors[0]).toContain(`set format to ${format}`);
});

describe('format binary', () => {
  const bytes = Buffer.from([0xff, 0xfe, 0, 32, 10]);

  test('sends parts of chunkBytes', async () => {
    const { rows } = await read(
      { format: 'binary', url: '/files/a%20b.bin?x=1', chunkBytes: 2 },
      () => bytes,
    );
    const parts = [bytes.subarray(0, 2), bytes.subarray(2, 4), bytes.subarray(4)];
    expect(rows).toEqual(parts.map((data, partIndex) => ({ data, relativePath: 'a b.bin', partIndex })));
  });

  test.each([
    ['attachment; filename="report 1.pdf"', 'report 1.pdf'],
    ["attachment; filename=x.pdf; filename*=UTF-8''a%C3%B1o.pdf", 'año.pdf'],
    ['attachment; filename="../../flows.json"', 'flows.json'],
    ['attachment; filename="..\\..\\flows.json"', 'flows.json'],
    ['attachment; filename=..', 'download'],
  ])('takes the file name from %s', async (header, relativePath) => {
    const { rows } = await read({ format: 'binary' }, () =>
      createResponse(200, bytes, { 'content-disposition': header }),
    );
    expect(rows).toEqual([{ data: bytes, relativePath, partIndex: 0 }]);
  });

  test('is paged until an empty response', async () => {
    const { rows, end } = await read({ format: 'binary', paging: { type: 'page' } }, ({ query }) =>
      query.page < 3 ? Buffer.from([query.page]) : '',
    );
    expect([rows.map(({ data }) => data[0]), end.complete]).toEqual([[1, 2], true]);
  });
});

describe('a field that the schema drops', () => {
  const getWarnings = () => gateway.red.log.match(/drops these fields.*/g) ?? [];

  test('is named once, at any depth and on any page', async () => {
    const pages = [
      [
        { id: 1, note: 'a', position: { lat: 1, alt: 2 }, free: { any: 1 } },
        { id: 2, note: 'b' },
      ],
      [{ note: 'c', id: 3, stops: [{ name: 'x' }, { name: 'y', shelter: true }] }],
      [],
    ];
    const schema = 'id int, position record<lat int>, stops array<record<name string>>, free json';
    await read({ schema, paging: { type: 'page' } }, ({ query }) => pages[query.page - 1]);
    await run();
    expect(getWarnings()).toEqual([
      expect.stringContaining(': "note", "position.alt".'),
      expect.stringContaining(': "stops.shelter".'),
    ]);
  });

  test('is named up to 100 times for an object whose keys are data', async () => {
    const record = Object.fromEntries(createIdRows(1, 101).map(({ id }) => [`key${id}`, id]));
    await read({ schema: 'id int' }, () => [{ id: 1, ...record }]);
    expect(
      getWarnings()
        .join()
        .match(/"key\d+"/g),
    ).toHaveLength(100);
  });
});
