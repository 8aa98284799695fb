import { GatewayError } from '../../lib/errors';
import { type Fields, getOwn, setOwn } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { writeJson } from '../../lib/json/write';
import { formatBytes } from '../../lib/limits';
import type { Definition } from '../definition';
import type { Key } from '../storage/storage';
import { encodeInteger, type Id, KeySpace } from './keys';
import type { StoredProperty, StoreMetadata } from './metadata';
import type { Patch, Row } from './row-type';
import { encodeIndexedValue, encodeSortKey } from './sort-key';
import { formatStoredRow, parseStoredRow, type RowCodec, type StoredRow } from './stored-row';
import type { WriteSet } from './write-set';

export interface Change {
  event: 'create' | 'update' | 'delete' | 'expire' | 'clear';
  /** The stored JSON of the row after the write, or before it for a deletion. Encrypted values are ciphertext. */
  json: string;
}

/** A row that exists, and its plaintext JSON. */
export interface RowVersion {
  row: Row;
  text: string;
}

export interface WriteResult extends RowVersion {
  id: Id;
  /** `stale` means that the stored row has a greater version and is unchanged. */
  outcome: 'created' | 'updated' | 'stale';
}

/** Called with the stored row's JSON, or undefined if there is none. It throws to reject the write. */
export type Precondition = (text: string | undefined) => void;

export interface PutOptions {
  /** What happens to an existing row: an error, a merge into it, or its replacement. */
  mode: 'create' | 'merge' | 'replace';
  precondition?: Precondition | undefined;
  /** Makes a stale patch an error. */
  rejectStale?: boolean;
}

/** The state of one commit to one generation of a store. */
export class Transaction {
  readonly keys: KeySpace;
  readonly changes: Change[] = [];

  constructor(
    readonly codec: RowCodec,
    public metadata: StoreMetadata,
    readonly writeSet: WriteSet,
    readonly maxRowBytes: number,
  ) {
    this.keys = new KeySpace(metadata.generation);
  }
}

interface RowState extends RowVersion {
  stored: StoredRow;
  /** Undefined if the Type has no secondary key. */
  uniqueKey: Key | undefined;
}

/** One atomic write. Nothing reaches the transaction until `finish`. */
export class Edit {
  readonly #pendingRows = new Map<Id, { before: RowState | undefined; after: RowState | undefined }>();
  /** The row that last took each secondary key in this edit. */
  readonly #idsByUniqueKey = new Map<Key, Id>();
  readonly #changes: Change[] = [];
  #lastGeneratedKey: number;
  #hiddenProperties: StoredProperty[];

  constructor(readonly transaction: Transaction) {
    this.#lastGeneratedKey = transaction.metadata.lastGeneratedKey;
    this.#hiddenProperties = transaction.metadata.hiddenProperties;
  }

  put(patch: Patch, { mode, precondition, rejectStale }: PutOptions): WriteResult {
    const { type } = this.transaction.codec;
    const { key } = type.definition;
    const { values } = patch;
    const { id, primaryKey } = this.#resolveKey(patch, mode);
    const before = this.#load(id);
    precondition?.(before?.text);
    if (before && mode === 'create') throw createDuplicateKeyError(type.definition, before.row);
    if (before && this.#isStale(values, before.row)) {
      if (!rejectStale) return { id, outcome: 'stale', row: before.row, text: before.text };
      const name = type.versionProperty as string;
      throw new GatewayError(
        'stale_version',
        `The object with ${formatKey([key], before.row)} has ${formatKey([name], before.row)}, which is greater than ${writeJson(getOwn(values, name))}.`,
      );
    }

    const row: Row = {};
    for (const { name } of type.fields) {
      let value = name === key ? (primaryKey ?? (before && getOwn(before.row, key))) : getOwn(values, name);
      if (value === undefined && before && mode === 'merge') value = getOwn(before.row, name);
      if (value !== undefined && value !== null) setOwn(row, name, value);
    }
    assertHasReadKey(type.definition, row);

    const text = type.serializeRow(row);
    this.#write(id, before, { row, text }, patch);
    if (!before) this.#advanceGeneratedKey(primaryKey);
    return { id, outcome: before ? 'updated' : 'created', row, text };
  }

  delete(id: Id, precondition?: Precondition): RowVersion | undefined {
    const before = this.#load(id);
    precondition?.(before?.text);
    if (before) this.#remove(id, before, 'delete');
    return before;
  }

  deleteIfExpired(id: Id): void {
    this.#load(id);
  }

  /** `values` has the converted values of the secondary key. */
  findIdByReadKey(values: Fields): Id | undefined {
    const uniqueKey = this.#getUniqueKey(values);
    if (uniqueKey === undefined) return undefined;
    const entry = this.transaction.writeSet.get(uniqueKey);
    const id: Id | undefined = this.#idsByUniqueKey.get(uniqueKey) ?? (entry && JSON.parse(entry));
    return id !== undefined && this.#load(id)?.uniqueKey === uniqueKey ? id : undefined;
  }

