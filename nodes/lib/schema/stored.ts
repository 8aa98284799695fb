// The form in which types are written to disk and hashed. It must not change when `Type` does.
import type { SchemaObject } from 'ajv';
import type { Field, Type } from './types';

// prettier-ignore
const STORED_KINDS = [
  'boolean', 'bytes', 'date', 'time', 'timestamp', 'json', 'null', 'string',
  'integer', 'float', 'decimal', 'array', 'map', 'record', 'union',
] as const;

export interface StoredTypeV1 {
  kind: (typeof STORED_KINDS)[number];
  notNull?: boolean;
  nullAt?: number;
  symbols?: string[];
  bits?: number;
  unsigned?: boolean;
  precision?: number;
  scale?: number;
  items?: StoredTypeV1;
  keys?: StoredTypeV1;
  values?: StoredTypeV1;
  fields?: StoredFieldV1[];
  options?: StoredTypeV1[];
}

export interface StoredFieldV1 {
  name: string;
  type: StoredTypeV1;
}

type KeyOfUnion<T> = T extends unknown ? keyof T : never;

/** The stored name of each property of `Type`. Renaming or adding a property there fails to compile here. */
const STORED_KEYS: Record<KeyOfUnion<Type>, keyof StoredTypeV1> = {
  kind: 'kind',
  notNull: 'notNull',
  nullAt: 'nullAt',
  symbols: 'symbols',
  bits: 'bits',
  unsigned: 'unsigned',
  precision: 'precision',
  scale: 'scale',
  items: 'items',
  keys: 'keys',
  values: 'values',
  fields: 'fields',
  options: 'options',
};

/** Keeps the order of properties, because released hashes depend on it. */
export function toStoredType(type: Type): StoredTypeV1 {
  const stored: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(type)) stored[STORED_KEYS[key as KeyOfUnion<Type>]] = value;
  return {
    ...stored,
    kind: type.kind,
    ...(type.kind === 'array' && { items: toStoredType(type.items) }),
    ...(type.kind === 'map' && { keys: toStoredType(type.keys), values: toStoredType(type.values) }),
    ...(type.kind === 'record' && { fields: toStoredFields(type.fields) }),
    ...(type.kind === 'union' && { options: type.options.map(toStoredType) }),
  };
}

export function toStoredFields(fields: readonly Field[]): StoredFieldV1[] {
  return fields.map((field) => ({ name: field.name, type: toStoredType(field.type) }));
}

const WORKING_KEYS = Object.fromEntries(Object.entries(STORED_KEYS).map(([key, stored]) => [stored, key]));

/** `stored` must have been validated against `STORED_TYPE_DEFINITIONS`. */
export function fromStoredType(stored: StoredTypeV1): Type {
  const { items, keys, values, fields, options } = stored;
  const converted = {
    ...stored,
    ...(items && { items: fromStoredType(items) }),
    ...(keys && values && { keys: fromStoredType(keys), values: fromStoredType(values) }),
    ...(fields && { fields: fromStoredFields(fields) }),
    ...(options && { options: options.map(fromStoredType) }),
  };
  return Object.fromEntries(Object.entries(converted).map(([key, value]) => [WORKING_KEYS[key], value]));
}

export function fromStoredFields(fields: readonly StoredFieldV1[]): Field[] {
  return fields.map((field) => ({ name: field.name, type: fromStoredType(field.type) }));
}

export const STORED_TYPE_REFERENCE = { $ref: '#/$defs/type' };
export const STORED_FIELDS_REFERENCE = { $ref: '#/$defs/fields' };

const REQUIRED_KEYS_BY_KIND = {
  integer: ['bits'],
  float: ['bits'],
  array: ['items'],
  map: ['keys', 'values'],
  record: ['fields'],
  union: ['options'],
};

/** The `$defs` of a JSON Schema that uses `STORED_TYPE_REFERENCE` or `STORED_FIELDS_REFERENCE`. */
export const STORED_TYPE_DEFINITIONS: Record<string, SchemaObject> = {
  fields: {
    type: 'array',
    items: {
      type: 'object',
      required: ['name', 'type'],
      properties: { name: { type: 'string' }, type: STORED_TYPE_REFERENCE },
    },
  },
  type: {
    type: 'object',
    required: ['kind'],
    additionalProperties: false,
    properties: {
      kind: { enum: STORED_KINDS },
      notNull: { type: 'boolean' },
      nullAt: { type: 'integer' },
      symbols: { type: 'array', items: { type: 'string' } },
      bits: { enum: [8, 16, 32, 64] },
      unsigned: { type: 'boolean' },
      precision: { type: 'integer' },
      scale: { type: 'integer' },
      items: STORED_TYPE_REFERENCE,
      keys: STORED_TYPE_REFERENCE,
      values: STORED_TYPE_REFERENCE,
      fields: STORED_FIELDS_REFERENCE,
      options: { type: 'array', items: STORED_TYPE_REFERENCE },
    },
    allOf: Object.entries(REQUIRED_KEYS_BY_KIND).map(([kind, required]) => ({
      if: { required: ['kind'], properties: { kind: { const: kind } } },
      // oxlint-disable-next-line unicorn/no-thenable -- A JSON Schema keyword.
      then: { required },
    })),
  },
};
