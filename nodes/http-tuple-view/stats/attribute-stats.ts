import type { ExactNumber } from '../../lib/json/exact-number';
import {
  addDecimals,
  type Decimal,
  divideDecimal,
  divideToDouble,
  exceedsDistance,
  formatDecimal,
  toDecimal,
  toJsonNumber,
} from '../window/decimal';

/** An `ExactNumber` only where a double would change the digits. */
export type JsonNumber = number | ExactNumber;

export interface AttributeSummary {
  count: number;
  sum: JsonNumber;
  min: JsonNumber;
  max: JsonNumber;
  mean: JsonNumber;
}

/** A double with more digits than this is the result of binary arithmetic, not a decimal that someone wrote. */
const MAX_DECIMAL_UNITS = 10n ** 15n;

/** A double-ended queue of values with the sequence numbers of their tuples. Parallel arrays keep doubles unboxed. */
class ValueDeque {
  #sequences: number[] = [];
  #values: JsonNumber[] = [];
  #head = 0;

  get first(): JsonNumber {
    return this.#values[this.#head] as JsonNumber;
  }

  get last(): JsonNumber | undefined {
    return this.#head < this.#values.length ? this.#values.at(-1) : undefined;
  }

  push(sequence: number, value: JsonNumber): void {
    this.#sequences.push(sequence);
    this.#values.push(value);
  }

  pop(): void {
    this.#sequences.pop();
    this.#values.pop();
  }

  removeBefore(sequence: number, onRemove?: (value: JsonNumber) => void): void {
    for (; (this.#sequences[this.#head] ?? Infinity) < sequence; this.#head++) onRemove?.(this.first);
    if (2 * this.#head <= this.#values.length) return;
    this.#sequences = this.#sequences.slice(this.#head);
    this.#values = this.#values.slice(this.#head);
    this.#head = 0;
  }
}

/**
 * The count, exact sum and extremes of one attribute. Adding and evicting a value take amortized constant time:
 * the extremes are the first elements of monotonic deques.
 */
export class AttributeStats {
  count = 0;
  #sum: Decimal = 0;
  #exactNumberCount = 0;
  #binaryFloatCount = 0;
  readonly #values = new ValueDeque();
  readonly #minima = new ValueDeque();
  readonly #maxima = new ValueDeque();

  /** Returns false if `value` has too many digits. With `isEvictable`, it is retained for `evictBefore`. */
  add(sequence: number, value: JsonNumber, isEvictable: boolean): boolean {
    if (!this.#accumulate(value, 1)) return false;
    const minima = this.#minima;
    const maxima = this.#maxima;
    while (minima.last !== undefined && !isGreater(value, minima.last)) minima.pop();
    while (maxima.last !== undefined && !isGreater(maxima.last, value)) maxima.pop();
    if (isEvictable || minima.last === undefined) minima.push(sequence, value);
    if (isEvictable || maxima.last === undefined) maxima.push(sequence, value);
    if (isEvictable) this.#values.push(sequence, value);
    return true;
  }

  evictBefore(sequence: number): void {
    this.#values.removeBefore(sequence, (value) => this.#accumulate(value, -1));
    this.#minima.removeBefore(sequence);
    this.#maxima.removeBefore(sequence);
  }

  /** Requires `count > 0`. A result is rounded to a double only as far as the inputs were doubles. */
  summarize(): AttributeSummary {
    const { count } = this;
    const sum = this.#sum;
    const hasOnlyDoubles = this.#exactNumberCount === 0;
    const roundedSum = divideToDouble(sum, 1);
    const isRounded = hasOnlyDoubles && this.#binaryFloatCount > 0 && Number.isFinite(roundedSum);
    return {
      count,
      sum: isRounded || hasFewDigits(sum) ? roundedSum : toJsonNumber(formatDecimal(sum)),
      min: this.#minima.first,
      max: this.#maxima.first,
      mean: hasOnlyDoubles
        ? divideToDouble(sum, count)
        : toJsonNumber(formatDecimal(divideDecimal(sum, count))),
    };
  }

  #accumulate(value: JsonNumber, sign: 1 | -1): boolean {
    const decimal = toDecimal(value);
    if (decimal === undefined) return false;
    this.count += sign;
    this.#sum = addDecimals(this.#sum, decimal, sign);
    if (typeof value !== 'number') this.#exactNumberCount += sign;
    else if (!hasFewDigits(decimal) && !Number.isSafeInteger(value)) this.#binaryFloatCount += sign;
    return true;
  }
}

/** Whether a double certainly has the digits of `decimal`. */
function hasFewDigits(decimal: Decimal): boolean {
  if (typeof decimal === 'number') return true;
  const { units, exponent } = decimal;
  return exponent <= 0 && exponent > -300 && units < MAX_DECIMAL_UNITS && units > -MAX_DECIMAL_UNITS;
}

function isGreater(a: JsonNumber, b: JsonNumber): boolean {
  if (typeof a === 'number' && typeof b === 'number') return a > b;
  return exceedsDistance(toDecimal(a) as Decimal, toDecimal(b) as Decimal, 0);
}
