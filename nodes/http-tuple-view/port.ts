import type { TimeSlicer } from '../lib/async/time-slicer';
import { toMessageValue } from '../lib/json/copy';
import type { Emitter } from './emitter';
import type { ViewOptions } from './options';
import type { PortConfig } from './port-config';
import { StatsCache } from './stats/stats-cache';
import { TupleCodec } from './tuples/codec';
import type { Partition, Snapshot } from './window/partition';
import { type EncodedTuple, Window } from './window/window';

/** One input port: its window, the codec for its tuples, and its statistics. */
export class Port {
  readonly codec: TupleCodec;
  readonly window: Window;
  /** For `/stats`. */
  readonly snapshotStats: StatsCache;
  /** For `emitFormat: stats`. It follows the inserts, which can be ahead of the snapshot. */
  readonly #emittedStats: StatsCache | undefined;

  constructor(
    readonly config: PortConfig,
    options: ViewOptions,
    emitter: Emitter | undefined,
  ) {
    const { emit, emitFormat, emitEvictions } = options;
    this.codec = new TupleCodec(config, emit && emitFormat === 'tuples');
    this.window = new Window(config.window, options, {
      onSnapshot: emit ? (partition) => emitter?.addSnapshot(this, partition) : undefined,
      onEviction: emitEvictions ? (partition) => emitter?.addEviction(this, partition) : undefined,
    });
    this.snapshotStats = new StatsCache(this.window);
    this.#emittedStats = emit && emitFormat === 'stats' ? new StatsCache(this.window) : undefined;
  }

  insert(tuple: EncodedTuple): void {
    const partition = this.window.insert(tuple);
    this.#emittedStats?.trackInsert(partition);
  }

  /** The `payload` that `emit` sends for a snapshot. */
  createPayload(partition: Partition, snapshot: Snapshot): unknown {
    const stats = this.#emittedStats?.compute(partition, snapshot);
    if (stats) return toMessageValue(stats.summarize(partition.key));
    return snapshot.tuples
      .slice(snapshot.startIndex, snapshot.endIndex)
      .map(({ row }) => toMessageValue(row));
  }

  /** Starts a restored partition. */
  async resumePartition(partition: Partition, timeSlicer: TimeSlicer): Promise<void> {
    await this.#emittedStats?.computeInSlices(partition, partition.getRange(), timeSlicer);
    this.window.resume(partition);
  }

  /** With no partitions left, the window has no timers and its memory returns to the budget. */
  close(): void {
    this.window.clear();
  }

  reset(): void {
    this.window.reset();
    this.codec.inferred.clear();
  }
}
