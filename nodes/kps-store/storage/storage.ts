/** A byte string, one Latin-1 character per byte. Keys sort by those bytes. */
export type Key = string;

/** `from` is inclusive and `to` is exclusive. */
export interface KeyRange {
  from: Key;
  to: Key;
}

export interface ScanResult {
  entries: { key: Key; value: string }[];
  /** The range may have further entries. Never true if `entries` is empty. */
  hasMore: boolean;
}

/** Returns the values in the order of `keys`. */
export type GetValues = (keys: Key[]) => Promise<(string | undefined)[]>;

/** An undefined value deletes the key. */
export type Write = [Key, string | undefined];

export interface Commit {
  metadata: string;
  /** An undefined value deletes the key. */
  writes: ReadonlyMap<Key, string | undefined>;
}

/** Returns the commit, or undefined to change nothing. It is called again after a write conflict. */
export type TransactionCallback = (
  metadata: string | undefined,
  get: GetValues,
) => Promise<Commit | undefined>;

/**
 * The ordered key-value map of one store, and a metadata document that every commit replaces. It does not interpret
 * keys or values. An I/O failure rejects with a `GatewayError` that names the file or server.
 */
export interface Storage {
  /** Other processes may write too. */
  readonly isShared: boolean;
  readonly maxValueBytes: number;
  /** Defined only while the storage can read synchronously. */
  readonly getSync?: ((key: Key) => string | undefined) | undefined;
  readonly get: GetValues;
  readMetadata(): Promise<string | undefined>;
  /** Defined if the storage can read both in one round trip, from one snapshot. */
  getWithMetadata?(key: Key): Promise<{ value: string | undefined; metadata: string | undefined }>;
  /** Returns up to `limit` entries in key order or its reverse, and stops early after `MAX_SCAN_BYTES`. */
  scan(range: KeyRange, limit: number, reverse?: boolean): Promise<ScanResult>;
  /** Runs an atomic, serializable transaction. Resolves once it is durable. */
  transact(callback: TransactionCallback): Promise<void>;
  /** Deletes a range that will never be written again. It need not be atomic. */
  deleteRange(range: KeyRange, signal: AbortSignal): Promise<void>;
  /** Like `deleteRange` for ascending ranges, and also frees their disk space as far as the storage allows. */
  eraseRanges(ranges: KeyRange[], signal: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

export interface Database {
  readonly kind: 'file' | 'postgres' | 'cassandra';
  /** Undefined for the embedded database. */
  readonly url?: string;
  open(store: string): Promise<Storage>;
}

export const MAX_SCAN_BYTES = 4 * 1024 * 1024;

/** Bounds the time for which one batch blocks the event loop. */
export const MAX_SCAN_ENTRIES = 2000;

/** Yields the entries of `range` in non-empty batches, which grow from `batchSize` up to `MAX_SCAN_ENTRIES`. */
export async function* scanBatches(
  storage: Pick<Storage, 'scan'>,
  range: KeyRange,
  batchSize: number,
  reverse = false,
): AsyncGenerator<ScanResult['entries']> {
  let remaining = range;
  for (let limit = batchSize; ; limit *= 4) {
    const { entries, hasMore } = await storage.scan(remaining, Math.min(limit, MAX_SCAN_ENTRIES), reverse);
    const lastKey = entries.at(-1)?.key;
    if (lastKey === undefined) return;
    yield entries;
    if (!hasMore) return;
    remaining = reverse ? { from: range.from, to: lastKey } : { from: getNextKey(lastKey), to: range.to };
  }
}

export function getNextKey(key: Key): Key {
  return `${key}\0`;
}

/** Splits `items` into chunks. A chunk ends at `maxCount` items, or once its total size reaches `maxSize`. */
export function* chunkBySize<T>(
  items: Iterable<T>,
  maxCount: number,
  maxSize: number,
  getSize: (item: T) => number,
): Generator<T[]> {
  let chunk: T[] = [];
  let size = 0;
  for (const item of items) {
    chunk.push(item);
    size += getSize(item);
    if (chunk.length < maxCount && size < maxSize) continue;
    yield chunk;
    chunk = [];
    size = 0;
  }
  if (chunk.length > 0) yield chunk;
}

export function chunkWrites(writes: Iterable<Write>, maxCount: number, maxBytes: number): Generator<Write[]> {
  return chunkBySize(writes, maxCount, maxBytes, ([, value]) => value?.length ?? 0);
}
