import type { DuckDBValue } from '@duckdb/node-api';

const INITIAL_CAPACITY = 4096;
const DATA_ROW_TAG = 'D'.charCodeAt(0);
/** Up to this length, a loop copies ASCII text faster than a call into the runtime. */
const MAX_INLINE_COPY_LENGTH = 32;

export type CellEncoder = (value: DuckDBValue) => string | Buffer;

/** Encodes rows as consecutive DataRow messages. */
export class DataRowWriter {
  byteLength = 0;
  #rowCount = 0;
  #buffer = Buffer.allocUnsafe(INITIAL_CAPACITY);

  writeRow(row: DuckDBValue[], encoders: CellEncoder[]): void {
    const start = this.byteLength;
    this.#reserve(7);
    this.#buffer[start] = DATA_ROW_TAG;
    this.byteLength = this.#buffer.writeUInt16BE(row.length, start + 5);
    for (let index = 0; index < row.length; index++) {
      const value = row[index] ?? null;
      this.#writeCell(value === null ? null : encoders[index]!(value));
    }
    this.#buffer.writeInt32BE(this.byteLength - start - 1, start + 1);
    this.#rowCount++;
  }

  /** Returns the rows written since the last call. */
  takeRows(): { rows: Buffer; rowCount: number } {
    const result = { rows: Buffer.from(this.#buffer.subarray(0, this.byteLength)), rowCount: this.#rowCount };
    this.byteLength = 0;
    this.#rowCount = 0;
    return result;
  }

  #writeCell(cell: string | Buffer | null): void {
    // A UTF-16 code unit takes at most three bytes.
    this.#reserve(4 + 3 * (cell?.length ?? 0));
    const offset = this.byteLength + 4;
    const length =
      cell === null
        ? 0
        : typeof cell === 'string'
          ? this.#writeText(cell, offset)
          : cell.copy(this.#buffer, offset);
    this.#buffer.writeInt32BE(cell === null ? -1 : length, this.byteLength);
    this.byteLength = offset + length;
  }

  #writeText(text: string, offset: number): number {
    const buffer = this.#buffer;
    if (text.length > MAX_INLINE_COPY_LENGTH) return buffer.write(text, offset);
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code > 0x7f) return buffer.write(text, offset);
      buffer[offset + index] = code;
    }
    return text.length;
  }

  #reserve(byteCount: number): void {
    const required = this.byteLength + byteCount;
    if (required <= this.#buffer.length) return;
    const grown = Buffer.allocUnsafe(Math.max(required, 2 * this.#buffer.length));
    this.#buffer.copy(grown, 0, 0, this.byteLength);
    this.#buffer = grown;
  }
}
