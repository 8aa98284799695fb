import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { createServer as createSecureServer, type ServerOptions } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import type { SecureContext, TLSSocket } from 'node:tls';
import { GatewayError, getErrorMessage } from '../lib/errors';
import { RequestContext } from '../lib/http/request-context';
import type { DispatchSettings } from '../lib/http/dispatch';
import { EndpointRouter } from '../lib/http/endpoint-router';
import { type ServerBinding, type ServerState, formatLocalUrl } from '../lib/http/server-binding';
import { AuthError } from '../lib/http/guard';
import { isLoopbackHost } from '../lib/http/hosts';
import { compileDnPattern } from './options';

const LISTEN_RETRY_MS = 500;

export interface ServerSettings {
  id: string;
  host: string;
  port: number;
  tls: ServerOptions | undefined;
  authorizedDn: string | undefined;
}

/** The server of a `datagate-listener`. If it cannot bind its port, it reports the error and retries. */
export class ListenerServer implements ServerBinding {
  readonly id: string;
  readonly router = new EndpointRouter('listener');
  readonly isLoopback: boolean;
  readonly #server: Server;
  readonly #dispatchSettings: DispatchSettings;
  readonly #sockets = new Set<Socket>();
  readonly #watchers = new Set<() => void>();
  #listenError: string | undefined;
  #retryTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly settings: ServerSettings,
    dispatch: DispatchSettings,
  ) {
    const { id, tls, authorizedDn } = settings;
    this.id = id;
    this.isLoopback = !tls && isLoopbackHost(settings.host);
    this.#dispatchSettings =
      authorizedDn && tls?.requestCert
        ? { ...dispatch, preAuthorize: createDnCheck(authorizedDn) }
        : dispatch;
    try {
      this.#server = tls ? createHttpsServer(tls) : createServer();
    } catch (error) {
      throw new GatewayError(
        'invalid_input',
        `The certificate, key or passphrase cannot be used: ${getErrorMessage(error)}`,
      );
    }
    this.#server
      .on('request', (req, res) => this.#handleRequest(req, res))
      .on('connection', (socket) =>
        this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket))),
      )
      .on('listening', () => this.#setListenError(undefined))
      .on('error', (error) => this.#handleListenError(error));
  }

  listen(): this {
    this.#server.listen(this.settings.port, this.settings.host);
    return this;
  }

  getState(): ServerState {
    const { host, port, tls } = this.settings;
    const https = tls !== undefined;
    const serverPort = (this.#server.address() as AddressInfo | null)?.port ?? 0;
    return {
      https,
      serverPort,
      url: formatLocalUrl(https, host, serverPort || port),
      problem: this.#listenError,
    };
  }

  forwardRequest(req: IncomingMessage, res: ServerResponse, url: string): void {
    const { address = this.settings.host } = (this.#server.address() as AddressInfo | null) ?? {};
    const localAddress = req.socket.localAddress?.replace(/^::ffff:/, '');
    const isReachable =
      ['0.0.0.0', '::', localAddress].includes(address) ||
      (isLoopbackHost(address) && isLoopbackHost(localAddress));
    if (this.settings.tls?.requestCert || !isReachable) {
      const restriction = isReachable ? 'requires a client certificate' : `is bound to ${address}`;
      throw new AuthError(
        403,
        `The listener ${restriction}, so only a signed-in editor user can reach it from here.`,
      );
    }
    req.url = url;
    this.#handleRequest(req, res);
  }

  watchState(onChange: () => void): () => void {
    this.#watchers.add(onChange);
    return () => this.#watchers.delete(onChange);
  }

  close(): Promise<void> {
    clearTimeout(this.#retryTimer);
    return new Promise((resolve) => {
      this.#server.close(() => resolve());
      // Includes connections that are still in their TLS handshake.
      for (const socket of this.#sockets) socket.destroy();
    });
  }

  #handleRequest(req: IncomingMessage, res: ServerResponse): void {
    const url = req.url ?? '/';
    const onNotFound = (): void =>
      new RequestContext(req, res, url, '', {}).sendError(
        new GatewayError('not_found', 'No route matches this path.'),
      );
    this.router.handleRequest({ req, res, url, basePath: '', settings: this.#dispatchSettings, onNotFound });
  }

  #handleListenError(error: NodeJS.ErrnoException): void {
    if (this.#server.listening) return;
    const { host, port } = this.settings;
    const isPortInUse = error.code === 'EADDRINUSE';
    this.#setListenError(
      isPortInUse
        ? `Port ${port} is in use; free it or choose another.`
        : `Cannot listen on ${host}:${port}: ${error.code}.`,
    );
    this.#retryTimer = setTimeout(() => this.listen(), LISTEN_RETRY_MS);
  }

  #setListenError(problem: string | undefined): void {
    if (problem !== undefined && problem === this.#listenError) return;
    this.#listenError = problem;
    for (const watcher of this.#watchers) watcher();
  }
}

/** As in Java, any certificate in a trust store is trusted, not only a root. */
function createHttpsServer(options: ServerOptions): Server {
  const server = createSecureServer(options);
  // `https.Server` does not pass `allowPartialTrustChain` to its secure context.
  const secureContext = (server as { _sharedCreds?: SecureContext })._sharedCreds;
  secureContext?.context.setAllowPartialTrustChain?.();
  return server;
}

/** Java prints a subject most specific part first, with or without a space after each comma. */
function createDnCheck(source: string): (context: RequestContext) => AuthError | undefined {
  const pattern = compileDnPattern(source);
  return ({ req }) => {
    const parts = (req.socket as TLSSocket).getPeerX509Certificate()?.subject.split('\n').toReversed();
    if (parts && [',', ', '].some((separator) => pattern.test(parts.join(separator)))) return undefined;
    return new AuthError(
      403,
      `The client certificate "${parts?.join(',') ?? ''}" does not match authorizedDn.`,
    );
  };
}
