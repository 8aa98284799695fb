import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { Semaphore } from '../../lib/async/semaphore';
import { TimeSlicer } from '../../lib/async/time-slicer';
import { GatewayError } from '../../lib/errors';
import type { Table } from '../definition';
import { findPage, type Page, type PageRequest } from '../query/find-page';
import type { Query, QueryTarget } from '../query/plan';
import type { Database } from '../storage/storage';
import { addBatchIndex } from './batch';
import { logChanges } from './change-log';
import { Connection, type OpenStore } from './connection';
import {
  Edit,
  type Precondition,
  type PutOptions,
  type RowVersion,
  Transaction,
  type WriteResult,
} from './edit';
import type { Keyring } from './encryption';
import { runExpiryLoop } from './expiry';
import { type Id, KeySpace } from './keys';
import { assertNotBeingRewritten, clearMetadata, type StoredProperty, type StoreMetadata } from './metadata';
import type { Deletion } from './migration';
import { type Patch, RowType } from './row-type';
import { serializeMetadata } from './stored-metadata';
import { createWriteQueue, type PendingWrite, type WriteOutcome } from './write-queue';
import { WriteSet } from './write-set';

/** The operations on one table, the same on every storage. Rows are passed as plaintext JSON. */
export class Store {
  readonly type: RowType;
  readonly connection: Connection;
  readonly #queue = createWriteQueue((writes) => this.#commit(writes));
  readonly #reopenLock = new Semaphore();
  readonly #closing = new AbortController();
  readonly #expiryLoop: Promise<void> | undefined;
  #keys = new KeySpace(0);

  constructor(
    readonly table: Table,
    readonly database: Database,
    readonly keyring: Keyring,
  ) {
    this.type = new RowType(table.definition, table.versionProperty);
    this.connection = new Connection(database, table.name, this.type, keyring);
    const { ttlSeconds } = table.definition;
    if (ttlSeconds !== undefined) this.#expiryLoop = runExpiryLoop(this, ttlSeconds, this.#closing.signal);
  }

  /** Removed properties whose values are still stored. Empty until the store is open. */
  get hiddenProperties(): StoredProperty[] {
    return this.connection.open?.metadata.current.hiddenProperties ?? [];
  }

  /** Returns synchronously if the storage can. */
  get(id: Id): string | undefined | Promise<string | undefined> {
    const { open } = this.connection;
    const getSync = open?.storage.getSync;
    if (!getSync) return this.#getAsync(id);
    return open.codec.decode(getSync(this.#getKeySpace(open.metadata.current).rowPrefix + id));
  }

  /** `keyParts` has one value for each property of the secondary key. */
  async getByReadKey(keyParts: unknown[]): Promise<string | undefined> {
    const { type, table } = this;
    const { readKey } = table.definition;
    if (readKey.length === 0)
      throw new GatewayError('invalid_key', `The store "${table.name}" has no secondary key.`);
    if (keyParts.length !== readKey.length || keyParts.some((part) => part === undefined || part === null))
      throw new GatewayError(
        'invalid_key',
        `The secondary key needs one value for each of: ${readKey.join(', ')}.`,
      );
    const values = readKey.map((name, index) => type.convertKeyPart(name, keyParts[index]));
    return this.#read(async ({ storage, keys, codec }) => {
      const [entry] = await storage.get([keys.getUniqueKey(values)]);
      const text = entry && codec.decode((await storage.get([keys.rowPrefix + JSON.parse(entry)]))[0]);
      // The row may have changed between the two reads.
      const row = text ? type.parseRow(text) : undefined;
      return row && readKey.every((name, index) => row[name] === values[index]) ? text : undefined;
    });
  }

  findPage(query: Query, request: PageRequest): Promise<Page> {
    return this.#read((target) => findPage(target, query, request));
  }

  /** Yields every match in pages. A row that exists throughout, and keeps its sort position, is yielded exactly once. */
  async *iteratePages(query: Query, request: PageRequest): AsyncGenerator<Page> {
    for (let page: Page | undefined; page?.hasMore !== false; await yieldToEventLoop()) {
      page = await this.findPage(query, { ...request, cursor: page?.cursor });
      yield page;
    }
  }

