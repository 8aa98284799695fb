import { TimeSlicer } from '../../lib/async/time-slicer';
import { GatewayError } from '../../lib/errors';
import { MAX_PAGE_BYTES, MAX_UNINDEXED_ROWS } from '../limits';
import { MAX_SCAN_BYTES } from '../storage/storage';
import type { Candidate } from './access-path';
import { createConditionPredicate, createTextPredicate, type Predicate } from './conditions';
import { comparePositions, formatCursor, getPosition, type Position } from './order';
import { createIndexRequiredError, type Plan, planQuery, type Query, type QueryTarget } from './plan';

export interface PageRequest {
  /** The `cursor` of the previous page. */
  cursor?: string | undefined;
  skip?: number;
  limit: number;
  /** The page ends once its rows have this length. */
  maxBytes?: number;
  /** Continue counting matches up to this number. */
  maxCount?: number;
  /** Creates a row of the page from its plaintext JSON and its stored value. */
  formatRow?: ((text: string, stored: string) => string) | undefined;
}

export interface Page {
  rows: string[];
  byteCount: number;
  /** The position after the last row; undefined if there is none. */
  cursor: string | undefined;
  hasMore: boolean;
  /** The number of matches after the request's cursor, if all were counted. */
  total: number | undefined;
}

interface Match {
  position: Position;
  text: string;
  stored: string;
}

/** The number of rows in the first request to a database server. It grows while the rows prove to be small. */
const MIN_FETCH_ROWS = 16;
const MAX_FETCH_ROWS = 128;
const SORT_STEP_ROWS = 5000;

export async function findPage(target: QueryTarget, query: Query, request: PageRequest): Promise<Page> {
  const { skip = 0, limit, maxBytes = MAX_PAGE_BYTES, maxCount = 0, formatRow } = request;
  const neededCount = Math.max(skip + limit, maxCount) + 1;
  const plan = await planQuery(target, query, request.cursor, neededCount);
  const rows: string[] = [];
  let byteCount = 0;
  let matchCount = 0;
  let position: Position | undefined;
  const createPage = (total: number | undefined): Page => ({
    rows,
    byteCount,
    cursor: position && formatCursor(target.codec.type, { order: plan.order, position }),
    hasMore: matchCount > skip + rows.length,
    total,
  });

  for await (const matches of new PlanExecutor(target, query, plan, neededCount).findMatches()) {
    for (const match of matches) {
      if (++matchCount <= skip) continue;
      if (rows.length < limit && byteCount < maxBytes) {
        const row = formatRow ? formatRow(match.text, match.stored) : match.text;
        rows.push(row);
        byteCount += row.length;
        position = match.position;
      } else if (matchCount > maxCount) return createPage(undefined);
    }
  }
  return createPage(matchCount);
}

/** Reads, filters and sorts the candidates of a plan, without blocking the event loop. */
class PlanExecutor {
  readonly #predicates: Predicate[];
  readonly #timeSlicer = new TimeSlicer();
  #rejectedCount = 0;

  constructor(
    private readonly target: QueryTarget,
    { conditions = [], text }: Query,
    private readonly plan: Plan,
    private readonly neededCount: number,
  ) {
    const { type } = target.codec;
    this.#predicates = conditions.map((condition) => createConditionPredicate(type, condition));
    if (text) this.#predicates.push(createTextPredicate(type, text));
  }

  findMatches(): AsyncGenerator<Match[]> {
    const { presorted, candidates } = this.plan;
    if (presorted === 'fully') return this.#filter(candidates, true);
    return this.#filter(this.#sort(this.#filter(candidates, presorted === 'by-first-field')), true);
  }

