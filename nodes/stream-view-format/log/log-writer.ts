import { type FileHandle, open, rename, rm, stat, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Semaphore } from '../../lib/async/semaphore';
import { createFileAtomically, syncDirectory } from '../../lib/fs/atomic-write';
import { MEGABYTE } from '../../lib/limits';
import { countEvents, type EventBlock } from './event-block';
import { encodeFrame } from './frame';
import { LogReader } from './log-reader';
import { recoverSegments, type Segment } from './recovery';
import { createCorruptLogError, getLogPath, listLogFiles, type SequenceRange } from './segments';

export const MAX_SEGMENT_BYTES = 8 * MEGABYTE;
/** Bounds the space that small frames take before their segment is sealed and compacted. */
const MAX_SEGMENT_FRAMES = 8192;
/** A segment is compacted if it has this many frames and they hold less than `SMALL_FRAME_BYTES` on average. */
const MIN_COMPACTED_FRAMES = 16;
const SMALL_FRAME_BYTES = 64 * 1024;
/** A crash can leave this many sealed segments waiting for compaction. */
const RECHECKED_SEGMENTS = 8;

const COMPACTION_FILE = 'compaction.tmp';

/** The segment that takes appends. */
interface ActiveSegment {
  segment: Segment;
  frameCount: number;
  /** The `performance.now()` of its first append in this process. */
  startTime: number;
  handle?: FileHandle | undefined;
}

/** The only writer of one stream's event log. See `frame.ts` and `segments.ts` for the format. */
export class LogWriter implements SequenceRange {
  /** In order. The newest may end with frames of an append that is under way. */
  readonly segments: Segment[] = [];
  firstSequence = 1;
  /** The last event that is on disk. */
  lastSequence = 0;
  maxSegmentBytes = MAX_SEGMENT_BYTES;
  /** Held while appending and while the active segment changes. */
  readonly #writeMutex = new Semaphore();
  readonly #markerMutex = new Semaphore();
  readonly #compactionCandidates = new Set<Segment>();
  #hasMarker = false;
  #active: ActiveSegment | undefined;
  /** Set while a failed append has not been undone. */
  #pendingRollback: (() => Promise<void>) | undefined;

  private constructor(readonly directory: string) {}

  /** Recovers from a crash. Throws if the log is damaged, and leaves it as it is. */
  static async open(directory: string): Promise<LogWriter> {
    const writer = new LogWriter(directory);
    const files = await listLogFiles(directory);
    const { segments, tail } = await recoverSegments(files.segments);
    writer.#hasMarker = files.start !== undefined;
    writer.firstSequence = files.start ?? 1;
    writer.lastSequence = Math.max(tail?.lastSequence ?? 0, writer.firstSequence - 1);
    if ((segments[0]?.firstSequence ?? 0) > writer.firstSequence)
      throw createCorruptLogError(getLogPath(directory, writer.firstSequence, 'log'), 'the file is missing');
    for (const segment of segments) writer.segments.push(segment);
    for (const segment of segments.slice(-RECHECKED_SEGMENTS)) {
      if (segment.isCompacted) await rm(getLogPath(directory, segment.firstSequence, 'log'), { force: true });
      else writer.#compactionCandidates.add(segment);
    }
    await rm(join(directory, COMPACTION_FILE), { force: true });
    const newest = segments.at(-1);
    if (newest && !newest.isCompacted && tail?.lastSequence === writer.lastSequence)
      writer.#active = { segment: newest, frameCount: tail.frameCount, startTime: performance.now() };
    return writer;
  }

