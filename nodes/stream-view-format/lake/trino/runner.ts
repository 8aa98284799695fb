import { GatewayError } from '../../../lib/errors';
import { MEGABYTE } from '../../../lib/limits';
import type { Field } from '../../../lib/schema/types';
import { Semaphore } from '../../../lib/async/semaphore';
import type { QueryResult } from '../../engine/sql/results';
import type { Query, Warning } from '../../protocol';
import { VERSIONS_DIRECTORY } from '../paths';
import { type TrinoClient, TrinoError, type TrinoResponse } from './client';
import type { TrinoRegistry } from './registry';
import { createRejectionError, prepareStatement } from './statement';
import { createValueConverter } from './values';

const MAX_CONCURRENT_QUERIES = 8;
/** A result is buffered up to this size, so that its query can still be retried. */
const MAX_BUFFERED_LENGTH = 4 * MEGABYTE;
const MAX_ATTEMPTS = 5;
/** The names of Trino's errors when a file or a view is replaced during a query. */
const REPLACED_FILE_ERROR =
  /^(?:HIVE_(?:BAD_DATA|CANNOT_OPEN_SPLIT|CURSOR_ERROR|FILE_NOT_FOUND|FILESYSTEM_ERROR)|GENERIC_INTERNAL_ERROR)$/;

const LAKE_PATH_PREFIX = new RegExp(`\\w+:/.*?/(?=${VERSIONS_DIRECTORY}/)`, 'g');

interface IoPlan {
  inputTableColumnInfos: { table: { catalog: string; schemaTable: { schema: string } } }[];
}

interface StartedQuery {
  buffered: TrinoResponse[];
  remaining: AsyncGenerator<TrinoResponse>;
}

/** Runs untrusted SQL on Trino: read-only, on the namespace's own tables, and within the query timeout. */
export class TrinoRunner {
  readonly #semaphore = new Semaphore(MAX_CONCURRENT_QUERIES);

  constructor(
    private readonly client: TrinoClient,
    private readonly registry: TrinoRegistry,
    private readonly getTimeoutSeconds: () => number,
  ) {}

  async run(query: Query, consumeResult: (result: QueryResult) => Promise<void>): Promise<Warning[]> {
    const { sql, isQuery, identifiers } = prepareStatement(query.sql, query.params);
    const tables = this.registry.tables.filter(({ paths }) => identifiers.has(paths.table));
    const viewFields = tables.flatMap(({ columns }) => columns);
    await this.#semaphore.run(async () => {
      const timeoutSeconds = this.getTimeoutSeconds();
      const signal = AbortSignal.timeout(timeoutSeconds * 1000);
      try {
        if (isQuery) await this.#assertOwnTables(sql, signal);
        const started = await this.#startQuery(sql, signal);
        await consumeResult(toQueryResult(started, viewFields)).finally(() =>
          started.remaining.return(undefined),
        );
      } catch (error) {
        if (error === signal.reason)
          throw new GatewayError(
            'query_timeout',
            `The query took longer than ${timeoutSeconds} s (option queryTimeoutSeconds).`,
          );
        throw error instanceof TrinoError ? this.#toGatewayError(error) : error;
      }
    });
    return tables.flatMap(({ warnings }) => warnings);
  }

  /** The catalog's credentials may grant more than its callers should read, so Trino's plan is checked first. */
  async #assertOwnTables(sql: string, signal: AbortSignal): Promise<void> {
    const [[plan] = []] = await this.client
      .fetchRows(`EXPLAIN (TYPE IO, FORMAT JSON)\n${sql}`, signal)
      .catch(rethrowWithOriginalLine);
    const { catalog, filesSchema } = this.client;
    for (const { table } of (JSON.parse(String(plan)) as IoPlan).inputTableColumnInfos)
      if (table.catalog !== catalog || table.schemaTable.schema !== filesSchema)
        throw createRejectionError("On Trino, only this namespace's own tables can be read");
  }

  async #startQuery(sql: string, signal: AbortSignal): Promise<StartedQuery> {
    for (let attempt = 1; ; attempt++) {
      const buffered: TrinoResponse[] = [];
      const remaining = this.client.streamResponses(sql, signal);
      try {
        for (let bufferedLength = 0; bufferedLength < MAX_BUFFERED_LENGTH;) {
          const { done, value } = await remaining.next();
          if (done) break;
          buffered.push(value);
          if (value.data) bufferedLength += value.bodyLength;
        }
        return { buffered, remaining };
      } catch (error) {
        const isRetryable = error instanceof TrinoError && REPLACED_FILE_ERROR.test(error.errorName);
        if (attempt === MAX_ATTEMPTS || !isRetryable) throw error;
      }
    }
  }

  #toGatewayError({ message, errorName, errorType }: TrinoError): Error {
    // Callers must not learn the machines' paths.
    const safeMessage = `Trino: ${message.slice(0, 2000).replace(LAKE_PATH_PREFIX, '')}`;
    if (/^(?:TABLE|SCHEMA)_NOT_FOUND$/.test(errorName)) {
      this.registry.invalidate();
      return new GatewayError(
        'unknown_table',
        `${safeMessage}. A new view reaches Trino within lakeIntervalSeconds.`,
      );
    }
    if (errorType === 'USER_ERROR') return new GatewayError('invalid_sql', safeMessage);
    return errorName.includes('MEMORY')
      ? new GatewayError('query_out_of_memory', safeMessage)
      : new GatewayError('unavailable', safeMessage);
  }
}

/** Subtracts the `EXPLAIN` line from the line number in Trino's message. */
function rethrowWithOriginalLine(error: Error): never {
  error.message = error.message.replace(/^line (\d+)/, (_match, line: string) => `line ${Number(line) - 1}`);
  throw error;
}

/** Trino returns a table's column names in lower case; `viewFields` restores the view's spelling. */
function toQueryResult({ buffered, remaining }: StartedQuery, viewFields: Field[]): QueryResult {
  const columns = (buffered.find((response) => response.columns)?.columns ?? []).map((column) => ({
    ...column,
    field: viewFields.find(({ name }) => name.toLowerCase() === column.name.toLowerCase()),
  }));
  return {
    columns: columns.map(({ name, type, field }) => ({
      name: name === name.toLowerCase() ? (field?.name ?? name) : name,
      type: type.startsWith('row') || type.includes('(row') ? type : type.toUpperCase(),
    })),
    async *pages(isExact) {
      const converters = columns.map(({ typeSignature, field }) =>
        createValueConverter(typeSignature, field?.type, isExact),
      );
      for (const responses of [buffered, remaining])
        for await (const { data } of responses)
          if (data) yield data.map((row) => converters.map((convert, index) => convert(row[index])));
    },
  };
}
