/** Decodes Avro binary. The libraries trust the counts in their input, so one corrupt byte can hang them. */
import { type Fields, isRecord, setOwn } from '../../../lib/json/objects';
import { createDepthError } from '../../../lib/json/parse';
import { MAX_DEPTH } from '../../../lib/limits';
import { toShortestFloat } from '../../../lib/schema/numbers';
import { Decimal } from '../decimal';
import { formatEpochTime } from '../epoch';
import { createNullRecord } from '../names';
import type { Cursor } from './cursor';

export type Decoder = (cursor: Cursor, depth: number) => unknown;

const PRIMITIVES = new Map<string, Decoder>([
  ['null', () => null],
  ['boolean', (cursor) => cursor.bytes[cursor.skip(1)] !== 0],
  ['int', (cursor) => cursor.readLong()],
  ['long', (cursor) => cursor.readLong()],
  ['float', (cursor) => toShortestFloat(cursor.bytes.readFloatLE(cursor.skip(4)))],
  ['double', (cursor) => cursor.bytes.readDoubleLE(cursor.skip(8))],
  ['bytes', (cursor) => cursor.readBytes()],
  ['string', (cursor) => cursor.readString()],
]);
const FRACTION_DIGITS: Record<string, number> = { millis: 3, micros: 6, nanos: 9 };
const MAX_DECIMAL_BYTES = 416;

/** Throws if `schema` is not a valid Avro schema. */
export function compileAvroDecoder(schema: unknown): Decoder {
  return new DecoderCompiler().compile(schema, '');
}

class DecoderCompiler {
  readonly #namedTypes = new Map<string, Decoder>();

  compile(schema: unknown, namespace: string): Decoder {
    if (Array.isArray(schema)) {
      const branches = schema.map((branch) => this.compile(branch, namespace));
      return (cursor, depth) => readChoice(branches, cursor)(cursor, depth);
    }
    if (typeof schema === 'string') {
      const decoder =
        PRIMITIVES.get(schema) ??
        this.#namedTypes.get(`${namespace}.${schema}`) ??
        this.#namedTypes.get(schema);
      if (!decoder) throw new Error(`Avro has no type "${schema}".`);
      return decoder;
    }
    if (!isRecord(schema)) throw new Error('An Avro type is a name, a list of types or an object.');
    if (typeof schema.name !== 'string')
      return applyLogicalType(this.#compileComplex(schema, namespace), schema);

    const ownNamespace = typeof schema.namespace === 'string' ? schema.namespace : namespace;
    const name =
      schema.name.includes('.') || ownNamespace === '' ? schema.name : `${ownNamespace}.${schema.name}`;
    // Registered before it is compiled, because a record can be recursive.
    this.#namedTypes.set(name, (cursor, depth) => decode(cursor, depth));
    const innerNamespace = name.slice(0, Math.max(0, name.lastIndexOf('.')));
    const decode = applyLogicalType(this.#compileComplex(schema, innerNamespace), schema);
    return decode;
  }

  #compileComplex(schema: Fields, namespace: string): Decoder {
    switch (schema.type) {
      case 'record':
      case 'error':
        return this.#compileRecord(getArray(schema, 'fields'), namespace);
      case 'enum': {
        const symbols = getArray(schema, 'symbols');
        return (cursor) => readChoice(symbols, cursor);
      }
      case 'fixed':
        if (!Number.isInteger(schema.size)) throw new Error('An Avro fixed type needs a size.');
        return (cursor) => cursor.readFixed(schema.size as number);
      case 'array': {
        const decode = this.compile(schema.items, namespace);
        return (cursor, depth) => {
          const items: unknown[] = [];
          cursor.readItems(() => items.push(decode(cursor, depth + 1)));
          return items;
        };
      }
      case 'map': {
        const decode = this.compile(schema.values, namespace);
        return (cursor, depth) => {
          const map: Fields = {};
          cursor.readItems(() => setOwn(map, cursor.readString(), decode(cursor, depth + 1)));
          return map;
        };
      }
      default:
        return this.compile(schema.type, namespace);
    }
  }

  #compileRecord(declared: unknown[], namespace: string): Decoder {
    const fields = declared.map((field) => {
      if (!isRecord(field) || typeof field.name !== 'string') throw new Error('An Avro field needs a name.');
      return { name: field.name, decode: this.compile(field.type, namespace) };
    });
    const template = createNullRecord(fields);
    return (cursor, depth) => {
      if (depth >= MAX_DEPTH) throw createDepthError();
      cursor.countValues(fields.length);
      const record = { ...template };
      for (const { name, decode } of fields) record[name] = decode(cursor, depth + 1);
      return record;
    };
  }
}

function getArray(schema: Fields, key: string): unknown[] {
  const list = schema[key];
  if (!Array.isArray(list)) throw new Error(`An Avro ${String(schema.type)} needs ${key}.`);
  return list;
}

function readChoice<T>(choices: T[], cursor: Cursor): T {
  const index = Number(cursor.readLong());
  const choice = choices[index];
  if (choice === undefined)
    throw new Error(
      `The Avro union or enum index ${index} is out of range; there are ${choices.length} choices.`,
    );
  return choice;
}

/** A logical type that is unknown, or on the wrong type, is ignored, as the Avro specification requires. */
function applyLogicalType(decode: Decoder, { type, logicalType, scale, size }: Fields): Decoder {
  const mapResult =
    <T>(convert: (value: T) => unknown): Decoder =>
    (cursor, depth) =>
      convert(decode(cursor, depth) as T);
  if (logicalType === 'decimal' && (type === 'bytes' || type === 'fixed')) {
    return mapResult((bytes: Buffer) => {
      if (bytes.length > MAX_DECIMAL_BYTES) throw new Error('An Avro decimal has more than 1,000 digits.');
      const units = BigInt.asIntN(8 * bytes.length, BigInt(`0x0${bytes.toString('hex')}`));
      return new Decimal(units, Number(scale ?? 0)).toExact();
    });
  }
  if (logicalType === 'uuid' && type === 'fixed' && size === 16)
    return mapResult((bytes: Buffer) =>
      bytes.toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
    );
  if (typeof logicalType !== 'string' || (type !== 'int' && type !== 'long')) return decode;
  if (logicalType === 'date')
    return mapResult((days: number) => formatEpochTime(BigInt(days) * 86_400n, 0).split('T')[0]);
  const [, local, kind, unit = ''] =
    /^(local-)?(time|timestamp)-(millis|micros|nanos)$/.exec(logicalType) ?? [];
  if (!kind) return decode;
  return mapResult((count: number | bigint) => {
    const time = formatEpochTime(BigInt(count), FRACTION_DIGITS[unit] ?? 0);
    return kind === 'time' ? time.slice('1970-01-01T'.length) : local ? time : `${time}Z`;
  });
}
