import { GatewayError, getErrorMessage } from '../errors';
import { isRecord } from '../json/objects';
import { parseJson } from '../json/parse';
import { MAX_DEPTH } from '../limits';
import { SCALAR_TYPES } from './type-aliases';
import type { Field, Type } from './types';

/** Parses one type under any of its aliases, such as `decimal(10,2)`, `list<int32>` or `java.lang.Long`. */
export function parseType(text: string): Type {
  const parser = new SchemaParser(text);
  return parser.expectEnd(parser.parseType(0));
}

/**
 * Parses `name type, …` text, or an object of name to type (nested objects are rows, a one-element
 * array is an array of its element), with or without a `fields` wrapper, also as JSON text.
 */
export function parseSchema(schema: unknown): Field[] {
  if (typeof schema === 'string') {
    if (schema.trimStart().startsWith('{')) return parseSchema(parseJson(schema));
    return parseSchemaText(schema);
  }
  if (!isRecord(schema))
    throw createSchemaError('A schema is "name type, …" text, or an object of name to type.');
  const wrapped = isRecord(schema.fields) && Object.keys(schema).length === 1;
  return parseFieldsObject(wrapped ? (schema.fields as object) : schema, 0);
}

/** SPL writes `tuple<type name, …>`, with or without the wrapper. If both orders are valid, the name is first unless it would be `rstring`. */
function parseSchemaText(text: string): Field[] {
  const parse = (fields: string, typeFirst: boolean): Field[] => {
    const parser = new SchemaParser(fields);
    return parser.expectEnd(parser.parseFields(0, typeFirst));
  };
  const tupleFields = /^\s*tuple\s*<(.*)>\s*$/is.exec(text)?.[1];
  if (tupleFields !== undefined) return parse(tupleFields, true);
  if (/^\s*rstring\s/.test(text)) return parse(text, true);
  try {
    return parse(text, false);
  } catch (error) {
    // Only a type name that is particular to SPL excludes a misspelling such as `date strng`.
    if (!SPL_TYPE_FIRST.test(text)) throw error;
    return parse(text, true);
  }
}

const SPL_TYPE_FIRST =
  /(?:^|,)\s*(?:(?:[ru]string|u?int(?:8|16|32|64)|(?:float|decimal)(?:32|64|128)|boolean)\s|(?:list|set|map|tuple|optional)\s*<|enum\s*\{)/;

function parseFieldsObject(schema: object, depth: number): Field[] {
  const fields = Object.entries(schema).map(([name, type]) => {
    try {
      return { name, type: parseTypeValue(type, depth + 1) };
    } catch (error) {
      throw createSchemaError(`Field "${name}": ${getErrorMessage(error)}`);
    }
  });
  if (fields.length === 0) throw createSchemaError('A schema needs at least one field.');
  return fields;
}

function parseTypeValue(value: unknown, depth: number): Type {
  assertDepth(depth);
  if (typeof value === 'string') return parseType(value);
  if (value === null) return { kind: 'null' };
  if (isRecord(value)) return { kind: 'record', fields: parseFieldsObject(value, depth) };
  if (Array.isArray(value) && value.length === 1)
    return { kind: 'array', items: parseTypeValue(value[0], depth + 1) };
  throw createSchemaError('Expected a type name, an object of fields, or an array holding one type.');
}

function createSchemaError(message: string): GatewayError {
  return new GatewayError('invalid_schema', message);
}

function assertDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw createSchemaError(`The schema is nested more than ${MAX_DEPTH} levels deep.`);
}

