import type { Fields } from '../../lib/json/objects';
import type { OperationContext } from './context';
import { type ParsedEvent, createInvalidEventError } from './records';

export type Send = (msg: Fields) => void;

/** Sends the records parsed from one message: as one array if its payload was an array, else one message each. */
export class RecordSender {
  readonly #batch: Fields[] | undefined;
  #parsedCount = 0;
  #isOnlyRecord = false;
  #invalidCount = 0;
  #firstError = '';

  /** `eventCount` is Infinity for a file, whose number of events is not known in advance. */
  constructor(
    private readonly context: OperationContext,
    private readonly msg: Fields,
    private readonly send: Send,
    private readonly eventCount: number,
  ) {
    this.#batch = Array.isArray(msg.payload) ? [] : undefined;
  }

  get isComplete(): boolean {
    return this.#parsedCount === this.eventCount;
  }

  /** The error for the input message, if any of its events was invalid. */
  get error(): Error | undefined {
    return this.#invalidCount > 0 ? createInvalidEventError(this.#firstError, this.#invalidCount) : undefined;
  }

  /** Call it for each event, and then `addRecord` for each of its records. */
  beginEvent({ records, error }: ParsedEvent): void {
    this.#parsedCount++;
    if (error !== null && this.#invalidCount++ === 0) this.#firstError = error;
    this.#isOnlyRecord = this.eventCount === 1 && records.length === 1;
  }

  addRecord(record: Fields): void {
    if (this.#batch) this.#batch.push(record);
    else this.#sendPayload(record, this.#isOnlyRecord);
  }

  end(): void {
    if (this.#batch) this.#sendPayload(this.#batch, true);
  }

  /** The input's other properties are cloned unless this is the only output message. */
  #sendPayload(payload: unknown, isOnlyRecord: boolean): void {
    const template: Fields = { ...this.msg, payload: null };
    const next = isOnlyRecord && this.#invalidCount === 0 ? template : this.context.cloneMessage(template);
    next.payload = payload;
    this.send(next);
  }
}
