import { setTimeout as sleep } from 'node:timers/promises';
import { getBackoffMs } from '../../lib/async/backoff';
import { Condition } from '../../lib/async/condition';
import { GatewayError } from '../../lib/errors';
import { deploys } from '../../lib/flow-control/deploys';
import { lockDirectory } from '../../lib/fs/directory-lock';
import { SharedResourceRegistry } from '../../lib/storage/resource-registry';
import { toStorageError } from '../catalog/storage-errors';
import type { Service } from '../engine/service';
import type { EngineSettings, Query } from '../protocol';
import { Appender } from './appender';
import { CatalogStatus, type StatusListener } from './catalog-status';
import { Declarations } from './declarations';
import { EngineStoppedError } from './engine-connection';
import type { EngineProcess, UnaryMethod, UnaryResult } from './engine-process';
import { KeyedCopies } from './keyed-copies';
import { CatalogManager } from './management';
import { Spool } from './spool';
import { Storage } from './storage';

export interface CatalogSettings extends EngineSettings {
  kpsTables: readonly string[];
}

const OPEN_BACKOFF = { initialMs: 200, maxMs: 5000 };
/** These are called again if the engine dies under them. A query is not, as it may have been the cause. */
const REPEATABLE_METHODS: UnaryMethod[] = ['listStreams', 'getStats'];

const catalogs = new Map<string, Catalog>();
const openCatalogs = new SharedResourceRegistry<() => Promise<void>>((close) => close());

/** One namespace as Node-RED sees it. It outlives deploys, and its storage is open while some node uses it. */
export class Catalog {
  readonly spool: Spool;
  readonly appender: Appender;
  readonly manager: CatalogManager = new CatalogManager(this);
  readonly declarations: Declarations;
  readonly #keyedCopies: KeyedCopies;
  readonly #status: CatalogStatus;
  readonly #stateChanged = new Condition();
  /** The open storage, or why it cannot be opened, or undefined while the first attempt runs. */
  #state: Storage | GatewayError | undefined;
  #configured: CatalogSettings | undefined;
  #leased: Promise<unknown> = Promise.resolve();

  /** `defaults` apply while no stream-catalog configures it. */
  static get(directory: string, defaults: CatalogSettings): Catalog {
    return catalogs.getOrInsertComputed(directory, () => new Catalog(directory, defaults));
  }