const TOKEN = /`(?:[^`]|``)+`|"(?:[^"]|"")+"|[^\s<>(){},:`"]+|\S/g;
const PUNCTUATION = /^[<>(){},:`"]$/;
const JSON_TYPE: Type = { kind: 'json' };
const MAX_PRECISION = 1000;

class SchemaParser {
  readonly #tokens: string[];
  #index = 0;

  constructor(text: string) {
    this.#tokens = text.match(TOKEN) ?? [];
  }

  expectEnd<T>(result: T): T {
    if (this.#index < this.#tokens.length) throw this.#createSyntaxError('a comma or the end');
    return result;
  }

  /** SPL's `tuple<…>` puts each type before its name. */
  parseFields(depth: number, typeFirst: boolean): Field[] {
    const names = new Set<string>();
    return this.#parseList(() => {
      const leadingType = typeFirst ? this.parseType(depth) : undefined;
      const name = this.#parseIdentifier('a field name');
      if (names.has(name)) throw createSchemaError(`The schema has the field "${name}" twice.`);
      names.add(name);
      this.#accept(':');
      return { name, type: leadingType ?? this.parseType(depth) };
    });
  }

  parseType(depth: number): Type {
    assertDepth(depth);
    const type = this.#parseBaseType(depth + 1);
    if (!this.#accept('not')) return type;
    this.#expect('null');
    return { ...type, notNull: true };
  }

  #parseBaseType(depth: number): Type {
    const typeName = this.#parseIdentifier('a type');
    const name = typeName.toLowerCase().replace(/^java\.(?:lang|util|math|sql)\./, '');
    switch (name) {
      case 'array':
      case 'list':
      case 'set':
        return {
          kind: 'array',
          items: this.#nextToken === '<' ? this.#parseTypeArguments(() => this.parseType(depth)) : JSON_TYPE,
        };
      case 'optional':
        return this.#parseTypeArguments(() => this.parseType(depth));
      case 'map':
        return this.#parseMap(depth);
      case 'record':
      case 'row':
      case 'struct':
      case 'tuple':
        return {
          kind: 'record',
          fields: this.#parseTypeArguments(() => this.parseFields(depth, name === 'tuple')),
        };
      case 'union':
        return {
          kind: 'union',
          options: this.#parseTypeArguments(() => this.#parseList(() => this.parseType(depth))),
        };
      case 'enum':
        return {
          kind: 'string',
          symbols: this.#parseEnclosed('{', '}', () =>
            this.#parseList(() => this.#parseIdentifier('a symbol')),
          ),
        };
    }
    const scalar = SCALAR_TYPES.get(name);
    if (!scalar) {
      throw createSchemaError(
        `"${typeName}" is not a type. Write "name type", with a type such as string, int or double.`,
      );
    }
    return scalar.kind === 'decimal' && this.#nextToken === '(' ? this.#parseDecimal() : { ...scalar };
  }

  #parseMap(depth: number): Type {
    if (this.#nextToken !== '<') return { kind: 'map', keys: { kind: 'string' }, values: JSON_TYPE };
    return this.#parseTypeArguments(() => {
      const keys = this.parseType(depth);
      if (['array', 'map', 'record', 'union', 'json', 'null', 'bytes'].includes(keys.kind)) {
        throw createSchemaError(`A map's keys cannot be of type ${keys.kind}.`);
      }
      this.#expect(',');
      return { kind: 'map', keys, values: this.parseType(depth) };
    });
  }

  #parseDecimal(): Type {
    const sizes = this.#parseEnclosed('(', ')', () =>
      this.#parseList(() => Number(this.#parseIdentifier('a number'))),
    );
    const [precision = 0, scale = 0] = sizes;
    const areIntegers = sizes.length <= 2 && sizes.every(Number.isInteger);
    if (!areIntegers || precision < 1 || precision > MAX_PRECISION || scale < 0 || scale > precision) {
      throw createSchemaError(
        `decimal(p,s) needs whole numbers, p from 1 to ${MAX_PRECISION} and s from 0 to p.`,
      );
    }
    return { kind: 'decimal', precision, scale };
  }

  get #nextToken(): string | undefined {
    return this.#tokens[this.#index];
  }

  /** Allows a comma after the last item. */
  #parseList<T>(parseItem: () => T): T[] {
    const items = [parseItem()];
    while (this.#accept(',') && !PUNCTUATION.test(this.#nextToken ?? '>')) items.push(parseItem());
    return items;
  }

  #parseTypeArguments<T>(parseContent: () => T): T {
    return this.#parseEnclosed('<', '>', parseContent);
  }

  #parseEnclosed<T>(open: string, close: string, parseContent: () => T): T {
    this.#expect(open);
    const result = parseContent();
    this.#expect(close);
    return result;
  }

  #parseIdentifier(expected: string): string {
    const token = this.#nextToken;
    if (token === undefined || PUNCTUATION.test(token)) throw this.#createSyntaxError(expected);
    this.#index++;
    const quote = token.charAt(0);
    return quote === '`' || quote === '"' ? token.slice(1, -1).replaceAll(quote + quote, quote) : token;
  }

  #accept(token: string): boolean {
    if (this.#nextToken?.toLowerCase() !== token) return false;
    this.#index++;
    return true;
  }

  #expect(token: string): void {
    if (!this.#accept(token)) throw this.#createSyntaxError(`"${token}"`);
  }

  #createSyntaxError(expected: string): GatewayError {
    const before = this.#index === 0 ? '' : ` after "${this.#tokens[this.#index - 1]}"`;
    const found = this.#nextToken === undefined ? 'the end' : `"${this.#nextToken}"`;
    return createSchemaError(`Expected ${expected}${before} in the schema, but found ${found}.`);
  }
}
