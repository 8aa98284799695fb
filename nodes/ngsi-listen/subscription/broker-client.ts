import { GatewayError, getErrorMessage } from '../../lib/errors';
import { loadUndici } from '../../lib/http/undici';
import { type Fields, isRecord } from '../../lib/json/objects';
import { lazy } from '../../lib/lazy';
import { MAX_BODY_BYTES } from '../../lib/limits';
import { Redactor } from '../../lib/redactor';
import { type SubscriptionApi, type RemoteSubscription, getString } from './api';
import { ngsiLdApi } from './api-ld';
import { ngsiV2Api } from './api-v2';
import { encodeForOrion } from './orion-encoding';
import type { SubscriptionOptions } from './options';

const getAgent = lazy(() => new (loadUndici().Agent)({ maxResponseSize: MAX_BODY_BYTES }));

const REQUEST_TIMEOUT_MS = 10_000;
/** Stellio's default maximum. The other brokers allow 1,000. */
const PAGE_SIZE = 100;
const MAX_PAGES = 1000;

export interface Secrets {
  brokerToken?: string | undefined;
  writeToken?: string | undefined;
}

export type BrokerOptions = SubscriptionOptions & { brokerUrl: string };

interface BrokerResponse {
  status: number;
  location: string | undefined;
  body: unknown;
}

function createBrokerError(message: string): GatewayError {
  return new GatewayError('broker_error', message);
}

/** A client for one tenant's subscriptions. It follows no redirects, so the token is sent only to the broker. */
export class BrokerClient {
  readonly api: SubscriptionApi;
  readonly url: string;
  readonly #redactor = new Redactor();

  constructor(
    readonly options: BrokerOptions,
    private readonly secrets: Secrets,
  ) {
    for (const secret of Object.values<string | undefined>({ ...secrets })) {
      this.#redactor.add(secret);
      this.#redactor.add(secret && encodeForOrion(secret));
    }
    this.api = options.api === 'ld' ? ngsiLdApi : ngsiV2Api;
    const { origin, pathname } = new URL(options.brokerUrl);
    this.url =
      origin + pathname.replace(/(?:\/(?:v2|ngsi-ld\/v1)(?:\/subscriptions)?)?\/*$/, '') + this.api.path;
  }

  async list(): Promise<RemoteSubscription[]> {
    const subscriptions: RemoteSubscription[] = [];
    for (let page = 0; page < MAX_PAGES; page++) {
      const response = await this.#request('GET', `?limit=${PAGE_SIZE}&offset=${subscriptions.length}`);
      // An NGSI-LD tenant does not exist until its first entity or subscription is created.
      if (response.status === 404 && /tenant/i.test(JSON.stringify(response.body ?? '')))
        return subscriptions;
      const { body } = this.#assertSuccess(response, 'list subscriptions');
      if (!Array.isArray(body))
        throw createBrokerError(`${this.url} did not respond with a list of subscriptions.`);
      subscriptions.push(...body.map((raw) => this.api.parseSubscription(isRecord(raw) ? raw : {})));
      if (body.length < PAGE_SIZE) return subscriptions;
    }
    throw createBrokerError(`The broker lists more than ${PAGE_SIZE * MAX_PAGES} subscriptions.`);
  }

  async get(id: string): Promise<RemoteSubscription | undefined> {
    const response = await this.#request('GET', getSubscriptionPath(id));
    if (response.status === 404) return undefined;
    const { body } = this.#assertSuccess(response, 'return the subscription');
    if (!isRecord(body)) throw createBrokerError(`${this.url} did not respond with a subscription.`);
    return this.api.parseSubscription(body);
  }

  /** Resolves to the new id. */
  async create(body: Fields): Promise<string> {
    const { location } = this.#assertSuccess(
      await this.#sendSubscription('POST', '', body),
      'create the subscription',
    );
    const id = getString(body, 'id') ?? location?.split('/').pop();
    if (!id) throw createBrokerError('The broker did not name the new subscription in a Location header.');
    return id;
  }

  async patch(id: string, changes: Fields): Promise<void> {
    this.#assertSuccess(
      await this.#sendSubscription('PATCH', getSubscriptionPath(id), changes),
      'update the subscription',
    );
  }

  async remove(id: string): Promise<void> {
    const response = await this.#request('DELETE', getSubscriptionPath(id));
    if (response.status !== 404) this.#assertSuccess(response, 'remove the subscription');
  }

  /** Returns an excerpt of `text` without secrets. A broker's error can quote the request. */
  redact(text: string): string {
    return this.#redactor.formatExcerpt(Buffer.from(text));
  }

  /** Orion-LD rejects `notificationTrigger` and notifies deletions without it, so it is retried without. */
  async #sendSubscription(method: string, path: string, body: Fields): Promise<BrokerResponse> {
    const response = await this.#request(method, path, body);
    const isTriggerRejected =
      body.notificationTrigger !== undefined &&
      (response.status === 501 ||
        (response.status === 400 && JSON.stringify(response.body ?? '').includes('notificationTrigger')));
    return isTriggerRejected
      ? this.#request(method, path, { ...body, notificationTrigger: undefined })
      : response;
  }

  #assertSuccess(response: BrokerResponse, action: string): BrokerResponse {
    const { status, body } = response;
    if (status >= 200 && status < 300) return response;
    const reason = ['description', 'detail', 'title', 'message']
      .map((name) => getString(body, name))
      .find(Boolean);
    const hints: Record<number, string> = {
      401: ' Check the broker token.',
      403: /TooManyResults/.test(getString(body, 'type') ?? '')
        ? ` Raise its maximum page size to ${PAGE_SIZE}.`
        : ' Check the broker token.',
      404: " Check the broker's URL and API.",
    };
    const detail = reason ? `: ${this.redact(reason)}` : '';
    throw createBrokerError(`The broker did not ${action} (HTTP ${status}${detail}).${hints[status] ?? ''}`);
  }

  async #request(method: string, path: string, body?: Fields): Promise<BrokerResponse> {
    const { brokerToken } = this.secrets;
    const headers = {
      ...this.api.getScopeHeaders(this.options),
      Accept: 'application/json',
      'Content-Type': body && 'application/json',
      // FIWARE proxies read X-Auth-Token, and API gateways read Authorization.
      'X-Auth-Token': brokerToken,
      Authorization: brokerToken && `Bearer ${brokerToken}`,
    };
    try {
      const response = await loadUndici().request(this.url + path, {
        method,
        headers,
        body: body ? JSON.stringify(body) : null,
        dispatcher: getAgent(),
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
        // Disables keep-alive: requests are infrequent, and an idle connection may have been dropped.
        reset: true,
      });
      const text = await response.body.text();
      return {
        status: response.statusCode,
        location: [response.headers.location].flat()[0],
        body: tryParseJson(text),
      };
    } catch (error) {
      const cause = getErrorMessage(error) || (error as NodeJS.ErrnoException).code || 'no response';
      throw createBrokerError(
        `The broker at ${new URL(this.url).host} cannot be reached: ${this.redact(cause)}.`,
      );
    }
  }
}

function getSubscriptionPath(id: string): string {
  return `/${encodeURIComponent(id).replaceAll('%3A', ':')}`;
}

/** A proxy's error page is HTML. */
function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
