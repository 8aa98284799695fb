import type { Client, Pool, PoolClient, PoolConfig, QueryConfig, QueryResult } from 'pg';
import { getErrorMessage } from '../../lib/errors';
import { lazy } from '../../lib/lazy';
import {
  withHostnameCheck,
  CONNECT_TIMEOUT_MS,
  type Credentials,
  RequestQueue,
  toServerError,
} from './remote';

export const loadPg = lazy(() => require('pg') as typeof import('pg'));

/** The driver's error for a server without TLS. It has no code. */
const NO_TLS_MESSAGE = 'The server does not support SSL connections';
const READ_TIMEOUT_MS = 10_000;
export const WRITE_TIMEOUT_MS = 30_000;
/** Separate limits, so that transactions that wait for locks never delay a read. */
const MAX_CONCURRENT_STATEMENTS = 10;
const MAX_CONCURRENT_TRANSACTIONS = 5;

/** Overrides the server's defaults: a commit is durable, and a stalled client loses its locks. */
const BEGIN = `
  BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL idle_in_transaction_session_timeout = ${WRITE_TIMEOUT_MS};
  ${formatLockTimeout(WRITE_TIMEOUT_MS)};
  SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`;

/** Returns the result of the last statement. `values` requires a single statement. */
export type Query = (text: string, values?: unknown[]) => Promise<QueryResult>;

/** The connection pool of one database. */
export class Session {
  readonly server: string;
  readonly #pool: Pool;
  /** Defined if a connection falls back to plaintext when the server has no TLS. */
  readonly #optionalTls: PoolConfig['ssl'];
  readonly #statements = new RequestQueue(MAX_CONCURRENT_STATEMENTS);
  readonly #transactions = new RequestQueue(MAX_CONCURRENT_TRANSACTIONS);

  constructor(url: URL, credentials: Credentials) {
    this.server = `PostgreSQL at ${url.host}${url.pathname}`;
    try {
      const config = createPoolConfig(new URL(url), credentials);
      if (isTlsOptional(url) && !credentials.tls) this.#optionalTls = config.ssl;
      this.#pool = new (loadPg().Pool)({
        ...config,
        Client: createClientClass(),
        max: MAX_CONCURRENT_STATEMENTS + MAX_CONCURRENT_TRANSACTIONS,
        connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
        keepAlive: true,
        application_name: 'datagate',
      }).on('error', () => undefined);
    } catch (error) {
      throw toServerError(this.server, error);
    }
  }

  /** Runs statements in an implicit transaction, and returns the result of the last. */
  run(text: string, timeoutMs = READ_TIMEOUT_MS): Promise<QueryResult> {
    return this.runStatement(`${formatLockTimeout(timeoutMs)}; ${text}`, timeoutMs);
  }

  /** Sends `text` as it is, without a lock timeout. */
  runStatement(text: string, timeoutMs: number): Promise<QueryResult> {
    return this.#statements.run(() => this.#withClient((client) => this.#query(client, text, timeoutMs)));
  }

  /** Begins a transaction, runs `firstStatement`, and calls `callback`, which must commit or roll back. */
  runTransaction(
    firstStatement: string,
    callback: (firstResult: QueryResult, query: Query) => Promise<unknown>,
  ): Promise<void> {
    return this.#transactions.run(() =>
      this.#withClient(async (client) => {
        const query: Query = (text, values) => this.#query(client, text, WRITE_TIMEOUT_MS, values);
        await callback(await query(`${BEGIN}; ${firstStatement}`), query);
      }),
    );
  }

  close(): Promise<void> {
    return this.#pool.end();
  }

  async #withClient<T>(operation: (client: PoolClient) => Promise<T>): Promise<T> {
    const client = await this.#connect();
    let hasFailed = true;
    try {
      const result = await operation(client);
      hasFailed = false;
      return result;
    } finally {
      // Closing the connection rolls back, even if the server does not respond.
      client.release(hasFailed);
    }
  }

  async #connect(canFallBack = true): Promise<PoolClient> {
    try {
      return await this.#pool.connect();
    } catch (error) {
      const shouldFallBack = canFallBack && getErrorMessage(error) === NO_TLS_MESSAGE;
      if (this.#optionalTls) {
        // After any other failure TLS is tried again, because the server may have restarted with it.
        this.#pool.options.ssl = shouldFallBack ? false : this.#optionalTls;
        if (shouldFallBack) return this.#connect(false);
      }
      throw toServerError(this.server, error);
    }
  }

  async #query(
    client: PoolClient,
    text: string,
    timeoutMs: number,
    values?: unknown[],
  ): Promise<QueryResult> {
    try {
      const results = await client.query({ text, values, query_timeout: timeoutMs } as QueryConfig);
      return [results].flat().at(-1) as QueryResult;
    } catch (error) {
      throw toServerError(this.server, error);
    }
  }
}

/** The server must time out first: a session that waits for a lock does not detect a disconnected client. */
function formatLockTimeout(timeoutMs: number): string {
  return `SET LOCAL lock_timeout = ${timeoutMs - 1000}`;
}

function isTlsOptional(url: URL): boolean {
  return ['prefer', 'allow'].includes(url.searchParams.get('sslmode') ?? '');
}

function createPoolConfig(url: URL, { user, password, tls }: Credentials): PoolConfig {
  // As in libpq, optional TLS does not check the certificate, unless the URL names a CA.
  if (isTlsOptional(url))
    url.searchParams.set('sslmode', url.searchParams.has('sslrootcert') ? 'verify-full' : 'no-verify');
  // The driver would read the URL's certificate files for each connection, where a failure is uncaught.
  const ssl = tls ? withHostnameCheck(tls) : new (loadPg().Client)(url.href).ssl;
  const sslnegotiation = url.searchParams.get('sslnegotiation');
  // In the driver, URL parameters override every other setting.
  for (const name of new Set(url.searchParams.keys()))
    if (name.startsWith('ssl')) url.searchParams.delete(name);
  if (user) url.searchParams.set('user', user);
  if (password) url.searchParams.set('password', password);
  return { connectionString: url.href, ssl, sslnegotiation } as PoolConfig;
}

/** Returns the class of the pool's clients. The pool calls `connect` with a callback. */
function createClientClass(): PoolConfig['Client'] {
  const Driver: new () => Pick<Client, 'on' | 'connection'> & { connect(): unknown } = loadPg().Client;
  return class extends Driver {
    override async connect(done?: (error?: unknown) => void): Promise<void> {
      // A dropped connection fails its next query. Without a listener, the event would end the process.
      this.on('error', () => undefined);
      try {
        await super.connect();
      } catch (error) {
        // The driver leaves the socket of a failed authentication open, which occupies a server session.
        this.connection.stream.destroy();
        return done?.(error);
      }
      done?.();
    }
  } as unknown as PoolConfig['Client'];
}
