import { MAX_KEY_BYTES } from '../limits';
import {
  getNextKey,
  type Key,
  type KeyRange,
  MAX_SCAN_ENTRIES,
  scanBatches,
  type Storage,
} from '../storage/storage';
import { encodeInteger, encodeUtf8, type Id, type KeySpace } from '../store/keys';
import type { RowType } from '../store/row-type';
import { ABSENT_SORT_KEY, encodeIndexedValue, MAX_SORT_KEY_BYTES } from '../store/sort-key';
import type { Condition } from './conditions';

/** A row that may match. An index entry can be older than its row, so the conditions are still tested. */
export interface Candidate {
  id: Id;
  /** The row's stored value, if it has been read. */
  stored?: string | undefined;
  /** The sort keys by which the row was ordered. It is skipped if they have changed since. */
  sortKeys?: Key[];
}

/** Reads the primary key or one index in order, within the bounds that the conditions on its property set. */
export interface AccessPath {
  name: string;
  /** False if no condition narrows it. */
  isRestricted: boolean;
  /** It has one value, so its rows are in primary key order. */
  isSingleValue: boolean;
  /** `after` is exclusive; its `id` may be empty, to start at the first row with that sort key. */
  scan(
    batchSize: number,
    isDescending?: boolean,
    after?: { sortKey: Key; id: Id },
  ): AsyncIterable<Candidate[]>;
}

const ALL_KEYS: KeyRange = { from: '', to: '\xff' };

export function encodeKeyValue(type: RowType, value: unknown): Id {
  return type.maxIntegerKey === undefined
    ? encodeUtf8(value as string)
    : encodeInteger(value as number | string);
}

export function createPrimaryKeyPath(
  storage: Storage,
  keys: KeySpace,
  type: RowType,
  conditions: Condition[],
): AccessPath {
  const name = type.definition.key;
  let ranges = [ALL_KEYS];
  for (const { operator, values } of conditions.filter((condition) => condition.name === name)) {
    if (operator === 'eq' || operator === 'ne' || operator === 'in') continue;
    const id = encodeKeyValue(type, values[0]).slice(0, MAX_KEY_BYTES);
    if (operator === 'prefix') ranges = clipRanges(ranges, id, `${id}\xff`);
    else if (operator === 'gt' || operator === 'gte') ranges = clipRanges(ranges, id, ALL_KEYS.to);
    else ranges = clipRanges(ranges, '', getNextKey(id));
  }
  return {
    name,
    isRestricted: ranges[0] !== ALL_KEYS,
    isSingleValue: false,
    async *scan(batchSize, isDescending = false, after) {
      let remaining = ranges;
      if (after)
        remaining = isDescending
          ? clipRanges(ranges, '', after.id)
          : clipRanges(ranges, getNextKey(after.id), ALL_KEYS.to);
      for (const range of remaining) {
        for await (const entries of scanBatches(
          storage,
          addPrefix(keys.rowPrefix, range),
          batchSize,
          isDescending,
        ))
          yield entries.map(({ key, value }) => ({ id: key.slice(keys.rowPrefix.length), stored: value }));
      }
    },
  };
}

/** An index key is its prefix, a sort key, the byte 0 and an id. */
export class IndexPath implements AccessPath {
  readonly isRestricted: boolean;
  readonly isSingleValue: boolean;
  readonly #prefix: Key;
  /** Disjoint and ascending, without the prefix. */
  readonly #ranges: KeyRange[];

