/**
 * A JSON number whose digits a double would change. It never enters a message: `toPlain` or a
 * converter turns it into a number or a string first.
 */
export class ExactNumber {
  // Private, so that JSONPath and other traversals treat the instance as a leaf.
  readonly #digits: string;

  /** `digits` must be a valid JSON number: the writer emits it verbatim. */
  constructor(digits: string) {
    this.#digits = digits;
  }

  toString(): string {
    return this.#digits;
  }

  valueOf(): number {
    return Number(this.#digits);
  }
}

const DOUBLE_DIGITS = 17;

/** The message form of a JSON number: a number if a double represents it exactly, else the string `digits`. */
export function toMessageNumber(digits: string): number | string {
  const number = Number(digits);
  if (/^-?\d+$/.test(digits)) return Number.isSafeInteger(number) ? number : digits;
  const significant = getSignificantDigits(digits);
  if (significant === '') return number;
  if (significant.length > DOUBLE_DIGITS || !Number.isFinite(number)) return digits;
  const isExact =
    getSignificantDigits(String(number)) === significant ||
    getSignificantDigits(number.toPrecision(significant.length)) === significant;
  return isExact ? number : digits;
}

function getSignificantDigits(text: string): string {
  const digits = text.replace(/e.*|[-.]/gi, '').replace(/^0+/, '');
  return trimTrailingZeros(digits);
}

export function trimTrailingZeros(digits: string): string {
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return digits.slice(0, end);
}
