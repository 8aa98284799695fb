import { isRecord } from '../../lib/json/objects';
import { writeJson } from '../../lib/json/write';
import type { Page, PageReader } from '../page-reader';
import { hasRowPath } from '../rows/records';
import { getContentRange, isPartialResponse } from './content-range';
import { type PageProbe, getPageFingerprint } from './probe';
import { isSelfReferencing, ScrollTracker } from './scroll';
import { findMissingRows, listNextPagePointers, hasEmptyRowList, getHasMoreFlag } from './hints';

/** Some APIs return a new cursor indefinitely, and others have empty pages between full ones. */
const MAX_EMPTY_PAGES = 25;
const EMPTY_PAGES_WARNING = `The read ended after ${MAX_EMPTY_PAGES} consecutive empty pages, although each named a next page.`;
/** Limits the warnings of a node that polls or has many runs. */
const WARNING_INTERVAL_MS = 60_000;
const PROBE_PAGE_DISTANCE = 1_000_000;

/** Checks that one run's pagination neither loops nor ends early. */
export class PaginationValidator {
  readonly #visitedPointers = new Set<string>();
  readonly #scroll: ScrollTracker;
  #lastCursor: string | undefined;
  #emptyPageCount = 0;
  #hasSeenList = false;
  #lastFingerprint: string | undefined;
  #hasProbed = false;

  constructor(
    private readonly reader: PageReader,
    private readonly probe: PageProbe,
    private readonly warn: (text: string) => void,
  ) {
    this.#scroll = new ScrollTracker(reader);
  }

  /** Throws if the page's rows are invalid. Resolves with an error if they are valid but the read cannot continue. */
  async validatePage(page: Page): Promise<Error | undefined> {
    const { settings, pager } = this.reader;
    if (!settings.paging) {
      if (page.response.status !== 206) this.#warnOfMissingRows(page);
      return this.#checkPartialResponse(page);
    }
    if (this.#hasSeenList && page.isList === false)
      throw this.reader.createPageError(page, 'the response has no list of rows, unlike the previous pages');
    this.#hasSeenList ||= page.isList === true;
    // Without a row path each response is one row, so an empty list inside it marks the end.
    if (
      (pager.advance || isSelfReferencing(page)) &&
      !settings.paging.lastPage &&
      !hasRowPath(settings) &&
      hasEmptyRowList(page.document)
    )
      page.next = undefined;
    if (pager.advance) await this.#assertPositionHonored(page);
    else this.#assertCursorHonored(page);
    const scrollError = pager.advance ? undefined : this.#scroll.inspectPage(page);
    if (scrollError) return scrollError;
    const reason =
      this.#checkBatchSize(page) ?? (pager.advance ? this.#checkEmptyPage(page) : this.#checkPointer(page));
    return reason === undefined
      ? this.#checkPartialResponse(page)
      : this.reader.createPageError(page, reason);
  }

  #warnOfMissingRows(page: Page): void {
    const now = performance.now();
    const missingRows = now - this.reader.lastWarningTime >= WARNING_INTERVAL_MS && findMissingRows(page);
    if (!missingRows) return;
    this.reader.lastWarningTime = now;
    const { rowCount, totalRowCount } = missingRows;
    const counts = totalRowCount
      ? `${rowCount} of ${totalRowCount} rows`
      : `${rowCount} rows, and says there are more`;
    this.warn(
      `The response has ${counts}. Set the option "paging" to read the rest; Preview can suggest it.`,
    );
  }

