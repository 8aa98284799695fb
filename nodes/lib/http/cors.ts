import { ServerResponse } from 'node:http';
import { lazy } from '../lazy';
import type { RequestContext } from './request-context';
import type { RouteBinding } from './route-table';

const loadCors = lazy(() => require('cors') as typeof import('cors'));

const ALLOW_ORIGIN = 'Access-Control-Allow-Origin';

export interface OriginSettings {
  /** Node-RED's `httpNodeCors`. */
  cors?: unknown;
  publicUrl?: string | undefined;
}

/** Returns the `Origin` header of a cross-origin request, and undefined for any other request. */
export function getCrossOrigin(
  { req: { headers } }: RequestContext,
  { publicUrl }: OriginSettings,
): string | undefined {
  const { origin } = headers;
  if (origin === undefined || headers['sec-fetch-site'] === 'same-origin') return undefined;
  const isSameOrigin =
    origin.replace(/^https?:\/\//, '') === headers.host || `${publicUrl}/`.startsWith(`${origin}/`);
  return isSameOrigin ? undefined : origin;
}

/** Returns the response headers of `httpNodeCors`, or undefined if it does not allow `origin`. */
export async function getCorsHeaders(
  context: RequestContext,
  origin: string,
  settings: OriginSettings,
): Promise<Record<string, string> | undefined> {
  if (!settings.cors) return undefined;
  const stubResponse = new ServerResponse(context.req);
  const options = { ...(settings.cors as object), preflightContinue: true };
  await new Promise((resolve) => loadCors()(options)(context.req, stubResponse, resolve));
  if (!matchesOrigin(stubResponse.getHeader(ALLOW_ORIGIN), origin)) return undefined;
  return Object.fromEntries(
    stubResponse
      .getHeaderNames()
      .map((name) => [capitalizeHeaderName(name), String(stubResponse.getHeader(name))]),
  );
}

/** Returns `*` or the one origin that the route or its policy allows, if any. */
export function getAllowedOrigin({ route, endpoint }: RouteBinding): string | undefined {
  if (endpoint.guard.policy.anyOrigin) return '*';
  if (!route.headers) return undefined;
  return Object.entries(route.headers).find(([name]) => capitalizeHeaderName(name) === ALLOW_ORIGIN)?.[1];
}

export function matchesOrigin(allowedOrigin: unknown, origin: string): boolean {
  return allowedOrigin === '*' || allowedOrigin === origin;
}

/** Sets the route's configured headers and the CORS headers. */
export function setResponseHeaders(
  context: RequestContext,
  bindings: RouteBinding[],
  corsHeaders: Record<string, string> | undefined,
): void {
  const { headers } = context;
  const [first] = bindings;
  for (const name in first?.route.headers)
    headers[capitalizeHeaderName(name)] = first.route.headers[name] ?? '';
  const allowsAnyOrigin = bindings.every((binding) => getAllowedOrigin(binding) === '*');
  headers['Cross-Origin-Resource-Policy'] ??= allowsAnyOrigin ? 'cross-origin' : 'same-origin';
  if (allowsAnyOrigin) headers[ALLOW_ORIGIN] = '*';
  if (corsHeaders) Object.assign(headers, corsHeaders);
  if (headers[ALLOW_ORIGIN]) headers['Access-Control-Expose-Headers'] ??= '*';
}

export function sendPreflightResponse(context: RequestContext, methods: string): void {
  const { headers } = context;
  headers.Allow = methods;
  if (headers[ALLOW_ORIGIN]) {
    headers['Access-Control-Allow-Methods'] ??= methods;
    headers['Access-Control-Allow-Headers'] ??= context.getHeader('access-control-request-headers') ?? '*';
  }
  context.send(204);
}

/** Removes the header that `httpAdminCors` sets on every request that crosses the admin app. */
export function removeAdminCorsHeader(res: ServerResponse): void {
  res.removeHeader(ALLOW_ORIGIN);
}

function capitalizeHeaderName(name: string): string {
  return name.toLowerCase().replace(/(?<=^|-)[a-z]/g, (letter) => letter.toUpperCase());
}