  constructor(
    private readonly storage: Storage,
    keys: KeySpace,
    type: RowType,
    readonly name: string,
    allConditions: Condition[],
  ) {
    this.#prefix = keys.getIndexPrefix(type.definition.indexes.indexOf(name));
    const encode = (value: unknown): Key => encodeIndexedValue(type.getPropertyType(name), value);
    const conditions = allConditions.filter(
      (condition) => condition.name === name && condition.operator !== 'ne',
    );
    const values = conditions.find(({ operator }) => operator === 'eq' || operator === 'in')?.values;
    let ranges = values ? [...new Set(values.map(encode))].toSorted().map(getValueRange) : [ALL_KEYS];
    for (const {
      operator,
      values: [bound],
    } of conditions) {
      if (operator === 'eq' || operator === 'in') continue;
      const sortKey = encode(bound);
      const end = getValueRange(sortKey).to;
      // A truncated sort key also stands for values on either side of the bound.
      const isInclusive = operator === 'gte' || operator === 'lte' || sortKey.length === MAX_SORT_KEY_BYTES;
      if (operator === 'prefix') ranges = clipRanges(ranges, sortKey, sortKey + ABSENT_SORT_KEY);
      else if (operator === 'gt' || operator === 'gte')
        ranges = clipRanges(ranges, isInclusive ? sortKey : end, ABSENT_SORT_KEY);
      else ranges = clipRanges(ranges, '', isInclusive ? end : sortKey);
    }
    this.#ranges = ranges;
    this.isRestricted = conditions.length > 0;
    this.isSingleValue = values?.length === 1;
  }

  /** For a path with one value, `after.sortKey` is ignored. */
  async *scan(
    batchSize: number,
    isDescending = false,
    after?: { sortKey: Key; id: Id },
  ): AsyncGenerator<Candidate[]> {
    const groupStart = this.isSingleValue ? this.#ranges[0]?.from : `${after?.sortKey}\0`;
    const from = after ? getNextKey(groupStart + after.id) : '';
    if (!isDescending || this.isSingleValue) return yield* this.#scanAscending(from, ALL_KEYS.to, batchSize);

    // Values descend, but rows with equal values ascend by id, and absent values come last.
    if (after) yield* this.#scanAscending(from, getValueRange(after.sortKey).to, batchSize);
    if (after?.sortKey === ABSENT_SORT_KEY) return;
    for (const range of clipRanges(this.#ranges, '', after?.sortKey ?? ABSENT_SORT_KEY).toReversed())
      yield* this.#scanDescending(range, batchSize);
    yield* this.#scanAscending(ABSENT_SORT_KEY, ALL_KEYS.to, batchSize);
  }

  async *#scanAscending(from: Key, to: Key, batchSize: number): AsyncGenerator<Candidate[]> {
    for (const range of clipRanges(this.#ranges, from, to)) {
      for await (const entries of scanBatches(this.storage, addPrefix(this.#prefix, range), batchSize))
        yield entries.map(({ key }) => this.#toCandidate(key));
    }
  }

  async *#scanDescending({ from, to }: KeyRange, batchSize: number): AsyncGenerator<Candidate[]> {
    for (let end = to; from < end;) {
      const { entries, hasMore } = await this.storage.scan(
        addPrefix(this.#prefix, { from, to: end }),
        Math.min(batchSize + 1, MAX_SCAN_ENTRIES),
        true,
      );
      const candidates = entries.map(({ key }) => this.#toCandidate(key));
      const groups = [...Map.groupBy(candidates, ({ sortKeys }) => sortKeys[0] as Key)];
      // The last group may be incomplete, and its lowest ids must come first.
      const [lastSortKey] = (hasMore && groups.pop()) || [];
      yield groups.flatMap(([, group]) => group.toReversed());
      if (lastSortKey === undefined) return;
      yield* this.#scanAscending(lastSortKey, getValueRange(lastSortKey).to, batchSize);
      end = lastSortKey;
    }
  }

  #toCandidate(key: Key): { id: Id; sortKeys: Key[] } {
    const separator = key.indexOf('\0');
    return { id: key.slice(separator + 1), sortKeys: [key.slice(this.#prefix.length, separator)] };
  }
}

function getValueRange(sortKey: Key): KeyRange {
  return { from: `${sortKey}\0`, to: `${sortKey}\x01` };
}

function clipRanges(ranges: KeyRange[], from: Key, to: Key): KeyRange[] {
  return ranges
    .map((range) => ({ from: range.from > from ? range.from : from, to: range.to < to ? range.to : to }))
    .filter((range) => range.from < range.to);
}

function addPrefix(prefix: Key, { from, to }: KeyRange): KeyRange {
  return { from: prefix + from, to: prefix + to };
}
