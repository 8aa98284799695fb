import { randomBytes } from 'node:crypto';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { RequestContext } from '../../lib/http/request-context';
import { MEGABYTE } from '../../lib/limits';
import type { Port } from '../port';
import { getTupleCount, type Snapshot, type Tuple } from '../window/partition';
import { type Layout, createLayout } from './layout';
import { parseQuery, type Query, type QueryOptions } from './query';

/** Responses up to these sizes are built synchronously and cached; larger ones are streamed. */
const MAX_BUFFERED_BYTES = 4 * MEGABYTE;
const MAX_BUFFERED_REWRITE_BYTES = MEGABYTE / 4;
const CHUNK_BYTES = MEGABYTE / 8;
const REWRITTEN_CHUNK_BYTES = MEGABYTE / 32;
const CACHE_BYTES = 16 * MEGABYTE;
/** The size of a cache entry without its body. */
const ENTRY_BYTES = 2048;

type Range = Pick<Snapshot, 'tuples' | 'startIndex' | 'endIndex'>;

interface CachedResponse {
  /** The latest window version at which this response was current. */
  validatedVersion: number;
  etag: string;
  totalCount: number;
  body: Buffer;
  layout: Layout;
  /** The result of `layout.rewrite` for each tuple, reused by the next response to the same URL. */
  rewritten: Map<Tuple, string> | undefined;
}

/** Serves `/tuples` for one port, from a cache while the window is unchanged. */
export class TuplesEndpoint {
  readonly #cache = new LRUCache<string, CachedResponse>({ maxSize: CACHE_BYTES });
  /** Prevents ETags from an earlier deploy from matching. */
  readonly #epoch = randomBytes(6).toString('base64url');

  constructor(
    private readonly port: Port,
    private readonly options: QueryOptions,
  ) {}

  /** `search` is the query string, without its question mark. */
  respond(context: RequestContext, search: string): void | Promise<void> {
    const { window, codec } = this.port;
    const cached = this.#cache.get(search);
    if (cached?.validatedVersion === window.version) return sendResponse(context, cached);

    const query = parseQuery(new URLSearchParams(search), this.port, this.options);
    const layout = createLayout(query, codec);
    const { id } = query.selection;
    const version = id === undefined ? window.version : (window.partitions.get(id)?.snapshot.version ?? 0);
    const etag = `W/"${this.#epoch}-${version}"`;
    const reusable = cached?.layout.cacheKey === layout.cacheKey ? cached : undefined;
    if (reusable?.etag === etag) {
      reusable.validatedVersion = window.version;
      return sendResponse(context, reusable);
    }

    const { ranges, totalCount, bytes } = selectPage(query, layout);
    if (bytes > (layout.rewrite ? MAX_BUFFERED_REWRITE_BYTES : MAX_BUFFERED_BYTES)) {
      if (applyCacheHeaders(context, etag, totalCount)) return context.send(304);
      return context.sendStream(
        200,
        context.req.method === 'HEAD' ? [] : streamBody(ranges, layout),
        layout.contentType,
      );
    }
    const response = {
      validatedVersion: window.version,
      etag,
      totalCount,
      layout,
      ...buildBody(ranges, layout, reusable?.rewritten),
    };
    const rewrittenBytes = response.rewritten ? 2 * bytes + response.body.length : 0;
    this.#cache.set(search, response, {
      size: response.body.length + rewrittenBytes + search.length + ENTRY_BYTES,
    });
    sendResponse(context, response);
  }
}

function sendResponse(context: RequestContext, { etag, totalCount, body, layout }: CachedResponse): void {
  if (applyCacheHeaders(context, etag, totalCount)) context.send(304);
  else context.send(200, body, layout.contentType);
}

