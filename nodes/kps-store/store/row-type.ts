import { randomUUID } from 'node:crypto';
import { GatewayError } from '../../lib/errors';
import { type Fields, getOwn, isRecord, setOwn } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { toMessageValue } from '../../lib/json/copy';
import { type Converter, createConverter } from '../../lib/schema/convert';
import { addErrorPath } from '../../lib/schema/type-mismatch';
import { containsKind, type Field, type Type } from '../../lib/schema/types';
import { createRowWriter } from '../../lib/schema/write';
import { type Definition, toFields } from '../definition';
import { MAX_KEY_BYTES } from '../limits';
import { encodeUtf8, type Id, encodeInteger } from './keys';

/** Converted values by property, with no absent ones. */
export type Row = Fields;

/** A validated change to one row: null removes a property. If `id` is undefined, the store generates one. */
export interface Patch {
  id: Id | undefined;
  /** False if the object had no primary key, so that `id` is a new UUID or undefined. */
  hasKey: boolean;
  values: Fields;
  /** The time from which the TTL counts, if not now. */
  writtenAt?: number | undefined;
  /** Values of removed properties, in their stored form. They are merged into the row's hidden values. */
  hiddenValues?: Fields;
}

export interface ValidationOptions {
  /** The JSON kind must match, as in REST bodies. */
  strict: boolean;
  extra: 'error' | 'ignore';
}

interface Property {
  type: Type;
  lenient: Converter;
  strict: Converter;
}

/** Validates, parses and serializes the rows of one Type. */
export class RowType {
  readonly fields: Field[];
  readonly serializeRow: (row: Row) => string;
  /** Undefined if the key is a String. */
  readonly maxIntegerKey: number | undefined;
  readonly hasEncryptedProperty: boolean;
  readonly #properties = new Map<string, Property>();
  readonly #hasJsonProperty: boolean;
  readonly #parseOptions: { trailingZeros: boolean };

  constructor(
    readonly definition: Definition,
    readonly versionProperty?: string,
  ) {
    this.hasEncryptedProperty = definition.properties.some(({ isEncrypted }) => isEncrypted);
    this.fields = toFields(definition.properties);
    this.serializeRow = createRowWriter(this.fields);
    for (const { name, type } of this.fields) {
      const lenient = createConverter(type, { exact: true });
      this.#properties.set(name, {
        type,
        lenient,
        strict: createConverter(type, { exact: true, strict: true }),
      });
    }
    const hasKind = (kind: Type['kind']): boolean => this.fields.some(({ type }) => containsKind(type, kind));
    this.#hasJsonProperty = hasKind('json');
    this.#parseOptions = { trailingZeros: hasKind('decimal') || this.#hasJsonProperty };
    const key = this.getPropertyType(definition.key);
    if (key.kind === 'integer')
      this.maxIntegerKey = Math.min(2 ** (key.bits - 1) - 1, Number.MAX_SAFE_INTEGER);
  }

  hasProperty(name: string): boolean {
    return this.#properties.has(name);
  }

  isEncrypted(name: string): boolean {
    return this.definition.properties.some((property) => property.name === name && property.isEncrypted);
  }

  /** Throws if the Type has no such property. */
  getPropertyType(name: string): Type {
    return this.#getProperty(name).type;
  }

  /** Parses JSON with the precision that this Type's properties need. */
  parseJson(text: string): unknown {
    return parseJson(text, this.#parseOptions);
  }

  parseRow(text: string): Row {
    const row = this.parseJson(text) as Row;
    for (const name of Object.keys(row)) {
      const value = row[name];
      // Strings were validated when they were written; other values need converting to their message form.
      if (typeof value !== 'string' || this.getPropertyType(name).kind === 'float')
        setOwn(row, name, this.convert(name, value));
    }
    return row;
  }

  /** Returns the row in message form, which may be `row` itself. */
  toMessage(row: Row): Fields {
    return this.#hasJsonProperty ? (toMessageValue(row) as Fields) : row;
  }

  convert(name: string, value: unknown, strict = false): unknown {
    const property = this.#getProperty(name);
    try {
      return strict ? property.strict(value) : property.lenient(value);
    } catch (error) {
      throw addErrorPath(error, name);
    }
  }

  /** `value` is a converted primary key. */
  encodeId(value: unknown): Id {
    if (this.maxIntegerKey !== undefined) return encodeInteger(value as number | string);
    const text = value as string;
    const id = encodeUtf8(text);
    const { key } = this.definition;
    if (id === '') throw new GatewayError('invalid_key', `The key "${key}" is empty.`);
    if (id.length > MAX_KEY_BYTES)
      throw new GatewayError('invalid_key', `The key "${key}" is over ${MAX_KEY_BYTES} bytes long.`);
    if (id !== text && /\p{Surrogate}/u.test(text)) {
      throw new GatewayError('invalid_key', `The key "${key}" contains an unpaired surrogate.`);
    }
    return id;
  }

  convertKey(input: unknown): unknown {
    const { key } = this.definition;
    if (input === undefined || input === null)
      throw new GatewayError('invalid_key', `The key "${key}" is missing.`);
    return this.convertKeyPart(key, input);
  }

  convertKeyPart(name: string, input: unknown): unknown {
    if (Array.isArray(input) || isRecord(input)) {
      throw new GatewayError('invalid_key', `The key "${name}" must be text or a number.`);
    }
    return this.convert(name, input);
  }

  /** Validates and copies an object. `key` is the converted primary key, if it was passed separately. */
  createPatch(object: unknown, { strict, extra }: ValidationOptions, key?: unknown): Patch {
    if (!isRecord(object)) throw new GatewayError('invalid_input', 'Expected an object of properties.');
    const values: Fields = {};
    for (const name of Object.keys(object)) {
      const value = object[name];
      if (value === undefined) continue;
      if (this.#properties.has(name)) setOwn(values, name, this.convert(name, value, strict));
      else if (extra === 'error') throw createUnknownPropertyError(name, strict);
    }
    const name = this.definition.key;
    const ownKey = getOwn(values, name);
    if (key !== undefined && ownKey !== undefined && ownKey !== key) {
      throw new GatewayError(
        'invalid_key',
        `The object's "${name}" is ${JSON.stringify(ownKey)}, but the URL names ${JSON.stringify(key)}.`,
      );
    }
    let value = key ?? ownKey;
    const hasKey = value !== undefined && value !== null && (value !== '' || key !== undefined);
    if (!hasKey) {
      if (this.maxIntegerKey !== undefined) return { id: undefined, hasKey, values };
      value = randomUUID();
    }
    setOwn(values, name, value);
    return { id: this.encodeId(value), hasKey, values };
  }

  #getProperty(name: string): Property {
    const property = this.#properties.get(name);
    if (!property) throw createUnknownPropertyError(name, true);
    return property;
  }
}

function createUnknownPropertyError(name: string, strict: boolean): Error {
  const remedy = strict ? '' : ' Add it to the table, or set the option "extra" to "ignore".';
  return new GatewayError('unknown_property', `The Type has no property "${name}".${remedy}`);
}
