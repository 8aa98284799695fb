import { hash } from 'node:crypto';
import { writeJson } from '../../lib/json/write';
import type { Page, PageReader } from '../page-reader';
import { getPageItems, getPageFingerprint } from './probe';
import { getHasMoreFlag } from './hints';

/** True if the page names its own cursor or URL as the next one. */
export function isSelfReferencing({ position, next, request, response }: Page): boolean {
  if (next?.url !== undefined) return next.url === request.url.href || next.url === response.url.href;
  return next?.cursor !== undefined && unquote(next.cursor) === unquote(position.cursor);
}

/**
 * Follows self-referencing pages for one run. Such a page is either the last one, or part of a scroll: the server
 * stores the position, and returns new rows for the same token. Only another request tells which.
 */
export class ScrollTracker {
  readonly #digests = new Set<string>();
  #firstFingerprint: string | undefined;
  #isScroll = false;
  #wasResent = false;

  constructor(private readonly reader: PageReader) {}

  /** Call with each page. Ends the read at an empty or repeated page. Returns an error if a page may have been lost. */
  inspectPage(page: Page): Error | undefined {
    const firstFingerprint = (this.#firstFingerprint ??= getPageFingerprint(page));
    const isContinued = isSelfReferencing(page);
    if (!isContinued && this.#digests.size === 0) return undefined;
    const digest = hash('sha256', writeJson(getPageItems(page)), 'base64');
    const hasWrapped = this.#isScroll && firstFingerprint === getPageFingerprint(page);
    const isRepeated = page.size > 0 && (hasWrapped || this.#digests.has(digest));
    if (isRepeated && getHasMoreFlag(page) === true)
      throw this.reader.createPageError(page, 'the response says there is more, but repeats an earlier page');
    if (isRepeated) Object.assign(page, { records: [], size: 0, next: undefined });
    this.#isScroll ||= page.size > 0 && this.#digests.size > 0;
    if (isContinued && page.size === 0 && !getHasMoreFlag(page)) page.next = undefined;
    this.#digests.add(digest);
    this.#wasResent ||= page.response.wasResent === true;
    if (!this.#isScroll || !this.#wasResent) return undefined;
    return this.reader.createPageError(
      page,
      'a request with a scroll token was retried after its response was lost, so a page may be missing',
    );
  }
}

/** A cursor is JSON text, and an API may return the number 5 for the string "5". */
function unquote(cursor: string | undefined): string | undefined {
  return cursor?.replace(/^"(.*)"$/s, '$1');
}
