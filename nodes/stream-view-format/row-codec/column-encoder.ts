// Encodes values in the memory layout of DuckDB's vectors, so that the engine only has to copy them.
import type { Type } from '../../lib/schema/types';
import { createTextWriter, isNativeType } from './sql-types';

/** The size of DuckDB's `duckdb_string_t`: a length, then the text itself if it fits. */
const STRING_WIDTH = 16;
const MAX_INLINE_BYTES = 12;
const MIN_CAPACITY = 256;
/** Beyond this, a number of seconds no longer fits a double once it is counted in microseconds. */
const MAX_EXACT_SECONDS = 9e9;

/** Its buffers may end before the last row, in which case the remaining rows are NULL. */
export interface EncodedColumn {
  /** The bytes that each row takes in `values`. */
  width: number;
  values: Uint8Array<ArrayBuffer>;
  /** A bit for each row, set unless it is NULL. */
  validity: Uint8Array<ArrayBuffer>;
  /** The texts that are too long for `values`, in order of their rows. */
  longTexts:
    | { rowIndexes: Uint32Array<ArrayBuffer>; ends: Uint32Array<ArrayBuffer>; bytes: Uint8Array<ArrayBuffer> }
    | undefined;
}

export interface EncodedRows {
  rowCount: number;
  columns: EncodedColumn[];
}

/** The memory that the rows take in a DuckDB table. */
export function estimateTableBytes({ rowCount, columns }: EncodedRows): number {
  return columns.reduce(
    (sum, { width, longTexts }) => sum + rowCount * width + (longTexts?.bytes.length ?? 0),
    0,
  );
}

/** The buffers that `postMessage` can transfer. */
export function listBuffers({ columns }: EncodedRows): ArrayBuffer[] {
  return columns
    .flatMap(({ values, validity, longTexts }) => [values, validity, ...Object.values(longTexts ?? {})])
    .map(({ buffer }) => buffer);
}

/** How a column's values are encoded. A switch on it is faster than a call through a closure. */
const enum Encoding {
  Boolean,
  Int8,
  Int16,
  Int32,
  Int64,
  Double,
  Timestamp,
  Text,
}

const INTEGER_ENCODINGS = { 8: Encoding.Int8, 16: Encoding.Int16, 32: Encoding.Int32, 64: Encoding.Int64 };

/** Collects one column. Rows are set in ascending order, and a row that is not set is NULL. */
export class ColumnEncoder {
  readonly #encoding: Encoding = Encoding.Text;
  readonly #width: number = STRING_WIDTH;
  readonly #toText: ((value: unknown) => string) | undefined;
  #capacity = 0;
  #values = new Uint8Array(0);
  #view = new DataView(this.#values.buffer);
  #validity = new Uint8Array(0);
  readonly #longRowIndexes: number[] = [];
  readonly #longEnds: number[] = [];
  #longBytes = Buffer.alloc(0);
  #previousTimestamp = '';
  #previousOffset = 0;

