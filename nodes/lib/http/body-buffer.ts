import { GatewayError } from '../errors';
import { formatBytes, MEGABYTE } from '../limits';

/** A body up to this size does not count towards `MAX_INCOMING_BYTES`. */
export const SMALL_BODY_BYTES = MEGABYTE / 4;
/** The total size of the larger bodies being received. A few kilobytes of gzip can expand to a maximum-size body. */
const MAX_INCOMING_BYTES = 256 * MEGABYTE;
const EMPTY_BUFFER: Buffer = Buffer.alloc(0);

let incomingBytes = 0;

/** Accumulates a request body. Chunks are copied rather than retained, because each can be a single byte. */
export class BodyBuffer {
  #buffer = EMPTY_BUFFER;
  #length = 0;
  #reservedBytes = 0;

  constructor(private readonly maxBytes: number) {}

  get bytes(): Buffer {
    return this.#length === this.#buffer.length ? this.#buffer : this.#buffer.subarray(0, this.#length);
  }

  append(chunk: Buffer): void {
    const length = this.#length + chunk.length;
    if (this.#length === 0) {
      this.#buffer = chunk;
    } else {
      if (length > this.#buffer.length) this.#grow(Math.min(2 * length, this.maxBytes));
      chunk.copy(this.#buffer, this.#length);
    }
    this.#length = length;
    if (length > SMALL_BODY_BYTES) this.#reserveCapacity();
  }

  /** Releases the reserved capacity. Call it once, after the body was received or failed. */
  release(): void {
    incomingBytes -= this.#reservedBytes;
  }

  #grow(size: number): void {
    const larger = Buffer.allocUnsafe(size);
    this.#buffer.copy(larger, 0, 0, this.#length);
    this.#buffer = larger;
  }

  #reserveCapacity(): void {
    incomingBytes += this.#length - this.#reservedBytes;
    this.#reservedBytes = this.#length;
    if (incomingBytes <= MAX_INCOMING_BYTES) return;
    const message = `More than ${formatBytes(MAX_INCOMING_BYTES)} of large request bodies are being received; retry the request.`;
    throw new GatewayError('too_many_bodies', message);
  }
}
