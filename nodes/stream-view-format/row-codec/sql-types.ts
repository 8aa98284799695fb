// How the types of a schema map to DuckDB's.
import { GatewayError } from '../../lib/errors';
import { type Fields, getOwn } from '../../lib/json/objects';
import { writeJson } from '../../lib/json/write';
import type { Field, Type } from '../../lib/schema/types';
import { createWriter } from '../../lib/schema/write';

export const MAX_PRECISION = 38;
/** The scale of a `decimal` whose schema names none. */
const DEFAULT_SCALE = 12;
const INTEGER_NAMES = { 8: 'TINYINT', 16: 'SMALLINT', 32: 'INTEGER', 64: 'BIGINT' };

export function quoteIdentifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/**
 * The DuckDB type that holds every value of `type`. Times have a zone; see `time-zones.ts`. The kinds in `textKinds`
 * become VARCHAR.
 */
export function toSqlType(type: Type, textKinds: readonly Type['kind'][] = []): string {
  if (textKinds.includes(type.kind)) return 'VARCHAR';
  switch (type.kind) {
    case 'boolean':
      return 'BOOLEAN';
    case 'integer':
      return (type.unsigned ? 'U' : '') + INTEGER_NAMES[type.bits];
    // A FLOAT would change the digits that were written.
    case 'float':
      return 'DOUBLE';
    case 'decimal':
      return `DECIMAL(${type.precision},${type.scale ?? 0})`;
    case 'bytes':
      return 'BLOB';
    case 'date':
      return 'DATE';
    case 'time':
      return 'TIMETZ';
    case 'timestamp':
      return 'TIMESTAMPTZ';
    case 'array':
      return `${toSqlType(type.items, textKinds)}[]`;
    case 'map':
      return `MAP(${toSqlType(type.keys, textKinds)},${toSqlType(type.values, textKinds)})`;
    case 'record':
      return `STRUCT(${type.fields.map((field) => `${quoteIdentifier(field.name)} ${toSqlType(field.type, textKinds)}`).join()})`;
    case 'json':
    case 'union':
      return 'JSON';
    case 'string':
    case 'null':
      return 'VARCHAR';
  }
}

/** Returns fields that SQL can hold, so that a value beyond them is reported and never rounded. Throws if it cannot. */
export function toStorableFields(fields: readonly Field[]): Field[] {
  return fields.map(({ name, type }) => ({ name, type: toStorableType(type) }));
}

function toStorableType(type: Type): Type {
  switch (type.kind) {
    case 'decimal':
      if (type.precision === undefined) return { ...type, precision: MAX_PRECISION, scale: DEFAULT_SCALE };
      if (type.precision <= MAX_PRECISION) return type;
      throw new GatewayError(
        'invalid_schema',
        `A decimal in SQL has at most ${MAX_PRECISION} digits; use string for more.`,
      );
    case 'array':
      return { ...type, items: toStorableType(type.items) };
    case 'map':
      return { ...type, keys: toStorableType(type.keys), values: toStorableType(type.values) };
    case 'record':
      return { ...type, fields: toStorableFields(type.fields) };
    default:
      return type;
  }
}

/** Whether `ColumnEncoder` gives DuckDB's own representation. Any other type is encoded as text, which SQL casts. */
export function isNativeType({ kind }: Type): boolean {
  return ['boolean', 'integer', 'float', 'timestamp', 'string', 'null'].includes(kind);
}

export function isTemporalType({ kind }: Type): boolean {
  return kind === 'timestamp' || kind === 'time';
}

function isNestedType({ kind }: Type): boolean {
  return kind === 'array' || kind === 'map' || kind === 'record';
}

/** Returns a test for a value that holds a time with digits past the microsecond, or undefined if `type` has no times. */
export function createPrecisionTest(type: Type): ((value: unknown) => boolean) | undefined {
  if (isTemporalType(type)) {
    const minLength = (type.kind === 'time' ? '00:00:00.0000001' : '2000-01-01T00:00:00.0000001').length;
    return (value) => typeof value === 'string' && value.length >= minLength && /\.\d{6}0*[1-9]/.test(value);
  }
  if (type.kind === 'record') {
    const tests = type.fields.map((field) => createPrecisionTest(field.type));
    if (!tests.some(Boolean)) return undefined;
    return (value) =>
      value !== null && type.fields.some(({ name }, index) => tests[index]?.(getOwn(value as Fields, name)));
  }
  const test =
    type.kind === 'array'
      ? createPrecisionTest(type.items)
      : type.kind === 'map' && createPrecisionTest(type.values);
  return test ? (value) => value !== null && Object.values(value as object).some(test) : undefined;
}

/** The SQL that converts `column`, as `ColumnEncoder` wrote it, to the SQL type of `type`. */
export function formatCast(column: string, type: Type): string {
  // A cast from JSON would take the text of bytes and of JSON values literally.
  const parsed = isNestedType(type)
    ? `${column}::JSON::${toSqlType(type, ['bytes', 'json', 'union'])}`
    : column;
  return `${parsed}::${toSqlType(type)}`;
}

/** Returns a function that writes a value in message form, other than null, as the text that `formatCast` reads. */
export function createTextWriter(type: Type): (value: unknown) => string {
  const toTextValues = createNonNullTextConverter(type);
  if (isNestedType(type)) return (value) => toWellFormedJson(writeJson(toTextValues(value)));
  return toTextValues as (value: unknown) => string;
}

/** DuckDB rejects the escape of a lone surrogate, which UTF-8 cannot represent. */
export function toWellFormedJson(json: string): string {
  if (!json.includes('\\ud')) return json;
  return json.replace(/\\(?:\\|(ud[89a-f]..))/g, (escape, surrogate) => (surrogate ? '\ufffd' : escape));
}

/** Converts every scalar to text, since DuckDB reads a JSON number through a double. */
function createTextConverter(type: Type): (value: unknown) => unknown {
  const convert = createNonNullTextConverter(type);
  return (value) => (value === null || value === undefined ? null : convert(value));
}

function createNonNullTextConverter(type: Type): (value: unknown) => unknown {
  switch (type.kind) {
    case 'bytes':
      return (value) => (value as Buffer).toString('hex').replace(/../g, '\\x$&');
    case 'time':
      return (value) => (value as string).replace(/Z$/, '+00:00');
    case 'json':
    case 'union': {
      const write = createWriter(type);
      return (value) => toWellFormedJson(write(value));
    }
    case 'array': {
      const convertItem = createTextConverter(type.items);
      return (value) => (value as unknown[]).map(convertItem);
    }
    case 'map': {
      const convertValue = createTextConverter(type.values);
      return (value) =>
        Object.fromEntries(Object.entries(value as Fields).map(([key, item]) => [key, convertValue(item)]));
    }
    case 'record': {
      const fields = type.fields.map(({ name, type: fieldType }) => ({
        name,
        convert: createTextConverter(fieldType),
      }));
      return (value) =>
        Object.fromEntries(fields.map(({ name, convert }) => [name, convert(getOwn(value as Fields, name))]));
    }
    default:
      return String;
  }
}
