import { GatewayError } from '../../lib/errors';
import { parseJson } from '../../lib/json/parse';
import { writeJson } from '../../lib/json/write';
import type { PagingSettings } from '../options';
import { parsePath } from '../path/parse';
import { selectAll } from '../path/evaluate';
import type { HttpResponse } from '../request/transport';
import type { PageContent } from '../rows/decoder';
import { getNextLink } from './link-header';

/** Identifies a page. Checkpoints store it. */
export interface Position {
  /** The page number, or for other paging types the page count from 1. */
  page: number;
  offset?: number;
  /** As JSON text, which preserves its type and its digits. */
  cursor?: string;
  url?: string;
}

export type UrlResolver = (text: string, base: URL) => URL;

/** Computes positions for one paging type. */
export interface Pager {
  readonly first: Position;
  /** Returns the position of the following page, or undefined at the last page. */
  getNext(position: Position, content: PageContent, response: HttpResponse): Position | undefined;
  /** Only for `page` and `offset`: returns the position `pageCount` pages of `size` items later. */
  advance?(position: Position, pageCount: number, size: number): Position | undefined;
  /** Only for the other types: returns the next cursor or URL in the response. */
  getPointer?(response: HttpResponse, document: unknown): unknown;
}

export function getPositionVariables({ page, offset, cursor }: Position): Record<string, unknown> {
  return { page, offset, cursor: cursor === undefined ? undefined : parseJson(cursor) };
}

/** `initialCursor` is the value of `paging.field` in the configured request. */
export function createPager(
  paging: PagingSettings | undefined,
  initialCursor: unknown,
  resolveUrl: UrlResolver,
): Pager {
  if (!paging) return { first: { page: 1 }, getNext: () => undefined };
  const { type, start, batchSize = 0 } = paging;
  const firstPage = type === 'page' ? Number(start ?? 1) : 1;
  // In SeaTunnel 0 means unknown, so it is a page number only if `start` is 0.
  const lastPage = paging.lastPage === 0 && firstPage > 0 ? undefined : paging.lastPage;
  if (lastPage !== undefined && lastPage < firstPage)
    throw new GatewayError(
      'invalid_option',
      `Option "paging": lastPage ${lastPage} is less than the first page number, ${firstPage}.`,
    );
  const isLastPage = ({ page }: Position, size: number): boolean =>
    lastPage === undefined ? size < batchSize : page >= lastPage;

  if (type === 'page' || type === 'offset') {
    const advance = ({ page, offset }: Position, pageCount: number, size: number): Position | undefined => {
      if (page + pageCount > (lastPage ?? Infinity)) return undefined;
      if (offset === undefined) return { page: page + pageCount };
      return size === 0 ? undefined : { page: page + pageCount, offset: offset + pageCount * size };
    };
    return {
      first: type === 'page' ? { page: firstPage } : { page: 1, offset: Number(start ?? 0) },
      getNext: (position, { size }) =>
        isLastPage(position, size) || (size === 0 && lastPage === undefined)
          ? undefined
          : advance(position, 1, size),
      advance,
    };
  }

  const getPointer = type === 'link' ? getNextLink : createPointerGetter(paging.cursorPath ?? '');
  const initial = type === 'cursor' ? (start ?? initialCursor) : undefined;
  return {
    first: initial === undefined ? { page: 1 } : { page: 1, cursor: writeJson(initial) },
    getPointer,
    getNext(position, { size, document }, response) {
      const value = isLastPage(position, size) ? undefined : getPointer(response, document);
      if (value === undefined || value === null || value === '' || value === false) return undefined;
      const page = position.page + 1;
      if (type === 'cursor') return { page, cursor: writeJson(value) };
      if (typeof value !== 'string')
        throw new GatewayError('invalid_input', `the value at cursorPath ${paging.cursorPath} is not a URL`);
      return { page, url: resolveUrl(value, response.url).href };
    },
  };
}

export function createPointerGetter(
  cursorPath: string,
): (response: HttpResponse, document: unknown) => unknown {
  const header = /^header:(.*)/i.exec(cursorPath)?.[1]?.trim().toLowerCase();
  if (header !== undefined) return (response) => response.getHeader(header);
  const path = parsePath(cursorPath);
  return (_response, document) => selectAll(path, document).at(-1);
}
