import { GatewayError, getErrorMessage } from '../lib/errors';
import { parseType } from '../lib/schema/parse';
import type { Field, Type } from '../lib/schema/types';

export interface Property {
  name: string;
  /** The canonical Java type name. */
  type: string;
  isEncrypted: boolean;
  /** The property whose stored values this one takes over, once. */
  renamedFrom: string | undefined;
}

/** The options that determine how a store's rows are stored. All processes that share a store must agree on them. */
export interface Definition {
  properties: Property[];
  key: string;
  readKey: string[];
  indexes: string[];
  ttlSeconds: number | undefined;
}

export interface Table {
  name: string;
  description: string;
  aliases: string[];
  definition: Definition;
  versionProperty: string | undefined;
}

export interface TableSettings {
  name: string;
  description?: string | undefined;
  aliases?: string | undefined;
  properties: {
    name: string;
    type: string;
    indexed?: boolean;
    encrypted?: boolean;
    renamedFrom?: string | undefined;
  }[];
  key: string;
  readKey?: string | undefined;
  versionProperty?: string | undefined;
  ttlSeconds?: number | undefined;
}

/** The kinds of type that an index or `versionProperty` can have. */
export const INDEX_TYPE_KINDS: Type['kind'][] = ['string', 'integer', 'float', 'decimal', 'timestamp'];

const INTEGER_NAMES = { 8: 'Byte', 16: 'Short', 32: 'Integer', 64: 'Long' };
const DIGIT_NAMES = 'zero one two three four five six seven eight nine'.split(' ');
const KEY_TYPES = ['java.lang.String', 'java.lang.Integer', 'java.lang.Long'];

export function checkStoreName(name: string): void {
  if (!/^[\w -]{1,100}$/.test(name) || name.trim() !== name) {
    throw new GatewayError(
      'invalid_input',
      `"${name}" is not a store name; use up to 100 letters, digits, spaces, _ and -.`,
    );
  }
}

export function isPropertyName(name: string): boolean {
  return /^[A-Za-z_]\w*$/.test(name);
}

export function checkPropertyName(name: string): void {
  if (!isPropertyName(name)) {
    throw new GatewayError(
      'invalid_input',
      `"${name}" is not a property name; use letters, digits and _, and no digit first.`,
    );
  }
}

export function parseCommaList(text = ''): string[] {
  const items = text.split(',').map((item) => item.trim());
  return [...new Set(items.filter((item) => item !== ''))];
}

export function isAlias(name: string): boolean {
  return /^[A-Za-z_]+$/.test(name);
}

export function parseAliases(text: string): string[] {
  const aliases = parseCommaList(text);
  for (const alias of aliases) {
    if (!isAlias(alias))
      throw new GatewayError('invalid_input', `"${alias}" is not an alias; use only letters and _.`);
    if (alias === 'iterator')
      throw new GatewayError(
        'invalid_input',
        'The alias "iterator" belongs to the REST API; choose another.',
      );
  }
  return aliases;
}

/** Converts `Air quality-2` to `Air_quality_two`, because an alias has only letters and underscores. */
export function deriveAlias(name: string): string {
  return (name.match(/[A-Za-z_]+|\d/g) ?? []).map((word) => DIGIT_NAMES[Number(word)] ?? word).join('_');
}

/** Returns the canonical Java name of a property type. */
export function toJavaTypeName(input: string): string {
  const name = formatJavaType(parseType(input), true);
  if (name === undefined) {
    throw new GatewayError(
      'invalid_input',
      `"${input}" is not a property type; use String, Boolean, Byte, Integer, Long, Double, Decimal, Timestamp, Json, or a List or Map of those.`,
    );
  }
  return name;
}

function formatJavaType(type: Type, isOutermost: boolean): string | undefined {
  if (type.notNull) return undefined;
  switch (type.kind) {
    case 'string':
      return type.symbols ? undefined : 'java.lang.String';
    case 'boolean':
      return 'java.lang.Boolean';
    case 'integer':
      return type.unsigned ? undefined : `java.lang.${INTEGER_NAMES[type.bits]}`;
    case 'float':
      return type.bits === 64 ? 'java.lang.Double' : 'java.lang.Float';
    case 'decimal':
      return type.precision === undefined ? 'Decimal' : `Decimal(${type.precision},${type.scale ?? 0})`;
    case 'timestamp':
      return 'Timestamp';
    case 'json':
      return 'Json';
    case 'array':
      if (isOutermost && type.items.kind === 'json') return 'java.util.List';
      return formatCollectionType('java.util.List', [type.items]);
    case 'map':
      return formatCollectionType('java.util.Map', [type.keys, type.values]);
    default:
      return undefined;
  }
}

