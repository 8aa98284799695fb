import { ExactNumber } from '../../lib/json/exact-number';
import { isRecord } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { getAttribute } from '../tuples/attribute-value';
import { MAX_ATTRIBUTES } from '../tuples/attributes';
import { toJsonNumber } from '../window/decimal';
import { getTupleCount, type Tuple, type TupleRange } from '../window/partition';
import { AttributeStats, type AttributeSummary } from './attribute-stats';

/** An element of `/stats`. */
export interface PartitionStats {
  partition: readonly unknown[];
  count: number;
  attributes: Record<string, AttributeSummary>;
  /** Set if a value was left out because of a limit. */
  incomplete?: true;
}

/** Heap sizes: an `AttributeStats`, and an evictable value in its deques with their spare capacity. */
const ATTRIBUTE_BYTES = 1000;
const VALUE_BYTES = 48;

/** The statistics of a range of one partition's tuples. Moving the range costs only the tuples that enter or leave. */
export class RollingStats {
  readonly #attributes = new Map<string, AttributeStats>();
  /** The range, in sequence numbers of the partition. */
  #start = 0;
  #end = 0;
  #lastSkippedSequence = -1;
  #valueCount = 0;

  /** Without `isEvictable` it retains no values, and starts again whenever a tuple leaves the range. */
  constructor(readonly isEvictable: boolean) {}

  get heapBytes(): number {
    return this.#attributes.size * ATTRIBUTE_BYTES + (this.isEvictable ? this.#valueCount * VALUE_BYTES : 0);
  }

  /** Moves toward `range` by at most `maxTupleCount` tuples, and returns whether it has reached it. */
  moveTo(range: TupleRange, maxTupleCount: number): boolean {
    const start = range.evictedCount;
    const end = start + getTupleCount(range);
    const canEvict = this.isEvictable && start > this.#start && start < this.#end;
    if (end < this.#end || (start !== this.#start && !canEvict)) this.#reset(start);
    if (start > this.#start) this.#evictBefore(Math.min(start, this.#start + maxTupleCount));
    if (start > this.#start) return false;

    for (const limit = Math.min(end, this.#end + maxTupleCount); this.#end < limit; this.#end++) {
      this.#add(range.tuples[range.startIndex + this.#end - start] as Tuple, this.#end);
    }
    return this.#end === end;
  }

  summarize(partition: readonly unknown[], includes?: (name: string) => boolean): PartitionStats {
    const entries = [...this.#attributes].filter(([name]) => includes?.(name) ?? true);
    return {
      partition,
      count: this.#end - this.#start,
      attributes: Object.fromEntries(entries.map(([name, stats]) => [name, stats.summarize()])),
      ...(this.#lastSkippedSequence >= this.#start && { incomplete: true }),
    };
  }

  #add({ json }: Tuple, sequence: number): void {
    const parsed = parseJson(json);
    const row = isRecord(parsed) ? parsed : { value: parsed };
    for (const name in row) {
      const value = getAttribute(row, name);
      if (typeof value !== 'number' && !(value instanceof ExactNumber)) continue;
      const existing = this.#attributes.get(name);
      const stats = existing ?? (this.#attributes.size < MAX_ATTRIBUTES ? new AttributeStats() : undefined);
      const number = typeof value === 'number' ? value : toJsonNumber(value.toString());
      if (stats?.add(sequence, number, this.isEvictable)) {
        if (!existing) this.#attributes.set(name, stats);
        this.#valueCount++;
      } else {
        this.#lastSkippedSequence = sequence;
      }
    }
  }

  #evictBefore(sequence: number): void {
    this.#start = sequence;
    this.#valueCount = 0;
    for (const [name, stats] of this.#attributes) {
      stats.evictBefore(sequence);
      this.#valueCount += stats.count;
      if (stats.count === 0) this.#attributes.delete(name);
    }
  }

  #reset(sequence: number): void {
    this.#attributes.clear();
    this.#start = this.#end = sequence;
    this.#lastSkippedSequence = -1;
    this.#valueCount = 0;
  }
}
