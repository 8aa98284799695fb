import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { CsvTranscoder } from '../../nodes/http-tuple-view/http/csv-transcoder';
import { formatCsvLine } from '../../nodes/lib/csv/write';
import { getOwn } from '../../nodes/lib/json/objects';
import { parseJson } from '../../nodes/lib/json/parse';
import { writeJson } from '../../nodes/lib/json/write';

const NAMES = ['a', 'ab', 'é"', 'n'];

const createLineFormatter = (columns) => (json) => {
  const row: any = parseJson(json, { trailingZeros: true });
  return formatCsvLine(columns.map((name) => getOwn(row, name)));
};

test('the transcoder writes the same CSV as parsing each tuple', async () => {
  const text = fc.string({
    unit: fc.constantFrom(...'n1 ,;:"\\{}[]=+-@\t\né\u2028'.split(''), '😀', '\ud800'),
    maxLength: 4,
  });
  const scalar = fc.oneof(text, fc.double(), fc.integer(), fc.bigInt(), fc.boolean(), fc.constant(null));
  const value = fc.oneof(
    scalar,
    scalar,
    fc.array(scalar, { maxLength: 2 }),
    fc.dictionary(text, fc.array(scalar, { maxLength: 2 }), { maxKeys: 2 }),
  );
  const names = fc.oneof(fc.subarray(NAMES), fc.subarray(NAMES), fc.shuffledSubarray([...NAMES, 'other']));
  const tuple = fc
    .tuple(names, fc.array(value, { minLength: 5, maxLength: 5 }))
    .map(([keys, values]) => writeJson(Object.fromEntries(keys.map((key, index) => [key, values[index]]))));
  const property = fc.property(fc.array(tuple), fc.shuffledSubarray(NAMES), (tuples, columns) => {
    const formatLine = createLineFormatter(columns);
    const expected = Buffer.from(tuples.map(formatLine).join(''));
    expect(new CsvTranscoder(NAMES, columns, formatLine).transcode(tuples)).toBe(expected.toString());
  });
  await fc.assert(property, { seed: 3, numRuns: 500 });
});

test('the transcoder parses no ordinary tuple', () => {
  const formatLine = vi.fn();
  const tuples = ['{"a":"x, é","ab":{"v":[1]},"n":-1.50}', '{"ab":null,"n":true}'];
  const csv = new CsvTranscoder(NAMES, ['n', 'a', 'ab'], formatLine).transcode(tuples);
  expect(csv).toBe('-1.50,"x, é","{""v"":[1]}"\r\ntrue,,\r\n');
  expect(formatLine).not.toHaveBeenCalled();
});
