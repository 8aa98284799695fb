import attempt from 'lodash/attempt';
import { type Fields, isRecord } from '../../lib/json/objects';
import type { Page } from '../page-reader';
import { appendPathKey } from '../path/steps';
import { getContentRange } from './content-range';
import { getNextLink } from './link-header';

/** A scalar in a response, outside its arrays. */
export interface ResponseField {
  path: string;
  key: string;
  /** The letters of the keys that lead to the field, in lower case, such as `linksnexthref`. */
  normalizedPath: string;
  value: unknown;
}

/** Where a response names its next page. `key` is the name of the cursor in the response. */
export interface NextPagePointer {
  type: 'link' | 'nextUrl' | 'cursor';
  cursorPath?: string;
  key?: string;
  value?: unknown;
}

/** The keys under which APIs commonly return their rows, and their links. */
export const ROW_LIST_KEY =
  /^(?:data|items|results?|records|rows|values?|entries|content|features|hits|elements|list|nodes|edges)$/i;
export const LINK_LIST_KEY = /^_?links?$/i;

const MAX_KEYS = 100;
const MAX_FIELD_DEPTH = 5;
const HAS_MORE_PATH = /(?:has(?:more|next)(?:pages?|items|results)?|exceededtransferlimit)$/;
const TOTAL_KEY =
  /^(?:total[-_]?(?:count|items|results|records|elements|entries|size)?|(?:@odata\.)?count|numberMatched|numFound|nbHits)$/i;
const TOTAL_HEADERS = [
  'x-total-count',
  'x-total',
  'x-wp-total',
  'fiware-total-count',
  'ngsild-results-count',
];
const TOTAL_PAGES_KEY = /^(?:(?:total|nb|num)?[-_]?pages|(?:total|last)[-_]?page|page[-_]?count)$/i;
const TOTAL_PAGES_HEADERS = ['x-total-pages', 'x-wp-totalpages'];
const CURSOR_HEADERS = ['X-Next-Cursor', 'X-Ms-Continuation'];

const fieldsByPage = new WeakMap<Page, ResponseField[]>();

/** Lists the scalars of `document`, except those below an object for which `isExcluded` returns true. */
export function listResponseFields(
  document: unknown,
  isExcluded?: (object: Fields) => boolean,
): ResponseField[] {
  const visit = (object: Fields, parentPath: string, prefix: string, depth: number): ResponseField[] =>
    Object.keys(object)
      .slice(0, MAX_KEYS)
      .flatMap((key) => {
        const value = object[key];
        const path = appendPathKey(parentPath, key);
        const normalizedPath = prefix + key.toLowerCase().replace(/[^a-z]/g, '');
        if (!isRecord(value)) return Array.isArray(value) ? [] : [{ path, key, normalizedPath, value }];
        return depth === MAX_FIELD_DEPTH || isExcluded?.(value)
          ? []
          : visit(value, path, normalizedPath, depth + 1);
      });
  return isRecord(document) ? visit(document, '$', '', 1) : [];
}

/** Lists the scalars that describe the page's rows, and not another list in the same response. */
function listPageFields(page: Page): ResponseField[] {
  return fieldsByPage.getOrInsertComputed(page, findPageFields);
}

function findPageFields({ document, size }: Page): ResponseField[] {
  const isOtherList = ([key, value]: [string, unknown]): boolean =>
    Array.isArray(value) && !LINK_LIST_KEY.test(key) && (ROW_LIST_KEY.test(key) || isRecord(value[0]));
  return listResponseFields(
    document,
    (object) =>
      Object.entries(object).some(isOtherList) && findArrays(object).every(({ length }) => length !== size),
  );
}

/** Returns the outermost arrays in `value`. */
export function findArrays(value: unknown): unknown[][] {
  return Array.isArray(value) ? [value] : isRecord(value) ? Object.values(value).flatMap(findArrays) : [];
}

/** Returns the value of a flag such as `has_more`, or undefined if the page has none. */
export function getHasMoreFlag(page: Page): boolean | undefined {
  const flags = listPageFields(page).filter(
    ({ normalizedPath, value }) => typeof value === 'boolean' && HAS_MORE_PATH.test(normalizedPath),
  );
  return flags.length > 0 ? flags.some(({ value }) => value) : undefined;
}

/** Returns what a flag, a pointer or a `next` field says about a following page, or undefined if there is none. */
export function hasNextPage(page: Page): boolean | undefined {
  const flag = getHasMoreFlag(page);
  if (flag !== undefined) return flag;
  const nextValues = listPageFields(page)
    .filter(({ normalizedPath }) => /next(?:page)?(?:url|link|number)?$/.test(normalizedPath))
    .map(({ value }) => value);
  if (nextValues.some(Boolean) || page.response.getHeader('x-next-page')) return true;
  if (listNextPagePointers(page).length > 0) return true;
  return nextValues.length > 0 ? false : undefined;
}

