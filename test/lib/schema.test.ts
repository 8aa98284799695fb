import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { GatewayError } from '../../nodes/lib/errors';
import { parseJson } from '../../nodes/lib/json/parse';
import { createConverter, createRowConverter } from '../../nodes/lib/schema/convert';
import { inferFields } from '../../nodes/lib/schema/infer';
import { parseSchema, parseType } from '../../nodes/lib/schema/parse';
import { formatSchema, formatType } from '../../nodes/lib/schema/types';
import { createRowWriter } from '../../nodes/lib/schema/write';

const convert = (type, json, options?) =>
  createConverter(parseType(type), options)(parseJson(json, { trailingZeros: true }));

test('a field name is never evaluated as code', async () => {
  const name = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('"]});throw 1//', '\\', '\u2028', '${1}', '7', '__proto__', 'toString'),
  );
  await fc.assert(
    fc.property(fc.uniqueArray(name), (names) => {
      const fields = names.map((each) => ({ name: each, type: parseType('int') }));
      const row = Object.fromEntries(names.map((each, at) => [each, at]));
      expect(Object.entries(createRowConverter(fields)(row))).toEqual(Object.entries(row));
      expect(Object.values(createRowConverter(fields)({}))).toEqual(names.map(() => null));
    }),
    { seed: 1 },
  );
});

describe('schemas', () => {
  test.each([
    ['java.lang.Long', 'bigint'],
    ['java.util.Map<java.lang.String,java.lang.Byte>', 'map<string,tinyint>'],
    ['java.util.List', 'array<json>'],
    ['optional<list<uint64>>', 'array<uint64>'],
    ['tuple<int32 a, rstring b>', 'record<a int, b string>'],
    ['record<x:int,y:double not null>', 'record<x int, y double not null>'],
    ['DECIMAL(38, 18)', 'decimal(38,18)'],
  ])('reads %s as %s', (alias, canonical) => {
    expect(formatType(parseType(alias))).toBe(canonical);
  });

  test('reads an object of types, with or without its wrapper', () => {
    const fields = { id: 'long', row: { N: 'string' }, rows: [{ v: 'int' }] };
    const text = 'id bigint, row record<N string>, rows array<record<v int>>';
    for (const schema of [fields, { fields }, JSON.stringify(fields)])
      expect(formatSchema(parseSchema(schema))).toBe(text);
  });

  test.each([
    ['a int, a int', /"a" twice/],
    ['a integr', /"integr" is not a type/],
    ['a', /Expected a type after "a"/],
    ['a array<int', /Expected ">"/],
    ['a decimal(2,5)', /s from 0 to p/],
    [`a ${'array<'.repeat(100_000)}`, /64 levels/],
  ])('reports the error in case %#', (text, message) => {
    expect(() => parseSchema(text)).toThrow(message);
  });

  const type = fc.letrec<{ any: string }>((tie) => ({
    any: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom('int', 'uint8', 'string not null', 'decimal(9,2)', 'timestamp', 'enum{a,b}'),
      tie('any').map((item) => `array<${item}>`),
      fc.tuple(tie('any'), tie('any')).map(([a, b]) => `record<a ${a}, b map<int,${b}>>`),
    ),
  })).any;

  test('any fields round-trip through schema text', async () => {
    const fields = fc.uniqueArray(
      fc.record({ name: fc.string({ minLength: 1 }), type: type.map(parseType) }),
      {
        minLength: 1,
        selector: ({ name }) => name,
      },
    );
    await fc.assert(
      fc.property(fields, (each) => {
        expect(parseSchema(formatSchema(each))).toEqual(each);
      }),
      { seed: 2, numRuns: 500 },
    );
  });

  test('any text yields fields or a clear error', async () => {
    const tokens = fc.constantFrom(
      ...'a int map tuple enum decimal not null < > ( ) { } , : ` " 5'.split(' '),
    );
    await fc.assert(
      fc.property(fc.array(tokens), (parts) => {
        try {
          return parseSchema(parts.join(' ')).length > 0;
        } catch (error) {
          return error instanceof GatewayError;
        }
      }),
      { seed: 3, numRuns: 3000 },
    );
  });

  test('infers types that accept every sample', () => {
    const samples = parseJson(
      '[{"v":1,"t":"2024-01-01T00:00:00Z","n":null},{"v":2.5,"id":9007199254740993,"m":[1,"a"]}]',
    );
    expect(formatSchema(inferFields(samples))).toBe(
      'v double, t timestamp, n json, id bigint, m array<json>',
    );
  });

  test('infers from samples that each add a new key, in linear time', () => {
    const samples = Array.from({ length: 100_000 }, (_, index) => ({ [`k${index}`]: index }));
    expect(inferFields(samples)).toHaveLength(100_000);
  });
});

