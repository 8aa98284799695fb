import sortBy from 'lodash/sortBy';
import type { Field } from '../../lib/schema/types';
import { LakeLink } from '../lake/link';
import type {
  CatalogUpdate,
  Column,
  EngineSettings,
  EventRange,
  LakeStatus,
  LaunchOptions,
  MigrationProgress,
  Output,
  Query,
  StreamStats,
  StreamSummary,
  Warning,
} from '../protocol';
import { limitPoolMemory } from '../parser-pool/pool';
import { Catalog } from './catalog';
import { Database } from './database';
import { listEvents, measureEvents, summarizeStream } from './descriptions';
import { haltIfFatal } from './failures';
import { bufferOutput } from './output';
import { PostgresQueries } from './postgres/queries';
import { copyKeyedTable } from './sql/keyed-copies';
import {
  getUniqueColumns,
  type QueryResult,
  serializeMessagePages,
  toQueryResult,
  writeCsv,
  writeJsonProperties,
} from './sql/results';
import { assertSqlLength, QueryRunner } from './sql/runner';
import { resolveViewNames } from './sql/view-names';

const MAINTENANCE_INTERVAL_MS = 2000;

/** The methods that Node-RED can call. A generator gets an abort signal as its last argument. */
export class Service {
  readonly #catalog: Catalog;
  readonly #runner: QueryRunner;
  readonly #lake: LakeLink;
  readonly #postgres: PostgresQueries;

  private constructor(catalog: Catalog) {
    this.#catalog = catalog;
    this.#runner = new QueryRunner(catalog);
    this.#lake = new LakeLink(catalog);
    this.#postgres = new PostgresQueries(catalog, this.#runner);
    void this.#runMaintenance();
  }

  static async create({ storeId, settings }: LaunchOptions): Promise<Service> {
    limitPoolMemory(settings.memoryMegabytes);
    return new Service(
      await Catalog.create(await Database.open(settings.memoryMegabytes), storeId, settings),
    );
  }

  configure(settings: EngineSettings): void {
    this.#catalog.settings = settings;
    this.#lake.applySettings();
  }

  update(update: CatalogUpdate): void {
    this.#catalog.update(update);
  }

  /** Does nothing itself: every request is preceded by the catalog's changes. */
  synchronize(): void {}

  /** Resolves once nothing reads the files that the changes so far have made needless. */
  async waitForReaders(): Promise<void> {
    await Promise.all(this.#catalog.views.map((view) => view.dropDiscardedChunks()));
    await this.#catalog.readers.waitForCurrent();
  }

  isBuildingViews(): boolean {
    return this.#catalog.views.some(({ isRefreshing }) => isRefreshing);
  }

  async saveViews(): Promise<void> {
    for (const view of this.#catalog.views) await view.save().catch(haltIfFatal);
  }

  migrate(_signal: AbortSignal): AsyncGenerator<MigrationProgress> {
    return (require('./migration') as typeof import('./migration')).migrateFormat1(
      this.#catalog.database.bufferBytes,
    );
  }

  getLakeStatus(): LakeStatus {
    return this.#lake.getStatus();
  }

  listStreams(): Promise<StreamSummary[]> {
    const streams = sortBy([...this.#catalog.streams.values()], ({ name }) => name);
    return Promise.all(streams.map((stream) => summarizeStream(stream, this.#catalog.settings.explore)));
  }

  async getStats(streamName: string): Promise<StreamStats> {
    const stream = this.#catalog.getStream(streamName);
    const [summary, sizes] = await Promise.all([
      summarizeStream(stream, this.#catalog.settings.explore),
      measureEvents(stream),
    ]);
    return { ...summary, ...sizes };
  }

  listEvents(streamName: string, range: EventRange): Promise<Output | undefined> {
    const stream = this.#catalog.getStream(streamName);
    return this.#runner.admit(() => this.#catalog.readers.track(listEvents(stream, range)));
  }

  /** The names under `kps.` that the statement reads. */
  async listKeyedTables(sql: string): Promise<string[]> {
    return (await this.#runner.inspect(sql)).filter(({ schema }) => schema === 'kps').map(({ name }) => name);
  }

  copyKeyedTable(name: string, fields: readonly Field[], path: string): Promise<void> {
    return copyKeyedTable(this.#catalog.database, name, fields, path);
  }

  async query(query: Query, keyed: string[], csv: boolean): Promise<{ output: Output; warnings: Warning[] }> {
    let warnings: Warning[] = [];
    const output = await bufferOutput(async (write) => {
      if (!csv) await write('{');
      warnings = await this.#run(query, keyed, (result) =>
        csv ? writeCsv(result, write, query.escapeFormulas) : writeJsonProperties(result, write),
      );
      if (!csv) await write(`,"warnings":${JSON.stringify(warnings)}}`);
    });
    return { output, warnings };
  }

  /** Yields at least once, and only after the query has succeeded. */
  async *queryRows(
    query: Query,
    keyed: string[],
    _signal: AbortSignal,
  ): AsyncGenerator<{ columns: Column[]; warnings: Warning[]; page: Uint8Array | undefined }> {
    let columns: Column[] = [];
    let pages: Uint8Array[] = [];
    const warnings = await this.#run(query, keyed, async (result) => {
      columns = getUniqueColumns(result);
      pages = await serializeMessagePages(result);
    });
    do yield { columns, warnings, page: pages.shift() };
    while (pages.length > 0);
  }

  queryPostgres(...args: Parameters<PostgresQueries['runQuery']>): ReturnType<PostgresQueries['runQuery']> {
    return this.#postgres.runQuery(...args);
  }

  describePostgresQuery(query: Query, keyed: string[]): ReturnType<PostgresQueries['describeQuery']> {
    return this.#postgres.describeQuery(query, keyed);
  }

  listPostgresTables(kpsAliases: readonly string[]): ReturnType<PostgresQueries['listTables']> {
    return this.#postgres.listTables(kpsAliases);
  }

  async #run(
    query: Query,
    keyed: string[],
    consume: (result: QueryResult) => Promise<void>,
  ): Promise<Warning[]> {
    if (query.engine !== 'trino')
      return this.#runner.run(await resolveViewNames(query, this.#runner, this.#catalog), keyed, (rows) =>
        consume(toQueryResult(rows)),
      );
    assertSqlLength(query.sql);
    return this.#runner.admit(() => this.#lake.trino.run(query, consume));
  }

  async #runMaintenance(): Promise<void> {
    for (const view of this.#catalog.views) await view.runMaintenance().catch(haltIfFatal);
    setTimeout(() => void this.#runMaintenance(), MAINTENANCE_INTERVAL_MS);
  }
}
