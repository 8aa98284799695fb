// The list of a view's chunks. Replacing it commits the view's position in the log together with its rows.
import { readFile, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { writeFileAtomically } from '../../lib/fs/atomic-write';
import { createValidator } from '../../lib/json/validate';
import type { SequenceRange } from '../log/segments';
import type { RowCounts } from '../row-codec/view-rows';

export const MANIFEST_FILE = 'manifest.json';

/** A Parquet file that holds the view's rows for a range of events. It never changes. */
export interface Chunk extends SequenceRange {
  path: string;
  counts: RowCounts;
  bytes: number;
  modifiedMs: number;
  checksum: number;
}

export interface ViewManifest {
  /** The last event that the chunks cover, and its time of arrival, which ties them to one log. */
  lastSequence: number;
  lastTimestamp: number;
  zonedFieldIds: number[];
  hasPlaceholders: boolean;
  chunks: Chunk[];
}

const CHUNK_NUMBERS = ['first', 'last', 'rows', 'unparsed', 'partial', 'bytes', 'modified', 'crc32'] as const;

interface StoredManifestV2 {
  last: number;
  lastTime: number;
  zoned: number[];
  placeholders: boolean;
  chunks: ({ file: string } & Record<(typeof CHUNK_NUMBERS)[number], number>)[];
}

const NUMBER = { type: 'number' };

const validateManifest = createValidator<StoredManifestV2>({
  type: 'object',
  required: ['last', 'lastTime', 'zoned', 'placeholders', 'chunks'],
  properties: {
    last: NUMBER,
    lastTime: NUMBER,
    zoned: { type: 'array', items: NUMBER },
    placeholders: { type: 'boolean' },
    chunks: {
      type: 'array',
      items: {
        type: 'object',
        required: ['file', ...CHUNK_NUMBERS],
        properties: {
          file: { type: 'string' },
          ...Object.fromEntries(CHUNK_NUMBERS.map((name) => [name, NUMBER])),
        },
      },
    },
  },
});

/** Rejects if the manifest is missing or invalid. */
export async function readManifest(directory: string): Promise<ViewManifest> {
  const stored = validateManifest(
    JSON.parse(await readFile(join(directory, MANIFEST_FILE), 'utf8')),
    (reason) => new Error(reason),
  );
  return {
    lastSequence: stored.last,
    lastTimestamp: stored.lastTime,
    zonedFieldIds: stored.zoned,
    hasPlaceholders: stored.placeholders,
    chunks: stored.chunks.map((chunk) => ({
      path: join(directory, chunk.file),
      firstSequence: chunk.first,
      lastSequence: chunk.last,
      counts: { rows: chunk.rows, unparsed: chunk.unparsed, partial: chunk.partial },
      bytes: chunk.bytes,
      modifiedMs: chunk.modified,
      checksum: chunk.crc32,
    })),
  };
}

export function writeManifest(directory: string, manifest: ViewManifest): Promise<void> {
  const stored: StoredManifestV2 = {
    last: manifest.lastSequence,
    lastTime: manifest.lastTimestamp,
    zoned: manifest.zonedFieldIds,
    placeholders: manifest.hasPlaceholders,
    chunks: manifest.chunks.map((chunk) => ({
      file: basename(chunk.path),
      first: chunk.firstSequence,
      last: chunk.lastSequence,
      rows: chunk.counts.rows,
      unparsed: chunk.counts.unparsed,
      partial: chunk.counts.partial,
      bytes: chunk.bytes,
      modified: chunk.modifiedMs,
      crc32: chunk.checksum,
    })),
  };
  return writeFileAtomically(join(directory, MANIFEST_FILE), JSON.stringify(stored));
}

export async function inspectChunkFile(
  path: string,
): Promise<Pick<Chunk, 'bytes' | 'modifiedMs' | 'checksum'>> {
  const { size, mtimeMs } = await stat(path);
  return { bytes: size, modifiedMs: mtimeMs, checksum: crc32(await readFile(path)) };
}

/** Unless `alwaysRead`, a file with its recorded size and modification time counts as intact. */
export async function areChunksIntact(chunks: readonly Chunk[], alwaysRead: boolean): Promise<boolean> {
  try {
    for (const { path, bytes, modifiedMs, checksum } of chunks) {
      const { size, mtimeMs } = await stat(path);
      if (size !== bytes) return false;
      if ((alwaysRead || mtimeMs !== modifiedMs) && (await inspectChunkFile(path)).checksum !== checksum)
        return false;
    }
    return true;
  } catch {
    return false;
  }
}