function formatCollectionType(name: string, typeArguments: Type[]): string | undefined {
  const names = typeArguments.map((typeArgument) => formatJavaType(typeArgument, false));
  return names.includes(undefined) ? undefined : `${name}<${names.join(',')}>`;
}

export function toFields(properties: Property[]): Field[] {
  return properties.map(({ name, type }) => ({ name, type: parseType(type) }));
}

export function parseProperties(input: TableSettings['properties']): Property[] {
  if (input.length === 0) throw new GatewayError('invalid_input', 'A Type needs at least one property.');
  const names = new Set<string>();
  const properties = input.map(({ name, type, encrypted = false, renamedFrom }) => {
    if (names.has(name)) throw new GatewayError('invalid_input', `The property "${name}" is declared twice.`);
    names.add(name);
    try {
      return {
        name,
        type: toJavaTypeName(type),
        isEncrypted: encrypted,
        renamedFrom: renamedFrom === name ? undefined : renamedFrom,
      };
    } catch (error) {
      throw new GatewayError('invalid_input', `Property "${name}": ${getErrorMessage(error)}`);
    }
  });
  for (const { name, indexed } of input) if (indexed) checkOrderedProperty(properties, name, 'The index');
  checkRenames(properties);
  return properties;
}

function checkRenames(properties: Property[]): void {
  for (const { name, renamedFrom } of properties.filter((property) => property.renamedFrom)) {
    const other = properties.find(
      (property) =>
        property.name !== name &&
        (property.renamedFrom === renamedFrom ||
          (property.name === renamedFrom && property.renamedFrom === name)),
    );
    if (other) {
      throw new GatewayError(
        'invalid_input',
        `The properties "${name}" and "${other.name}" are renamed from the same property or from each other; rename one at a time.`,
      );
    }
  }
}

/** `role` starts the error message, as in `The key`. */
function getPlaintextType(properties: Property[], name: string, role: string): string {
  const property = properties.find((candidate) => candidate.name === name);
  if (!property) throw new GatewayError('invalid_input', `${role} "${name}" is not one of the properties.`);
  if (property.isEncrypted) throw new GatewayError('invalid_input', `${role} "${name}" cannot be encrypted.`);
  return property.type;
}

export function checkKeyPart(properties: Property[], name: string, role: string): void {
  const type = getPlaintextType(properties, name, role);
  if (!KEY_TYPES.includes(type))
    throw new GatewayError(
      'invalid_input',
      `${role} "${name}" is a ${type}; keys must be String, Integer or Long.`,
    );
}

export function checkOrderedProperty(properties: Property[], name: string, role: string): void {
  const type = getPlaintextType(properties, name, role);
  if (!INDEX_TYPE_KINDS.includes(parseType(type).kind))
    throw new GatewayError(
      'invalid_input',
      `${role} "${name}" is a ${type}; it must be a String, a number or a Timestamp.`,
    );
}

export function getAliases({ name, aliases = '' }: Pick<TableSettings, 'name' | 'aliases'>): string[] {
  const explicitAliases = parseAliases(aliases);
  const resolvedAliases = explicitAliases.length > 0 ? explicitAliases : parseAliases(deriveAlias(name));
  if (resolvedAliases.length === 0)
    throw new GatewayError('invalid_input', `The name "${name}" has no letter, so give the table an alias.`);
  return resolvedAliases;
}

/** Validates a table's options against each other. */
export function parseTable(settings: TableSettings): Table {
  const { name, description = '', key, versionProperty, ttlSeconds } = settings;
  const properties = parseProperties(settings.properties);
  const readKey = parseCommaList(settings.readKey);
  checkKeyPart(properties, key, 'The key');
  for (const part of readKey) checkKeyPart(properties, part, 'The secondary key');
  const indexes = settings.properties
    .filter((property) => property.indexed && property.name !== key)
    .map((property) => property.name);
  if (versionProperty !== undefined)
    checkOrderedProperty(properties, versionProperty, 'The version property');
  const definition = { properties, key, readKey, indexes, ttlSeconds };
  return { name, description, aliases: getAliases(settings), definition, versionProperty };
}
