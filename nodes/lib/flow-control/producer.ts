import { randomBytes } from 'node:crypto';
import type { Fields } from '../json/objects';
import { Condition } from '../async/condition';
import { waitWithTimeout } from '../async/timeout';
import { CommitTracker } from './commit-tracker';
import { deploys } from './deploys';
import { Receipt, type ReceiptOptions } from './receipt';

export interface Sink {
  readonly isFull: boolean;
  /** The number of queued messages by which `waitForNextBatch` throttles the producer. */
  readonly queueLength: number;
}

/** Bounds of the number of messages sent per event-loop iteration. */
const MIN_BATCH_SIZE = 16;
const MAX_BATCH_SIZE = 250;
/** Other producers may keep a sink's queue long indefinitely. */
const THROTTLE_TIMEOUT_MS = 250;

const producersById = new Map<string, FlowProducer>();
/** The prefix of every producer id and tagged message id of this process. */
const ID_PREFIX = randomBytes(4).toString('hex');
let producerCount = 0;
let taggedMessageCount = 0;

/** A source's side of flow control. A storage node becomes its sink by retaining one of its receipts. */
export class FlowProducer {
  /** The `msg.receipt` of a source that needs back-pressure but has no pages. */
  readonly id = `${ID_PREFIX}-${++producerCount}`;
  /** Tracks the messages whose receipt is `id`. */
  readonly commits = new CommitTracker();
  readonly #receipts = new Map<string, Receipt>();
  readonly #sinks = new Set<Sink>();
  readonly #changed = new Condition();
  #receiptCount = 0;
  #sentMessageCount = 0;
  #isClosed = false;

  constructor() {
    producersById.set(this.id, this);
  }

  /** Finds the open producer that issued a `msg.receipt`. */
  static find(receipt: string): FlowProducer | undefined {
    const end = receipt.indexOf('/');
    return producersById.get(end === -1 ? receipt : receipt.slice(0, end));
  }

  /** Finds the unsettled page receipt that a `msg.receipt` refers to. */
  static findReceipt(id: unknown): Receipt | undefined {
    return typeof id === 'string' ? FlowProducer.find(id)?.getReceipt(id) : undefined;
  }

  /** Checks both properties, because a function node retains only `_msgid`, and a split node only the receipt. */
  static isTaggedForRedelivery({ receipt, _msgid: id }: Fields): boolean {
    if (typeof receipt === 'string' && receipt.startsWith(ID_PREFIX)) return !receipt.includes('/');
    return typeof id === 'string' && id.startsWith(ID_PREFIX);
  }

  /** Tags a message that its source cannot fetch again, so that it is redelivered after a deploy. */
  tagForRedelivery(msg: Fields): Fields {
    msg.receipt = this.id;
    msg._msgid = ID_PREFIX + (++taggedMessageCount).toString(16).padStart(8, '0');
    return msg;
  }

  /** True while a sink is full, or a deploy may be replacing one. */
  get isCongested(): boolean {
    if (this.#isClosed) return false;
    if (deploys.isActive) return true;
    for (const sink of this.#sinks) if (sink.isFull) return true;
    return false;
  }

  /** Resolves when the producer is not congested. */
  async waitForCapacity(): Promise<void> {
    while (this.isCongested) {
      await (deploys.isActive
        ? Promise.race([deploys.waitUntilEnded(), this.#changed.wait()])
        : this.#changed.wait());
    }
  }

  /**
   * Waits up to `THROTTLE_TIMEOUT_MS` for the sinks' queues to shorten, and returns the number of messages to send next.
   * Messages that are queued for long are promoted to V8's old generation, which doubles memory use. The batch size
   * starts low, because V8 allocates there directly if the first messages all survive.
   */
  async waitForNextBatch(): Promise<number> {
    const batchSize = Math.min(MIN_BATCH_SIZE + (this.#sentMessageCount >> 2), MAX_BATCH_SIZE);
    const deadline = performance.now() + THROTTLE_TIMEOUT_MS;
    while (
      [...this.#sinks].some(({ queueLength }) => queueLength > 1.5 * batchSize) &&
      performance.now() < deadline
    )
      await waitWithTimeout(this.#changed.wait(), deadline - performance.now());
    if (batchSize < MAX_BATCH_SIZE) this.#sentMessageCount += batchSize;
    return batchSize;
  }

  issueReceipt(options?: ReceiptOptions): Receipt {
    const receipt = new Receipt(`${this.id}/${++this.#receiptCount}`, options);
    this.#receipts.set(receipt.id, receipt);
    void receipt.settled.then(() => this.#receipts.delete(receipt.id));
    return receipt;
  }

  /** Returns undefined once the receipt has settled. */
  getReceipt(id: string): Receipt | undefined {
    return this.#receipts.get(id);
  }

  /** Whether a `msg.receipt` is the receipt of one of this source's pages. */
  hasIssued(id: unknown): boolean {
    return typeof id === 'string' && id.startsWith(`${this.id}/`);
  }

  addSink(sink: Sink): this {
    this.#sinks.add(sink);
    return this;
  }

  handleSinkDrained(): void {
    this.#changed.notifyAll();
  }

  /** Node-RED drops the messages in transit to a closing node, so every unsettled page fails. */
  handleSinkClosed(sink: Sink): void {
    this.#sinks.delete(sink);
    this.#failReceipts('A storage node was redeployed before it had stored this page.');
  }

  close(): void {
    this.#isClosed = true;
    producersById.delete(this.id);
    this.#failReceipts('The source was closed before this page was stored.');
  }

  #failReceipts(reason: string): void {
    for (const receipt of this.#receipts.values()) receipt.fail(new Error(reason));
    this.#changed.notifyAll();
  }
}
