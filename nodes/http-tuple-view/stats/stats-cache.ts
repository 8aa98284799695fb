import type { TimeSlicer } from '../../lib/async/time-slicer';
import { MemoryAccount } from '../../lib/flow-control/memory-budget';
import { getTupleCount, type Partition, type TupleRange } from '../window/partition';
import type { Window } from '../window/window';
import { RollingStats } from './rolling-stats';

/** A range of up to this many tuples is cheaper to compute again than to cache. */
const MAX_UNCACHED_TUPLES = 16;
/** The number of tuples between checks of the memory budget and of the time slice. */
const STEP_TUPLES = 256;
/** The cache retains values only while this fraction of the memory budget remains for tuples. */
const RESERVED_FRACTION = 0.2;

/** The `RollingStats` of a window's partitions. It costs nothing until statistics are requested. */
export class StatsCache {
  readonly #statsByPartition = new Map<Partition, RollingStats>();
  readonly #memory = new MemoryAccount('window');

  constructor(private readonly window: Window) {
    window.watchers.add((partition) => {
      if (partition.isRemoved) this.#delete(partition);
    });
  }

  /** Returns the statistics of `range`, valid until the next call. Use it where the range changes gradually. */
  compute(partition: Partition, range: TupleRange): RollingStats {
    const steps = this.#move(partition, range);
    for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
  }

  /** Like `compute`, but yields to the event loop. Calls must not overlap. */
  async computeInSlices(
    partition: Partition,
    range: TupleRange,
    timeSlicer: TimeSlicer,
  ): Promise<RollingStats> {
    const steps = this.#move(partition, range);
    for (let step = steps.next(); ; step = steps.next()) {
      if (timeSlicer.shouldYield(STEP_TUPLES)) await timeSlicer.yieldToEventLoop();
      if (step.done) return step.value;
    }
  }

  /** Keeps up with an insert, so that the `compute` of the next snapshot has nothing left to do. */
  trackInsert(partition: Partition): void {
    const { size } = partition;
    // A large partition without an entry did not fit in the budget, and would be recomputed at every insert.
    const isTracked = size <= STEP_TUPLES || this.#statsByPartition.has(partition);
    if (size > MAX_UNCACHED_TUPLES && isTracked) this.compute(partition, partition.getRange());
  }

  *#move(partition: Partition, range: TupleRange): Generator<void, RollingStats> {
    const isCacheable = getTupleCount(range) > MAX_UNCACHED_TUPLES;
    const canEvict = isCacheable && this.window.spec.type === 'sliding';
    let stats = this.#statsByPartition.get(partition);
    this.#delete(partition);
    stats ??= new RollingStats(canEvict && this.#canRetain(range.bytes));
    while (!stats.moveTo(range, STEP_TUPLES)) {
      if (stats.isEvictable && !this.#canRetain(stats.heapBytes)) stats = new RollingStats(false);
      yield;
    }
    // A sliding window can reuse only statistics that are evictable.
    const isReusable = isCacheable && stats.isEvictable === canEvict && !partition.isRemoved;
    if (isReusable && this.#canRetain(stats.heapBytes)) {
      this.#statsByPartition.set(partition, stats);
      this.#memory.add(stats.heapBytes);
    }
    return stats;
  }

  #canRetain(bytes: number): boolean {
    return this.#memory.canGrow(bytes, RESERVED_FRACTION);
  }

  #delete(partition: Partition): void {
    this.#memory.add(-(this.#statsByPartition.get(partition)?.heapBytes ?? 0));
    this.#statsByPartition.delete(partition);
  }
}