  /** Returns an error if the read would end at a 206 response, unless `lastPage` or a `Range` header set that end. */
  #checkPartialResponse(page: Page): Error | undefined {
    const { next, request, response, size } = page;
    const { paging } = this.reader.settings;
    if (next || !isPartialResponse(response)) return undefined;
    if (
      paging
        ? paging.lastPage || size === 0 || getContentRange(response)?.total === undefined
        : request.headers.range
    )
      return undefined;
    const remedy = paging ? 'check the paging options' : 'set paging to read the rest';
    const range = response.getHeader('content-range') ?? 'none';
    return this.reader.createPageError(page, `the response is partial (Content-Range: ${range}); ${remedy}`);
  }

  /** Throws if the API ignores `paging.field`. Two equal pages may be valid, so a distant page is compared too. */
  async #assertPositionHonored(page: Page): Promise<void> {
    const { reader } = this;
    const { type, field = type, lastPage, maxPages } = reader.settings.paging ?? {};
    if (lastPage || maxPages || this.#hasProbed || !page.next) return;
    const previousFingerprint = this.#lastFingerprint;
    const fingerprint = getPageFingerprint(page);
    this.#lastFingerprint = fingerprint;
    const distantPosition =
      fingerprint === previousFingerprint &&
      reader.pager.advance?.(page.position, PROBE_PAGE_DISTANCE, page.size);
    if (!distantPosition) return;
    this.#hasProbed = true;
    if (
      (await this.probe.readPage(distantPosition).then(getPageFingerprint, () => undefined)) !== fingerprint
    )
      return;
    const remedy = 'check paging.field and contentField, or set paging.lastPage';
    throw reader.createPageError(
      page,
      `the API returns the same rows for every value of "${field}"; ${remedy}`,
    );
  }

  /** Throws if a new cursor returns the previous page again. */
  #assertCursorHonored(page: Page): void {
    const { pager, settings } = this.reader;
    if (settings.paging?.type !== 'cursor') return;
    const previousFingerprint = this.#lastCursor === page.position.cursor ? undefined : this.#lastFingerprint;
    this.#lastCursor = page.position.cursor;
    this.#lastFingerprint = writeJson([
      getPageFingerprint(page),
      pager.getPointer?.(page.response, page.document),
    ]);
    if (page.size === 0 || this.#lastFingerprint !== previousFingerprint) return;
    const { field = 'cursor' } = settings.paging;
    throw this.reader.createPageError(
      page,
      `the API returns the same page for every value of "${field}"; check paging.field`,
    );
  }

  /** A response that counts as one row would be mistaken for a page shorter than `batchSize`. */
  #checkBatchSize({ next, size, isList, records: [firstRecord] }: Page): string | undefined {
    const { paging, format, multiLines } = this.reader.settings;
    const { lastPage, batchSize = 0 } = paging ?? {};
    if (next || lastPage || size !== 1 || batchSize <= 1) return undefined;
    if (format === 'text' && !multiLines)
      return 'a text response is one row, so paging.batchSize cannot detect the last page; remove that option';
    const hasFullList = (value: unknown): boolean =>
      Array.isArray(value)
        ? value.length >= batchSize
        : isRecord(value) && Object.values(value).some(hasFullList);
    if (isList !== false || !hasFullList(firstRecord)) return undefined;
    return 'the response counts as one row, fewer than paging.batchSize, but contains a full list; set contentField to that list';
  }

  /** For `page` and `offset`: continues past an empty page if a flag says that there are more rows. */
  #checkEmptyPage(page: Page): string | undefined {
    const { pager, settings } = this.reader;
    const isPrematurelyEmpty = page.size === 0 && !settings.paging?.lastPage && getHasMoreFlag(page) === true;
    this.#emptyPageCount = isPrematurelyEmpty ? this.#emptyPageCount + 1 : 0;
    if (!isPrematurelyEmpty) return undefined;
    const next = pager.advance?.(page.position, 1, 0);
    if (!next) return 'the response says there is more, but has no rows to advance the offset by';
    if (this.#emptyPageCount >= MAX_EMPTY_PAGES)
      return `${MAX_EMPTY_PAGES} consecutive pages are empty although a flag says there is more; set paging.lastPage to read past them`;
    page.next = next;
    return undefined;
  }

  #checkPointer(page: Page): string | undefined {
    const { position, next, size, document, response } = page;
    const { lastPage, batchSize, cursorPath = 'the Link header' } = this.reader.settings.paging ?? {};
    if (!next) {
      if (size === 0 || (lastPage ? position.page >= lastPage : size < (batchSize ?? 0))) return undefined;
      if (getHasMoreFlag(page) === true)
        return `the response says there is more, but ${cursorPath} names no new page`;
      const otherPointer =
        position.page === 1 && getHasMoreFlag(page) !== false && listNextPagePointers(page)[0];
      if (!otherPointer || this.reader.pager.getPointer?.(response, document) !== undefined) return undefined;
      return `${cursorPath} names no next page, but ${otherPointer.cursorPath ?? 'the Link header'} does`;
    }
    if (isSelfReferencing(page))
      return size > 0
        ? undefined
        : 'the response says there is more, but is empty and names itself as the next page';
    this.#visitedPointers.add(position.cursor ?? position.url ?? page.request.url.href);
    if (this.#visitedPointers.has(next.cursor ?? next.url ?? ''))
      return `pagination loop detected: the next cursor or URL from ${cursorPath} was already requested in this run`;
    this.#emptyPageCount = size === 0 ? this.#emptyPageCount + 1 : 0;
    if (this.#emptyPageCount >= MAX_EMPTY_PAGES && !lastPage && getHasMoreFlag(page) !== true) {
      this.warn(EMPTY_PAGES_WARNING);
      page.next = undefined;
    }
    return undefined;
  }
}
