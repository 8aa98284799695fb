import { SharedResourceRegistry } from '../../lib/storage/resource-registry';
import { parsePostgresUrl } from '../database-url';
import { MAX_ROW_BYTES } from '../limits';
import { loadPg, type Query, Session, WRITE_TIMEOUT_MS } from './postgres-session';
import { toKeyBuffer, type Credentials, createUnknownOutcomeError } from './remote';
import {
  type Database,
  chunkWrites,
  type Key,
  type KeyRange,
  type TransactionCallback,
  type ScanResult,
  MAX_SCAN_BYTES,
  type Storage,
  type Write,
} from './storage';

const BATCH_SIZE = 2000;

/** The advisory lock prevents two processes from creating the tables concurrently. */
const CREATE_TABLES = `
  SELECT pg_advisory_xact_lock(hashtext('datagate_kps'));
  CREATE TABLE IF NOT EXISTS datagate_kps_stores (store text COLLATE "C" PRIMARY KEY, head text);
  CREATE TABLE IF NOT EXISTS datagate_kps_entries (
    store text COLLATE "C", key bytea, value text NOT NULL, PRIMARY KEY (store, key))`;

/** Statistics are stale after a bulk load, and the planner would then read a whole range to return its first rows. */
const FORCE_INDEX_SCAN = 'SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off';

const WRITE = `
  WITH deleted AS (DELETE FROM datagate_kps_entries WHERE store = $1 AND key = ANY ($4::bytea[]))
  INSERT INTO datagate_kps_entries SELECT $1, * FROM unnest($2::bytea[], $3::text[])
  ON CONFLICT (store, key) DO UPDATE SET value = excluded.value`;

export function createPostgresDatabase(options: { url: string }, credentials: Credentials): Database {
  const url = parsePostgresUrl(options.url);
  const sessions = new SharedResourceRegistry<Session>((session) => session.close());
  return {
    kind: 'postgres',
    async open(store) {
      const lease = sessions.acquire('', () => new Session(url, credentials));
      const storage = new PostgresStorage(await lease.ready, store, () => lease.release());
      try {
        await storage.prepare();
        return storage;
      } catch (error) {
        await storage.close();
        throw error;
      }
    },
  };
}

/** Writers are serialized by a lock on the store's row in `datagate_kps_stores`. */
class PostgresStorage implements Storage {
  readonly isShared = true;
  readonly maxValueBytes = MAX_ROW_BYTES;
  /** The store's name as an SQL literal, because a multi-statement query cannot have parameters. */
  readonly #nameLiteral: string;

  constructor(
    private readonly session: Session,
    private readonly store: string,
    readonly close: () => Promise<void>,
  ) {
    this.#nameLiteral = loadPg().escapeLiteral(store);
  }

  readonly get = (keys: Key[]): Promise<(string | undefined)[]> =>
    this.#get((text) => this.session.run(text), keys);

  /** Checks first, so that a role without the CREATE privilege can use existing tables. */
  async prepare(): Promise<void> {
    const { rows } = await this.session.run(`SELECT to_regclass('datagate_kps_entries') AS found`);
    if (rows[0].found === null) await this.session.run(CREATE_TABLES);
    await this.session.run(
      `INSERT INTO datagate_kps_stores VALUES (${this.#nameLiteral}) ON CONFLICT DO NOTHING`,
      WRITE_TIMEOUT_MS,
    );
  }

  async readMetadata(): Promise<string | undefined> {
    const { rows } = await this.session.run(
      `SELECT head FROM datagate_kps_stores WHERE store = ${this.#nameLiteral}`,
    );
    return rows[0]?.head ?? undefined;
  }

  async getWithMetadata(key: Key): Promise<{ value: string | undefined; metadata: string | undefined }> {
    const { rows } = await this.session.run(`SELECT head, (SELECT value FROM datagate_kps_entries
        WHERE store = ${this.#nameLiteral} AND key = ${toByteaLiteral(key)})
      FROM datagate_kps_stores WHERE store = ${this.#nameLiteral}`);
    return { value: rows[0]?.value ?? undefined, metadata: rows[0]?.head ?? undefined };
  }

