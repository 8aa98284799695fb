import {
  type DuckDBBlobValue,
  type DuckDBListValue,
  type DuckDBMapValue,
  DuckDBStructValue,
  type DuckDBType,
  DuckDBTypeId as Id,
  type DuckDBUnionValue,
  type DuckDBValue,
  type DuckDBVariantValue,
} from '@duckdb/node-api';
import { ExactNumber } from '../../../lib/json/exact-number';
import { parseJson, parseMessageJson } from '../../../lib/json/parse';
import { VARIANT_KEY_PREFIX } from './duckdb-patches';
import { toShortestFloat } from '../../../lib/schema/numbers';

/** Dates count days in a number; times count their units in a bigint. */
const INFINITE_TIMES = new Map<number | bigint, string>([
  [2 ** 31 - 1, 'infinity'],
  [1 - 2 ** 31, '-infinity'],
  [2n ** 63n - 1n, 'infinity'],
  [1n - 2n ** 63n, '-infinity'],
]);

/** A string, to be passed over, or what DuckDB allows beyond JSON: a bare NaN or infinity, and a last comma. */
const LOOSE_JSON = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?nan)|(-?)inf(?:inity)?|,(?=\s*[\]}])/gi;

export type ValueConverter = (value: DuckDBValue) => unknown;

/** Gives a result's value in message form or, if `exact`, with its long numbers ready for a writer. */
export function createValueConverter(type: DuckDBType, exact: boolean): ValueConverter {
  const convert = createNonNullConverter(type, exact) as ValueConverter;
  return (value) => (value === null || value === undefined ? null : convert(value));
}

function createNonNullConverter(type: DuckDBType, exact: boolean): (value: never) => unknown {
  const toExactDigits = (value: { toString(): string }): unknown =>
    exact ? new ExactNumber(value.toString()) : value.toString();
  switch (type.typeId) {
    case Id.VARCHAR:
      if (type.alias === 'JSON') return createJsonReader(exact ? parseJson : parseMessageJson);
      return String;
    case Id.BIGINT:
    case Id.UBIGINT:
    case Id.HUGEINT:
    case Id.UHUGEINT:
    case Id.BIGNUM:
      return (value: bigint) => (Number.isSafeInteger(Number(value)) ? Number(value) : toExactDigits(value));
    case Id.DECIMAL:
      return toExactDigits;
    case Id.FLOAT:
      return toShortestFloat;
    case Id.BLOB:
      return ({ bytes }: DuckDBBlobValue) => Buffer.from(bytes);
    case Id.DATE:
    case Id.TIMESTAMP:
    case Id.TIMESTAMP_S:
    case Id.TIMESTAMP_MS:
    case Id.TIMESTAMP_NS:
      return formatIsoTime;
    case Id.TIMESTAMP_TZ:
    case Id.TIMESTAMP_TZ_NS:
    case Id.TIME_TZ:
      return (value: object) =>
        formatIsoTime(value).replace(/[+-]\d\d$/, (hours) => (hours === '+00' ? 'Z' : `${hours}:00`));
    case Id.LIST:
    case Id.ARRAY: {
      const item = createValueConverter(type.valueType, exact);
      return ({ items }: DuckDBListValue) => items.map(item);
    }
    case Id.MAP: {
      const [key, item] = [
        createValueConverter(type.keyType, false),
        createValueConverter(type.valueType, exact),
      ];
      return ({ entries }: DuckDBMapValue) =>
        Object.fromEntries(entries.map((entry) => [formatMapKey(key(entry.key)), item(entry.value)]));
    }
    case Id.STRUCT: {
      const fields = type.entryTypes.map((entry) => createValueConverter(entry, exact));
      return (struct: DuckDBListValue | DuckDBStructValue) => {
        // Only an object inside a VARIANT arrives with its keys: see `duckdb-patches.ts`.
        const isVariant = struct instanceof DuckDBStructValue;
        const items = isVariant ? Object.values(struct.entries) : struct.items;
        const values = fields.map((field, index) => field(items[index] ?? null));
        if (!isVariant && type.entryNames.every((name) => name === '')) return values;
        const prefixLength = isVariant ? VARIANT_KEY_PREFIX.length : 0;
        return Object.fromEntries(
          type.entryNames.map((name, index) => [name.slice(prefixLength), values[index]]),
        );
      };
    }
    case Id.UNION:
      return ({ tag, value }: DuckDBUnionValue) =>
        createValueConverter(type.memberTypeForTag(tag), exact)(value);
    case Id.VARIANT:
      return ({ value, type: valueType }: DuckDBVariantValue) =>
        valueType ? createValueConverter(valueType, exact)(value) : null;
    default:
      return (value: DuckDBValue) => (typeof value === 'object' ? String(value) : value);
  }
}

/** NaN and the infinities become their names as text, as `writeJson` has them. */
function createJsonReader(parse: (text: string) => unknown): (text: string) => unknown {
  const repairToken = (token: string, nan?: string, sign?: string): string =>
    nan ? '"NaN"' : sign !== undefined ? `"${sign}Infinity"` : token === ',' ? '' : token;
  return (text) => parse(/nan|inf|,\s*[\]}]/i.test(text) ? text.replace(LOOSE_JSON, repairToken) : text);
}

/** The client would spell some kinds of infinity as a far date. */
function formatIsoTime(time: { toString(): string }): string {
  const [units] = Object.values(time as object) as [number | bigint];
  return INFINITE_TIMES.get(units) ?? time.toString().replace(/(?<=\d) (?=\d)/, 'T');
}

function formatMapKey(key: unknown): string {
  return typeof key === 'string' ? key : JSON.stringify(key);
}
