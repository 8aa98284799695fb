import { ExactNumber, toMessageNumber } from '../json/exact-number';
import { type Fields, isDate, isRecord } from '../json/objects';
import { MAX_DEPTH } from '../limits';
import { createConverter } from './convert';
import type { Field, RecordType, Type } from './types';

const UNKNOWN: Type = { kind: 'null' };
const STRING: Type = { kind: 'string' };
const JSON_TYPE: Type = { kind: 'json' };
const BIGINT: Type = { kind: 'integer', bits: 64 };
const TIMESTAMP: Type = { kind: 'timestamp' };
const DATE: Type = { kind: 'date' };
const DECIMAL: Type = { kind: 'decimal' };

/** The narrowest fields that accept every sample, in order of first occurrence. A field seen only as null is `json`. */
export function inferFields(samples: Iterable<Fields>): Field[] {
  let type = UNKNOWN;
  for (const sample of samples) type = widenType(type, inferType(sample, 0));
  const resolved = resolveUnknownTypes(type);
  return resolved.kind === 'record' ? resolved.fields : [];
}

/** Like `inferFields` for one value, except that an array or record is `json`. Null has the type `null`. */
export function widenScalarType(type: Type, value: unknown): Type {
  return widenType(type, inferType(value, MAX_DEPTH));
}

function inferType(value: unknown, depth: number): Type {
  if (value === null || value === undefined) return UNKNOWN;
  if (typeof value === 'boolean') return { kind: 'boolean' };
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BIGINT : { kind: 'float', bits: 64 };
  if (typeof value === 'bigint' || value instanceof ExactNumber) return inferNumberType(value.toString());
  if (typeof value === 'string') return inferTextType(value);
  if (Buffer.isBuffer(value)) return { kind: 'bytes' };
  if (isDate(value)) return TIMESTAMP;
  if (depth >= MAX_DEPTH) return JSON_TYPE;
  if (Array.isArray(value)) {
    return {
      kind: 'array',
      items: value.map((item) => inferType(item, depth + 1)).reduce(widenType, UNKNOWN),
    };
  }
  if (!isRecord(value)) return JSON_TYPE;
  const fields = Object.entries(value).map(([name, item]) => ({ name, type: inferType(item, depth + 1) }));
  return { kind: 'record', fields };
}

function inferNumberType(digits: string): Type {
  if (/^-?\d+$/.test(digits)) return matchesType(digits, BIGINT) ? BIGINT : DECIMAL;
  return typeof toMessageNumber(digits) === 'number' ? { kind: 'float', bits: 64 } : DECIMAL;
}

function inferTextType(text: string): Type {
  if (!/^\d{4}-\d\d-\d\d(?:$|T)/.test(text)) return STRING;
  const type = text.includes('T') ? TIMESTAMP : DATE;
  return matchesType(text, type) ? type : STRING;
}

function matchesType(value: unknown, type: Type): boolean {
  try {
    createConverter(type)(value);
    return true;
  } catch {
    return false;
  }
}

const NUMBER_KINDS = ['integer', 'float', 'decimal'];
const TEXT_KINDS = ['date', 'timestamp', 'string'];

/** The fields by name of each record type that is being widened. */
const fieldsByName = new WeakMap<RecordType, Map<string, Field>>();

/** Mutates `target`, so the cost is linear in the size of `other`. */
function widenRecord(target: RecordType, other: RecordType): Type {
  const existingFields =
    fieldsByName.get(target) ?? new Map(target.fields.map((field) => [field.name, field]));
  fieldsByName.set(target, existingFields);
  for (const field of other.fields) {
    const existing = existingFields.get(field.name);
    if (existing) {
      existing.type = widenType(existing.type, field.type);
    } else {
      existingFields.set(field.name, field);
      target.fields.push(field);
    }
  }
  return target;
}

function widenType(a: Type, b: Type): Type {
  if (a.kind === 'null') return b;
  if (b.kind === 'null') return a;
  if (a.kind === 'array' && b.kind === 'array') return { kind: 'array', items: widenType(a.items, b.items) };
  if (a.kind === 'record' && b.kind === 'record') return widenRecord(a, b);
  if (a.kind === b.kind) return a;
  if (NUMBER_KINDS.includes(a.kind) && NUMBER_KINDS.includes(b.kind)) {
    return NUMBER_KINDS.indexOf(a.kind) > NUMBER_KINDS.indexOf(b.kind) ? a : b;
  }
  return TEXT_KINDS.includes(a.kind) && TEXT_KINDS.includes(b.kind) ? STRING : JSON_TYPE;
}

function resolveUnknownTypes(type: Type): Type {
  if (type.kind === 'array') return { kind: 'array', items: resolveUnknownTypes(type.items) };
  if (type.kind !== 'record') return type.kind === 'null' ? JSON_TYPE : type;
  if (type.fields.length === 0) return JSON_TYPE;
  return {
    kind: 'record',
    fields: type.fields.map((field) => ({ name: field.name, type: resolveUnknownTypes(field.type) })),
  };
}
