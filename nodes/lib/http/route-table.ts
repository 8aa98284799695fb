import type FindMyWay from 'find-my-way';
import { GatewayError } from '../errors';
import { lazy } from '../lazy';
import type { Endpoint, Route } from './route';

const loadRouterFactory = lazy(() => require('find-my-way') as typeof FindMyWay);

export interface RouteBinding {
  route: Route;
  endpoint: Endpoint;
}

/** The bindings of one path, by method. Only a shared route has several for one method. */
export type Resource = Map<string, RouteBinding[]>;

export interface RouteMatch {
  resource: Resource;
  params: Record<string, string | undefined>;
  /** The URL has invalid percent-encoding. */
  isMalformed?: boolean;
}

/** Node.js rejects longer request lines. */
const MAX_URL_LENGTH = 16_384;
/** `$ & + , : ; = @`, which the router would match in a name only when they are not escaped. */
const ESCAPED_DELIMITER = /%(?:2[46BC]|3[ABD]|40)/gi;

/** Maps URLs to routes. After a change, the router is rebuilt on the next request. */
export class RouteTable {
  readonly #resources = new Map<string, Resource>();
  #router: FindMyWay.Instance<FindMyWay.HTTPVersion.V1> | undefined;

  /** Adds the endpoint's routes. If one conflicts, it throws and adds none. */
  add(endpoint: Endpoint): void {
    for (const route of endpoint.routes) this.#assertNoConflict(route);
    this.addUnchecked(endpoint);
  }

  addUnchecked(endpoint: Endpoint): void {
    for (const route of endpoint.routes) {
      const resource: Resource = this.#resources.get(getPathKey(route)) ?? new Map();
      const bindings = [...(resource.get(route.method) ?? []), { route, endpoint }];
      bindings.sort((a, b) => a.endpoint.owner.name.localeCompare(b.endpoint.owner.name));
      this.#resources.set(getPathKey(route), resource.set(route.method, bindings));
    }
    this.#router = undefined;
  }

  remove(endpoint: Endpoint): void {
    for (const route of endpoint.routes) {
      const resource = this.#resources.get(getPathKey(route));
      const otherBindings =
        resource?.get(route.method)?.filter((binding) => binding.endpoint !== endpoint) ?? [];
      if (otherBindings.length > 0) resource?.set(route.method, otherBindings);
      else resource?.delete(route.method);
      if (resource?.size === 0) this.#resources.delete(getPathKey(route));
    }
    this.#router = undefined;
  }

  find(url: string): RouteMatch | undefined {
    if (this.#resources.size === 0) return undefined;
    const router = (this.#router ??= this.#buildRouter());
    const match = router.find(
      'GET',
      url.includes('%') ? url.replace(ESCAPED_DELIMITER, decodeURIComponent) : url,
    );
    if (match) return { resource: match.store, params: match.params };
    const escapedMatch =
      url.includes('%') && !isWellEncoded(url) && router.find('GET', url.replaceAll('%', '%25'));
    return escapedMatch ? { resource: escapedMatch.store, params: {}, isMalformed: true } : undefined;
  }

  #assertNoConflict(route: Route): void {
    const [existing] = this.#resources.get(getPathKey(route))?.get(route.method) ?? [];
    if (!existing || (existing.route.shared && route.shared)) return;
    const { type, name } = existing.endpoint.owner;
    throw new GatewayError(
      'conflict',
      `Path "${route.path}" is already served by ${type} "${name}"; choose another name or path.`,
    );
  }

  /** Paths are matched without their method, so a wrong method gets 405 rather than 404. */
  #buildRouter(): FindMyWay.Instance<FindMyWay.HTTPVersion.V1> {
    const options = { ignoreTrailingSlash: true, maxParamLength: MAX_URL_LENGTH, querystringParser: noop };
    const router = loadRouterFactory()(options);
    for (const resource of this.#resources.values()) {
      const [[binding] = []] = resource.values();
      if (binding) router.on('GET', binding.route.path, noop, resource);
    }
    return router;
  }
}

function noop(): undefined {
  return undefined;
}

/** Routes with the same key must use the same parameter names. */
function getPathKey({ path }: Route): string {
  return path.replace(/\/:\w+/g, '/:').replace(/(?<=.)\/$/, '');
}

function isWellEncoded(url: string): boolean {
  try {
    decodeURI(url.replace(/\?.*/, ''));
    return true;
  } catch {
    return false;
  }
}
