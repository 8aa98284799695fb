// The SQL of a view. Its stored columns are named by position, so users' names appear only in the exposed SQL views.
import type { Field } from '../../lib/schema/types';
import { isPassthroughFormat, type ViewDefinition } from '../catalog/definitions';
import type { SequenceRange } from '../log/segments';
import { quoteIdentifier, toSqlType } from '../row-codec/sql-types';
import { groupZonesByColumn, toExposedType } from '../row-codec/time-zones';
import { EVENT_FIELDS } from '../row-codec/view-rows';
import { quoteLiteral } from './database';
import { EVENT_FUNCTIONS } from './event-functions';

/** What the SQL views of a view depend on. */
export interface ViewLayout {
  streamId: number;
  definition: ViewDefinition;
  chunks: readonly (SequenceRange & { path: string })[];
  zonedFieldIds: readonly number[];
  hasPlaceholders: boolean;
}

/** Counts `RowCounts` over stored rows. */
export const COUNT_COLUMNS = `count_if(is_placeholder IS NULL), count_if(is_placeholder AND error IS NOT NULL),
  count(DISTINCT seq) FILTER (is_placeholder IS NULL AND error IS NOT NULL)`;

export function listStoredFields({ format }: ViewDefinition): Field[] {
  return [...EVENT_FIELDS, ...format.columns.map(({ type }, index) => ({ name: `c${index}`, type }))];
}

/** The table in the schema `data` that holds the rows which are in no chunk yet. */
export function getTailName({ revision }: ViewDefinition): string {
  return `tail_${revision}`;
}

/** All the stored rows, expired or not. */
export function getRowsName({ revision }: ViewDefinition): string {
  return `data.rows_${revision}`;
}

/** The variables of a connection that hold the first and the last event of a stream that its queries see. */
export function getRangeVariables(streamId: number): [first: string, last: string] {
  return [`first_${streamId}`, `last_${streamId}`];
}

export function formatCreateTail(definition: ViewDefinition): string {
  const columns = listStoredFields(definition).map((field) => `${field.name} ${toStoredType(field)}`);
  return `CREATE OR REPLACE TABLE data.${getTailName(definition)} (${columns.join()})`;
}

/** The rows of a passthrough view for the events from `first` to `last`, in the form of stored rows. */
export function formatEventRows(streamId: number, first: string | number, last: string | number): string {
  return `(SELECT seq, ${formatEventCall('timestamp', streamId)}::BIGINT AS ts, NULL::BOOLEAN AS is_placeholder,
    NULL::VARCHAR AS error, ${formatEventCall('body', streamId)} AS c0 FROM range(${first}, ${last} + 1) AS numbers(seq))`;
}

/** Creates `main.<table>` and `events.<table>`, and the view of all stored rows. */
export function formatCreateViews(layout: ViewLayout): string {
  const { streamId, definition, chunks, zonedFieldIds, hasPlaceholders } = layout;
  const [first, last] = getRangeVariables(streamId).map((name) => `getvariable('${name}')`);
  const statements: string[] = [];
  let rows = formatEventRows(streamId, `${first}::BIGINT`, `${last}::BIGINT`);
  if (!isPassthroughFormat(definition.format)) {
    const sources = [
      { from: `data.${getTailName(definition)}`, where: `seq >= ${first} AND seq <= ${last}` },
    ];
    if (chunks.length > 0) {
      // A bound that excludes no chunk's rows folds to true, so that `seq` is not even read.
      sources.unshift({
        from: `read_parquet([${chunks.map(({ path }) => quoteLiteral(path)).join()}], hive_partitioning = false)`,
        where: `(${first} <= ${chunks[0]!.firstSequence} OR seq >= ${first}) AND (${last} >= ${chunks.at(-1)!.lastSequence} OR seq <= ${last})`,
      });
    }
    rows = `(${sources.map(({ from, where }) => `FROM ${from} WHERE ${where}`).join(' UNION ALL ')})`;
    statements.push(
      `CREATE OR REPLACE VIEW ${getRowsName(definition)} AS ${sources.map(({ from }) => `FROM ${from}`).join(' UNION ALL ')}`,
    );
  }
  const zones = groupZonesByColumn(definition.format.columns, zonedFieldIds);
  const columns = definition.format.columns.map(
    (field, index) =>
      `${formatExposedValue(`c${index}`, field, zones[index]!)} AS ${quoteIdentifier(field.name)}`,
  );
  const table = quoteIdentifier(definition.table);
  return [
    ...statements,
    `CREATE OR REPLACE VIEW main.${table} AS SELECT ${columns.join()} FROM ${rows} ${hasPlaceholders ? 'WHERE is_placeholder IS NULL' : ''}`,
    `CREATE OR REPLACE VIEW events.${table} AS SELECT seq AS _seq, make_timestamptz(ts * 1000) AS _ts,
      ${formatEventCall('headers', streamId)}::JSON::MAP(VARCHAR, VARCHAR) AS _headers,
      ${formatEventCall('body', streamId)} AS _body, error AS _error, ${columns.join()} FROM ${rows}`,
  ].join(';');
}

export function formatDropExposedViews({ table }: ViewDefinition): string {
  return ['main', 'events']
    .map((schema) => `DROP VIEW IF EXISTS ${schema}.${quoteIdentifier(table)}`)
    .join(';');
}

export function formatDropStoredRows(definition: ViewDefinition): string {
  return `DROP VIEW IF EXISTS ${getRowsName(definition)}; DROP TABLE IF EXISTS data.${getTailName(definition)}`;
}

/** Parquet has no type that keeps the offset of a time of day. */
function toStoredType({ type }: Field): string {
  return toSqlType(type, ['time']);
}

function formatExposedValue(column: string, field: Field, zones: boolean[]): string {
  if (zones.length === 0) return column;
  // A cast to TIMESTAMP would go through ICU's calendar.
  if (field.type.kind === 'timestamp') return zones[0] ? column : `make_timestamp(epoch_us(${column}))`;
  return `${column}::${toSqlType(field.type)}::${toExposedType(field.type, zones)}`;
}

function formatEventCall(name: keyof typeof EVENT_FUNCTIONS, streamId: number): string {
  return `${EVENT_FUNCTIONS[name]}(${streamId}, seq)`;
}
