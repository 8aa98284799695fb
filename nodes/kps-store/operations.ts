import { GatewayError } from '../lib/errors';
import { type Fields, getOwn, isRecord } from '../lib/json/objects';
import { formatBytes } from '../lib/limits';
import { parseCommaList } from './definition';
import { MAX_SEARCH_BYTES, MAX_SEARCH_ROWS } from './limits';
import { createCondition } from './query/conditions';
import { parseOrder } from './query/order';
import type { Query } from './query/plan';
import { createProjection } from './query/projection';
import { checkBatchSize, mapBatch, withBatchIndex } from './store/batch';
import type { WriteResult } from './store/edit';
import type { Patch, RowType } from './store/row-type';
import { isOrdered } from './store/sort-key';
import type { Store } from './store/store';

/** Converts a row's JSON to a message payload. */
export function toPayload({ type }: Store, text: string | undefined): Fields | null {
  return text === undefined ? null : type.toMessage(type.parseRow(text));
}

/** Validates and copies a message's objects. A single object without a primary key takes `msg.key`. */
export function createPatches({ type }: Store, { payload, key }: Fields, extra: 'error' | 'ignore'): Patch[] {
  const validation = { strict: false, extra };
  if (Array.isArray(payload)) {
    checkBatchSize(payload);
    return Array.from(
      payload,
      withBatchIndex((object) => type.createPatch(object, validation)),
    );
  }
  if (!isRecord(payload))
    throw new GatewayError('invalid_input', 'msg.payload must be an object, or an array of objects.');
  const hasOwnKey = key === undefined || key === null || getOwn(payload, type.definition.key) !== undefined;
  return [type.createPatch(payload, validation, hasOwnKey ? undefined : type.convertKey(key))];
}

/** Sets `msg.payload` to the stored objects, and `msg.stale` if a stored version was greater. */
export function setWriteResults({ type }: Store, msg: Fields, results: WriteResult[]): void {
  const objects = results.map(({ row }) => type.toMessage(row));
  const isBatch = Array.isArray(msg.payload);
  msg.payload = isBatch ? objects : objects[0];
  if (type.versionProperty === undefined) return;
  const staleIndexes = results.flatMap(({ outcome }, index) => (outcome === 'stale' ? [index] : []));
  delete msg.stale;
  delete msg.staleIndexes;
  if (staleIndexes.length > 0) Object.assign(msg, { stale: true }, isBatch && { staleIndexes });
}

/** Estimates the size of converted values without serializing them. */
export function estimateBytes(value: unknown): number {
  if (typeof value === 'string') return value.length + 16;
  if (typeof value !== 'object' || value === null) return 16;
  let bytes = 16;
  if (Array.isArray(value)) for (const item of value) bytes += estimateBytes(item);
  else for (const name in value) bytes += estimateBytes((value as Fields)[name]);
  return bytes;
}

export function getMessageId({ type }: Store, { key }: Fields): string {
  if (key === undefined || key === null)
    throw new GatewayError('invalid_key', `Set msg.key to the object's "${type.definition.key}".`);
  return type.encodeId(type.convertKey(key));
}

/** Deletes the object that an NGSI deletion message identifies by its primary key or, failing that, its secondary key. */
export async function deleteEntity(store: Store, { payload, key }: Fields): Promise<void> {
  if (!isRecord(payload)) return;
  const { type } = store;
  const { definition } = type;
  const primaryKey = getOwn(payload, definition.key) ?? key;
  if (primaryKey !== undefined && primaryKey !== null) {
    await store.delete(type.encodeId(type.convertKey(primaryKey)));
    return;
  }
  const values = Object.fromEntries(
    definition.readKey.map((name) => [name, type.convertKeyPart(name, getOwn(payload, name))]),
  );
  await store.write(1, 0, (edit) => {
    const id = edit.findIdByReadKey(values);
    if (id !== undefined) edit.delete(id);
  });
}

export async function getObject(store: Store, msg: Fields): Promise<Fields | null> {
  const { key, readKey } = msg;
  const byReadKey = (key === undefined || key === null) && readKey !== undefined;
  const id = byReadKey ? undefined : getMessageId(store, msg);
  await store.flushWrites();
  return toPayload(store, await (id === undefined ? store.getByReadKey([readKey].flat()) : store.get(id)));
}

/** `payload` is text, or an object of property to value or to `{operator: value}`. */
function parseSearchPayload(type: RowType, payload: unknown): Query {
  if (typeof payload === 'string' || typeof payload === 'number') return { text: String(payload) };
  if (payload === undefined || payload === null) return {};
  if (!isRecord(payload))
    throw new GatewayError(
      'invalid_input',
      'To search, msg.payload must be text or an object of property to value.',
    );
  const conditions = Object.entries(payload).flatMap(([name, value]) => {
    // For a Map or Json property, an object is the value to match.
    if (!isRecord(value) || !isOrdered(type.getPropertyType(name)))
      return [createCondition(type, name, 'eq', [value])];
    if (Object.keys(value).length === 0)
      throw new GatewayError('invalid_query', `The condition on "${name}" has no operator.`);
    return Object.entries(value).map(([operator, operand]) =>
      createCondition(type, name, operator, operator === 'in' ? [operand].flat() : [operand]),
    );
  });
  return { conditions };
}

/** Reads a message property that is a comma-separated string or an array of property names. */
function parseNames(msg: Fields, property: 'sort' | 'fields'): string[] | undefined {
  const items = [msg[property] ?? []].flat();
  if (!items.every((item) => typeof item === 'string'))
    throw new GatewayError(
      'invalid_query',
      `msg.${property} must be a string such as "age,name", or an array of names.`,
    );
  const names = parseCommaList(items.join());
  return names.length > 0 ? names : undefined;
}

/** Returns the first `limit` matches. Without `limit`, returns all matches or throws. */
export async function searchObjects(
  store: Store,
  msg: Fields,
  limit?: number,
): Promise<{ objects: unknown[]; truncated: boolean }> {
  const { type } = store;
  const sortNames = parseNames(msg, 'sort');
  const fields = parseNames(msg, 'fields');
  const query = { ...parseSearchPayload(type, msg.payload), order: sortNames && parseOrder(type, sortNames) };
  const formatRow = fields && createProjection(type, fields);
  await store.flushWrites();
  const { rows, byteCount, hasMore } = await store.findPage(query, {
    limit: limit ?? MAX_SEARCH_ROWS,
    maxBytes: MAX_SEARCH_BYTES + 1,
    formatRow,
  });
  if (byteCount > MAX_SEARCH_BYTES || (hasMore && limit === undefined)) {
    const limits = `${MAX_SEARCH_ROWS} objects or ${formatBytes(MAX_SEARCH_BYTES)}`;
    throw new GatewayError(
      'too_large',
      `The search matches over ${limits}; narrow it, set the option "limit", or iterate.`,
    );
  }
  return { objects: await mapBatch(rows, (text) => toPayload(store, text)), truncated: hasMore };
}
