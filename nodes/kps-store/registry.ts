import { randomUUID } from 'node:crypto';
import { GatewayError } from '../lib/errors';
import { type KeyedTable, keyedTables } from '../lib/storage/keyed-tables';
import type { Table } from './definition';
import { createProjection } from './query/projection';
import type { Store } from './store/store';

const SCAN_ROWS = 2000;

/** The deployed stores by alias. */
export const stores = new Map<string, Store>();

/** Names are compared case-insensitively, as some file systems do. */
export function assertUniqueNames({ name, aliases }: Table): void {
  for (const [alias, { table }] of stores) {
    if (table.name.toLowerCase() === name.toLowerCase()) {
      throw new GatewayError(
        'conflict',
        `Another table is named "${table.name}"; use that one, or choose another name.`,
      );
    }
    if (aliases.includes(alias)) {
      throw new GatewayError(
        'conflict',
        `The alias "${alias}" belongs to the table "${table.name}"; choose another.`,
      );
    }
  }
}

/** Makes a store available to selectors and SQL. Returns the function that unregisters it. */
export function registerStore(store: Store): () => void {
  const { aliases } = store.table;
  const { connection } = store;
  const deployment = randomUUID();
  // The SQL engine copies the rows to disk, so it gets no encrypted property.
  const { type } = store;
  const fields = type.fields.filter(({ name }) => !type.isEncrypted(name));
  const formatRow = type.hasEncryptedProperty
    ? createProjection(
        type,
        fields.map(({ name }) => name),
      )
    : undefined;
  const keyedTable: KeyedTable = {
    fields,
    getRevision: () =>
      connection.open?.storage.isShared === false
        ? `${deployment}/${connection.open.metadata.current.revision}`
        : undefined,
    async *scan() {
      for await (const { rows } of store.iteratePages({}, { limit: SCAN_ROWS, formatRow }))
        if (rows.length > 0) yield rows;
    },
  };
  for (const alias of aliases) {
    stores.set(alias, store);
    keyedTables.set(alias, keyedTable);
  }
  return () => {
    for (const alias of aliases) {
      stores.delete(alias);
      keyedTables.delete(alias);
    }
  };
}
