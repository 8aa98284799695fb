import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Semaphore } from '../../lib/async/semaphore';
import { ignoreMissingFile } from '../../lib/fs/errno';
import { getViewDirectory, getViewsDirectory, listChunkFiles } from '../catalog/paths';
import { ignoreFullDisk } from '../catalog/storage-errors';
import { getDiscardedShare, type SequenceRange } from '../log/segments';
import type { DeletionClock } from './clock';
import { SEGMENTS_PER_CAP, type Stream } from './stream';

/** A segment takes appends for this share of the time to live, which bounds how long expired events stay on disk. */
const SEGMENT_TTL_SHARE = 1 / 8;
/** Past the first share of `maxMegabytes`, a stream is cut back to the second. The rest is for partly expired files. */
const CAP_SHARES = { high: 0.85, low: 0.8 };

type SizedRange = SequenceRange & { bytes: number };

/** Returns one stream's disk space: it applies the retention limits, unlinks what is discarded, and compacts. */
export class SpaceReclaimer {
  readonly #mutex = new Semaphore();
  /** The stream's state when its discarded files were last unlinked. */
  #cleanedState = '';

  constructor(
    private readonly stream: Stream,
    private readonly clock: DeletionClock,
    /** Resolves once no query that began before the call is left. */
    private readonly waitForReaders: () => Promise<void>,
  ) {}

  /** True if a run is queued that has not begun, which makes another needless. */
  get isQueued(): boolean {
    return this.#mutex.pendingCount > 0;
  }

  run(): Promise<void> {
    return this.#mutex.run(async () => {
      if (this.stream.isDeleted) return;
      await this.#applyTtl();
      await this.#unlinkDiscarded();
      await this.#compact();
      await this.#applySizeCap();
    });
  }

  /** Waits for the run under way and releases the log's file until the next append. Unless the stream is deleted, its last segment is compacted. */
  close(): Promise<void> {
    return this.#mutex.run(async () => {
      await this.stream.log.close();
      if (!this.stream.isDeleted) await this.#compact();
    });
  }

  async #applyTtl(): Promise<void> {
    const { log, definition } = this.stream;
    await log.seal(definition.retention.ttlSeconds * 1000 * SEGMENT_TTL_SHARE);
    const firstRetained = await this.stream.findFirstRetained(this.clock.now());
    const isUnchanged = this.stream.definition === definition;
    if (isUnchanged && log.segments.length > 0 && log.getSegmentEnd(0) <= firstRetained)
      await log.discardBefore(firstRetained);
  }

  async #applySizeCap(): Promise<void> {
    const { log, maxBytes } = this.stream;
    if (maxBytes === Infinity) return;
    const segments = log.segments.map((segment, index) => ({
      ...segment,
      lastSequence: log.getSegmentEnd(index) - 1,
    }));
    const files = [...segments, ...(await this.#listChunks())].filter(
      (file) => file.firstSequence <= file.lastSequence,
    );
    if (measureRetained(files, log.firstSequence) > maxBytes * CAP_SHARES.high) {
      // The newest event stays, whatever its size.
      let [low, high] = [log.firstSequence, log.lastSequence];
      while (low < high) {
        const middle = Math.floor((low + high) / 2);
        if (measureRetained(files, middle) > maxBytes * CAP_SHARES.low) low = middle + 1;
        else high = middle;
      }
      await log.discardBefore(low);
      await this.#unlinkDiscarded();
    }
    // A segment from before the cap was set can be larger than the cap itself.
    const oldest = segments.find(({ lastSequence }) => lastSequence >= log.firstSequence);
    if (
      !oldest ||
      oldest.bytes * getDiscardedShare(oldest, log.firstSequence) <= (1.5 * maxBytes) / SEGMENTS_PER_CAP
    )
      return;
    await log.splitOldestSegment();
    this.#cleanedState = '';
    await this.#unlinkDiscarded();
  }

  async #listChunks(): Promise<SizedRange[]> {
    const { log, materializedViews } = this.stream;
    const chunks: SizedRange[] = [];
    for (const { revision } of materializedViews) {
      for (const chunk of await listChunkFiles(getViewDirectory(log.directory, revision)))
        chunks.push({ ...chunk, bytes: (await stat(chunk.path).catch(ignoreMissingFile))?.size ?? 0 });
    }
    return chunks;
  }

  /** Unlinks the segments and chunks of discarded events, and the rows of views that were changed or deleted. */
  async #unlinkDiscarded(): Promise<void> {
    const { log, version } = this.stream;
    const { firstSequence } = log;
    const state = `${version} ${firstSequence}`;
    if (state === this.#cleanedState) return;
    const viewsDirectory = getViewsDirectory(log.directory);
    const names = (await readdir(viewsDirectory).catch(ignoreMissingFile)) ?? [];
    const revisions = new Set(this.stream.definition.views.map(({ revision }) => String(revision)));
    await this.waitForReaders();
    await log.removeSegments(firstSequence);
    for (const name of names) {
      const directory = join(viewsDirectory, name);
      if (!revisions.has(name)) await rm(directory, { recursive: true, force: true });
      for (const { path, lastSequence } of await listChunkFiles(directory))
        if (lastSequence < firstSequence) await rm(path, { force: true });
    }
    this.#cleanedState = state;
  }

  async #compact(): Promise<void> {
    for (let path; (path = await this.stream.log.compactNextSegment().catch(ignoreFullDisk));) {
      await this.waitForReaders();
      await rm(path, { force: true });
    }
  }
}

/** The bytes that the events from `firstSequence` on take, if each file's events are of equal size. */
function measureRetained(files: SizedRange[], firstSequence: number): number {
  return files.reduce((sum, file) => sum + file.bytes * (1 - getDiscardedShare(file, firstSequence)), 0);
}
