import { MemoryAccount } from '../../lib/flow-control/memory-budget';
import { EMPTY_SNAPSHOT, type Partition, getTupleCount } from './partition';

/** The heap size of a partition without its tuples: the object, its snapshot, arrays, timer and map entry. */
const PARTITION_HEAP_BYTES = 800;

/** A window's partitions: by id, in order of first arrival, and in order of last insert. */
export class PartitionTable {
  /** The partition with the oldest last insert. */
  leastRecent: Partition | undefined;
  /** Each partition counts with its tuples or its snapshot, whichever is larger. */
  retainedTuples = 0;
  retainedBytes = 0;
  #creationCount = 0;
  #byId = new Map<string, Partition>();
  #mostRecent: Partition | undefined;
  readonly memory = new MemoryAccount('window');

  /** `copyCount` is 2 where a snapshot can retain tuples that have left the window, otherwise 1. */
  constructor(readonly copyCount: number) {}

  get size(): number {
    return this.#byId.size;
  }

  get(id: string): Partition | undefined {
    return this.#byId.get(id);
  }

  [Symbol.iterator](): IterableIterator<Partition> {
    return this.#byId.values();
  }

  add(partition: Partition): void {
    partition.creationIndex = this.#creationCount++;
    this.#byId.set(partition.id, partition);
    this.memory.add(PARTITION_HEAP_BYTES);
    this.#append(partition);
  }

  /** Changes the order of first arrival to ascending `getOrder`. */
  sort(getOrder: (partition: Partition) => number): void {
    const sorted = [...this].sort((a, b) => getOrder(a) - getOrder(b));
    for (const partition of sorted) partition.creationIndex = this.#creationCount++;
    this.#byId = new Map(sorted.map((partition) => [partition.id, partition]));
  }

  markMostRecent(partition: Partition): void {
    if (partition === this.#mostRecent) return;
    this.#unlink(partition);
    this.#append(partition);
  }

  remove(partition: Partition): void {
    this.#byId.delete(partition.id);
    this.memory.add(-PARTITION_HEAP_BYTES);
    this.#unlink(partition);
    partition.isRemoved = true;
    partition.snapshot = EMPTY_SNAPSHOT;
    partition.evictAll();
    this.updateCounts(partition);
  }

  /** Updates the totals and the memory account. Call it after `partition` has changed. */
  updateCounts(partition: Partition): void {
    const tuples = Math.max(partition.size, getTupleCount(partition.snapshot));
    const bytes = Math.max(partition.bytes, partition.snapshot.bytes);
    this.retainedTuples += tuples - partition.countedTuples;
    this.retainedBytes += bytes - partition.countedBytes;
    partition.countedTuples = tuples;
    partition.countedBytes = bytes;
    const heapBytes = Math.max(partition.heapBytes, partition.snapshot.heapBytes);
    this.memory.add(this.copyCount * (heapBytes - partition.countedHeapBytes));
    partition.countedHeapBytes = heapBytes;
  }

  #append(partition: Partition): void {
    partition.older = this.#mostRecent;
    if (this.#mostRecent) this.#mostRecent.newer = partition;
    else this.leastRecent = partition;
    this.#mostRecent = partition;
  }

  #unlink(partition: Partition): void {
    const { older, newer } = partition;
    if (older) older.newer = newer;
    else this.leastRecent = newer;
    if (newer) newer.older = older;
    else this.#mostRecent = older;
    partition.older = partition.newer = undefined;
  }
}
