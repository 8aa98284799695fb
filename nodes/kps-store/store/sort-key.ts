import { trimTrailingZeros } from '../../lib/json/exact-number';
import type { Type } from '../../lib/schema/types';
import type { Key } from '../storage/storage';
import { encodeInteger, encodeUtf8 } from './keys';

// A sort key is a byte string whose byte order is the order of the values. It never contains the byte 0, which
// ends it in an index key. These encodings are part of the stored format.

/** The sort key of an absent value, which is greater than every other. */
export const ABSENT_SORT_KEY: Key = '\xfe';
/** Indexes and sorting use only this many bytes of a sort key. Conditions compare all of it. */
export const MAX_SORT_KEY_BYTES = 512;

const SIGN_BIT = 2n ** 63n;
const ALL_BITS = 2n ** 64n - 1n;
const doubleView = new DataView(new ArrayBuffer(8));

export function isOrdered({ kind }: Type): boolean {
  return kind !== 'json' && kind !== 'array' && kind !== 'map';
}

/** Encodes a converted value of an ordered type. */
export function encodeSortKey({ kind }: Type, value: unknown): Key {
  if (value === undefined || value === null) return ABSENT_SORT_KEY;
  switch (kind) {
    case 'integer':
      return encodeInteger(value as number | string);
    case 'float':
      return encodeDouble(value as number);
    case 'decimal':
      return encodeDecimal(value as string);
    case 'timestamp':
      return encodeTimestamp(value as string);
    case 'boolean':
      return value ? '1' : '0';
    default:
      return encodeString(value as string);
  }
}

export function encodeIndexedValue(type: Type, value: unknown): Key {
  return encodeSortKey(type, value).slice(0, MAX_SORT_KEY_BYTES);
}

function encodeString(value: string): Key {
  const bytes = encodeUtf8(value);
  if (!bytes.includes('\0') && !bytes.includes('\x01')) return bytes;
  return bytes.replaceAll('\x01', '\x01\x02').replaceAll('\0', '\x01\x01');
}

/** NaN sorts after Infinity, and -0 equals 0. */
function encodeDouble(value: number): Key {
  if (Number.isNaN(value)) return ALL_BITS.toString(16);
  doubleView.setFloat64(0, value + 0);
  return (doubleView.getBigUint64(0) ^ (value < 0 ? ALL_BITS : SIGN_BIT)).toString(16).padStart(16, '0');
}

/** The sign, the length of the integer part, and the digits. For a negative value the last two are complemented. */
function encodeDecimal(value: string): Key {
  const [integerPart = '', fraction = ''] = value.replace('-', '').split('.');
  const digits = String(integerPart.length).padStart(8, '0') + integerPart + trimTrailingZeros(fraction);
  if (!value.startsWith('-')) return `p${digits}`;
  const complement = Buffer.from(digits, 'latin1').map((code) => 0x30 + 0x39 - code);
  return `n${Buffer.from(complement).toString('latin1')}~`;
}

/** The instant in nanoseconds. A timestamp without a UTC offset counts as UTC. */
function encodeTimestamp(value: string): Key {
  const [, fraction = '', offset] = /^(?:\.(\d+))?(.*)$/.exec(value.slice(19)) ?? [];
  return encodeInteger(Date.parse(value.slice(0, 19) + (offset || 'Z'))) + fraction.padEnd(9, '0');
}