  /** Records removed properties whose values the rows of this edit may include. */
  addHiddenProperties(properties: StoredProperty[]): void {
    for (const property of properties) {
      const stored = this.#hiddenProperties.find(({ name }) => name === property.name);
      if (!stored) this.#hiddenProperties = [...this.#hiddenProperties, property];
      else if (stored.type !== property.type || stored.keyId !== property.keyId) {
        throw new GatewayError(
          'conflict',
          `The hidden property "${stored.name}" has another type or encryption key in the store than in the backup; purge it first.`,
        );
      }
    }
  }

  /**
   * Applies the edit to the transaction, yielding after each row so that the caller can time-slice. Unique keys are
   * checked on the final state, so rows of one batch may swap theirs.
   */
  *finish(): Generator<void> {
    const { writeSet, metadata, keys, changes } = this.transaction;
    if (metadata.definition.readKey.length > 0) {
      for (const [key, value] of yield* this.#planUniqueIndexWrites()) writeSet.writes.set(key, value);
    }
    for (const [id, { before, after }] of this.#pendingRows) {
      writeSet.writes.set(keys.rowPrefix + id, after && formatStoredRow(after.stored));
      metadata.rowCount += Number(after !== undefined) - Number(before !== undefined);
      this.#updateIndexes(id, before, after);
      yield;
    }
    metadata.lastGeneratedKey = this.#lastGeneratedKey;
    metadata.hiddenProperties = this.#hiddenProperties;
    for (const change of this.#changes) changes.push(change);
  }

  /** `primaryKey` is undefined for a row that was found by its secondary key. */
  #resolveKey({ id, values, hasKey }: Patch, mode: PutOptions['mode']): { id: Id; primaryKey: unknown } {
    const { key, readKey, ttlSeconds } = this.transaction.metadata.definition;
    const canUpdateOwner = !hasKey && mode !== 'create';
    // The lookup also deletes an expired owner, which would otherwise keep the secondary key.
    const ownerId =
      readKey.length > 0 && (canUpdateOwner || ttlSeconds) ? this.findIdByReadKey(values) : undefined;
    if (ownerId !== undefined && canUpdateOwner) return { id: ownerId, primaryKey: undefined };
    if (id !== undefined) return { id, primaryKey: getOwn(values, key) };
    const primaryKey = this.#generateKey();
    return { id: encodeInteger(primaryKey), primaryKey };
  }

  /** Returns the row as this edit has left it. An expired row is deleted, and counts as absent. */
  #load(id: Id): RowState | undefined {
    const pending = this.#pendingRows.get(id);
    if (pending) return pending.after;
    const { writeSet, keys, codec } = this.transaction;
    const value = writeSet.get(keys.rowPrefix + id);
    if (value === undefined) return undefined;
    const stored = parseStoredRow(value);
    const text = codec.decrypt(stored.json);
    const row = codec.type.parseRow(text);
    const state = { row, text, stored, uniqueKey: this.#getUniqueKey(row) };
    if (!codec.isExpired(stored)) return state;
    this.#remove(id, state, 'expire');
    return undefined;
  }

  #isStale(values: Fields, storedRow: Row): boolean {
    const { type } = this.transaction.codec;
    const name = type.versionProperty;
    if (name === undefined) return false;
    const version = getOwn(values, name) ?? undefined;
    const storedVersion = getOwn(storedRow, name);
    // NaN sorts last, so a stored NaN would otherwise reject every later write.
    if (version === undefined || storedVersion === undefined || Number.isNaN(storedVersion)) return false;
    const versionType = type.getPropertyType(name);
    return encodeSortKey(versionType, version) < encodeSortKey(versionType, storedVersion);
  }

  /** A write that changes no value is not a change, but it restarts the TTL. */
  #write(id: Id, before: RowState | undefined, { row, text }: RowVersion, patch: Patch): void {
    const { codec, metadata, maxRowBytes } = this.transaction;
    const isChanged = text !== before?.text;
    const hasTtl = metadata.definition.ttlSeconds !== undefined;
    const stored = {
      json: isChanged ? codec.encrypt(row, text) : before.stored.json,
      hiddenJson: mergeJson(before?.stored.hiddenJson ?? '', patch.hiddenValues),
      // Never before `sweptUntil`, where the sweep would miss it after the clock was set back.
      writtenAt: hasTtl ? Math.max(patch.writtenAt ?? Date.now(), metadata.sweptUntil) : undefined,
    };
    if (!isChanged && !hasTtl && stored.hiddenJson === before.stored.hiddenJson) return;
    const maxBytes = (stored.json.length + stored.hiddenJson.length) * 3;
    if (maxBytes > maxRowBytes && Buffer.byteLength(formatStoredRow(stored)) > maxRowBytes)
      throw new GatewayError('too_large', `The object would be over ${formatBytes(maxRowBytes)}.`);

