import type { Field } from '../schema/types';

/** The interface through which SQL reads a keyed store, so that neither node imports the other. */
export interface KeyedTable {
  readonly fields: readonly Field[];
  /** Changes whenever the rows may have changed. Undefined if other processes can write to the store. */
  getRevision(): string | undefined;
  /** Every row as typed JSON text, in batches. */
  scan(): AsyncIterable<string[]>;
}

/** The deployed stores by alias. A store adds its aliases when it starts and removes them when it closes. */
export const keyedTables = new Map<string, KeyedTable>();
