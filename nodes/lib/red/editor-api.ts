import type { ServerResponse } from 'node:http';
import { GatewayError } from '../errors';
import { BasicAuthenticator } from '../http/basic-authenticator';
import { RequestContext } from '../http/request-context';
import { EndpointRouter } from '../http/endpoint-router';
import type { ServerBinding } from '../http/server-binding';
import { Guard, type Authenticators } from '../http/guard';
import { removeAdminCorsHeader } from '../http/cors';
import { getEditorRule, type SecuritySettings } from '../http/policy';
import type { Route } from '../http/route';
import type { NodeRed } from './api';
import { type MountedRequest, toPathPrefix } from './node-red-server';
import { isLoopbackServer } from './security';

const ROOT = '/datagate';
const THROUGH_PREFIX = /^\/through\/([^/?]+)(?=\/)/;

/**
 * The routes that dialogs and the sidebar call, below `<httpAdminRoot>/datagate`. `/endpoints` lists the
 * deployed endpoints, and `/through/<server>/<path>` calls a route of one. There, a signed-in editor user skips
 * the endpoint's `access`; any other request gets the same checks as on the endpoint's own URL.
 */
export class EditorApi {
  readonly #router = new EndpointRouter('server');
  readonly #guard: Guard;
  /** Authorizes signed-in users only, never `adminAuth.default`. */
  readonly #signedInGuard: Guard;
  readonly #prefix: string | undefined;

  constructor(
    private readonly RED: NodeRed,
    private readonly security: SecuritySettings,
    private readonly authenticators: Authenticators,
    private readonly servers: ReadonlyMap<string, ServerBinding>,
  ) {
    const rule = getEditorRule(security, isLoopbackServer(RED.settings));
    const policy = { read: rule, write: rule, anyOrigin: false, runMiddleware: false };
    this.#guard = new Guard(policy, authenticators, { externalUrls: [RED.settings.datagate?.publicUrl] });
    this.#signedInGuard = new Guard(policy, {
      ...authenticators,
      hasAdminPermission: authenticators.isSignedIn,
    });
    const adminRoot = toPathPrefix(RED.settings.httpAdminRoot);
    this.#prefix = adminRoot === undefined ? undefined : `${adminRoot}${ROOT}/`;
    if (this.#prefix === undefined) return;
    RED.httpAdmin.use(ROOT, (req: MountedRequest, res: ServerResponse) => void this.#handleRequest(req, res));
    this.addRoutes([
      {
        method: 'GET',
        path: '/endpoints',
        intent: 'read',
        handle: (context) => this.#listEndpoints(context),
      },
    ]);
  }

  isEditorUrl(url: string): boolean {
    return this.#prefix !== undefined && url.startsWith(this.#prefix);
  }

  addRoutes(routes: readonly Route[]): void {
    this.#router.mount({
      owner: { id: '', type: 'editor', name: 'editor' },
      routes,
      guard: this.#guard,
      onError: (error) => logInternalError(this.RED, error),
    });
  }

  async #handleRequest(req: MountedRequest, res: ServerResponse): Promise<void> {
    removeAdminCorsHeader(res);
    const [prefix = '', serverId] = THROUGH_PREFIX.exec(req.url) ?? [];
    const context = new RequestContext(req, res, req.url.slice(prefix.length), req.baseUrl + prefix, {});
    if (serverId === undefined) return this.#routeRequest(context, this.#router, this.#guard);
    const server = this.servers.get(serverId.replaceAll('%3A', ':'));
    try {
      if (await this.#isSignedIn(context))
        return this.#routeRequest(context, server?.router, this.#signedInGuard);
      const error = await this.#guard.authorize(context, 'read', res);
      if (error) throw error;
      if (!server?.router.hasRoute(context.url)) return sendNotFound(context);
      if (this.authenticators.nodeAuth instanceof BasicAuthenticator && context.getHeader('x-requested-with'))
        omitChallenge(res);
      // Express derives these from `req.url` only if they are unset.
      Object.assign(req, { originalUrl: undefined, baseUrl: undefined });
      server.forwardRequest(req, res, context.url);
    } catch (error) {
      if (error instanceof GatewayError) context.sendError(error);
      else res.destroy(error as Error);
    }
  }

  async #isSignedIn(context: RequestContext): Promise<boolean> {
    if (this.security.httpAdminAuth && !this.security.adminAuth) return true;
    if (!this.security.adminAuth) return false;
    return (
      (await this.authenticators.isSignedIn(context, 'datagate.read')) ||
      this.authenticators.isSignedIn(context, 'datagate.write')
    );
  }

  #routeRequest(context: RequestContext, router: EndpointRouter | undefined, guard: Guard): void {
    const { req, res, url, basePath } = context;
    const settings = { guard, publicUrl: this.RED.settings.datagate?.publicUrl };
    if (router)
      router.handleRequest({ req, res, url, basePath, settings, onNotFound: () => sendNotFound(context) });
    else sendNotFound(context);
  }

  async #listEndpoints(context: RequestContext): Promise<void> {
    const isSignedIn = await this.#isSignedIn(context);
    const servers = Array.from(this.servers.values(), (server) => ({
      id: server.id,
      ...server.getState(),
      httpNodeAuth: Boolean(this.RED.settings.httpNodeAuth),
      endpoints: server.router.endpoints.map(({ owner, routes, guard }) => ({
        ...owner,
        credentials: isSignedIn ? undefined : this.#describeCredentials(context, server, guard),
        routes: routes.map(({ method, path, intent }) => ({ method, path, intent })),
      })),
    }));
    context.sendJson(200, { servers });
  }

  /** Which credentials the sidebar must request for an endpoint, and what the token that it sent grants. */
  #describeCredentials(context: RequestContext, { router }: ServerBinding, guard: Guard): object {
    const { read, write } = guard.policy;
    const tokenLevel = write === 'token' ? (guard.getTokenLevel(context) ?? 'none') : undefined;
    return {
      needsLogin:
        this.authenticators.nodeAuth instanceof BasicAuthenticator &&
        (router.serverKind === 'server' || read === 'node-auth'),
      needsToken: read === 'token' && tokenLevel === 'none',
      tokenLevel,
    };
  }
}

/** The error handler of routes that belong to no node. */
export function logInternalError(RED: NodeRed, { code, cause }: GatewayError): void {
  if (code === 'internal') RED.log.error(`Datagate: ${(cause as Error | undefined)?.stack}`);
}

function sendNotFound(context: RequestContext): void {
  context.sendError(new GatewayError('not_found', 'Nothing is deployed at this path.'));
}

/** The sidebar has its own login form, and `WWW-Authenticate: Basic` would make the browser open a second one. */
function omitChallenge(res: ServerResponse): void {
  // Once any header is set, `writeHead` passes its headers through `setHeader` too.
  const setHeader = res.setHeader('X-Content-Type-Options', 'nosniff').setHeader.bind(res);
  res.setHeader = (name, value) => (name.toLowerCase() === 'www-authenticate' ? res : setHeader(name, value));
}
