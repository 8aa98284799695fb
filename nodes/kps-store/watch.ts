import { TimeSlicer } from '../lib/async/time-slicer';
import { type Fields, getOwn } from '../lib/json/objects';
import { toPayload } from './operations';
import type { Watcher } from './store/change-log';
import type { Change } from './store/edit';
import type { Store } from './store/store';
import type { RowCodec } from './store/stored-row';

/** Sends a message for each change of a store, in commit order, without blocking the event loop. */
export class ChangeSender implements Watcher {
  readonly #pendingBatches: { changes: Change[]; codec: RowCodec }[] = [];
  #isClosing = false;
  #sending: Promise<void> | undefined;

  constructor(
    private readonly store: Store,
    private readonly send: (msg: Fields) => void,
    readonly onError: (error: unknown) => void,
  ) {
    store.connection.watchers.add(this);
  }

  onChanges(changes: Change[], codec: RowCodec): void {
    if (changes.length > 0 && this.#pendingBatches.push({ changes, codec }) === 1)
      this.#sending = this.#sendPending();
  }

  /** Waits for the queued writes, then sends the remaining changes without yielding. */
  async close(): Promise<void> {
    await this.store.flushWrites();
    this.store.connection.watchers.delete(this);
    this.#isClosing = true;
    await this.#sending;
  }

  async #sendPending(): Promise<void> {
    const timeSlicer = new TimeSlicer();
    for (let batch = this.#pendingBatches[0]; batch; batch = this.#pendingBatches[0]) {
      for (const change of batch.changes) {
        if (timeSlicer.shouldYield() && !this.#isClosing) await timeSlicer.yieldToEventLoop();
        this.#sendChange(change, batch.codec);
      }
      this.#pendingBatches.shift();
    }
  }

  #sendChange({ event, json }: Change, codec: RowCodec): void {
    const { name, definition } = this.store.table;
    try {
      const payload = event === 'clear' ? null : toPayload(this.store, codec.decrypt(json));
      this.send({ event, key: payload && getOwn(payload, definition.key), topic: name, payload });
    } catch (error) {
      this.onError(error);
    }
  }
}
