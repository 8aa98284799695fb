import { ServerResponse } from 'node:http';
import { GatewayError } from '../errors';
import type { RequestContext } from './request-context';
import { type Guard, AuthError, type AuthResult } from './guard';
import {
  matchesOrigin,
  sendPreflightResponse,
  getCrossOrigin,
  setResponseHeaders,
  type OriginSettings,
  getAllowedOrigin,
  getCorsHeaders,
} from './cors';
import type { RouteBinding, RouteMatch, Resource } from './route-table';

export interface DispatchSettings extends OriginSettings {
  /** Replaces the guard and the allowed origins of every endpoint. Set by the editor API. */
  guard?: Guard;
  /** A server-level check that runs before the endpoint's guard. */
  preAuthorize?(context: RequestContext): AuthResult;
}

/**
 * Returns the bindings for the request's method. For an unsupported method it returns those of another, whose
 * guard applies before the 405 response.
 */
export function getBindings({ req }: RequestContext, resource: Resource): RouteBinding[] {
  const method = req.method === 'OPTIONS' ? req.headers['access-control-request-method'] : req.method;
  return getMethodBindings(resource, method) ?? resource.values().next().value ?? [];
}

function getMethodBindings(resource: Resource, method = ''): RouteBinding[] | undefined {
  return resource.get(method) ?? (method === 'HEAD' ? resource.get('GET') : undefined);
}

/** Checks the origin, access and method, then runs the handler. Every error becomes a JSON response. */
export async function dispatch(
  context: RequestContext,
  match: RouteMatch,
  allBindings: RouteBinding[],
  settings: DispatchSettings,
): Promise<void> {
  let bindings = allBindings;
  let isAuthorized = false;
  try {
    const preAuthError = settings.preAuthorize?.(context);
    if (preAuthError) throw preAuthError;
    const origin = getCrossOrigin(context, settings);
    const corsHeaders = origin === undefined ? undefined : await getCorsHeaders(context, origin, settings);
    let isOriginAllowed = origin === undefined || corsHeaders !== undefined;
    if (origin !== undefined && !isOriginAllowed && !settings.guard) {
      const allowingBindings = allBindings.filter((binding) =>
        matchesOrigin(getAllowedOrigin(binding), origin),
      );
      if ((isOriginAllowed = allowingBindings.length > 0)) bindings = allowingBindings;
    }
    setResponseHeaders(context, bindings, corsHeaders);
    if (context.req.method === 'OPTIONS')
      return sendPreflightResponse(context, formatMethods(match.resource));

    const [first] = bindings;
    if (!first) return;
    context.isWrite = first.route.intent === 'write';
    if (!first.route.shared) context.metrics = first.endpoint.metrics;
    if (!isOriginAllowed && first.route.intent === 'write') {
      throw new AuthError(403, `Origin "${origin}" is not allowed to write; add it to httpNodeCors.`);
    }
    if (bindings.length > 1) {
      bindings = await filterAuthorized(context, bindings, settings);
    } else {
      const { intent, permission } = first.route;
      const authResult = (settings.guard ?? first.endpoint.guard).authorize(
        context,
        intent,
        context.res,
        permission,
      );
      const authError = authResult instanceof Promise ? await authResult : authResult;
      if (authError) throw authError;
    }

    isAuthorized = true;
    validateRequest(context, match);
    if (first.route.queryParameters) validateQueryParameters(context, first.route.queryParameters);
    const result = first.route.handle(
      context,
      first.route.shared ? bindings.map(({ route }) => route.shared?.entry) : [],
    );
    if (result) await result;
  } catch (cause) {
    const error = cause instanceof GatewayError ? cause : createInternalError(cause);
    if (error instanceof AuthError && error.challenge) context.headers['WWW-Authenticate'] = error.challenge;
    context.sendError(error);
    bindings[0]?.endpoint.onError(error, context, isAuthorized);
  }
}

/** Returns the bindings of a shared route that authorize the request. Throws the first error if none does. */
async function filterAuthorized(
  context: RequestContext,
  bindings: RouteBinding[],
  settings: DispatchSettings,
): Promise<RouteBinding[]> {
  const authResults: AuthResult[] = [];
  for (const { endpoint, route } of bindings) {
    authResults.push(
      await (settings.guard ?? endpoint.guard).authorize(
        context,
        route.intent,
        createDiscardedResponse(context),
      ),
    );
  }
  const authorizedBindings = bindings.filter((_, index) => authResults[index] === undefined);
  if (authorizedBindings.length === 0) throw authResults[0];
  return authorizedBindings;
}

/** Absorbs a middleware's error response, because another binding may still authorize the request. */
function createDiscardedResponse({ req }: RequestContext): ServerResponse {
  const res = new ServerResponse(req);
  res.end = (): ServerResponse => {
    res.emit('close');
    return res;
  };
  return res;
}

function validateRequest(context: RequestContext, { resource, isMalformed }: RouteMatch): void {
  if (isMalformed)
    throw new GatewayError('invalid_url', 'The URL has a % that is not followed by valid percent-encoding.');
  if (getMethodBindings(resource, context.req.method)) return;
  const allowed = (context.headers.Allow = formatMethods(resource));
  throw new GatewayError(
    'method_not_allowed',
    `Method ${context.req.method} is not allowed on this path; use ${allowed}.`,
  );
}

function validateQueryParameters(context: RequestContext, allowedNames: readonly string[]): void {
  const unknownName = context.query
    .keys()
    .find((name) => name !== 'access_token' && !allowedNames.includes(name));
  if (unknownName === undefined) return;
  const allowed = allowedNames.length > 0 ? `only ${allowedNames.join(', ')}` : 'no query parameters';
  throw new GatewayError(
    'unknown_parameter',
    `Unknown query parameter "${unknownName}": this request accepts ${allowed}.`,
  );
}

function formatMethods(resource: Resource): string {
  return [...resource.keys()].join(', ');
}

function createInternalError(cause: unknown): GatewayError {
  return new GatewayError('internal', "The request failed; Node-RED's log has the cause.", { cause });
}
