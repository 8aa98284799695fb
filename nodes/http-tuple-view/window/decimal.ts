import { ExactNumber, toMessageNumber, trimTrailingZeros } from '../../lib/json/exact-number';

/** An exact decimal: a small integer, or `units` times ten to the `exponent`. */
export type Decimal = number | { units: bigint; exponent: number };

/** The sum and difference of two integers up to this magnitude are exact in a double. */
const MAX_SMALL_INTEGER = 2 ** 52;
const NUMBER = /^([+-]?)(?=\.?\d)(\d{0,400})(?:\.(\d{0,400}))?(?:e([+-]?\d{1,3}))?$/i;
/** The precision of a quotient that does not terminate, as in IEEE 754 decimal128. */
const QUOTIENT_DIGITS = 34;

/** Converts a number by its decimal digits, so 0.1 is one tenth. Returns undefined if `value` is not a number. */
export function toDecimal(value: number | bigint | string | ExactNumber): Decimal | undefined {
  if (typeof value === 'number') {
    if (Number.isInteger(value) && Math.abs(value) <= MAX_SMALL_INTEGER) return value;
    // A fast path for up to 15 digits, 6 of them after the point.
    const millionths = Math.round(value * 1e6);
    if (Math.abs(value) < 1e9 && millionths / 1e6 === value)
      return { units: BigInt(millionths), exponent: -6 };
  }
  const match = NUMBER.exec(String(value).trim());
  if (!match) return undefined;
  const [, sign, integerPart = '', fraction = '', exponent = 0] = match;
  return createDecimal(BigInt(sign + integerPart + fraction), Number(exponent) - fraction.length);
}

/** Returns `a + sign × b`. */
export function addDecimals(a: Decimal, b: Decimal, sign: 1 | -1 = 1): Decimal {
  if (typeof a === 'number' && typeof b === 'number' && Math.abs(a + sign * b) <= MAX_SMALL_INTEGER) {
    return a + sign * b;
  }
  const exponent = Math.min(getExponent(a), getExponent(b));
  const addend = scaleUnits(b, exponent);
  return createDecimal(scaleUnits(a, exponent) + (sign === 1 ? addend : -addend), exponent);
}

/** Whether `later − earlier > distance`. */
export function exceedsDistance(later: Decimal, earlier: Decimal, distance: Decimal): boolean {
  const excess = addDecimals(addDecimals(later, earlier, -1), distance, -1);
  return (typeof excess === 'number' ? excess : excess.units) > 0;
}

/** Divides by a positive integer, rounding half away from zero to `QUOTIENT_DIGITS` significant digits. */
export function divideDecimal(dividend: Decimal, divisor: number): Decimal {
  const exponent = getExponent(dividend) - QUOTIENT_DIGITS - String(divisor).length;
  const quotient = scaleUnits(dividend, exponent) / BigInt(divisor);
  const sign = quotient < 0n ? -1n : 1n;
  const excessDigits = Math.max(0, String(sign * quotient).length - QUOTIENT_DIGITS);
  const unit = 10n ** BigInt(excessDigits);
  return { units: (quotient + (sign * unit) / 2n) / unit, exponent: exponent + excessDigits };
}

/** Returns the double nearest to `dividend / divisor`, where `divisor` is a positive integer. */
export function divideToDouble(dividend: Decimal, divisor: number): number {
  if (typeof dividend === 'number') return dividend / divisor;
  // A division of exact doubles is correctly rounded.
  const numerator = Number(dividend.units);
  const denominator = divisor * 10 ** -dividend.exponent;
  if (dividend.exponent <= 0 && Number.isSafeInteger(numerator) && Number.isSafeInteger(denominator)) {
    return numerator / denominator;
  }
  return Number(formatDecimal(divideDecimal(dividend, divisor)));
}

/** Formats as a JSON number without an exponent or trailing zeros in the fraction. */
export function formatDecimal(decimal: Decimal): string {
  if (typeof decimal === 'number') return String(decimal);
  const { units, exponent } = decimal;
  if (exponent >= 0) return String(scaleUnits(decimal, 0));
  const digits = String(units < 0n ? -units : units).padStart(1 - exponent, '0');
  const fraction = trimTrailingZeros(digits.slice(exponent));
  return `${units < 0n ? '-' : ''}${digits.slice(0, exponent)}${fraction && '.'}${fraction}`;
}

/** Returns a number if a double has the same digits, otherwise an `ExactNumber`. */
export function toJsonNumber(digits: string): number | ExactNumber {
  const value = toMessageNumber(digits);
  return typeof value === 'number' ? value : new ExactNumber(digits);
}

function createDecimal(units: bigint, exponent: number): Decimal {
  const isSmall = exponent === 0 && units <= MAX_SMALL_INTEGER && units >= -MAX_SMALL_INTEGER;
  return isSmall ? Number(units) : { units, exponent };
}

function getExponent(decimal: Decimal): number {
  return typeof decimal === 'number' ? 0 : decimal.exponent;
}

/** `exponent` must not be greater than the decimal's own. */
function scaleUnits(decimal: Decimal, exponent: number): bigint {
  const units = typeof decimal === 'number' ? BigInt(decimal) : decimal.units;
  const shift = getExponent(decimal) - exponent;
  return shift === 0 ? units : units * 10n ** BigInt(shift);
}
