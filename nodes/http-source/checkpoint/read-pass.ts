import { isDeepStrictEqual } from 'node:util';
import { getOwn, isRecord } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { getPropertyPath } from '../../lib/json/property-path';
import type { Position } from '../paging/pager';
import type { GroupProgress } from './group-progress';
import { compareKeys, type SortOrder } from './sort-order';
import type { RunResult, Watermark } from './state';
import type { Candidate } from './watermark';

/** What one page delivered, by destination group. */
export type PageResult = RunResult[];

/** One read of the API for destination groups that have the same `resumeUrl`, from the lowest of their watermarks. */
export class ReadPass {
  /** Where an interrupted run stopped, or else the URL that the last complete run saved. */
  readonly startPosition: Position | undefined;
  /** The checkpoint value to send to the API. */
  readonly since: unknown;
  /** Whether any record had the incremental field. */
  hasSeenField = false;
  readonly #sinceJson: string;
  readonly #isResumed: boolean;
  readonly #destinations: string[];
  readonly #recipientsByGroups = new Map<string, string[]>();

  constructor(
    private readonly groups: GroupProgress[],
    resumeUrl: string | undefined,
    private readonly order: SortOrder | undefined,
  ) {
    this.#destinations = groups.flatMap(({ destinations }) => destinations);
    const lowerBound =
      order &&
      findLowest(
        groups.map(({ filter }) => filter?.lowerBound),
        order,
      );
    this.since = lowerBound && parseJson(lowerBound.value);
    this.#sinceJson = lowerBound?.value ?? 'null';
    const [position, ...others] = groups.map((group) => group.findResumePoint(this.#sinceJson)?.position);
    this.#isResumed = position !== undefined && others.every((other) => isDeepStrictEqual(other, position));
    if (this.#isResumed) this.startPosition = position;
    else {
      for (const { state } of groups) delete state.resume;
      if (resumeUrl !== undefined) this.startPosition = { page: 1, url: resumeUrl };
    }
  }

  /**
   * The destinations that have not received this record; the same array for the same destinations.
   * `row` is undefined if the schema rejects the record. Throws for an ambiguous date.
   */
  selectRecipients(record: unknown, row: unknown): string[] | undefined {
    const { groups, order } = this;
    const value = order && getFieldValue(record, order.field);
    const sortValue = order && (getFieldValue(row, order.field) ?? value);
    const key = sortValue === undefined ? undefined : order?.getKey(sortValue);
    const candidate: Candidate = { record, row, value: value ?? sortValue, sortValue, key };
    if (key) this.hasSeenField = true;
    if (groups.length === 1) return groups[0]?.accept(candidate) ? this.#destinations : undefined;
    const isAccepted = groups.map((group) => group.accept(candidate));
    if (!isAccepted.includes(true)) return undefined;
    return this.#recipientsByGroups.getOrInsertComputed(isAccepted.join(), () =>
      groups.flatMap(({ destinations }, index) => (isAccepted[index] ? destinations : [])),
    );
  }

  /** Call before the selected rows are sent. */
  flush(): void {
    for (const { filter } of this.groups) filter?.flush();
  }

  /** Call after a page's last record. */
  takePageResult(): PageResult {
    return this.groups.map((group) => group.takeResult());
  }

  /** Call in page order, as each page is delivered. After the last page, `next` is undefined and `resumeUrl` applies. */
  addPage(result: PageResult, next: Position | undefined, resumeUrl: string | undefined): void {
    for (const [index, group] of this.groups.entries())
      group.addPage(result[index]!, next && { position: next, since: this.#sinceJson }, resumeUrl);
  }

  /** Makes the next run start before `startPosition`. */
  discardStartPosition(): void {
    for (const { state } of this.groups) delete state[this.#isResumed ? 'resume' : 'resumeUrl'];
  }
}

/** Undefined, which means from the start, is the lowest. */
function findLowest(bounds: (Watermark | undefined)[], order: SortOrder): Watermark | undefined {
  return bounds.reduce(
    (a, b) => a && b && (compareKeys(order.getKey(a.sortValue), order.getKey(b.sortValue)) <= 0 ? a : b),
  );
}

/** `field` is a property name, or else a dotted path. */
function getFieldValue(record: unknown, field: string): unknown {
  const value = isRecord(record) ? getOwn(record, field) : undefined;
  return value ?? getPropertyPath(record, field.replace(/^\$\./, '').split('.')) ?? undefined;
}
