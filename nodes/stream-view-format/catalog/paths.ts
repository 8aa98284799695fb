// The files in a catalog's directory. docs/stream-view-format.md describes them.
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ignoreMissingFile } from '../../lib/fs/errno';
import type { SequenceRange } from '../log/segments';

export const CATALOG_FILE = 'catalog.json';
export const STREAM_FILE = 'stream.json';
export const STREAMS_DIRECTORY = 'streams';
/** Uploads and large results on their way between a client and the engine. */
export const SPOOL_DIRECTORY = 'spool';
/** What DuckDB spills, and the lake's files before they are published. */
export const TEMP_DIRECTORY = 'tmp';
/** The whole catalog in format 1. */
export const FORMAT_1_FILE = 'catalog.duckdb';

export function getStreamDirectory(catalogDirectory: string, streamId: number): string {
  return join(catalogDirectory, STREAMS_DIRECTORY, String(streamId));
}

export function getViewsDirectory(streamDirectory: string): string {
  return join(streamDirectory, 'views');
}

export function getViewDirectory(streamDirectory: string, revision: number): string {
  return join(getViewsDirectory(streamDirectory), String(revision));
}

/** A chunk is a Parquet file with a view's rows for a range of events. `suffix` makes each name unique. */
export function formatChunkName({ firstSequence, lastSequence }: SequenceRange, suffix: string): string {
  return `${firstSequence}-${lastSequence}-${suffix}.parquet`;
}

export async function listChunkFiles(viewDirectory: string): Promise<(SequenceRange & { path: string })[]> {
  const names = (await readdir(viewDirectory).catch(ignoreMissingFile)) ?? [];
  return names.flatMap((name) => {
    const [, first, last] = /^(\d+)-(\d+)-\w+\.parquet$/.exec(name) ?? [];
    return first
      ? { firstSequence: Number(first), lastSequence: Number(last), path: join(viewDirectory, name) }
      : [];
  });
}

/** The total size of the files under `directory`, which may be missing. */
export async function measureFiles(directory: string): Promise<number> {
  const entries =
    (await readdir(directory, { recursive: true, withFileTypes: true }).catch(ignoreMissingFile)) ?? [];
  const sizes = entries
    .filter((entry) => entry.isFile())
    .map(async ({ parentPath, name }) => (await stat(join(parentPath, name))).size);
  return (await Promise.all(sizes)).reduce((sum, size) => sum + size, 0);
}
