import { MEGABYTE } from '../limits';
import { FlowProducer, type Sink } from './producer';
import { MemoryAccount } from './memory-budget';

/** Releases one message; call it exactly once. A `failure` fails the page that the message came from. */
export type ReleaseMessage = (failure?: Error) => void;

const DEFAULT_HIGH_WATER_MARK = 8 * MEGABYTE;
/** The size of a waiting message without its data: its object, callbacks and promises. */
const MESSAGE_OVERHEAD_BYTES = 1024;
/** Heap bytes for each counted byte: a node retains the message as well as its converted copy. */
export const HEAP_FACTOR = 3;

export interface BacklogOptions {
  /** Sources pause while more than this many bytes are waiting. */
  highWaterMark?: number;
  /** Whether the node commits within milliseconds, so that a paced source should keep its queue short. */
  lowLatency?: boolean;
  /** Called for each message that `retain` rejects. */
  onRejected?: (error: Error) => void;
}

/** The consumer side of flow control: counts a storing node's uncommitted bytes and retains their receipts. */
export class Backlog implements Sink {
  readonly #producers = new Set<FlowProducer>();
  readonly #memory = new MemoryAccount('queue');
  #bytes = 0;
  #messageCount = 0;

  constructor(private readonly options: BacklogOptions = {}) {}

  get byteCount(): number {
    return this.#bytes;
  }

  get isFull(): boolean {
    return this.#bytes > this.#highWaterMark;
  }

  get #highWaterMark(): number {
    return this.options.highWaterMark ?? DEFAULT_HIGH_WATER_MARK;
  }

  get queueLength(): number {
    return this.options.lowLatency ? this.#messageCount : 0;
  }

  /**
   * Call as the message arrives, before any `await`, with its `msg.receipt` if it has one. If the memory budget is
   * used up, it fails that receipt and throws.
   */
  retain(receiptId: unknown, bytes: number): ReleaseMessage {
    const producer = typeof receiptId === 'string' ? FlowProducer.find(receiptId) : undefined;
    // A source that can be paused stops near the high-water mark, so it needs no rejection.
    const isPausing = producer !== undefined && this.#bytes <= 2 * this.#highWaterMark;
    // The message is in memory already, so its own size is no reason to reject it.
    if (!isPausing && !this.#memory.canGrow(0)) this.#reject(receiptId);
    const totalBytes = bytes + MESSAGE_OVERHEAD_BYTES;
    this.#bytes += totalBytes;
    this.#memory.add(HEAP_FACTOR * totalBytes);
    this.#messageCount++;
    if (producer) this.#producers.add(producer.addSink(this));
    const receipt = producer?.getReceipt(receiptId as string);
    receipt?.retain();
    const reportCommit = producer && producer.id === receiptId ? producer.commits.track() : undefined;

    return (failure) => {
      const wasFull = this.isFull;
      this.#bytes -= totalBytes;
      this.#memory.add(-HEAP_FACTOR * totalBytes);
      this.#messageCount--;
      if (failure) receipt?.fail(failure);
      else receipt?.release();
      reportCommit?.(failure);
      if (this.options.lowLatency || (wasFull && !this.isFull))
        for (const producer of this.#producers) producer.handleSinkDrained();
    };
  }

  close(): void {
    for (const producer of this.#producers) producer.handleSinkClosed(this);
    this.#producers.clear();
  }

  #reject(receiptId: unknown): never {
    const { error } = this.#memory.budget;
    failReceipt(receiptId, error);
    this.options.onRejected?.(error);
    throw error;
  }
}

/** Fails the page or notification of a message that a node rejects without adding it to its backlog. */
export function failReceipt(receiptId: unknown, failure: Error): void {
  if (typeof receiptId !== 'string') return;
  const producer = FlowProducer.find(receiptId);
  if (producer?.id === receiptId) producer.commits.track()(failure);
  else producer?.getReceipt(receiptId)?.fail(failure);
}
