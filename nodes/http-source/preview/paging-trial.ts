import { toError } from '../../lib/errors';
import { getOwn, isRecord } from '../../lib/json/objects';
import { writeJson } from '../../lib/json/write';
import type { PagingCandidate } from './result';
import type { Page } from '../page-reader';
import { findMissingRows } from '../paging/hints';
import { getPageItems, getResponseStatus } from '../paging/probe';

/** Starts a read with `paging`, exactly as a run would. */
export type PagedRead = (paging: PagingCandidate) => AsyncIterable<Page>;

/** The pages that a trial read, and why it rejects the settings if it does. */
interface TrialResult {
  pages: Page[];
  error?: Error;
  /** True if the API ignores or rejects `paging.field`, so that another `start` cannot help. */
  isFieldUnsupported?: boolean;
}

const TRIAL_PAGE_COUNT = 3;
/** No further candidate is tried after this time. */
const SEARCH_TIMEOUT_MS = 30_000;

/** Returns the first of `candidates` that passes its trial, with the pages that it read. Rejects on status 429. */
export async function findWorkingPaging(
  candidates: PagingCandidate[],
  firstPage: Page,
  read: PagedRead,
): Promise<{ paging: PagingCandidate; pages: Page[] } | undefined> {
  const deadline = performance.now() + SEARCH_TIMEOUT_MS;
  const unsupportedFields = new Set<string>();
  for (const paging of candidates) {
    const fieldId = `${paging.type} ${paging.field} ${paging.cursorPath}`;
    if (performance.now() > deadline) break;
    if (unsupportedFields.has(fieldId)) continue;
    const { pages, error, isFieldUnsupported } = await tryPaging(paging, firstPage, read);
    if (!error && pages.length > 1) return { paging, pages };
    if (getResponseStatus(error) === 429) throw error;
    if (isFieldUnsupported) unsupportedFields.add(fieldId);
  }
  return undefined;
}

/**
 * Reads the first pages with `paging`. The first must have the rows of `firstPage`, unless the pasted request
 * asked for a later page. The others must have different rows, and as many as the API announced.
 */
export async function tryPaging(
  paging: PagingCandidate,
  firstPage: Page,
  read: PagedRead,
): Promise<TrialResult> {
  const pages: Page[] = [];
  const seenKeys = new Set<string>();
  let getRowKey: (row: unknown) => string = writeJson;
  try {
    for await (const page of read({ ...paging, maxPages: TRIAL_PAGE_COUNT })) {
      if (pages.length === 0) {
        const stableKey = createStableRowKey(getPageItems(firstPage), getPageItems(page));
        if (
          !stableKey &&
          (page.size === 0 || !firstPage.request.url.searchParams.has(paging.field ?? paging.type))
        )
          return { pages, error: new Error('the first page has other rows than the request without paging') };
        getRowKey = stableKey ?? getRowKey;
      }
      const keys = getPageItems(page).map((row) => getRowKey(row));
      const repeatedCount = keys.filter((key) => seenKeys.has(key)).length;
      const hasUniqueRows =
        seenKeys.size === pages.reduce((sum, previous) => sum + getPageItems(previous).length, 0);
      if (repeatedCount > 0 && (hasUniqueRows || repeatedCount === keys.length)) {
        const error = new Error(
          `page ${page.position.page} repeats ${repeatedCount} rows of an earlier page`,
        );
        // An API that counts from 1 may return its first page for 0 too.
        return { pages, error, isFieldUnsupported: repeatedCount === keys.length && paging.start !== '0' };
      }
      for (const key of keys) seenKeys.add(key);
      if (pages.push(page) === TRIAL_PAGE_COUNT) break;
    }
  } catch (error) {
    return { pages, error: toError(error), isFieldUnsupported: pages.length === 0 && paging.start !== '0' };
  }
  const endsEarly =
    pages.length > 1 && pages.slice(1).every(({ size }) => size === 0) && findMissingRows(pages[0]!);
  return endsEarly
    ? { pages, error: new Error('the first page announces more rows, but the next is empty') }
    : { pages };
}

/**
 * If `left` and `right` are the same rows fetched twice, returns a function that identifies a row by the
 * properties that did not change in between, as live readings do.
 */
function createStableRowKey(left: unknown[], right: unknown[]): ((row: unknown) => string) | undefined {
  const isSame = (getKey: (row: unknown) => string): boolean =>
    left.length === right.length && left.every((row, index) => getKey(row) === getKey(right[index]));
  const createKey = (names: string[]) => (row: unknown) =>
    writeJson(names.map((name) => (isRecord(row) ? getOwn(row, name) : null) ?? null));
  if (isSame(writeJson)) return writeJson;
  const stableNames = Object.keys(isRecord(left[0]) ? left[0] : {}).filter((name) =>
    isSame(createKey([name])),
  );
  const getKey = createKey(stableNames);
  return stableNames.length > 0 && new Set(left.map(getKey)).size === left.length ? getKey : undefined;
}
