import { type Converter, createConverter } from '../../lib/schema/convert';
import type { ResolvedFormat } from '../formats/resolve';

const SPACE = 32;
const QUOTE = 34;
const COMMA = 44;
const MINUS = 45;
const DOT = 46;
const ZERO = 48;
const COLON = 58;
const BACKSLASH = 92;
const OPEN_BRACE = 123;
const CLOSE_BRACE = 125;

/** An integer of this many digits and its divisor are exact as doubles, so their quotient is correctly rounded. */
const MAX_DIGITS = 15;
const POWERS_OF_TEN = Array.from({ length: MAX_DIGITS + 1 }, (_, exponent) => Number(`1e${exponent}`));
const LITERALS = [true, false, null].map((value) => ({ token: Buffer.from(String(value)), value }));
const MAX_KEYS = 4096;
/** A format with any other setting is left to the general reader. */
const SUPPORTED_SETTINGS = ['on_error', 'date_order'];

interface Key {
  /** The name with its closing quote. */
  token: Uint8Array;
  /** -1 for a key that no column has. */
  columnIndex: number;
  convert: Converter | undefined;
  isNumeric: boolean;
  /** Its previous string, as a span of `#bytes` with the closing quote, and what that was converted to. */
  previous: { start: number; length: number; value: unknown };
  /** The key that followed this one last time, and probably does again. */
  next: Key | undefined;
}

/**
 * A shortcut for the commonest events of the `json` format: one object of numbers, literals and unescaped ASCII
 * strings. It fills a row without building the object. It declines any other event and any value that does not fit,
 * which the general reader then handles. A property test compares the two.
 */
export class FlatJsonReader {
  readonly #keys = new Map<string, Key>();
  #bytes: Uint8Array = new Uint8Array();
  #words: DataView = new DataView(this.#bytes.buffer);
  readonly #start: Pick<Key, 'next'> = { next: undefined };
  readonly #lowerCaseNames: Set<string>;
  readonly #requiredIndexes: number[];
  /** The result of `read`, which is valid until the next call. */
  readonly rows: [unknown[]];

  static supports({ name, settings, schema, onError }: ResolvedFormat): boolean {
    return (
      name === 'json' &&
      onError !== 'text' &&
      Object.keys(settings).every((setting) => SUPPORTED_SETTINGS.includes(setting)) &&
      schema.every((field) => field.type.kind !== 'json' && !field.name.includes('.'))
    );
  }

  constructor({ columns, dateOrder }: ResolvedFormat) {
    this.rows = [columns.map(() => null)];
    this.#lowerCaseNames = new Set(columns.map(({ name }) => name.toLowerCase()));
    this.#requiredIndexes = columns.flatMap(({ type }, index) => (type.notNull ? index : []));
    for (const [columnIndex, { name, type }] of columns.entries()) {
      // Other types depend on how a number is written.
      const isNumeric = type.kind === 'integer' || type.kind === 'float' || type.kind === 'decimal';
      const convert = createConverter(type, { exact: true, dateOrder });
      this.#keys.set(name, createKey(name, columnIndex, convert, isNumeric));
    }
  }

