import attempt from 'lodash/attempt';
import isEqual from 'lodash/isEqual';
import uniqWith from 'lodash/uniqWith';
import { isRecord } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import type { PagingCandidate } from './result';
import type { Page } from '../page-reader';
import { listNextPagePointers, listResponseFields, type NextPagePointer } from '../paging/hints';

/** The request parameters that APIs commonly use, most frequent first. */
const COUNTER_PARAMETERS = [
  ['page', 'page'],
  ['offset', 'offset'],
  ['page', '_page'],
  ['offset', 'skip'],
  ['offset', 'start'],
  ['page', 'pageNumber'],
  ['page', 'page[number]'],
  ['page', 'page_number'],
  ['page', 'pageIndex'],
  ['offset', '$offset'],
  ['offset', '$skip'],
  ['offset', 'from'],
  ['offset', 'resultOffset'],
  ['offset', 'startIndex'],
  ['page', 'pageNo'],
  ['page', 'p'],
] as const;
const CURSOR_PARAMETERS = ['cursor', 'after', 'pageToken', 'page_token', 'start_cursor', 'pagination_token'];
const LAST_ID_PARAMETERS = ['starting_after', 'after', 'after_id', 'since_id'];

const PAGE_KEY = /^(?:_|current_?)?page(?:[-_[]?(?:no|num|number|index)\]?)?$/i;
const OFFSET_KEY = /^(?:[$_]|page\[|result)?(?:offset|skip|from|start(?:[-_]?(?:at|index))?)\]?$/i;
const CURSOR_KEY = /cursor|token$|after$/i;
/** Less certain than the names that `listNextPagePointers` accepts, which is safe because each candidate is tried. */
const POSSIBLE_CURSOR_KEY =
  /(?:cursor|token|after|scroll_?id|continue|continuation|bookmark|marker|offset)$/i;

interface NamedValue {
  key: string;
  value: unknown;
}

/**
 * Lists the `paging` options that may fit the API that returned `page`, most likely first. `rowPath` is the
 * JSONPath of the page's rows. Unless `isExhaustive`, only `page` and `offset` are guessed.
 */
export function listPagingCandidates(page: Page, rowPath: string, isExhaustive: boolean): PagingCandidate[] {
  const requestFields = listRequestFields(page);
  const responseFields = listResponseFields(page.document);
  const possibleCursors = responseFields
    .filter(({ key, value }) => POSSIBLE_CURSOR_KEY.test(key) && value && value !== true)
    .map(({ path, key, value }): NextPagePointer => ({ type: 'cursor', cursorPath: path, key, value }));
  const pointers = [...listNextPagePointers(page), ...possibleCursors];
  const requestCursors = requestFields.map(({ key }) => key).filter((key) => CURSOR_KEY.test(key));

  const fromPointer = ({ type, cursorPath, key = '' }: NextPagePointer): PagingCandidate[] => {
    if (type !== 'cursor') return [{ type, cursorPath }];
    const fields = [...requestCursors, toCursorParameter(key), key, ...CURSOR_PARAMETERS];
    return fields.filter(Boolean).map((field) => ({ type, field, cursorPath }));
  };
  // The response to `page=1` cannot show whether there is a page 0, so 0 is tried first then.
  const fromCounter = (type: 'page' | 'offset', field: string): PagingCandidate[] => {
    const isInRequest = requestFields.some(({ key }) => key === field);
    const starts = type === 'offset' ? [undefined, '1'] : isInRequest ? ['0', undefined] : [undefined, '0'];
    return starts.map((start) => ({ type, field, start }));
  };
  const fromFields = (fields: NamedValue[], type: 'page' | 'offset'): PagingCandidate[] =>
    fields
      .filter(({ key, value }) => (type === 'page' ? PAGE_KEY : OFFSET_KEY).test(key) && isCounter(value))
      .flatMap(({ key }) => fromCounter(type, key));
  const lastRow = page.records.at(-1);
  const lastIdParameters = isExhaustive && isRecord(lastRow) && 'id' in lastRow ? LAST_ID_PARAMETERS : [];

  // A numeric pointer such as `"next": 2` is more often a page number or an offset than a cursor.
  const isPosition = ({ key = '', value }: NextPagePointer): boolean =>
    isCounter(value) && !CURSOR_KEY.test(key);
  const candidates = [
    ...pointers.filter((pointer) => !isPosition(pointer)).flatMap(fromPointer),
    ...fromFields(requestFields, 'page'),
    ...fromFields(requestFields, 'offset'),
    ...fromFields(responseFields, 'page'),
    ...fromFields(responseFields, 'offset'),
    ...COUNTER_PARAMETERS.slice(0, 2).flatMap(([type, field]) => fromCounter(type, field)),
    ...lastIdParameters.map((field): PagingCandidate => ({
      type: 'cursor',
      field,
      cursorPath: `${rowPath}[-1].id`,
    })),
    ...(isExhaustive ? COUNTER_PARAMETERS : []).flatMap(([type, field]) => fromCounter(type, field)),
    ...pointers.filter(isPosition).flatMap(fromPointer),
  ];
  return uniqWith(candidates, isEqual);
}

/** Returns the request's query parameters, and the scalars of its body if that is JSON. */
function listRequestFields({ request }: Page): NamedValue[] {
  const parameters = [...request.url.searchParams].map(([key, value]) => ({ key, value }));
  return [...parameters, ...listResponseFields(attempt(parseJson, request.body ?? 'null'))];
}

function isCounter(value: unknown): boolean {
  return /^\d{1,9}$/.test(String(value));
}

/** Maps `nextPageToken` to `pageToken`, `next_cursor` to `cursor`, and `_scroll_id` to `scroll_id`. */
function toCursorParameter(key: string): string {
  return key.replace(/^(?:next|end)?[_-]?/i, '').replace(/^./, (first) => first.toLowerCase());
}
