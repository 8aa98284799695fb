import { setTimeout as sleep } from 'node:timers/promises';
import { getBackoffMs } from '../../../lib/async/backoff';
import { GatewayError, getErrorMessage } from '../../../lib/errors';
import { parseRetryAfter } from '../../../lib/http/retry-after';
import { isRecord } from '../../../lib/json/objects';
import { parseJson } from '../../../lib/json/parse';
import { FILES_SCHEMA_SUFFIX, type TrinoSettings } from '../settings';

/** Trino's protocol requires a client to repeat the request after these statuses. */
const RETRYABLE_STATUSES = new Set([429, 502, 503, 504]);
const MAX_RETRIES = 5;
const BACKOFF_POLICY = { initialMs: 125, maxMs: 2000 };
/** Longer than any query timeout, and within the range of a timer. */
const MAX_RETRY_DELAY_MS = 86_400_000;
const CANCEL_TIMEOUT_MS = 2000;

export interface TypeSignature {
  rawType: string;
  arguments: { value: TypeSignature & { fieldName?: { name: string }; typeSignature: TypeSignature } }[];
}

interface TrinoColumn {
  name: string;
  type: string;
  typeSignature: TypeSignature;
}

/** One response of a running statement. */
export interface TrinoResponse {
  columns?: TrinoColumn[];
  data?: unknown[][];
  nextUri?: string;
  error?: { message?: string; errorName: string; errorType: string };
  bodyLength: number;
}

/** A statement that Trino accepted and then failed. */
export class TrinoError extends Error {
  constructor(
    message: string,
    readonly errorName: string,
    readonly errorType: string,
  ) {
    super(message);
  }
}

/** A client of Trino's HTTP protocol. It sends requests only to the origin of the configured URL. */
export class TrinoClient {
  readonly catalog: string;
  readonly #statementUrl: URL;
  readonly #headers: Record<string, string>;

  constructor(
    { url, catalog, trinoUser, trinoPassword, trinoToken }: TrinoSettings,
    readonly schema: string,
  ) {
    this.catalog = catalog;
    this.#statementUrl = new URL('v1/statement', url.replace(/\/*$/, '/'));
    const user = trinoUser ?? 'datagate';
    const basic = trinoPassword && `Basic ${Buffer.from(`${user}:${trinoPassword}`).toString('base64')}`;
    const authorization = trinoToken ? `Bearer ${trinoToken}` : basic;
    this.#headers = {
      // With credentials, Trino takes the user from them.
      ...(authorization ? { authorization } : { 'x-trino-user': encodeURI(user) }),
      'x-trino-source': 'datagate',
      'x-trino-catalog': catalog,
      'x-trino-schema': schema,
      'x-trino-time-zone': 'UTC',
      // Without this capability, times are rounded to milliseconds.
      'x-trino-client-capabilities': 'PARAMETRIC_DATETIME',
    };
  }

  /** The schema of the external tables over the Parquet files. */
  get filesSchema(): string {
    return this.schema + FILES_SCHEMA_SUFFIX;
  }

  /** Cancels the statement if the caller stops iterating before the last response. */
  async *streamResponses(sql: string, signal: AbortSignal): AsyncGenerator<TrinoResponse> {
    let nextUrl: URL | undefined;
    try {
      let response = await this.#requestWithRetry(this.#statementUrl, { method: 'POST', body: sql, signal });
      for (;;) {
        nextUrl = response.nextUri === undefined ? undefined : this.#resolveNextUrl(response.nextUri);
        if (response.error) {
          const { message, errorName, errorType } = response.error;
          throw new TrinoError(message ?? errorName, errorName, errorType);
        }
        yield response;
        if (!nextUrl) return;
        response = await this.#requestWithRetry(nextUrl, { signal });
      }
    } finally {
      if (nextUrl)
        this.#sendRequest(nextUrl, {
          method: 'DELETE',
          signal: AbortSignal.timeout(CANCEL_TIMEOUT_MS),
        }).catch(() => {});
    }
  }

  async fetchRows(sql: string, signal: AbortSignal): Promise<unknown[][]> {
    const responses = await Array.fromAsync(this.streamResponses(sql, signal));
    return responses.flatMap(({ data = [] }) => data);
  }

  #resolveNextUrl(nextUri: string): URL {
    const url = new URL(nextUri, this.#statementUrl);
    if (url.origin === this.#statementUrl.origin) return url;
    throw new GatewayError(
      'unavailable',
      'Trino returned a nextUri outside the origin of "trinoUrl", which is not followed. Behind a proxy, set http-server.process-forwarded=true in Trino.',
    );
  }

  /** Follows `Retry-After` for as long as `request.signal` allows. Without it, retries a fixed number of times. */
  async #requestWithRetry(url: URL, request: RequestInit & { signal: AbortSignal }): Promise<TrinoResponse> {
    const { signal } = request;
    for (let attempt = 1; ; attempt++) {
      const { status, headers, body } = await this.#sendRequest(url, request);
      if (status === 200) return parseResponse(body);
      const retryAfterMs = parseRetryAfter(
        headers.get('retry-after') ?? undefined,
        headers.get('date') ?? undefined,
      );
      if (!RETRYABLE_STATUSES.has(status) || (!retryAfterMs && attempt > MAX_RETRIES))
        throw createStatusError(status);
      const delayMs = Math.min(retryAfterMs || getBackoffMs(attempt, BACKOFF_POLICY), MAX_RETRY_DELAY_MS);
      await sleep(delayMs, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }

  async #sendRequest(
    url: URL,
    request: RequestInit,
  ): Promise<{ status: number; headers: Headers; body: string }> {
    try {
      const response = await fetch(url, { ...request, headers: this.#headers, redirect: 'manual' });
      return { status: response.status, headers: response.headers, body: await response.text() };
    } catch (error) {
      request.signal?.throwIfAborted();
      // The error's own message may quote a header, and so the credentials.
      const { code, message = 'check the credentials for invalid characters' } = Object(
        (error as Error).cause,
      );
      throw new GatewayError('unavailable', `Trino cannot be reached (${getErrorMessage(code ?? message)}).`);
    }
  }
}

function parseResponse(body: string): TrinoResponse {
  const document = body.startsWith('{') ? parseJson(body) : undefined;
  if (!isRecord(document) || typeof document.id !== 'string')
    throw new GatewayError('unavailable', 'The response from "trinoUrl" is not a Trino query result.');
  return { ...document, bodyLength: body.length };
}

function createStatusError(status: number): GatewayError {
  if (status === 401 || status === 403)
    return new GatewayError(
      'unavailable',
      `Trino rejected the credentials (HTTP ${status}); check them in the stream-catalog. Trino accepts a password only over HTTPS.`,
    );
  const advice = RETRYABLE_STATUSES.has(status) ? 'it is overloaded or starting' : 'check "trinoUrl"';
  return new GatewayError('unavailable', `Trino responded with HTTP ${status}; ${advice}.`);
}
