import { GatewayError } from '../../../lib/errors';
import { toSqlName } from '../../names';
import type { Query } from '../../protocol';
import type { Catalog } from '../catalog';
import type { TableReference } from './guard';
import type { QueryRunner } from './runner';

/**
 * Replaces each bare view name, as in `FROM view1`, with the view's table name. A table's own name takes
 * precedence. The result is run through the guard like any other statement.
 */
export async function resolveViewNames(query: Query, runner: QueryRunner, catalog: Catalog): Promise<Query> {
  const references = await runner.inspect(query.sql);
  const { tables } = catalog;
  const unknownReferences = references.filter(({ schema, name }) => schema !== 'kps' && !tables.has(name));
  if (unknownReferences.length === 0) return query;
  const tablesByViewName = Map.groupBy(tables.keys(), (table) =>
    toSqlName(tables.get(table)!.view.definition.name ?? ''),
  );
  // One character for each byte, because DuckDB's offsets count bytes.
  let sql = Buffer.from(query.sql).toString('latin1');
  // From the end, so that the remaining offsets stay valid. DuckDB's tree can contain one reference twice.
  const referencesByOffset = new Map(
    unknownReferences.map((reference) => [reference.offset ?? reference.name, reference]),
  );
  for (const reference of [...referencesByOffset.values()].sort(
    (a, b) => (b.offset ?? -1) - (a.offset ?? -1),
  )) {
    const [table, ...otherTables] = tablesByViewName.get(toSqlName(reference.name)) ?? [];
    if (otherTables.length > 0)
      throw new GatewayError(
        'unknown_table',
        `Several views are named ${reference.name}; use one of ${[table, ...otherTables].join(', ')}.`,
      );
    if (table !== undefined) sql = replaceTableName(sql, reference, table);
  }
  return { ...query, sql: Buffer.from(sql, 'latin1').toString() };
}

function replaceTableName(sql: string, { name, offset, hasAlias }: TableReference, table: string): string {
  const identifier = String.raw`((?:"?\w+"?\s*\.\s*)?)(["']?)${RegExp.escape(name)}\2(?!\w)`;
  // The table of DESCRIBE, SUMMARIZE and TABLE has no offset, and can have no alias.
  if (offset === undefined)
    return sql.replace(
      new RegExp(String.raw`(?<=\b(?:describe|desc|show|summarize|table)\s{1,9})${identifier}`, 'gi'),
      `$1"${table}"`,
    );
  const pattern = new RegExp(identifier, 'iy');
  pattern.lastIndex = offset;
  return sql.replace(pattern, `$1"${table}"${hasAlias ? '' : ` AS "${name}"`}`);
}