  /** Resolves once all the blocks are on disk. If it rejects, or the process dies first, none is stored. */
  append(blocks: AsyncIterable<EventBlock> | Iterable<EventBlock>): Promise<void> {
    return this.#writeMutex.run(async () => {
      await this.#pendingRollback?.();
      this.#pendingRollback = this.#createRollback();
      try {
        this.lastSequence = await this.#writeBlocks(blocks);
        this.#pendingRollback = undefined;
      } catch (error) {
        await this.#pendingRollback?.().catch(() => {});
        throw error;
      }
    });
  }

  /** Ends the active segment if it is older than `minAgeMs`, so that it can expire and be compacted. */
  async seal(minAgeMs = 0): Promise<void> {
    const isDue = (): boolean => performance.now() - (this.#active?.startTime ?? Infinity) >= minAgeMs;
    if (isDue()) await this.#writeMutex.run(() => (isDue() ? this.#closeActive() : undefined));
  }

  /** Waits for the append under way and releases the file. A segment worth compacting is sealed. */
  close(): Promise<void> {
    return this.#writeMutex.run(async () => {
      await this.#pendingRollback?.();
      const active = this.#active;
      await this.#closeActive();
      if (active && active.frameCount < 4 * MIN_COMPACTED_FRAMES)
        this.#active = { ...active, handle: undefined };
    });
  }

  /** Durably discards the events before `sequence`. `removeSegments` then returns their space. */
  discardBefore(sequence: number): Promise<void> {
    return this.#markerMutex.run(async () => {
      if (sequence <= this.firstSequence) return;
      const marker = getLogPath(this.directory, sequence, 'start');
      if (this.#hasMarker) await rename(getLogPath(this.directory, this.firstSequence, 'start'), marker);
      else await writeFile(marker, '');
      this.#hasMarker = true;
      this.firstSequence = sequence;
      this.lastSequence = Math.max(this.lastSequence, sequence - 1);
      await syncDirectory(this.directory);
    });
  }

  /** The number after the last committed event of `segments[index]`. */
  getSegmentEnd(index: number): number {
    return Math.min(this.segments[index + 1]?.firstSequence ?? Infinity, this.lastSequence + 1);
  }

  /** Unlinks the segments that hold only events before `sequence`, which must not exceed `firstSequence`. */
  async removeSegments(sequence: number): Promise<void> {
    const removeOldest = async (): Promise<void> => {
      const oldest = this.segments[0]!;
      await rm(oldest.path, { force: true });
      this.#compactionCandidates.delete(this.segments.shift()!);
    };
    const isOldestDiscarded = (): boolean => this.segments.length > 0 && this.getSegmentEnd(0) <= sequence;
    while (isOldestDiscarded()) {
      if ((this.segments[1]?.firstSequence ?? Infinity) <= this.lastSequence) await removeOldest();
      else {
        // An append under way may be writing to it.
        await this.#writeMutex.run(async () => {
          await this.#pendingRollback?.();
          if (!isOldestDiscarded()) return;
          if (this.#active?.segment === this.segments[0]) await this.#closeActive();
          await removeOldest();
        });
      }
    }
  }

  /**
   * Rewrites one sealed segment of small frames as large frames, which compress far better. Returns the path of the
   * replaced file, to be unlinked once no reader uses it, or undefined if no segment needs it. It must not overlap
   * `removeSegments`.
   */
  async compactNextSegment(): Promise<string | undefined> {
    for (const segment of this.#compactionCandidates) {
      const index = this.segments.indexOf(segment);
      // Until a later segment has a commit, a rollback could reopen this one.
      const isFinal = (this.segments[index + 1]?.firstSequence ?? Infinity) <= this.lastSequence;
      if (!isFinal && (this.#active || this.#pendingRollback)) break;
      const replacedPath = segment.path;
      const range = { firstSequence: segment.firstSequence, lastSequence: this.getSegmentEnd(index) - 1 };
      const frames = await Array.fromAsync(new LogReader(this.directory, range).listFrames());
      const uncompressedBytes = frames.reduce((sum, frame) => sum + frame.uncompressedBytes, 0);
      if (frames.length >= MIN_COMPACTED_FRAMES && uncompressedBytes < frames.length * SMALL_FRAME_BYTES)
        Object.assign(segment, await this.#writeCompactedSegment(range));
      this.#compactionCandidates.delete(segment);
      if (segment.isCompacted) return replacedPath;
    }
    return undefined;
  }

  /** Copies the retained events of the oldest segment to a new one, so that `removeSegments` can unlink it. */
  splitOldestSegment(): Promise<void> {
    return this.#writeMutex.run(async () => {
      await this.#pendingRollback?.();
      const range = { firstSequence: this.firstSequence, lastSequence: this.getSegmentEnd(0) - 1 };
      if (range.firstSequence > range.lastSequence || range.firstSequence === this.segments[0]?.firstSequence)
        return;
      if (this.segments.length === 1) await this.#closeActive();
      this.segments.splice(1, 0, await this.#writeCompactedSegment(range));
    });
  }

  async #writeCompactedSegment(range: SequenceRange): Promise<Segment> {
    const { directory } = this;
    async function* encodeFrames(): AsyncGenerator<Buffer> {
      for await (const block of new LogReader(directory, range).readBlocks())
        yield await encodeFrame(block, { firstSequence: block.firstSequence, isCommit: true });
    }
    const path = getLogPath(directory, range.firstSequence, 'zlog');
    await createFileAtomically(
      path,
      (tempPath) => writeFile(tempPath, encodeFrames()),
      join(directory, COMPACTION_FILE),
    );
    return { firstSequence: range.firstSequence, path, isCompacted: true, bytes: (await stat(path)).size };
  }

  /** Returns the new last sequence number. */
  async #writeBlocks(blocks: AsyncIterable<EventBlock> | Iterable<EventBlock>): Promise<number> {
    let lastSequence = this.lastSequence;
    const writeBlock = async (block: EventBlock, isCommit: boolean): Promise<void> => {
      const firstSequence = lastSequence + 1;
      const frame = await encodeFrame(block, { firstSequence, isCommit });
      const active = await this.#getActive(firstSequence);
      if (isCommit && lastSequence > this.lastSequence) await active.handle.datasync();
      for (let written = 0; written < frame.length;) {
        const position = active.segment.bytes + written;
        written += (await active.handle.write(frame, written, frame.length - written, position)).bytesWritten;
      }
      if (isCommit) await active.handle.datasync();
      active.segment.bytes += frame.length;
      active.frameCount++;
      lastSequence += countEvents(block);
    };
    let previous: EventBlock | undefined;
    for await (const block of blocks) {
      if (previous) await writeBlock(previous, false);
      previous = block;
    }
    if (previous) await writeBlock(previous, true);
    return lastSequence;
  }

  /** Starts a new segment at `firstSequence` unless the active one has room. */
  async #getActive(firstSequence: number): Promise<ActiveSegment & { handle: FileHandle }> {
    const { segment, frameCount = 0, handle } = this.#active ?? {};
    if (segment && (segment.bytes >= this.maxSegmentBytes || frameCount >= MAX_SEGMENT_FRAMES)) {
      await handle?.datasync();
      await this.#closeActive();
    }
    if (this.#active) this.#active.handle ??= await open(this.#active.segment.path, 'r+');
    else {
      const created = {
        firstSequence,
        path: getLogPath(this.directory, firstSequence, 'log'),
        isCompacted: false,
        bytes: 0,
      };
      this.#active = {
        segment: created,
        frameCount: 0,
        startTime: performance.now(),
        handle: await open(created.path, 'w'),
      };
      this.segments.push(created);
      this.#compactionCandidates.add(created);
      await syncDirectory(this.directory);
    }
    return this.#active as ActiveSegment & { handle: FileHandle };
  }

  async #closeActive(): Promise<void> {
    const handle = this.#active?.handle;
    this.#active = undefined;
    await handle?.close();
  }

  /** The returned function restores the present state, and can be repeated after a failure. */
  #createRollback(): () => Promise<void> {
    const active = this.#active && { ...this.#active, handle: undefined };
    const bytes = active?.segment.bytes;
    return async () => {
      await this.#closeActive();
      while ((this.segments.at(-1)?.firstSequence ?? 0) > this.lastSequence) {
        await rm(this.segments.at(-1)!.path, { force: true });
        this.#compactionCandidates.delete(this.segments.pop()!);
      }
      await syncDirectory(this.directory);
      if (active) await truncate(active.segment.path, (active.segment.bytes = bytes!));
      this.#active = active;
      this.#pendingRollback = undefined;
    };
  }
}
