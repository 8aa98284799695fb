import { forEachConcurrently, type Session, type Statement } from './cassandra-session';
import { toKeyBuffer } from './remote';
import {
  getNextKey,
  chunkWrites,
  type Key,
  type KeyRange,
  type ScanResult,
  MAX_SCAN_BYTES,
  type Write,
} from './storage';

/** The bucket count and `getBucket` are part of the stored format. */
const BUCKETS = Array.from({ length: 64 }, (_, bucket) => bucket);
/** A longer value goes in a column that scans do not select, which bounds their response size. */
const MAX_INLINE_VALUE_LENGTH = 8 * 1024;
const MAX_CHUNK_KEYS = 100;
const MAX_CHUNK_BYTES = 256 * 1024;

const TABLE = 'datagate_kps_entries';
const PUT = `INSERT INTO ${TABLE} (store, bucket, key, value, large, size) VALUES (?, ?, ?, ?, ?, ?) USING TIMESTAMP ?`;
const DELETE = `DELETE FROM ${TABLE} USING TIMESTAMP ? WHERE store = ? AND bucket = ? AND key = ?`;
const DELETE_RANGE = `DELETE FROM ${TABLE} USING TIMESTAMP ? WHERE store = ? AND bucket = ? AND key >= ? AND key < ?`;
const GET = `SELECT key, value, large FROM ${TABLE} WHERE store = ? AND bucket = ? AND key IN ?`;
const SCAN = `SELECT bucket, key, value, size FROM ${TABLE}
  WHERE store = ? AND bucket IN ? AND key >= ? AND key < ? PER PARTITION LIMIT ?`;
const SCAN_REVERSE = SCAN.replace('PER PARTITION', 'ORDER BY key DESC PER PARTITION');

/** FNV-1a. */
function getBucket(key: Key): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  return ((hash >>> 16) ^ (hash & 0xffff)) % BUCKETS.length;
}

function chunkByBucket(writes: Write[]): { bucket: number; chunk: Write[] }[] {
  return [...Map.groupBy(writes, ([key]) => getBucket(key))].flatMap(([bucket, group]) =>
    Array.from(chunkWrites(group, MAX_CHUNK_KEYS, MAX_CHUNK_BYTES), (chunk) => ({ bucket, chunk })),
  );
}

/** The entries of one store, partitioned by a hash of the key and clustered in key order. */
export class EntryTable {
  constructor(
    private readonly session: Session,
    private readonly store: string,
  ) {}

  async get(keys: Key[]): Promise<(string | undefined)[]> {
    const found = new Map<Key, string>();
    await forEachConcurrently(
      chunkByBucket(keys.map((key) => [key, undefined])),
      async ({ bucket, chunk }) => {
        const rows = await this.session.run(GET, [
          this.store,
          bucket,
          chunk.map(([key]) => toKeyBuffer(key)),
        ]);
        for (const row of rows) found.set(row.key.toString('latin1'), row.large || row.value || '');
      },
    );
    return keys.map((key) => found.get(key));
  }

  /**
   * Reads a fraction of `limit` from each partition. The merged result is complete up to the first truncated
   * partition.
   */
  async scan({ from, to }: KeyRange, limit: number, reverse: boolean): Promise<ScanResult> {
    const partitionLimit = Math.ceil((2 * limit) / BUCKETS.length) + 3;
    const params = [this.store, BUCKETS, toKeyBuffer(from), toKeyBuffer(to), partitionLimit];
    // Cassandra cannot page a query that has both IN and ORDER BY.
    const rows = await (reverse
      ? this.session.run(SCAN_REVERSE, params, { fetchSize: 0 })
      : this.session.run(SCAN, params));
    const counts = BUCKETS.map(() => 0);
    const found = rows.map(({ bucket, key, value, size }) => ({
      key: key.toString('latin1') as Key,
      value: (value ?? '') as string,
      size: size as number,
      isPartitionLimit: (counts[bucket] = (counts[bucket] ?? 0) + 1) === partitionLimit,
    }));
    found.sort((a, b) => (a.key < b.key === reverse ? 1 : -1));
    let bytes = 0;
    const end = found.findIndex(
      ({ isPartitionLimit, size }) => isPartitionLimit || (bytes += size) > MAX_SCAN_BYTES,
    );
    const included = found.slice(0, Math.min(limit, end === -1 ? limit : end + 1));
    const hasMore = end !== -1 || included.length < found.length;

    const large = included.filter(({ size }) => size > MAX_INLINE_VALUE_LENGTH).map(({ key }) => key);
    const values = new Map((await this.get(large)).map((value, index) => [large[index], value]));
    const entries = included
      .map(({ key, value }) => ({ key, value: values.has(key) ? values.get(key) : value }))
      .filter((entry): entry is ScanResult['entries'][number] => entry.value !== undefined);
    if (!hasMore || entries.length > 0) return { entries, hasMore };
    // Every included entry was deleted between the two reads.
    const lastKey = large.at(-1) as Key;
    return this.scan(reverse ? { from, to: lastKey } : { from: getNextKey(lastKey), to }, limit, reverse);
  }

  /** Idempotent and commutative with other commits: the greater `sequence` wins. */
  apply(writes: Write[], sequence: bigint): Promise<void> {
    const createStatement = (bucket: number, [key, value]: Write): Statement => {
      const primaryKey = [this.store, bucket, toKeyBuffer(key)];
      if (value === undefined) return { query: DELETE, params: [sequence, ...primaryKey] };
      // The unused column is empty, because null would write a tombstone.
      const columns = value.length > MAX_INLINE_VALUE_LENGTH ? ['', value] : [value, ''];
      return { query: PUT, params: [...primaryKey, ...columns, value.length, sequence] };
    };
    return forEachConcurrently(chunkByBucket(writes), ({ bucket, chunk }) =>
      this.session.runBatch(chunk.map((write) => createStatement(bucket, write))),
    );
  }

  /** Deletes what commits up to `sequence` wrote in the range. */
  deleteRange({ from, to }: KeyRange, sequence: bigint): Promise<void> {
    return forEachConcurrently(BUCKETS, (bucket) =>
      this.session.run(DELETE_RANGE, [sequence, this.store, bucket, toKeyBuffer(from), toKeyBuffer(to)]),
    );
  }
}
