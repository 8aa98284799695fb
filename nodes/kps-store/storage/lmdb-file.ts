import type { RootDatabase } from 'lmdb';
import { lazy } from '../../lib/lazy';
import type { Key, Write } from './storage';

export type LmdbFile = RootDatabase<string, Key>;

export const loadLmdb = lazy(() => require('lmdb') as typeof import('lmdb'));

const latin1KeyEncoder = {
  // For short keys, a loop is faster than `Buffer.write`.
  writeKey(key: Key, target: Buffer, start: number): number {
    if (start + key.length > target.length) throw new RangeError('The key does not fit the buffer.');
    for (let index = 0; index < key.length; index++) target[start + index] = key.charCodeAt(index);
    return start + key.length;
  },
  readKey: (source: Buffer, start: number, end: number): Key => source.toString('latin1', start, end),
};

export function openFile(path: string): LmdbFile {
  return loadLmdb().open({
    path,
    noSubdir: true,
    encoding: 'string',
    keyEncoder: latin1KeyEncoder,
    // With these off, a write resolves only once it is durable, and a failed commit causes no unhandled rejection.
    overlappingSync: false,
    eventTurnBatching: false,
    remapChunks: process.arch === 'arm',
  } as never);
}

/** Call inside a batch or a transaction, which reports the result. */
export function applyWrites(file: LmdbFile, writes: Iterable<Write>): void {
  for (const [key, value] of writes) void (value === undefined ? file.remove(key) : file.put(key, value));
}
