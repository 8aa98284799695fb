import { sep } from 'node:path';
import { getErrorMessage } from '../../../lib/errors';
import type { Type } from '../../../lib/schema/types';
import { quoteIdentifier } from '../../row-codec/sql-types';
import { removeZoneMarkers, groupZonesByColumn } from '../../row-codec/time-zones';
import {
  EVENT_COLUMNS,
  formatHiveColumns,
  formatHiveType,
  getPartitionColumnName,
  toParquetFields,
} from '../columns';
import { quoteLiteral } from '../../sql-text';
import { VERSION_NAME_PATTERN } from '../version-name';
import type { LakeTable } from '../versions';
import type { TrinoClient } from './client';

const STATEMENT_TIMEOUT_MS = 120_000;
/** Every statement is repeated at this interval, which repairs changes that others made in Trino. */
const FULL_SYNC_INTERVAL_MS = 600_000;

/**
 * Registers the lake's tables in Trino. Each version is an external table in the files schema, and a view with
 * the table's name switches between versions atomically.
 */
export class TrinoRegistry {
  tables: LakeTable[] = [];
  errorMessage: string | undefined;
  readonly #appliedStates = new Map<string, string>();
  #lastFullSyncAt = 0;
  #isSynchronizing = false;

  /** `lakeLocation` is the lake's path or URL on Trino's machines. */
  constructor(
    private readonly client: TrinoClient,
    private readonly lakeLocation: string | undefined,
  ) {}

  /** Runs in the background, so that a slow Trino does not delay publishing. */
  synchronizeTables(tables: LakeTable[]): void {
    this.tables = tables;
    if (this.#isSynchronizing) return;
    this.#isSynchronizing = true;
    void this.#registerTables().finally(() => (this.#isSynchronizing = false));
  }

  /** Makes the next synchronization repeat every statement. */
  invalidate(): void {
    this.#lastFullSyncAt = 0;
  }

  async #registerTables(): Promise<void> {
    if (Date.now() - this.#lastFullSyncAt > FULL_SYNC_INTERVAL_MS) {
      this.#appliedStates.clear();
      this.#lastFullSyncAt = Date.now();
    }
    let errorMessage: string | undefined;
    for (const table of this.tables) {
      try {
        // Retried once, because another machine may be registering the same table.
        await this.#registerTable(table).catch(() => this.#registerTable(table));
      } catch (error) {
        errorMessage ??= `${table.paths.table} is not up to date in Trino: ${getErrorMessage(error)}`;
      }
    }
    this.errorMessage = errorMessage;
  }

