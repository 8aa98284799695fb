/** A view's schema, to and from the Avro-like JSON of the REST interface. */
import { GatewayError } from '../../lib/errors';
import { type Fields, isRecord } from '../../lib/json/objects';
import { parseMessageJson } from '../../lib/json/parse';
import { MAX_DEPTH } from '../../lib/limits';
import { parseSchema, parseType } from '../../lib/schema/parse';
import { type Field, type Type, formatType } from '../../lib/schema/types';

/** Named types can double a schema's size at every level. */
const MAX_TYPES = 10_000;

/** Reads `name type, …` text, an Avro-like record, or an object of name to type; the last two also as JSON text. */
export function parseViewSchema(schema: unknown): Field[] {
  const value = typeof schema === 'string' && /^\s*\{/.test(schema) ? parseMessageJson(schema) : schema;
  if (!isRecord(value) || !Array.isArray(value.fields)) return parseSchema(value);
  return new AvroSchemaParser().parseFields(value, 0);
}

/** The Avro-like record that `readSchema` reads back. */
export function toSchemaJson(fields: readonly Field[], name = 'rec'): Fields {
  return {
    type: 'record',
    name,
    fields: fields.map((field, index) => ({
      name: field.name,
      type: toTypeJson(field.type, `${name}_${index}`),
    })),
  };
}

function toTypeJson(type: Type, name: string): unknown {
  if (type.kind === 'null') return 'null';
  const branches = (type.kind === 'union' ? type.options : [type])
    .filter(({ kind }) => kind !== 'null')
    .map((option, index) => toBaseTypeJson(option, index === 0 ? name : `${name}u${index}`));
  if (!type.notNull) return branches.toSpliced(type.nullAt ?? branches.length, 0, 'null');
  return type.kind === 'union' ? branches : branches[0];
}

function toBaseTypeJson(type: Type, name: string): unknown {
  switch (type.kind) {
    case 'array':
      return { type: 'array', items: toTypeJson(type.items, name) };
    case 'map':
      return { type: 'map', keys: toTypeJson(type.keys, `${name}k`), values: toTypeJson(type.values, name) };
    case 'record':
      return toSchemaJson(type.fields, name);
    case 'union':
      return toTypeJson(type, name);
    default: {
      if (type.kind === 'string' && type.symbols) return { type: 'enum', name, symbols: type.symbols };
      const text = formatType({ ...type, notNull: false });
      return text === 'bigint' ? 'long' : text;
    }
  }
}

function createSchemaError(message: string): GatewayError {
  return new GatewayError('invalid_schema', message);
}

class AvroSchemaParser {
  readonly #namedTypes = new Map<string, Fields>();
  #typeCount = 0;

  parseFields(record: Fields, depth: number): Field[] {
    if (!Array.isArray(record.fields) || record.fields.length === 0)
      throw createSchemaError('A record needs at least one field.');
    const names = new Set<string>();
    return record.fields.map((field: unknown) => {
      if (!isRecord(field) || typeof field.name !== 'string' || field.name === '' || !field.type)
        throw createSchemaError('Each field of a record needs a name and a type.');
      if (names.has(field.name)) throw createSchemaError(`The schema has the field "${field.name}" twice.`);
      names.add(field.name);
      return { name: field.name, type: this.#parseType(field.type, depth + 1) };
    });
  }

  /** As in Avro, a type is nullable only in a union with `null`. */
  #parseType(json: unknown, depth: number): Type {
    if (depth > MAX_DEPTH)
      throw createSchemaError(`The schema is nested more than ${MAX_DEPTH} levels deep, or contains itself.`);
    if (++this.#typeCount > MAX_TYPES)
      throw createSchemaError(`The schema has more than ${MAX_TYPES} types.`);
    const branches = (Array.isArray(json) ? json : [json]).map((option) =>
      this.#parseBaseType(option, depth),
    );
    const options = branches.filter(({ kind }) => kind !== 'null');
    const [first] = options;
    if (!first) return { kind: 'null' };
    const baseType: Type = options.length === 1 ? first : { kind: 'union', options };
    const nullIndex = branches.findIndex(({ kind }) => kind === 'null');
    if (nullIndex === -1) return { ...baseType, notNull: true };
    return nullIndex < options.length ? { ...baseType, nullAt: nullIndex } : baseType;
  }

  #parseBaseType(json: unknown, depth: number): Type {
    if (typeof json === 'string') {
      const named = this.#namedTypes.get(json.slice(json.lastIndexOf('.') + 1));
      return named ? this.#parseBaseType(named, depth) : parseType(json);
    }
    if (!isRecord(json) || typeof json.type !== 'string')
      throw createSchemaError('A type is a name, a list of types, or an object with "type".');
    if (typeof json.name === 'string' && ['record', 'enum', 'fixed'].includes(json.type))
      this.#namedTypes.set(json.name.slice(json.name.lastIndexOf('.') + 1), json);
    const logical = parseLogicalType(json);
    if (logical) return logical;
    switch (json.type) {
      case 'record':
        return { kind: 'record', fields: this.parseFields(json, depth) };
      case 'array':
        return { kind: 'array', items: this.#parseType(json.items, depth + 1) };
      case 'map': {
        const keys = this.#parseType(json.keys ?? 'string', depth + 1);
        // Throws if the type is not a valid key type.
        parseType(`map<${formatType(keys)},int>`);
        return { kind: 'map', keys, values: this.#parseType(json.values, depth + 1) };
      }
      case 'enum':
        if (!Array.isArray(json.symbols) || json.symbols.length === 0)
          throw createSchemaError('An enum needs symbols.');
        return { kind: 'string', symbols: json.symbols.map(String) };
      case 'fixed':
        return { kind: 'bytes' };
      default:
        return parseType(json.type);
    }
  }
}

function parseLogicalType({ logicalType: name, precision, scale = 0 }: Fields): Type | undefined {
  if (name === 'uuid') return { kind: 'string' };
  if (name === 'decimal') return parseType(`decimal(${Number(precision)},${Number(scale)})`);
  const kind =
    typeof name === 'string' ? /^(?:local-)?(date|time|timestamp)(?:-|$)/.exec(name)?.[1] : undefined;
  return kind ? parseType(kind) : undefined;
}
