import { closeSync, openSync, readSync } from 'node:fs';
import { open } from 'node:fs/promises';
import sortedLastIndexBy from 'lodash/sortedLastIndexBy';
import { Semaphore } from '../../lib/async/semaphore';
import { TimeSlicer } from '../../lib/async/time-slicer';
import { hasErrorCode, ignoreMissingFile } from '../../lib/fs/errno';
import {
  BlockBuilder,
  type BlockLimits,
  countEvents,
  DEFAULT_BLOCK_LIMITS,
  type EventBlock,
  sliceRuns,
} from './event-block';
import { decodeFrame, decodeFrameSync, type FrameHeader, getPayload, parseHeader } from './frame';
import {
  createCorruptLogError,
  getLogPath,
  listLogFiles,
  type SegmentFile,
  type SequenceRange,
} from './segments';

/** Small frames are read this many bytes at a time. */
const READ_AHEAD_BYTES = 64 * 1024;
/** After a large frame, the next header alone is read. */
const HEADER_READ_BYTES = 1024;

export interface Frame extends FrameHeader {
  path: string;
  offset: number;
}

/** Stored events with the number of the first. */
export interface StoredBlock extends EventBlock {
  firstSequence: number;
}

interface IndexedSegment extends SegmentFile {
  /** The frames that have been scanned so far, all of them committed. */
  frames: Frame[];
}

/**
 * Reads an event log while its writer, in this or another process, goes on. `range` is read at each step: events
 * that it no longer covers are skipped, and frames after it are never touched.
 */
export class LogReader {
  #segments: IndexedSegment[] = [];
  readonly #indexMutex = new Semaphore();
  #readAhead: { path: string; offset: number; bytes: Buffer } | undefined;

  constructor(
    private readonly directory: string,
    private readonly range: Readonly<SequenceRange>,
  ) {}

  /** Yields the frames that hold the events from `first` to `last`. */
  async *listFrames(first = 1, last = this.range.lastSequence): AsyncGenerator<Frame> {
    const timeSlicer = new TimeSlicer();
    for (let sequence = first; (sequence = Math.max(sequence, this.range.firstSequence)) <= last;) {
      if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
      const frame = this.#findFrame(sequence) ?? (await this.#indexFrame(sequence));
      if (!frame) continue;
      yield frame;
      sequence = frame.lastSequence + 1;
    }
  }

  /** Yields the events from `first` to `last` in blocks within `limits`, whatever the size of their frames. */
  async *readBlocks(
    first = 1,
    last = this.range.lastSequence,
    limits = DEFAULT_BLOCK_LIMITS,
  ): AsyncGenerator<StoredBlock> {
    const builder = new BlockBuilder(limits);
    let blockSequence = first;
    const addSequence = (block: EventBlock): StoredBlock => {
      const firstSequence = blockSequence;
      blockSequence += countEvents(block);
      return { ...block, firstSequence };
    };
    const timeSlicer = new TimeSlicer();
    for (let sequence = first; (sequence = Math.max(sequence, this.range.firstSequence)) <= last;) {
      if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
      const stored = await this.readFrameAt(sequence);
      if (!stored) continue;
      if (sequence > blockSequence + builder.eventCount) {
        if (builder.eventCount > 0) yield addSequence(builder.take());
        blockSequence = sequence;
      }
      const end = stored.firstSequence + countEvents(stored);
      const isWhole = sequence === stored.firstSequence && end <= last + 1;
      if (isWhole && builder.eventCount === 0 && isWellFilled(stored, limits)) yield addSequence(stored);
      else {
        for (const run of sliceRuns(stored, sequence - stored.firstSequence, last + 1 - stored.firstSequence))
          for (const block of builder.add(run)) yield addSequence(block);
      }
      sequence = end;
    }
    if (builder.eventCount > 0) yield addSequence(builder.take());
  }

