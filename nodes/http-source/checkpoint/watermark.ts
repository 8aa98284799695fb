import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { writeJson } from '../../lib/json/write';
import { toText } from '../request/placeholders';
import { createLenientConverter, type RowSchema } from '../rows/row-schema';
import { compareCandidates, compareKeys, type SortKey, type SortOrder } from './sort-order';
import type { DeliveryState, RunResult, Watermark } from './state';

/** A record of a page, with its value of the incremental field. */
export interface Candidate {
  record: unknown;
  /** Undefined if the schema rejects the record. */
  row: unknown;
  /** As the API wrote it. */
  value: unknown;
  /** After conversion to the column's type. */
  sortValue: unknown;
  /** Undefined if the record has no such field. */
  key: SortKey | undefined;
}

/** Identifies a row in a checkpoint. A rejected record has no row, and is identified by itself. */
export function digestRow(record: unknown, row: unknown): string {
  return digestText(row === undefined ? `rejected ${writeJson(record)}` : writeJson(row));
}

function digestText(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, 16);
}

export function createEmptyResult(): RunResult {
  return { watermark: undefined, outliers: [], rejectedCount: 0 };
}

/** The higher watermark; for equal ones, `target` with the digests of `other` appended in place. */
export function mergeWatermarks(
  target: Watermark | undefined,
  other: Watermark | undefined,
  order: SortOrder,
): Watermark | undefined {
  if (!target || !other) return target ?? other;
  const comparison = compareCandidates(order.getKey(target.sortValue), order.getKey(other.sortValue));
  if (comparison === 0) for (const rowDigest of other.rowDigests) target.rowDigests.push(rowDigest);
  return comparison >= 0 ? target : other;
}

/** A multiset, because two rows may be identical. */
class DigestCounts {
  readonly #counts = new Map<string, number>();

  constructor(digests: string[]) {
    for (const digest of digests) this.#counts.set(digest, (this.#counts.get(digest) ?? 0) + 1);
  }

  /** Removes one occurrence, and returns whether there was one. */
  take(digest: string): boolean {
    const count = this.#counts.get(digest) ?? 0;
    if (count > 0) this.#counts.set(digest, count - 1);
    return count > 0;
  }
}

/** Selects the rows of one run that a destination group has not received, and finds the highest value among them. */
export class WatermarkFilter {
  /** The value from which the API must return rows. */
  readonly lowerBound: Watermark | undefined;
  readonly #watermarkKey: SortKey | undefined;
  readonly #boundaryRows: DigestCounts;
  readonly #outliers: DigestCounts | undefined;
  /** Defined if the schema has changed since the stored digests were computed. */
  readonly #toPreviousRow: ((record: unknown) => unknown) | undefined;
  readonly #wasRejected: ((candidate: Candidate) => boolean) | undefined;
  /** The candidates with the highest value since the last `flush`. */
  #highest: Candidate[] = [];
  #result = createEmptyResult();

  constructor(
    state: DeliveryState,
    initial: Watermark | undefined,
    schema: RowSchema,
    isReplay: boolean,
    private readonly order: SortOrder,
  ) {
    const watermark = state.watermark ?? initial;
    this.#watermarkKey = watermark && order.getKey(watermark.sortValue);
    this.#boundaryRows = new DigestCounts(watermark?.rowDigests ?? []);
    if (state.outliers.length > 0)
      this.#outliers = new DigestCounts(state.outliers.map(({ rowDigest }) => rowDigest));
    if (state.schema && !isDeepStrictEqual(state.schema, schema))
      this.#toPreviousRow = createLenientConverter(state.schema);
    this.lowerBound = isReplay ? (state.rejections?.since ?? initial) : watermark;
    if (isReplay) this.#wasRejected = this.#createRejectionTest(state);
  }

  /** Whether no earlier run has delivered the record, or reported it under the same schema. */
  accept(candidate: Candidate): boolean {
    if (this.#register(candidate)) return true;
    if (!this.#toPreviousRow) return false;
    const { record, row, key, sortValue } = candidate;
    const deliveredDigest = digestText(`delivered ${writeJson(record)}`);
    if (this.#outliers?.take(deliveredDigest)) return false;
    if (this.#wasRejected?.(candidate)) return true;
    // Below the watermark, `Rejections.earlierSchemas` shows that a row which this schema rejects was delivered.
    if (row === undefined && !(key && this.#watermarkKey && compareKeys(key, this.#watermarkKey) < 0))
      this.#result.outliers.push({ sortValue: key && toText(sortValue), rowDigest: deliveredDigest });
    return false;
  }

  /** Computes the digests of the accepted rows. Call it before they are sent, since a later node may modify them. */
  flush(): void {
    const [first] = this.#highest;
    if (!first) return;
    const rowDigests = this.#highest.splice(0).map(({ record, row }) => digestRow(record, row));
    const watermark = { value: writeJson(first.value), sortValue: toText(first.sortValue), rowDigests };
    this.#result.watermark = mergeWatermarks(this.#result.watermark, watermark, this.order);
  }

  /** Returns what was accepted since the last call. */
  takeResult(): RunResult {
    this.flush();
    const result = this.#result;
    this.#result = createEmptyResult();
    return result;
  }

  /** Adds the candidate to the run's result, and returns whether no earlier run has seen it. */
  #register(candidate: Candidate): boolean {
    const { key, record, row } = candidate;
    // Nothing shows that a row without the field is old.
    if (!key && row !== undefined) return true;
    const comparison = key && this.#watermarkKey ? compareKeys(key, this.#watermarkKey) : 1;
    if (comparison < 0) return false;

    const isOutlier = !key || (row === undefined && key.kind === 'text') || this.order.isFuture(key);
    if (comparison !== 0 && !isOutlier && !this.#outliers) {
      this.#addHighest(candidate, key);
      return true;
    }
    const rowDigest = digestRow(record, row);
    const storedDigest = this.#toPreviousRow ? digestRow(record, this.#toPreviousRow(record)) : rowDigest;
    const wasAtBoundary = comparison === 0 && this.#boundaryRows.take(storedDigest);
    const wasOutlier = !wasAtBoundary && (this.#outliers?.take(storedDigest) ?? false);
    const isStored = rowDigest === storedDigest && (wasAtBoundary || (wasOutlier && isOutlier));
    if (!isStored && isOutlier)
      this.#result.outliers.push({ sortValue: key && toText(candidate.sortValue), rowDigest });
    else if (!isStored && key) this.#addHighest(candidate, key);
    return !wasAtBoundary && !wasOutlier;
  }

  #addHighest(candidate: Candidate, key: SortKey): void {
    const highestKey = this.#highest[0]?.key;
    const comparison = highestKey ? compareCandidates(key, highestKey) : 1;
    if (comparison > 0) this.#highest = [candidate];
    else if (comparison === 0) this.#highest.push(candidate);
  }

  /** A record that was read before is undelivered if every schema that saw it rejected it. */
  #createRejectionTest({ rejections }: DeliveryState): (candidate: Candidate) => boolean {
    const lowerKey = this.lowerBound && this.order.getKey(this.lowerBound.sortValue);
    const earlierSchemas = (rejections?.earlierSchemas ?? []).map(({ schema, until }) => ({
      toRow: createLenientConverter(schema),
      untilKey: this.order.getKey(until),
    }));
    return ({ record, key }) =>
      !(key && lowerKey && compareKeys(key, lowerKey) < 0) &&
      this.#toPreviousRow?.(record) === undefined &&
      earlierSchemas.every(
        ({ toRow, untilKey }) => (key && compareKeys(key, untilKey) >= 0) || toRow(record) === undefined,
      );
  }
}
