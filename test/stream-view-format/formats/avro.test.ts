import { crc32, deflateRawSync, zstdCompressSync } from 'node:zlib';
import avsc from 'avsc';
import snappy from 'snappyjs';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseEvents, SEEDED, splitEvents } from './support';

const createRecordSchema = (fields) => ({
  type: 'record',
  name: 'r',
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});
const encode = (schema, value) => avsc.Type.forSchema(schema).toBuffer(value);
const WRITER = createRecordSchema({
  id: 'long',
  note: ['null', 'string'],
  tags: { type: 'array', items: 'int' },
  load: 'double',
});
const VIEW = { name: 'avro', schema: 'note string, id long, tags array<int>, load double' };
const SYNC = Buffer.alloc(16, 7);

const CODECS = {
  null: (data) => data,
  deflate: deflateRawSync,
  zstandard: zstdCompressSync,
  snappy: (data) =>
    Buffer.concat([snappy.compress(data), Buffer.from(crc32(data).toString(16).padStart(8, '0'), 'hex')]),
};

function createContainerFile(blocks, codec = 'null') {
  const type = avsc.Type.forSchema(WRITER);
  const metadata = { 'avro.schema': Buffer.from(JSON.stringify(WRITER)), 'avro.codec': Buffer.from(codec) };
  const encodedBlocks = blocks.flatMap((rows) => [
    encode('long', rows.length),
    encode('bytes', CODECS[codec](Buffer.concat(rows.map((row) => type.toBuffer(row))))),
    SYNC,
  ]);
  return Buffer.concat([
    Buffer.from('Obj\x01'),
    encode({ type: 'map', values: 'bytes' }, metadata),
    SYNC,
    ...encodedBlocks,
  ]);
}

describe('avro', () => {
  const ROW = { id: -5, note: 'é', tags: [1, 2], load: 0.5 };

  it('reads back any container file, in each codec', async () => {
    const row = fc.record(
      {
        id: fc.integer({ min: -(2 ** 51), max: 2 ** 51 }),
        note: fc.option(fc.string()),
        tags: fc.array(fc.integer()),
        load: fc.double(),
      },
      { noNullPrototype: true },
    );
    await fc.assert(
      fc.property(
        fc.array(fc.array(row, { minLength: 1 })),
        fc.constantFrom(...Object.keys(CODECS)),
        (blocks, codec) => {
          expect(parseEvents(VIEW, splitEvents(createContainerFile(blocks, codec), 'avro/binary'))).toEqual({
            rows: blocks.flat(),
            errors: [],
          });
        },
      ),
      { ...SEEDED, numRuns: 60 },
    );
  });

  it('splits a large file across chunks, and names the schema on each event', () => {
    const events = splitEvents(
      createContainerFile(Array(30).fill(Array(300).fill(ROW))),
      'avro/binary',
      1001,
    );
    expect(events).toHaveLength(9000);
    expect(JSON.parse(events.at(-1).headers.schema)).toEqual(WRITER);
  });

  it("reads a bare record by the view's own schema, or by writer_schema", () => {
    expect(parseEvents({ name: 'avro', schema: WRITER }, [encode(WRITER, ROW)]).rows).toEqual([ROW]);
    expect(
      parseEvents({ name: 'avro', settings: { writer_schema: WRITER } }, [encode(WRITER, ROW)]).rows,
    ).toEqual([ROW]);
  });

  it("decodes a fixed field by the view's own schema", () => {
    const schema = createRecordSchema({ code: { type: 'fixed', name: 'code', size: 2 } });
    const code = Buffer.from([2, 65]);
    expect(parseEvents({ name: 'avro', schema }, [code]).rows).toEqual([{ code }]);
  });

  it('reads a uuid on fixed(16) as text, or as its bytes', () => {
    const uuid = '123e4567-e89b-12d3-a456-426614174000';
    const bytes = Buffer.from(uuid.replaceAll('-', ''), 'hex');
    const settings = {
      writer_schema: createRecordSchema({ id: { type: 'fixed', name: 'id', size: 16, logicalType: 'uuid' } }),
    };
    expect(parseEvents({ name: 'avro', settings }, [bytes]).rows).toEqual([{ id: uuid }]);
    expect(parseEvents({ name: 'avro', schema: 'id bytes', settings }, [bytes]).rows).toEqual([
      { id: bytes },
    ]);
  });

  it('fails the record whose string is not UTF-8', () => {
    expect(
      parseEvents({ name: 'avro', schema: 'a string not null' }, [
        Buffer.from([2, 0xff]),
        encode('string', '\ufffd'),
      ]),
    ).toEqual({ rows: [{ a: '\ufffd' }], errors: [expect.stringContaining('utf-8')] });
  });

  it('keeps every digit of a long', () => {
    const body = Buffer.from('8280808080808020', 'hex');
    expect(parseEvents({ name: 'avro', schema: createRecordSchema({ n: 'long' }) }, [body]).rows).toEqual([
      { n: '9007199254740993' },
    ]);
  });

  it('reads logical types', () => {
    const writer = createRecordSchema({
      at: { type: 'long', logicalType: 'timestamp-micros' },
      day: { type: 'int', logicalType: 'date' },
      price: { type: 'bytes', logicalType: 'decimal', precision: 6, scale: 2 },
      ratio: 'float',
    });
    const body = encode(writer, { at: -1, day: 19756, price: Buffer.from('ff6a', 'hex'), ratio: 0.1 });
    expect(parseEvents({ name: 'avro', settings: { writer_schema: writer } }, [body]).rows).toEqual([
      { at: '1969-12-31T23:59:59.999999Z', day: '2024-02-03', price: '-1.50', ratio: 0.1 },
    ]);
  });

  it('rejects an array that claims more items than it has bytes for', () => {
    const schema = createRecordSchema({ a: { type: 'array', items: 'null' } });
    expect(parseEvents({ name: 'avro', schema }, [encode('long', 2 ** 40)]).errors).toEqual([
      expect.stringContaining('claims more'),
    ]);
  });

  it('rejects a file that is truncated, and returns events or a clear error for a corrupt one', async () => {
    const file = createContainerFile([[ROW, ROW], [ROW]]);
    expect(() => splitEvents(file.subarray(0, -3), 'avro/binary')).toThrow('ends in the middle');
    await fc.assert(
      fc.property(fc.nat(file.length - 1), fc.nat(255), (index, byte) => {
        try {
          parseEvents(VIEW, splitEvents(Buffer.from(file).fill(byte, index, index + 1), 'avro/binary'));
        } catch (error) {
          expect(error.code).toMatch(/^(?:invalid|malformed)_/);
        }
      }),
      { ...SEEDED, numRuns: 1000 },
    );
  });
});
