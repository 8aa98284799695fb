import { ExactNumber } from '../json/exact-number';
import { type Fields, isDate, isRecord, setOwn } from '../json/objects';
import { toExactValue, toMessageValue } from '../json/copy';
import { writeJson } from '../json/write';
import { compileFieldMapper } from './field-mapper';
import { addErrorPath, TypeMismatchError } from './type-mismatch';
import { createDecimalConverter, createFloatConverter, createIntegerConverter } from './numbers';
import { type DateOptions, createTemporalConverter } from './temporal';
import type { Field, RecordType, Type } from './types';

/** Returns a fresh copy of the value in its type's message form, or throws a `TypeMismatchError`. Undefined becomes null. */
export type Converter = (value: unknown) => unknown;

export interface ConvertOptions extends DateOptions {
  /** The JSON kind must match: no number from text, no text from a number. */
  strict?: boolean;
  /** Large numbers inside `json` values stay `ExactNumber`: for values that go to a writer, not a message. */
  exact?: boolean;
}

export function createConverter(type: Type, options: ConvertOptions = {}): Converter {
  const convert = createNonNullConverter(type, options);
  return (value) => {
    if (value !== null && value !== undefined) return convert(value);
    if (type.notNull) throw new TypeMismatchError(null, type);
    return null;
  };
}

/** Converts an object by name or an array by position. Keys that the schema lacks are dropped. */
export function createRowConverter(
  fields: Field[],
  options: ConvertOptions = {},
): (value: unknown) => Fields {
  return createRecordConverter({ kind: 'record', fields }, options);
}

function createNonNullConverter(type: Type, options: ConvertOptions): Converter {
  const strict = options.strict === true;
  switch (type.kind) {
    case 'boolean':
      return (value) => (typeof value === 'boolean' ? value : toBoolean(value, type, strict));
    case 'string':
      return type.symbols ? createEnumConverter(type, type.symbols) : (value) => toText(value, type, strict);
    case 'integer':
      return createIntegerConverter(type, strict);
    case 'float':
      return createFloatConverter(type, strict);
    case 'decimal':
      return createDecimalConverter(type, strict);
    case 'bytes':
      return (value) => toBytes(value, type);
    case 'date':
    case 'time':
    case 'timestamp':
      return createTemporalConverter(type, options);
    case 'json':
      return options.exact ? toExactValue : toMessageValue;
    case 'null':
      return () => null;
    case 'array':
      return createArrayConverter(type, createConverter(type.items, options));
    case 'map':
      return createMapConverter(type, createConverter(type.keys), createConverter(type.values, options));
    case 'record':
      return createRecordConverter(type, options);
    case 'union':
      return createUnionConverter(type, type.options, options);
  }
}

const BOOLEANS = new Map([
  ['true', true],
  ['false', false],
  ['1', true],
  ['0', false],
]);

function toBoolean(value: unknown, type: Type, strict: boolean): boolean {
  const isCoercible = !strict && (typeof value === 'string' || typeof value === 'number');
  const result = isCoercible ? BOOLEANS.get(String(value).trim().toLowerCase()) : undefined;
  if (result === undefined) throw new TypeMismatchError(value, type);
  return result;
}

function toText(value: unknown, type: Type, strict: boolean): string {
  if (typeof value === 'string') return value;
  if (strict || Buffer.isBuffer(value)) throw new TypeMismatchError(value, type);
  if (typeof value === 'number' || value instanceof ExactNumber) return value.toString();
  return isDate(value) ? (toMessageValue(value) as string) : writeJson(value);
}

function createEnumConverter(type: Type, symbols: string[]): Converter {
  return (value) => {
    if (typeof value !== 'string' || !symbols.includes(value)) throw new TypeMismatchError(value, type);
    return value;
  };
}

const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;

function toBytes(value: unknown, type: Type): Buffer {
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  // A UUID is also valid Base64url, which would decode to 27 meaningless bytes.
  if (typeof value === 'string' && UUID.test(value)) return Buffer.from(value.replaceAll('-', ''), 'hex');
  const isBase64 = typeof value === 'string' && /^[\w+/-]*={0,2}$/.test(value);
  if (!isBase64 || value.replace(/=+$/, '').length % 4 === 1)
    throw new TypeMismatchError(value, type, 'it is not Base64');
  return Buffer.from(value, 'base64');
}

function createArrayConverter(type: Type, convertItem: Converter): Converter {
  return (value) => {
    if (!Array.isArray(value)) throw new TypeMismatchError(value, type);
    const items: unknown[] = [];
    try {
      for (const item of value) items.push(convertItem(item));
    } catch (error) {
      throw addErrorPath(error, items.length);
    }
    return items;
  };
}

function createMapConverter(type: Type, convertKey: Converter, convertValue: Converter): Converter {
  return (value) => {
    if (!isRecord(value)) throw new TypeMismatchError(value, type);
    const map: Fields = {};
    for (const sourceKey of Object.keys(value)) {
      try {
        const key = String(convertKey(sourceKey));
        if (Object.hasOwn(map, key)) throw new TypeMismatchError(value, type, `two keys both mean ${key}`);
        setOwn(map, key, convertValue(value[sourceKey]));
      } catch (error) {
        throw addErrorPath(error, sourceKey);
      }
    }
    return map;
  };
}

function createRecordConverter(type: RecordType, options: ConvertOptions): (value: unknown) => Fields {
  const { fields } = type;
  const mapFields = compileFieldMapper(
    fields.map((field) => [field.name, createConverter(field.type, options)]),
  );
  const toNamedFields = (items: unknown[]): Fields => {
    if (items.length > fields.length)
      throw new TypeMismatchError(items, type, 'it has more items than there are fields');
    return Object.fromEntries(fields.map(({ name }, index) => [name, items[index]]));
  };
  return (value) => {
    const source = Array.isArray(value) && !options.strict ? toNamedFields(value) : value;
    if (!isRecord(source)) throw new TypeMismatchError(value, type);
    return mapFields(source);
  };
}

/** Prefers an option that accepts the value without coercion. */
function createUnionConverter(type: Type, choices: Type[], options: ConvertOptions): Converter {
  const converters = (options.strict ? [true] : [true, false]).flatMap((strict) =>
    choices
      .filter(({ kind }) => kind !== 'null')
      .map((choice) => createConverter(choice, { ...options, strict })),
  );
  return (value) => {
    for (const convert of converters) {
      try {
        return convert(value);
      } catch (error) {
        if (!(error instanceof TypeMismatchError)) throw error;
      }
    }
    throw new TypeMismatchError(value, type);
  };
}