  /** `expectedRowCount` sizes the buffers once the first value is set. */
  constructor(
    type: Type,
    private readonly expectedRowCount = 0,
  ) {
    if (type.kind === 'integer')
      [this.#encoding, this.#width] = [INTEGER_ENCODINGS[type.bits], type.bits / 8];
    else if (type.kind === 'boolean') [this.#encoding, this.#width] = [Encoding.Boolean, 1];
    else if (type.kind === 'float') [this.#encoding, this.#width] = [Encoding.Double, 8];
    else if (type.kind === 'timestamp') [this.#encoding, this.#width] = [Encoding.Timestamp, 8];
    else if (!isNativeType(type)) this.#toText = createTextWriter(type);
  }

  /** `value` is in message form, and not null. */
  set(rowIndex: number, value: unknown): void {
    if (rowIndex >= this.#capacity) this.#grow(rowIndex);
    this.#validity[rowIndex >> 3]! |= 1 << (rowIndex & 7);
    const offset = rowIndex * this.#width;
    switch (this.#encoding) {
      case Encoding.Boolean:
        return this.#view.setInt8(offset, value ? 1 : 0);
      case Encoding.Int8:
        return this.#view.setInt8(offset, value as number);
      case Encoding.Int16:
        return this.#view.setInt16(offset, value as number, true);
      case Encoding.Int32:
        return this.#view.setInt32(offset, value as number, true);
      case Encoding.Int64:
        if (typeof value === 'number') return this.#setInt64(offset, value);
        return this.#view.setBigInt64(offset, BigInt(value as string), true);
      case Encoding.Double:
        return this.#view.setFloat64(offset, value as number, true);
      case Encoding.Timestamp:
        return this.#setTimestamp(offset, value as string);
      case Encoding.Text:
        return this.#setText(rowIndex, this.#toText ? this.#toText(value) : (value as string));
    }
  }

  finish(): EncodedColumn {
    const longTexts =
      this.#longEnds.length === 0
        ? undefined
        : {
            rowIndexes: new Uint32Array(this.#longRowIndexes),
            ends: new Uint32Array(this.#longEnds),
            bytes: this.#longBytes.subarray(0, this.#longEnds.at(-1)),
          };
    return { width: this.#width, values: this.#values, validity: this.#validity, longTexts };
  }

  #grow(rowIndex: number): void {
    this.#capacity = Math.ceil(Math.max(2 * rowIndex, this.expectedRowCount, MIN_CAPACITY) / 64) * 64;
    this.#values = new Uint8Array(this.#values.buffer.transferToFixedLength(this.#capacity * this.#width));
    this.#view = new DataView(this.#values.buffer);
    this.#validity = new Uint8Array(this.#validity.buffer.transferToFixedLength(this.#capacity / 8));
  }

  #setInt64(offset: number, value: number): void {
    this.#view.setInt32(offset, value, true);
    this.#view.setInt32(offset + 4, Math.floor(value / 2 ** 32), true);
  }

  /** `text` is as the timestamp converter gives it. Without an offset it counts as UTC. */
  #setTimestamp(offset: number, text: string): void {
    if (text === this.#previousTimestamp) {
      this.#view.setInt32(offset, this.#view.getInt32(this.#previousOffset, true), true);
      this.#view.setInt32(offset + 4, this.#view.getInt32(this.#previousOffset + 4, true), true);
      return;
    }
    this.#previousTimestamp = text;
    this.#previousOffset = offset;
    // A Date outside the years 0 to 9999 has a sign and six digits.
    const yearEnd = text.indexOf('-', 1);
    const readPair = (index: number): number =>
      text.charCodeAt(index) * 10 + text.charCodeAt(index + 1) - 11 * 48;
    const year = yearEnd === 4 ? readPair(0) * 100 + readPair(2) : Number(text.slice(0, yearEnd));
    let seconds = countDays(year, readPair(yearEnd + 1), readPair(yearEnd + 4)) * 86_400;
    seconds += readPair(yearEnd + 7) * 3600 + readPair(yearEnd + 10) * 60 + readPair(yearEnd + 13);
    let index = yearEnd + 15;
    let microseconds = 0;
    if (text[index] === '.') {
      for (
        let unit = 100_000, digit;
        (digit = text.charCodeAt(++index) - 48) >= 0 && digit <= 9;
        unit = (unit / 10) | 0
      )
        microseconds += digit * unit;
    }
    if (index + 1 < text.length)
      seconds += (text[index] === '-' ? 1 : -1) * (readPair(index + 1) * 3600 + readPair(index + 4) * 60);
    if (Math.abs(seconds) < MAX_EXACT_SECONDS) this.#setInt64(offset, seconds * 1e6 + microseconds);
    else this.#view.setBigInt64(offset, BigInt(seconds) * 1_000_000n + BigInt(microseconds), true);
  }

  #setText(rowIndex: number, text: string): void {
    const values = this.#values;
    const offset = rowIndex * STRING_WIDTH;
    if (text.length <= MAX_INLINE_BYTES) {
      let index = 0;
      for (let code; index < text.length && (code = text.charCodeAt(index)) < 0x80; index++)
        values[offset + 4 + index] = code;
      if (index === text.length) return void (values[offset] = index);
    }
    const start = this.#longEnds.at(-1) ?? 0;
    // A UTF-16 code unit takes at most 3 bytes.
    if (start + 3 * text.length > this.#longBytes.length) {
      const bytes = Buffer.allocUnsafeSlow(2 * (start + 3 * text.length));
      this.#longBytes.copy(bytes, 0, 0, start);
      this.#longBytes = bytes;
    }
    this.#longRowIndexes.push(rowIndex);
    this.#longEnds.push(start + this.#longBytes.write(text, start));
  }
}

/** The days since 1970-01-01 in the proleptic Gregorian calendar. `Date.UTC` misreads the years 0 to 99. */
function countDays(year: number, month: number, day: number): number {
  const yearFromMarch = month > 2 ? year : year - 1;
  const dayOfYear = Math.floor((153 * ((month + 9) % 12) + 2) / 5) + day - 1;
  const leapDays =
    Math.floor(yearFromMarch / 4) - Math.floor(yearFromMarch / 100) + Math.floor(yearFromMarch / 400);
  return yearFromMarch * 365 + leapDays + dayOfYear - 719_468;
}
