import { GatewayError, getErrorMessage } from '../errors';
import { HEAP_BYTES, MAX_DEPTH } from '../limits';
import { ExactNumber, toMessageNumber } from './exact-number';
import { type Fields, setOwn } from './objects';

export interface ParseOptions {
  /** Also keeps `1.50` as written, for documents that hold decimals. */
  trailingZeros?: boolean;
}

/** Parses JSON; a number that a double would change becomes an `ExactNumber`. */
export function parseJson(text: string, options?: ParseOptions): unknown {
  return parseExactly(text, options?.trailingZeros === true, (digits) => new ExactNumber(digits));
}

/** Parses JSON straight to message form: a number that a double would change becomes its digits. */
export function parseMessageJson(text: string): unknown {
  return parseExactly(text, false, toMessageNumber);
}

export function createDepthError(): GatewayError {
  return new GatewayError(
    'too_deep',
    `The value is nested more than ${MAX_DEPTH} levels deep, or contains itself.`,
  );
}

/** Objects, arrays and exact numbers. Each needs as little as 2 bytes of text, and up to 400 bytes of heap. */
const MAX_OBJECT_COUNT = Math.floor(HEAP_BYTES / 400);

export function assertObjectCount(count: number): void {
  if (count <= MAX_OBJECT_COUNT) return;
  throw new GatewayError(
    'too_large',
    `The data has more than the ${MAX_OBJECT_COUNT} objects, arrays and long numbers that fit in memory; split it, or raise Node.js's --max-old-space-size.`,
  );
}

/** Applies the object limit to a whole document that will be parsed in slices. */
export function assertFitsInHeap(text: string, trailingZeros = true): void {
  if (text.length > 2 * MAX_OBJECT_COUNT) findInexactNumbers(text, trailingZeros);
}

// The scan leaves no other number this large, so in the patched text these can only be placeholders.
const PLACEHOLDER_UNIT = 1e16;

/** Replaces the numbers that `JSON.parse` would round with placeholders, parses, and restores them. */
function parseExactly(
  text: string,
  trailingZeros: boolean,
  convertNumber: (digits: string) => unknown,
): unknown {
  const spans = findInexactNumbers(text, trailingZeros);
  if (spans.length === 0) return parseNatively(text, text);

  const values: unknown[] = [];
  let patched = '';
  let copiedLength = 0;
  for (let i = 0; i < spans.length; i += 2) {
    patched += text.slice(copiedLength, spans[i]) + `${values.length + 1}e16`;
    copiedLength = spans[i + 1] ?? 0;
    values.push(convertNumber(text.slice(spans[i], copiedLength)));
  }
  return replacePlaceholders(parseNatively(patched + text.slice(copiedLength), text), values);
}

function parseNatively(text: string, original: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // Parse the original text, so that the error reports a position in it.
    if (text !== original) parseNatively(original, original);
    throw new GatewayError('malformed_json', `Malformed JSON: ${getErrorMessage(error)}`);
  }
}

function replacePlaceholders(value: unknown, values: unknown[]): unknown {
  if (typeof value === 'number')
    return value >= PLACEHOLDER_UNIT ? values[Math.round(value / PLACEHOLDER_UNIT) - 1] : value;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) value[i] = replacePlaceholders(value[i], values);
    return value;
  }
  const record = value as Fields;
  for (const key in record) {
    const child = record[key];
    if (typeof child === 'object') replacePlaceholders(child, values);
    else if (typeof child === 'number' && child >= PLACEHOLDER_UNIT)
      setOwn(record, key, replacePlaceholders(child, values));
  }
  return record;
}

const QUOTE = 34;
const PLUS = 43;
const MINUS = 45;
const DOT = 46;
const ZERO = 48;
const NINE = 57;
const BACKSLASH = 92;
const LOWER_CASE_BIT = 32;
const LOWER_CASE_E = 101;
const OPEN_BRACE = 123;
const CLOSE_BRACE = 125;
/** A double represents any number of this many characters exactly. */
const SAFE_LENGTH = 15;
const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

/** Returns the start and end offsets of each inexact number. Also enforces the depth and object limits. */
function findInexactNumbers(text: string, trailingZeros: boolean): number[] {
  const spans: number[] = [];
  let depth = 0;
  let objectCount = 0;
  for (let offset = 0; offset < text.length; offset++) {
    const code = text.charCodeAt(offset);
    if (code === QUOTE) {
      offset = findStringEnd(text, offset);
    } else if (code <= NINE) {
      if (code < ZERO && code !== MINUS) continue;
      const start = offset;
      let hasFraction = false;
      let hasExponent = false;
      for (; offset + 1 < text.length; offset++) {
        const next = text.charCodeAt(offset + 1);
        if (next >= ZERO && next <= NINE) continue;
        if (next === DOT) hasFraction = true;
        else if ((next | LOWER_CASE_BIT) === LOWER_CASE_E) hasExponent = true;
        else if (next !== PLUS && next !== MINUS) break;
      }
      const hasTrailingZero =
        trailingZeros && hasFraction && !hasExponent && text.charCodeAt(offset) === ZERO;
      if (offset - start < SAFE_LENGTH && !hasExponent && !hasTrailingZero) continue;
      const token = text.slice(start, offset + 1);
      if (offset - start < SAFE_LENGTH && !trailingZeros && isInSafeRange(Number(token))) continue;
      if ((!hasTrailingZero && isExactAsDouble(token)) || !JSON_NUMBER.test(token)) continue;
      assertObjectCount(++objectCount);
      spans.push(start, offset + 1);
    } else if ((code | LOWER_CASE_BIT) === OPEN_BRACE) {
      // Brackets and braces differ only in that bit.
      if (++depth > MAX_DEPTH) throw createDepthError();
      assertObjectCount(++objectCount);
    } else if ((code | LOWER_CASE_BIT) === CLOSE_BRACE) {
      depth--;
    }
  }
  return spans;
}

/** The offset of the quote that ends the string opened at `start`. */
export function findStringEnd(text: string, start: number): number {
  for (let offset = text.indexOf('"', start + 1); offset !== -1; offset = text.indexOf('"', offset + 1)) {
    let before = offset - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((offset - before) % 2 === 1) return offset;
  }
  return text.length;
}

/** Whether a short number with an exponent is in the range where a double preserves all its digits. */
function isInSafeRange(number: number): boolean {
  return Math.abs(number) > 1e-300 && Math.abs(number) < 10 ** SAFE_LENGTH;
}

function isExactAsDouble(token: string): boolean {
  const number = Number(token);
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER && String(number) === token;
}
