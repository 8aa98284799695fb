import type { Client, QueryOptions, types } from 'cassandra-driver';
import { lazy } from '../../lib/lazy';
import type { CassandraAddress } from '../database-url';
import type { DatabaseOptions } from '../options';
import {
  withHostnameCheck,
  CONNECT_TIMEOUT_MS,
  type Credentials,
  RequestQueue,
  toServerError,
} from './remote';

const loadDriver = lazy(() => require('cassandra-driver') as typeof import('cassandra-driver'));

const TABLES = {
  datagate_kps_heads: 'store text PRIMARY KEY, head text, sequence bigint, commits text',
  datagate_kps_entries:
    'store text, bucket int, key blob, value text, large text, size int, PRIMARY KEY ((store, bucket), key)',
  datagate_kps_pending: 'commit text, part int, parts int, bytes blob, PRIMARY KEY (commit, part)',
};
const DEFAULT_REPLICATION_FACTOR = 3;
const MAX_REQUESTS_PER_OPERATION = 32;
const MAX_CONCURRENT_REQUESTS = 256;

export interface Statement {
  query: string;
  params: unknown[];
}

/** The connections to one keyspace. */
export class Session {
  readonly #requestQueue = new RequestQueue(MAX_CONCURRENT_REQUESTS);
  #reconnection: Promise<void> | undefined;
  #isClosed = false;

  private constructor(
    private client: Client,
    private readonly connectClient: () => Promise<Client>,
    readonly server: string,
  ) {}

  static async open(
    address: CassandraAddress,
    options: DatabaseOptions,
    credentials: Credentials,
  ): Promise<Session> {
    const server = `Cassandra at ${address.contactPoints.join(',')}`;
    const connectClient = (): Promise<Client> => connect(address, options, credentials);
    try {
      return new Session(await connectClient(), connectClient, server);
    } catch (error) {
      throw toServerError(server, error);
    }
  }

  /** Runs an idempotent statement and returns the rows of all its pages. */
  run(query: string, params: unknown[], options?: QueryOptions): Promise<types.Row[]> {
    return this.#enqueue(async () => {
      const rows: types.Row[] = [];
      let pageState: string | undefined;
      // The driver's iterator stops at an empty page, although more may follow.
      do {
        const page = await this.client.execute(query, params, { isIdempotent: true, pageState, ...options });
        rows.push(...(page.rows ?? []));
        pageState = page.pageState;
      } while (pageState);
      return rows;
    });
  }

  /** `statements` must be in one partition, so that they need no batch log. */
  async runBatch(statements: Statement[]): Promise<void> {
    await this.#enqueue(() => this.client.batch(statements, { logged: false, isIdempotent: true }));
  }

  /** Sends a lightweight transaction exactly once. Returns the row with `[applied]`. */
  async runConditional(query: string, params: unknown[]): Promise<types.Row> {
    const retry = new (loadDriver().policies.retry.FallthroughRetryPolicy)();
    return (await this.client.execute(query, params, { retry })).first() as types.Row;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#reconnection;
    await this.client.shutdown();
  }

  #enqueue<T>(request: () => Promise<T>): Promise<T> {
    return this.#requestQueue.run(() =>
      request().catch((error: unknown) => {
        if (this.#isDisconnected && !this.#isClosed) this.#reconnection ??= this.#reconnect();
        throw toServerError(this.server, error);
      }),
    );
  }

  get #isDisconnected(): boolean {
    return this.client.getState().getConnectedHosts().length === 0;
  }

  /** Reconnects to the contact points, because the cluster may have restarted at other addresses. */
  async #reconnect(): Promise<void> {
    let unusedClient = await this.connectClient().catch(() => undefined);
    if (unusedClient && this.#isDisconnected) [this.client, unusedClient] = [unusedClient, this.client];
    await unusedClient?.shutdown().catch(() => undefined);
    this.#reconnection = undefined;
  }
}

