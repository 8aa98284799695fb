import { setTimeout as sleep } from 'node:timers/promises';
import { getBackoffMs } from '../../lib/async/backoff';
import { GatewayError, getErrorMessage, toError } from '../../lib/errors';
import type { Database, Storage } from '../storage/storage';
import { ChangeLogReader, type Watcher } from './change-log';
import type { Keyring } from './encryption';
import type { StoreMetadata } from './metadata';
import { MetadataCache } from './metadata-cache';
import { applyType, type Deletion, deleteOldGenerations } from './migration';
import type { RowType } from './row-type';
import { parseMetadata } from './stored-metadata';
import { RowCodec } from './stored-row';

export type State =
  | { phase: 'opening' }
  | { phase: 'rewriting'; done: number; total: number }
  | { phase: 'ready'; rowCount: number }
  | { phase: 'failed'; errorMessage: string };

export interface OpenStore {
  storage: Storage;
  metadata: MetadataCache;
  codec: RowCodec;
}

const POLL_INTERVAL_MS = 200;
const DATABASE_BACKOFF = { initialMs: 1000, maxMs: 1000 };
/** Each attempt to open a file reads all of it. */
const FILE_BACKOFF = { initialMs: 1000, maxMs: 15_000 };
/** Errors that only a deploy or a `reopen` can resolve. */
const CONFIGURATION_ERROR_CODES = new Set(['incompatible_type', 'invalid_encryption_key']);

/** The life cycle of a store's storage: opens it with retries, polls it if it is shared, and closes it. */
export class Connection {
  /** Called after every change of `state`. */
  readonly observers = new Set<() => void>();
  readonly watchers = new Set<Watcher>();
  /** Set while the store is open. */
  open: OpenStore | undefined;
  #opening: Promise<OpenStore>;
  #progress: State = { phase: 'opening' };
  #error: Error | undefined;
  #cleanup: Promise<unknown> = Promise.resolve();
  #stop = new AbortController();
  #running: Promise<void>;
  #isClosed = false;

  constructor(
    private readonly database: Database,
    private readonly name: string,
    private readonly type: RowType,
    private readonly keyring: Keyring,
  ) {
    this.#opening = this.#openStore({});
    this.#running = this.#run(this.#stop.signal);
  }

  get state(): State {
    if (this.#error) return { phase: 'failed', errorMessage: this.#error.message };
    return this.open ? { phase: 'ready', rowCount: this.open.metadata.current.rowCount } : this.#progress;
  }

  /** Waits for the first attempt to open. After a failed attempt it rejects until a retry succeeds. */
  waitUntilOpen(): Promise<OpenStore> {
    return this.#opening;
  }

  isTypeIncompatible(): Promise<boolean> {
    return this.#opening.then(
      () => false,
      (error: GatewayError) => error.code === 'incompatible_type',
    );
  }