  /** With `isOrdered`, skips a row that has moved since it was ordered. */
  async *#filter(batches: Plan['candidates'], isOrdered: boolean): AsyncGenerator<Match[]> {
    for await (const batch of batches) {
      for (let start = 0; start < batch.length;) {
        const candidates = await this.#readRows(batch, start);
        start += candidates.length;
        const matches = candidates
          .map((candidate) => this.#match(candidate, isOrdered))
          .filter((match) => match !== undefined);
        this.#rejectedCount += candidates.length - matches.length;
        this.#checkUnindexedRows(this.#rejectedCount);
        yield matches;
        if (this.#timeSlicer.shouldYield(candidates.length * MIN_FETCH_ROWS))
          await this.#timeSlicer.yieldToEventLoop();
      }
    }
  }

  /** Returns the next candidates from `start` with their stored values, up to about `MAX_SCAN_BYTES`. */
  async #readRows(batch: Candidate[], start: number): Promise<Candidate[]> {
    if (batch[start]?.stored !== undefined) return batch;
    const { storage, keys } = this.target;
    const candidates = batch.slice(
      start,
      start + Math.min(Math.max(this.neededCount, MIN_FETCH_ROWS), MAX_FETCH_ROWS),
    );
    let count = 0;
    for (let bytes = 0; count < candidates.length && bytes <= MAX_SCAN_BYTES;) {
      const { getSync } = storage;
      const rowKeys = candidates
        .slice(count, count + (getSync ? 1 : Math.max(MIN_FETCH_ROWS, count * 3)))
        .map(({ id }) => keys.rowPrefix + id);
      for (const stored of getSync ? rowKeys.map(getSync) : await storage.get(rowKeys)) {
        candidates[count] = { ...(candidates[count] as Candidate), stored };
        count++;
        bytes += stored?.length ?? 0;
      }
    }
    return candidates.slice(0, count);
  }

  #match({ id, stored, sortKeys }: Candidate, isOrdered: boolean): Match | undefined {
    const { codec } = this.target;
    const { order } = this.plan;
    const text = codec.decode(stored);
    if (stored === undefined || text === undefined) return undefined;
    if (this.#predicates.length === 0 && order.length === 0) return { position: [id], text, stored };
    if (this.#predicates.some(({ mayMatch }) => mayMatch?.(text) === false)) return undefined;
    const row = codec.type.parseRow(text);
    if (!this.#predicates.every((predicate) => predicate.matches(row))) return undefined;
    const position = getPosition(codec.type, order, id, row);
    const hasMoved =
      isOrdered && order.length > 0 && sortKeys?.some((sortKey, index) => sortKey !== position[index]);
    return hasMoved ? undefined : { position, text, stored };
  }

  /** Sorts positions only, so that memory does not depend on the size of the rows. They are then read again. */
  async *#sort(batches: AsyncIterable<Match[]>): AsyncGenerator<Candidate[]> {
    const { order, after, presorted } = this.plan;
    const compare = (a: Position, b: Position): number => comparePositions(order, a, b);
    const toCandidates = (positions: Position[]): Candidate[] =>
      positions
        .filter((position, index) => position.at(-1) !== positions[index - 1]?.at(-1))
        .map((position) => ({ id: position.at(-1) as string, sortKeys: position }));
    const buffer: Position[] = [];
    let sortedCount = 0;
    let passedCount = 0;
    for await (const matches of batches) {
      for (const { position } of matches) {
        if (!after || compare(position, after.position) > 0) buffer.push(position);
        else if (presorted === 'no') passedCount++;
      }
      this.#checkUnindexedRows(this.#rejectedCount + passedCount + buffer.length);
      if (buffer.length > MAX_UNINDEXED_ROWS) throw this.#createTooManyTiesError();
      const openSortKey = buffer.at(-1)?.[0];
      const hasCompleteGroup = presorted === 'by-first-field' && buffer[0]?.[0] !== openSortKey;
      // Merging a short run into a sorted array is linear, so sorting in steps keeps each step short.
      if (!hasCompleteGroup && buffer.length - sortedCount < SORT_STEP_ROWS) continue;
      buffer.sort(compare);
      if (hasCompleteGroup)
        yield toCandidates(
          buffer.splice(
            0,
            buffer.findIndex(([sortKey]) => sortKey === openSortKey),
          ),
        );
      sortedCount = buffer.length;
    }
    yield toCandidates(buffer.toSorted(compare));
  }

  #checkUnindexedRows(rowCount: number): void {
    const { unindexedName } = this.plan;
    if (unindexedName !== undefined && rowCount > MAX_UNINDEXED_ROWS)
      throw createIndexRequiredError(this.target.codec.type, unindexedName);
  }

  #createTooManyTiesError(): Error {
    const name = this.plan.order[0]?.name;
    return new GatewayError(
      'index_required',
      `Over ${MAX_UNINDEXED_ROWS} objects have the same "${name}", which is too many to sort by a further property; sort by "${name}" alone, or add a condition.`,
    );
  }
}
