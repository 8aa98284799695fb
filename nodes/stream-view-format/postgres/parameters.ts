// Decodes the parameter values of a Bind message to text that DuckDB casts without loss.
import { createConverter } from '../../lib/schema/convert';
import type { DecimalType } from '../../lib/schema/types';
import { MAX_PRECISION } from '../row-codec/sql-types';
import { PostgresError } from './errors';
import { decodeUtf8, FieldReader } from './frontend-messages';
import {
  EPOCH_OFFSET_DAYS,
  getType,
  isBinaryFormat,
  MICROSECONDS_PER_DAY,
  type PostgresType,
  TYPES_BY_OID,
} from './types';

const MAX_NUMERIC_LENGTH = 200;

export interface Parameter {
  value: string | null | (string | null)[];
  duckDbType: string;
}

export function decodeParameters(
  typeOids: number[],
  values: (Buffer | null)[],
  formatCodes: number[],
): Parameter[] {
  if (values.length !== typeOids.length || (formatCodes.length > 1 && formatCodes.length !== values.length))
    throw new PostgresError(
      'protocolViolation',
      `Bind has ${values.length} parameters, but the statement has ${typeOids.length}.`,
    );
  return values.map((bytes, index) => {
    const type = TYPES_BY_OID.get(typeOids[index]!) ?? getType('text');
    if (bytes === null) return createParameter(type, null);
    if (!isBinaryFormat(formatCodes, index))
      return createParameter(type, decodeText(type, decodeUtf8(bytes), index));
    try {
      return createParameter(
        type,
        type.element ? decodeBinaryArray(type.element, bytes) : decodeBinary(type, bytes),
      );
    } catch {
      throw new PostgresError(
        'invalidBinaryRepresentation',
        `Parameter $${index + 1} is not a valid binary ${type.sqlName}.`,
      );
    }
  });
}

export function createParameter(type: PostgresType, value: Parameter['value']): Parameter {
  if ((type.element ?? type).name !== 'numeric') return { value, duckDbType: type.duckDbType };
  const suffix = type.element ? '[]' : '';
  const decimalType = inferDecimalType([value].flat());
  if (!decimalType) return { value, duckDbType: `DOUBLE${suffix}` };
  // DuckDB cannot cast every number that has an exponent.
  const convert = createConverter(decimalType) as (text: string | null) => string | null;
  return {
    value: Array.isArray(value) ? value.map((item) => convert(item)) : convert(value),
    duckDbType: `DECIMAL(${decimalType.precision},${decimalType.scale})${suffix}`,
  };
}

/**
 * Returns a type that holds every value exactly, so that no comparison is made with a rounded one. Returns
 * undefined if a value is NaN, infinite or invalid, which a cast to DOUBLE then reads or rejects.
 */