    const uniqueKey = this.#getUniqueKey(row);
    if (uniqueKey !== undefined) this.#idsByUniqueKey.set(uniqueKey, id);
    this.#setPending(id, before, { row, text, stored, uniqueKey });
    if (isChanged) this.#changes.push({ event: before ? 'update' : 'create', json: stored.json });
  }

  #remove(id: Id, before: RowState, event: 'delete' | 'expire'): void {
    this.#setPending(id, before, undefined);
    this.#changes.push({ event, json: before.stored.json });
  }

  #setPending(id: Id, before: RowState | undefined, after: RowState | undefined): void {
    const pending = this.#pendingRows.get(id);
    if (pending) pending.after = after;
    else this.#pendingRows.set(id, { before, after });
  }

  #getUniqueKey(values: Fields): Key | undefined {
    const { readKey } = this.transaction.metadata.definition;
    return readKey.length > 0
      ? this.transaction.keys.getUniqueKey(readKey.map((name) => getOwn(values, name)))
      : undefined;
  }

  #generateKey(): number {
    do {
      if (++this.#lastGeneratedKey > (this.transaction.codec.type.maxIntegerKey ?? 0)) {
        throw new GatewayError(
          'conflict',
          'The generated keys are exhausted; set the key of each object, or change its type to Long.',
        );
      }
    } while (this.#load(encodeInteger(this.#lastGeneratedKey)));
    return this.#lastGeneratedKey;
  }

  /** Continues generated keys after an explicit key, unless that would nearly exhaust their range. */
  #advanceGeneratedKey(key: unknown): void {
    const { maxIntegerKey = 0 } = this.transaction.codec.type;
    if (typeof key === 'number' && key > this.#lastGeneratedKey && key < maxIntegerKey / 2)
      this.#lastGeneratedKey = key;
  }

  *#planUniqueIndexWrites(): Generator<void, Map<Key, string | undefined>> {
    const { writeSet, metadata } = this.transaction;
    const writes = new Map<Key, string | undefined>();
    const insertions: [Key, Id, Row][] = [];
    for (const [id, { before, after }] of this.#pendingRows) {
      if (before?.uniqueKey === after?.uniqueKey) continue;
      if (before?.uniqueKey) writes.set(before.uniqueKey, undefined);
      if (after?.uniqueKey) insertions.push([after.uniqueKey, id, after.row]);
      yield;
    }
    for (const [uniqueKey, id, row] of insertions) {
      if ((writes.has(uniqueKey) ? writes.get(uniqueKey) : writeSet.get(uniqueKey)) !== undefined)
        throw createDuplicateReadKeyError(metadata.definition, row);
      writes.set(uniqueKey, JSON.stringify(id));
      yield;
    }
    return writes;
  }

  #updateIndexes(id: Id, before: RowState | undefined, after: RowState | undefined): void {
    const { writeSet, keys, codec } = this.transaction;
    const moveEntry = (getKey: (state: RowState) => Key): void => {
      if (before) writeSet.writes.set(getKey(before), undefined);
      if (after) writeSet.writes.set(getKey(after), '');
    };
    codec.type.definition.indexes.forEach((name, position) => {
      if (before && after && getOwn(before.row, name) === getOwn(after.row, name)) return;
      const type = codec.type.getPropertyType(name);
      moveEntry(
        ({ row }) => `${keys.getIndexPrefix(position)}${encodeIndexedValue(type, getOwn(row, name))}\0${id}`,
      );
    });
    if (codec.type.definition.ttlSeconds !== undefined)
      moveEntry(({ stored }) => keys.getExpiryPrefix(stored.writtenAt ?? 0) + id);
  }
}

/** `json` is empty or a JSON object. */
function mergeJson(json: string, values: Fields | undefined): string {
  if (!values || Object.keys(values).length === 0) return json;
  return writeJson({ ...(parseJson(json || '{}', { trailingZeros: true }) as Fields), ...values });
}

export function assertHasReadKey({ readKey }: Definition, row: Row): void {
  const missing = readKey.find((name) => !Object.hasOwn(row, name));
  if (missing !== undefined)
    throw new GatewayError('invalid_key', `The secondary key needs the property "${missing}".`);
}

export function createDuplicateKeyError({ key }: Definition, row: Row): Error {
  return new GatewayError('duplicate_key', `An object with ${formatKey([key], row)} exists already.`);
}

export function createDuplicateReadKeyError({ key, readKey }: Definition, row: Row): Error {
  return new GatewayError(
    'duplicate_secondary_key',
    `The secondary key ${formatKey(readKey, row)} of the object with ${formatKey([key], row)} exists already.`,
  );
}

export function formatKey(names: string[], row: Row): string {
  return names.map((name) => `${name} ${writeJson(getOwn(row, name))}`).join(', ');
}
