// A persisted window is gzipped JSON Lines: one `StoredHeaderV1`, then `StoredBatchV1` records. The gzip trailer
// detects truncation and corruption.
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { compose } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { createFileAtomically } from '../../lib/fs/atomic-write';
import { readJsonLines } from '../../lib/fs/json-lines';
import { createValidator } from '../../lib/json/validate';
import {
  STORED_FIELDS_REFERENCE,
  STORED_TYPE_DEFINITIONS,
  type StoredFieldV1,
} from '../../lib/schema/stored';

export const FORMAT_VERSION = 1;

export interface StoredHeaderV1 {
  version: typeof FORMAT_VERSION;
  /** The options that the tuples depend on. */
  definition: { window: string; partitionBy: string[]; schema?: StoredFieldV1[] };
  inferredFields: StoredFieldV1[];
  hasMoreAttributes: boolean;
}

/** Partitions are stored in order of last insert. Times are in epoch milliseconds, and decimals are digits. */
export interface StoredPartitionV1 {
  id: string;
  /** The JSON array of the key's values. */
  key: string;
  /** Ascending in order of first arrival. */
  order: number;
  /** The first `snapshotCount` tuples are the snapshot. All but the first `evictedCount` are in the window. */
  snapshotCount: number;
  evictedCount: number;
  insertsSinceTrigger: number;
  lastInsertTime: number;
  nextTriggerTime?: number | undefined;
  triggerBase?: string | undefined;
}

/** Consecutive tuples. A batch without `partition` continues the partition of the previous one. */
export interface StoredBatchV1 {
  partition?: StoredPartitionV1 | undefined;
  tuples: { json: string; arrived: number; delta?: string | undefined }[];
}

const STRING = { type: 'string' };
const INTEGER = { type: 'integer' };
const COUNT = { type: 'integer', minimum: 0 };
const DECIMAL = { type: 'string', pattern: '^-?\\d+(?:\\.\\d+)?$' };

const validateHeader = createValidator<StoredHeaderV1>({
  $defs: STORED_TYPE_DEFINITIONS,
  type: 'object',
  required: ['version', 'definition', 'inferredFields', 'hasMoreAttributes'],
  properties: {
    version: { enum: [FORMAT_VERSION] },
    definition: { type: 'object' },
    inferredFields: STORED_FIELDS_REFERENCE,
    hasMoreAttributes: { type: 'boolean' },
  },
});

const validateBatch = createValidator<StoredBatchV1>({
  type: 'object',
  required: ['tuples'],
  properties: {
    partition: {
      type: 'object',
      required: [
        'id',
        'key',
        'order',
        'snapshotCount',
        'evictedCount',
        'insertsSinceTrigger',
        'lastInsertTime',
      ],
      properties: {
        id: STRING,
        key: STRING,
        order: COUNT,
        snapshotCount: COUNT,
        evictedCount: COUNT,
        insertsSinceTrigger: COUNT,
        lastInsertTime: INTEGER,
        nextTriggerTime: INTEGER,
        triggerBase: DECIMAL,
      },
    },
    tuples: {
      type: 'array',
      items: {
        type: 'object',
        required: ['json', 'arrived'],
        properties: { json: STRING, arrived: INTEGER, delta: DECIMAL },
      },
    },
  },
});

const CHUNK_BYTES = 64 * 1024;

/** Replaces the file atomically. `batches` is consumed in steps, as the compressor accepts them. */
export async function writeWindowFile(
  path: string,
  header: StoredHeaderV1,
  batches: Iterable<StoredBatchV1>,
): Promise<void> {
  function* formatChunks(): Generator<string> {
    let chunk = `${JSON.stringify(header)}\n`;
    for (const batch of batches) {
      chunk += `${JSON.stringify(batch)}\n`;
      if (chunk.length < CHUNK_BYTES) continue;
      yield chunk;
      chunk = '';
    }
    yield chunk;
  }
  await mkdir(dirname(path), { recursive: true });
  await createFileAtomically(path, (tempPath) =>
    pipeline(formatChunks, createGzip({ level: 1, chunkSize: CHUNK_BYTES }), createWriteStream(tempPath)),
  );
}

/** Passes the header and then each batch to `visitor`. It can reject after some calls, if the file is damaged. */
export async function readWindowFile(
  path: string,
  visitor: { onHeader(header: StoredHeaderV1): void; onBatch(batch: StoredBatchV1): void },
): Promise<void> {
  const text = compose(createReadStream(path), createGunzip({ chunkSize: CHUNK_BYTES })).setEncoding('utf8');
  let lineNumber = 0;
  const createError = (reason: string): Error => new Error(`line ${lineNumber}: ${reason}`);
  for await (const lines of readJsonLines(text)) {
    for (const line of lines) {
      if (++lineNumber === 1) visitor.onHeader(validateHeader(JSON.parse(line), createError));
      else visitor.onBatch(validateBatch(JSON.parse(line), createError));
    }
    await yieldToEventLoop();
  }
  if (lineNumber === 0) throw new Error('the file is empty');
}
