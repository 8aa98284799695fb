import { writeJson } from '../../lib/json/write';
import { type Page, PageError, type PageReader, type RunInput } from '../page-reader';
import { findArrays } from './hints';
import type { Position } from './pager';

/** Reads extra pages to test how an API behaves. Their rows are not emitted. */
export class PageProbe {
  constructor(
    private readonly reader: PageReader,
    private readonly input: RunInput,
    private readonly signal: AbortSignal,
  ) {}

  async readPage(position: Position): Promise<Page> {
    return this.reader.decodePage(await this.reader.fetchPage(position, this.input, this.signal));
  }

  /** Resolves with undefined if the response has one of `statuses`. */
  readPageUnlessStatus(statuses: number[], position: Position): Promise<Page | undefined> {
    return this.readPage(position).catch((error: unknown) => {
      if (!statuses.includes(getResponseStatus(error))) throw error;
      return undefined;
    });
  }
}

/** Returns the HTTP status of a `PageError`, or 0. */
export function getResponseStatus(error: unknown): number {
  return (error instanceof PageError && error.responseStatus) || 0;
}

/** Returns a cheap identifier of a page's content: its size and its first and last items. */
export function getPageFingerprint(page: Page): string {
  const items = getPageItems(page);
  return writeJson([page.size, items[0], items.at(-1)]);
}

/** Returns the page's items before any filter in the row path. */
export function getPageItems({ records, size, document }: Page): unknown[] {
  return records.length < size ? findArrays(document).flat() : records;
}
