import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { request } from '../support/node-red';
import { BROKER_PROFILES } from './broker-profiles';

const ROUTE = /^\/(v2|ngsi-ld\/v1)\/subscriptions(?:\/(.+))?$/;
const FORBIDDEN = /[<>"'=;()]/;
const FORBIDDEN_IN_HEADER = /[<>=;()]/;

class HttpError extends Error {
  constructor(
    readonly status,
    message,
    readonly fields = {},
  ) {
    super(message);
  }
}

function assertRequest(condition, message, status = 400) {
  if (!condition) throw new HttpError(status, message);
}

function validateV2({ description = '', subject, notification }) {
  assertRequest(
    description.length <= 1024 && !FORBIDDEN.test(description),
    'forbidden characters in description',
  );
  assertRequest(subject?.entities?.length > 0, 'no subject entities');
  for (const { id, idPattern, type = '' } of subject.entities) {
    assertRequest(Boolean(id) !== Boolean(idPattern), 'id or idPattern is required');
    assertRequest(!FORBIDDEN.test(type), 'forbidden characters in entity type');
  }
  assertRequest(!subject.condition || Object.keys(subject.condition).length > 0, 'condition is empty');
  assertRequest(subject.condition?.expression?.q !== '', 'q is empty');
  assertRequest(
    Boolean(notification?.http) !== Boolean(notification?.httpCustom),
    'one of http and httpCustom',
  );
  const { url, headers = {} } = notification.http ?? notification.httpCustom;
  assertRequest(URL.canParse(url) && !FORBIDDEN.test(url), 'forbidden characters in http field /url/');
  assertRequest(
    !Object.values<string>(headers).some((value) => FORBIDDEN_IN_HEADER.test(value)),
    'forbidden characters in custom /header/',
  );
}

function validateLd({ id, type, entities, watchedAttributes, notification }) {
  assertRequest(type === 'Subscription' && URL.canParse(id), 'not a Subscription with a URI as its id');
  assertRequest(
    entities?.length > 0 || watchedAttributes?.length > 0,
    'entities or watchedAttributes is required',
  );
  assertRequest(!entities || entities.every((entity) => entity.type), 'an entity selector needs a type');
  assertRequest(URL.canParse(notification?.endpoint?.uri), 'endpoint uri is required');
}

/** A test double of a broker's subscription API. It stores no entities. */
export class BrokerDouble {
  url = '';
  /** `{api, tenant, path, link, body}` */
  subscriptions: any[] = [];
  /** `{method, url, status, headers}` */
  requests: any[] = [];
  /** A value of `BROKER_PROFILES`. Without one, it is Orion on NGSIv2 paths and Orion-LD on NGSI-LD paths. */
  profile: any;
  #tenants = new Set([undefined]);
  /** If set, every request must have this token. */
  token: string | undefined;
  /** While set, connections are destroyed. */
  down = false;
  /** Runs after a request has had its effect and before its response; true destroys the connection. */
  intercept: ((method: string) => unknown) | undefined;
  #server = createServer((req, res) => void this.#serve(req, res));

  async start() {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(this.#server.address() as any).port}`;
    return this;
  }

  async stop() {
    this.#server.close().closeAllConnections();
    await once(this.#server, 'close');
  }

  get writes() {
    return this.requests.filter(({ method }) => method !== 'GET').map(({ method }) => method);
  }

  /** Notifies `entity` to the subscription's endpoint, records the result in it, and resolves to the status. */
  async notify({ api, tenant, body: { id, notification } }, entity) {
    const {
      url,
      uri,
      headers: custom = {},
      receiverInfo = [],
    } = notification.http ?? notification.httpCustom ?? notification.endpoint;
    const headers = Object.fromEntries([
      ...(tenant ? [[api === 'v2' ? 'Fiware-Service' : 'NGSILD-Tenant', tenant]] : []),
      ...Object.entries<string>(custom).map(([name, value]) => [name, decodeURIComponent(value)]),
      ...receiverInfo.map(({ key, value }) => [key, value]),
    ]);
    const envelope = api === 'v2' ? {} : { id: 'urn:ngsi-ld:Notification:1', type: 'Notification' };
    const json = { ...envelope, subscriptionId: id, data: [entity] };
    const { status } = await request(url ?? `${uri}?subscriptionId=${id}`, { json, headers });
    notification[this.#getProfile(api).isDelivered(status) ? 'lastSuccess' : 'lastFailure'] =
      new Date().toISOString();
    if (api === 'v2') notification.lastSuccessCode = status;
    return status;
  }

  #getProfile(api) {
    return this.profile ?? BROKER_PROFILES[api === 'v2' ? 'Orion' : 'Orion-LD'];
  }

  async #serve(req, res) {
    if (this.down) return void req.destroy();
    let [status, body, headers]: any[] = [];
    try {
      [status, body, headers] = this.#handle(req, await text(req));
    } catch (error: any) {
      [status, body] = [
        error.status ?? 500,
        { [req.url.startsWith('/v2') ? 'description' : 'detail']: error.message, ...error.fields },
      ];
    }
    this.requests.push({ method: req.method, url: req.url, status, headers: req.headers });
    if ((await this.intercept?.(req.method)) === true) return void res.destroy();
    res.writeHead(status, headers).end(JSON.stringify(body));
  }

  #handle({ method, url, headers }, content) {
    const { pathname, searchParams } = new URL(url, this.url);
    const [, prefix, id] = ROUTE.exec(pathname) ?? [];
    assertRequest(prefix, 'service not found', 404);
    assertRequest(
      !this.token || headers['x-auth-token'] === this.token,
      `token ${headers['x-auth-token']} is not valid`,
      401,
    );
    if (method === 'POST' || method === 'PATCH') {
      assertRequest(headers['content-length'], 'Zero/No Content-Length in PUT/POST/PATCH request', 411);
      assertRequest(headers['content-type'] === 'application/json', 'not supported content type', 415);
    } else assertRequest(!headers['content-type'], 'no Content-Type in GET/DELETE requests');

    const api = prefix === 'v2' ? 'v2' : 'ld';
    const profile = this.#getProfile(api);
    assertRequest(profile.api === api, 'service not found', 404);
    if (profile.triggerError && content && 'notificationTrigger' in JSON.parse(content))
      throw new HttpError(profile.triggerError.status, 'notificationTrigger', {
        title: profile.triggerError.title,
      });
    const tenant = headers[api === 'v2' ? 'fiware-service' : 'ngsild-tenant']?.toLowerCase();
    if (method === 'POST') this.#tenants.add(tenant);
    assertRequest(!profile.hasLazyTenants || this.#tenants.has(tenant), 'No such tenant', 404);
    const path = (api === 'v2' && headers['fiware-servicepath']) || '/#';
    const visible = this.subscriptions.filter(
      (subscription) => subscription.api === api && subscription.tenant === tenant,
    );
    if (!id && method === 'GET') return this.#list(visible, path, searchParams, profile);
    if (!id)
      return this.#create(
        { api, tenant, path, link: headers.link, body: JSON.parse(content) },
        visible,
        pathname,
      );

    const found = visible.find(({ body }) => body.id === decodeURIComponent(id));
    assertRequest(found, 'The requested subscription has not been found', 404);
    if (method === 'GET') return [200, toResponseBody(found)];
    if (method === 'DELETE') this.subscriptions.splice(this.subscriptions.indexOf(found), 1);
    else found.body = applyPatch(found, JSON.parse(content), profile);
    return [204];
  }

  #list(visible, path, query, { maxLimit, limitError }) {
    const [limit, offset] = [Number(query.get('limit') ?? 20), Number(query.get('offset') ?? 0)];
    if (limit > maxLimit) {
      const type = limitError.type && `https://uri.etsi.org/ngsi-ld/errors/${limitError.type}`;
      throw new HttpError(limitError.status, `limit must be at most ${maxLimit}`, { type });
    }
    const matching = visible.filter((subscription) => path === '/#' || subscription.path === path);
    return [200, matching.slice(offset, offset + limit).map(toResponseBody)];
  }

  #create(subscription, visible, pathname) {
    const { api, body } = subscription;
    if (api === 'v2') body.id = randomBytes(12).toString('hex');
    (api === 'v2' ? validateV2 : validateLd)(body);
    assertRequest(
      !visible.some((subscription) => subscription.body.id === body.id),
      'Subscription already exists',
      409,
    );
    const { defaultTriggers } = this.#getProfile(api);
    if (defaultTriggers) body.notificationTrigger ??= defaultTriggers;
    this.subscriptions.push(subscription);
    return [201, undefined, { Location: `${pathname}/${body.id}` }];
  }
}

function applyPatch({ api, body }, changes, { mergesNotification }) {
  assertRequest(!changes.id, 'the id cannot be changed');
  assertRequest(!(Date.parse(changes.expiresAt) < Date.now()), 'expiresAt is in the past');
  const result = { ...body, ...changes };
  if (mergesNotification && changes.notification) {
    const endpoint = { ...body.notification.endpoint, ...changes.notification.endpoint };
    result.notification = { ...body.notification, ...changes.notification, endpoint };
  }
  (api === 'v2' ? validateV2 : validateLd)(result);
  return result;
}

export function toResponseBody({ body }) {
  const expired = Date.parse(body.expires ?? body.expiresAt) < Date.now();
  return {
    ...body,
    status: expired ? 'expired' : body.isActive === false ? 'paused' : (body.status ?? 'active'),
  };
}
