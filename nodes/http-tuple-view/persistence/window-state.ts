import { isDeepStrictEqual } from 'node:util';
import { memoryBudget } from '../../lib/flow-control/memory-budget';
import { writeJson } from '../../lib/json/write';
import { fromStoredFields, toStoredFields } from '../../lib/schema/stored';
import type { Port } from '../port';
import { estimateHeapBytes } from '../tuples/heap-size';
import { type Decimal, formatDecimal, toDecimal } from '../window/decimal';
import { getTupleCount, Partition, type Tuple, type TupleRange } from '../window/partition';
import { formatWindow } from '../window/spec';
import { getMonotonicMs } from '../window/window';
import {
  FORMAT_VERSION,
  readWindowFile,
  type StoredBatchV1,
  type StoredHeaderV1,
  type StoredPartitionV1,
  writeWindowFile,
} from './window-file';

const BATCH_BYTES = 64 * 1024;

/** The file was saved with another window, partition key or schema. */
export class DefinitionChangedError extends Error {}

/** Captures the port's state synchronously, in time proportional to its partitions, and then writes it. */
export function saveWindow(path: string, port: Port): Promise<void> {
  const { types, isTruncated } = port.codec.inferred;
  const header: StoredHeaderV1 = {
    version: FORMAT_VERSION,
    definition: getDefinition(port),
    inferredFields: toStoredFields(Array.from(types, ([name, type]) => ({ name, type }))),
    hasMoreAttributes: isTruncated,
  };
  const states: PartitionState[] = [];
  for (let partition = port.window.partitions.leastRecent; partition; partition = partition.newer) {
    const { snapshot, insertsSinceTrigger, lastInsertTime, nextTriggerTime, triggerBase } = partition;
    const range = partition.getRange();
    states.push({
      partition,
      snapshot,
      range,
      insertsSinceTrigger,
      lastInsertTime,
      nextTriggerTime,
      triggerBase,
    });
  }
  return writeWindowFile(path, header, toBatches(states, Date.now() - getMonotonicMs()));
}

/** The mutable properties of a partition at one moment. */
interface PartitionState extends Pick<
  Partition,
  'snapshot' | 'insertsSinceTrigger' | 'lastInsertTime' | 'nextTriggerTime' | 'triggerBase'
> {
  partition: Partition;
  range: TupleRange;
}

function* toBatches(states: PartitionState[], epochOffsetMs: number): Generator<StoredBatchV1> {
  for (const { partition, snapshot, range, ...state } of states) {
    const snapshotCount = getTupleCount(snapshot);
    const evictedCount = Math.min(range.evictedCount - snapshot.evictedCount, snapshotCount);
    let batch: StoredBatchV1 = {
      partition: {
        id: partition.id,
        key: writeJson(partition.key),
        order: partition.creationIndex,
        snapshotCount,
        evictedCount,
        insertsSinceTrigger: state.insertsSinceTrigger,
        lastInsertTime: state.lastInsertTime + epochOffsetMs,
        nextTriggerTime: state.nextTriggerTime < Infinity ? state.nextTriggerTime + epochOffsetMs : undefined,
        triggerBase: state.triggerBase === undefined ? undefined : formatDecimal(state.triggerBase),
      },
      tuples: [],
    };
    let batchBytes = 0;
    const afterSnapshot = { ...range, startIndex: range.startIndex + snapshotCount - evictedCount };
    for (const { tuples, startIndex, endIndex } of [snapshot, afterSnapshot]) {
      for (let index = startIndex; index < endIndex; index++) {
        const { json, arrivalTime, deltaValue } = tuples[index] as Tuple;
        const delta = deltaValue === 0 ? undefined : formatDecimal(deltaValue);
        batch.tuples.push({ json, arrived: arrivalTime + epochOffsetMs, delta });
        if ((batchBytes += json.length + 32) < BATCH_BYTES) continue;
        yield batch;
        batch = { tuples: [] };
        batchBytes = 0;
      }
    }
    yield batch;
  }
}

/**
 * Replaces the port's content with the file's, as it was when saved; `Window.resume` applies the time since.
 * After a rejection the port has part of it, and must be reset.
 */
export async function loadWindow(path: string, port: Port): Promise<void> {
  const { window, codec } = port;
  const now = getMonotonicMs();
  const epochOffsetMs = Date.now() - now;
  // The system time may have been set back.
  const toPastTime = (epochMs: number): number => Math.min(epochMs - epochOffsetMs, now);
  const orders = new Map<Partition, number>();
  let current: { partition: Partition; stored: StoredPartitionV1; tupleCount: number } | undefined;

  const startPartition = (stored: StoredPartitionV1): NonNullable<typeof current> => {
    const partition = new Partition(stored.id, codec.decodeKey(stored.key));
    partition.insertsSinceTrigger = stored.insertsSinceTrigger;
    partition.lastInsertTime = toPastTime(stored.lastInsertTime);
    partition.nextTriggerTime = (stored.nextTriggerTime ?? Infinity) - epochOffsetMs;
    partition.triggerBase = stored.triggerBase === undefined ? undefined : toDecimal(stored.triggerBase);
    window.partitions.add(partition);
    orders.set(partition, stored.order);
    return { partition, stored, tupleCount: 0 };
  };

  await readWindowFile(path, {
    onHeader({ definition, inferredFields, hasMoreAttributes }) {
      if (!isDeepStrictEqual(definition, JSON.parse(JSON.stringify(getDefinition(port))))) {
        throw new DefinitionChangedError();
      }
      window.clear();
      for (const { name, type } of fromStoredFields(inferredFields)) codec.inferred.types.set(name, type);
      codec.inferred.isTruncated = hasMoreAttributes;
    },
    onBatch(batch) {
      if (batch.partition) current = startPartition(batch.partition);
      if (!current) throw new Error('the first batch has no partition');
      const { partition, stored } = current;
      for (const { json, arrived, delta } of batch.tuples) {
        const row = codec.decodeRow(json);
        const deltaValue = delta === undefined ? 0 : (toDecimal(delta) as Decimal);
        const heapBytes = estimateHeapBytes(json, row, deltaValue);
        window.restoreTuple(partition, {
          json,
          arrivalTime: toPastTime(arrived),
          deltaValue,
          row,
          heapBytes,
        });
        if (++current.tupleCount === stored.snapshotCount)
          window.restoreSnapshot(partition, stored.evictedCount);
      }
      window.partitions.updateCounts(partition);
      // The whole budget, so that windows that were at their share of it fit again.
      if (memoryBudget.usedBytes.window > memoryBudget.limitBytes) throw memoryBudget.error;
    },
  });
  window.partitions.sort((partition) => orders.get(partition) as number);
}

function getDefinition({ config: { window, keys, fields } }: Port): StoredHeaderV1['definition'] {
  return {
    window: formatWindow(window),
    partitionBy: keys,
    ...(fields && { schema: toStoredFields(fields) }),
  };
}
