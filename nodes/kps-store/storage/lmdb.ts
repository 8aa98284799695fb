import { join } from 'node:path';
import { Semaphore } from '../../lib/async/semaphore';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { SharedResourceRegistry } from '../../lib/storage/resource-registry';
import { MAX_ROW_BYTES } from '../limits';
import { applyWrites, type LmdbFile, openFile } from './lmdb-file';
import { openStoreFile, replaceStoreFile } from './lmdb-open';
import { commitInThread } from './lmdb-thread';
import {
  type Database,
  type Key,
  type KeyRange,
  MAX_SCAN_BYTES,
  scanBatches,
  type ScanResult,
  type Storage,
  type TransactionCallback,
  type Write,
} from './storage';

const METADATA_KEY: Key = '\x01head';
const BATCH_SIZE = 2000;
/** Passing more writes than this to LMDB blocks the event loop for longer than a worker thread takes to start. */
const MAX_MAIN_THREAD_WRITES = 20_000;

/** A store that is slow to close shares this with its successor. */
interface SharedFile {
  file: LmdbFile;
  writeLock: Semaphore;
  /** Defined while `file` is closed in order to be replaced. */
  reopening?: Promise<void> | undefined;
}

const files = new SharedResourceRegistry<SharedFile>(({ file }) => file.close());

/** Stores each store in its own LMDB file in `directory`. */
export function createFileDatabase(directory: string): Database {
  return {
    kind: 'file',
    async open(store) {
      const path = join(directory, `${store}.mdb`);
      const lease = files.acquire(path, async () => {
        const file = await openStoreFile(path);
        const { entryCount } = file.getStats() as { entryCount: number };
        if (entryCount === 0 || file.doesExist(METADATA_KEY)) return { file, writeLock: new Semaphore() };
        await file.close();
        throw new GatewayError(
          'unavailable',
          `Cannot open ${path}: it is damaged, or not a store. It was not modified.`,
        );
      });
      return new LmdbStorage(await lease.ready, path, () => lease.release());
    },
  };
}

/** No other process uses the file, so a transaction is plain reads under a mutex, then one atomic batch. */
class LmdbStorage implements Storage {
  readonly isShared = false;
  readonly maxValueBytes = MAX_ROW_BYTES;
  readonly #read = (key: Key): string | undefined => this.shared.file.get(key);

  constructor(
    private readonly shared: SharedFile,
    private readonly path: string,
    private readonly release: () => Promise<void>,
  ) {}

  get getSync(): Storage['getSync'] {
    return this.shared.reopening ? undefined : this.#read;
  }

  readonly get = async (keys: Key[]): Promise<(string | undefined)[]> => {
    if (this.shared.reopening) await this.shared.reopening;
    return keys.map(this.#read);
  };

  async readMetadata(): Promise<string | undefined> {
    return (await this.get([METADATA_KEY]))[0];
  }

  async scan({ from, to }: KeyRange, limit: number, reverse = false): Promise<ScanResult> {
    if (this.shared.reopening) await this.shared.reopening;
    const range = reverse
      ? { start: to, end: from, reverse, exclusiveStart: true, inclusiveEnd: true }
      : { start: from, end: to };
    const entries: ScanResult['entries'] = [];
    let bytes = 0;
    for (const entry of this.shared.file.getRange(range)) {
      if (entries.length === limit || bytes > MAX_SCAN_BYTES) return { entries, hasMore: true };
      entries.push(entry);
      bytes += entry.value.length;
    }
    return { entries, hasMore: false };
  }

  transact(callback: TransactionCallback): Promise<void> {
    return this.shared.writeLock.run(async () => {
      const commit = await callback(this.#read(METADATA_KEY), this.get);
      if (commit) await this.#commit(this.shared.file, [...commit.writes, [METADATA_KEY, commit.metadata]]);
    });
  }

  async deleteRange({ from, to }: KeyRange, signal: AbortSignal): Promise<void> {
    const { shared } = this;
    for (let count = BATCH_SIZE; count === BATCH_SIZE && !signal.aborted;) {
      count = await shared.writeLock.run(async () => {
        const keys = [...shared.file.getKeys({ start: from, end: to, limit: BATCH_SIZE })];
        if (keys.length > 0)
          await this.#commit(
            shared.file,
            keys.map((key) => [key, undefined]),
          );
        return keys.length;
      });
    }
  }

  /** LMDB neither shrinks its file nor overwrites free pages, so this copies the other entries to a new file. */
  eraseRanges(ranges: KeyRange[], signal: AbortSignal): Promise<void> {
    const { shared, path } = this;
    const retainedRanges = [...ranges, undefined].map((range, index) => ({
      from: ranges[index - 1]?.to ?? '\0',
      to: range?.from ?? '\xff',
    }));
    return shared.writeLock.run(async () => {
      const { promise, resolve } = Promise.withResolvers<void>();
      try {
        await replaceStoreFile(path, async (copy) => {
          for (const range of retainedRanges) {
            for await (const entries of scanBatches(this, range, BATCH_SIZE)) {
              signal.throwIfAborted();
              await this.#commit(
                copy,
                entries.map(({ key, value }) => [key, value]),
              );
            }
          }
          shared.reopening = promise;
          await shared.file.close();
        });
      } finally {
        const wasClosed = shared.reopening !== undefined;
        shared.reopening = undefined;
        resolve();
        if (wasClosed) shared.file = openFile(path);
      }
    });
  }

  close(): Promise<void> {
    return this.shared.writeLock.run(() => undefined).then(this.release);
  }

  async #commit(file: LmdbFile, writes: Write[]): Promise<void> {
    try {
      if (writes.length <= MAX_MAIN_THREAD_WRITES) await file.batch(() => applyWrites(file, writes));
      else await commitInThread(this.path, writes).then(() => file.resetReadTxn());
    } catch (error) {
      // The cause is in a second rejected promise, which would end the process if it were not handled.
      const cause = await (error as { commitError?: Promise<never> }).commitError?.catch(
        (inner: unknown) => inner,
      );
      const message = `Cannot write to ${this.path}: ${getErrorMessage(cause ?? error)}. Is its disk full?`;
      throw new GatewayError('insufficient_storage', message, { cause: error });
    }
  }
}
