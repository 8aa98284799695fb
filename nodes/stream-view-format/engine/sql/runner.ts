import { addAbortListener } from 'node:events';
import type { DuckDBResult, DuckDBValue } from '@duckdb/node-api';
import { LRUCache } from 'lru-cache';
import { Semaphore } from '../../../lib/async/semaphore';
import { waitWithTimeout } from '../../../lib/async/timeout';
import { GatewayError } from '../../../lib/errors';
import { assertExploreEnabled, type Query, type Warning } from '../../protocol';
import { MAX_SQL_LENGTH } from '../../sql-text';
import type { Catalog, Stream, Table } from '../catalog';
import type { Connection } from '../database';
import { halt } from '../failures';
import { getRangeVariables } from '../view-sql';
import { type TableReference, validateStatement } from './guard';
import { readKeyedWarnings } from './keyed-copies';
import { splitChunk } from './pages';
import { bindParameters } from './parameters';
import { mayBeDamagedFile, toQueryError } from './query-errors';

const MAX_RUNNING_QUERIES = 4;
const MAX_ADMITTED_QUERIES = 128;
/** A query waits this many times its own timeout for its views to be built. */
const BUILD_TIMEOUT_FACTOR = 10;
/** A single function call cannot be interrupted; after this long the engine ends instead. */
const INTERRUPT_TIMEOUT_MS = 3000;

export interface Rows {
  result: DuckDBResult;
  /** Throws rather than end early. */
  pages: AsyncIterable<DuckDBValue[][]>;
}

export type Consumer = (rows: Rows) => Promise<void>;

/** What a query reads. */
interface QueryScope {
  tables: Table[];
  /** The last event of each stream that the query sees. It ends a batch. */
  lastSequences: Map<Stream, number>;
  /** The streams whose raw events it may read. */
  rawStreams: Set<Stream>;
}

/** Runs users' SQL: it validates a statement, waits for its views, takes a snapshot and applies the limits. */
export class QueryRunner {
  readonly #runningPermits = new Semaphore(MAX_RUNNING_QUERIES);
  /** The guard's result depends on the text alone, and dashboards repeat theirs. */
  readonly #referencesBySql = new LRUCache<string, TableReference[]>({ max: 200 });
  readonly #variablesByConnection = new WeakMap<Connection, Map<string, number>>();
  #admittedCount = 0;

  constructor(private readonly catalog: Catalog) {}

  /** Returns the tables that the statement reads. Throws unless it is one allowed SELECT. */
  async inspect(sql: string): Promise<TableReference[]> {
    assertExploreEnabled(this.catalog.settings);
    assertSqlLength(sql);
    // DuckDB would read only up to there.
    if (sql.includes('\0')) throw new GatewayError('invalid_sql', 'The statement contains a NUL character.');
    const cached = this.#referencesBySql.get(sql);
    if (cached) return cached;
    const [[tree] = []] = await this.catalog.database.read('SELECT json_serialize_sql($1::VARCHAR)', [sql]);
    const references = validateStatement(String(tree));
    this.#referencesBySql.set(sql, references);
    return references;
  }

