import { GatewayError } from '../../../lib/errors';
import { readJsonLines } from '../../../lib/fs/json-lines';
import { type Fields, getOwn } from '../../../lib/json/objects';
import { parseJson } from '../../../lib/json/parse';
import { createConverter, createRowConverter } from '../../../lib/schema/convert';
import type { Field } from '../../../lib/schema/types';
import type { Warning } from '../../protocol';
import { ColumnEncoder } from '../../row-codec/column-encoder';
import {
  createPrecisionTest,
  MAX_PRECISION,
  quoteIdentifier,
  toSqlType,
  toStorableFields,
} from '../../row-codec/sql-types';
import { createZoneTests, toExposedType } from '../../row-codec/time-zones';
import { type Connection, type Database, quoteLiteral } from '../database';
import { TableAppender } from '../table-appender';

/** Replaces the in-memory table `kps.<name>` by the objects in the JSON Lines file at `path`. */
export async function copyKeyedTable(
  database: Database,
  name: string,
  storeFields: readonly Field[],
  path: string,
): Promise<void> {
  const table = `kps.${quoteIdentifier(name)}`;
  const fields = toStorableFields(await inferScales(storeFields, path));
  const columns = fields.map((field) => ({
    ...field,
    convert: createConverter(field.type, { exact: true }),
    temporalFields: createZoneTests(field.type).map((hasZone) => ({ hasZone, isZoned: false })),
    isTooPrecise: createPrecisionTest(field.type),
  }));
  const truncatedNames = new Set<string>();
  const invalidNames = new Set<string>();
  let partialCount = 0;

  const encodeObject = (object: Fields, encoders: ColumnEncoder[], rowIndex: number): void => {
    let isPartial = false;
    for (const [index, column] of columns.entries()) {
      try {
        const value = column.convert(getOwn(object, column.name));
        if (value === null) continue;
        encoders[index]!.set(rowIndex, value);
        for (const field of column.temporalFields) field.isZoned ||= field.hasZone(value);
        if (!column.isTooPrecise?.(value)) continue;
        truncatedNames.add(column.name);
      } catch {
        invalidNames.add(column.name);
      }
      isPartial = true;
    }
    if (isPartial) partialCount++;
  };

  // A failed cast aborts a transaction, so the copy is filled under another name.
  const stagedTable = 'data.keyed_copy';
  await database.withConnection(async (connection) => {
    const definitions = fields.map((field) => `${quoteIdentifier(field.name)} ${toSqlType(field.type)}`);
    await connection.run(`CREATE OR REPLACE TABLE ${stagedTable} (${definitions.join()})`);
    const appender = new TableAppender(
      connection,
      'data',
      'keyed_copy',
      fields.map(({ type }) => type),
    );
    try {
      for await (const lines of readJsonLines(path)) {
        const encoders = fields.map(({ type }) => new ColumnEncoder(type, lines.length));
        lines.forEach((line, rowIndex) => encodeObject(parseJson(line) as Fields, encoders, rowIndex));
        const [uncastable] = await appender.append({
          rowCount: lines.length,
          columns: encoders.map((encoder) => encoder.finish()),
        });
        if (uncastable)
          throw new GatewayError(
            'invalid_input',
            `SQL cannot hold the value ${uncastable.text} of kps.${name}.`,
          );
      }
      appender.flush();
    } finally {
      appender.close();
    }
    const values = columns.map(({ name: columnName, type, temporalFields }) => {
      const exposedType = toExposedType(
        type,
        temporalFields.map(({ isZoned }) => isZoned),
      );
      return `${quoteIdentifier(columnName)}::${exposedType} AS ${quoteIdentifier(columnName)}`;
    });
    // As the table's comment, the warning changes in the same commit as the rows.
    const warning =
      partialCount > 0 && createWarning(`kps.${name}`, partialCount, [...truncatedNames], [...invalidNames]);
    await connection.run(`BEGIN; CREATE OR REPLACE TABLE ${table} AS SELECT ${values.join()} FROM ${stagedTable}; DROP TABLE ${stagedTable};
      DROP TABLE IF EXISTS temp.staging;
      COMMENT ON TABLE ${table} IS ${warning ? quoteLiteral(JSON.stringify(warning)) : 'NULL'}; COMMIT`);
  });
}

/** Returns a warning for each of these copies that has truncated or NULL values, as the connection's transaction sees it. */
export async function readKeyedWarnings(
  connection: Connection,
  names: readonly string[],
): Promise<Warning[]> {
  if (names.length === 0) return [];
  const result = await connection.run(
    "SELECT table_name, comment FROM duckdb_tables() WHERE schema_name = 'kps' AND comment IS NOT NULL",
  );
  return ((await result.getRows()) as [string, string][])
    .filter(([name]) => names.includes(name))
    .map(([, comment]) => JSON.parse(comment) as Warning);
}

function createWarning(
  table: string,
  count: number,
  truncatedNames: string[],
  invalidNames: string[],
): Warning {
  const causes = [
    truncatedNames.length > 0 && `a time cut to the microsecond (${truncatedNames.join()})`,
    invalidNames.length > 0 &&
      `a value that its SQL type cannot hold, which reads NULL (${invalidNames.join()})`,
  ];
  const castAdvice = truncatedNames.length > 0 ? ' A time can then be cast to TIMESTAMPTZ_NS.' : '';
  const message = `Of the objects in ${table}, ${count} had ${causes.filter(Boolean).join(' or ')}. For every digit, make the property a String.${castAdvice}`;
  return { table, count, unparsed: 0, partial: count, message };
}

/** Gives each decimal without a stated scale the smallest scale at which the most values fit. */
async function inferScales(fields: readonly Field[], path: string): Promise<readonly Field[]> {
  const unscaled = fields.filter(({ type }) => type.kind === 'decimal' && type.precision === undefined);
  if (unscaled.length === 0) return fields;
  const countsByName = new Map(unscaled.map(({ name }) => [name, Array<number>(MAX_PRECISION + 1).fill(0)]));
  const convert = createRowConverter(unscaled);
  for await (const lines of readJsonLines(path)) {
    for (const row of lines.map((line) => convert(parseJson(line)))) {
      for (const [name, countsByScale] of countsByName) {
        const [integer = '', fraction = ''] = ((row[name] as string | null) ?? '')
          .replace(/^-?0?/, '')
          .split('.');
        for (let scale = fraction.length; scale <= MAX_PRECISION - integer.length; scale++)
          countsByScale[scale]!++;
      }
    }
  }
  return fields.map(({ name, type }) => {
    const counts = countsByName.get(name);
    if (!counts) return { name, type };
    return {
      name,
      type: { kind: 'decimal', precision: MAX_PRECISION, scale: counts.indexOf(Math.max(...counts)) },
    };
  });
}