  /** Reads the event from `start` up to `end` into `rows`. `text` is `bytes` as Latin-1. Returns false to decline. */
  read(bytes: Uint8Array, text: string, start: number, end: number): boolean {
    const row = this.rows[0];
    if (bytes !== this.#bytes) this.#setBytes(bytes);
    for (let index = 0; index < row.length; index++) row[index] = null;
    try {
      return this.#readObject(bytes, text, start, end, row) && this.#hasRequiredValues(row);
    } catch {
      return false;
    }
  }

  /** It may look past `end`, but only an object that closes exactly there is accepted. */
  #readObject(bytes: Uint8Array, text: string, start: number, end: number, row: unknown[]): boolean {
    if (bytes[start] !== OPEN_BRACE) return false;
    let hasColumn = false;
    let previousKey = this.#start;
    for (let offset = start + 1; offset < end; offset++) {
      if (bytes[offset] === SPACE) offset++;
      if (bytes[offset++] !== QUOTE) return false;
      let key = previousKey.next;
      if (!key || !hasToken(bytes, offset, key.token))
        key = previousKey.next = this.#findKey(bytes, text, offset);
      if (!key) return false;
      previousKey = key;
      offset += key.token.length;
      if (bytes[offset++] !== COLON) return false;
      if (bytes[offset] === SPACE) offset++;

      let value: unknown;
      const first = bytes[offset]!;
      const { previous } = key;
      const isRepeated = first === QUOTE && this.#hasSpan(offset + 1, previous);
      if (isRepeated) offset += 1 + previous.length;
      else if (first === QUOTE) {
        const close = findStringEnd(bytes, ++offset);
        if (close === -1) return false;
        previous.value = key.convert?.(text.slice(offset, close));
        previous.start = offset;
        previous.length = close + 1 - offset;
        offset = close + 1;
      } else if (first === MINUS || isDigit(first)) {
        if (key.convert && !key.isNumeric) return false;
        if (first === MINUS) offset++;
        const integerStart = offset;
        let digits = 0;
        for (; isDigit(bytes[offset]!); offset++) digits = digits * 10 + bytes[offset]! - ZERO;
        const integerLength = offset - integerStart;
        if (integerLength === 0 || (integerLength > 1 && bytes[integerStart] === ZERO)) return false;
        let scale = 0;
        if (bytes[offset] === DOT) {
          for (; isDigit(bytes[++offset]!); scale++) digits = digits * 10 + bytes[offset]! - ZERO;
          if (scale === 0) return false;
        }
        if (integerLength + scale > MAX_DIGITS) return false;
        value = (first === MINUS ? -digits : digits) / POWERS_OF_TEN[scale]!;
      } else {
        const literal = findLiteral(bytes, offset);
        if (!literal) return false;
        value = literal.value;
        offset += literal.token.length;
      }
      if (key.convert) {
        row[key.columnIndex] = first === QUOTE ? previous.value : key.convert(value);
        hasColumn = true;
      }
      if (bytes[offset] !== COMMA) return hasColumn && bytes[offset] === CLOSE_BRACE && offset + 1 === end;
    }
    return false;
  }

  #hasRequiredValues(row: unknown[]): boolean {
    for (const index of this.#requiredIndexes) if (row[index] === null) return false;
    return true;
  }

  #setBytes(bytes: Uint8Array): void {
    this.#bytes = bytes;
    this.#words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (const { previous } of this.#keys.values()) previous.length = 0;
  }

  /** Whether the bytes at `offset` repeat an earlier span. Neighbouring events often share a time or a name. */
  #hasSpan(offset: number, { start, length }: Key['previous']): boolean {
    if (length < 4 || offset + length > this.#bytes.length) return false;
    const words = this.#words;
    // From the end, where similar strings differ.
    for (let index = length - 4; index > 0; index -= 4)
      if (words.getInt32(offset + index) !== words.getInt32(start + index)) return false;
    return words.getInt32(offset) === words.getInt32(start);
  }

  #findKey(bytes: Uint8Array, text: string, start: number): Key | undefined {
    const close = findStringEnd(bytes, start);
    if (close === -1) return undefined;
    const name = text.slice(start, close);
    const known = this.#keys.get(name);
    // A key in another case can fill a column, depending on the other keys.
    if (known || this.#keys.size >= MAX_KEYS || this.#lowerCaseNames.has(name.toLowerCase())) return known;
    // A slice would retain all of `text`.
    const copy = Buffer.from(name).toString();
    return this.#keys.getOrInsert(copy, createKey(copy, -1, undefined, false));
  }
}

function createKey(name: string, columnIndex: number, convert: Key['convert'], isNumeric: boolean): Key {
  const previous = { start: 0, length: 0, value: undefined };
  return { token: Buffer.from(`${name}"`), columnIndex, convert, isNumeric, previous, next: undefined };
}

function isDigit(byte: number): boolean {
  return byte >= ZERO && byte <= ZERO + 9;
}

function hasToken(bytes: Uint8Array, offset: number, token: Uint8Array): boolean {
  for (let index = 0; index < token.length; index++) if (bytes[offset + index] !== token[index]) return false;
  return true;
}

function findLiteral(bytes: Uint8Array, offset: number): (typeof LITERALS)[number] | undefined {
  return LITERALS.find(({ token }) => hasToken(bytes, offset, token));
}

/** The offset of the closing quote, or -1 if anything but printable ASCII or if an escape comes first. */
function findStringEnd(bytes: Uint8Array, start: number): number {
  for (let offset = start; offset < bytes.length; offset++) {
    const byte = bytes[offset]!;
    if (byte === QUOTE) return offset;
    if (byte < SPACE || byte > 126 || byte === BACKSLASH) break;
  }
  return -1;
}
