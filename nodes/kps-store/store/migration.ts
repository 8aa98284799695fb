import { TimeSlicer } from '../../lib/async/time-slicer';
import type { Definition } from '../definition';
import { type KeyRange, scanBatches, type Storage } from '../storage/storage';
import { Edit, Transaction } from './edit';
import type { Keyring } from './encryption';
import { getChangeLogPrefix, getPrefixRange, KeySpace } from './keys';
import {
  assertNotBeingRewritten,
  clearMetadata,
  createMetadata,
  createRewriteInProgressError,
  isSameDefinition,
  listStoredProperties,
  type StoreMetadata,
} from './metadata';
import { findPendingRenames, RowMigrator } from './row-migrator';
import type { RowType } from './row-type';
import { parseMetadata, serializeMetadata } from './stored-metadata';
import { RowCodec } from './stored-row';
import { WriteSet } from './write-set';

const BATCH_ROWS = 2000;
/** How long other processes wait for a rewrite that makes no progress. */
const LEASE_MS = 15_000;

/** Stored data to delete while the Type is applied. It works even if that data makes the Type incompatible. */
export interface Deletion {
  clear?: boolean;
  purgedNames?: string[];
}

export interface MigrationOptions extends Deletion {
  type: RowType;
  keyring: Keyring;
  signal: AbortSignal;
  onProgress: (done: number, total: number) => void;
}

/** Migrates a store to `type` and returns its metadata. The old rows are unchanged until the last commit. */
export async function applyType(storage: Storage, options: MigrationOptions): Promise<StoreMetadata> {
  const { type, keyring, clear, purgedNames = [], signal } = options;
  const { definition } = type;
  let metadata = createMetadata(definition);
  let migrator: RowMigrator | undefined;
  await storage.transact(async (text) => {
    metadata = text === undefined ? createMetadata(definition) : parseMetadata(text);
    assertNotBeingRewritten(metadata, storage.isShared);
    if (clear) metadata = { ...clearMetadata(metadata), definition, keyId: undefined };
    // This also rejects a wrong encryption key, before anything is written.
    const rowMigrator = await RowMigrator.create(metadata, type, keyring, purgedNames);
    const isNew = text === undefined || clear;
    const isCurrent =
      !isNew && purgedNames.length === 0 && !(await needsRewrite(metadata, definition, keyring));
    migrator = isNew || isCurrent ? undefined : rowMigrator;
    if (isCurrent && isSameDefinition(metadata.definition, definition)) return undefined;
    metadata = migrator
      ? {
          ...metadata,
          lastGeneration: metadata.lastGeneration + 1,
          rewriteLeaseExpiresAt: Date.now() + LEASE_MS,
        }
      : { ...metadata, definition, keyId: getKeyId(type, rowMigrator), rewriteLeaseExpiresAt: undefined };
    return { metadata: serializeMetadata(metadata), writes: new Map() };
  });
  if (!migrator) return metadata;

  const rewrite = new Rewrite(storage, metadata, migrator, options);
  try {
    return await rewrite.run();
  } catch (error) {
    await rewrite.abort(signal).catch(() => undefined);
    throw error;
  }
}

function getKeyId(type: RowType, { cipher }: RowMigrator): string | undefined {
  return type.hasEncryptedProperty ? cipher?.keyId : undefined;
}

/** False if `next` at most adds new properties, or changes `renamedFrom` or the length of the TTL. */
export async function needsRewrite(
  metadata: StoreMetadata,
  next: Definition,
  keyring: Keyring,
): Promise<boolean> {
  if (metadata.hasUnorderedIndexes || findPendingRenames(metadata, next).size > 0) return true;
  const storedProperties = listStoredProperties(metadata);
  for (const { keyId } of storedProperties) {
    if (keyId && (await keyring.findCipher(keyId))?.isCurrent === false) return true;
  }
  const toLayout = (definition: Definition): Definition => ({
    ...definition,
    properties: definition.properties
      .filter(({ name }) => storedProperties.some((stored) => stored.name === name))
      .map((property) => ({ ...property, renamedFrom: undefined })),
    ttlSeconds: definition.ttlSeconds && 1,
  });
  return !isSameDefinition(toLayout(metadata.definition), toLayout(next));
}

