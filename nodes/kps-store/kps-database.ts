import { defineNode } from '../lib/red/define-node';
import { readTlsConfig } from '../lib/red/tls-config';
import { databaseCredentials, databaseOptions } from './options';
import { createCassandraDatabase } from './storage/cassandra';
import { createPostgresDatabase } from './storage/postgres';

export default defineNode({
  type: 'kps-database',
  options: databaseOptions,
  credentials: databaseCredentials,
  start(host, options, credentials) {
    const login = { ...credentials, tls: readTlsConfig(host.RED, options.tls) };
    // Each table leases the connections, because it may close after this node.
    const database = (options.kind === 'postgres' ? createPostgresDatabase : createCassandraDatabase)(
      options,
      login,
    );
    return { service: { ...database, url: options.url } };
  },
});
