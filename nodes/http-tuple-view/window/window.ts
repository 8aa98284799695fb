import { GatewayError } from '../../lib/errors';
import { MEGABYTE } from '../../lib/limits';
import { getTupleCount, Partition, type Tuple } from './partition';
import { PartitionTable } from './partition-table';
import { exceedsDistance, type Decimal, toDecimal } from './decimal';
import type { PartitionEviction, Policy, WindowSpec } from './spec';

export interface WindowLimits {
  maxTuples: number;
  maxPartitions: number;
  maxMegabytes: number;
}

export interface WindowListener {
  /** Called at every trigger, even if the snapshot is unchanged. */
  onSnapshot?: ((partition: Partition) => void) | undefined;
  /** Called before the partition eviction policy removes a partition. */
  onEviction?: ((partition: Partition) => void) | undefined;
}

/** A tuple that is ready for `Window.insert`. */
export interface EncodedTuple {
  json: string;
  row: unknown;
  heapBytes: number;
  partitionId: string;
  key: readonly unknown[];
  /** The values of the policies' delta attributes; 0 where there is no such policy. */
  deltaValue: Decimal;
  triggerDeltaValue: Decimal;
}

/** `setTimeout` fires immediately if given more. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
/** A tuple that replaces a smaller one may exceed the memory budget by this fraction, so a full window still slides. */
const REPLACEMENT_TOLERANCE = 1 / 32;

/** A policy's parameters. Those that do not apply to its kind are Infinity or undefined. */
interface Thresholds {
  count: number;
  ms: number;
  distance: Decimal | undefined;
}

function toThresholds(policy: Policy | PartitionEviction | undefined): Thresholds {
  return {
    count: policy && 'size' in policy ? policy.size : Infinity,
    ms: policy && 'seconds' in policy ? Math.round(policy.seconds * 1000) : Infinity,
    distance: policy?.kind === 'delta' ? toDecimal(policy.distance) : undefined,
  };
}

/** Integer milliseconds, unaffected by changes to the system time. */
export function getMonotonicMs(): number {
  return Math.floor(performance.now());
}

/** Applies a window's policies on inserts, punctuation and timers, and maintains a snapshot per partition. */
export class Window {
  readonly partitions: PartitionTable;
  /** Called with each partition whose snapshot changed or that was removed. */
  readonly watchers = new Set<(partition: Partition) => void>();
  /** Whether every change takes a snapshot: a sliding window without a trigger. */
  readonly isLive: boolean;
  /** Incremented by every change that clients can observe. */
  version = 0;
  snapshotTupleCount = 0;

  readonly #isTumbling: boolean;
  /** A sliding window's eviction policy. */
  readonly #evictionThresholds: Thresholds;
  /** A sliding window's trigger policy, or a tumbling window's only policy. */
  readonly #triggerThresholds: Thresholds;
  readonly #maxPartitionCount: number;
  readonly #maxTupleCount: number;
  readonly #maxIdleMs: number;
  readonly #hasTimePolicy: boolean;
  #tupleCount = 0;
  #insertCount = 0;

  constructor(
    readonly spec: WindowSpec,
    private readonly limits: WindowLimits,
    private readonly listener: WindowListener,
  ) {
    const { type, eviction, trigger, partitionEviction } = spec;
    this.#isTumbling = type === 'tumbling';
    this.isLive = !this.#isTumbling && !trigger;
    this.partitions = new PartitionTable(this.isLive ? 1 : 2);
    this.#evictionThresholds = toThresholds(this.#isTumbling ? undefined : eviction);
    this.#triggerThresholds = toThresholds(this.#isTumbling ? eviction : trigger);
    const { count, ms } = toThresholds(partitionEviction);
    this.#maxPartitionCount = partitionEviction?.kind === 'partitionCount' ? count : Infinity;
    this.#maxTupleCount = partitionEviction?.kind === 'tupleCount' ? count : Infinity;
    this.#maxIdleMs = ms;
    this.#hasTimePolicy = Math.min(ms, this.#evictionThresholds.ms, this.#triggerThresholds.ms) < Infinity;
    this.reset();
  }

  /** Changes whenever the tuples or the snapshots do. */
  get revision(): number {
    return this.version + this.#insertCount;
  }

