import { setTimeout as sleep } from 'node:timers/promises';
import { getBackoffMs } from '../../lib/async/backoff';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { parseRetryAfter } from '../../lib/http/retry-after';
import type { Redactor } from '../../lib/redactor';
import type { Settings } from '../options';
import type { RateLimiter } from './rate-limiter';
import { type HttpResponse, parseJsonObject } from './transport';

const MAX_BACKOFF_MS = 30_000;
/** The limit for one `Retry-After`, and for all polls after a 202. */
const MAX_WAIT_MS = 3_600_000;
const MAX_STATUS_DOCUMENT_BYTES = 16 * 1024;
const PENDING_STATE = /^(?:accepted|not.?started|queued|pending|running|processing|in.?progress)$/i;
/** Codes of errors in the request or in a certificate. */
const NON_RETRYABLE_CODE =
  /CERT|SELF_SIGNED|UNABLE_TO_|ERR_SSL|ERR_TLS|ERR_OSSL|INVALID_ARG|INVALID_URL|NOT_SUPPORTED|REQ_CONTENT/;

/** Called before a request is delayed. */
export type OnRetry = (reason: string, delayMs: number) => void;

/** Repeats a request after a transient failure, or while its result is not ready. */
export class Retrier {
  constructor(
    private readonly settings: Settings,
    private readonly rateLimiter: RateLimiter,
    private readonly redactor: Redactor,
    private readonly onRetry: OnRetry | undefined,
  ) {}

  /** Resolves with the last response, whatever its status. Rejects if the last attempt got no response. */
  async retry(send: () => Promise<HttpResponse>, signal: AbortSignal): Promise<HttpResponse> {
    let wasResent = false;
    for (let attempt = 1; ; attempt++) {
      const isLastAttempt = attempt > this.settings.retries;
      let delayMs = this.#getBackoffMs(attempt);
      let reason: string;
      try {
        const response = await send();
        if (isLastAttempt || !isTransientFailure(response)) return { ...response, wasResent };
        const { status } = response;
        const retryAfterMs = getRetryAfterMs(response);
        reason = `status ${status}`;
        if (retryAfterMs > MAX_WAIT_MS) {
          const message = `${reason}, and Retry-After asks to wait ${Math.round(retryAfterMs / 1000)} s; the limit is one hour`;
          throw new GatewayError('invalid_input', message);
        }
        wasResent ||= status >= 500 && status !== 503;
        delayMs = Math.max(delayMs, retryAfterMs);
        if (retryAfterMs > 0 || status === 429) this.rateLimiter.pause(delayMs);
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof GatewayError) throw error;
        const { code = '' } = error as NodeJS.ErrnoException;
        wasResent ||= code !== 'ECONNREFUSED';
        reason = this.redactor.redact(getErrorMessage(error) || code);
        if (isLastAttempt || NON_RETRYABLE_CODE.test(code))
          throw new GatewayError(
            'upstream_unreachable',
            attempt > 1 ? `${reason}, after ${attempt} attempts` : reason,
          );
      }
      this.onRetry?.(reason, delayMs);
      await sleep(delayMs, undefined, { signal });
    }
  }

  /** Calls `poll` with the latest response, starting with the 202 `accepted`, until the result is ready. */
  async pollUntilReady(
    accepted: HttpResponse,
    poll: (previous: HttpResponse) => Promise<HttpResponse>,
    signal: AbortSignal,
  ): Promise<HttpResponse> {
    const deadline = performance.now() + MAX_WAIT_MS;
    let response = accepted;
    for (let attempt = 1; isPending(response); attempt++) {
      const delayMs = Math.max(getRetryAfterMs(response), this.#getBackoffMs(attempt));
      if (performance.now() + delayMs > deadline)
        throw new GatewayError('invalid_input', 'the result of a 202 response is not ready within one hour');
      this.onRetry?.('status 202', delayMs);
      await sleep(delayMs, undefined, { signal });
      response = await poll(response);
    }
    return response;
  }

  #getBackoffMs(attempt: number): number {
    return getBackoffMs(attempt, {
      initialMs: this.settings.backoffSeconds * 1000,
      maxMs: MAX_BACKOFF_MS,
      jitter: 0.25,
    });
  }
}

function isTransientFailure({ status, getHeader }: HttpResponse): boolean {
  // GitHub, among others, reports an exceeded rate limit as 403.
  if (status === 403) return getHeader('retry-after') !== undefined;
  return status >= 500 || status === 429 || status === 408;
}

function getRetryAfterMs({ getHeader }: HttpResponse): number {
  return parseRetryAfter(getHeader('retry-after'), getHeader('date')) ?? 0;
}

/** Some APIs return a job's state, such as `{"status": "running"}`, with status 200 instead of 202. */
function isPending({ status, bytes }: HttpResponse): boolean {
  if (status !== 200 || bytes.length > MAX_STATUS_DOCUMENT_BYTES) return status === 202;
  const fields = parseJsonObject(bytes);
  return PENDING_STATE.test(String(fields.status ?? fields.state));
}
