import { countEvents } from './event-block';
import type { LogReader, StoredBlock } from './log-reader';

/** Finds the boundary between a log's expired and live events. Successive calls continue where the last one ended. */
export class ExpiryCursor {
  #cutoff = -Infinity;
  #sequence = 1;
  /** The boundary often stays within one frame for many calls. */
  #block: StoredBlock | undefined;

  constructor(private readonly reader: LogReader) {}

  /**
   * Returns the number after the last event that arrived at or before `cutoff` and that follows no live event.
   * An event from after `horizon` was stamped by a wrong clock: it expires with the events that follow it.
   */
  async findFirstLive(cutoff: number, horizon: number): Promise<number> {
    const sequence = await this.#scan(cutoff >= this.#cutoff ? this.#sequence : 1, cutoff, horizon);
    this.#cutoff = cutoff;
    return (this.#sequence = sequence);
  }

  async #scan(start: number, cutoff: number, horizon: number): Promise<number> {
    let firstLive = start;
    for await (const frame of this.reader.listFrames(start)) {
      if (frame.maxTimestamp <= cutoff) firstLive = frame.lastSequence + 1;
      if (frame.maxTimestamp <= cutoff || frame.minTimestamp > horizon) continue;
      if (frame.minTimestamp > cutoff) break;
      const block = await this.#readBlock(frame.lastSequence);
      let runEnd = block?.firstSequence ?? 0;
      for (const { timestamp, count } of block?.runs ?? []) {
        runEnd += count;
        if (runEnd <= start) continue;
        if (timestamp <= cutoff) firstLive = runEnd;
        else if (timestamp <= horizon) return firstLive;
      }
    }
    return firstLive;
  }

  async #readBlock(sequence: number): Promise<StoredBlock | undefined> {
    const cached = this.#block;
    if (cached && cached.firstSequence + countEvents(cached) - 1 === sequence) return cached;
    return (this.#block = await this.reader.readFrameAt(sequence));
  }
}