  /** Returns the tuple's partition. Throws, without inserting, if it would exceed a limit or the memory budget. */
  insert(tuple: EncodedTuple, now = getMonotonicMs()): Partition {
    let partition = this.partitions.get(tuple.partitionId);
    if (partition && this.#hasTimePolicy) {
      this.#advanceTo(partition, now);
      this.#commitChange(partition, now);
      if (partition.isRemoved) partition = undefined;
    }
    this.#assertCapacity(partition, tuple);
    partition ??= this.#createPartition(tuple.partitionId, tuple.key, now);

    if (this.#checkDeltaTrigger(partition, tuple)) this.#trigger(partition);
    while (this.#mustEvictOldest(partition, tuple)) this.#evictOldest(partition);
    const { json, deltaValue, row, heapBytes } = tuple;
    partition.push({ json, arrivalTime: now, deltaValue, row, heapBytes });
    this.#tupleCount++;
    this.#insertCount++;
    partition.lastInsertTime = now;
    if (this.isLive || ++partition.insertsSinceTrigger === this.#triggerThresholds.count)
      this.#trigger(partition);

    this.partitions.markMostRecent(partition);
    this.#commitChange(partition, now);
    if (this.#exceedsPartitionPolicy) this.#evictPartitions();
    return partition;
  }

  /** Applies a punctuation mark, which only the `punct()` policy reacts to. */
  punctuate(): void {
    if (this.spec.eviction.kind !== 'punct') return;
    for (const partition of this.partitions) {
      this.#trigger(partition);
      this.partitions.updateCounts(partition);
    }
  }

  /** Removes every partition, including the single one of an unpartitioned window. */
  clear(): void {
    for (const partition of this.partitions) this.#removePartition(partition);
  }

  reset(): void {
    this.clear();
    const now = getMonotonicMs();
    if (!this.spec.partitioned) this.#commitChange(this.#createPartition('', [], now), now);
  }

  /** Takes no snapshot. A partition's next insert restarts its timer. */
  stopTimers(): void {
    for (const partition of this.partitions) this.#clearTimer(partition);
  }

  /** Appends a saved tuple without applying any policy. */
  restoreTuple(partition: Partition, tuple: Tuple): void {
    partition.push(tuple);
    this.#tupleCount++;
  }

  /** Makes the tuples restored so far the snapshot, then evicts the oldest `evictedCount` of them. */
  restoreSnapshot(partition: Partition, evictedCount: number): void {
    this.#takeSnapshot(partition);
    for (let count = 0; count < evictedCount; count++) this.#evictOldest(partition);
  }

  /** Applies the time policies to a restored partition, and starts its timer. */
  resume(partition: Partition): void {
    const now = getMonotonicMs();
    const periodMs = this.#triggerThresholds.ms;
    const periodsOverdue = Math.floor((now - partition.nextTriggerTime) / periodMs);
    // Of the triggers that a sliding window missed, only the last is still of interest.
    if (!this.#isTumbling && periodsOverdue > 0) partition.nextTriggerTime += periodsOverdue * periodMs;
    // The system time may have been set back.
    partition.nextTriggerTime = Math.min(partition.nextTriggerTime, now + periodMs);
    this.#onTimer(partition);
  }

  #createPartition(id: string, key: readonly unknown[], now: number): Partition {
    const partition = new Partition(id, key);
    partition.nextTriggerTime = now + this.#triggerThresholds.ms;
    this.partitions.add(partition);
    return partition;
  }

  #evictPartition(partition: Partition): void {
    this.listener.onEviction?.(partition);
    this.#removePartition(partition);
  }

  #removePartition(partition: Partition): void {
    this.#tupleCount -= partition.size;
    this.snapshotTupleCount -= getTupleCount(partition.snapshot);
    this.#clearTimer(partition);
    this.partitions.remove(partition);
    this.version++;
    for (const watcher of this.watchers) watcher(partition);
  }

  /** Whether a delta policy triggers before `tuple` is inserted. If so, `tuple` becomes the new base. */
  #checkDeltaTrigger(partition: Partition, tuple: EncodedTuple): boolean {
    const { distance } = this.#triggerThresholds;
    if (distance === undefined) return false;
    const deltaValue = this.#isTumbling ? tuple.deltaValue : tuple.triggerDeltaValue;
    const isTriggered = exceedsDistance(deltaValue, (partition.triggerBase ??= deltaValue), distance);
    if (isTriggered) partition.triggerBase = deltaValue;
    return isTriggered;
  }

  /** Whether inserting the tuple evicts another from a sliding window after `evictedCount` have been evicted. */
  #mustEvictOldest(partition: Partition, { deltaValue }: EncodedTuple, evictedCount = 0): boolean {
    const { count, distance } = this.#evictionThresholds;
    const oldest = partition.getTuple(evictedCount);
    if (!oldest) return false;
    return distance === undefined
      ? partition.size - evictedCount >= count
      : exceedsDistance(deltaValue, oldest.deltaValue, distance);
  }