  async #registerTable(table: LakeTable): Promise<void> {
    const { paths, version, columns, zonedFieldIds, partitions, storedVersions } = table;
    const { schema, filesSchema } = this.client;
    const externalName = `${paths.table}_${version}`;
    const externalTable = `${quoteIdentifier(filesSchema)}.${quoteIdentifier(externalName)}`;
    const partitionColumn = getPartitionColumnName(columns);
    await this.#applyIfChanged('schemas', '', async () => {
      for (const name of [schema, filesSchema])
        await this.#runStatement(`CREATE SCHEMA IF NOT EXISTS ${quoteIdentifier(name)}`);
    });
    await this.#applyIfChanged(`${paths.table} files`, version, () =>
      this.#runStatement(`CREATE TABLE IF NOT EXISTS ${externalTable}
        (${formatHiveColumns(columns)}, ${EVENT_COLUMNS}, ${quoteIdentifier(partitionColumn)} DATE)
        WITH (format = 'PARQUET', partitioned_by = ARRAY[${quoteLiteral(partitionColumn)}],
          external_location = ${quoteLiteral(this.#toLocationUrl(paths.getDataDirectory(version)))})`),
    );
    await this.#applyIfChanged(`${paths.table} partitions`, [version, ...partitions].join(), () =>
      this.#runStatement(
        `CALL system.sync_partition_metadata(${quoteLiteral(filesSchema)}, ${quoteLiteral(externalName)}, 'FULL')`,
      ),
    );
    const zones = groupZonesByColumn(columns, zonedFieldIds);
    const viewColumns = toParquetFields(columns).map(
      ({ name, type }, index) =>
        `${toViewExpression(quoteIdentifier(name), type, zones[index]!)} AS ${quoteIdentifier(columns[index]!.name)}`,
    );
    const eventColumns = [quoteIdentifier(partitionColumn), '_seq', `${toUtcTimestamp('_ts')} AS _ts`];
    const selectListsByView = {
      [`${quoteIdentifier(schema)}.${quoteIdentifier(paths.table)}`]: viewColumns,
      [`${quoteIdentifier(filesSchema)}.${quoteIdentifier(paths.table)}`]: [...eventColumns, ...viewColumns],
    };
    for (const [view, selectList] of Object.entries(selectListsByView)) {
      const sql = `CREATE OR REPLACE VIEW ${view} SECURITY INVOKER AS SELECT ${selectList.join()} FROM ${externalTable}`;
      await this.#applyIfChanged(view, sql, () => this.#runStatement(sql));
    }
    await this.#applyIfChanged(`${paths.table} versions`, storedVersions.join(), () =>
      this.#dropDeletedVersions(paths.table, [version, ...storedVersions]),
    );
  }

  /** Dropping an external table deletes no file. */
  async #dropDeletedVersions(table: string, retainedVersions: string[]): Promise<void> {
    const schema = quoteIdentifier(this.client.filesSchema);
    for (const [name] of await this.#runStatement(`SHOW TABLES FROM ${schema}`)) {
      const version = String(name).slice(table.length + 1);
      const isVersionOfTable = name === `${table}_${version}` && VERSION_NAME_PATTERN.test(version);
      if (isVersionOfTable && !retainedVersions.includes(version))
        await this.#runStatement(`DROP TABLE IF EXISTS ${schema}.${quoteIdentifier(name)}`);
    }
  }

  /** Calls `apply` unless it last succeeded for the same `key` and `state`. */
  async #applyIfChanged(key: string, state: string, apply: () => Promise<unknown>): Promise<void> {
    if (this.#appliedStates.get(key) === state) return;
    this.#appliedStates.delete(key);
    await apply();
    this.#appliedStates.set(key, state);
  }

  #toLocationUrl(path: string): string {
    const location = `${this.lakeLocation?.replace(/[\\/]+$/, '')}/${path}`.replaceAll(sep, '/');
    return /^\w+:\/\//.test(location) ? location : `file://${location}`;
  }

  #runStatement(sql: string): Promise<unknown[][]> {
    return this.client.fetchRows(sql, AbortSignal.timeout(STATEMENT_TIMEOUT_MS));
  }
}

/** Returns the Trino expression that gives a Parquet value the type and field names that it has locally. */
function toViewExpression(expression: string, type: Type, hasTimeZone: boolean[]): string {
  const zonedExpression = toZonedExpression(expression, type);
  if (!hasTimeZone.includes(false)) return zonedExpression;
  return `CAST(${zonedExpression} AS ${removeZoneMarkers(formatZonedType(type), ' WITH TIME ZONE', hasTimeZone)})`;
}

/** As `toViewExpression`, with a time zone on every time and timestamp. */
function toZonedExpression(expression: string, type: Type, depth = 0): string {
  const item = `item${depth}`;
  const convertChild = (child: string, childType: Type): string =>
    toZonedExpression(child, childType, depth + 1);
  switch (type.kind) {
    case 'timestamp':
      return toUtcTimestamp(expression);
    case 'time':
      return `CAST(${expression} AS ${formatZonedType(type)})`;
    case 'array':
      return `transform(${expression}, ${item} -> ${convertChild(item, type.items)})`;
    case 'map': {
      const keys = `transform_keys(${expression}, (${item}, ${item}v) -> ${convertChild(item, type.keys)})`;
      return `transform_values(${keys}, (${item}k, ${item}) -> ${convertChild(item, type.values)})`;
    }
    case 'record': {
      const fields = type.fields.map((field, index) =>
        convertChild(`${expression}[${index + 1}]`, field.type),
      );
      return `IF(${expression} IS NOT NULL, CAST(ROW(${fields.join()}) AS ${formatZonedType(type)}))`;
    }
    default:
      return expression;
  }
}

function toUtcTimestamp(microseconds: string): string {
  const instant = `from_unixtime_nanos(CAST(${microseconds} AS DECIMAL(19,0)) * 1000)`;
  return `CAST(at_timezone(${instant}, 'UTC') AS TIMESTAMP(6) WITH TIME ZONE)`;
}

function formatZonedType(type: Type): string {
  switch (type.kind) {
    case 'time':
    case 'timestamp':
      return `${type.kind}(6) WITH TIME ZONE`;
    case 'array':
      return `ARRAY(${formatZonedType(type.items)})`;
    case 'map':
      return `MAP(${formatZonedType(type.keys)},${formatZonedType(type.values)})`;
    case 'record':
      return `ROW(${type.fields.map((field) => `${quoteIdentifier(field.name)} ${formatZonedType(field.type)}`).join()})`;
    default:
      return formatHiveType(type);
  }
}
