import type { IncomingMessage, ServerResponse } from 'node:http';
import { GatewayError } from '../errors';
import { deploys } from '../flow-control/deploys';
import { MAX_WAIT_MS } from '../limits';
import { Condition } from '../async/condition';
import { waitWithTimeout } from '../async/timeout';
import { RequestContext } from './request-context';
import { getBindings, dispatch, type DispatchSettings } from './dispatch';
import type { ServerKind } from './policy';
import type { Endpoint } from './route';
import { RouteTable } from './route-table';

/** How long a closing node waits for its active requests. */
const DRAIN_TIMEOUT_MS = 5000;

export interface IncomingRequest {
  req: IncomingMessage;
  res: ServerResponse;
  /** The path and query string, relative to `basePath`. */
  url: string;
  basePath: string;
  settings: DispatchSettings;
  /** Called if no route matches. */
  onNotFound(): void;
}

interface ActiveRequests {
  contexts: Set<RequestContext>;
  idle: Condition;
}

/** Routes the requests of one server to its endpoints. It outlives deploys, because Express cannot remove a route. */
export class EndpointRouter {
  readonly #routes = new RouteTable();
  /** Routes that the active deploy has unmounted. Their requests wait until it ends. */
  readonly #redeployingRoutes = new RouteTable();
  readonly #activeRequests = new Map<Endpoint, ActiveRequests>();

  constructor(readonly serverKind: ServerKind) {}

  get endpoints(): Endpoint[] {
    return [...this.#activeRequests.keys()];
  }

  /**
   * Throws if a path is in use. The returned function unmounts the endpoint, and resolves once its requests have
   * drained.
   */
  mount(endpoint: Endpoint): () => Promise<void> {
    this.#routes.add(endpoint);
    const active: ActiveRequests = { contexts: new Set(), idle: new Condition() };
    this.#activeRequests.set(endpoint, active);

    return async () => {
      this.#routes.remove(endpoint);
      this.#activeRequests.delete(endpoint);
      if (deploys.isActive) {
        this.#redeployingRoutes.addUnchecked(endpoint);
        void deploys.waitUntilEnded().then(() => this.#redeployingRoutes.remove(endpoint));
      }
      for (const context of active.contexts) context.eventStream?.close();
      if (active.contexts.size > 0) await waitWithTimeout(active.idle.wait(), DRAIN_TIMEOUT_MS);
      for (const context of active.contexts) context.res.destroy();
    };
  }

  hasRoute(url: string): boolean {
    return (this.#routes.find(url) ?? this.#redeployingRoutes.find(url)) !== undefined;
  }

  handleRequest(request: IncomingRequest): void {
    const { req, res, url, basePath, settings } = request;
    if (deploys.isActive && this.#redeployingRoutes.find(url)) return void this.#handleAfterDeploy(request);
    const match = this.#routes.find(url);
    if (!match) return request.onNotFound();

    const context = new RequestContext(req, res, url, basePath, match.params);
    const bindings = getBindings(context, match.resource);
    const active = bindings[0] && this.#activeRequests.get(bindings[0].endpoint);
    active?.contexts.add(context);
    const finish = (): void => {
      active?.contexts.delete(context);
      if (active?.contexts.size === 0) active.idle.notifyAll();
    };
    dispatch(context, match, bindings, settings).then(finish, () => {
      res.destroy();
      finish();
    });
  }

  async #handleAfterDeploy(request: IncomingRequest): Promise<void> {
    const { req, res, url, basePath } = request;
    if (await waitWithTimeout(deploys.waitUntilEnded(), MAX_WAIT_MS)) this.handleRequest(request);
    else
      new RequestContext(req, res, url, basePath, {}).sendError(
        new GatewayError('unavailable', 'The flows are being deployed, or are stopped.'),
      );
  }
}
