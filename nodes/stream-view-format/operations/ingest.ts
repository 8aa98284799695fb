import { Condition } from '../../lib/async/condition';
import { TimeSlicer } from '../../lib/async/time-slicer';
import { waitWithTimeout } from '../../lib/async/timeout';
import { toError } from '../../lib/errors';
import { type Backlog, failReceipt, type ReleaseMessage } from '../../lib/flow-control/backlog';
import type { Fields } from '../../lib/json/objects';
import { MEGABYTE } from '../../lib/limits';
import { isDeletionMessage } from '../../lib/ngsi/deletion';
import type { EventHeaders } from '../formats/plugin';
import type { Body } from '../log/event-block';
import { estimateInputBytes, type Input } from '../runtime/inputs';
import { getFormatChoice, type InputHandler, type OperationContext } from './context';
import { ParseQueue } from './parse-queue';
import { readEventHeaders, readPayload } from './payloads';
import { RecordSender, type Send } from './record-sender';
import { EventCounter } from './records';

/** Node-RED waits 15 s for a node to close. */
const CLOSE_TIMEOUT_MS = 12_000;
const MAX_BATCH_BYTES = MEGABYTE;

interface PendingMessage {
  sender: RecordSender;
  release: ReleaseMessage;
  resolve: () => void;
  reject: (error: Error) => void;
}

/** Messages of one event-loop iteration with the same headers. As one input they cost far less than one each. */
interface MessageBatch {
  input: { headers: EventHeaders; bodies: Body[] };
  bytes: number;
  messages: PendingMessage[];
}

/** The operations `append` and `parse`, which is `append` without the storing. */
export function createIngestHandler(context: OperationContext): InputHandler {
  const ingester = new Ingester(context);
  return (msg, send) => ingester.handleMessage(msg, send);
}

class Ingester {
  readonly #isAppending: boolean;
  /** The node has a format or a view of its own. */
  readonly #hasFormat: boolean;
  readonly #parseQueue: ParseQueue;
  readonly #counter: EventCounter;
  readonly #backlog: Backlog;
  readonly #idle = new Condition();
  #pendingCount = 0;
  #batch: MessageBatch | undefined;

  constructor(private readonly context: OperationContext) {
    const choice = getFormatChoice(context.options);
    this.#isAppending = context.options.operation === 'append';
    this.#hasFormat = 'format' in choice || choice.view !== undefined;
    this.#parseQueue = new ParseQueue(context, choice);
    this.#counter = new EventCounter(context, this.#isAppending ? 'status.appended' : 'status.parsed');
    this.#backlog = context.createBacklog();
    context.onClose(() => this.#pendingCount === 0 || waitWithTimeout(this.#idle.wait(), CLOSE_TIMEOUT_MS));
    // Shows an invalid format in the status before any message arrives.
    if ('format' in choice) this.#parseQueue.parse({ headers: {}, bodies: [] }, () => {}).catch(() => {});
  }

  handleMessage(msg: Fields, send: Send): Promise<void> | void {
    // A punctuation, such as the end of a source's run, carries no event.
    if (msg.punct) return send(msg);
    if (isDeletionMessage(msg)) return this.#counter.addDeletion();
    const input = this.#readInput(msg);
    const bytes = estimateInputBytes(input);
    const sender = new RecordSender(
      this.context,
      msg,
      send,
      'bodies' in input ? input.bodies.length : Infinity,
    );
    const release = this.#backlog.retain(msg.receipt, bytes);
    this.#pendingCount++;
    return new Promise((resolve, reject) => {
      const message = { sender, release, resolve, reject };
      if ('bodies' in input) return this.#addToBatch(message, input, bytes);
      this.#flushBatch();
      void this.#processInput(input, [message]);
    });
  }

  #readInput(msg: Fields): Input {
    const { split, format } = this.context.options;
    try {
      const content = readPayload(msg.payload, split, format);
      const headers = readEventHeaders(msg);
      if ('bodies' in content) return { headers, bodies: content.bodies };
      const contentType = content.contentType ?? headers['content.type'];
      return {
        headers,
        upload: { content: content.file, contentType, format: format === 'text' ? undefined : format },
      };
    } catch (error) {
      failReceipt(msg.receipt, toError(error));
      throw error;
    }
  }

  #addToBatch(message: PendingMessage, input: MessageBatch['input'], bytes: number): void {
    const batch = this.#batch;
    if (
      batch &&
      batch.bytes + bytes <= MAX_BATCH_BYTES &&
      areHeadersEqual(batch.input.headers, input.headers)
    ) {
      for (const body of input.bodies) batch.input.bodies.push(body);
      batch.bytes += bytes;
      batch.messages.push(message);
      return;
    }
    if (batch) this.#flushBatch();
    else setImmediate(() => this.#flushBatch());
    this.#batch = { input, bytes, messages: [message] };
  }

  #flushBatch(): void {
    const batch = this.#batch;
    this.#batch = undefined;
    if (batch) void this.#processInput(batch.input, batch.messages);
  }

  /** Completes each of `messages`, whose events `input` holds in order, with or without an error. */
  async #processInput(input: Input, messages: PendingMessage[]): Promise<void> {
    let isStored = false;
    let completedCount = 0;
    let failure: Error | undefined;
    const completeNext = (): void => this.#completeMessage(messages[completedCount++]!, failure, isStored);
    const completeParsed = (isLast: boolean): void => {
      while (completedCount < messages.length && (isLast || messages[completedCount]!.sender.isComplete)) {
        messages[completedCount]!.sender.end();
        completeNext();
      }
    };
    try {
      const needsParsing = !this.#isAppending || (await this.#store(input));
      isStored = this.#isAppending;
      const timeSlicer = new TimeSlicer();
      if (needsParsing) {
        await this.#parseQueue.parse(input, async (events, isLast) => {
          if (!this.#isAppending) this.#counter.add(events.length);
          for (const event of events) {
            if (event.error !== null) this.#counter.addInvalid(event.error);
            completeParsed(false);
            const { sender } = messages[completedCount]!;
            sender.beginEvent(event);
            for (const record of event.records) {
              if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
              sender.addRecord(record);
            }
          }
          completeParsed(isLast);
        });
      }
    } catch (error) {
      failure = toError(error);
    }
    while (completedCount < messages.length) completeNext();
  }

  #completeMessage(
    { sender, release, resolve, reject }: PendingMessage,
    failure: Error | undefined,
    isStored: boolean,
  ): void {
    // Once the events are stored, no later failure is a reason to fetch them again.
    release(isStored ? undefined : failure);
    const error = failure ?? sender.error;
    if (error) reject(error);
    else resolve();
    if (--this.#pendingCount === 0) this.#idle.notifyAll();
  }

  /** Resolves false if parsing the events would give nothing to send and nothing to report. */
  async #store(input: Input): Promise<boolean> {
    const { catalog, options } = this.context;
    const { eventCount, timestamp, hasFormat } = await catalog.appender.append(options.stream, input, true);
    this.#counter.add(eventCount);
    input.timestamp = timestamp;
    return hasFormat || this.#hasFormat || this.context.isWired();
  }
}

function areHeadersEqual(first: EventHeaders, second: EventHeaders): boolean {
  const names = Object.keys(first);
  return names.length === Object.keys(second).length && names.every((name) => first[name] === second[name]);
}
