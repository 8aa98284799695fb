import { timingSafeEqual } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { GatewayError } from '../errors';
import { type BasicAuthenticator, hashSecret } from './basic-authenticator';
import type { RequestContext } from './request-context';
import { isLoopbackHost, matchesUrlHost } from './hosts';
import type { MiddlewareCheck } from './middleware';
import type { AccessPolicy, Intent } from './policy';

/** The authentication mechanisms of the Node-RED runtime. */
export interface Authenticators {
  hasAdminPermission: (context: RequestContext, permission: string) => Promise<boolean>;
  /** Whether the request has the credentials of an editor user, other than `adminAuth.default`, with `permission`. */
  isSignedIn: (context: RequestContext, permission: string) => Promise<boolean>;
  nodeAuth: BasicAuthenticator | MiddlewareCheck | undefined;
  nodeMiddleware: MiddlewareCheck | undefined;
}

export interface GuardOptions {
  /** The key of this endpoint's token in the header `X-Datagate-Tokens`. */
  endpointId?: string;
  readToken?: string | undefined;
  writeToken?: string | undefined;
  /** The configured external URLs. Their host names pass the rule `loopback-host`. */
  externalUrls?: readonly (string | undefined)[];
}

export class AuthError extends GatewayError {
  constructor(
    status: 401 | 403,
    message: string,
    /** The value for `WWW-Authenticate`. */
    readonly challenge?: string,
  ) {
    super(status === 401 ? 'unauthorized' : 'forbidden', message);
  }
}

export type AuthResult = GatewayError | undefined;

const UNSUPPORTED_PROTECTION =
  'Access "node-red" cannot reproduce the login in these Node-RED settings; set "access" to "token".';

/** Authorizes requests by one endpoint's policy. */
export class Guard {
  readonly #readToken: Buffer | undefined;
  readonly #writeToken: Buffer | undefined;

  constructor(
    readonly policy: AccessPolicy,
    private readonly authenticators: Authenticators,
    private readonly options: GuardOptions = {},
  ) {
    const { readToken, writeToken } = options;
    this.#readToken = readToken ? hashSecret(readToken) : undefined;
    this.#writeToken = writeToken ? hashSecret(writeToken) : undefined;
  }

  /** Set if the configuration rejects every request. */
  get configurationError(): string | undefined {
    if (this.policy.read === 'nobody') return UNSUPPORTED_PROTECTION;
    const isTokenMissing = this.policy.read === 'token' && !this.#readToken && !this.#writeToken;
    return isTokenMissing ? 'Access is "token", but no token is set.' : undefined;
  }

  /** Returns an error, or undefined if the request is authorized. A user's middleware can respond on `res`. */
  authorize(
    context: RequestContext,
    intent: Intent,
    res: ServerResponse,
    permission?: string,
  ): AuthResult | Promise<AuthResult> {
    if (intent === 'page') return undefined;
    const { nodeMiddleware } = this.authenticators;
    const result = this.#checkRule(context, intent, res, permission);
    if (!this.policy.runMiddleware || !nodeMiddleware) return result;
    return Promise.resolve(result).then((error) => error ?? runMiddlewareCheck(nodeMiddleware, context, res));
  }

  #checkRule(
    context: RequestContext,
    intent: 'read' | 'write',
    res: ServerResponse,
    permission?: string,
  ): AuthResult | Promise<AuthResult> {
    switch (this.policy[intent]) {
      case 'anyone':
        return undefined;
      case 'loopback-host':
        return this.#checkHost(context.req.headers.host);
      case 'nobody':
        return new AuthError(403, UNSUPPORTED_PROTECTION);
      case 'token':
        return this.#checkToken(context, intent);
      case 'admin-token':
        return this.#checkAdminToken(context, permission ?? `datagate.${intent}`);
      case 'node-auth':
        return this.#checkNodeAuth(context, res);
    }
  }

  #checkHost(host: string | undefined): AuthResult {
    if (host === undefined || isLoopbackHost(host) || matchesUrlHost(host, this.options.externalUrls ?? []))
      return undefined;
    return new AuthError(
      403,
      `Host "${host}" is not allowed: a loopback server with no login accepts only loopback names ` +
        '(localhost, 127.0.0.1, [::1]) and the host of datagate.publicUrl in settings.js.',
    );
  }

  /** The highest access level that a token in the request grants on this endpoint. */
  getTokenLevel(context: RequestContext): 'read' | 'write' | undefined {
    // Both headers are checked: a broker forwards its own client's token in one of them.
    const bearer = /^Bearer +(.+)$/i.exec(context.getHeader('authorization') ?? '')?.[1];
    // The sidebar sends one token for each endpoint, because a listing spans several.
    const tokensById = context.getHeader('x-datagate-tokens');
    const ownToken = tokensById && new URLSearchParams(tokensById).get(this.options.endpointId ?? '');
    const digests = [bearer, context.getHeader('x-auth-token'), ownToken].flatMap((token) =>
      token ? [hashSecret(token)] : [],
    );
    const matches = (expected: Buffer | undefined): boolean =>
      expected !== undefined && digests.some((actual) => timingSafeEqual(actual, expected));
    return matches(this.#writeToken) ? 'write' : matches(this.#readToken) ? 'read' : undefined;
  }

  #checkToken(context: RequestContext, intent: 'read' | 'write'): AuthResult {
    const level = this.getTokenLevel(context);
    if (level === 'write' || level === intent) return undefined;
    if (level === 'read')
      return new AuthError(403, 'The token is the readToken; this request needs the writeToken.');
    return new AuthError(
      401,
      `Send the ${intent} token as "Authorization: Bearer" or "X-Auth-Token".`,
      'Bearer',
    );
  }

  async #checkAdminToken(context: RequestContext, permission: string): Promise<AuthResult> {
    if (await this.authenticators.hasAdminPermission(context, permission)) return undefined;
    const message = `Send a Node-RED admin token with the permission ${permission}.`;
    return new AuthError(401, message, 'Bearer realm="Node-RED"');
  }

  async #checkNodeAuth(context: RequestContext, res: ServerResponse): Promise<AuthResult> {
    const { nodeAuth } = this.authenticators;
    if (typeof nodeAuth === 'function') return runMiddlewareCheck(nodeAuth, context, res);
    if (await nodeAuth?.authenticate(context.getHeader('authorization'))) return undefined;
    return new AuthError(
      401,
      'Send the httpNodeAuth user and password as Basic authorization.',
      'Basic realm="Authorization Required"',
    );
  }
}

async function runMiddlewareCheck(
  check: MiddlewareCheck,
  context: RequestContext,
  res: ServerResponse,
): Promise<AuthResult> {
  const passed = await check(context.req, res).catch(() => false);
  return passed
    ? undefined
    : new AuthError(401, 'The request was rejected by httpNodeAuth or httpNodeMiddleware.');
}
