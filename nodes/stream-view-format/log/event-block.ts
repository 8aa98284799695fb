import { MEGABYTE } from '../../lib/limits';
import type { EventHeaders } from '../formats/plugin';

/** Text stands for its UTF-8 bytes. */
export type Body = string | Buffer;

interface EventMetadata {
  headers: EventHeaders;
  /** The time of arrival, in milliseconds since 1970. */
  timestamp: number;
}

/** Event `i` is `bytes` from `spans[2i]` up to `spans[2i + 1]`. */
interface SpannedBodies {
  bytes: Buffer;
  spans: ArrayLike<number>;
}

/** Consecutive events that share their headers and time. */
export type EventRun = EventMetadata & ({ bodies: readonly Body[] } | SpannedBodies);

/** Consecutive events in one buffer: the unit of a log frame and of a parser job. One byte follows each body. */
export interface EventBlock extends SpannedBodies {
  spans: Uint32Array;
  runs: (EventMetadata & { count: number })[];
}

export interface BlockLimits {
  maxEvents: number;
  maxBytes: number;
}

export const DEFAULT_BLOCK_LIMITS: BlockLimits = { maxEvents: 16_384, maxBytes: MEGABYTE };

const LINE_FEED = 10;
const NO_BYTES = Buffer.alloc(0);

export function countEvents({ spans }: SpannedBodies): number {
  return spans.length / 2;
}

export function countRunEvents(run: EventRun): number {
  return 'bodies' in run ? run.bodies.length : countEvents(run);
}

export function getBody({ bytes, spans }: EventBlock, index: number): Buffer {
  return bytes.subarray(spans[2 * index], spans[2 * index + 1]);
}

/** Yields the runs of the events from `startIndex` up to `endIndex`. */
export function* sliceRuns(
  { bytes, spans, runs }: EventBlock,
  startIndex = 0,
  endIndex = Infinity,
): Generator<EventMetadata & SpannedBodies, undefined> {
  let runEnd = 0;
  for (const { headers, timestamp, count } of runs) {
    const start = Math.max(runEnd, startIndex);
    runEnd += count;
    const end = Math.min(runEnd, endIndex);
    if (start < end) yield { headers, timestamp, bytes, spans: spans.subarray(2 * start, 2 * end) };
    if (runEnd >= endIndex) return;
  }
}

/** Packs runs into blocks. A block exceeds `maxBytes` by at most one event. */
export class BlockBuilder {
  #bytes = NO_BYTES;
  #byteCount = 0;
  #headerBytes = 0;
  #spans: number[] = [];
  #runs: EventBlock['runs'] = [];

  constructor(private readonly limits = DEFAULT_BLOCK_LIMITS) {}

  get eventCount(): number {
    return this.#spans.length / 2;
  }

  /** Copies the events of `run`, and yields each block that they fill. */
  *add(run: EventRun): Generator<EventBlock> {
    const count = countRunEvents(run);
    for (let index = 0; index < count;) {
      const end = Math.min(count, index + this.limits.maxEvents - this.eventCount);
      const next =
        'bodies' in run ? this.#copyBodies(run.bodies, index, end) : this.#copySpans(run, index, end);
      this.#addRun(run, next - index);
      index = next;
      if (this.eventCount >= this.limits.maxEvents || this.#byteCount >= this.#maxBodyBytes)
        yield this.take();
    }
  }

  /** Returns the events that no block holds yet, and starts a new block. */
  take(): EventBlock {
    const block = {
      bytes: this.#bytes.subarray(0, this.#byteCount),
      spans: new Uint32Array(this.#spans),
      runs: this.#runs,
    };
    this.#bytes = NO_BYTES;
    this.#byteCount = this.#headerBytes = 0;
    this.#spans = [];
    this.#runs = [];
    return block;
  }

  get #maxBodyBytes(): number {
    return this.limits.maxBytes - this.#headerBytes;
  }

  #addRun({ headers, timestamp }: EventMetadata, count: number): void {
    const previous = this.#runs.at(-1);
    if (previous?.headers === headers && previous.timestamp === timestamp) {
      previous.count += count;
      return;
    }
    if (previous?.headers !== headers)
      for (const name in headers) this.#headerBytes += name.length + headers[name]!.length;
    this.#runs.push({ headers, timestamp, count });
  }

  /** Returns the index of the first body that was not copied. */
  #copyBodies(bodies: readonly Body[], start: number, end: number): number {
    const maxBytes = this.#maxBodyBytes;
    let index = start;
    while (index < end && this.#byteCount < maxBytes) {
      const body = bodies[index++]!;
      const offset = this.#byteCount;
      // A UTF-16 code unit takes at most 3 bytes.
      this.#reserve((typeof body === 'string' ? 3 : 1) * body.length + 1);
      const length =
        typeof body === 'string' ? this.#bytes.write(body, offset) : body.copy(this.#bytes, offset);
      this.#spans.push(offset, offset + length);
      this.#bytes[offset + length] = LINE_FEED;
      this.#byteCount += length + 1;
    }
    return index;
  }

  /** As `#copyBodies`. Bodies that are one byte apart, as the lines of a file are, take a single copy. */
  #copySpans({ bytes, spans }: SpannedBodies, start: number, end: number): number {
    const maxBytes = this.#maxBodyBytes;
    let index = start;
    while (index < end && this.#byteCount < maxBytes) {
      const sourceStart = spans[2 * index]!;
      const shift = this.#byteCount - sourceStart;
      let sourceEnd: number;
      do {
        sourceEnd = spans[2 * index + 1]!;
        this.#spans.push(spans[2 * index]! + shift, sourceEnd + shift);
      } while (++index < end && spans[2 * index] === sourceEnd + 1 && sourceEnd + shift < maxBytes);
      this.#reserve(sourceEnd - sourceStart + 1);
      this.#byteCount += bytes.copy(this.#bytes, this.#byteCount, sourceStart, sourceEnd);
      this.#bytes[this.#byteCount++] = LINE_FEED;
    }
    return index;
  }

  #reserve(length: number): void {
    if (this.#byteCount + length <= this.#bytes.length) return;
    const bytes = Buffer.allocUnsafe(Math.max(this.#byteCount + length, 4 * this.#byteCount, 1024));
    this.#bytes.copy(bytes, 0, 0, this.#byteCount);
    this.#bytes = bytes;
  }
}

/** Packs `runs` into blocks, none of them empty. */
export async function* packRuns(
  runs: AsyncIterable<EventRun> | Iterable<EventRun>,
  limits?: BlockLimits,
): AsyncGenerator<EventBlock> {
  const builder = new BlockBuilder(limits);
  for await (const run of runs) for (const block of builder.add(run)) yield block;
  if (builder.eventCount > 0) yield builder.take();
}
