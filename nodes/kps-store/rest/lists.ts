import { hash } from 'node:crypto';
import { formatCsvLine } from '../../lib/csv/write';
import { GatewayError } from '../../lib/errors';
import type { RequestContext } from '../../lib/http/request-context';
import { MAX_PAGE_ROWS } from '../limits';
import type { Page } from '../query/find-page';
import { createCsvFormatter, createProjection } from '../query/projection';
import type { Store } from '../store/store';
import { type Iteration, releaseIteration, resumeIteration, startIteration } from './iterations';
import { parseListParameters, parsePageSize } from './list-parameters';

export const JSON_LINES = 'application/x-ndjson';
const CSV = 'text/csv; charset=utf-8';

const DEFAULT_ROWS = 100;
/** The largest `Range`, and the number of matches that are counted for `Content-Range`. */
const MAX_RANGE_ROWS = 1000;

export async function listObjects(store: Store, context: RequestContext): Promise<void> {
  const { type } = store;
  const { query, isFiltered, fields, isCsv, escapeFormulas } = parseListParameters(type, context.query);
  const cursor = context.query.get('cursor') || undefined;
  const range = parseRangeHeader(context);
  const hasLimit = context.query.has('limit');
  const columns = fields ?? type.fields.map(({ name }) => name);
  const formatRow = isCsv
    ? createCsvFormatter(type, columns, escapeFormulas)
    : fields && createProjection(type, fields);
  // A spreadsheet cannot follow cursors, so a CSV request that asks for no page gets every match.
  if (isCsv && !hasLimit && !range && !cursor)
    return streamCsv(
      context,
      formatCsvLine(columns),
      store.iteratePages(query, { limit: MAX_PAGE_ROWS, formatRow }),
    );

  const limit = hasLimit || !range ? getLimit(context) : range.size;
  const skip = range?.start ?? 0;
  // Only Axway's form of search counts its matches.
  const shouldCount = isFiltered && !cursor && (range !== undefined || (query.text !== '' && !hasLimit));
  const page = await store.findPage(query, {
    cursor,
    skip,
    limit,
    maxCount: shouldCount ? MAX_RANGE_ROWS : 0,
    formatRow,
  });
  if (!cursor) {
    const total =
      page.total ?? (isFiltered ? '*' : (await store.connection.waitUntilOpen()).metadata.current.rowCount);
    const span = page.rows.length === 0 ? '*' : `${skip}-${skip + page.rows.length - 1}`;
    context.headers['Content-Range'] = `items ${span}/${total}`;
  }
  sendPage(context, page, isCsv ? formatCsvLine(columns) : undefined);
}

export async function iterateObjects(
  store: Store,
  context: RequestContext,
  alias: string,
  isStart: boolean,
): Promise<void> {
  const limit = parsePageSize(context.getParam('size'), 'batch size');
  const caller = identifyCaller(context, alias);
  const cursor = context.query.get('cursor');
  let iteration: Iteration | undefined;
  if (cursor) releaseIteration(caller, cursor);
  else if (!isStart) iteration = resumeIteration(caller);
  else if (context.req.method !== 'HEAD') iteration = startIteration(caller);

  const page = await store.findPage({}, { cursor: cursor || iteration?.cursor, limit });
  if (iteration && context.req.method !== 'HEAD') {
    iteration.isFinished = page.rows.length === 0;
    iteration.cursor = page.cursor ?? iteration.cursor;
  }
  context.headers['Cache-Control'] = 'no-store';
  sendPage(context, page);
}

export function getLimit(context: RequestContext): number {
  return parsePageSize(context.query.get('limit') ?? String(DEFAULT_ROWS), 'limit');
}

/** With `csvHeader`, the rows are CSV lines. */
export function sendPage(
  context: RequestContext,
  { rows, cursor, hasMore }: Pick<Page, 'rows' | 'cursor' | 'hasMore'>,
  csvHeader?: string,
): void {
  if (hasMore && cursor) context.headers['X-Next-Cursor'] = cursor;
  if (csvHeader !== undefined) context.send(200, csvHeader + rows.join(''), CSV);
  else if (context.getHeader('accept') === JSON_LINES)
    context.send(200, [...rows, ''].join('\n'), JSON_LINES);
  else context.send(200, `[${rows.join(',')}]`);
}

async function streamCsv(
  context: RequestContext,
  header: string,
  pages: AsyncGenerator<Page>,
): Promise<void> {
  // The first page is read before the status is sent, so that a rejected query gets its error response.
  const first = (await pages.next()).value as Page;
  async function* generateChunks(): AsyncGenerator<string> {
    yield header + first.rows.join('');
    for await (const { rows } of pages) yield rows.join('');
  }
  await context.sendStream(200, generateChunks(), CSV);
}

/** Returns a digest of all that distinguishes one client's requests from another's. */
function identifyCaller(context: RequestContext, alias: string): string {
  const headers = ['authorization', 'x-auth-token', 'x-forwarded-for', 'user-agent'].map((name) =>
    context.getHeader(name),
  );
  const token = context.query.get('access_token');
  return hash('sha1', JSON.stringify([alias, context.req.socket.remoteAddress, token, ...headers]));
}

function parseRangeHeader(context: RequestContext): { start: number; size: number } | undefined {
  const header = context.getHeader('range');
  if (header === undefined || !/^items\b/i.test(header)) return undefined;
  const match = /^items\s*=\s*(\d{1,15})-(\d*)$/i.exec(header);
  const start = Number(match?.[1]);
  const end = Number(match?.[2] || Infinity);
  if (!(end >= start))
    throw new GatewayError('invalid_input', `The Range must be like items=0-99, not "${header}".`);
  return { start, size: Math.min(end - start + 1, MAX_RANGE_ROWS) };
}
