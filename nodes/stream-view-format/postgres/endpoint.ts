import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import type { CatalogOptions } from '../options';
import type { Catalog } from '../runtime/catalog';
import { QueryExecutor } from './executor';
import { PostgresServer } from './server';

/** Starts the PostgreSQL endpoint of `catalog`. Rejects with an error that names the option at fault. */
export async function startPostgresEndpoint(
  catalog: Catalog,
  { namespace, kpsTables, postgresHost, postgresPort }: CatalogOptions & { postgresPort: number },
  password: string | undefined,
  tlsOptions: SecureContextOptions | undefined,
): Promise<PostgresServer> {
  if (password === undefined)
    throw new GatewayError('invalid_option', 'Set the credential postgresPassword.');
  if (tlsOptions && !tlsOptions.key && !tlsOptions.pfx)
    throw new GatewayError(
      'invalid_option',
      'The tls-config of postgresTls needs a certificate and a private key.',
    );
  const secureContext = tlsOptions && createSecureContext(tlsOptions);
  const server = new PostgresServer(new QueryExecutor(catalog, kpsTables), {
    namespace,
    password,
    secureContext,
  });
  await server.listen(postgresPort, postgresHost).catch((error: unknown) => {
    throw new GatewayError(
      'invalid_option',
      `Check postgresHost and postgresPort: ${getErrorMessage(error)}`,
    );
  });
  return server;
}