  async scan(range: KeyRange, limit: number, reverse = false): Promise<ScanResult> {
    const order = reverse ? 'ORDER BY key DESC' : 'ORDER BY key';
    const { rows } = await this.session.run(`${FORCE_INDEX_SCAN};
       SELECT key, CASE WHEN sum(octet_length(value)) OVER (${order}) - octet_length(value) <= ${MAX_SCAN_BYTES}
         THEN value END AS value
       FROM (SELECT key, value ${this.#formatRangeClause(range)} ${order} LIMIT ${limit + 1}) AS found ${order}`);
    const included = rows.slice(0, limit).filter(({ value }) => value !== null);
    const entries = included.map(({ key, value }) => ({ key: key.toString('latin1'), value }));
    return { entries, hasMore: rows.length > entries.length };
  }

  transact(callback: TransactionCallback): Promise<void> {
    const lock = `${FORCE_INDEX_SCAN}; SELECT head FROM datagate_kps_stores WHERE store = ${this.#nameLiteral} FOR UPDATE`;
    return this.session.runTransaction(lock, async ({ rows }, query) => {
      const commit = await callback(rows[0]?.head ?? undefined, (keys) => this.#get(query, keys));
      if (!commit) return query('ROLLBACK');
      for (const chunk of chunkWrites(commit.writes, BATCH_SIZE, MAX_SCAN_BYTES))
        await this.#write(query, chunk);
      const metadata = loadPg().escapeLiteral(commit.metadata);
      const finish = `UPDATE datagate_kps_stores SET head = ${metadata} WHERE store = ${this.#nameLiteral}; COMMIT`;
      return query(finish).catch((error: Error) => {
        throw createUnknownOutcomeError(this.session.server, error.cause);
      });
    });
  }

  async deleteRange(range: KeyRange, signal: AbortSignal): Promise<void> {
    const statement = `${FORCE_INDEX_SCAN}; DELETE FROM datagate_kps_entries
      WHERE store = ${this.#nameLiteral} AND key = ANY (ARRAY(SELECT key ${this.#formatRangeClause(range)} ORDER BY key LIMIT ${BATCH_SIZE * 5}))`;
    for (let deleted = 1; deleted > 0 && !signal.aborted;) {
      deleted = (await this.session.run(statement, WRITE_TIMEOUT_MS)).rowCount ?? 0;
    }
  }

  async eraseRanges(ranges: KeyRange[], signal: AbortSignal): Promise<void> {
    for (const range of ranges) await this.deleteRange(range, signal);
    // Autovacuum is the fallback: this fails on a timeout, and is skipped for a role that does not own the table.
    if (!signal.aborted)
      await this.session
        .runStatement('VACUUM (SKIP_LOCKED) datagate_kps_entries', WRITE_TIMEOUT_MS)
        .catch(() => undefined);
  }

  #formatRangeClause({ from, to }: KeyRange): string {
    return `FROM datagate_kps_entries WHERE store = ${this.#nameLiteral} AND key >= ${toByteaLiteral(from)} AND key < ${toByteaLiteral(to)}`;
  }

  /** The `LIMIT` forces one index lookup per key, regardless of statistics. */
  async #get(query: Query, keys: Key[]): Promise<(string | undefined)[]> {
    const values: (string | undefined)[] = [];
    for (let offset = 0; offset < keys.length; offset += BATCH_SIZE) {
      const { rows } = await query(
        `SELECT (SELECT value FROM datagate_kps_entries
           WHERE store = ${this.#nameLiteral} AND key = decode(requested.key, 'hex') LIMIT 1)
         FROM unnest('{${keys
           .slice(offset, offset + BATCH_SIZE)
           .map(toHex)
           .join()}}'::text[]) WITH ORDINALITY AS requested (key, ordinal)
         ORDER BY ordinal`,
      );
      for (const { value } of rows) values.push(value ?? undefined);
    }
    return values;
  }

  async #write(query: Query, chunk: Write[]): Promise<void> {
    const toKeyBuffers = (writes: Write[]): Buffer[] => writes.map(([key]) => toKeyBuffer(key));
    const puts = chunk.filter(([, value]) => value !== undefined);
    const deletes = chunk.filter(([, value]) => value === undefined);
    await query(WRITE, [
      this.store,
      toKeyBuffers(puts),
      puts.map(([, value]) => value),
      toKeyBuffers(deletes),
    ]);
  }
}

function toHex(key: Key): string {
  return toKeyBuffer(key).toString('hex');
}

function toByteaLiteral(key: Key): string {
  return `decode('${toHex(key)}', 'hex')`;
}
