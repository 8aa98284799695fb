import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { GatewayError } from '../../lib/errors';
import { createValidator } from '../../lib/json/validate';
import { MEGABYTE } from '../../lib/limits';
import { SharedResourceRegistry } from '../../lib/storage/resource-registry';
import { parseCassandraUrl } from '../database-url';
import type { DatabaseOptions } from '../options';
import { EntryTable } from './cassandra-entries';
import { forEachConcurrently, Session } from './cassandra-session';
import { type Credentials, createUnknownOutcomeError } from './remote';
import type {
  Commit,
  Database,
  Key,
  KeyRange,
  TransactionCallback,
  ScanResult,
  Storage,
  Write,
} from './storage';

const PART_BYTES = MEGABYTE;
/** The number of commit ids in a metadata row, from which a writer whose response was lost learns its outcome. */
const COMMIT_HISTORY_LENGTH = 32;
/** The delay before each compare-and-swap attempt. The later ones allow for a reconnection. */
const SWAP_RETRY_DELAYS_MS = [0, 0, 500, 1000, 2000];
const CONTENTION_TIMEOUT_MS = 30_000;

const READ_METADATA = 'SELECT head, sequence, commits FROM datagate_kps_heads WHERE store = ?';
const SWAP_METADATA =
  'UPDATE datagate_kps_heads SET head = ?, sequence = ?, commits = ? WHERE store = ? IF commits = ?';
const READ_PENDING = 'SELECT parts, bytes FROM datagate_kps_pending WHERE commit = ?';
const WRITE_PENDING =
  'INSERT INTO datagate_kps_pending (commit, part, parts, bytes) VALUES (?, ?, ?, ?) USING TIMESTAMP 1';
const DELETE_PENDING = 'DELETE FROM datagate_kps_pending USING TIMESTAMP 2 WHERE commit = ?';

/** The JSON document in `datagate_kps_pending`: pairs of key and value, where null deletes the key. */
type StoredPendingWritesV1 = [Key, string | null][];

const validatePendingWrites = createValidator<StoredPendingWritesV1>({
  type: 'array',
  items: {
    type: 'array',
    items: [{ type: 'string' }, { type: ['string', 'null'] }],
    minItems: 2,
    maxItems: 2,
  },
});

interface MetadataRow {
  metadata: string | undefined;
  /** The write time of the commit's entries: microseconds, and above that of every earlier commit. */
  sequence: bigint;
  /** The ids of the latest commits, newest first. */
  commits: string[];
}

export function createCassandraDatabase(options: DatabaseOptions, credentials: Credentials): Database {
  const address = parseCassandraUrl(options.url);
  const sessions = new SharedResourceRegistry<Session>((session) => session.close());
  return {
    kind: 'cassandra',
    async open(store) {
      const lease = sessions.acquire('', () => Session.open(address, options, credentials));
      return new CassandraStorage(await lease.ready, store, () => lease.release());
    },
  };
}

/**
 * Cassandra has no transaction across partitions, so a commit has three steps: save its writes as pending, compare-
 * and-swap the metadata row, and apply the writes to the entries. Any reader of a metadata row whose writes are
 * still pending applies them, so a commit always completes once it is swapped in.
 */
