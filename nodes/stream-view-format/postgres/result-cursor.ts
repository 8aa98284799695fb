import type { ResultPage } from '../engine/postgres/result-pages';
import { encodeDiagnostic } from './backend-messages';
import type { Connection } from './connection';
import { PostgresError } from './errors';
import type { PostgresColumn } from './types';

/** Starts a query. Its pages end early once `signal` is aborted. */
export type PageSource = (signal: AbortSignal) => AsyncGenerator<ResultPage>;

/** A position in a query's result. The query starts on first use, and one page of it is held at a time. */
export class ResultCursor {
  readonly #abortController = new AbortController();
  readonly #pages: AsyncGenerator<ResultPage>;
  #page: ResultPage | undefined;

  constructor(startQuery: PageSource) {
    this.#pages = startQuery(this.#abortController.signal);
  }

  async getColumns(): Promise<PostgresColumn[]> {
    return (this.#page ??= await this.#fetchPage()).columns;
  }

  /** Sends up to `maxRows` rows, and after the last row the query's warnings. */
  async sendRows(
    connection: Connection,
    maxRows: number,
  ): Promise<{ rowCount: number; isComplete: boolean }> {
    for (let rowCount = 0; ; this.#page = await this.#fetchPage()) {
      const page = (this.#page ??= await this.#fetchPage());
      const count = Math.min(page.rowCount, maxRows - rowCount);
      const end = count === page.rowCount ? page.rows.length : findRowOffset(page.rows, count);
      connection.send(page.rows.subarray(0, end));
      page.rows = page.rows.subarray(end);
      page.rowCount -= count;
      rowCount += count;
      await connection.flushIfFull();
      if (page.warnings && page.rowCount === 0) {
        for (const { message } of page.warnings.splice(0))
          connection.send(encodeDiagnostic('WARNING', 'warning', message));
        return { rowCount, isComplete: true };
      }
      if (rowCount === maxRows) return { rowCount, isComplete: false };
    }
  }

  /** Stops the query. A pending or later call that needs another page throws. */
  close(): void {
    this.#abortController.abort();
    this.#pages.return(undefined).catch(() => {});
  }

  async #fetchPage(): Promise<ResultPage> {
    const { done, value } = await this.#pages.next();
    if (done) throw new PostgresError('queryCanceled', 'The query was canceled.');
    return value;
  }
}

/** `rows` is a sequence of DataRow messages, each a tag byte and a length that counts itself. */
function findRowOffset(rows: Buffer, rowIndex: number): number {
  let offset = 0;
  for (let index = 0; index < rowIndex; index++) offset += 1 + rows.readUInt32BE(offset + 1);
  return offset;
}
