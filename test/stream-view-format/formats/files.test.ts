import { gzipSync, zstdCompressSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { FileSplitter } from '../../../nodes/stream-view-format/formats/splitter';
import { parseEvents, parseFile, SEEDED, splitEvents } from './support';

const splitBodies = (...args) => splitEvents(...args).map(({ body }) => body.toString());

describe('splitting a file', () => {
  it('splits at CR or LF, drops blank lines and records the content type', () => {
    expect(splitBodies('a\r\n\r\nb\rc\n  \nd')).toEqual(['a', 'b', 'c', 'd']);
    expect(splitEvents('a\nb')[0].headers).toEqual({ 'content.type': 'text/plain' });
    expect(splitEvents('')).toEqual([]);
  });

  it.each([
    ['text/plain', ['say "hi', 'next line', 'bye" now']],
    ['text/plain', ['1,"a,x', '2,b,x', '3,c,x', '4,d,x', '5,e,x', '6,f,8"']],
    ['text/csv', ['1,"open,x', '2,b,x', '3,"c",x']],
    ['text/csv', ['1,8" pipe,x', '2,9" pipe,x']],
    ['text/csv', ['1,a,x', '2,"never closed,x', '3,c,x']],
    ['application/json', ['{"a":"cut', '{"a":1}', '{"a":2}']],
  ])('does not join lines at an unmatched quote in %s: %j', (type, lines) => {
    expect(splitBodies(lines.join('\n'), type)).toEqual(lines);
  });

  it('does not split a log as CSV because each line has a comma', () => {
    const line = 'h - - [03/Feb/2024:04:05:06 +0000] "GET /" 200 1 "-" "A (KHTML, like Gecko)"\n';
    expect(splitEvents(line.repeat(3))[2].headers).toEqual({ 'content.type': 'text/plain' });
  });

  it('rejects a record over 1 MB without waiting for its end, and accepts one of 1 MB', () => {
    const megabyte = 'x'.repeat(1024 * 1024);
    expect(splitEvents(`a\n${megabyte}\nb`, 'text/plain', 5000)).toHaveLength(3);
    expect(() => splitEvents(`a\n${megabyte}x\nb`)).toThrow('larger than 1 MB');
    const splitter = new FileSplitter({ contentType: 'text/plain' });
    expect(() => [1, 2, 3].forEach(() => splitter.push(Buffer.from(megabyte)))).toThrow(
      expect.objectContaining({ code: 'event_too_large' }),
    );
  });

  it('rejects a type that it cannot split', () => {
    expect(() => splitEvents('x', 'image/png')).toThrow(
      expect.objectContaining({ code: 'unsupported_media_type' }),
    );
  });

  it.each([
    ['compressed with gzip', gzipSync('a,b')],
    ['compressed with zstd', zstdCompressSync('a,b')],
    ['compressed zip archive', Buffer.from('PK\x03\x04\x14\0')],
    ['UTF-16 without a byte-order mark', Buffer.from('a,b\n1,2', 'utf16le')],
  ])('rejects a file that is %s', (reason, file) => {
    for (const type of ['text/plain', 'text/csv', 'application/json', 'avro/binary'])
      expect(() => splitEvents(file, type)).toThrow(reason);
  });

  it('returns the same events however the file is chunked', async () => {
    const filler = 'id,name,note\n' + `1,a,${'b'.repeat(1100)}\n`.repeat(60);
    const tail = fc.string({ unit: fc.constantFrom(...Array.from('a,"\n\r é')), maxLength: 60, size: 'max' });
    await fc.assert(
      fc.property(tail, fc.integer({ min: 1, max: 9 }), (text, size) => {
        const splitter = new FileSplitter({ contentType: 'text/csv' });
        const bytes = Buffer.from(text);
        const batches = splitter.push(Buffer.from(filler));
        for (let offset = 0; offset < bytes.length; offset += size)
          batches.push(...splitter.push(bytes.subarray(offset, offset + size)));
        batches.push(...splitter.end());
        const actual = batches
          .slice(2)
          .flatMap(({ bytes, spans }) =>
            spans.flatMap((start, i) => (i % 2 ? [] : [bytes.toString('utf8', start, spans[i + 1])])),
          );
        expect(actual).toEqual(
          splitEvents(filler + text, 'text/csv')
            .slice(61)
            .map(({ body }) => body.toString()),
        );
      }),
      { ...SEEDED, numRuns: 25 },
    );
  });

  it('loses nothing but blanks from any text', async () => {
    const text = fc.string({
      unit: fc.constantFrom(...Array.from('a1,;"\n\r\t é')),
      maxLength: 80,
      size: 'max',
    });
    await fc.assert(
      fc.property(text, fc.constantFrom('text/plain', 'text/csv', 'application/x-ndjson'), (file, type) => {
        expect(splitBodies(file, type).join('').replace(/\s/g, '')).toBe(file.replace(/\s/g, ''));
      }),
      SEEDED,
    );
  });
});

describe('json', () => {
  const spec = { name: 'json', schema: 'id long, note string' };

  it('keeps every digit, follows dotted names and ignores the case of keys', () => {
    const schema = 'id long, price decimal, `at.lat` double, tags array<string>';
    expect(
      parseEvents({ name: 'json', schema }, [
        '{"ID":9007199254740993,"price":1.50,"at":{"lat":4.5},"tags":["a"]}',
      ]).rows,
    ).toEqual([{ id: '9007199254740993', price: '1.50', 'at.lat': 4.5, tags: ['a'] }]);
  });

  it('keeps the whole document when there is no schema', () => {
    expect(parseEvents({ name: 'json' }, ['{"a":[1]}', '7']).rows).toEqual([
      { body: { a: [1] } },
      { body: 7 },
    ]);
  });

  it('reports what is no JSON object', () => {
    expect(parseEvents(spec, ['{"id":', '7']).errors).toEqual([
      expect.stringContaining('Malformed JSON'),
      expect.stringContaining('not an object'),
    ]);
  });

  it('reports an object that has none of the columns', () => {
    expect(parseEvents(spec, ['{"data":{"id":1}}', '{"id":1}']).errors).toEqual([
      'The record has none of the columns, only data.',
    ]);
  });

  it("reads Python's bare NaN and Infinity", () => {
    const { rows } = parseEvents({ name: 'json', schema: 'a double, b double, c string' }, [
      '{"a": NaN, "b": -Infinity, "c": "NaN"}',
    ]);
    expect(rows).toEqual([{ a: NaN, b: -Infinity, c: 'NaN' }]);
  });

  it('rejects an array that is truncated', () => {
    expect(() => splitEvents('[\n{"id":1},\n{"id":2}', 'application/json')).toThrow(
      'before its array is closed',
    );
  });

  it('reads back records as lines, as an array and as indented documents', async () => {
    const records = fc.array(
      fc.record({ id: fc.maxSafeInteger(), note: fc.string() }, { noNullPrototype: true }),
      { minLength: 1 },
    );
    const layouts = fc.constantFrom(
      (rows) => rows.map((row) => JSON.stringify(row)).join('\r\n'),
      (rows) => rows.map((row) => JSON.stringify(row, null, 2)).join('\n'),
      (rows) => JSON.stringify(rows),
      (rows) => `\ufeff${JSON.stringify(rows, null, 2)}\n`,
    );
    await fc.assert(
      fc.property(
        records,
        layouts,
        fc.constantFrom('application/json', 'application/x-ndjson', 'text/plain'),
        (rows, write, type) => {
          expect(splitEvents(write(rows), type)).toHaveLength(rows.length);
          expect(parseFile(spec, write(rows), type)).toEqual({ rows, errors: [] });
        },
      ),
      SEEDED,
    );
  });

  it('splits a large array across chunks', () => {
    const rows = Array.from({ length: 9000 }, (_, id) => ({ id, note: 'a "b" ]}\\' }));
    expect(parseEvents(spec, splitEvents(JSON.stringify(rows), 'application/json', 777)).rows).toEqual(rows);
  });
});

describe('text', () => {
  it('returns any event unchanged', async () => {
    await fc.assert(
      fc.property(fc.string({ unit: 'grapheme' }), (body) => {
        expect(parseEvents({ name: 'text' }, [Buffer.from(body), body]).rows).toEqual([{ body }, { body }]);
      }),
      SEEDED,
    );
  });
});
