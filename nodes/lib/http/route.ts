import type { GatewayError } from '../errors';
import type { RequestContext } from './request-context';
import type { NodeMetrics } from '../monitoring/node-metrics';
import type { Guard } from './guard';
import type { Intent } from './policy';

export type Method = 'GET' | 'HEAD' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

export type { Intent };

export interface Route {
  /** A GET route also handles HEAD. */
  method: Method;
  /** `:name` is a parameter and a final `*` is a wildcard. Pass user input through `escapeRoutePath`. */
  path: string;
  intent: Intent;
  /** The admin permission to require instead of `datagate.<intent>`, where admin tokens apply. */
  permission?: string;
  /** Sent with every response. `Access-Control-Allow-Origin` here allows that origin. */
  headers?: Record<string, string>;
  /** If set, a request with any other query parameter gets 400. Set it on every destructive route. */
  queryParameters?: readonly string[];
  /** Set by `createSharedRoute`. */
  shared?: { entry: unknown };
  /** Sends the response, or throws a `GatewayError`. */
  handle(context: RequestContext, entries: unknown[]): void | Promise<void>;
}

/** One node's routes, with its guard. */
export interface Endpoint {
  owner: { id: string; type: string; name: string };
  routes: readonly Route[];
  guard: Guard;
  metrics?: NodeMetrics;
  /** Called for every error response. `isAuthorized` is false if the request did not pass authorization. */
  onError(error: GatewayError, context: RequestContext, isAuthorized: boolean): void;
}

/**
 * Creates a route that several nodes mount, such as a listing. `handle` runs once, with the `entry` of each node
 * that authorizes the request, sorted by node name.
 */
export function createSharedRoute<T>(
  route: Pick<Route, 'method' | 'path' | 'intent'>,
  entry: T,
  handle: (context: RequestContext, entries: T[]) => void | Promise<void>,
): Route {
  return { ...route, shared: { entry }, handle: handle as Route['handle'] };
}
