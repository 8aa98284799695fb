import { join } from 'node:path';
import { TimeSlicer } from '../lib/async/time-slicer';
import { GatewayError, getErrorMessage } from '../lib/errors';
import { type Fields, isRecord } from '../lib/json/objects';
import { getPortPath, toUrlPath, type ViewOptions } from './options';
import { Emitter, type MessageSender } from './emitter';
import { getWindowFileName, type PersistenceReporter, WindowPersister } from './persistence/persister';
import { resolvePorts } from './port-config';
import { Port } from './port';
import type { EncodedTuple } from './window/window';

/** The number of tuples that are processed between opportunities to yield to the event loop. */
const SLICE_SIZE = 2000;

/** A node's ports. Applies input messages to them in order. */
export class TupleView {
  readonly ports: Port[];
  readonly #emitter: Emitter | undefined;
  /** Settles when every deferred message has been applied. */
  #queue: Promise<unknown> | undefined;
  readonly #timeSlicer = new TimeSlicer();
  #isClosed = false;

  #persisters: WindowPersister[] = [];
  /** Set until the persisted windows have been restored. It never rejects. */
  restoring: Promise<void> | undefined;

  constructor(
    private readonly options: ViewOptions,
    sender: MessageSender,
  ) {
    this.#emitter = options.emit || options.emitEvictions ? new Emitter(sender) : undefined;
    this.ports = resolvePorts(options).map((config) => new Port(config, options, this.#emitter));
  }

  /** Restores the windows from `directory`, and saves them from then on. Input is deferred meanwhile. */
  startPersistence(directory: string, reporter: PersistenceReporter): void {
    this.#persisters = this.ports.map((port, index) => {
      const fileName = getWindowFileName(toUrlPath(getPortPath(this.options, index)));
      return new WindowPersister(port, join(directory, fileName), reporter);
    });
    this.restoring = this.#enqueue(this.#restore());
  }

  /** Whether `receive` would defer `msg`, because it is a large batch or is queued behind one or behind the restore. */
  mustDefer({ payload }: Fields): boolean {
    return this.#queue !== undefined || (Array.isArray(payload) && payload.length > SLICE_SIZE);
  }

  /** Returns a promise only if `mustDefer(msg)`. */
  receive(msg: Fields): Promise<void> | undefined {
    if (!this.mustDefer(msg)) {
      const steps = this.#applyMessage(msg);
      while (!steps.next().done);
      return undefined;
    }
    return this.#enqueue(this.#receiveInSlices(msg, this.#queue));
  }

  /** A persisted view first inserts the deferred messages; any other rejects them. */
  async close(): Promise<void> {
    if (this.#persisters.length > 0) await this.#queue;
    this.#isClosed = true;
    for (const { window } of this.ports) window.stopTimers();
    if (this.#persisters.length > 0)
      await Promise.all(this.#persisters.map((persister) => persister.close()));
    for (const port of this.ports) port.close();
  }

  /** Defers later messages until `operation` has settled. */
  #enqueue(operation: Promise<void>): Promise<void> {
    const clearQueue = (): void => {
      if (this.#queue === queue) this.#queue = undefined;
    };
    const queue: Promise<void> = operation.then(clearQueue, clearQueue);
    this.#queue = queue;
    return operation;
  }

  async #restore(): Promise<void> {
    await Promise.all(this.#persisters.map((persister) => persister.restore()));
    for (const persister of this.#persisters) await persister.resume();
    this.restoring = undefined;
  }

  async #receiveInSlices(msg: Fields, previous: Promise<unknown> | undefined): Promise<void> {
    await previous;
    const steps = this.#applyMessage(msg);
    do {
      if (this.#timeSlicer.shouldYield(SLICE_SIZE)) await this.#timeSlicer.yieldToEventLoop();
      if (this.#isClosed)
        throw new GatewayError('unavailable', 'The node closed before this message was inserted.');
    } while (!steps.next().done);
  }

  /** Yields after each slice of a batch. */
  *#applyMessage(msg: Fields): Generator<void> {
    const port = this.#getPort(msg.inputPort);
    const { payload } = msg;
    this.#emitter?.beginInput(msg);
    try {
      if (msg.reset) port.reset();
      else if (msg.punct === 'final') port.window.stopTimers();
      else if (msg.punct) port.window.punctuate();
      else if (isBatch(payload)) yield* insertBatch(port, payload, msg.topic);
      else if (payload !== undefined) port.insert(port.codec.encode(payload, msg.topic));
      else throw new GatewayError('invalid_input', 'The message has no payload, msg.punct or msg.reset.');
    } finally {
      this.#emitter?.endInput();
    }
  }

  #getPort(inputPort: unknown): Port {
    const { ports } = this;
    const index =
      typeof inputPort === 'string' && /^\d+$/.test(inputPort) ? Number(inputPort) : (inputPort ?? 0);
    const port =
      typeof index === 'number' ? ports[index] : ports.find(({ config }) => config.name === inputPort);
    if (port) return port;
    const choices = ports.map(({ config }, portIndex) => `${portIndex} (${config.name})`).join(', ');
    throw new GatewayError('invalid_port', `msg.inputPort must be one of ${choices}.`);
  }
}

/** An array without any object is one value, such as a list of readings. */
function isBatch(payload: unknown): payload is unknown[] {
  return Array.isArray(payload) && (payload.length === 0 || payload.some(isRecord));
}

/** Encodes the whole batch first, so that an invalid element inserts nothing. */
function* insertBatch(port: Port, batch: unknown[], topic: unknown): Generator<void> {
  const tuples: EncodedTuple[] = [];
  let insertedCount = 0;
  try {
    for (const item of batch) {
      if (!isRecord(item)) throw new GatewayError('invalid_input', 'The element is not an object.');
      if (tuples.push(port.codec.encode(item, topic)) % SLICE_SIZE === 0) yield;
    }
    for (const tuple of tuples) {
      port.insert(tuple);
      if (++insertedCount % SLICE_SIZE === 0) yield;
    }
  } catch (error) {
    const index = tuples.length < batch.length ? tuples.length : insertedCount;
    const message = `payload[${index}]: ${getErrorMessage(error)} ${insertedCount} of ${batch.length} tuples were inserted.`;
    throw error instanceof GatewayError ? new GatewayError(error.code, message) : error;
  }
}
