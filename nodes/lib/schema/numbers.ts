import { ExactNumber, trimTrailingZeros } from '../json/exact-number';
import { TypeMismatchError } from './type-mismatch';
import type { DecimalType, IntegerType, Type } from './types';

const NUMERIC = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i;
const SMALL_INTEGER = /^-?\d{1,15}$/;
const SPECIAL_FLOAT = /^(?:NaN|[+-]?Infinity)$/;
/** Bounds the text that an exponent can expand to. */
const MAX_EXPONENT = 1000;
const INT64_DIGITS = 20;

interface DecimalParts {
  sign: '' | '-';
  integerPart: string;
  fraction: string;
}

/** The number as written, or undefined for a value that is no number. Strings are accepted unless `strict`. */
function toNumericText(value: unknown, strict: boolean): string | undefined {
  if (typeof value === 'string') return strict ? undefined : value.trim();
  const numeric = typeof value === 'number' || typeof value === 'bigint' || value instanceof ExactNumber;
  return numeric ? value.toString() : undefined;
}

/** Expands any exponent, and keeps the fraction's trailing zeros. */
function parseDecimalParts(value: unknown, type: Type, strict: boolean): DecimalParts {
  const match = NUMERIC.exec(toNumericText(value, strict) ?? '');
  if (!match) throw new TypeMismatchError(value, type);
  let [, sign, integerPart = '', fraction = '', exponent] = match;
  if (exponent !== undefined) {
    if (Math.abs(Number(exponent)) > MAX_EXPONENT)
      throw new TypeMismatchError(value, type, 'it is out of range');
    const pointIndex = integerPart.length + Number(exponent);
    const digits = '0'.repeat(Math.max(0, -pointIndex)) + (integerPart + fraction).padEnd(pointIndex, '0');
    integerPart = digits.slice(0, Math.max(0, pointIndex));
    fraction = digits.slice(Math.max(0, pointIndex));
  }
  integerPart = integerPart.replace(/^0+/, '');
  return {
    sign: sign === '-' && /[1-9]/.test(integerPart + fraction) ? '-' : '',
    integerPart: integerPart || '0',
    fraction,
  };
}

/** The converter returns a safe integer as a number, and any other as a string of digits. */
export function createIntegerConverter(
  type: IntegerType,
  strict: boolean,
): (value: unknown) => number | string {
  const max = 2n ** BigInt(type.unsigned ? type.bits : type.bits - 1) - 1n;
  const min = type.unsigned ? 0n : -max - 1n;
  const low = Math.max(Number(min), Number.MIN_SAFE_INTEGER);
  const high = Math.min(Number(max), Number.MAX_SAFE_INTEGER);
  const createRangeError = (value: unknown): TypeMismatchError =>
    new TypeMismatchError(value, type, `the range is ${min} to ${max}`);

  return (value) => {
    const candidate =
      typeof value === 'string' && !strict && SMALL_INTEGER.test(value) ? Number(value) : value;
    // Adding zero turns -0 into 0.
    if (typeof candidate === 'number' && Number.isInteger(candidate) && candidate >= low && candidate <= high)
      return candidate + 0;
    const { sign, integerPart, fraction } = parseDecimalParts(value, type, strict);
    if (/[1-9]/.test(fraction)) throw new TypeMismatchError(value, type, 'it has a fraction');
    if (integerPart.length > INT64_DIGITS) throw createRangeError(value);
    const integer = BigInt(sign + integerPart);
    if (integer < min || integer > max) throw createRangeError(value);
    if (Number.isSafeInteger(Number(integer))) return Number(integer);
    if (typeof value === 'number') {
      throw new TypeMismatchError(
        value,
        type,
        'a number this large may be rounded already; send its digits as text',
      );
    }
    return sign + integerPart;
  };
}

/** The converter returns the nearest double. A 32-bit float is only checked for range, since rounding would change its digits. */
export function createFloatConverter(
  type: Type & { bits: number },
  strict: boolean,
): (value: unknown) => number {
  const isFloat32 = type.bits === 32;
  return (value) => {
    if (typeof value === 'number' && (!isFloat32 || !Number.isFinite(value))) return value;
    if (typeof value === 'string' && SPECIAL_FLOAT.test(value)) return Number(value);
    const text = typeof value === 'number' ? '0' : toNumericText(value, strict);
    if (text === undefined || !NUMERIC.test(text)) throw new TypeMismatchError(value, type);
    const number = typeof value === 'number' ? value : Number(text);
    const underflow = number === 0 && /^[^e]*[1-9]/i.test(text);
    if (underflow || !Number.isFinite(isFloat32 ? Math.fround(number) : number)) {
      throw new TypeMismatchError(value, type, 'it is out of range');
    }
    return number;
  };
}

/** Their sum is the 15 digits that a double preserves. */
const FAST_INTEGER_DIGITS = 9;
const FAST_SCALE = 6;

/** Formats `value` if it has at most `maxScale` decimal places. Formatting two integers is faster than one double. */
function formatShortDecimal(value: number, maxScale: number): string | undefined {
  const magnitude = Math.abs(value);
  for (let unit = 1, scale = 0; scale <= maxScale; unit *= 10, scale++) {
    const units = Math.round(magnitude * unit);
    if (units / unit !== magnitude) continue;
    const integerPart = (value < 0 ? '-' : '') + String(Math.floor(magnitude));
    return scale === 0 ? integerPart : `${integerPart}.${String(units % unit).padStart(scale, '0')}`;
  }
  return undefined;
}

/** The converter returns a string without an exponent, and preserves trailing zeros up to the scale. */
export function createDecimalConverter(type: DecimalType, strict: boolean): (value: unknown) => string {
  const { precision, scale = 0 } = type;
  const maxScale = precision === undefined ? FAST_SCALE : Math.min(scale, FAST_SCALE);
  const integerDigits = Math.min((precision ?? Infinity) - scale, FAST_INTEGER_DIGITS);
  const limit = 10 ** integerDigits;
  // Such as `12.50`, which needs no change.
  const canonicalPattern = new RegExp(`^(?=-?[1-9])-?\\d{0,${integerDigits}}\\.\\d{0,${maxScale}}$`);
  return (value) => {
    const formatted =
      typeof value === 'number' && Math.abs(value) < limit && formatShortDecimal(value, maxScale);
    if (formatted) return formatted;
    if (value instanceof ExactNumber && canonicalPattern.test(value.toString())) return value.toString();
    let { sign, integerPart, fraction } = parseDecimalParts(value, type, strict);
    if (precision !== undefined) {
      if (trimTrailingZeros(fraction).length > scale) {
        throw new TypeMismatchError(value, type, `it has more than ${scale} decimal places`);
      }
      if (integerPart !== '0' && integerPart.length > precision - scale) {
        throw new TypeMismatchError(
          value,
          type,
          `it has more than ${precision - scale} digits before the point`,
        );
      }
      fraction = fraction.slice(0, scale);
    }
    return fraction === '' ? sign + integerPart : `${sign}${integerPart}.${fraction}`;
  };
}

/** From here on, a 32-bit float has at least 6 significant digits. */
const MIN_NORMAL_FLOAT = 2 ** -126;

/** Returns the shortest decimal that rounds to the 32-bit float `value`: 0.1, not 0.10000000149. */
export function toShortestFloat(value: number): number {
  for (let digits = Math.abs(value) < MIN_NORMAL_FLOAT ? 1 : 6; digits < 10; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) return rounded;
  }
  return value;
}