function inferDecimalType(values: (string | null)[]): DecimalType | undefined {
  let integerDigits = 1;
  let scale = 0;
  for (const value of values) {
    if (value === null) continue;
    const match = /^[+-]?(?=\.?\d)0*(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i.exec(
      value.trim().slice(0, MAX_NUMERIC_LENGTH + 1),
    );
    if (!match) return undefined;
    const [, integer = '', fraction = '', exponent = 0] = match;
    integerDigits = Math.max(integerDigits, integer.length + Number(exponent));
    scale = Math.max(scale, fraction.length - Number(exponent));
    if (integerDigits + scale > MAX_PRECISION || value.length > MAX_NUMERIC_LENGTH)
      throw new PostgresError(
        'invalidParameterValue',
        `A numeric parameter needs more than ${MAX_PRECISION} digits.`,
      );
  }
  return { kind: 'decimal', precision: integerDigits + scale, scale };
}

function decodeText(type: PostgresType, text: string, index: number): Parameter['value'] {
  const createError = (): PostgresError =>
    new PostgresError(
      'invalidTextRepresentation',
      `Parameter $${index + 1} is not a valid ${type.sqlName}: "${text.slice(0, 60)}".`,
    );
  const convertScalar = (value: string): string => {
    const { name } = type.element ?? type;
    // DuckDB would round a fraction.
    if (/^int\d$/.test(name) && !/^[+-]?\d+$/.test(value.trim())) throw createError();
    if (name === 'bytea') return escapeBlob(parseByteaText(value));
    return name === 'bool' ? value.replace(/^on$/i, 'true').replace(/^off$/i, 'false') : value;
  };
  if (!type.element) return convertScalar(text);
  const items = parseArrayText(text);
  if (!items) throw createError();
  return items.map((item) => (item === null ? null : convertScalar(item)));
}

/** Parses a one-dimensional array such as `{1,"a b",NULL}`. Returns undefined for any other text. */
export function parseArrayText(text: string): (string | null)[] | undefined {
  if (!text.startsWith('{')) return undefined;
  if (/^\{\s*\}$/.test(text)) return [];
  const items: (string | null)[] = [];
  const itemPattern = /(?:\s*"([^"\\]*(?:\\[^][^"\\]*)*)"\s*|([^"{},]+))(,|\}$)/gy;
  for (const [, quoted, bare = '', separator] of text.slice(1).matchAll(itemPattern)) {
    items.push(quoted?.replace(/\\([^])/g, '$1') ?? (/^null$/i.test(bare.trim()) ? null : bare.trim()));
    if (separator === '}') return items;
  }
  return undefined;
}

/** Parses the hex format (`\x00ff`) or the escape format (`a\000`). */
export function parseByteaText(text: string): Buffer {
  if (/^\\x[\da-f]*$/i.test(text) && text.length % 2 === 0) return Buffer.from(text.slice(2), 'hex');
  const unescaped = Buffer.from(text)
    .toString('latin1')
    .replace(/\\(\\|[0-3][0-7]{2})?/g, (_match, code?: string) => {
      if (!code)
        throw new PostgresError('invalidTextRepresentation', 'A bytea value has an invalid escape sequence.');
      return code === '\\' ? code : String.fromCharCode(Number.parseInt(code, 8));
    });
  return Buffer.from(unescaped, 'latin1');
}

/** Returns DuckDB's text form of a BLOB. */
export function escapeBlob(bytes: Buffer): string {
  return bytes.toString('hex').replace(/../g, '\\x$&');
}

function decodeBinaryArray(element: PostgresType, bytes: Buffer): (string | null)[] {
  const fields = new FieldReader(bytes);
  const dimensionCount = fields.readInt32();
  if (dimensionCount > 1) throw new RangeError('The array has several dimensions.');
  // The flags and the element type, then the length and lower bound of each dimension.
  fields.readBytes(8 + 8 * dimensionCount);
  const items: (string | null)[] = [];
  while (!fields.isAtEnd) {
    const item = fields.readValue();
    items.push(item && decodeBinary(element, item));
  }
  return items;
}

function decodeBinary({ name, size }: PostgresType, bytes: Buffer): string {
  if (size > 0 && name !== 'name' && bytes.length !== size) throw new RangeError(`Expected ${size} bytes.`);
  switch (name) {
    case 'bool':
      return String(bytes[0] !== 0);
    case 'int2':
    case 'int4':
      return String(bytes.readIntBE(0, size));
    case 'oid':
      return String(bytes.readUInt32BE());
    case 'int8':
      return String(bytes.readBigInt64BE());
    case 'float4':
      return String(bytes.readFloatBE());
    case 'float8':
      return String(bytes.readDoubleBE());
    case 'numeric':
      return decodeBinaryNumeric(bytes);
    case 'bytea':
      return escapeBlob(bytes);
    case 'uuid':
      return bytes.toString('hex');
    case 'date':
      return formatTimestamp(BigInt(bytes.readInt32BE()) * MICROSECONDS_PER_DAY).replace(/T.*/, '');
    case 'timestamp':
    case 'timestamptz':
      return formatTimestamp(bytes.readBigInt64BE());
    case 'time':
    case 'timetz': {
      const time = formatTimestamp(bytes.readBigInt64BE()).slice('2000-01-01T'.length, -1);
      if (name === 'time') return time;
      const secondsWest = bytes.readInt32BE(8);
      return (
        time +
        (secondsWest > 0 ? '-' : '+') +
        new Date(Math.abs(secondsWest) * 1000).toISOString().slice(11, 19)
      );
    }
    case 'interval':
      return `${bytes.readInt32BE(12)} months ${bytes.readInt32BE(8)} days ${bytes.readBigInt64BE()} microseconds`;
    default:
      // A jsonb value starts with a version byte.
      return decodeUtf8(name === 'jsonb' ? bytes.subarray(1) : bytes);
  }
}

/** Infinite dates and timestamps are the extreme integers, which are far outside the range of Temporal. */
function formatTimestamp(microseconds: bigint): string {
  if (microseconds >= 2n ** 63n - 1n) return 'infinity';
  if (microseconds <= -(2n ** 63n)) return '-infinity';
  const epochMicroseconds = microseconds + BigInt(EPOCH_OFFSET_DAYS) * MICROSECONDS_PER_DAY;
  return Temporal.Instant.fromEpochNanoseconds(epochMicroseconds * 1000n).toString();
}

const NUMERIC_SPECIAL_VALUES: Record<number, string> = {
  0xc000: 'NaN',
  0xd000: 'Infinity',
  0xf000: '-Infinity',
};

/** The format is a digit count, the weight of the first digit, a sign and a scale, then digits in base 10,000. */
function decodeBinaryNumeric(bytes: Buffer): string {
  const fields = new FieldReader(bytes);
  const digitCount = fields.readUint16();
  const weight = fields.readBytes(2).readInt16BE();
  const sign = fields.readUint16();
  fields.readUint16();
  const digits = Array.from({ length: digitCount }, () => String(fields.readUint16()).padStart(4, '0')).join(
    '',
  );
  const significand = digits.replace(/0{1,3}$/, '');
  const exponent = 4 * (weight + 1) - significand.length;
  return (
    NUMERIC_SPECIAL_VALUES[sign] ??
    (digitCount === 0 ? '0' : `${sign === 0 ? '' : '-'}${significand}e${exponent}`)
  );
}