  private constructor(
    readonly directory: string,
    private readonly defaults: CatalogSettings,
  ) {
    this.#state = createClosedError();
    this.#status = new CatalogStatus(directory);
    this.spool = new Spool(directory);
    this.declarations = new Declarations((task) => this.#runTask(task));
    this.appender = new Appender((task) => this.withStorage(task));
    this.#keyedCopies = new KeyedCopies(this.spool);
  }

  get settings(): CatalogSettings {
    return this.#configured ?? this.defaults;
  }

  get openStorage(): Storage | undefined {
    return this.#state instanceof Storage ? this.#state : undefined;
  }

  get isOpen(): boolean {
    return this.#state instanceof Storage;
  }

  /** Call it after `prepareQuery`. */
  get engine(): EngineProcess {
    if (this.#state instanceof Storage) return this.#state.engine;
    throw this.#state ?? createClosedError();
  }

  /** Keeps the storage open, and reports its state to `listener`, until the returned function is called. */
  acquire(listener: StatusListener, readyKey = 'status.ready'): () => Promise<void> {
    const lease = openCatalogs.acquire(this.directory, () => this.#startOpening());
    const unsubscribe = this.#status.subscribe(listener, readyKey);
    this.#leased = lease.ready;
    return async () => {
      unsubscribe();
      // A shutdown looks like a deploy, after which the lease would only be released if the process lived on.
      if (this.#status.listenerCount === 0 && this.#state instanceof Storage) await this.#state.save();
      return lease.release();
    };
  }

  /** Returns the function that goes back to the defaults, unless the same deploy configures it again. */
  configure(settings: CatalogSettings): () => void {
    if (this.#configured)
      throw new GatewayError('conflict', 'Another stream-catalog has this namespace; choose another.');
    const apply = (): void =>
      this.#state instanceof Storage ? this.#state.engine.configure(this.settings) : undefined;
    this.#configured = settings;
    apply();
    return () => {
      this.#configured = undefined;
      void deploys.waitUntilEnded().then(apply);
    };
  }

  /** Runs `task` once the storage is open and has the flow's streams and views. It rejects with a `GatewayError`. */
  withStorage<T>(task: (storage: Storage) => T | Promise<T>): Promise<T> {
    return this.#runTask(async (storage) => {
      await this.declarations.applied;
      return task(storage);
    });
  }

  /** Calls the engine, which sees every event that has been acknowledged. */
  call<M extends UnaryMethod>(method: M, ...args: Parameters<Service[M]>): UnaryResult<M> {
    return this.withStorage<Awaited<ReturnType<Service[M]>>>(async (storage): UnaryResult<M> => {
      // A query has been through `prepareQuery`.
      if (method !== 'query') await storage.prepareRead('');
      return storage.engine.call(method, ...args).catch((error: unknown) => {
        if (error instanceof EngineStoppedError && REPEATABLE_METHODS.includes(method))
          return storage.engine.call(method, ...args);
        throw error;
      });
    });
  }

  /** Call it before a query. It returns the tables under `kps.` that the query may read. */
  prepareQuery({ sql, engine }: Query): Promise<string[]> {
    return this.withStorage(async (storage) => {
      await storage.prepareRead(sql);
      return engine === 'trino'
        ? []
        : this.#keyedCopies.prepare(storage.engine, sql, this.settings.kpsTables);
    });
  }

  async #runTask<T>(task: (storage: Storage) => T | Promise<T>): Promise<T> {
    await this.#leased;
    while (this.#state === undefined) await this.#stateChanged.wait();
    try {
      if (this.#state instanceof GatewayError) throw this.#state;
      return await task(this.#state);
    } catch (error) {
      throw toStorageError(error, this.directory);
    }
  }

  #setState(state: Storage | GatewayError | undefined): void {
    this.#state = state;
    this.#stateChanged.notifyAll();
  }

  /** Returns the function that closes the storage. */
  #startOpening(): () => Promise<void> {
    const closing = new AbortController();
    this.#setState(undefined);
    this.#status.showOpening();
    const opened = this.#openWithRetries(closing.signal);
    return async () => {
      closing.abort();
      const storage = await opened;
      this.#setState(createClosedError());
      await storage?.close();
    };
  }

  async #openWithRetries(signal: AbortSignal): Promise<Storage | undefined> {
    for (let failureCount = 1; !signal.aborted; failureCount++) {
      const storage = new Storage({
        directory: this.directory,
        getSettings: () => this.settings,
        getNodeRetentions: (streamName) => this.declarations.listRetentions(streamName),
        waitForDeclarations: () => this.declarations.applied,
        status: this.#status,
      });
      try {
        await lockDirectory(this.directory).catch(throwLockError);
        await storage.open(signal);
        await this.spool.removeStaleFiles();
        this.#setState(storage);
        this.#status.showOpen();
        this.declarations.apply();
        return storage;
      } catch (error) {
        await storage.close();
        if (signal.aborted) break;
        this.#setState(toStorageError(error, this.directory));
        this.#status.showProblem('storage', error);
        await sleep(getBackoffMs(failureCount, OPEN_BACKOFF), undefined, { signal }).catch(() => {});
      }
    }
    return undefined;
  }
}

function createClosedError(): GatewayError {
  return new GatewayError('unavailable', 'The stream catalog is closed.');
}

function throwLockError(error: NodeJS.ErrnoException): never {
  throw error.syscall
    ? error
    : new GatewayError('storage_locked', `The stream catalog cannot be opened: ${error.message}`);
}
