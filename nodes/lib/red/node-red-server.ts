import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { GatewayError } from '../errors';
import { BasicAuthenticator } from '../http/basic-authenticator';
import type { DispatchSettings } from '../http/dispatch';
import { EndpointRouter } from '../http/endpoint-router';
import { type ServerBinding, type ServerState, formatLocalUrl } from '../http/server-binding';
import { type Authenticators, AuthError } from '../http/guard';
import type { Next } from '../http/middleware';
import { removeAdminCorsHeader } from '../http/cors';
import { isEditorPath } from '../http/paths';
import { getDirectDispatchMode, type SecuritySettings } from '../http/policy';
import type { Route } from '../http/route';
import type { NodeRed } from './api';
import { isLoopbackServer } from './security';

export type MountedRequest = IncomingMessage & { url: string; baseUrl: string };

/** `/` and `/api/` become the prefixes `` and `/api`. */
export function toPathPrefix(root: string | false | undefined): string | undefined {
  return root === false ? undefined : `/${root ?? ''}/`.replace(/\/+/g, '/').slice(0, -1);
}

/**
 * Node-RED's HTTP server. Requests bypass Express where no user middleware applies, and otherwise go through
 * `RED.httpNode`.
 */
export class NodeRedServer implements ServerBinding {
  readonly id = 'node-red';
  readonly router = new EndpointRouter('server');
  readonly isLoopback: boolean;
  readonly #basePath: string | undefined;

  /** `isEditorUrl` matches additional URLs whose bodies must not be parsed by Express. */
  constructor(
    private readonly RED: NodeRed,
    security: SecuritySettings,
    { nodeAuth }: Authenticators,
    private readonly settings: DispatchSettings,
    isEditorUrl: (url: string) => boolean,
  ) {
    this.isLoopback = isLoopbackServer(RED.settings);
    this.#basePath = toPathPrefix(RED.settings.httpNodeRoot);
    const mode = RED.settings.datagate?.direct === false ? 'none' : getDirectDispatchMode(security);
    const authenticator =
      mode === 'logged-in' && nodeAuth instanceof BasicAuthenticator ? nodeAuth : undefined;
    const canDispatchDirectly = (req: IncomingMessage): boolean =>
      mode === 'all' || authenticator?.isCached(req.headers.authorization) === true;
    this.#attachToServer(canDispatchDirectly, isEditorUrl);
    this.#attachToExpress(
      security.httpNodeMiddleware ? RED.settings.httpNodeMiddleware : undefined,
      authenticator,
    );
  }

  getState(): ServerState {
    const { settings, server } = this.RED;
    const https = Boolean(settings.https);
    const serverPort =
      (server?.address() as AddressInfo | null | undefined)?.port ?? Number(settings.uiPort ?? 0);
    const url =
      (settings.datagate?.publicUrl?.replace(/\/$/, '') ??
        formatLocalUrl(https, settings.uiHost, serverPort)) + (this.#basePath ?? '');
    return { https, serverPort, url };
  }

  forwardRequest(req: IncomingMessage, res: ServerResponse, url: string): void {
    const { server } = this.RED;
    if (!server)
      throw new AuthError(
        403,
        'The host application passed no server to RED.init; set adminAuth and sign in.',
      );
    req.url = this.#basePath + url;
    server.emit('request', req, res);
  }

  watchState(): () => void {
    return () => undefined;
  }

  /** Throws unless these routes can be reached on this server. */
  assertReachable(routes: readonly Route[]): void {
    if (this.#basePath === undefined)
      throw new GatewayError(
        'invalid_input',
        'httpNodeRoot is false, so this node needs a listener of its own.',
      );
    const adminRoot = toPathPrefix(this.RED.settings.httpAdminRoot);
    const reservedRoute =
      adminRoot !== undefined && routes.find(({ path }) => isEditorPath(this.#basePath + path, adminRoot));
    if (reservedRoute)
      throw new GatewayError(
        'invalid_input',
        `Path "${reservedRoute.path}" belongs to the editor; choose another name or path.`,
      );
  }

  /** Wraps all request listeners in one, because a listener cannot stop the others from handling the request. */
  #attachToServer(
    canDispatchDirectly: (req: IncomingMessage) => boolean,
    isEditorUrl: (url: string) => boolean,
  ): void {
    const { server } = this.RED;
    if (!server) return;
    const { router, settings } = this;
    const basePath = this.#basePath;
    const listeners = server.listeners('request') as RequestListener[];
    server.removeAllListeners('request').on('request', (req: IncomingMessage, res: ServerResponse) => {
      const fullUrl = req.url ?? '';
      const url =
        basePath !== undefined &&
        fullUrl.startsWith(basePath) &&
        fullUrl[basePath.length] === '/' &&
        fullUrl.slice(basePath.length);
      const isDirect = url && canDispatchDirectly(req);
      const onNotFound = (): void => {
        // body-parser 1.x skips a request with `_body` set, so the route reads the original bytes.
        if (isEditorUrl(fullUrl) || (url && !isDirect && router.hasRoute(url)))
          Object.assign(req, { _body: true });
        for (const listener of listeners) listener.call(server, req, res);
      };
      if (url && isDirect) router.handleRequest({ req, res, url, basePath, settings, onNotFound });
      else onNotFound();
    });
  }

  /**
   * `authenticator` caches the password of a request that Node-RED accepted, so that the next one can bypass
   * Express.
   */
  #attachToExpress(middleware: unknown, authenticator: BasicAuthenticator | undefined): void {
    const { router, settings } = this;
    const handleRequest = (req: MountedRequest, res: ServerResponse, onNotFound: Next): void => {
      if (!router.hasRoute(req.url)) return onNotFound();
      // Node-RED does not authenticate OPTIONS requests.
      if (req.method !== 'OPTIONS') authenticator?.authenticate(req.headers.authorization).catch(() => {});
      removeAdminCorsHeader(res);
      router.handleRequest({ req, res, url: req.url, basePath: req.baseUrl, settings, onNotFound });
    };
    // Node-RED applies httpNodeMiddleware only to its own `http in` routes.
    const handlers = [middleware ?? []].flat() as ((
      req: MountedRequest,
      res: ServerResponse,
      next: Next,
    ) => unknown)[];
    const scopedHandlers = handlers.map(
      (handler) =>
        (req: MountedRequest, res: ServerResponse, next: Next): void => {
          if (router.hasRoute(req.url)) Promise.resolve(handler(req, res, next)).catch(next);
          else next();
        },
    );
    this.RED.httpNode.use(...scopedHandlers, handleRequest);
  }
}
