import { createHash } from 'node:crypto';
import { crc32, inflateRawSync, zstdDecompressSync } from 'node:zlib';
import { GatewayError, getErrorMessage } from '../../../lib/errors';
import { parseMessageJson } from '../../../lib/json/parse';
import { lazy } from '../../../lib/lazy';
import { MAX_BODY_BYTES, MEGABYTE } from '../../../lib/limits';
import { Cursor, EndOfDataError } from '../avro/cursor';
import { compileAvroDecoder, type Decoder } from '../avro/decoder';
import type { EventHeaders } from '../plugin';
import { type RecordSplitter, type EventBatch, createEventSizeError, MAX_EVENT_BYTES } from './batch';
import { AVRO_MAGIC } from './file-types';

const SYNC_BYTES = 16;
const MAX_BLOCK_BYTES = MAX_BODY_BYTES;
const MAX_DECOMPRESSED_BYTES = 1024 * MEGABYTE;

const loadSnappy = lazy(
  () => require('snappyjs') as { uncompress(bytes: Buffer, maxLength: number): Buffer },
);

const CODECS = new Map<string, (block: Buffer) => Buffer>([
  ['null', (block) => block],
  ['deflate', (block) => inflateRawSync(block, { maxOutputLength: MAX_BLOCK_BYTES })],
  ['zstandard', (block) => zstdDecompressSync(block, { maxOutputLength: MAX_BLOCK_BYTES })],
  [
    'snappy',
    (block) => {
      const data = loadSnappy().uncompress(block.subarray(0, -4), MAX_BLOCK_BYTES);
      if (crc32(data) !== block.readUInt32BE(block.length - 4))
        throw new Error('A block fails its checksum.');
      return data;
    },
  ],
]);

/** Skips strings, which need not be decoded to find where a record ends. */
class BoundaryCursor extends Cursor {
  override readString(): string {
    this.skip(Number(this.readLong()));
    return '';
  }
}

interface Container {
  headers: EventHeaders;
  decode: Decoder;
  decompress: (block: Buffer) => Buffer;
  sync: Buffer;
}

/** Emits an event for each record of a container file, with the writer's schema in its headers. */
export function createAvroSplitter(headers: EventHeaders): RecordSplitter {
  let container: Container | undefined;
  let decompressedBytes = 0;
  return {
    split(bytes, isLast) {
      const cursor = new Cursor(bytes);
      const batches: EventBatch[] = [];
      let consumed = 0;
      try {
        container ??= readHeader(cursor, headers);
        for (consumed = cursor.offset; consumed < bytes.length; consumed = cursor.offset) {
          const batch = readBlock(cursor, container);
          decompressedBytes += batch.bytes.length;
          if (decompressedBytes > MAX_DECOMPRESSED_BYTES)
            throw new GatewayError('too_large', 'The Avro file is larger than 1 GB after decompression.');
          batches.push(batch);
        }
      } catch (error) {
        if (error instanceof GatewayError) throw error;
        if (isLast || !(error instanceof EndOfDataError)) throw createContainerError(error);
        if (!container && bytes.length > MAX_BLOCK_BYTES)
          throw new GatewayError('too_large', 'The header of the Avro file is larger than 16 MB.');
      }
      return { batches, consumed };
    },
  };
}

function createContainerError(error: unknown): GatewayError {
  return new GatewayError(
    'invalid_avro',
    `The Avro container file cannot be read. ${getErrorMessage(error)}`,
  );
}

function readHeader(cursor: Cursor, headers: EventHeaders): Container {
  if (cursor.readFixed(AVRO_MAGIC.length).toString('latin1') !== AVRO_MAGIC)
    throw new Error('It does not start with the Avro magic bytes; send a bare record as a single event.');
  const metadata = new Map<string, Buffer>();
  cursor.readItems(() => metadata.set(cursor.readString(), cursor.readBytes()));
  const sync = Buffer.from(cursor.readFixed(SYNC_BYTES));
  const schema = metadata.get('avro.schema')?.toString();
  if (schema === undefined) throw new Error('Its metadata has no avro.schema.');
  if (schema.length > MAX_EVENT_BYTES)
    throw new GatewayError('too_large', 'The schema of the Avro file is larger than 1 MB.');
  const codec = metadata.get('avro.codec')?.toString() ?? 'null';
  const decompress = CODECS.get(codec);
  if (!decompress) throw new Error(`Its codec is ${codec}; write it with ${[...CODECS.keys()].join(', ')}.`);
  return {
    headers: { ...headers, schema, 'schema.hash': createHash('md5').update(schema).digest('hex') },
    decode: compileAvroDecoder(parseMessageJson(schema)),
    decompress,
    sync,
  };
}

function readBlock(cursor: Cursor, { headers, decode, decompress, sync }: Container): EventBatch {
  const count = Number(cursor.readLong());
  const size = Number(cursor.readLong());
  if (size > MAX_BLOCK_BYTES)
    throw new GatewayError('too_large', 'A block of the Avro file is larger than 16 MB.');
  const compressed = cursor.readFixed(size);
  if (!cursor.readFixed(SYNC_BYTES).equals(sync))
    throw new Error('A block does not end with the sync marker.');
  try {
    const records = new BoundaryCursor(decompress(compressed));
    records.countValues(count);
    const spans: number[] = [];
    while (spans.length < 2 * count) {
      const start = records.offset;
      decode(records, 0);
      if (records.offset - start > MAX_EVENT_BYTES) throw createEventSizeError();
      spans.push(start, records.offset);
    }
    if (records.offset < records.bytes.length)
      throw new Error('A block has trailing bytes after its records.');
    return { headers, bytes: records.bytes, spans };
  } catch (error) {
    // The block is complete, so `EndOfDataError` means corruption here.
    throw error instanceof GatewayError ? error : createContainerError(error);
  }
}
