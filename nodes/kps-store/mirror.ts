import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { GatewayError } from '../lib/errors';
import { MemoryAccount } from '../lib/flow-control/memory-budget';
import { type Fields, getOwn, isRecord } from '../lib/json/objects';
import type { WriteResult } from './store/edit';
import type { Id } from './store/keys';
import type { Patch } from './store/row-type';
import type { Store } from './store/store';

const SWEEP_BATCH_ROWS = 500;
/** The heap that an entry of a `Map` takes beyond its key's characters. */
const ENTRY_OVERHEAD_BYTES = 80;

/** The clock of an end message's `startedAt`: monotonic epoch milliseconds. */
function getTime(): number {
  return performance.timeOrigin + performance.now();
}

/**
 * The `mirror` operation of one node. It records when each object last arrived, and after a complete run deletes
 * the objects that have not arrived since the run started. The record is in memory, so a run that this instance did
 * not see from its start deletes nothing.
 */
export class Mirror {
  readonly #arrivalTimes = new Map<Id, number>();
  readonly #memory = new MemoryAccount('window');
  readonly #createdAt = getTime();
  #receivedCount = 0;
  #lastArrivalAt = -Infinity;
  #lastEndAt = -Infinity;
  /** The latest message whose objects are not all in `#arrivalTimes`, and why. */
  #lastFailure: { time: number; error: unknown } | undefined;

  constructor(private readonly store: Store) {}

  async replace(patches: Patch[], bytes: number): Promise<WriteResult[]> {
    const time = (this.#lastArrivalAt = getTime());
    this.#receivedCount += patches.length;
    return this.store.write(patches.length, bytes, (edit, index) => {
      const result = edit.put(patches[index] as Patch, { mode: 'replace' });
      // Recorded inside the commit, so that a deletion queued behind it sees the arrival.
      this.#recordArrival(result.id, time);
      return result;
    });
  }

  /** Prevents any run in progress from deleting. */
  recordFailure(error: unknown): void {
    this.#lastFailure = { time: getTime(), error };
  }

  /** Handles the end message of an `http-source`, and returns the number of objects deleted. */
  async endRun({ payload, partial, startedAt }: Fields): Promise<number> {
    const summary = isRecord(payload) ? payload : {};
    const runStart = typeof startedAt === 'number' ? startedAt : this.#lastEndAt;
    this.#lastEndAt = getTime();
    if (summary.complete !== true || summary.rejected || partial === true) return 0;
    const rowCount = Number(summary.rows ?? 0);
    if (runStart < this.#createdAt && this.#receivedCount < rowCount)
      throw createSkippedError('this node started after the run did');
    if (rowCount > 0 && this.#lastArrivalAt <= runStart)
      throw createSkippedError(
        `none of the run's ${rowCount} rows reached this node; wire both outputs of the source to it`,
      );
    await this.store.flushWrites();
    // The rejections of the flushed writes reach `recordFailure` within this tick.
    await yieldToEventLoop();
    if (this.#lastFailure && this.#lastFailure.time >= runStart) {
      if (this.#lastFailure.error === this.#memory.budget.error)
        throw createSkippedError('the memory budget was used up during the run');
      return 0;
    }
    return this.#deleteMissingRows(runStart);
  }

  close(): void {
    this.#forgetBefore(Infinity);
  }

  #recordArrival(id: Id, time: number): void {
    if (!this.#arrivalTimes.has(id)) {
      const bytes = id.length + ENTRY_OVERHEAD_BYTES;
      if (!this.#memory.canGrow(bytes)) return this.recordFailure(this.#memory.budget.error);
      this.#memory.add(bytes);
    }
    this.#arrivalTimes.set(id, time);
  }

  async #deleteMissingRows(runStart: number): Promise<number> {
    const { store } = this;
    const { type } = store;
    const isMissing = (id: Id): boolean => (this.#arrivalTimes.get(id) ?? -Infinity) <= runStart;
    const formatRow = (text: string): Id => type.encodeId(getOwn(type.parseRow(text), type.definition.key));
    let deletedCount = 0;
    for await (const { rows } of store.iteratePages({}, { limit: SWEEP_BATCH_ROWS, formatRow })) {
      const ids = rows.filter(isMissing);
      if (ids.length === 0) continue;
      const deleted = await store.write(
        ids.length,
        0,
        (edit, index) => isMissing(ids[index] as Id) && edit.delete(ids[index] as Id) !== undefined,
      );
      deletedCount += deleted.filter(Boolean).length;
    }
    this.#forgetBefore(runStart);
    return deletedCount;
  }

  #forgetBefore(time: number): void {
    for (const [id, arrivalTime] of this.#arrivalTimes) {
      if (arrivalTime > time) continue;
      this.#arrivalTimes.delete(id);
      this.#memory.add(-id.length - ENTRY_OVERHEAD_BYTES);
    }
  }
}

function createSkippedError(reason: string): Error {
  return new GatewayError('conflict', `The mirror deleted nothing, because ${reason}.`);
}
