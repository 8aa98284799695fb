import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseJson } from '../../nodes/lib/json/parse';
import { writeJson } from '../../nodes/lib/json/write';
import { createConverter } from '../../nodes/lib/schema/convert';
import { parseType } from '../../nodes/lib/schema/parse';

test.each(['decimal', 'decimal(5,2)', 'decimal(3,3)', 'decimal(4,0)', 'decimal(38,18)'])(
  '%s takes a number as it takes its text',
  async (type) => {
    const convert = createConverter(parseType(type));
    const outcome = (value) => {
      try {
        return convert(value);
      } catch {
        return 'refused';
      }
    };
    const short = fc
      .tuple(fc.integer(), fc.nat(9), fc.nat(9))
      .map(([digits, cut, places]) => Number(`${digits % 10 ** (cut + 1)}e-${places}`));
    const agrees = (number) => outcome(number) === outcome(String(number));
    await fc.assert(fc.property(fc.oneof(short, fc.double()), agrees), { seed: 1, numRuns: 2000 });
  },
);

test('each of very many exact numbers is restored at its index', () => {
  const text = `[${Array.from({ length: 50_000 }, (_, index) => `${index}.10,9007199254740991`).join(',')}]`;
  expect(writeJson(parseJson(text, { trailingZeros: true })) === text).toBe(true);
});
