export interface BatcherOptions<T> {
  maxBytes: number;
  /** The limit on the sum of the `count` arguments of `add`. Default: none. */
  maxCount?: number;
  /** Called with one batch at a time, in FIFO order. It must not reject. */
  processBatch(items: T[]): Promise<void>;
  /** Called when no batch is left. */
  onIdle?(): void;
}

/** Group commit: the items that are added while one batch is processed form the next batches. */
export class Batcher<T> {
  readonly #batches: { items: T[]; bytes: number; count: number }[] = [];
  #isBusy = false;

  constructor(private readonly options: BatcherOptions<T>) {}

  /** True from `add` until the last batch has been processed. */
  get isBusy(): boolean {
    return this.#isBusy;
  }

  /** The number of batches that are queued behind the one being processed. */
  get pendingBatchCount(): number {
    return this.#batches.length;
  }

  /** An item that exceeds a limit by itself forms a batch of its own. */
  add(item: T, bytes: number, count = 1): void {
    const { maxBytes, maxCount = Infinity } = this.options;
    const last = this.#batches.at(-1);
    if (last && last.bytes + bytes <= maxBytes && last.count + count <= maxCount) {
      last.items.push(item);
      last.bytes += bytes;
      last.count += count;
    } else {
      this.#batches.push({ items: [item], bytes, count });
    }
    if (this.#isBusy) return;
    this.#isBusy = true;
    setImmediate(() => void this.#drain());
  }

  /** Removes and returns the queued items, for a caller that rejects them after a failure. */
  removePending(): T[] {
    return this.#batches.splice(0).flatMap(({ items }) => items);
  }

  async #drain(): Promise<void> {
    for (let batch = this.#batches.shift(); batch; batch = this.#batches.shift()) {
      await this.options.processBatch(batch.items);
    }
    this.#isBusy = false;
    this.options.onIdle?.();
  }
}