  /** Reads the whole frame that holds `sequence`, or returns undefined if that event has been discarded. */
  async readFrameAt(sequence: number): Promise<StoredBlock | undefined> {
    while (sequence >= this.range.firstSequence) {
      const frame = this.#findFrame(sequence) ?? (await this.#indexFrame(sequence));
      if (!frame) break;
      try {
        const block = await decodeFrame(frame, verifyPayload(frame, await this.#readFrameBytes(frame)));
        return { ...block, firstSequence: frame.firstSequence };
      } catch (error) {
        // The segment has been compacted or removed.
        if (!hasErrorCode(error, 'ENOENT')) throw error;
        await this.#indexMutex.run(() => this.#listSegments());
      }
    }
    return undefined;
  }

  /** The time of arrival of an event, or undefined if it has been discarded. */
  async readTimestamp(sequence: number): Promise<number | undefined> {
    const block = await this.readFrameAt(sequence);
    return block && sliceRuns(block, sequence - block.firstSequence).next().value?.timestamp;
  }

  /** Indexes every frame, as `getIndexedFrame` requires. Unlinking must then wait for the caller's reads. */
  loadIndex(): Promise<void> {
    return this.#indexMutex.run(() => this.#listSegments(true));
  }

  getIndexedFrame(sequence: number): Frame {
    const frame = this.#findFrame(sequence);
    if (!frame) throw this.#createMissingError(sequence);
    return frame;
  }

  readFrameSync(frame: Frame): StoredBlock {
    const bytes = Buffer.allocUnsafe(frame.frameBytes);
    const descriptor = openSync(frame.path, 'r');
    try {
      const length = readSync(descriptor, bytes, 0, bytes.length, frame.offset);
      return {
        ...decodeFrameSync(frame, verifyPayload(frame, bytes.subarray(0, length))),
        firstSequence: frame.firstSequence,
      };
    } finally {
      closeSync(descriptor);
    }
  }

  #findFrame(sequence: number): Frame | undefined {
    const frame = findBySequence(findBySequence(this.#segments, sequence)?.frames ?? [], sequence);
    return frame && frame.lastSequence >= sequence ? frame : undefined;
  }

  /** Returns undefined if the event has been discarded meanwhile. */
  #indexFrame(sequence: number): Promise<Frame | undefined> {
    return this.#indexMutex.run(async () => {
      // The event may be in a new segment, and that may be compacted between the listing and the scan.
      for (let attempt = 0; attempt < 3; attempt++) {
        if (attempt > 0) await this.#listSegments();
        const segment = findBySequence(this.#segments, sequence);
        if (segment) await this.#scanFrames(segment);
        const frame = this.#findFrame(sequence);
        if (frame || sequence < this.range.firstSequence) return frame;
      }
      throw this.#createMissingError(sequence);
    });
  }

  async #listSegments(scanAll = false): Promise<void> {
    const known = new Map(this.#segments.map((segment) => [segment.path, segment]));
    const segments: IndexedSegment[] = [];
    for (const file of (await listLogFiles(this.directory)).segments) {
      if (file.firstSequence > this.range.lastSequence) break;
      const segment = known.get(file.path) ?? { ...file, frames: [] };
      // A compacted file replaces one that synchronous readers may be using, so it must be indexed first.
      if (file.isCompacted && segment.frames.length === 0 && this.#findFrame(file.firstSequence))
        await this.#scanFrames(segment);
      segments.push(segment);
    }
    this.#segments = segments;
    if (!scanAll) return;
    for (const [index, segment] of segments.entries()) {
      const end = segments[index + 1]?.firstSequence ?? Infinity;
      if (end > this.range.firstSequence && segment.frames.at(-1)?.lastSequence !== end - 1)
        await this.#scanFrames(segment);
    }
  }

  /** Adds the committed frames that follow the known ones. It stops at a missing file and at an invalid header. */
  async #scanFrames({ path, firstSequence, frames }: IndexedSegment): Promise<void> {
    const { lastSequence } = this.range;
    let window = { offset: 0, bytes: Buffer.alloc(0) as Buffer };
    for (
      let previous = frames.at(-1);
      (previous?.lastSequence ?? 0) < lastSequence;
      previous = frames.at(-1)
    ) {
      const offset = previous ? previous.offset + previous.frameBytes : 0;
      let header = parseHeader(window.bytes, offset - window.offset);
      if (!header) {
        const length = (previous?.frameBytes ?? 0) > READ_AHEAD_BYTES ? HEADER_READ_BYTES : READ_AHEAD_BYTES;
        const bytes = await readRange(path, offset, length).catch(ignoreMissingFile);
        window = { offset, bytes: bytes ?? Buffer.alloc(0) };
        header = parseHeader(window.bytes, 0);
      }
      if (header?.firstSequence !== (previous ? previous.lastSequence + 1 : firstSequence)) return;
      frames.push({ ...header, path, offset });
    }
  }

  async #readFrameBytes({ path, offset, frameBytes, firstSequence }: Frame): Promise<Buffer> {
    let window = this.#readAhead;
    if (
      window?.path !== path ||
      offset < window.offset ||
      offset + frameBytes > window.offset + window.bytes.length
    ) {
      // What follows the last indexed frame may yet be rolled back.
      const newest = findBySequence(this.#segments, firstSequence)?.frames.at(-1);
      const indexedBytes = newest?.path === path ? newest.offset + newest.frameBytes - offset : 0;
      const bytes = await readRange(
        path,
        offset,
        Math.max(frameBytes, Math.min(READ_AHEAD_BYTES, indexedBytes)),
      );
      window = { path, offset, bytes };
      this.#readAhead = bytes.length <= READ_AHEAD_BYTES ? window : undefined;
    }
    return window.bytes.subarray(offset - window.offset);
  }

  #createMissingError(sequence: number): Error {
    const path =
      findBySequence(this.#segments, sequence)?.path ?? getLogPath(this.directory, sequence, 'log');
    return createCorruptLogError(path, `it has no frame for event ${sequence}`);
  }
}

/** The last of the ordered `items` that starts at or before `sequence`. */
function findBySequence<T extends { firstSequence: number }>(items: T[], sequence: number): T | undefined {
  return items[sortedLastIndexBy(items, { firstSequence: sequence } as T, (item) => item.firstSequence) - 1];
}

/** Whether a frame is worth a block of its own, which saves copying it. */
function isWellFilled(block: EventBlock, { maxEvents, maxBytes }: BlockLimits): boolean {
  const load = Math.max(countEvents(block) / maxEvents, block.spans.at(-2)! / maxBytes);
  return load >= 0.25 && load <= 1;
}

function verifyPayload(frame: Frame, bytes: Buffer): Buffer {
  const payload = getPayload(frame, bytes, 0);
  if (!payload)
    throw createCorruptLogError(frame.path, `the frame at byte ${frame.offset} has a wrong checksum`);
  return payload;
}

/** Returns fewer than `length` bytes at the end of the file. */
async function readRange(path: string, position: number, length: number): Promise<Buffer> {
  await using handle = await open(path);
  const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}
