// Patches for values that DuckDB's client changes as it reads them. They apply to the engine's main thread only.
import {
  DuckDBStructVector,
  DuckDBTimestampTZValue,
  DuckDBVarCharVector,
  DuckDBVariantVector,
  listValue,
} from '@duckdb/node-api';

/** Starts every key of an object inside a VARIANT. The reader of the value removes it. */
export const VARIANT_KEY_PREFIX = '.';

DuckDBTimestampTZValue.timezoneOffsetInMinutes = 0;

// The client caches every string for the lifetime of its chunk, which doubles the memory of long rows.
const getString = Reflect.get(DuckDBVarCharVector.prototype, 'getItem');
Object.assign(DuckDBVarCharVector.prototype, {
  getItem(this: { itemCache: unknown[] }, rowIndex: number) {
    const text = getString.call(this, rowIndex);
    this.itemCache[rowIndex] = undefined;
    return text;
  },
});

// The client collects a struct's fields by name, which loses `__proto__`. Return them as a list instead.
Object.assign(DuckDBStructVector.prototype, {
  getItem(this: DuckDBStructVector, rowIndex: number) {
    if (!this.isItemValid(rowIndex)) return null;
    return listValue(this.type.entryTypes.map((_, fieldIndex) => this.getItemValue(rowIndex, fieldIndex)));
  },
});

// It does the same to the objects in a VARIANT, where it also takes an empty key for a tuple.
const bindChildVectors = Reflect.get(DuckDBVariantVector.prototype, 'bindListChildVectors') as () => void;
Object.assign(DuckDBVariantVector.prototype, {
  bindListChildVectors(this: { keysEntry: { getItem(index: number): string } }) {
    bindChildVectors.call(this);
    const keys = this.keysEntry;
    this.keysEntry = { getItem: (index) => VARIANT_KEY_PREFIX + keys.getItem(index) };
  },
});