/** Deletes every generation except the current one and one that is being written. */
export async function deleteOldGenerations(
  storage: Storage,
  metadata: StoreMetadata,
  signal: AbortSignal,
): Promise<void> {
  const { generation, lastGeneration } = metadata;
  const toRange = (first: number, end: number): KeyRange => ({
    from: new KeySpace(first).prefix,
    to: new KeySpace(end).prefix,
  });
  const ranges = generation > 1 ? [toRange(0, generation)] : [];
  if (lastGeneration > generation && metadata.rewriteLeaseExpiresAt === undefined)
    ranges.push(toRange(generation + 1, lastGeneration + 1));
  const deleteRanges = async (): Promise<void> => {
    for (const range of ranges) await storage.deleteRange(range, signal);
  };
  if (!metadata.needsErase) return deleteRanges();
  await storage.eraseRanges(ranges, signal).catch(async (error: unknown) => {
    // On a full disk, deleting in place still makes the space reusable.
    await deleteRanges();
    throw error;
  });
  signal.throwIfAborted();
  await storage.transact(async (text) => {
    const stored = parseMetadata(text);
    if (stored.generation !== generation) return undefined;
    return { metadata: serializeMetadata({ ...stored, needsErase: false }), writes: new Map() };
  });
}

/** Copies every row into a new generation, with the validation of a normal write. */
class Rewrite {
  readonly #codec: RowCodec;
  #next: StoreMetadata;

  constructor(
    private readonly storage: Storage,
    private readonly old: StoreMetadata,
    private readonly migrator: RowMigrator,
    private readonly options: MigrationOptions,
  ) {
    const { type, purgedNames = [] } = options;
    this.#codec = new RowCodec(type, type.hasEncryptedProperty ? migrator.cipher : undefined);
    this.#next = {
      ...createMetadata(type.definition),
      keyId: getKeyId(type, migrator),
      generation: old.lastGeneration,
      lastGeneration: old.lastGeneration,
      revision: old.revision,
      lastGeneratedKey: old.lastGeneratedKey,
      needsErase: old.needsErase || purgedNames.length > 0 || migrator.cipher !== undefined,
    };
  }

  async run(): Promise<StoreMetadata> {
    const { storage, old } = this;
    const { signal, onProgress } = this.options;
    onProgress(0, old.rowCount);
    for await (const entries of scanBatches(
      storage,
      getPrefixRange(new KeySpace(old.generation).rowPrefix),
      BATCH_ROWS,
    )) {
      signal.throwIfAborted();
      await this.#copyBatch(entries.map(({ value }) => value));
      onProgress(this.#next.rowCount, old.rowCount);
    }
    const next = { ...this.#next, hiddenProperties: this.migrator.hiddenProperties };
    // The change log may have plaintext of the properties that are now encrypted.
    if (next.keyId && !isSameDefinition(old.definition, next.definition))
      await storage.deleteRange(
        { from: getChangeLogPrefix(0), to: getChangeLogPrefix(old.revision + 1) },
        signal,
      );
    await storage.transact(async (text) => {
      this.#renewLease(text);
      return { metadata: serializeMetadata(next), writes: new Map() };
    });
    return next;
  }

  async abort(signal: AbortSignal): Promise<void> {
    let metadata: StoreMetadata | undefined;
    await this.storage.transact(async (text) => {
      metadata = parseMetadata(text);
      if (!this.#holdsLease(metadata)) return undefined;
      metadata.rewriteLeaseExpiresAt = undefined;
      return { metadata: serializeMetadata(metadata), writes: new Map() };
    });
    if (metadata) await deleteOldGenerations(this.storage, metadata, signal);
  }

  #holdsLease({ lastGeneration, rewriteLeaseExpiresAt }: StoreMetadata): boolean {
    return lastGeneration === this.old.lastGeneration && rewriteLeaseExpiresAt !== undefined;
  }

  /** Returns the stored metadata with a renewed lease. Throws if the lease was lost. */
  #renewLease(text: string | undefined): string {
    const metadata = parseMetadata(text);
    if (!this.#holdsLease(metadata)) throw createRewriteInProgressError();
    return serializeMetadata({ ...metadata, rewriteLeaseExpiresAt: Date.now() + LEASE_MS });
  }

  async #copyBatch(values: string[]): Promise<void> {
    const { storage, migrator } = this;
    let next = this.#next;
    await storage.transact(async (text, get) => {
      const metadata = this.#renewLease(text);
      const timeSlicer = new TimeSlicer();
      const writeSet = new WriteSet(storage.getSync, get);
      await writeSet.runWithPrefetch(async () => {
        next = { ...this.#next };
        const transaction = new Transaction(this.#codec, next, writeSet, Infinity);
        for (const value of values) {
          migrator.migrate(value, (patch) => {
            const edit = new Edit(transaction);
            edit.put(patch, { mode: 'create' });
            Array.from(edit.finish());
          });
          if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
        }
      });
      return { metadata, writes: writeSet.writes };
    });
    this.#next = next;
  }
}