  /** `keyed` are the tables under `kps.` that have been copied for this query. `signal` interrupts it. */
  run(query: Query, keyed: readonly string[], consume: Consumer, signal?: AbortSignal): Promise<Warning[]> {
    return this.admit(async () => {
      const references = await this.inspect(query.sql);
      const unknown = references.find(({ schema, name }) => schema === 'kps' && !keyed.includes(name));
      if (unknown)
        throw new GatewayError(
          'unknown_table',
          `There is no table kps.${unknown.name}; add its alias to "kpsTables" in the stream-catalog.`,
        );
      // SHOW TABLES names none.
      if (references.length === 0) await this.catalog.openViews();
      for (;;) {
        const scope = this.#createScope(references);
        await this.#waitForViews(scope);
        const warnings = await this.#runningPermits.run(() =>
          this.catalog.readers.track(
            this.#execute(scope, keyed, (connection) =>
              this.#runWithTimeout(connection, query, consume, signal),
            ),
          ),
        );
        if (warnings) return warnings;
      }
    });
  }

  /** Counts `task` among the queries that are running or waiting. */
  async admit<T>(task: () => Promise<T>): Promise<T> {
    if (this.#admittedCount >= MAX_ADMITTED_QUERIES)
      throw new GatewayError(
        'too_many_queries',
        `${MAX_ADMITTED_QUERIES} queries are running or waiting; try again.`,
      );
    this.#admittedCount++;
    try {
      return await task();
    } finally {
      this.#admittedCount--;
    }
  }

  #createScope(references: TableReference[]): QueryScope {
    const scope: QueryScope = { tables: [], lastSequences: new Map(), rawStreams: new Set() };
    for (const { schema, name } of references) {
      if (schema === 'kps') continue;
      const table = this.catalog.tables.get(name);
      if (!table) {
        const names = [...this.catalog.tables.keys()].slice(0, 20).join(', ') || 'none yet';
        throw new GatewayError('unknown_table', `There is no table ${name}. The tables are: ${names}.`);
      }
      if (!scope.tables.includes(table)) scope.tables.push(table);
      scope.lastSequences.set(table.stream, table.stream.lastSequence);
      if (schema === 'events' || table.view.isPassthrough) scope.rawStreams.add(table.stream);
    }
    return scope;
  }

  async #waitForViews({ tables, lastSequences }: QueryScope): Promise<void> {
    const built = Promise.all(tables.map(({ stream, view }) => view.catchUp(lastSequences.get(stream))));
    if (
      !(await waitWithTimeout(built, this.catalog.settings.queryTimeoutSeconds * BUILD_TIMEOUT_FACTOR * 1000))
    ) {
      const names = tables.map(({ view }) => view.definition.table).join(', ');
      throw new GatewayError('unavailable', `${names} is still being built; try again later.`);
    }
    await built;
  }

  /** Returns undefined, without calling `runStatement`, if one of the views has been replaced meanwhile. */
  async #execute(
    scope: QueryScope,
    keyed: readonly string[],
    runStatement: (connection: Connection) => Promise<void>,
  ): Promise<Warning[] | undefined> {
    const { database, schemaMutex } = this.catalog;
    const isCurrent = ({ stream, view }: Table): boolean =>
      view.isOpen && view.lastSequence >= scope.lastSequences.get(stream)!;
    if (!scope.tables.every(isCurrent)) return undefined;
    for (const { reader } of scope.rawStreams) await reader.loadIndex();
    const viewWarnings = await Promise.all(
      scope.tables.map(({ stream, view }) => view.getWarning(stream.firstLiveSequence)),
    );
    try {
      return await database.withConnection(async (connection) => {
        const hasSnapshot = await schemaMutex.run(
          () => scope.tables.every(isCurrent) && this.#beginSnapshot(connection, scope),
        );
        if (!hasSnapshot) return undefined;
        const warnings = [
          ...viewWarnings.filter((warning) => warning !== undefined),
          ...(await readKeyedWarnings(connection, keyed)),
        ];
        await runStatement(connection);
        await connection.run('ROLLBACK');
        return warnings;
      });
    } catch (error) {
      for (const { view } of mayBeDamagedFile(error) ? scope.tables : []) {
        if (await view.repair())
          throw new GatewayError(
            'unavailable',
            `A file of ${view.definition.table} was damaged. The view is being rebuilt from its events; try again.`,
          );
      }
      throw toQueryError(error);
    }
  }

  #beginSnapshot(connection: Connection, { lastSequences }: QueryScope): Promise<unknown> {
    const variables = this.#variablesByConnection.getOrInsertComputed(connection, () => new Map());
    const statements = ['BEGIN TRANSACTION READ ONLY'];
    for (const [{ id, firstLiveSequence }, lastSequence] of lastSequences) {
      const [first, last] = getRangeVariables(id);
      for (const [name, value] of [
        [first, firstLiveSequence],
        [last, lastSequence],
      ] as const) {
        if (variables.get(name) !== value) statements.unshift(`SET VARIABLE ${name} = ${value}`);
        variables.set(name, value);
      }
    }
    return connection.run(statements.join(';'));
  }

  async #runWithTimeout(
    connection: Connection,
    query: Query,
    consume: Consumer,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    signal?.throwIfAborted();
    const seconds = this.catalog.settings.queryTimeoutSeconds;
    const timeoutReason = `took longer than ${seconds} s (option queryTimeoutSeconds)`;
    const interruption = new AbortController();
    const running = streamRows(connection, query, consume, interruption.signal);
    const aborted = Promise.withResolvers<void>();
    using _listener = signal && addAbortListener(signal, () => aborted.resolve());
    if ((await waitWithTimeout(Promise.race([running, aborted.promise]), seconds * 1000)) && !signal?.aborted)
      return await running;
    interruption.abort();
    // An interrupt that comes between two calls is lost.
    const timer = setInterval(() => connection.interrupt(), 20);
    if (!(await waitWithTimeout(running, INTERRUPT_TIMEOUT_MS)))
      halt(signal?.aborted ? 'a cancelled query did not stop' : `a query ${timeoutReason}`);
    clearInterval(timer);
    signal?.throwIfAborted();
    throw new GatewayError('query_timeout', `The query ${timeoutReason}.`);
  }
}

export function assertSqlLength(sql: string): void {
  if (sql.length > MAX_SQL_LENGTH)
    throw new GatewayError('too_large', `A statement has at most ${MAX_SQL_LENGTH} characters.`);
}

async function streamRows(
  connection: Connection,
  query: Query,
  consume: Consumer,
  signal: AbortSignal,
): Promise<void> {
  const statement = await connection.prepare(query.sql);
  bindParameters(statement, query.params);
  const result = await statement.stream();
  let isDrained = false;

  async function* readPages(): AsyncGenerator<DuckDBValue[][]> {
    for await (const chunk of result) {
      for (const page of splitChunk(chunk)) {
        signal.throwIfAborted();
        yield page;
      }
    }
    isDrained = true;
  }

  try {
    await consume({ result, pages: readPages() });
  } finally {
    if (!isDrained) await discardResult(connection, result);
    statement.destroySync();
  }
}

/** A partly fetched result keeps its memory, even after its connection is closed. */
async function discardResult(connection: Connection, result: DuckDBResult): Promise<void> {
  try {
    do connection.interrupt();
    while ((await result.fetchChunk())?.rowCount);
  } catch {
    // This is the interrupt, or a repeat of the error that the caller is about to throw.
  }
}
