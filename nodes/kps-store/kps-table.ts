import { getDiskBytes } from '../lib/monitoring/disk-usage';
import { defineNode } from '../lib/red/define-node';
import { parseTable } from './definition';
import { tableCredentials, tableOptions } from './options';
import { assertUniqueNames, registerStore } from './registry';
import { createRoutes } from './rest/routes';
import { createFileDatabase } from './storage/lmdb';
import type { Database } from './storage/storage';
import { Keyring } from './store/encryption';
import { Store } from './store/store';

export default defineNode({
  type: 'kps-table',
  options: tableOptions,
  credentials: tableCredentials,
  start(host, options, credentials) {
    const table = parseTable(options);
    assertUniqueNames(table);
    const database = options.database
      ? host.getConfigService<Database>(options.database, 'kps-database')
      : createFileDatabase(host.resolveDataPath('kps'));
    const store = new Store(table, database, new Keyring(credentials));
    host.onClose(() => store.close());
    host.onClose(registerStore(store));
    if (!options.database)
      host.metrics.addGauge('diskBytes', () =>
        getDiskBytes(host.resolveDataPath('kps', `${table.name}.mdb`)),
      );

    // Only Status nodes show a config node's status, so each new error is also logged.
    let loggedError: string | undefined;
    store.connection.observers.add(() => {
      const { state } = store.connection;
      const errorMessage = state.phase === 'failed' ? state.errorMessage : undefined;
      if (errorMessage === loggedError) return;
      host.status.setError('store', (loggedError = errorMessage));
      if (errorMessage !== undefined) host.node.error(errorMessage);
    });

    host.serveRoutes(options, createRoutes(store));
    return { service: store };
  },
});
