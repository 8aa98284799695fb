import type { RequestContext } from '../../lib/http/request-context';
import type { ServerState } from '../../lib/http/server-binding';
import { escapeRoutePath } from '../../lib/http/paths';
import { type Route, createSharedRoute } from '../../lib/http/route';
import { assertContextIsSet, getPortPath, toUrlPath, type ViewOptions } from '../options';
import type { Port } from '../port';
import { formatSplType } from '../tuples/spl-type';
import type { TupleView } from '../view';
import { formatWindow } from '../window/spec';
import { createEventsHandler } from './events';
import { parseHeaders } from './headers';
import type { PortInfo } from './port-info';
import { createContextRoutes, createSessionRoute, createViewerRoutes } from './static-routes';
import { StatsEndpoint } from './stats-endpoint';
import { TuplesEndpoint } from './tuples-endpoint';

const OPERATOR_KIND = 'com.ibm.streamsx.inet.rest::HTTPTupleView';
const MAX_FORM_BYTES = 16_384;

export interface ServerContext {
  getState(): ServerState;
  /** `contextResourceBase`, as a full path. */
  staticDirectory: string | undefined;
  /** See `getAdminPath`. */
  adminPath: string | undefined;
}

/** Creates a node's routes: its ports, its entries in the shared listings, the viewer and its static files. */
export function createRoutes(view: TupleView, options: ViewOptions, server: ServerContext): Route[] {
  assertContextIsSet(options);
  const { ports } = view;
  const { context: contextPath } = options;
  const getPath = (index: number): string => getPortPath(options, index);
  const listPorts = (): PortInfo[] =>
    ports.map((port, index) => getPortInfo(port, getPath(index), options, server));
  const staticContext = server.staticDirectory !== undefined &&
    contextPath !== undefined && { path: contextPath, directory: server.staticDirectory };

  return [
    ...ports
      .flatMap((port, index) => createPortRoutes(port, escapeRoutePath(getPath(index)), options))
      .map((route) => delayUntilRestored(route, view)),
    createSharedRoute({ method: 'GET', path: '/ports/info', intent: 'read' }, listPorts, (context, entries) =>
      sendInfo(context, { exposedPorts: entries.flatMap((list) => list()) }),
    ),
    createSharedRoute(
      { method: 'GET', path: '/contexts/info', intent: 'read' },
      staticContext ? [toUrlPath(staticContext.path)] : [],
      (context, entries) => sendInfo(context, { contexts: [...new Set(entries.flat())] }),
    ),
    createSessionRoute(server.adminPath),
    ...createViewerRoutes(),
    ...(staticContext
      ? createContextRoutes(escapeRoutePath(staticContext.path), staticContext.directory)
      : []),
  ];
}

function delayUntilRestored(route: Route, view: TupleView): Route {
  return {
    ...route,
    handle: (context, entries) =>
      view.restoring
        ? view.restoring.then(() => route.handle(context, entries))
        : route.handle(context, entries),
  };
}

function createPortRoutes(port: Port, path: string, options: ViewOptions): Route[] {
  const endpoint = new TuplesEndpoint(port, options);
  const statsEndpoint = new StatsEndpoint(port, options);
  const headers = options.headers && parseHeaders(options.headers);
  const routeDefaults = { path: `${path}/tuples`, intent: 'read', headers } as const;
  const getInfo = (): object => ({
    operatorName: options.name,
    portName: port.config.name,
    attributes: port.codec.fields.map(({ name, type }) => ({ name, type: formatSplType(type) })),
  });
  return [
    {
      ...routeDefaults,
      method: 'GET',
      handle: (context) => endpoint.respond(context, getQueryString(context)),
    },
    {
      ...routeDefaults,
      method: 'POST',
      handle: async (context) => endpoint.respond(context, await readQueryWithForm(context)),
    },
    {
      method: 'GET',
      path: `${path}/info`,
      intent: 'read',
      handle: (context) => sendInfo(context, getInfo()),
    },
    {
      ...routeDefaults,
      method: 'GET',
      path: `${path}/stats`,
      handle: (context) => statsEndpoint.respond(context),
    },
    {
      ...routeDefaults,
      method: 'GET',
      path: `${path}/events`,
      handle: createEventsHandler(port, options),
    },
  ];
}

function getPortInfo(
  { config, window }: Port,
  path: string,
  options: ViewOptions,
  server: ServerContext,
): PortInfo {
  const { https, serverPort } = server.getState();
  const url = toUrlPath(path);
  return {
    operatorName: options.name,
    operatorKind: OPERATOR_KIND,
    portName: config.name,
    contextPaths: {
      info: `${url}/info`,
      tuples: `${url}/tuples`,
      events: `${url}/events`,
      stats: `${url}/stats`,
    },
    https: Number(https),
    serverPort,
    window: formatWindow(config.window),
    partitionBy: config.keys,
    namedPartitionQuery: options.namedPartitionQuery,
    forceEmpty: options.forceEmpty,
    tupleCount: window.snapshotTupleCount,
    partitionCount: config.keys.length > 0 ? window.partitions.size : 0,
  };
}

function sendInfo(context: RequestContext, info: object): void {
  context.headers['Cache-Control'] = 'no-store';
  context.send(200, `${JSON.stringify(info)}\n`);
}

function getQueryString({ url }: RequestContext): string {
  const start = url.indexOf('?');
  return start === -1 ? '' : url.slice(start + 1);
}

/** Appends the parameters of a form body to the query string. */
async function readQueryWithForm(context: RequestContext): Promise<string> {
  const isForm = /^application\/x-www-form-urlencoded/i.test(context.getHeader('content-type') ?? '');
  return isForm
    ? `${getQueryString(context)}&${context.decodeBody(await context.readBytes(MAX_FORM_BYTES))}`
    : getQueryString(context);
}
