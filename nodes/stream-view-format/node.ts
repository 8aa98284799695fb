import { basename, resolve } from 'node:path';
import { type GatewayError, toError } from '../lib/errors';
import { lazy } from '../lib/lazy';
import { NodeMetrics } from '../lib/monitoring/node-metrics';
import type { NodeRed } from '../lib/red/api';
import { defineNode } from '../lib/red/define-node';
import { Gateway } from '../lib/red/gateway';
import { type Host, services } from '../lib/red/host';
import { Catalog } from './runtime/catalog';
import { monitorCatalog } from './runtime/monitoring';
import { type Retention, RETENTION_LIMITS } from './catalog/retention';
import { getCatalog, getDefaultOptions } from './runtime/settings';
import { ImplicitCatalog, type MountedRoutes } from './implicit-catalog';
import { type OperationContext, createDeclaration } from './operations/context';
import { withFileInput } from './operations/file-input';
import { createIngestHandler } from './operations/ingest';
import { createQueryHandler } from './operations/query';
import { unwrapTextRows } from './operations/text-rows';
import { startWatching } from './operations/watch';
import { DEFAULT_NAMESPACE, nodeOptions, type NodeOptions } from './options';
import { createPreviewRoutes } from './preview/routes';
import { catalogRoutes } from './rest/routes';

const OPERATIONS = {
  append: createIngestHandler,
  parse: createIngestHandler,
  query: createQueryHandler,
  watch: startWatching,
};

export default defineNode({
  type: 'stream-view-format',
  options: nodeOptions,
  editorRoutes: (RED) => createPreviewRoutes((id) => findDeployedCatalog(RED, id).settings.formatsDir),
  start(host, options) {
    const catalog = options.catalog
      ? host.getConfigService<Catalog>(options.catalog, 'stream-catalog')
      : getCatalog(DEFAULT_NAMESPACE, host);
    host.onClose(catalog.acquire(host, options.operation === 'watch' ? 'status.watching' : 'status.ready'));
    const declaration = createDeclaration(options);
    if (declaration)
      host.onClose(
        catalog.declarations.add(declaration, (problem, retention) => {
          host.status.setError('view', problem);
          if (retention) showOverriddenLimits(host, options, retention);
        }),
      );
    const context = createContext(host, catalog, options);
    const handler = OPERATIONS[options.operation](context);
    const input = handler && options.operation !== 'query' ? withFileInput(context, handler) : handler;
    if (options.operation === 'query') host.metrics.inputKind = 'query';
    if (options.operation === 'append') {
      const getParser = lazy(() =>
        OPERATIONS.parse(createContext(host, catalog, { ...options, operation: 'parse' })),
      );
      host.setDestination(`stream:${basename(catalog.directory)}:${options.stream}`, (msg, send) =>
        getParser()(unwrapTextRows(msg), send),
      );
    }
    if (!options.catalog) serveImplicitCatalog(host, catalog);
    return { input: input && ((msg, send) => input(unwrapTextRows(msg), send)) };
  },
});

/** Warns of each retention option of the node that is not the limit in effect. */
function showOverriddenLimits({ status, text }: Host, options: NodeOptions, retention: Retention): void {
  for (const name of RETENTION_LIMITS) {
    const values = { requested: options[name], limit: retention[name] };
    const isOverridden = values.requested !== undefined && values.requested !== values.limit;
    const key = `status.${name}${values.limit === Infinity ? 'Unlimited' : 'Overridden'}`;
    status.warning(name, isOverridden ? text(key, values) : undefined);
  }
}

/** Falls back to the default catalog for one that is not deployed yet. */
function findDeployedCatalog(RED: NodeRed, id: string | undefined): Catalog {
  const node = id ? RED.nodes.getNode(id) : null;
  const service = node && services.get(node);
  if (service instanceof Catalog) return service;
  const resolveUserPath = (...parts: string[]): string => resolve(RED.settings.userDir ?? '.', ...parts);
  return getCatalog(DEFAULT_NAMESPACE, {
    resolveUserPath,
    resolveDataPath: (...parts) => resolveUserPath('datagate', ...parts),
  });
}

function createContext(host: Host, catalog: Catalog, options: NodeOptions): OperationContext {
  return {
    catalog,
    options,
    text: host.text,
    setStatus: (status) => host.status.set(status),
    setError: (text) => host.status.setError('operation', text),
    send: host.send,
    reportError: (error, msg) => host.reportError(error, msg),
    cloneMessage: (msg) => host.RED.util.cloneMessage(msg),
    createBacklog: () => host.createBacklog(),
    isWired: () => host.node.wires?.some((output) => output.length > 0) ?? false,
    onClose: (cleanup) => host.onClose(cleanup),
  };
}

function serveImplicitCatalog(host: Host, catalog: Catalog): void {
  const { RED } = host;
  const implicitCatalog = Gateway.getInstance(RED).getShared(ImplicitCatalog);
  host.onClose(
    implicitCatalog.addUser({
      mountRoutes: () => mountDefaultRoutes(RED, catalog),
      isConfigured: () => hasDefaultCatalog(RED),
      showError: (text) => host.status.setError('catalog', text),
    }),
  );
  if (!RED.events.listeners('flows:started').includes(implicitCatalog.updateRoutes))
    RED.events.prependListener('flows:started', implicitCatalog.updateRoutes);
}

/** The implicit catalog has no node, so it mounts its routes itself. */
function mountDefaultRoutes(RED: NodeRed, catalog: Catalog): MountedRoutes {
  const gateway = Gateway.getInstance(RED);
  const server = gateway.mainServer;
  const routes = catalogRoutes(DEFAULT_NAMESPACE, catalog);
  const owner = { id: 'default-catalog', type: 'stream-catalog', name: DEFAULT_NAMESPACE };
  server.assertReachable(routes);
  const guard = gateway.createGuard(server, getDefaultOptions().access, { endpointId: owner.id });
  const onError = ({ code, cause }: GatewayError): void => {
    if (code === 'internal') RED.log.warn(`[stream-catalog:default] ${toError(cause).stack}`);
  };
  const metrics = new NodeMetrics();
  const unmountRoutes = server.router.mount({ owner, routes, guard, metrics, onError });
  monitorCatalog(catalog, metrics);
  // The nodes that use the catalog show its errors.
  const stopMonitoring = gateway.monitor.addNode({ ...owner, metrics, listErrors: () => [] });
  const unmount = (): Promise<void> => {
    stopMonitoring();
    return unmountRoutes();
  };
  return { unmount, error: guard.configurationError };
}

function hasDefaultCatalog(RED: NodeRed): boolean {
  let found = false;
  RED.nodes.eachNode(({ type, namespace, d: disabled }) => {
    found ||=
      type === 'stream-catalog' && !disabled && (namespace || DEFAULT_NAMESPACE) === DEFAULT_NAMESPACE;
  });
  return found;
}
