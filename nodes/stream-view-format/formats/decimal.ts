import { ExactNumber } from '../../lib/json/exact-number';
import { createConverter } from '../../lib/schema/convert';

const toDigits = createConverter({ kind: 'decimal' });
/** At most 15 digits, which a double represents exactly. */
const SHORT_DECIMAL = /^-?\d{1,9}(?:\.\d{1,6})?$/;
const POWERS_OF_TEN = [1, 10, 100, 1e3, 1e4, 1e5, 1e6];
const MAX_DIGITS = 1000;
/** The decimal places of a non-terminating quotient. */
const QUOTIENT_SCALE = 20;

/** Exact decimal arithmetic: `units` divided by ten to the power of `scale`. */
export class Decimal {
  constructor(
    readonly units: bigint,
    readonly scale: number,
  ) {
    if (!(scale >= 0 && scale <= MAX_DIGITS)) throw new Error('A number has more than 1,000 decimal places.');
  }

  /** Throws if `value` is not numeric. */
  static from(value: unknown): Decimal {
    if (Number.isSafeInteger(value)) return new Decimal(BigInt(value as number), 0);
    if (typeof value === 'string' && SHORT_DECIMAL.test(value)) {
      const pointIndex = value.indexOf('.');
      const scale = pointIndex === -1 ? 0 : value.length - pointIndex - 1;
      return new Decimal(BigInt(Math.round(Number(value) * POWERS_OF_TEN[scale]!)), scale);
    }
    const [integerPart = '', fraction = ''] = String(toDigits(value)).split('.');
    if (integerPart.length > MAX_DIGITS) throw new Error('A number has more than 1,000 digits.');
    return new Decimal(BigInt(integerPart + fraction), fraction.length);
  }

  plus(other: Decimal): Decimal {
    const scale = Math.max(this.scale, other.scale);
    return new Decimal(this.#rescale(scale) + other.#rescale(scale), scale);
  }

  negate(): Decimal {
    return new Decimal(-this.units, this.scale);
  }

  times(other: Decimal): Decimal {
    return new Decimal(this.units * other.units, this.scale + other.scale);
  }

  dividedBy(other: Decimal): Decimal {
    const quotientScale = QUOTIENT_SCALE + this.scale;
    const quotient = this.#rescale(quotientScale + other.scale + 1) / other.#toDivisor(other.scale);
    let { units, scale } = new Decimal(quotient, quotientScale + 1).round(quotientScale);
    for (; scale > 0 && units % 10n === 0n; scale--) units /= 10n;
    return new Decimal(units, scale);
  }

  modulo(other: Decimal): Decimal {
    const scale = Math.max(this.scale, other.scale);
    return new Decimal(this.#rescale(scale) % other.#toDivisor(scale), scale);
  }

  /** Rounds half away from zero. */
  round(scale: number): Decimal {
    if (scale >= this.scale) return this;
    const step = 10n ** BigInt(this.scale - scale);
    return new Decimal((this.units + (this.units < 0n ? -step : step) / 2n) / step, scale);
  }

  floor(): Decimal {
    const step = 10n ** BigInt(this.scale);
    return new Decimal(this.units / step - (this.units % step < 0n ? 1n : 0n), 0);
  }

  compare(other: Decimal): number {
    return Math.sign(Number(this.plus(other.negate()).units));
  }

  /** Returns a `number` if it prints with the same digits. */
  toExact(): number | ExactNumber {
    const units = Number(this.units);
    if (
      Math.abs(units) < 1e15 &&
      (this.scale === 0 || (this.scale < POWERS_OF_TEN.length && units % 10 !== 0))
    )
      return units / POWERS_OF_TEN[this.scale]!;
    const digits = String(this.units < 0n ? -this.units : this.units).padStart(this.scale + 1, '0');
    const pointIndex = digits.length - this.scale;
    const text = `${this.units < 0n ? '-' : ''}${digits.slice(0, pointIndex)}${this.scale ? '.' : ''}${digits.slice(pointIndex)}`;
    return digits.length <= 15 && String(Number(text)) === text ? Number(text) : new ExactNumber(text);
  }

  #rescale(scale: number): bigint {
    return scale === this.scale ? this.units : this.units * 10n ** BigInt(scale - this.scale);
  }

  #toDivisor(scale: number): bigint {
    if (this.units === 0n) throw new Error('Division by zero.');
    return this.#rescale(scale);
  }
}