/** Runs `operation` on every item, with at most `MAX_REQUESTS_PER_OPERATION` in flight. */
export async function forEachConcurrently<T>(
  items: T[],
  operation: (item: T) => Promise<unknown>,
): Promise<void> {
  const queue = items.values();
  const worker = async (): Promise<void> => {
    for (const item of queue) await operation(item);
  };
  await Promise.all(Array.from({ length: Math.min(MAX_REQUESTS_PER_OPERATION, items.length) }, worker));
}

async function connect(
  address: CassandraAddress,
  options: DatabaseOptions,
  credentials: Credentials,
): Promise<Client> {
  const contactPoints = [...address.contactPoints];
  const client = createClient({ ...address, contactPoints }, options, credentials);
  try {
    await client.connect();
    // The driver would reconnect to these after each outage and leak connections.
    contactPoints.length = 0;
    await createSchema(client, address.keyspace, options);
    return client;
  } catch (error) {
    await client.shutdown();
    throw error;
  }
}

function createClient(
  { contactPoints, port }: CassandraAddress,
  options: DatabaseOptions,
  credentials: Credentials,
): Client {
  const { Client, policies, types } = loadDriver();
  const { loadBalancing, reconnection } = policies;
  const { localDataCenter } = options;
  const hosts = localDataCenter
    ? new loadBalancing.DCAwareRoundRobinPolicy(localDataCenter)
    : new loadBalancing.RoundRobinPolicy();
  const { quorum, serial, localQuorum, localSerial } = types.consistencies;
  // Without `localDataCenter`, requests go to any data center, and two local quorums could each accept a commit.
  const [consistency, serialConsistency] =
    options.consistency === 'localQuorum' && localDataCenter ? [localQuorum, localSerial] : [quorum, serial];
  const names = contactPoints.map((item) => item.replace(/:\d+$/, ''));
  return new Client({
    contactPoints,
    credentials: credentials.user
      ? { username: credentials.user, password: credentials.password ?? '' }
      : undefined,
    sslOptions: credentials.tls && withHostnameCheck(credentials.tls, names),
    protocolOptions: { port },
    policies: {
      loadBalancing: new loadBalancing.TokenAwarePolicy(hosts),
      reconnection: new reconnection.ConstantReconnectionPolicy(1000),
    },
    queryOptions: { prepare: true, consistency, serialConsistency },
    // By default the driver keeps an unresponsive connection until 65 requests have timed out on it.
    socketOptions: { connectTimeout: CONNECT_TIMEOUT_MS, defunctReadTimeoutThreshold: 0 },
    encoding: { useBigIntAsLong: true },
    monitorReporting: { enabled: false },
  });
}

/** Creates only what is missing, so that a role without schema permissions can use existing tables. */
async function createSchema(client: Client, keyspace: string, options: DatabaseOptions): Promise<void> {
  const execute = (query: string): Promise<unknown> =>
    client.execute(query, [], { prepare: false, readTimeout: 60_000 });
  if (!client.metadata.keyspaces[keyspace]) {
    const dataCenters = client.hosts.values().map(({ datacenter }) => datacenter);
    const replicas = [...new Set(dataCenters)].map((dataCenter) => {
      const hosts = dataCenters.filter((item) => item === dataCenter).length;
      return `'${dataCenter.replaceAll("'", "''")}': ${options.replicationFactor ?? Math.min(DEFAULT_REPLICATION_FACTOR, hosts)}`;
    });
    await execute(
      `CREATE KEYSPACE IF NOT EXISTS "${keyspace}" WITH replication = {'class': 'NetworkTopologyStrategy', ${replicas.join(', ')}}`,
    );
  }
  await execute(`USE "${keyspace}"`);
  for (const [name, columns] of Object.entries(TABLES)) {
    if (!(await client.metadata.getTable(keyspace, name)))
      await execute(`CREATE TABLE IF NOT EXISTS ${name} (${columns})`);
  }
}
