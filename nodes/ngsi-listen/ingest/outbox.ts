import { toError } from '../../lib/errors';
import type { FlowProducer } from '../../lib/flow-control/producer';
import type { Fields } from '../../lib/json/objects';
import type { MessageBatch } from './translator';

/** Node-RED clones a message for each additional wire, so a large notification is sent over several ticks. */
const MESSAGES_PER_TICK = 250;

interface Batch {
  messages: MessageBatch;
  nextIndex: number;
  onSent: (error: Error | undefined) => void;
  error?: Error;
}

/** Sends the messages of accepted notifications in order. */
export class Outbox {
  /** The number of messages sent. */
  count = 0;
  /** The number of deletion notices that were dropped. */
  droppedCount = 0;
  readonly #queue: Batch[] = [];
  #inFlight: Batch[] = [];
  #remainingQuota = MESSAGES_PER_TICK;
  #immediate: NodeJS.Immediate | undefined;

  constructor(
    private readonly producer: FlowProducer,
    private readonly send: (msg: Fields) => void,
  ) {}

  /** Calls `onSent` after the last message was delivered to the directly wired nodes. */
  add(messages: MessageBatch, onSent: Batch['onSent']): void {
    this.droppedCount += messages.droppedCount;
    this.#queue.push({ messages, nextIndex: 0, onSent });
    this.#sendQueued();
  }

  /** Sends all queued messages synchronously. Called when the node closes. */
  flush(): void {
    this.#remainingQuota = Infinity;
    this.#sendQueued();
  }

  #sendQueued(): void {
    for (let batch = this.#queue[0]; batch && this.#remainingQuota > 0; batch = this.#queue[0]) {
      if (!this.#sendBatch(batch)) break;
      this.#queue.shift();
      this.#inFlight.push(batch);
    }
    // Node-RED also delivers by `setImmediate`, so this callback must be queued after every message sent so far.
    clearImmediate(this.#immediate);
    this.#immediate = setImmediate(this.#onTick);
  }

  /** Returns whether the batch is finished. */
  #sendBatch(batch: Batch): boolean {
    try {
      for (; batch.nextIndex < batch.messages.count; this.count++, this.#remainingQuota--) {
        if (this.#remainingQuota === 0) return false;
        this.send(this.producer.tagForRedelivery(batch.messages.createMessage(batch.nextIndex++)));
      }
    } catch (error) {
      batch.error = toError(error);
    }
    return true;
  }

  readonly #onTick = (): void => {
    const delivered = this.#inFlight;
    this.#inFlight = [];
    this.#remainingQuota = MESSAGES_PER_TICK;
    for (const { onSent, error } of delivered) onSent(error);
    if (this.#queue.length > 0) this.#sendQueued();
  };
}
