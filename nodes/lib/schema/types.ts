/** The one model of types. SeaTunnel, CDAP, SPL and Java names are aliases in it. */
export type Type = BaseType & {
  /** Null and absent values are rejected. */
  notNull?: boolean;
  /** The index of `null` in the Avro union that declared the type, unless it is the last member. */
  nullAt?: number;
};

export type BaseType =
  | { kind: 'boolean' | 'bytes' | 'date' | 'time' | 'timestamp' | 'json' | 'null' }
  | { kind: 'string'; symbols?: string[] }
  | IntegerType
  | { kind: 'float'; bits: 32 | 64 }
  | DecimalType
  | { kind: 'array'; items: Type }
  | { kind: 'map'; keys: Type; values: Type }
  | RecordType
  | { kind: 'union'; options: Type[] };

export interface IntegerType {
  kind: 'integer';
  bits: 8 | 16 | 32 | 64;
  unsigned?: boolean;
}

export interface DecimalType {
  kind: 'decimal';
  precision?: number;
  scale?: number;
}

export interface RecordType {
  kind: 'record';
  fields: Field[];
}

export interface Field {
  name: string;
  type: Type;
}

const SIGNED_NAMES = { 8: 'tinyint', 16: 'smallint', 32: 'int', 64: 'bigint' };

/** The type as text that `parseType` reads back. */
export function formatType(type: Type): string {
  return formatBaseType(type) + (type.notNull ? ' not null' : '');
}

/** The fields as text that `parseSchema` reads back. */
export function formatSchema(fields: readonly Field[]): string {
  return fields.map(({ name, type }) => `${formatName(name)} ${formatType(type)}`).join(', ');
}

function formatName(name: string): string {
  return /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) ? name : `\`${name.replaceAll('`', '``')}\``;
}

function formatBaseType(type: Type): string {
  switch (type.kind) {
    case 'string':
      return type.symbols ? `enum{${type.symbols.map(formatName).join(',')}}` : 'string';
    case 'integer':
      return type.unsigned ? `uint${type.bits}` : SIGNED_NAMES[type.bits];
    case 'float':
      return type.bits === 32 ? 'float' : 'double';
    case 'decimal':
      return type.precision === undefined ? 'decimal' : `decimal(${type.precision},${type.scale ?? 0})`;
    case 'array':
      return `array<${formatType(type.items)}>`;
    case 'map':
      return `map<${formatType(type.keys)},${formatType(type.values)}>`;
    case 'record':
      return `record<${formatSchema(type.fields)}>`;
    case 'union':
      return `union<${type.options.map(formatType).join(',')}>`;
    default:
      return type.kind;
  }
}

/** Whether the type, or any type inside it, is of this kind. */
export function containsKind(type: Type, kind: Type['kind']): boolean {
  if (type.kind === kind) return true;
  if (type.kind === 'array') return containsKind(type.items, kind);
  if (type.kind === 'map') return containsKind(type.values, kind);
  if (type.kind === 'record') return type.fields.some((field) => containsKind(field.type, kind));
  return type.kind === 'union' && type.options.some((option) => containsKind(option, kind));
}