  #evictOldest(partition: Partition): void {
    partition.evictOldest();
    this.#tupleCount--;
  }

  #takeSnapshot(partition: Partition): void {
    this.snapshotTupleCount += partition.size - getTupleCount(partition.snapshot);
    partition.snapshot = partition.getRange(++this.version);
    for (const watcher of this.watchers) watcher(partition);
  }

  #trigger(partition: Partition): void {
    partition.insertsSinceTrigger = 0;
    if (partition.differsFromSnapshot) this.#takeSnapshot(partition);
    this.listener.onSnapshot?.(partition);
    if (!this.#isTumbling) return;
    this.#tupleCount -= partition.size;
    partition.evictAll();
  }

  get #exceedsPartitionPolicy(): boolean {
    return this.partitions.size > this.#maxPartitionCount || this.#tupleCount > this.#maxTupleCount;
  }

  #evictPartitions(): void {
    const { partitions } = this;
    while (partitions.leastRecent?.size === 0) this.#evictPartition(partitions.leastRecent);
    while (partitions.leastRecent && this.#exceedsPartitionPolicy)
      this.#evictPartition(partitions.leastRecent);
  }

  /** Applies the time policies up to `now`, each at its due time, so that a late timer changes no result. */
  #advanceTo(partition: Partition, now: number): void {
    const idleDeadline = partition.lastInsertTime + this.#maxIdleMs;
    const endTime = Math.min(now, idleDeadline);
    const periodMs = this.#triggerThresholds.ms;
    while (partition.nextTriggerTime <= endTime) {
      this.#evictExpired(partition, partition.nextTriggerTime);
      this.#trigger(partition);
      // Skip missed triggers that would all take the same snapshot.
      const isUnchanging =
        isEmpty(partition) || (!this.#isTumbling && this.#evictionThresholds.ms === Infinity);
      const skippedPeriods = isUnchanging ? Math.floor((endTime - partition.nextTriggerTime) / periodMs) : 0;
      partition.nextTriggerTime += (skippedPeriods + 1) * periodMs;
    }
    if (this.#evictExpired(partition, endTime) && this.isLive) this.#trigger(partition);
    if (idleDeadline <= now) this.#evictPartition(partition);
  }

  #evictExpired(partition: Partition, time: number): boolean {
    const previousSize = partition.size;
    while (partition.oldest && time - partition.oldest.arrivalTime > this.#evictionThresholds.ms)
      this.#evictOldest(partition);
    return partition.size < previousSize;
  }

  /** Updates the totals for a changed partition, and sets its timer to its next due time. */
  #commitChange(partition: Partition, now: number): void {
    this.partitions.updateCounts(partition);
    if (!this.#hasTimePolicy || partition.isRemoved) return;
    const triggerTime =
      this.listener.onSnapshot || !isEmpty(partition) ? partition.nextTriggerTime : Infinity;
    const expiryTime = (partition.oldest?.arrivalTime ?? Infinity) + this.#evictionThresholds.ms + 1;
    const dueTime = Math.min(triggerTime, expiryTime, partition.lastInsertTime + this.#maxIdleMs);
    if (dueTime >= partition.timerDueTime) return;
    clearTimeout(partition.timer);
    partition.timerDueTime = dueTime;
    partition.timer = setTimeout(this.#onTimer, Math.min(dueTime - now, MAX_TIMEOUT_MS), partition);
  }

  readonly #onTimer = (partition: Partition): void => {
    const now = getMonotonicMs();
    this.#clearTimer(partition);
    this.#advanceTo(partition, now);
    this.#commitChange(partition, now);
  };

  #clearTimer(partition: Partition): void {
    clearTimeout(partition.timer);
    partition.timer = undefined;
    partition.timerDueTime = Infinity;
  }

  #assertCapacity(partition: Partition | undefined, tuple: EncodedTuple): void {
    const { maxTuples, maxPartitions, maxMegabytes } = this.limits;
    const { size, retainedTuples, retainedBytes } = this.partitions;
    const remedy = 'keep a smaller window';
    const tooManyPartitions = !partition && size >= maxPartitions;
    if ((tooManyPartitions || retainedTuples >= maxTuples) && !this.#wouldReplaceTuple(partition, tuple)) {
      throw tooManyPartitions
        ? createFullError(
            `${maxPartitions} partitions`,
            'maxPartitions',
            'add partitionAge or partitionCount',
          )
        : createFullError(`${maxTuples} tuples`, 'maxTuples', remedy);
    }
    const excessBytes = retainedBytes + tuple.json.length - maxMegabytes * MEGABYTE;
    if (
      excessBytes > 0 &&
      !this.#wouldFreeBytes(Math.min(excessBytes, tuple.json.length), partition, tuple)
    ) {
      throw createFullError(`${maxMegabytes} MB`, 'maxMegabytes', remedy);
    }
    const { memory, copyCount } = this.partitions;
    const heapBytes = copyCount * tuple.heapBytes;
    if (memory.canGrow(heapBytes) || this.#wouldFreeBytes(tuple.json.length, partition, tuple)) return;
    const toleratedBytes = memory.budget.limitBytes * REPLACEMENT_TOLERANCE;
    if (!this.#wouldReplaceTuple(partition, tuple) || !memory.canGrow(heapBytes - toleratedBytes)) {
      throw memory.budget.error;
    }
  }

  /** Whether inserting `tuple` would release at least `bytes` of JSON. */
  #wouldFreeBytes(bytes: number, partition: Partition | undefined, tuple: EncodedTuple): boolean {
    const evictsPartition =
      this.#tupleCount >= this.#maxTupleCount ||
      (!partition && this.partitions.size >= this.#maxPartitionCount);
    if (evictsPartition && (this.partitions.leastRecent?.countedBytes ?? 0) >= bytes) return true;
    if (!partition) return false;
    let freedBytes =
      partition.countedBytes - (this.#wouldTumbleFirst(partition, tuple) ? 0 : partition.bytes);
    for (let index = 0; freedBytes < bytes && this.#mustEvictOldest(partition, tuple, index); index++) {
      freedBytes += partition.getTuple(index)?.json.length ?? 0;
    }
    return freedBytes >= bytes;
  }

  /** Whether inserting `tuple` would release another tuple or partition. */
  #wouldReplaceTuple(partition: Partition | undefined, tuple: EncodedTuple): boolean {
    if (this.#tupleCount >= this.#maxTupleCount) return true;
    if (!partition) return this.partitions.size >= this.#maxPartitionCount;
    return (
      partition.size < getTupleCount(partition.snapshot) ||
      this.#mustEvictOldest(partition, tuple) ||
      this.#wouldTumbleFirst(partition, tuple)
    );
  }

  /** Whether a tumbling delta window tumbles before `tuple` is inserted. */
  #wouldTumbleFirst(partition: Partition, tuple: EncodedTuple): boolean {
    const { distance } = this.#triggerThresholds;
    if (!this.#isTumbling || distance === undefined || !partition.oldest) return false;
    return exceedsDistance(tuple.deltaValue, partition.oldest.deltaValue, distance);
  }
}

function isEmpty(partition: Partition): boolean {
  return partition.size === 0 && getTupleCount(partition.snapshot) === 0;
}

function createFullError(limit: string, option: string, remedy: string): GatewayError {
  return new GatewayError(
    'window_full',
    `The window is at its limit of ${limit}; ${remedy}, or raise ${option}.`,
  );
}
