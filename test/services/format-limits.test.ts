import { deflateRawSync } from 'node:zlib';
import avsc from 'avsc';
import { expect, it } from 'vitest';
import { parseEvents, parseFile, splitEvents } from '../stream-view-format/formats/support';

const MB = 2 ** 20;
const runRecipe = (recipe, event) =>
  parseEvents({ name: 'wrangler', schema: 'body string', settings: { recipe } }, [event]);

it('accepts a grok pattern of 50,000 characters, counted after expansion', () => {
  const parseWithGrok = (pattern, patterns, line) =>
    parseEvents({ name: 'grok', settings: { pattern, patterns } }, [line]);
  const words = Array.from({ length: 499 }, (_, n) => String(n).padEnd(99, 'x'));
  const long = `LONG ${words.join('|')}`;
  expect(parseWithGrok('%{LONG:v}', long, words[498]).rows).toEqual([{ v: words[498] }]);
  const doublings = Array.from({ length: 40 }, (_, n) => `P${n + 1} %{P${n}}%{P${n}}`);
  expect(() => parseWithGrok('%{LONG}%{LONG:v}', long, '')).toThrow('50,000 characters');
  expect(() => parseWithGrok('%{P40:v}', ['P0 a', ...doublings].join('\n'), '')).toThrow('50,000 characters');
});

it('lets a recipe make 100,000 rows of one event', () => {
  const splitIntoRows = (count) => runRecipe("split-to-rows :body ','", Array(count).fill('a').join());
  expect(splitIntoRows(100_000).rows).toHaveLength(100_000);
  expect(splitIntoRows(100_001)).toEqual({ rows: [], errors: [expect.stringContaining('100,000 rows')] });
});

it('accepts an expression of 4,000 characters, however it is nested', () => {
  const evaluate = (expression) => runRecipe(`set-column :body exp:{${expression}}`, 'x');
  expect(evaluate(`'${'a'.repeat(3998)}'`).rows).toEqual([{ body: 'a'.repeat(3998) }]);
  expect(evaluate(`1${'+1'.repeat(1999)}`).rows).toEqual([{ body: '2000' }]);
  expect(evaluate(`${'('.repeat(500)}1${')'.repeat(500)}`).rows).toEqual([{ body: '1' }]);
  expect(() => evaluate(`'${'a'.repeat(3999)}'`)).toThrow('4,000 characters');
});

it('skips 20 title rows, and reports a table below more', () => {
  const parseBelowTitles = (titleCount) =>
    parseFile(
      { name: 'csv', schema: 'id int, name string, n int' },
      `${'A title\n'.repeat(titleCount)}id,name,n\n${'1,a,2\n'.repeat(500)}`,
    );
  expect(parseBelowTitles(20)).toEqual({ rows: Array(500).fill({ id: 1, name: 'a', n: 2 }), errors: [] });
  expect(parseBelowTitles(21).errors).not.toEqual([]);
});

it.each([
  ['null', (block) => block],
  ['deflate', deflateRawSync],
])('accepts an Avro block of 16 MB with the codec %s', (codec, compress) => {
  const encode = (schema, value) => avsc.Type.forSchema(schema).toBuffer(value);
  const schema = { type: 'record', name: 'r', fields: [{ name: 'a', type: 'string' }] };
  const metadata = { 'avro.schema': Buffer.from(JSON.stringify(schema)), 'avro.codec': Buffer.from(codec) };
  const [sync, record] = [Buffer.alloc(16, 7), encode(schema, { a: 'x'.repeat(MB - 100) })];
  const countEvents = (count) => {
    const file = Buffer.concat([
      Buffer.from('Obj\x01'),
      encode({ type: 'map', values: 'bytes' }, metadata),
      sync,
      encode('long', count),
      encode('bytes', compress(Buffer.concat(Array(count).fill(record)))),
      sync,
    ]);
    return splitEvents(file, 'avro/binary', MB).length;
  };
  expect(countEvents(16)).toBe(16);
  expect(() => countEvents(17)).toThrow(/larger than (16 MB|16777216 bytes)/);
});
