import type { Type } from '../../lib/schema/types';

/** Formats a type in IBM Streams' SPL syntax, for `/info`. A type without an equivalent is `json`. */
export function formatSplType(type: Type): string {
  switch (type.kind) {
    case 'string':
      return type.symbols ? `enum{${type.symbols.join(',')}}` : 'rstring';
    case 'date':
    case 'time':
      return 'rstring';
    case 'integer':
      return `${type.unsigned ? 'u' : ''}int${type.bits}`;
    case 'float':
      return `float${type.bits}`;
    case 'decimal':
      return 'decimal128';
    case 'bytes':
      return 'blob';
    case 'array':
      return `list<${formatSplType(type.items)}>`;
    case 'map':
      return `map<${formatSplType(type.keys)},${formatSplType(type.values)}>`;
    case 'record':
      return `tuple<${type.fields.map((field) => `${formatSplType(field.type)} ${field.name}`).join(',')}>`;
    case 'union':
    case 'null':
      return 'json';
    default:
      return type.kind;
  }
}