/** Returns the number of rows in all pages, if the page states it. */
export function getTotalRowCount(page: Page): number | undefined {
  return findHighestCount([
    getContentRange(page.response)?.total,
    ...TOTAL_HEADERS.map((name) => page.response.getHeader(name)),
    ...listPageFields(page)
      .filter(({ key, normalizedPath }) => TOTAL_KEY.test(key) || normalizedPath === 'hitstotalvalue')
      .map(({ value }) => value),
  ]);
}

/**
 * Compares the page's totals with the `pageCount` pages and `rowCount` rows read so far. Returns true if a total
 * is higher, false if one is exactly reached, and otherwise undefined.
 */
export function hasMoreByTotals(page: Page, pageCount: number, rowCount: number): boolean | undefined {
  const fields = listPageFields(page);
  const totalPageCount = findHighestCount([
    ...TOTAL_PAGES_HEADERS.map((name) => page.response.getHeader(name)),
    ...fields.filter(({ key }) => TOTAL_PAGES_KEY.test(key)).map(({ value }) => value),
  ]);
  const totalRowCount = getTotalRowCount(page);
  if ((totalPageCount ?? 0) > pageCount || (totalRowCount ?? 0) > rowCount) return true;
  // Elasticsearch caps its total, and marks it as a lower bound.
  const isLowerBound = fields.some(({ key, value }) => key === 'relation' && value === 'gte');
  return !isLowerBound && (totalPageCount === pageCount || totalRowCount === rowCount) ? false : undefined;
}

function findHighestCount(values: unknown[]): number | undefined {
  const counts = values.filter((value) => /^\d+$/.test(String(value))).map(Number);
  return counts.length > 0 ? Math.max(...counts) : undefined;
}

/** For a response that is read without paging: returns its row counts if it says that there are more rows. */
export function findMissingRows(
  page: Page,
): { rowCount: number; totalRowCount: number | undefined } | undefined {
  const lengths = page.isList === false ? findArrays(page.document).map(({ length }) => length) : [page.size];
  const rowCount = lengths.reduce((max, length) => Math.max(max, length), 0);
  if (rowCount === 0 || !(hasNextPage(page) ?? hasMoreByTotals(page, 1, rowCount))) return undefined;
  const totalRowCount = getTotalRowCount(page) ?? 0;
  return { rowCount, totalRowCount: totalRowCount > rowCount ? totalRowCount : undefined };
}

export function hasEmptyRowList(document: unknown): boolean {
  const lists = Object.entries(isRecord(document) ? document : {}).filter(
    ([key, value]) => ROW_LIST_KEY.test(key) && Array.isArray(value),
  );
  return lists.length > 0 && lists.every(([, list]) => (list as unknown[]).length === 0);
}

/** Lists the places where the page names its next page under a common name, most reliable first. */
export function listNextPagePointers(page: Page): NextPagePointer[] {
  const { document, response } = page;
  const pointers: NextPagePointer[] =
    typeof attempt(getNextLink, response) === 'string' ? [{ type: 'link' }] : [];
  const cursors: NextPagePointer[] = [];
  for (const { path: cursorPath, key, normalizedPath, value } of listPageFields(page)) {
    if (!value || value === true) continue;
    if (
      /next(?:page|records)?(?:url|uri|link|href)?$/.test(normalizedPath) &&
      typeof value === 'string' &&
      /^(?:https?:\/\/|[/?])/.test(value)
    )
      pointers.push({ type: 'nextUrl', cursorPath });
    else if (
      /(?:next(?:page)?|end|continuation)(?:cursor|token)$|(?:cursors?|next)(?:next|after)$|next$/.test(
        normalizedPath,
      )
    )
      cursors.push({ type: 'cursor', cursorPath, key, value });
  }
  for (const name of CURSOR_HEADERS) {
    if (response.getHeader(name.toLowerCase()))
      cursors.push({ type: 'cursor', cursorPath: `header:${name}` });
  }
  return [...pointers, ...listLinkObjectPointers(document), ...cursors];
}

/** Finds `"links": [{"rel": "next", "href": …}]`, as in OGC API Features, and FHIR's form of it. */
function listLinkObjectPointers(document: unknown): NextPagePointer[] {
  return Object.entries(isRecord(document) ? document : {}).flatMap(([key, links]): NextPagePointer[] => {
    if (!LINK_LIST_KEY.test(key) || !Array.isArray(links)) return [];
    const link = links.filter(isRecord).find(({ rel, relation }) => (rel ?? relation) === 'next');
    if (!link) return [];
    const filter = `[?(@.${'rel' in link ? 'rel' : 'relation'} == 'next')]`;
    return [{ type: 'nextUrl', cursorPath: `$.${key}${filter}.${'href' in link ? 'href' : 'url'}` }];
  });
}
