import { getErrorMessage } from '../../lib/errors';
import type { Page } from '../page-reader';
import type { Settings } from '../options';
import { findMissingRows, getTotalRowCount, hasNextPage } from '../paging/hints';
import { listPagingCandidates } from './paging-candidates';
import { findWorkingPaging, type PagedRead, tryPaging } from './paging-trial';
import type { PagingNotice, Suggestion } from './result';

/** A response with more rows and no sign of paging is not fetched again for guesses. */
const MAX_GUESSED_PAGE_SIZE = 2000;

export interface PagingAnalysis {
  /** The pages that the configured or suggested `paging` read, or else only the first response. */
  pages: Page[];
  paging?: Suggestion['paging'];
  notice?: PagingNotice;
}

/** Tries the configured `paging`, or searches for one that works. */
export async function analyzePaging(
  firstPage: Page,
  settings: Settings,
  read: PagedRead,
): Promise<PagingAnalysis> {
  const { paging: configured, contentField = '$' } = settings;
  const rowCount = firstPage.size;
  if (rowCount === 0) return { pages: [firstPage] };
  if (configured) {
    const isStartGuessed =
      configured.type === 'page' && configured.start === undefined && !configured.lastPage;
    const zeroBased = await findWorkingPaging(
      isStartGuessed ? [{ ...configured, start: '0' }] : [],
      firstPage,
      read,
    );
    if (zeroBased) return zeroBased;
    const { pages, error } = await tryPaging(configured, firstPage, read);
    return {
      pages: pages.length > 0 ? pages : [firstPage],
      notice: error && { kind: 'failed', error: getErrorMessage(error) },
    };
  }

  const missingRows = findMissingRows(firstPage);
  if (hasNextPage(firstPage) === false) return { pages: [firstPage] };
  const isPossiblyPaged =
    getTotalRowCount(firstPage) !== rowCount && firstPage.isList === true && isCommonPageSize(rowCount);
  const isExhaustive = missingRows !== undefined || isPossiblyPaged;
  // Without a sign of paging, a POST is not repeated with guessed parameters.
  const canGuess =
    settings.method === 'GET' && firstPage.isList !== false && rowCount <= MAX_GUESSED_PAGE_SIZE;
  const candidates =
    missingRows || canGuess ? listPagingCandidates(firstPage, contentField, isExhaustive) : [];
  const working = await findWorkingPaging(candidates, firstPage, read);
  if (working) return working;
  if (!missingRows)
    return { pages: [firstPage], notice: isPossiblyPaged ? { kind: 'possible', rowCount } : undefined };
  return {
    pages: [firstPage],
    notice: { kind: missingRows.totalRowCount ? 'missingCounted' : 'missing', ...missingRows },
  };
}

function isCommonPageSize(rowCount: number): boolean {
  return rowCount % 10 === 0 || [5, 15, 25].includes(rowCount);
}
