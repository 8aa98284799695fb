import { GatewayError, toError } from '../lib/errors';
import { type Backlog, failReceipt, type ReleaseMessage } from '../lib/flow-control/backlog';
import type { FlowProducer } from '../lib/flow-control/producer';
import type { Fields } from '../lib/json/objects';
import { isDeletionMessage } from '../lib/ngsi/deletion';
import { Condition } from '../lib/async/condition';
import { fillTemplate } from './fill-template';
import { Mirror } from './mirror';
import {
  deleteEntity,
  getObject,
  getMessageId,
  toPayload,
  createPatches,
  estimateBytes,
  searchObjects,
  setWriteResults,
} from './operations';
import { OPERATIONS, type StoreOptions } from './options';
import { parseTemplate, type Selector } from './selector';
import type { Store } from './store/store';

export interface Dependencies {
  backlog: Backlog;
  producer: FlowProducer;
  clone(msg: Fields): Fields;
}

type Send = (msg: Fields) => void;

/** Runs each message's operation. Reads wait for earlier writes, so a flow reads its own writes. */
export class MessageHandler {
  readonly #template: (string | Selector)[] | undefined;
  readonly #idle = new Condition();
  #mirror: Mirror | undefined;
  #activeCount = 0;
  #isClosing = false;

  constructor(
    private readonly store: Store | undefined,
    private readonly options: StoreOptions,
    private readonly dependencies: Dependencies,
  ) {
    if (options.template !== undefined) this.#template = parseTemplate(options.template);
    else if (options.operation === 'select') throw createMissingTemplateError();
    if (options.operation === 'mirror') this.#getMirror();
  }

  /** Retains the message's receipt until the message is sent on, so that a downstream storage node can retain it. */
  async handle(msg: Fields, send: Send): Promise<void> {
    const operation = msg.operation ?? this.options.operation;
    const { receipt } = msg;
    if ('operation' in msg) delete msg.operation;
    const isWrite = operation === 'put' || operation === 'create' || operation === 'mirror';
    // A punctuation message has no object.
    if (isWrite && msg.punct === true && operation !== 'mirror') return send(msg);
    const { backlog } = this.dependencies;
    let release: ReleaseMessage | undefined;
    this.#activeCount++;
    try {
      if (isWrite && msg.punct !== true && !isDeletionMessage(msg)) {
        const store = this.#requireStore();
        const patches = createPatches(store, msg, this.options.extra);
        const bytes = estimateBytes(patches);
        release = backlog.retain(receipt, bytes);
        const results = await (operation === 'mirror'
          ? this.#getMirror().replace(patches, bytes)
          : store.put(patches, bytes, { mode: operation === 'put' ? 'merge' : 'create' }));
        setWriteResults(store, msg, results);
        send(msg);
      } else {
        release = backlog.retain(receipt, 0);
        await this.#runOperation(operation, msg, send);
      }
      release();
    } catch (error) {
      if (operation === 'mirror' && this.store && msg.punct !== true) this.#getMirror().recordFailure(error);
      if (release) release(toError(error));
      else failReceipt(receipt, toError(error));
      throw error;
    } finally {
      if (--this.#activeCount === 0) this.#idle.notifyAll();
    }
  }

  /** Stops iterations, and waits for the other messages. */
  async close(): Promise<void> {
    this.#isClosing = true;
    this.dependencies.producer.close();
    if (this.#activeCount > 0) await this.#idle.wait();
    this.#mirror?.close();
  }

  #requireStore(): Store {
    if (!this.store) throw new GatewayError('invalid_input', 'Option "table" is required.');
    return this.store;
  }

  #getMirror(): Mirror {
    return (this.#mirror ??= new Mirror(this.#requireStore()));
  }

  /** Handles every message except one whose objects are to be stored. */
  async #runOperation(operation: unknown, msg: Fields, send: Send): Promise<void> {
    if (operation === 'mirror' && msg.punct === true) {
      msg.deleted = await this.#getMirror().endRun(msg);
    } else if (operation === 'put' || operation === 'mirror') {
      await deleteEntity(this.#requireStore(), msg);
    } else if (operation !== 'create') {
      // The output has objects, which a storage node would skip if it were still punctuation.
      if ('punct' in msg) delete msg.punct;
      if (operation === 'iterate') return this.#iterate(msg, send);
      msg.payload = await this.#getPayload(operation, msg);
    }
    send(msg);
  }

  async #getPayload(operation: unknown, msg: Fields): Promise<unknown> {
    switch (operation) {
      case 'get':
        return getObject(this.#requireStore(), msg);
      case 'delete': {
        const store = this.#requireStore();
        const outcome = await store.delete(getMessageId(store, msg));
        return outcome ? store.type.toMessage(outcome.row) : null;
      }
      case 'search': {
        const { objects, truncated } = await searchObjects(this.#requireStore(), msg, this.options.limit);
        if (this.options.limit !== undefined) msg.truncated = truncated;
        return objects;
      }
      case 'select':
        if (!this.#template) throw createMissingTemplateError();
        return fillTemplate(this.#template, msg);
      case 'watch':
        throw new GatewayError(
          'invalid_input',
          '"watch" takes no input: set the option "operation" to "watch" instead.',
        );
      default:
        throw new GatewayError(
          'invalid_input',
          `msg.operation must be one of ${OPERATIONS.join(', ')}, not "${String(operation)}".`,
        );
    }
  }

  /** Applies the backpressure of downstream storage nodes. */
  async #iterate(msg: Fields, send: Send): Promise<void> {
    const { producer } = this.dependencies;
    const store = this.#requireStore();
    await store.flushWrites();
    for await (const { rows, hasMore } of store.iteratePages({}, { limit: this.options.batchSize })) {
      await producer.waitForCapacity();
      if (this.#isClosing)
        throw new GatewayError('unavailable', 'The node closed for a deploy before the iteration had ended.');
      const batch = this.dependencies.clone({ ...msg, payload: undefined });
      batch.payload = rows.map((text) => toPayload(store, text));
      batch.receipt ??= producer.id;
      // A join node ends its group at any `complete`, even a false one.
      if (hasMore) delete batch.complete;
      else batch.complete = true;
      send(batch);
    }
  }
}

function createMissingTemplateError(): Error {
  return new GatewayError('invalid_input', 'The operation "select" needs the option "template".');
}
