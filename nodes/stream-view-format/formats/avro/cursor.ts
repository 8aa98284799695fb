import { decodeText } from '../../../lib/text';

export class EndOfDataError extends Error {
  constructor() {
    super('The Avro data ends in the middle of a value.');
  }
}

/** Reads Avro's binary primitives, and never past the end. */
export class Cursor {
  offset = 0;
  #remainingValues: number;

  constructor(readonly bytes: Buffer) {
    this.#remainingValues = 16 * bytes.length + 10_000;
  }

  /** Returns a `bigint` only outside the safe integer range. */
  readLong(): number | bigint {
    const start = this.offset;
    const firstByte = this.bytes[start] ?? 0x80;
    if (firstByte < 0x80) {
      this.offset++;
      return (firstByte >>> 1) ^ -(firstByte & 1);
    }
    let zigzag = 0;
    for (let scale = 1, byte = 0x80; byte >= 0x80; scale *= 128) {
      if (this.offset - start === 10) throw new Error('An Avro integer is longer than 64 bits.');
      byte = this.bytes[this.skip(1)] ?? 0;
      zigzag += (byte & 0x7f) * scale;
    }
    if (this.offset - start <= 7) return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
    const wide = this.bytes
      .subarray(start, this.offset)
      .reduceRight((sum, byte) => (sum << 7n) | BigInt(byte & 0x7f), 0n);
    const value = (wide >> 1n) ^ -(wide & 1n);
    return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  }

  /** Advances by `length` bytes, and returns the previous offset. */
  skip(length: number): number {
    if (length < 0) throw new Error('An Avro length is negative.');
    if (this.offset + length > this.bytes.length) throw new EndOfDataError();
    this.offset += length;
    return this.offset - length;
  }

  readFixed(length: number): Buffer {
    return this.bytes.subarray(this.skip(length), this.offset);
  }

  readBytes(): Buffer {
    return this.readFixed(Number(this.readLong()));
  }

  readString(): string {
    const start = this.skip(Number(this.readLong()));
    const text = this.bytes.toString('utf8', start, this.offset);
    // The strict decoder is slower, and throws if the replacement character stands for invalid bytes.
    return text.includes('\ufffd') ? decodeText(this.bytes.subarray(start, this.offset)) : text;
  }

  /** A value can occupy zero bytes, so the number of values has its own limit. */
  countValues(values: number): void {
    this.#remainingValues -= values;
    if (this.#remainingValues < 0) throw new Error('The Avro data claims more values than it can hold.');
  }

  /** Calls `readItem` for each item of an array or a map. */
  readItems(readItem: () => void): void {
    for (let count = Number(this.readLong()); count !== 0; count = Number(this.readLong())) {
      if (count < 0) this.readLong();
      for (let remaining = Math.abs(count); remaining > 0; remaining--) {
        this.countValues(1);
        readItem();
      }
    }
  }
}
