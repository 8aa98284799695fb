import { toError } from '../../lib/errors';
import type { Page, PageReader } from '../page-reader';
import type { Request } from '../request/request-builder';
import type { Position } from './pager';
import { type PageProbe, getPageFingerprint, getResponseStatus } from './probe';
import { isSelfReferencing } from './scroll';
import { hasNextPage, hasMoreByTotals, getHasMoreFlag } from './hints';

const NOT_FOUND_STATUSES = [404, 416];
/** The additional statuses may also mean that the API limits its paging depth. */
const REJECTION_STATUSES = [...NOT_FOUND_STATUSES, 400, 410, 422];
/** Matches 0 and -1 as JSON text. They mark the end in some APIs, and are ordinary cursors in others. */
const TERMINAL_CURSOR = /^"?(?:0|-1)"?$/;

interface PreviousPage {
  request: Request;
  position: Position;
  next: Position;
  size: number;
  hasMore: boolean | undefined;
  /** Defined only if the page says it is the last, or is shorter than the page before it. */
  fingerprint: string | undefined;
}

/** Detects the last page from a flag, or from ambiguous signals: an error status, a repeated page, or a cursor of 0 or -1. */
export class LastPageDetector {
  #previous: PreviousPage | undefined;
  #itemCount = 0;

  constructor(
    private readonly reader: PageReader,
    private readonly probe: PageProbe,
  ) {}

  /** Call with each page. Clears `page.next` at the last page. Resolves with the error if a probe request fails. */
  async inspectPage(page: Page): Promise<Error | undefined> {
    if (getHasMoreFlag(page) === false) page.next = undefined;
    if (this.#repeatsLastPage(page)) Object.assign(page, { records: [], size: 0, next: undefined });
    if (this.reader.pager.advance) this.#recordPage(page);
    if (!page.next || isSelfReferencing(page) || !TERMINAL_CURSOR.test(page.next.cursor ?? ''))
      return undefined;
    try {
      if (await this.#isTerminalCursor(page, page.next)) page.next = undefined;
      return undefined;
    } catch (error) {
      return toError(error);
    }
  }

  /** Returns an empty page if `error` means that the requested page is past the end. Otherwise throws `error`. */
  async toEmptyLastPage(error: unknown): Promise<Page> {
    const previous = this.#previous;
    const status = getResponseStatus(error);
    if (!previous || !(await this.#wasLastPage(previous, status).catch(() => false))) throw error;
    const { request, next: position } = previous;
    const response = { url: request.url, status, getHeader: () => undefined, bytes: Buffer.alloc(0) };
    return { ...(await this.reader.decodePage({ position, request, response })), next: undefined };
  }

  /** Some APIs return their last page for any position past the end. */
  #repeatsLastPage(page: Page): boolean {
    const fingerprint = this.#previous?.fingerprint;
    return (
      fingerprint !== undefined &&
      !this.reader.settings.paging?.lastPage &&
      fingerprint === getPageFingerprint(page)
    );
  }

  #recordPage(page: Page): void {
    const { request, position, next, size } = page;
    const pageCount = position.page + Number(this.reader.pager.first.page === 0);
    // A resumed run assumes that the earlier pages were full.
    this.#itemCount = (position.offset ?? (this.#previous ? this.#itemCount : (pageCount - 1) * size)) + size;
    const hasNext = hasNextPage(page);
    const hasMore = hasNext ?? hasMoreByTotals(page, pageCount, this.#itemCount);
    const isShort = size < (this.#previous?.size ?? 0);
    // On the first page, a `count` may be the page size of an API that ignores `paging.field`.
    const mayBeLast = hasNext === false || (pageCount > 1 && (hasMore === undefined ? isShort : !hasMore));
    const fingerprint = mayBeLast ? getPageFingerprint(page) : undefined;
    this.#previous = next && { request, position, next, size, hasMore, fingerprint };
  }

  async #wasLastPage({ position, next, size, hasMore }: PreviousPage, status: number): Promise<boolean> {
    // With status 200 the response could not be decoded, as when an API omits an empty list of rows.
    if (hasMore !== undefined) return !hasMore && (status === 200 || REJECTION_STATUSES.includes(status));
    if (!NOT_FOUND_STATUSES.includes(status) || this.reader.settings.paging?.lastPage) return false;
    // Rules out an outage, in which the previous page fails too, and a gap, after which more pages follow.
    await this.probe.readPage(position);
    for (const laterPosition of [next, this.reader.pager.advance?.(next, 1, size) ?? next])
      if (await this.probe.readPageUnlessStatus(NOT_FOUND_STATUSES, laterPosition)) return false;
    return true;
  }

  /** A cursor is terminal if it is rejected, or leads to an empty page or to the first page. */
  async #isTerminalCursor(page: Page, next: Position): Promise<boolean> {
    const { first } = this.reader.pager;
    if (getHasMoreFlag(page)) return false;
    if (first.cursor?.replaceAll('"', '') === next.cursor?.replaceAll('"', '')) return true;
    const nextPage = await this.probe.readPageUnlessStatus(REJECTION_STATUSES, next);
    if (!nextPage || (nextPage.size === 0 && !nextPage.next)) return true;
    const firstPage = page.position.page === first.page ? page : await this.probe.readPage(first);
    const hasSameRows = nextPage.size > 0 && getPageFingerprint(nextPage) === getPageFingerprint(firstPage);
    return hasSameRows || (nextPage.next !== undefined && nextPage.next.cursor === firstPage.next?.cursor);
  }
}
