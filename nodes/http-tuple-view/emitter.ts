import { toMessageValue } from '../lib/json/copy';
import type { Fields } from '../lib/json/objects';
import type { Partition, Snapshot } from './window/partition';

export interface MessageSender {
  send(msg: Fields): void;
  clone(msg: Fields): Fields;
}

interface EmittingPort {
  config: { name: string };
  window: { isLive: boolean };
  createPayload(partition: Partition, snapshot: Snapshot): unknown;
}

/** Sends snapshots and evictions as messages. A live window sends one snapshot per partition for a whole batch. */
export class Emitter {
  #pending: Fields[] = [];
  readonly #liveSnapshots = new Map<Partition, { port: EmittingPort; snapshot: Snapshot }>();
  /** The properties of the input being processed, which are copied to the snapshots that it causes. */
  #inputProperties: Fields | undefined;
  #isFlushScheduled = false;

  constructor(private readonly sender: MessageSender) {}

  beginInput(msg: Fields): void {
    const { payload: _payload, inputPort: _port, punct: _punct, reset: _reset, ...properties } = msg;
    this.#inputProperties = properties;
  }

  endInput(): void {
    this.#flush(true);
    this.#inputProperties = undefined;
  }

  addSnapshot(port: EmittingPort, partition: Partition): void {
    if (port.window.isLive) this.#liveSnapshots.set(partition, { port, snapshot: partition.snapshot });
    else this.#queueSnapshot(port, partition, partition.snapshot);
    this.#scheduleFlush();
  }

  /** The message has no input properties, since the input that caused the eviction belongs to another partition. */
  addEviction(port: EmittingPort, partition: Partition): void {
    const live = this.#liveSnapshots.get(partition);
    if (live) this.#queueSnapshot(port, partition, live.snapshot);
    this.#liveSnapshots.delete(partition);
    this.#pending.push({ evicted: true, partition: getKey(partition), portName: port.config.name });
    this.#scheduleFlush();
  }

  #queueSnapshot(port: EmittingPort, partition: Partition, snapshot: Snapshot): void {
    this.#pending.push({
      ...(this.#inputProperties && this.sender.clone(this.#inputProperties)),
      payload: port.createPayload(partition, snapshot),
      partition: getKey(partition),
      portName: port.config.name,
    });
  }

  /** Sends what a timer, or one slice of a large batch, has added. */
  #scheduleFlush(): void {
    if (this.#isFlushScheduled) return;
    this.#isFlushScheduled = true;
    queueMicrotask(() => {
      this.#isFlushScheduled = false;
      this.#flush(this.#inputProperties === undefined);
    });
  }

  #flush(includeLive: boolean): void {
    if (includeLive) {
      for (const [partition, { port, snapshot }] of this.#liveSnapshots)
        this.#queueSnapshot(port, partition, snapshot);
      this.#liveSnapshots.clear();
    }
    const messages = this.#pending;
    this.#pending = [];
    for (const msg of messages) this.sender.send(msg);
  }
}

function getKey({ key }: Partition): unknown {
  return toMessageValue(key.length > 1 ? key : key[0]);
}
