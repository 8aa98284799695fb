import type { Decimal } from './decimal';

/** A stored tuple. It is immutable. */
export interface Tuple {
  readonly json: string;
  /** In milliseconds of `getMonotonicMs`. */
  readonly arrivalTime: number;
  /** The value of the eviction policy's delta attribute. */
  readonly deltaValue: Decimal;
  /** Its message form, retained only if the node emits tuples. */
  readonly row: unknown;
  /** Its estimated size on the heap. */
  readonly heapBytes: number;
}

/** The immutable range [`startIndex`, `endIndex`) of a partition's tuples. */
export interface TupleRange {
  readonly tuples: readonly Tuple[];
  readonly startIndex: number;
  readonly endIndex: number;
  /** The number of tuples that the partition evicted before the range. */
  readonly evictedCount: number;
  readonly bytes: number;
  readonly heapBytes: number;
}

/** What clients read of a partition. */
export interface Snapshot extends TupleRange {
  /** Unique within the window; 0 before the first snapshot. */
  readonly version: number;
}

/** Evicted tuples stay in a partition's array until they reach this fraction of its heap size. */
const MAX_EVICTED_FRACTION = 0.25;

export const EMPTY_SNAPSHOT: Snapshot = {
  tuples: [],
  startIndex: 0,
  endIndex: 0,
  evictedCount: 0,
  bytes: 0,
  heapBytes: 0,
  version: 0,
};

export function getTupleCount({ startIndex, endIndex }: Pick<Snapshot, 'startIndex' | 'endIndex'>): number {
  return endIndex - startIndex;
}

/**
 * The tuples of one key. Its array is only appended to or replaced, so a snapshot is a range of it: taking one
 * is O(1), and a slow reader needs no copy.
 */
export class Partition {
  snapshot = EMPTY_SNAPSHOT;
  bytes = 0;
  heapBytes = 0;
  isRemoved = false;

  // Maintained by `Window` and `PartitionTable`.
  older: Partition | undefined;
  newer: Partition | undefined;
  creationIndex = 0;
  lastInsertTime = 0;
  insertsSinceTrigger = 0;
  triggerBase: Decimal | undefined;
  nextTriggerTime = Infinity;
  timer: NodeJS.Timeout | undefined;
  timerDueTime = Infinity;
  countedTuples = 0;
  countedBytes = 0;
  countedHeapBytes = 0;

  #tuples: Tuple[] = [];
  #head = 0;
  #evictedCount = 0;
  /** The heap size of the evicted tuples before `#head`. */
  #evictedHeapBytes = 0;

  constructor(
    readonly id: string,
    /** The value of each key attribute, in message form. */
    readonly key: readonly unknown[],
  ) {}

  get size(): number {
    return this.#tuples.length - this.#head;
  }

  get oldest(): Tuple | undefined {
    return this.#tuples[this.#head];
  }

  /** Index 0 is the oldest tuple. */
  getTuple(index: number): Tuple | undefined {
    return this.#tuples[this.#head + index];
  }

  /** Whether a snapshot taken now would differ from the last. */
  get differsFromSnapshot(): boolean {
    const snapshotSize = getTupleCount(this.snapshot);
    return (
      snapshotSize !== this.size || (snapshotSize > 0 && this.snapshot.evictedCount !== this.#evictedCount)
    );
  }

  push(tuple: Tuple): void {
    this.#tuples.push(tuple);
    this.bytes += tuple.json.length;
    this.heapBytes += tuple.heapBytes;
  }

  evictOldest(): void {
    const { json, heapBytes } = this.#tuples[this.#head++] as Tuple;
    this.bytes -= json.length;
    this.heapBytes -= heapBytes;
    this.#evictedHeapBytes += heapBytes;
    this.#evictedCount++;
    if (this.#evictedHeapBytes < this.heapBytes * MAX_EVICTED_FRACTION) return;
    this.#tuples = this.#tuples.slice(this.#head);
    this.#head = this.#evictedHeapBytes = 0;
  }

  evictAll(): void {
    this.#evictedCount += this.size;
    this.#tuples = [];
    this.#head = this.bytes = this.heapBytes = this.#evictedHeapBytes = 0;
  }

  /** The current tuples. `version` is for a range that becomes the snapshot. */
  getRange(version = 0): Snapshot {
    const tuples = this.#tuples;
    const { bytes, heapBytes } = this;
    return {
      tuples,
      startIndex: this.#head,
      endIndex: tuples.length,
      evictedCount: this.#evictedCount,
      bytes,
      heapBytes,
      version,
    };
  }
}