/** Sets the caching headers, and returns whether the response should be 304. */
function applyCacheHeaders({ headers, req }: RequestContext, etag: string, totalCount: number): boolean {
  headers['Cache-Control'] = 'no-cache, no-store, must-revalidate';
  headers.ETag = etag;
  headers['X-Total-Count'] = totalCount;
  const ifNoneMatch = req.headers['if-none-match'];
  return (
    ifNoneMatch !== undefined &&
    req.method !== 'POST' &&
    (ifNoneMatch === '*' || ifNoneMatch.includes(etag.slice(2)))
  );
}

/** Applies `offset` and `limit`. `bytes` includes one byte per column; `totalCount` is the count before paging. */
function selectPage(
  { selection, offset, limit }: Query,
  { columnCount }: Layout,
): { ranges: Range[]; totalCount: number; bytes: number } {
  const ranges: Range[] = [];
  let totalCount = 0;
  let bytes = 0;
  for (const { snapshot } of selection.listPartitions()) {
    const { tuples } = snapshot;
    const startIndex = snapshot.startIndex + Math.max(0, offset - totalCount);
    const endIndex = Math.min(snapshot.endIndex, snapshot.startIndex + offset + limit - totalCount);
    totalCount += getTupleCount(snapshot);
    if (startIndex >= endIndex) continue;
    const isWholeSnapshot = endIndex - startIndex === getTupleCount(snapshot);
    ranges.push(isWholeSnapshot ? snapshot : { tuples, startIndex, endIndex });
    bytes += (endIndex - startIndex) * columnCount;
    if (isWholeSnapshot) bytes += snapshot.bytes;
    else
      for (let index = startIndex; index < endIndex && bytes <= MAX_BUFFERED_BYTES; index++)
        bytes += tuples[index]?.json.length ?? 0;
  }
  return { ranges, totalCount, bytes };
}

function buildBody(
  ranges: Range[],
  { prefix, separator, suffix, rewrite, transcode }: Layout,
  previous: CachedResponse['rewritten'],
): Pick<CachedResponse, 'body' | 'rewritten'> {
  if (transcode) {
    const jsonTuples = ranges.flatMap(({ tuples, startIndex, endIndex }) =>
      tuples.slice(startIndex, endIndex).map(({ json }) => json),
    );
    return { body: Buffer.from(prefix + transcode(jsonTuples)), rewritten: undefined };
  }
  const rewritten = rewrite && new Map<Tuple, string>();
  const texts: string[] = [];
  for (const { tuples, startIndex, endIndex } of ranges) {
    for (let index = startIndex; index < endIndex; index++) {
      const tuple = tuples[index] as Tuple;
      const text = rewrite ? (previous?.get(tuple) ?? rewrite(tuple.json)) : tuple.json;
      rewritten?.set(tuple, text);
      texts.push(text);
    }
  }
  return { body: Buffer.from(prefix + texts.join(separator) + suffix), rewritten };
}

/** Yields to the event loop after each chunk, because a fast client never causes backpressure. */
async function* streamBody(ranges: Range[], layout: Layout): AsyncGenerator<string> {
  const { prefix, separator, suffix, rewrite, transcode, columnCount } = layout;
  const maxBytes = rewrite && !transcode ? REWRITTEN_CHUNK_BYTES : CHUNK_BYTES;
  let leadingText = '';
  let jsonTuples: string[] = [];
  let bytes = 0;
  const formatChunk = (): string =>
    transcode?.(jsonTuples) ?? leadingText + (rewrite ? jsonTuples.map(rewrite) : jsonTuples).join(separator);
  yield prefix;
  for (const { tuples, startIndex, endIndex } of ranges) {
    for (let index = startIndex; index < endIndex; index++) {
      if (bytes >= maxBytes) {
        yield formatChunk();
        await yieldToEventLoop();
        leadingText = separator;
        jsonTuples = [];
        bytes = 0;
      }
      const { json } = tuples[index] as Tuple;
      jsonTuples.push(json);
      bytes += json.length + columnCount;
    }
  }
  yield formatChunk();
  yield suffix;
}
