import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import type { SecureContext } from 'node:tls';
import { Authenticator, MAX_STARTUP_MESSAGE_BYTES } from './authenticator';
import { encodeBackendKeyData, encodeProtocolNegotiation } from './backend-messages';
import { Connection } from './connection';
import { PostgresError, toPostgresError } from './errors';
import type { QueryExecutor } from './executor';
import { parseStartupMessage, type StartupMessage } from './frontend-messages';
import { Session } from './session';
import { SessionSettings } from './settings';

const MAX_SESSIONS = 64;
/** Includes connections that have not authenticated, and those that only carry a cancel request. */
const MAX_SOCKETS = 256;

const DEFAULT_TIMEOUTS = { loginMs: 10_000, idleMs: 3_600_000, writeMs: 60_000 };

export interface ServerSettings {
  namespace: string;
  password: string;
  /** If set, clients must use TLS. */
  secureContext: SecureContext | undefined;
}

/** Serves one catalog, read-only, over the PostgreSQL protocol. */
export class PostgresServer {
  readonly #server = createServer(
    { noDelay: true, keepAlive: true },
    (socket) => void this.#serveSocket(socket),
  );
  readonly #connections = new Set<Connection>();
  readonly #sessionsByCancelKey = new Map<string, Session>();
  readonly #authenticator: Authenticator;

  constructor(
    private readonly executor: QueryExecutor,
    private readonly settings: ServerSettings,
    private readonly timeouts = DEFAULT_TIMEOUTS,
  ) {
    this.#authenticator = new Authenticator(settings.password);
    this.#server.maxConnections = MAX_SOCKETS;
    // `listen` reports its own error, and a failed accept affects only that client.
    this.#server.on('error', () => {});
  }

  async listen(port: number, host: string): Promise<void> {
    await once(this.#server.listen(port, host), 'listening');
  }

  /** Releases the port at once, and ends every session. */
  close(): void {
    this.#server.close();
    const error = new PostgresError(
      'adminShutdown',
      'The stream catalog is being stopped or deployed; reconnect.',
    );
    for (const connection of this.#connections) connection.close(error);
  }

  async #serveSocket(socket: Socket): Promise<void> {
    const connection = new Connection(socket, this.timeouts.writeMs);
    this.#connections.add(connection);
    try {
      const parameters = await this.#logIn(connection, socket.remoteAddress ?? '');
      if (parameters) await this.#runSession(connection, parameters);
      connection.close();
    } catch (error) {
      connection.close(toPostgresError(error));
    } finally {
      this.#connections.delete(connection);
    }
  }

  /** Returns the client's startup parameters, or undefined if it only sent a cancel request. */
  async #logIn(connection: Connection, address: string): Promise<Map<string, string> | undefined> {
    const { loginMs } = this.timeouts;
    using _loginTimer = setTimeout(
      () => connection.close(new PostgresError('queryCanceled', `The login took longer than ${loginMs} ms.`)),
      loginMs,
    );
    const message = await this.#negotiateEncryption(connection);
    if (message.type === 'cancelRequest')
      this.#sessionsByCancelKey.get(message.cancelKey.toString('hex'))?.cancelQuery();
    if (message.type !== 'startup') return undefined;
    if (this.settings.secureContext && !connection.isEncrypted)
      throw new PostgresError(
        'invalidAuthorization',
        'This server requires TLS; connect with sslmode=require or stricter.',
      );

    const { minorVersion, parameters } = message;
    const protocolOptions = [...parameters.keys()].filter((name) => name.startsWith('_pq_.'));
    if (minorVersion > 0 || protocolOptions.length > 0)
      connection.send(encodeProtocolNegotiation(protocolOptions));
    await this.#authenticator.authenticate(connection, address);
    return parameters;
  }

  /** Answers requests for encryption, and returns the first other message. */
  async #negotiateEncryption(connection: Connection): Promise<StartupMessage> {
    const { secureContext } = this.settings;
    for (;;) {
      const message = parseStartupMessage(await connection.readFrame(MAX_STARTUP_MESSAGE_BYTES));
      if (message.type === 'startup' || message.type === 'cancelRequest') return message;
      if (message.type === 'sslRequest' && secureContext && !connection.isEncrypted) {
        connection.startTls(secureContext);
      } else {
        connection.send(Buffer.from('N'));
        await connection.flush();
      }
    }
  }

  async #runSession(connection: Connection, parameters: Map<string, string>): Promise<void> {
    const { namespace } = this.settings;
    const user = parameters.get('user') ?? '';
    const database = parameters.get('database') || user;
    if (database !== namespace)
      throw new PostgresError(
        'unknownDatabase',
        `Database "${database}" does not exist; this port serves the namespace "${namespace}".`,
      );
    if (this.#sessionsByCancelKey.size >= MAX_SESSIONS)
      throw new PostgresError(
        'tooManyConnections',
        `The limit of ${MAX_SESSIONS} connections has been reached.`,
      );

    const cancelKey = randomBytes(8);
    // The first four bytes serve as the process id, which clients expect to be positive.
    cancelKey[0]! &= 0x7f;
    const settings = new SessionSettings(database, user, parameters.get('application_name') ?? '');
    const session = new Session(connection, this.executor, settings, this.timeouts.idleMs);
    this.#sessionsByCancelKey.set(cancelKey.toString('hex'), session);
    try {
      connection.send(...settings.encodeStatusMessages(), encodeBackendKeyData(cancelKey));
      await session.run();
    } finally {
      this.#sessionsByCancelKey.delete(cancelKey.toString('hex'));
    }
  }
}
