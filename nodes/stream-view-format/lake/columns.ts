// Maps a view's columns to Parquet. Only types that Trino's Hive connector reads exactly are used.
import type { Field, Type } from '../../lib/schema/types';
import { quoteIdentifier, toSqlType } from '../row-codec/sql-types';

/** Follow the view's columns in every file: the event's sequence number on its machine, and its arrival time. */
export const EVENT_COLUMNS = '"_seq" BIGINT, "_ts" BIGINT';

const UNSIGNED_HIVE_TYPES = { 8: 'SMALLINT', 16: 'INTEGER', 32: 'BIGINT', 64: 'DECIMAL(20,0)' };

function toUniqueName(name: string, usedNames: readonly string[]): string {
  const isUsed = usedNames.some((usedName) => usedName.toLowerCase() === name.toLowerCase());
  return isUsed ? toUniqueName(`${name}_`, usedNames) : name;
}

export function getPartitionColumnName(columns: readonly Field[]): string {
  const names = columns.map(({ name }) => name);
  return toUniqueName('day', names);
}

/** Hive rejects commas and outer spaces in a column name, and non-word characters in a nested field name. */
export function toParquetFields(fields: readonly Field[], isNested = false): Field[] {
  const usedNames = fields.map(({ name }) => name).concat('_seq', '_ts', getPartitionColumnName(fields));
  return fields.map(({ name, type }) => {
    const sanitizedName = name.replace(isNested ? /\W/g : /,|^\s|\s$/g, '_');
    if (sanitizedName === name) return { name, type };
    const uniqueName = toUniqueName(sanitizedName, usedNames);
    usedNames.push(uniqueName);
    return { name: uniqueName, type };
  });
}

/** Returns the type with which the Parquet column is declared in Trino. */
export function formatHiveType(type: Type): string {
  switch (type.kind) {
    case 'integer':
      return type.unsigned ? UNSIGNED_HIVE_TYPES[type.bits] : toSqlType(type);
    case 'bytes':
      return 'VARBINARY';
    case 'time':
      return 'VARCHAR';
    // Read as microseconds, because Hive rounds a timestamp to the precision configured for its catalog.
    case 'timestamp':
      return 'BIGINT';
    case 'array':
      return `ARRAY(${formatHiveType(type.items)})`;
    case 'map':
      return `MAP(${formatHiveType(type.keys)},${formatHiveType(type.values)})`;
    case 'record':
      return `ROW(${formatHiveColumns(type.fields, true)})`;
    default:
      return toSqlType(type, ['json', 'union']);
  }
}

export function formatHiveColumns(fields: readonly Field[], isNested = false): string {
  return toParquetFields(fields, isNested)
    .map(({ name, type }) => `${quoteIdentifier(name)} ${formatHiveType(type)}`)
    .join();
}

/** Returns the DuckDB expression that converts `expression` to its Parquet form. Timestamps are stored in UTC. */
export function toParquetExpression(expression: string, type: Type, depth = 0): string {
  const item = `item${depth}`;
  const convertChild = (child: string, childType: Type): string =>
    toParquetExpression(child, childType, depth + 1);
  switch (type.kind) {
    case 'integer':
      return `${expression}::${formatHiveType(type)}`;
    case 'json':
    case 'union':
      return `${expression}::VARCHAR`;
    case 'time':
      return `regexp_replace(${expression}::VARCHAR, '([+-]\\d\\d)$', '\\1:00')`;
    case 'timestamp':
      return `${expression}::TIMESTAMP`;
    case 'array':
      return `list_transform(${expression}, lambda ${item}: ${convertChild(item, type.items)})`;
    case 'map': {
      const entry = `{k: ${convertChild(`${item}['key']`, type.keys)}, v: ${convertChild(`${item}['value']`, type.values)}}`;
      return `map_from_entries(list_transform(map_entries(${expression}), lambda ${item}: ${entry}))`;
    }
    case 'record': {
      const fields = toParquetFields(type.fields, true).map(
        (field, index) =>
          `${quoteIdentifier(field.name)} := ${convertChild(`struct_extract_at(${expression}, ${index + 1})`, field.type)}`,
      );
      return `(CASE WHEN ${expression} IS NOT NULL THEN struct_pack(${fields.join()}) END)`;
    }
    default:
      return expression;
  }
}
