import { stat, utimes, writeFile } from 'node:fs/promises';
import { ignoreMissingFile } from '../../lib/fs/errno';

/** A smaller step of the system clock is not treated as a jump. */
export const CLOCK_TOLERANCE_MS = 120_000;
/** How long the system clock must keep a new time before data is deleted by it. */
const JUMP_DELAY_MS = 3_600_000;
const SAVE_INTERVAL_MS = 60_000;

/**
 * The time by which expired events are physically deleted. It follows the system clock, but after a jump forward it
 * goes on from its earlier time for an hour. A long downtime looks like a jump, and is treated as one.
 */
export class DeletionClock {
  /** The trusted time minus `performance.now()`. */
  #offset: number;
  #jump: { offset: number; startTime: number } | undefined;
  #savedTime = -Infinity;

  /** `path` is an empty file, whose modification time can be set on a full disk. */
  private constructor(
    private readonly path: string,
    time: number,
  ) {
    this.#offset = time - performance.now();
  }

  static async open(path: string): Promise<DeletionClock> {
    const stats = await stat(path).catch(ignoreMissingFile);
    if (!stats) await writeFile(path, '');
    return new DeletionClock(path, stats?.mtimeMs ?? Date.now());
  }

  now(): number {
    const uptime = performance.now();
    const offset = Date.now() - uptime;
    if (offset > this.#offset + CLOCK_TOLERANCE_MS) {
      if (!this.#jump || Math.abs(offset - this.#jump.offset) > CLOCK_TOLERANCE_MS)
        this.#jump = { offset, startTime: uptime };
      if (uptime - this.#jump.startTime < JUMP_DELAY_MS) return this.#offset + uptime;
    }
    this.#jump = undefined;
    this.#offset = offset;
    return Date.now();
  }

  /** Records the time for the next start, at most once a minute. */
  async save(): Promise<void> {
    const time = this.now();
    if (Math.abs(time - this.#savedTime) < SAVE_INTERVAL_MS) return;
    await utimes(this.path, time / 1000, time / 1000);
    this.#savedTime = time;
  }
}