describe('values', () => {
  test.each([
    ['int', '" 17 "', 17],
    ['int', '1.0', 1],
    ['int', '1e3', 1000],
    ['long', '9007199254740993', '9007199254740993'],
    ['long', '"-9223372036854775808"', '-9223372036854775808'],
    ['uint64', '18446744073709551615', '18446744073709551615'],
    ['string', '8.95', '8.95'],
    ['string', '{"a":9007199254740993}', '{"a":9007199254740993}'],
    ['boolean', '"TRUE"', true],
    ['float', '8.95', 8.95],
    ['double', '"NaN"', NaN],
    ['decimal(19,2)', '12345678901234567.89', '12345678901234567.89'],
    ['decimal(5,2)', '12.500', '12.50'],
    ['decimal', '"-1.5e-3"', '-0.0015'],
    ['bytes', '"Q3NrVnQ="', Buffer.from('CskVt')],
    ['date', '"2024年03月09日"', '2024-03-09'],
    ['date', '"31/12/2024"', '2024-12-31'],
    ['date', '"1.2.2024"', '2024-02-01'],
    ['date', '"March 9, 2024"', '2024-03-09'],
    ['time', '"12:05 AM"', '00:05:00'],
    ['timestamp', '"2024/02/29 10:05:00.123456789"', '2024-02-29T10:05:00.123456789'],
    ['timestamp', '"20240309100500"', '2024-03-09T10:05:00'],
    ['timestamp', '"17/May/2015:10:05:03 -0700"', '2015-05-17T10:05:03-07:00'],
    ['map<int,long>', '{"01":"5"}', { 1: 5 }],
    ['record<a int, b string>', '[1]', { a: 1, b: null }],
    ['union<int,string>', '"17"', '17'],
  ])('%s accepts %s', (type, json, value) => {
    expect(convert(type, json)).toEqual(value);
  });

  test.each([
    ['int', '1.9', /has a fraction/],
    ['int', '""', /does not fit type int/],
    ['tinyint', '128', /-128 to 127/],
    ['long', '9223372036854775808', /the range is/],
    ['long', '1e999999999', /out of range/],
    ['boolean', '"maybe"', /"maybe"/],
    ['float', '1e39', /out of range/],
    ['double', '1e400', /out of range/],
    ['double', '"0x10"', /double/],
    ['decimal(4,2)', '1.005', /2 decimal places/],
    ['decimal(4,2)', '100', /2 digits before/],
    ['bytes', '"not base64!"', /Base64/],
    ['date', '"2023-02-29"', /no such date/],
    ['date', '"01/02/2024"', /day or the month/],
    ['timestamp', '1700000000', /ISO 8601/],
    ['array<int>', '5', /array<int>/],
    ['string not null', 'null', /not null/],
    [
      'record<a array<record<b int>>>',
      '{"a":[{"b":1},{"b":"x"}]}',
      /Field "a\[1\]\.b": "x" does not fit type int/,
    ],
  ])('%s rejects %s', (type, json, message) => {
    expect(() => convert(type, json)).toThrow(message);
  });

  test('rejects a large integer that arrives as a double', () => {
    expect(() => createConverter(parseType('long'))(2 ** 53)).toThrow(/rounded already/);
  });

  test('strict conversion keeps text and numbers apart', () => {
    expect(() => convert('int', '"17"', { strict: true })).toThrow(/does not fit/);
    expect(() => convert('string', '17', { strict: true })).toThrow(/does not fit/);
  });

  test('a row is a copy, written with bare digits, whatever its fields are called', () => {
    const fields = parseSchema('__proto__ long, constructor string, p array<decimal>');
    const source = parseJson('{"__proto__":9007199254740993,"p":["1.10"],"extra":1}');
    const row = createRowConverter(fields)(source);
    source.p.push('2');
    expect(createRowWriter(fields)(row)).toBe('{"__proto__":9007199254740993,"constructor":null,"p":[1.10]}');
  });
});

test.each([
  ['tuple<rstring jsonString>', 'jsonString string'],
  ['rstring jsonString', 'jsonString string'],
  ['rstring time', 'time string'],
  ['timestamp t,list<int32> n,tuple<float64 x> p', 't timestamp, n array<int>, p record<x double>'],
  ['boolean boolean, int32 long', 'boolean boolean, int32 bigint'],
])('parses the SPL schema %s', (text, expected) => {
  expect(formatSchema(parseSchema(text))).toBe(expected);
});
