import { setMaxListeners } from 'node:events';
import { GatewayError } from '../../lib/errors';
import type { FetchedPage, Page, PageReader, RunInput } from '../page-reader';
import { LastPageDetector } from './last-page-detector';
import type { Position } from './pager';
import { PageProbe } from './probe';
import { isSelfReferencing } from './scroll';
import { PaginationValidator } from './pagination-validator';

const DEFAULT_MAX_PAGES = 100_000;

/** Queues pending requests in page order. All but the first are speculative and may be cancelled. */
class PagePrefetcher {
  readonly #queue: { position: Position; result: Promise<FetchedPage> }[] = [];
  #abortController: AbortController | undefined;

  constructor(
    private readonly reader: PageReader,
    private readonly input: RunInput,
  ) {}

  /** Requests `next` and the following pages of `size` items, until `maxPending` are queued. */
  prefetch(next: Position, maxPending: number, size: number): void {
    if (this.#queue[0] && this.#queue[0].position.offset !== next.offset) this.cancel();
    if (!this.#abortController) setMaxListeners(0, (this.#abortController = new AbortController()).signal);
    while (this.#queue.length < maxPending) {
      const last = this.#queue.at(-1)?.position;
      const position = last ? this.reader.pager.advance?.(last, 1, size) : next;
      if (!position) return;
      const result = this.reader.fetchPage(position, this.input, this.#abortController.signal);
      // A rejection is handled when the page is dequeued.
      result.catch(() => {});
      this.#queue.push({ position, result });
    }
  }

  dequeue(): Promise<FetchedPage> | undefined {
    return this.#queue.shift()?.result;
  }

  cancel(reason?: unknown): void {
    this.#abortController?.abort(reason);
    this.#abortController = undefined;
    this.#queue.length = 0;
  }
}

/** Yields a run's pages in order, prefetching later ones. A yielded page's `next` is the position to resume from. */
export async function* readPages(
  reader: PageReader,
  from: Position,
  input: RunInput,
  signal: AbortSignal,
  warn: (text: string) => void,
): AsyncGenerator<Page> {
  const { parallelism, paging } = reader.settings;
  const maxPages = paging?.maxPages ?? DEFAULT_MAX_PAGES;
  const prefetcher = new PagePrefetcher(reader, input);
  const probe = new PageProbe(reader, input, signal);
  const validator = new PaginationValidator(reader, probe, warn);
  const lastPageDetector = new LastPageDetector(reader, probe);
  const cancel = (): void => prefetcher.cancel(signal.reason);
  signal.throwIfAborted();
  signal.addEventListener('abort', cancel);
  try {
    // Without `lastPage`, speculative requests wait until the first page shows that there are more.
    prefetcher.prefetch(from, paging?.lastPage ? Math.min(parallelism, maxPages) : 1, paging?.batchSize ?? 0);
    for (
      let pageCount = 1, result = prefetcher.dequeue();
      result;
      pageCount++, result = prefetcher.dequeue()
    ) {
      const page = await result
        .then((fetchedPage) => reader.decodePage(fetchedPage))
        .catch((error: unknown) => lastPageDetector.toEmptyLastPage(error));
      const isScroll = isSelfReferencing(page);
      // The server stores a scroll's position, and has moved it past pages that the interrupted run did not store.
      if (isScroll && pageCount === 1 && from.page > reader.pager.first.page)
        return yield* readPages(reader, reader.pager.first, input, signal, warn);
      const pagingError = (await lastPageDetector.inspectPage(page)) ?? (await validator.validatePage(page));
      signal.throwIfAborted();
      if (page.next && !pagingError)
        prefetcher.prefetch(page.next, Math.min(parallelism, maxPages - pageCount), page.size);
      else prefetcher.cancel();
      yield {
        ...page,
        next: page.next && isScroll ? reader.pager.first : page.next,
        isNextInvalid: pagingError !== undefined,
      };
      signal.throwIfAborted();
      if (pagingError) throw pagingError;
      if (page.next && pageCount >= maxPages) {
        const message = `The read stopped at maxPages (${maxPages}) before the API's last page; raise maxPages to read the rest.`;
        throw new GatewayError('too_many_pages', message);
      }
    }
  } finally {
    signal.removeEventListener('abort', cancel);
    prefetcher.cancel();
  }
}
