import { isUtf8 } from 'node:buffer';
import { GatewayError, toError } from '../../lib/errors';
import { failReceipt } from '../../lib/flow-control/backlog';
import type { Fields } from '../../lib/json/objects';
import { getUnsupportedReason } from '../formats/split/file-types';
import {
  getBodies,
  type EventBatch,
  FileSplitter,
  SAMPLE_BYTES,
  type SplitOptions,
} from '../formats/splitter';
import type { InputHandler } from './context';
import { isSplittable, PreparedPayload } from './payloads';

/** Lines that arrive slowly wait this long for the sample from which the file's layout is detected. */
const SAMPLE_TIMEOUT_MS = 1000;

/** A message with one line or one chunk of a file. */
export interface FilePart {
  msg: Fields;
  send: (msg: Fields) => void;
  index: number;
  isLast: boolean;
  bytes: Buffer;
}

/** Splits a file that arrives in several messages. An event is handled with the message in which it ends. */
export class MultipartFile {
  nextIndex = 0;
  readonly #splitter: FileSplitter;
  /** The lines that wait for the layout; undefined once it is known, and for a file that arrives in chunks. */
  #sample: { lines: Buffer[]; byteCount: number; timer: NodeJS.Timeout } | undefined;
  readonly #layoutDetected = Promise.withResolvers<void>();
  #waitingCount = 0;
  #lastPart: FilePart | undefined;
  #error: Error | undefined;
  #isBinary = false;

  constructor(
    private readonly filename: string,
    private readonly isLineMode: boolean,
    private readonly options: SplitOptions,
    private readonly handle: InputHandler,
  ) {
    this.#splitter = new FileSplitter(options);
    if (isLineMode)
      this.#sample = {
        lines: [],
        byteCount: 0,
        timer: setTimeout(() => this.#detectLayout(false), SAMPLE_TIMEOUT_MS),
      };
  }

  /** Resolves once the events that end in `part` have been handled. After an error, every later part fails too. */
  async add(part: FilePart): Promise<void> {
    // A flow may filter out lines, but a missing chunk would join two records.
    if (!this.isLineMode && part.index !== this.nextIndex)
      this.#error ??= new GatewayError(
        'invalid_input',
        `Expected chunk ${this.nextIndex} of "${this.filename}" in msg.parts.index, not ${part.index}.`,
      );
    this.nextIndex = part.index + 1;
    if (!this.isLineMode && part.index === 0)
      this.#isBinary =
        !getUnsupportedReason(part.bytes) && !isSplittable(part.bytes, this.options.format ?? '');
    // Binary data has no records to join, so each chunk is an event.
    if (this.#isBinary) return part.bytes.length > 0 ? this.handle(part.msg, part.send) : undefined;
    this.#lastPart = part;
    if (this.#sample) {
      this.#sample.lines.push(part.bytes);
      this.#sample.byteCount += part.bytes.length;
      if (part.isLast || this.#sample.byteCount > SAMPLE_BYTES) this.#detectLayout(part.isLast);
    }
    await this.#splitInOrder(part);
  }

  /** Handles the buffered data of a file whose last part has not arrived. Rejects if that data may be truncated. */
  async flush(): Promise<void> {
    this.#detectLayout(false);
    const lastPart = this.#lastPart;
    if (!lastPart || this.#error) return;
    if (!this.isLineMode)
      throw new GatewayError(
        'invalid_input',
        `The last chunk of "${this.filename}" did not arrive, so its last ${this.#splitter.pendingBytes} bytes were not split into events.`,
      );
    await this.#splitInOrder({ ...lastPart, bytes: Buffer.alloc(0), isLast: true });
  }

  #detectLayout(isComplete: boolean): void {
    if (!this.#sample) return;
    clearTimeout(this.#sample.timer);
    try {
      this.#splitter.detectLayout(Buffer.concat(this.#sample.lines), isComplete);
    } catch (error) {
      this.#error = toError(error);
    }
    this.#sample = undefined;
    this.#layoutDetected.resolve();
  }

  async #splitInOrder({ msg, send, bytes, isLast }: FilePart): Promise<void> {
    if (this.#sample || this.#waitingCount > 0) {
      this.#waitingCount++;
      await this.#layoutDetected.promise;
      this.#waitingCount--;
    }
    let batches: EventBatch[];
    try {
      if (this.#error) throw this.#error;
      batches = [...this.#splitter.push(bytes), ...(isLast ? this.#splitter.end() : [])];
    } catch (error) {
      this.#error = toError(error);
      failReceipt(msg.receipt, this.#error);
      throw error;
    }
    const handleBatch = async (batch: EventBatch): Promise<void> => {
      const bodies = getBodies(batch).map((body) => (isUtf8(body) ? body.toString() : Buffer.from(body)));
      await this.handle({ ...msg, payload: new PreparedPayload({ bodies }, batch.headers) }, send);
    };
    await Promise.all(batches.map(handleBatch));
  }
}
