import { deserialize } from 'node:v8';
import { GatewayError } from '../../lib/errors';
import type { Fields } from '../../lib/json/objects';
import type { Status } from '../../lib/status';
import { createNullRecord } from '../formats/names';
import type { ResolvedFormat } from '../formats/resolve';
import type { ParseResult } from '../formats/row-parser';
import type { OperationContext } from './context';

export function createRecordFactory(names: readonly string[]): (row: unknown[]) => Fields {
  const template = createNullRecord(names.map((name) => ({ name })));
  return (row) => {
    const record = { ...template };
    names.forEach((name, index) => (record[name] = row[index]));
    return record;
  };
}

export interface ParsedEvent {
  records: Fields[];
  error: string | null;
}

export function deserializeEvents({ columns }: ResolvedFormat, results: Uint8Array): ParsedEvent[] {
  const toRecord = createRecordFactory(columns.map(({ name }) => name));
  return (deserialize(results) as ParseResult[]).map(({ rows, error }) => ({
    records: rows.map(toRecord),
    error,
  }));
}

export function createInvalidEventError(reason: string, count = 1): Error {
  return new GatewayError(
    'invalid_event',
    count === 1 ? reason : `${count} events did not fit; the first: ${reason}`,
  );
}

/** Counts a node's events and invalid events, and shows the counts in its status. */
export class EventCounter {
  #eventCount = 0;
  #invalidCount = 0;
  #deletionCount = 0;
  #lastError = '';

  constructor(
    private readonly context: OperationContext,
    private readonly statusKey: string,
  ) {}

  add(events: number): void {
    this.#eventCount += events;
    this.context.setStatus(this.#getStatus);
  }

  /** Counts an NGSI deletion notice, which is not an event. */
  addDeletion(): void {
    this.#deletionCount++;
    this.context.setStatus(this.#getStatus);
  }

  addInvalid(reason: string): void {
    this.#invalidCount++;
    this.#lastError = reason;
    this.context.setStatus(this.#getStatus);
  }

  readonly #getStatus = (): Status => {
    let total = this.context.text(this.statusKey, { events: this.#eventCount });
    if (this.#deletionCount > 0)
      total += ` · ${this.context.text('status.deletions', { number: this.#deletionCount })}`;
    if (this.#invalidCount === 0) return { level: 'ok', text: total };
    const invalidText = this.context.text('status.unfit', {
      number: this.#invalidCount,
      reason: this.#lastError.slice(0, 80),
    });
    return { level: 'warning', text: `${total} · ${invalidText}` };
  };
}
