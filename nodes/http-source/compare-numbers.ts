import { ExactNumber } from '../lib/json/exact-number';

export type Numeric = number | string | ExactNumber;

const DECIMAL_NOTATION = /^-?\d+(?:\.\d+)?$/;

/** Whether `value` is a number or a decimal string, which is how a message represents a large number. */
export function isNumeric(value: unknown): value is Numeric {
  if (typeof value === 'string') return DECIMAL_NOTATION.test(value);
  return typeof value === 'number' || value instanceof ExactNumber;
}

/** Compares exactly, even if both values round to the same double. */
export function compareNumbers(a: Numeric, b: Numeric): number {
  const difference = Number(a) - Number(b);
  if (difference !== 0 || a === b) return difference;
  const texts = [a.toString(), b.toString()];
  if (!texts.every((text) => DECIMAL_NOTATION.test(text))) return 0;
  const scale = Math.max(...texts.map((text) => text.length));
  const [left = 0n, right = 0n] = texts.map((text) => {
    const [integerPart = '', fraction = ''] = text.split('.');
    return BigInt(integerPart + fraction.padEnd(scale, '0'));
  });
  return left < right ? -1 : Number(left > right);
}
