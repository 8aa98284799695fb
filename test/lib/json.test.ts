import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatCsvLine } from '../../nodes/lib/csv/write';
import { GatewayError } from '../../nodes/lib/errors';
import { parseJson, parseMessageJson } from '../../nodes/lib/json/parse';
import { toMessageValue } from '../../nodes/lib/json/copy';
import { writeJson } from '../../nodes/lib/json/write';

const seeded = { seed: 1, numRuns: 500 };

describe('exact JSON', () => {
  test.each([
    '9007199254740993',
    '[9007199254740992,-9007199254740993,4712806879122100224,10000000000000000]',
    '{"a":{"b":[12345678901234567.89,"9007199254740993",1e400,1E-400]}}',
    '{"__proto__":9007199254740993,"quote\\"":"\\\\","n":123456789012345678901234567890}',
  ])('writes %s back unchanged', (text) => {
    expect(writeJson(parseJson(text))).toBe(text);
  });

  test.each([
    ['9007199254740991', 9007199254740991],
    ['9007199254740993', '9007199254740993'],
    ['0.30000000000000004', 0.30000000000000004],
    ['0.10000000000000001', 0.1],
    ['1.500000000000000000000', 1.5],
    ['1e18', 1e18],
    ['12345678901234567.89', '12345678901234567.89'],
    ['1e400', '1e400'],
    ['1e-400', '1e-400'],
  ])('puts %s into a message as %o', (text, value) => {
    expect(parseMessageJson(`[${text}]`)).toEqual([value]);
    expect(toMessageValue(parseJson(text))).toEqual(value);
  });

  test('keeps trailing zeros only when asked', () => {
    expect(writeJson(parseJson('[1.50,10]', { trailingZeros: true }))).toBe('[1.50,10]');
    expect(parseJson('[1.50]')).toEqual([1.5]);
  });

  test('agrees with the native parser on any JSON', async () => {
    await fc.assert(
      fc.property(fc.json(), (text) => {
        expect(parseMessageJson(text)).toSatisfy((value) => hasSameNumbers(value, JSON.parse(text)));
      }),
      seeded,
    );
  });

  test('keeps every digit of any integer, at any position', async () => {
    await fc.assert(
      fc.property(fc.array(fc.tuple(fc.string(), fc.bigInt())), (pairs) => {
        const text = `[${pairs.map(([key, integer]) => `{${JSON.stringify(key)}:${integer}}`).join(',')}]`;
        expect(writeJson(parseJson(text))).toBe(text);
      }),
      seeded,
    );
  });

  test('accepts exactly the texts that are JSON', async () => {
    const pieces = fc.constantFrom(...'{}[]",:\\-+.e0 '.split(''), '9007199254740993', '"a"', '1');
    await fc.assert(
      fc.property(fc.array(pieces, { maxLength: 8 }), (parts) => {
        const text = parts.join('');
        if (isJson(text)) expect(() => parseJson(text)).not.toThrow();
        else expect(() => parseJson(text)).toThrow(GatewayError);
      }),
      { ...seeded, numRuns: 5000 },
    );
  });

  test('accepts 64 levels and rejects 65', () => {
    const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
    expect(writeJson(toMessageValue(parseJson(nested(64))))).toBe(nested(64));
    expect(() => parseJson(nested(65))).toThrow(/64 levels/);
    expect(parseJson(JSON.stringify('['.repeat(100)))).toHaveLength(100);
  });

  test('writes what JSON.stringify would lose or reject', () => {
    const value = {
      big: 9007199254740993n,
      bytes: Buffer.from('hi'),
      nan: NaN,
      when: new Date(0),
      gone: undefined,
    };
    expect(writeJson(value)).toBe(
      '{"big":9007199254740993,"bytes":"aGk=","nan":"NaN","when":"1970-01-01T00:00:00.000Z"}',
    );
  });

  test('names a value that is not data', () => {
    const loop: any = {};
    loop.self = loop;
    expect(() => writeJson(loop)).toThrow(/contains itself/);
    expect(() => writeJson({ a: new Map([[1, 2]]) })).toThrow(/Map has no JSON form/);
  });
});

test('CSV keeps formulas as text and numbers as numbers', () => {
  expect(formatCsvLine(['=1+1', '-5', -5, '@x', 'a,"b"', null, { a: 1 }])).toBe(
    `'=1+1,-5,-5,'@x,"a,""b""",,"{""a"":1}"\r\n`,
  );
});

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function hasSameNumbers(actual, native) {
  if (typeof native === 'number') return Number(actual) === native;
  if (typeof native !== 'object' || native === null) return actual === native;
  return (
    Object.keys(actual).length === Object.keys(native).length &&
    Object.keys(native).every((key) => hasSameNumbers(actual[key], native[key]))
  );
}
