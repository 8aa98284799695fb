import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { type DuckDBConnection, DuckDBInstance, type DuckDBValue } from '@duckdb/node-api';
import { MEGABYTE } from '../../lib/limits';
import { STREAMS_DIRECTORY, TEMP_DIRECTORY } from '../catalog/paths';
import { TIME_MACROS } from './sql/time-macros';

/** DuckDB's share of the process's memory. The rest is for results, formats and what DuckDB does not count. */
const BUFFER_SHARE = 0.2;
const MEGABYTES_PER_THREAD = 100;
const MAX_IDLE_CONNECTIONS = 8;

export const NO_EXTENSIONS = {
  autoinstall_known_extensions: 'false',
  autoload_known_extensions: 'false',
  allow_community_extensions: 'false',
};

export type Connection = DuckDBConnection;

export function quoteLiteral(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** The engine's DuckDB. It is in memory, and holds nothing that cannot be rebuilt from the catalog's files. */
export class Database {
  readonly #idleConnections: Connection[] = [];

  private constructor(
    private readonly instance: DuckDBInstance,
    /** The memory that DuckDB may use. */
    readonly bufferBytes: number,
  ) {}

  /** The working directory must be the catalog's. */
  static async open(memoryMegabytes: number): Promise<Database> {
    const bufferMegabytes = Math.round(memoryMegabytes * BUFFER_SHARE);
    const instance = await DuckDBInstance.create(':memory:', {
      ...NO_EXTENSIONS,
      memory_limit: `${bufferMegabytes}MiB`,
      threads: String(Math.min(availableParallelism(), Math.ceil(bufferMegabytes / MEGABYTES_PER_THREAD))),
      // Handing the reads of local files to other threads makes a short query 40% slower.
      async_threads: '0',
      temp_directory: join(TEMP_DIRECTORY, 'spill'),
    });
    const database = new Database(instance, bufferMegabytes * MEGABYTE);
    // DuckDB reports, but does not apply, a limit on spill that is given when it opens.
    // No Parquet file's name is ever reused, so what is cached about one stays valid.
    await database.read(`
      CREATE SCHEMA data; CREATE SCHEMA events; CREATE SCHEMA kps;
      SET max_temp_directory_size = '8GiB';
      SET GLOBAL TimeZone = 'UTC';
      SET GLOBAL immediate_transaction_mode = true;
      SET GLOBAL parquet_metadata_cache = true;
      SET GLOBAL validate_external_file_cache = 'NO_VALIDATION';
      ${TIME_MACROS};
      SET allowed_directories = ['${STREAMS_DIRECTORY}/', '${TEMP_DIRECTORY}/'];
      SET enable_external_access = false;
      SET lock_configuration = true`);
    return database;
  }

  connect(): Promise<Connection> {
    return this.instance.connect();
  }

  /** Lends a connection to `task`. After an error it is closed, which rolls back its transaction. */
  async withConnection<T>(task: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = this.#idleConnections.pop() ?? (await this.connect());
    let isReusable = false;
    try {
      const result = await task(connection);
      isReusable = this.#idleConnections.length < MAX_IDLE_CONNECTIONS;
      return result;
    } finally {
      if (isReusable) this.#idleConnections.push(connection);
      else await closeConnection(connection);
    }
  }

  runTransaction<T>(task: (connection: Connection) => Promise<T>): Promise<T> {
    return this.withConnection(async (connection) => {
      await connection.run('BEGIN');
      const result = await task(connection);
      await connection.run('COMMIT');
      return result;
    });
  }

  read(sql: string, values?: DuckDBValue[]): Promise<DuckDBValue[][]> {
    return this.withConnection(async (connection) => (await connection.run(sql, values)).getRows());
  }
}

export async function closeConnection(connection: Connection): Promise<void> {
  // A statement that awaits garbage collection could otherwise keep the transaction open.
  await connection.run('ROLLBACK').catch(() => {});
  connection.closeSync();
}