  /** Queues one atomic write of `stepCount` steps, which may be run repeatedly. Resolves once it is durable. */
  write<T>(stepCount: number, bytes: number, runStep: (edit: Edit, index: number) => T): Promise<T[]> {
    return new Promise((resolve, reject) => {
      this.#queue.add(
        { stepCount, runStep, resolve: resolve as PendingWrite['resolve'], reject },
        bytes,
        stepCount,
      );
    });
  }

  /** `bytes` is the estimated memory size of `patches`. */
  put(patches: Patch[], bytes: number, options: PutOptions): Promise<WriteResult[]> {
    return this.write(patches.length, bytes, (edit, index) => edit.put(patches[index] as Patch, options));
  }

  async delete(id: Id, precondition?: Precondition): Promise<RowVersion | undefined> {
    return (await this.write(1, 0, (edit) => edit.delete(id, precondition)))[0];
  }

  /** Deletes every row atomically and returns their count. It also works if the rows do not match the Type. */
  async clear(): Promise<number> {
    if (await this.connection.isTypeIncompatible()) {
      const rowCount = await this.connection.inspect(async (_, metadata) => metadata.rowCount);
      await this.#reopen({ clear: true });
      return rowCount;
    }
    await this.flushWrites();
    let deletedCount = 0;
    const open = await this.#transact(async (transaction) => {
      deletedCount = transaction.metadata.rowCount;
      transaction.metadata = clearMetadata(transaction.metadata);
      transaction.changes.push({ event: 'clear', json: 'null' });
    });
    const cleanup = this.connection.scheduleCleanup(open);
    // Replacing a file takes constant time, but a database server deletes row by row.
    if (!open.storage.isShared) await cleanup;
    return deletedCount;
  }

  /** Rewrites the store without the hidden values of the properties in `names`. */
  purge(names: string[]): Promise<void> {
    return this.#reopen({ purgedNames: names });
  }

  /** Resolves once all queued writes have settled. Returns undefined if there are none. */
  flushWrites(): Promise<unknown> | undefined {
    return this.#queue.isBusy ? this.write(0, 0, () => undefined).catch(() => undefined) : undefined;
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.connection.close(() => Promise.all([this.#expiryLoop, this.flushWrites()]));
  }

  #reopen(deletion: Deletion): Promise<void> {
    return this.#reopenLock.run(async () => {
      await this.flushWrites();
      await this.connection.reopen(deletion);
    });
  }

  #getKeySpace({ generation }: StoreMetadata): KeySpace {
    return this.#keys.generation === generation ? this.#keys : (this.#keys = new KeySpace(generation));
  }

  async #getAsync(id: Id): Promise<string | undefined> {
    const { open } = this.connection;
    if (open?.storage.getWithMetadata) {
      const keys = this.#getKeySpace(open.metadata.current);
      const { value, metadata } = await open.storage.getWithMetadata(keys.rowPrefix + id);
      if (open.metadata.parse(metadata).generation === keys.generation) return open.codec.decode(value);
    }
    return this.#read(async ({ storage, keys, codec }) =>
      codec.decode((await storage.get([keys.rowPrefix + id]))[0]),
    );
  }

  /** Runs `operation` again if the generation changed meanwhile, in this or another process. */
  async #read<T>(operation: (target: QueryTarget) => Promise<T>): Promise<T> {
    for (;;) {
      const open = this.connection.open ?? (await this.connection.waitUntilOpen());
      const { storage, metadata, codec } = open;
      const keys = this.#getKeySpace(metadata.current);
      const result = await operation({ storage, keys, codec, rowCount: metadata.current.rowCount });
      const { generation } = storage.isShared ? await metadata.refresh() : metadata.current;
      if (generation === keys.generation && this.connection.open === open) return result;
    }
  }

  async #commit(writes: PendingWrite[]): Promise<WriteOutcome[]> {
    let outcomes: WriteOutcome[] = [];
    if (writes.some(({ stepCount }) => stepCount > 0))
      await this.#transact(async (transaction) => void (outcomes = await applyWrites(transaction, writes)));
    return outcomes;
  }

  /** Commits what `operation` does to its transaction. It may be called several times. */
  async #transact(operation: (transaction: Transaction) => Promise<void>): Promise<OpenStore> {
    const { connection } = this;
    const open = connection.open ?? (await connection.waitUntilOpen());
    const { storage, metadata: cache, codec } = open;
    let committed: { transaction: Transaction; text: string } | undefined;
    try {
      await storage.transact(async (storedMetadata, get) => {
        committed = undefined;
        const old = cache.parse(storedMetadata);
        assertNotBeingRewritten(old, storage.isShared);
        const writeSet = new WriteSet(storage.getSync, get);
        const transaction = await writeSet.runWithPrefetch(async () => {
          // A write cancels the expired lease of a rewrite.
          const next = { ...old, rewriteLeaseExpiresAt: undefined };
          const attempt = new Transaction(codec, next, writeSet, storage.maxValueBytes);
          await operation(attempt);
          return attempt;
        });
        const { metadata, changes } = transaction;
        if (changes.length > 0) metadata.revision++;
        else if (writeSet.writes.size === 0 && metadata.sweptUntil === old.sweptUntil) return undefined;
        if (storage.isShared) logChanges(writeSet.writes, metadata.revision, changes);
        committed = { transaction, text: serializeMetadata(metadata) };
        return { metadata: committed.text, writes: writeSet.writes };
      });
    } catch (error) {
      connection.setError(error);
      throw error;
    }
    if (!committed) return open;
    const { metadata, changes } = committed.transaction;
    cache.set(metadata, committed.text);
    connection.setError(undefined);
    // The watchers of a shared store read the change log.
    if (!storage.isShared) for (const watcher of connection.watchers) watcher.onChanges(changes, codec);
    return open;
  }
}

async function applyWrites(transaction: Transaction, writes: PendingWrite[]): Promise<WriteOutcome[]> {
  const outcomes: WriteOutcome[] = [];
  const timeSlicer = new TimeSlicer();
  for (const write of writes) {
    const edit = new Edit(transaction);
    const results: unknown[] = [];
    try {
      while (results.length < write.stepCount) {
        results.push(write.runStep(edit, results.length));
        if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
      }
      for (const _ of edit.finish()) if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
      outcomes.push(results);
    } catch (error) {
      const isItemError = write.stepCount > 1 && results.length < write.stepCount;
      outcomes.push((isItemError ? addBatchIndex(error, results.length) : error) as Error);
    }
  }
  return outcomes;
}
