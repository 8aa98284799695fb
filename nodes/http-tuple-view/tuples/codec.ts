import { GatewayError, getErrorMessage } from '../../lib/errors';
import { type Fields, getOwn, isRecord } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { toMessageValue } from '../../lib/json/copy';
import { writeJson } from '../../lib/json/write';
import { createConverter, createRowConverter } from '../../lib/schema/convert';
import { addErrorPath, TypeMismatchError } from '../../lib/schema/type-mismatch';
import type { Field, Type } from '../../lib/schema/types';
import { createRowWriter } from '../../lib/schema/write';
import type { PortConfig } from '../port-config';
import type { Decimal } from '../window/decimal';
import { toDeltaValue } from '../window/delta-value';
import type { Policy } from '../window/spec';
import type { EncodedTuple } from '../window/window';
import { InferredAttributes } from './attributes';
import { estimateHeapBytes } from './heap-size';
import { formatKeyValue, toPartitionId } from './partition-key';

/** A string attribute with this name contains JSON. If it is the only attribute, that JSON is the tuple. */
const JSON_STRING = 'jsonString';

/** Encodes message payloads as the tuples of one port. */
export class TupleCodec {
  readonly inferred = new InferredAttributes();
  readonly #convert: ((record: Fields) => Fields) | undefined;
  readonly #convertOutput: ((record: Fields) => Fields) | undefined;
  readonly #write: (row: Fields) => string;
  readonly #keyTypes: (Type | undefined)[];
  readonly #keyConverters: (((value: unknown) => unknown) | undefined)[];
  readonly #mayContainJson: boolean;

  /** With `keepRows`, each tuple also retains its message form. */
  constructor(
    private readonly config: PortConfig,
    private readonly keepRows: boolean,
  ) {
    const { fields, keys } = config;
    const toOutputField = (field: Field): Field =>
      isJsonStringField(field) ? { ...field, type: { kind: 'json' } } : field;
    this.#convert = fields && createRowConverter(fields, { exact: true });
    this.#convertOutput = fields && createRowConverter(fields.map(toOutputField), { exact: true });
    this.#write = fields ? createRowWriter(fields.map(toOutputField)) : writeJson;
    this.#keyTypes = keys.map((key) => fields?.find(({ name }) => name === key)?.type);
    this.#keyConverters = this.#keyTypes.map((type) => type && createConverter(type));
    this.#mayContainJson = fields?.some(isJsonStringField) ?? true;
  }

  get fields(): Field[] {
    return this.config.fields ?? this.inferred.fields;
  }

  /** Whether the only attribute is `jsonString`. */
  get isPureJson(): boolean {
    const { fields } = this;
    return fields.length === 1 && fields.every(isJsonStringField);
  }

  /** Throws an error that names the attribute if `payload` does not match the schema or lacks a key. */
  encode(payload: unknown, topic?: unknown): EncodedTuple {
    const record = this.#toRecord(payload, topic);
    const row = this.#convert?.(record) ?? record;
    const hasJsonString = this.#mayContainJson && typeof row[JSON_STRING] === 'string';
    const value = hasJsonString ? parseJsonString(row) : row;
    const json =
      hasJsonString && Object.keys(row).length === 1 ? writeJson(value) : this.#write(value as Fields);

    const { keys, window } = this.config;
    const key = keys.map((name) => toMessageValue(getRequiredAttribute(row, name, 'partition key')));
    const messageRow = this.keepRows ? toMessageValue(value) : undefined;
    const deltaValue = getDeltaValue(row, window.eviction);
    const tuple = {
      json,
      row: messageRow,
      heapBytes: estimateHeapBytes(json, messageRow, deltaValue),
      key,
      partitionId: toPartitionId(key.map((keyValue, index) => this.formatKeyValue(keyValue, index))),
      deltaValue,
      triggerDeltaValue: getDeltaValue(row, window.trigger),
    };
    if (!this.#convert) this.inferred.observe(row);
    return tuple;
  }

  /** Returns the `row` of a saved tuple. Without a schema, bytes and NaN stay the strings that they are in JSON. */
  decodeRow(json: string): unknown {
    if (!this.keepRows) return undefined;
    const value = parseJson(json, { trailingZeros: true });
    const convert = this.#convertOutput;
    return toMessageValue(convert && !this.isPureJson ? convert(value as Fields) : value);
  }

  /** Returns the `key` of a saved partition from its JSON. */
  decodeKey(json: string): unknown[] {
    const values = parseJson(json) as unknown[];
    return values.map((value, index) => toMessageValue(this.#keyConverters[index]?.(value) ?? value));
  }

  #toRecord(payload: unknown, topic: unknown): Fields {
    const { topicAttribute } = this.config;
    if (topicAttribute !== undefined && topic !== undefined && isRecord(payload)) {
      payload = { ...payload, [topicAttribute]: topic };
    }
    const acceptsAnyJson = this.#convert && this.#mayContainJson && this.isPureJson;
    if (isRecord(payload) && (!acceptsAnyJson || JSON_STRING in payload)) return payload;
    return acceptsAnyJson ? { [JSON_STRING]: payload } : { topic, payload };
  }

  formatKeyValue(value: unknown, index: number): string {
    return formatKeyValue(value, this.#keyTypes[index]);
  }

  /** Normalizes a query parameter as `formatKeyValue` would. Throws only if the key's type is declared. */
  parseKeyParameter(text: string, index: number): string {
    const name = this.config.keys[index] ?? '';
    const declaredType = this.#keyTypes[index];
    const type = declaredType ?? this.inferred.getType(name);
    if (!declaredType && !['integer', 'float', 'boolean'].includes(type.kind)) return text;
    if (['array', 'map', 'record', 'union'].includes(type.kind)) return text;
    try {
      return formatKeyValue(createConverter(type)(text), declaredType);
    } catch (error) {
      if (!declaredType || (text === 'null' && !type.notNull)) return text;
      throw addErrorPath(error, name);
    }
  }
}

function isJsonStringField({ name, type }: Field): boolean {
  return name === JSON_STRING && type.kind === 'string';
}

function parseJsonString(row: Fields): unknown {
  try {
    const parsed = parseJson(row[JSON_STRING] as string, { trailingZeros: true });
    return Object.keys(row).length === 1 ? parsed : { ...row, [JSON_STRING]: parsed };
  } catch (error) {
    throw new GatewayError('malformed_json', `Field "${JSON_STRING}": ${getErrorMessage(error)}`);
  }
}

function getRequiredAttribute(row: Fields, name: string, role: string): unknown {
  const value = getOwn(row, name);
  if (value === undefined)
    throw new GatewayError('missing_attribute', `The tuple lacks the ${role} "${name}".`);
  return value;
}

function getDeltaValue(row: Fields, policy: Policy | undefined): Decimal {
  if (policy?.kind !== 'delta') return 0;
  const value = getRequiredAttribute(row, policy.attribute, 'delta attribute');
  try {
    return toDeltaValue(value);
  } catch {
    const reason = 'a delta attribute is a finite number or an ISO 8601 timestamp';
    throw new TypeMismatchError(value, { kind: 'decimal' }, reason).prependPath(policy.attribute);
  }
}