class CassandraStorage implements Storage {
  readonly isShared = true;
  /** Cassandra rejects a mutation of 16 MB by default. */
  readonly maxValueBytes = 8 * MEGABYTE;
  readonly #entries: EntryTable;
  #latest: { sequence: bigint; applied: Promise<void> | undefined } = {
    sequence: 0n,
    applied: Promise.resolve(),
  };

  constructor(
    private readonly session: Session,
    private readonly store: string,
    readonly close: () => Promise<void>,
  ) {
    this.#entries = new EntryTable(session, store);
  }

  readonly get = (keys: Key[]): Promise<(string | undefined)[]> => this.#entries.get(keys);

  async readMetadata(): Promise<string | undefined> {
    return (await this.#readMetadataRow()).metadata;
  }

  scan(range: KeyRange, limit: number, reverse = false): Promise<ScanResult> {
    return this.#entries.scan(range, limit, reverse);
  }

  deleteRange(range: KeyRange): Promise<void> {
    return this.#entries.deleteRange(range, this.#latest.sequence);
  }

  /** Cassandra frees the space at a later compaction, which a client cannot request. */
  async eraseRanges(ranges: KeyRange[]): Promise<void> {
    for (const range of ranges) await this.deleteRange(range);
  }

  async transact(callback: TransactionCallback): Promise<void> {
    for (
      const start = Date.now();
      Date.now() - start < CONTENTION_TIMEOUT_MS;
      await sleep(Math.random() * 20)
    ) {
      const before = await this.#readMetadataRow();
      const commit = await callback(before.metadata, this.get);
      // A decision not to write is valid only if no other writer committed in the meantime.
      if (
        commit
          ? await this.#commit(before, commit)
          : (await this.#readMetadataRow()).sequence === before.sequence
      )
        return;
    }
    throw new GatewayError(
      'unavailable',
      `The commit conflicted with other writers for ${CONTENTION_TIMEOUT_MS / 1000} s; nothing was stored.`,
    );
  }

  async #readMetadataRow(): Promise<MetadataRow> {
    const [row] = await this.session.run(READ_METADATA, [this.store]);
    if (!row?.commits) return { metadata: undefined, sequence: 0n, commits: [] };
    const commits: string[] = row.commits.split(',');
    await this.#ensureApplied(row.sequence, commits[0] ?? '');
    return { metadata: row.head, sequence: row.sequence, commits };
  }

  /** Returns false if another writer committed first. */
  async #commit(before: MetadataRow, { metadata, writes }: Commit): Promise<boolean> {
    const id = randomBytes(12).toString('base64url');
    const now = BigInt(Date.now()) * 1000n;
    const sequence = now > before.sequence ? now : before.sequence + 1n;
    const list: Write[] = [...writes];
    await this.#savePending(id, list);
    const commits = [id, ...before.commits].slice(0, COMMIT_HISTORY_LENGTH);
    if (!(await this.#compareAndSwap(before, { metadata, sequence, commits }))) {
      await this.session.run(DELETE_PENDING, [id]);
      return false;
    }
    await this.#ensureApplied(sequence, id, list).catch((error: unknown) => {
      throw createUnknownOutcomeError(this.session.server, error);
    });
    return true;
  }

  /** After a timeout the write may still take effect; repeating it determines the outcome. */
  async #compareAndSwap(before: MetadataRow, next: MetadataRow): Promise<boolean> {
    const params = [
      next.metadata,
      next.sequence,
      next.commits.join(),
      this.store,
      before.commits.join() || null,
    ];
    let failure: unknown;
    for (const delayMs of SWAP_RETRY_DELAYS_MS) {
      if (delayMs > 0) await sleep(delayMs);
      try {
        const row = await this.session.runConditional(SWAP_METADATA, params);
        const commits: string[] = row.commits?.split(',') ?? [];
        if (row['[applied]'] || commits.includes(next.commits[0] ?? '')) return true;
        const isHistoryComplete =
          commits.length < COMMIT_HISTORY_LENGTH || commits.includes(before.commits[0] ?? '');
        if (failure === undefined || isHistoryComplete) return false;
        break;
      } catch (error) {
        failure = error;
      }
    }
    throw createUnknownOutcomeError(this.session.server, failure);
  }

  /** Applies a swapped-in commit, once per process. A later commit exists only if the earlier one is applied. */
  async #ensureApplied(sequence: bigint, id: string, writes?: Write[]): Promise<void> {
    if (sequence < this.#latest.sequence) return;
    if (sequence > this.#latest.sequence) this.#latest = { sequence, applied: undefined };
    const latest = this.#latest;
    latest.applied ??= this.#apply(sequence, id, writes).catch((error: unknown) => {
      latest.applied = undefined;
      throw error;
    });
    await latest.applied;
  }

  async #apply(sequence: bigint, id: string, knownWrites?: Write[]): Promise<void> {
    const writes = knownWrites ?? (await this.#readPending(id));
    if (!writes) return;
    await this.#entries.apply(writes, sequence);
    await this.session.run(DELETE_PENDING, [id]);
  }

  async #savePending(id: string, writes: Write[]): Promise<void> {
    const stored: StoredPendingWritesV1 = writes.map(([key, value]) => [key, value ?? null]);
    const bytes = Buffer.from(JSON.stringify(stored));
    const parts = Array.from({ length: Math.ceil(bytes.length / PART_BYTES) }, (_, part) => part);
    await forEachConcurrently(parts, (part) => {
      const partBytes = bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES);
      return this.session.run(WRITE_PENDING, [id, part, parts.length, partBytes]);
    });
  }

  /** Returns undefined if another process has applied and deleted the writes. */
  async #readPending(id: string): Promise<Write[] | undefined> {
    const rows = await this.session.run(READ_PENDING, [id], { fetchSize: 8 });
    if (rows.length !== rows[0]?.parts) return undefined;
    const document: unknown = JSON.parse(Buffer.concat(rows.map(({ bytes }) => bytes)).toString());
    const writes = validatePendingWrites(
      document,
      (reason) =>
        new GatewayError(
          'unavailable',
          `The pending commit ${id} in datagate_kps_pending is damaged: ${reason}.`,
        ),
    );
    return writes.map(([key, value]) => [key, value ?? undefined]);
  }
}
