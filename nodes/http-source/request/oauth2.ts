import { GatewayError } from '../../lib/errors';
import type { Fields } from '../../lib/json/objects';
import type { Redactor } from '../../lib/redactor';
import type { Settings } from '../options';
import { parseUrl } from './checks';
import type { RefreshTokenStore } from './refresh-token-store';
import { type Request, validateHeaderValue } from './request-builder';
import { type HttpResponse, parseJsonObject } from './transport';

/** The fraction of an access token's lifetime after which it is replaced. */
const TOKEN_REFRESH_RATIO = 0.9;

export interface OAuth2Dependencies {
  redactor: Redactor;
  refreshTokens: RefreshTokenStore;
  /** Sends a request with retries but without following redirects. */
  sendRequest: (request: Request) => Promise<HttpResponse>;
}

interface OAuth2Client {
  id: string;
  secret: string | undefined;
  /** The token that the user entered. If set, the refresh token grant is used instead of client credentials. */
  refreshToken?: string;
}

/** Obtains OAuth2 access tokens. Concurrent requests share one access token and one token request. */
export class OAuth2Authenticator {
  readonly #tokenUrl: URL;
  #token: { header: string; expiresAt: number } | undefined;
  #pendingHeader: Promise<string> | undefined;

  constructor(
    private readonly settings: Settings,
    private readonly client: OAuth2Client,
    private readonly deps: OAuth2Dependencies,
  ) {
    if (settings.tokenUrl === undefined)
      throw new GatewayError(
        'invalid_input',
        `Authentication "${settings.auth}" needs the option "tokenUrl".`,
      );
    this.#tokenUrl = parseUrl(settings.tokenUrl);
  }

  async authorize(request: Request): Promise<Request> {
    const authorization =
      this.#token && performance.now() < this.#token.expiresAt
        ? this.#token.header
        : await (this.#pendingHeader ??= this.#renewToken().finally(() => (this.#pendingHeader = undefined)));
    return { ...request, headers: { ...request.headers, authorization } };
  }

  invalidateToken(rejectedRequest: Request): void {
    if (rejectedRequest.headers.authorization === this.#token?.header) this.#token = undefined;
  }

  async waitUntilIdle(): Promise<void> {
    await this.#pendingHeader?.catch(() => {});
  }

  async #renewToken(): Promise<string> {
    const requestedAt = performance.now();
    const { access_token: token, expires_in: seconds } = await this.#requestGrant();
    if (typeof token !== 'string')
      throw new GatewayError('invalid_input', 'the response from tokenUrl has no access_token');
    this.deps.redactor.add(token);
    const header = validateHeaderValue('authorization', `Bearer ${token}`);
    this.#token = {
      header,
      expiresAt: requestedAt + (Number(seconds) || Infinity) * 1000 * TOKEN_REFRESH_RATIO,
    };
    return header;
  }

  async #requestGrant(): Promise<Fields> {
    const { id: clientId, refreshToken: initialToken } = this.client;
    if (initialToken === undefined) return this.#requestToken({ grant_type: 'client_credentials' });
    const grant = { issuerOrigin: this.#tokenUrl.origin, clientId, initialToken };
    const { fields } = await this.deps.refreshTokens.rotate(grant, async (token) => {
      this.deps.redactor.add(token);
      const result = await this.#requestToken({ grant_type: 'refresh_token', refresh_token: token });
      const refreshToken = typeof result.refresh_token === 'string' ? result.refresh_token : undefined;
      this.deps.redactor.add(refreshToken);
      return { fields: result, refreshToken };
    });
    return fields;
  }

  async #requestToken(grant: Record<string, string>): Promise<Fields> {
    const { id, secret } = this.client;
    const basicCredentials = secret && btoa(`${encodeURIComponent(id)}:${encodeURIComponent(secret)}`);
    this.deps.redactor.add(secret);
    this.deps.redactor.add(basicCredentials);
    // RFC 6749 requires servers to accept Basic authentication, but some accept only form fields.
    let response = secret
      ? await this.#postForm(grant, { authorization: `Basic ${basicCredentials}` })
      : undefined;
    if (!response || [400, 401, 403].includes(response.status))
      response = await this.#postForm({ ...grant, client_id: id, ...(secret && { client_secret: secret }) });
    if (response.status < 300) return parseJsonObject(response.bytes);
    const excerpt = this.deps.redactor.formatExcerpt(response.bytes);
    const isRevoked = 'refresh_token' in grant && parseJsonObject(response.bytes).error === 'invalid_grant';
    const remedy = isRevoked ? '; enter a new refreshToken' : '';
    throw new GatewayError(
      'invalid_input',
      `tokenUrl returned status ${response.status}: ${excerpt}${remedy}`,
    );
  }

  #postForm(fields: Record<string, string>, headers: Record<string, string> = {}): Promise<HttpResponse> {
    const { scope, audience } = this.settings;
    return this.deps.sendRequest({
      url: this.#tokenUrl,
      trustedOrigin: this.#tokenUrl.origin,
      method: 'POST',
      headers: {
        accept: 'application/json',
        'content-type': 'application/x-www-form-urlencoded',
        ...headers,
      },
      body: new URLSearchParams({
        ...fields,
        ...(scope && { scope }),
        ...(audience && { audience }),
      }).toString(),
    });
  }
}
