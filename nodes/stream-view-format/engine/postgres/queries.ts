import { type DuckDBPreparedStatement, type DuckDBResult, DuckDBTypeId } from '@duckdb/node-api';
import { isBinaryFormat, type PostgresColumn, type PostgresTable } from '../../postgres/types';
import { assertExploreEnabled, type Query } from '../../protocol';
import { quoteIdentifier } from '../../row-codec/sql-types';
import type { Catalog } from '../catalog';
import { QUERYABLE_SCHEMAS } from '../sql/guard';
import type { QueryRunner } from '../sql/runner';
import { resolveViewNames } from '../sql/view-names';
import { createColumnEncoder } from './column-encoders';
import { DataRowWriter } from './data-rows';
import { type ResultPage, spoolPages } from './result-pages';

const PAGE_BYTES = 256 * 1024;

/** The engine's side of the PostgreSQL protocol. Every statement of a client is run by `runner`. */
export class PostgresQueries {
  constructor(
    private readonly catalog: Catalog,
    private readonly runner: QueryRunner,
  ) {}

  runQuery(
    query: Query,
    keyed: string[],
    formatCodes: readonly number[],
    signal: AbortSignal,
  ): AsyncGenerator<ResultPage> {
    return spoolPages(async (addPage) => {
      const writer = new DataRowWriter();
      let columns: PostgresColumn[] = [];
      const resolvedQuery = await resolveViewNames(query, this.runner, this.catalog);
      const warnings = await this.runner.run(
        resolvedQuery,
        keyed,
        async ({ result, pages }) => {
          columns = describeColumns(result);
          const encoders = result
            .columnTypes()
            .map(createColumnEncoder)
            .map(({ toBinary, toText }, index) => (isBinaryFormat(formatCodes, index) ? toBinary : toText));
          for await (const rows of pages)
            for (const row of rows) {
              writer.writeRow(row, encoders);
              if (writer.byteLength >= PAGE_BYTES) await addPage({ columns, ...writer.takeRows() });
            }
        },
        signal,
      );
      await addPage({ columns, ...writer.takeRows(), warnings });
    });
  }

  /** Returns the result columns, and the types that DuckDB infers for parameters, keyed by name. */
  async describeQuery(
    query: Query,
    keyed: string[],
  ): Promise<{ columns: PostgresColumn[]; parameterOids: Record<string, number> }> {
    const { sql } = await resolveViewNames(query, this.runner, this.catalog);
    const emptyQuery = { ...query, sql: `SELECT * FROM (${sql}\n) LIMIT 0` };
    let columns: PostgresColumn[] = [];
    await this.runner.run(emptyQuery, keyed, async ({ result }) => void (columns = describeColumns(result)));
    // The same text has just passed the guard and been prepared within the timeout.
    const parameterOids = await this.#inspectStatement(emptyQuery.sql, (statement) =>
      Object.fromEntries(
        Array.from({ length: statement.parameterCount }, (_, index) => index + 1)
          .filter((number) => statement.parameterTypeId(number) !== DuckDBTypeId.INVALID)
          .map((number) => [
            statement.parameterName(number),
            createColumnEncoder(statement.parameterType(number)).typeOid,
          ]),
      ),
    );
    return { columns, parameterOids };
  }

  /** Lists what the guard lets a query read. A store that has not been copied to the engine has no columns. */
  async listTables(kpsAliases: readonly string[]): Promise<PostgresTable[]> {
    assertExploreEnabled(this.catalog.settings);
    await this.catalog.openViews();
    const views = (await this.catalog.database.read(
      `SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema <> 'kps'`,
    )) as [string, string][];
    const names = [
      ...views.filter(([schema]) => schema === 'main' || QUERYABLE_SCHEMAS.has(schema)),
      ...kpsAliases.map((alias) => ['kps', alias.toLowerCase()] as const),
    ];
    const tables: PostgresTable[] = [];
    for (const [schema, name] of names) {
      const columns = await this.#inspectStatement(
        `FROM ${schema}.${quoteIdentifier(name)}`,
        describeColumns,
      ).catch(() => []);
      tables.push({ schema: schema === 'main' ? 'public' : schema, name, columns });
    }
    return tables;
  }

  #inspectStatement<T>(sql: string, inspect: (statement: DuckDBPreparedStatement) => T): Promise<T> {
    return this.catalog.database.withConnection(async (connection) => {
      const statement = await connection.prepare(sql);
      try {
        return inspect(statement);
      } finally {
        statement.destroySync();
      }
    });
  }
}

function describeColumns(source: DuckDBResult | DuckDBPreparedStatement): PostgresColumn[] {
  return Array.from({ length: source.columnCount }, (_, index) => {
    const { typeOid, typeModifier } = createColumnEncoder(source.columnType(index));
    return { name: source.columnName(index), typeOid, typeModifier };
  });
}
