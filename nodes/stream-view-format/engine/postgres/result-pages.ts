import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import { Condition } from '../../../lib/async/condition';
import type { PostgresColumn } from '../../postgres/types';
import { SPOOL_DIRECTORY } from '../../catalog/paths';
import type { Warning } from '../../protocol';
import { createResultTooLargeError, MAX_RESULT_BYTES } from '../output';

export interface ResultPage {
  columns: PostgresColumn[];
  /** Consecutive DataRow messages. */
  rows: Buffer;
  rowCount: number;
  /** Set on the last page only. */
  warnings?: Warning[];
}

/**
 * Yields the pages that `produce` adds, and then throws its error if it has one. The producer never waits for the
 * reader: pages that pile up go to a file, so a slow client holds neither memory nor one of the query slots.
 */
export async function* spoolPages(
  produce: (addPage: (page: ResultPage) => Promise<void>) => Promise<void>,
): AsyncGenerator<ResultPage> {
  const path = resolve(SPOOL_DIRECTORY, `result-${randomUUID()}`);
  const pageLoaders: (() => Promise<ResultPage>)[] = [];
  const changed = new Condition();
  let file: FileHandle | undefined;
  let totalBytes = 0;
  let fileBytes = 0;
  let isFinished = false;

  const spillPage = async ({ rows, ...metadata }: ResultPage): Promise<() => Promise<ResultPage>> => {
    const handle = (file ??= await open(path, 'ax+', 0o600));
    const { length } = rows;
    const position = fileBytes;
    fileBytes += length;
    await handle.appendFile(rows);
    return createPageLoader(handle, position, length, metadata);
  };
  const producing = produce(async (page) => {
    if ((totalBytes += page.rows.length) > MAX_RESULT_BYTES)
      throw createResultTooLargeError(MAX_RESULT_BYTES);
    pageLoaders.push(pageLoaders.length === 0 ? async () => page : await spillPage(page));
    changed.notifyAll();
  });
  const settled = Promise.allSettled([producing]).then(() => {
    isFinished = true;
    changed.notifyAll();
  });

  try {
    for (;;) {
      const loadPage = pageLoaders.shift();
      if (loadPage) yield await loadPage();
      else if (isFinished) return await producing;
      else await changed.wait();
    }
  } finally {
    await settled;
    if (file) await file.close().finally(() => rm(path, { force: true }));
  }
}

/** A separate function, so that the closure does not retain the page's bytes. */
function createPageLoader(
  file: FileHandle,
  position: number,
  length: number,
  metadata: Omit<ResultPage, 'rows'>,
): () => Promise<ResultPage> {
  return async () => ({
    ...metadata,
    rows: (await file.read(Buffer.alloc(length), 0, length, position)).buffer,
  });
}
