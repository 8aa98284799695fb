import { getErrorMessage } from '../lib/errors';
import { endpointCredentials } from '../lib/options/endpoint';
import { defineNode } from '../lib/red/define-node';
import { Gateway } from '../lib/red/gateway';
import type { Host } from '../lib/red/host';
import { readTlsConfig } from '../lib/red/tls-config';
import { getCatalog, toCatalogSettings } from './runtime/settings';
import { ImplicitCatalog } from './implicit-catalog';
import { toLakeSettings, trinoCredentials } from './lake/settings';
import { type CatalogOptions, catalogOptions, DEFAULT_NAMESPACE } from './options';
import { postgresCredentials } from './postgres/options';
import type { Catalog } from './runtime/catalog';
import { monitorCatalog } from './runtime/monitoring';
import { catalogRoutes } from './rest/routes';

export default defineNode({
  type: 'stream-catalog',
  options: catalogOptions,
  credentials: { ...endpointCredentials, ...trinoCredentials, ...postgresCredentials },
  start(host, options, credentials) {
    const { namespace } = options;
    const catalog = getCatalog(namespace, host);
    const lake = toLakeSettings(options, credentials, (path) => host.resolveUserPath(path));
    host.onClose(catalog.configure({ ...toCatalogSettings(options, host), lake }));
    host.onClose(catalog.acquire(host));
    monitorCatalog(catalog, host.metrics);
    if (namespace.toLowerCase() === DEFAULT_NAMESPACE)
      host.onClose(Gateway.getInstance(host.RED).getShared(ImplicitCatalog).suspend());
    host.serveRoutes({ ...options, name: namespace }, catalogRoutes(namespace, catalog));
    servePostgres(host, catalog, options, credentials.postgresPassword);
    return { service: catalog };
  },
});

/** A failure leaves the port closed, and the rest of the catalog running. */
function servePostgres(
  host: Host,
  catalog: Catalog,
  options: CatalogOptions,
  password: string | undefined,
): void {
  const { postgresPort, postgresTls } = options;
  if (postgresPort === undefined) return;
  const { startPostgresEndpoint } = require('./postgres/endpoint') as typeof import('./postgres/endpoint');
  const starting = Promise.try(() =>
    startPostgresEndpoint(
      catalog,
      { ...options, postgresPort },
      password,
      readTlsConfig(host.RED, postgresTls),
    ),
  ).catch((error: unknown) => {
    const message = `The PostgreSQL port ${postgresPort} is closed. ${getErrorMessage(error)}`;
    host.status.setError('postgres', message);
    host.node.error(message);
  });
  host.onClose(async () => (await starting)?.close());
}
