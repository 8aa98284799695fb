import { setMaxListeners } from 'node:events';
import { Semaphore } from '../../lib/async/semaphore';
import { GatewayError } from '../../lib/errors';
import { MEGABYTE } from '../../lib/limits';
import { Redactor, SECRET_NAME } from '../../lib/redactor';
import type { Secrets, Settings } from '../options';
import { type Authenticator, createAuthenticator } from './auth';
import { parseUrl } from './checks';
import { RateLimiter } from './rate-limiter';
import type { RefreshTokenStore } from './refresh-token-store';
import type { Request } from './request-builder';
import { type OnRetry, Retrier } from './retrier';
import { type HttpResponse, type NetworkOptions, Transport } from './transport';

const MEDIA_TYPES: Record<string, string> = {
  json: 'application/json',
  csv: 'text/csv',
  xml: 'application/xml, text/xml',
};
const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
/** Redacting a shorter value would also redact unrelated parts of an error message. */
const MIN_SECRET_LENGTH = 6;

/** Sends one node's requests with rate limiting, authentication, redirects and retries. */
export class HttpClient {
  readonly redactor = new Redactor();
  readonly #closeController = new AbortController();
  readonly #transport: Transport;
  readonly #authenticator: Authenticator;
  readonly #semaphore: Semaphore;
  readonly #rateLimiter: RateLimiter;
  readonly #retrier: Retrier;
  readonly #defaultHeaders: Record<string, string>;

  constructor(
    private readonly settings: Settings,
    secrets: Secrets,
    network: NetworkOptions,
    refreshTokens: RefreshTokenStore,
    onRetry?: OnRetry,
  ) {
    const { signal } = this.#closeController;
    setMaxListeners(0, signal);
    this.#transport = new Transport(
      network,
      settings.timeoutSeconds,
      Math.floor(settings.maxReplyMegabytes * MEGABYTE),
    );
    this.#semaphore = new Semaphore(settings.parallelism);
    this.#rateLimiter = new RateLimiter(settings.requestsPerSecond);
    this.#retrier = new Retrier(settings, this.#rateLimiter, this.redactor, onRetry);
    // Aborting a refresh would lose the rotated token, after the issuer has revoked the previous one.
    const tokenSignal = settings.auth === 'oauth2Refresh' ? new AbortController().signal : signal;
    this.#authenticator = createAuthenticator(settings, secrets, {
      redactor: this.redactor,
      refreshTokens,
      sendRequest: (request) => this.#retrier.retry(() => this.#transport.send(request, tokenSignal), signal),
    });
    const mediaTypes = settings.multiLines ? undefined : MEDIA_TYPES[settings.format];
    const accept = mediaTypes ? `${mediaTypes}, */*;q=0.8` : '*/*';
    // deflate is not offered, because servers disagree on whether it has a zlib header.
    this.#defaultHeaders = { accept, 'accept-encoding': 'gzip, br', 'user-agent': 'Datagate' };
  }

  /** Resolves with the last response, whatever its status. Rejects if there was none. */
  send(request: Request, signal: AbortSignal): Promise<HttpResponse> {
    const sendWithRetries = (current: Request): Promise<HttpResponse> =>
      this.#retrier.retry(() => this.#followRedirects(current, signal), signal);
    const pollLocation = ({ getHeader, url }: HttpResponse): Promise<HttpResponse> =>
      sendWithRetries(toGetRequest(request, this.resolveUrl(getHeader('location') ?? '', url)));
    return this.#semaphore.run(async () => {
      const response = await sendWithRetries(request);
      const isAsync = response.status === 202 && response.getHeader('location') !== undefined;
      return isAsync ? this.#retrier.pollUntilReady(response, pollLocation, signal) : response;
    });
  }

  /** Resolves a redirect or next link, and removes an API key that the server copied into it. */
  resolveUrl(text: string, base: URL): URL {
    const url = parseUrl(text, base);
    const { auth, apiKeyIn, apiKeyName } = this.settings;
    if (auth === 'apiKey' && apiKeyIn === 'query') {
      const parameters = url.search.slice(1).split('&');
      url.search = parameters
        .filter((parameter) => !new URLSearchParams(parameter).has(apiKeyName))
        .join('&');
    }
    return url;
  }

  /** Formats a request for an error message, without its query. Also registers its secret values with `redactor`. */
  formatRequest({ method, url, headers }: Request): string {
    for (const [name, value] of [...Object.entries(headers), ...url.searchParams]) {
      if (SECRET_NAME.test(name) && value.length >= MIN_SECRET_LENGTH)
        this.redactor.add(value.replace(/^\w+ /, ''));
    }
    return `${method} ${url.origin}${url.pathname}`;
  }

  close(): void {
    this.#closeController.abort();
    void Promise.resolve(this.#authenticator.waitUntilIdle?.()).then(() => this.#transport.close());
  }

  async #followRedirects(initialRequest: Request, signal: AbortSignal): Promise<HttpResponse> {
    let request = initialRequest;
    for (let redirectCount = 0; redirectCount <= MAX_REDIRECTS; redirectCount++) {
      const response = await this.#sendAuthorized(request, signal);
      const location = response.getHeader('location');
      if (location === undefined || !REDIRECT_STATUSES.includes(response.status)) return response;
      const url = this.resolveUrl(location, request.url);
      // Changing a moved POST to a GET would drop the query in its body, so only 303 does that.
      request = response.status === 303 ? toGetRequest(request, url) : { ...request, url };
      if (request.method === 'POST' && url.origin !== request.trustedOrigin)
        throw createCrossOriginError(request);
    }
    throw new GatewayError('invalid_input', `the server redirects more than ${MAX_REDIRECTS} times`);
  }

  async #sendAuthorized(
    request: Request,
    signal: AbortSignal,
    isReauthorized = false,
  ): Promise<HttpResponse> {
    const isTrustedOrigin = request.url.origin === request.trustedOrigin;
    if (!isTrustedOrigin && request.body !== undefined) throw createCrossOriginError(request);
    const headers = { ...this.#defaultHeaders, ...(isTrustedOrigin && request.headers) };
    await this.#rateLimiter.waitForSlot(signal);
    const outgoing = isTrustedOrigin
      ? await this.#authenticator.authorize({ ...request, headers })
      : { ...request, headers };
    const response = await this.#transport.send(outgoing, signal);
    if (response.status !== 401 || !isTrustedOrigin || isReauthorized || !this.#authenticator.invalidateToken)
      return { ...response, url: request.url };
    this.#authenticator.invalidateToken(outgoing);
    return this.#sendAuthorized(request, signal, true);
  }
}

function toGetRequest(request: Request, url: URL): Request {
  const { 'content-type': _, ...headers } = request.headers;
  return { ...request, url, method: 'GET', headers, body: undefined };
}

function createCrossOriginError({ url, trustedOrigin }: Request): GatewayError {
  const message = `a redirect or next link leads to ${url.origin}, but the body is sent only to ${trustedOrigin}`;
  return new GatewayError('invalid_input', message);
}