  /** Gives `operation` read access to the stored data, even if that does not match the Type. */
  async inspect<T>(operation: (storage: Storage, metadata: StoreMetadata) => Promise<T>): Promise<T> {
    await this.#opening.catch((error: GatewayError) => {
      if (!CONFIGURATION_ERROR_CODES.has(error.code)) throw error;
    });
    const storage = await this.database.open(this.name);
    try {
      return await operation(storage, parseMetadata(await storage.readMetadata()));
    } finally {
      await storage.close();
    }
  }

  /** Applies the Type again, with `deletion`. Reads and writes wait meanwhile. */
  async reopen(deletion: Deletion): Promise<void> {
    await this.#opening.catch(() => undefined);
    if (this.#isClosed) throw createClosedError();
    const previous = this.open;
    const stopped = Promise.all([this.#running, this.#cleanup]);
    this.#stop.abort(createClosedError());
    this.#stop = new AbortController();
    this.open = undefined;
    this.#error = undefined;
    this.#opening = stopped.then(() => this.#openStore(deletion)).finally(() => previous?.storage.close());
    this.#running = this.#run(this.#stop.signal);
    await this.#opening;
  }

  /** Sets the storage error in `state`, or clears it if `error` is undefined. */
  setError(error: unknown): void {
    if (error === undefined && !this.#error) return;
    this.#error = error === undefined ? undefined : toError(error);
    this.#notify();
  }

  /** Deletes old generations. It never rejects: after a failure, the next open deletes them. */
  scheduleCleanup({ storage, metadata }: OpenStore): Promise<unknown> {
    const { signal } = this.#stop;
    return (this.#cleanup = this.#cleanup
      .then(() => deleteOldGenerations(storage, metadata.current, signal))
      .catch(() => undefined));
  }

  /** Aborts any rewrite or retry, waits for `flushWrites`, and closes the storage. */
  async close(flushWrites: () => Promise<unknown>): Promise<void> {
    this.#isClosed = true;
    this.#stop.abort(createClosedError());
    await flushWrites();
    await this.#running;
    await this.#cleanup;
    const { open } = this;
    this.open = undefined;
    this.#opening = Promise.reject(createClosedError());
    this.#opening.catch(() => undefined);
    await open?.storage.close();
  }

  async #openStore(deletion: Deletion): Promise<OpenStore> {
    const { type, keyring } = this;
    const { signal } = this.#stop;
    const onProgress = (done: number, total: number): void => {
      this.#progress = { phase: 'rewriting', done, total };
      this.#notify();
    };
    const storage = await this.database.open(this.name);
    try {
      const metadata = await applyType(storage, { ...deletion, type, keyring, signal, onProgress });
      const codec = new RowCodec(type, metadata.keyId ? await keyring.getCipher(metadata.keyId) : undefined);
      const open = { storage, codec, metadata: new MetadataCache(storage, metadata, () => this.#notify()) };
      // An encrypted store is not ready while its old plaintext is on the disk.
      if (metadata.needsErase && metadata.keyId) await deleteOldGenerations(storage, metadata, signal);
      else if (metadata.needsErase && !storage.isShared) await this.scheduleCleanup(open);
      else void this.scheduleCleanup(open);
      return (this.open = open);
    } catch (error) {
      await storage.close();
      if (error instanceof GatewayError) throw error;
      throw new GatewayError('unavailable', `Cannot open the store: ${getErrorMessage(error)}`, {
        cause: error,
      });
    }
  }

  async #run(signal: AbortSignal): Promise<void> {
    const backoff = this.database.kind === 'file' ? FILE_BACKOFF : DATABASE_BACKOFF;
    for (let attempt = this.#opening, attemptCount = 1; ; attempt = this.#openStore({}), attemptCount++) {
      try {
        const open = await attempt;
        this.#opening = attempt;
        this.#error = undefined;
        this.#notify();
        return open.storage.isShared ? await this.#poll(open, signal) : undefined;
      } catch (error) {
        this.#opening = attempt;
        this.setError(error);
        if (CONFIGURATION_ERROR_CODES.has((error as GatewayError).code)) return;
        if (!(await sleepUnlessAborted(getBackoffMs(attemptCount, backoff), signal))) return;
      }
    }
  }

  /** Also detects an outage and a recovery while there are no requests. */
  async #poll({ storage, metadata, codec }: OpenStore, signal: AbortSignal): Promise<void> {
    const log = new ChangeLogReader(storage, codec, metadata.current.revision, this.watchers);
    // A `reopen` continues from a later revision, so the changes up to the abort are delivered first.
    for (let isRunning = true; isRunning;) {
      isRunning = await sleepUnlessAborted(POLL_INTERVAL_MS, signal);
      if (this.#isClosed) return;
      try {
        await log.advanceTo((await metadata.refresh()).revision, signal);
        this.setError(undefined);
      } catch (error) {
        this.setError(error);
      }
    }
  }

  #notify(): void {
    for (const observer of this.observers) observer();
  }
}

function sleepUnlessAborted(delayMs: number, signal: AbortSignal): Promise<boolean> {
  return sleep(delayMs, true, { signal }).catch(() => false);
}

function createClosedError(): GatewayError {
  return new GatewayError('unavailable', 'The store is closing for a deploy.');
}
