import { GatewayError } from '../../lib/errors';
import { INDEX_TYPE_KINDS } from '../definition';
import { MAX_KEY_BYTES, MAX_UNINDEXED_ROWS } from '../limits';
import type { Storage } from '../storage/storage';
import type { Id, KeySpace } from '../store/keys';
import type { RowType } from '../store/row-type';
import type { RowCodec } from '../store/stored-row';
import {
  type AccessPath,
  type Candidate,
  createPrimaryKeyPath,
  encodeKeyValue,
  IndexPath,
} from './access-path';
import type { Condition } from './conditions';
import { type Cursor, type Order, parseCursor } from './order';

export interface Query {
  conditions?: Condition[];
  /** Text that some property must contain, case-insensitively. */
  text?: string | undefined;
  /** If undefined, the planner chooses the order. */
  order?: Order | undefined;
}

/** One generation of an open store. */
export interface QueryTarget {
  storage: Storage;
  keys: KeySpace;
  codec: RowCodec;
  rowCount: number;
}

export interface Plan {
  order: Order;
  after: Cursor | undefined;
  candidates: AsyncIterable<Candidate[]> | Iterable<Candidate[]>;
  /** Whether the candidates are in `order`, only in the order of its first field, or neither. */
  presorted: 'fully' | 'by-first-field' | 'no';
  /** A property for whose lack of an index the plan reads rows that it does not return. */
  unindexedName: string | undefined;
}

/** Without `sort`, an index range of up to this many rows is listed in key order, and a larger one in index order. */
const MAX_KEY_ORDER_RANGE_ROWS = 1000;
/** A range of up to this many rows is sorted in memory, rather than found by filtering another index. */
const MAX_COLLECTED_ROWS = 10_000;

/** Chooses the index to read. `batchSize` is the number of rows that the caller expects to need. */
export async function planQuery(
  target: QueryTarget,
  query: Query,
  cursor: string | undefined,
  batchSize: number,
): Promise<Plan> {
  const {
    storage,
    keys,
    codec: { type },
  } = target;
  const { conditions = [] } = query;
  const keyPath = createPrimaryKeyPath(storage, keys, type, conditions);
  const paths = [
    keyPath,
    ...type.definition.indexes.map((name) => new IndexPath(storage, keys, type, name, conditions)),
  ];
  const restrictedPaths = paths
    .filter((path) => path.isRestricted)
    .toSorted((a, b) => Number(b.isSingleValue) - Number(a.isSingleValue));
  const toOrder = ({ name }: AccessPath): Order => [{ name, isDescending: false }];
  const after = cursor
    ? parseCursor(type, query.order ? [query.order] : [[], ...restrictedPaths.map(toOrder)], cursor)
    : undefined;
  let order = after?.order ?? query.order ?? [];
  const afterId = after?.position.at(-1);
  const isIndexed = (name: string): boolean => paths.some((path) => path.name === name);
  const unindexedName = [
    ...order.slice(0, 1),
    ...conditions.filter(({ operator }) => operator !== 'eq' && operator !== 'ne'),
  ].find(({ name }) => !isIndexed(name))?.name;

  const createPlan = (presorted: Plan['presorted'], candidates: Plan['candidates']): Plan => ({
    order,
    after,
    candidates,
    presorted,
    unindexedName,
  });
  const planIds = (ids: Id[]): Plan => {
    const remaining = [...new Set(ids)].filter(
      (id) => order.length > 0 || afterId === undefined || id > afterId,
    );
    return createPlan(order.length > 0 ? 'no' : 'fully', [remaining.toSorted().map((id) => ({ id }))]);
  };

  const ids = await findIdsByKey(target, conditions);
  if (ids) return planIds(ids);
  const [bestPath] = restrictedPaths;
  if (unindexedName !== undefined && !bestPath && target.rowCount > MAX_UNINDEXED_ROWS)
    throw createIndexRequiredError(type, unindexedName);

  let orderedPath = order.length > 0 ? paths.find(({ name }) => name === order[0]?.name) : keyPath;
  if (!orderedPath) return createPlan('no', (bestPath ?? keyPath).scan(Infinity));
  if (order.length === 0 && bestPath?.isSingleValue) orderedPath = bestPath;
  else {
    const canChooseOrder = !query.order && !after;
    // The first page of an unsorted query may have chosen the index's order because no range was small.
    const otherPaths =
      !query.order && order.length > 0 ? [] : restrictedPaths.filter((path) => path !== orderedPath);
    for (const path of otherPaths) {
      const rangeIds = await collectIds(path, canChooseOrder ? MAX_KEY_ORDER_RANGE_ROWS : MAX_COLLECTED_ROWS);
      if (rangeIds) return planIds(rangeIds);
    }
    if (canChooseOrder && bestPath && bestPath !== keyPath) {
      orderedPath = bestPath;
      order = toOrder(bestPath);
    }
  }
  const hasMoreFields = order.length > 1;
  const start = after && { sortKey: after.position[0] ?? '', id: hasMoreFields ? '' : (afterId ?? '') };
  return createPlan(
    hasMoreFields ? 'by-first-field' : 'fully',
    orderedPath.scan(batchSize, order[0]?.isDescending, start),
  );
}

/** Returns the candidates of conditions that name primary keys or a whole secondary key, else undefined. */
async function findIdsByKey(
  { storage, keys, codec: { type } }: QueryTarget,
  conditions: Condition[],
): Promise<Id[] | undefined> {
  const { key, readKey } = type.definition;
  const findValues = (name: string, ...operators: string[]): unknown[] | undefined =>
    conditions.find((condition) => condition.name === name && operators.includes(condition.operator))?.values;
  const keyValues = findValues(key, 'eq', 'in');
  if (keyValues) {
    const ids = keyValues.filter((value) => value !== null).map((value) => encodeKeyValue(type, value));
    return ids.filter((id) => id.length <= MAX_KEY_BYTES);
  }
  const parts = readKey.map((name) => findValues(name, 'eq')?.[0]);
  const readKeys =
    readKey.length === 1 ? findValues(readKey[0] as string, 'eq', 'in')?.map((value) => [value]) : [parts];
  if (!readKeys || readKey.length === 0 || readKeys[0]?.includes(undefined)) return undefined;
  const entries = await storage.get(readKeys.map((values) => keys.getUniqueKey(values)));
  return entries.filter((entry) => entry !== undefined).map((entry) => JSON.parse(entry));
}

/** Returns undefined if `path` has over `maxCount` rows. */
async function collectIds(path: AccessPath, maxCount: number): Promise<Id[] | undefined> {
  const ids: Id[] = [];
  for await (const candidates of path.scan(maxCount + 1)) {
    for (const { id } of candidates) ids.push(id);
    if (ids.length > maxCount) return undefined;
  }
  return ids;
}

export function createIndexRequiredError(type: RowType, name: string): GatewayError {
  const canBeIndexed = INDEX_TYPE_KINDS.includes(type.getPropertyType(name).kind) && !type.isEncrypted(name);
  const remedy = canBeIndexed
    ? `add an index on "${name}" to the table`
    : `"${name}" cannot be indexed, so add a condition on an indexed property`;
  return new GatewayError(
    'index_required',
    `A sort or range condition without an index can read at most ${MAX_UNINDEXED_ROWS} objects; ${remedy}.`,
  );
}
