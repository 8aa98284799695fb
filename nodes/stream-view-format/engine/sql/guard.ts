import { GatewayError } from '../../../lib/errors';
import { type Fields, isRecord } from '../../../lib/json/objects';

/** A table that a statement reads. Names are in lower case; `schema` is blank, `events` or `kps`. */
export interface TableReference {
  schema: string;
  name: string;
  /** The byte offset of the reference in the statement, where DuckDB records one. */
  offset: number | undefined;
  hasAlias: boolean;
}

/** The blank name stands for the default schema. */
export const QUERYABLE_SCHEMAS: ReadonlySet<string> = new Set(['', 'events', 'kps']);
const TABLE_FUNCTIONS = new Set(['range', 'generate_series', 'unnest', 'json_each', 'json_tree']);
/** They read settings, paths or other statements, change state, or sleep. */
const DENIED_FUNCTIONS =
  /^(?:pg_|duckdb_|datagate_|json_(?:de)?serialize_|(?:current_setting|getenv|getvariable|sleep_ms|write_log|nextval|currval|setval|setseed|get_block_size|format_type)$)/;

/**
 * Checks the tree that `json_serialize_sql` gave, and returns the tables that it names. The caller must
 * refuse any that it does not know: DuckDB would read an unknown name as a file or a system table.
 */
export function validateStatement(serialized: string): TableReference[] {
  // A constant such as 1e400 is written as a bare word.
  const tree = JSON.parse(serialized.replace(/"value":-?Infinity/g, '"value":0')) as Fields;
  if (tree.error) {
    if (tree.error_type === 'parser')
      throw new GatewayError('invalid_sql', `Parser Error: ${String(tree.error_message)}`);
    throw createDeniedError('Only SELECT can be run here (a PIVOT needs its IN list)');
  }
  const statements = tree.statements as unknown[];
  if (statements.length !== 1) throw createDeniedError('Send exactly one statement');
  const references: TableReference[] = [];
  visitNode(statements, new Set(), references);
  return references;
}

function createDeniedError(reason: string): GatewayError {
  return new GatewayError('sql_not_allowed', `${reason}.`);
}

/** DuckDB folds only ASCII letters. */
function toAsciiLowerCase(name: unknown): string {
  return typeof name === 'string' ? name.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) : '';
}

/** `ctes` are the WITH names that are in scope. */
function visitNode(node: unknown, outerCtes: ReadonlySet<string>, references: TableReference[]): void {
  if (Array.isArray(node)) for (const item of node) visitNode(item, outerCtes, references);
  if (!isRecord(node)) return;
  let ctes = outerCtes;
  // Each sees those before it, and not itself.
  for (const { key, value } of (node.cte_map as { map: Fields[] } | undefined)?.map ?? []) {
    visitNode(value, ctes, references);
    ctes = new Set(ctes).add(toAsciiLowerCase(key));
  }
  validateNode(node, ctes, references);
  for (const [key, child] of Object.entries(node)) {
    const recursive = node.type === 'RECURSIVE_CTE_NODE' && key === 'right';
    if (key !== 'cte_map')
      visitNode(child, recursive ? new Set(ctes).add(toAsciiLowerCase(node.cte_name)) : ctes, references);
  }
}

function validateNode(node: Fields, ctes: ReadonlySet<string>, references: TableReference[]): void {
  if (DENIED_FUNCTIONS.test(toAsciiLowerCase(node.function_name)))
    throw createDeniedError(`The function ${toAsciiLowerCase(node.function_name)} is not available here`);
  if (node.type === 'TABLE_FUNCTION') {
    const name = toAsciiLowerCase((node.function as Fields).function_name);
    if (!TABLE_FUNCTIONS.has(name))
      throw createDeniedError(
        `The table function ${name} is not available here; these are: ${[...TABLE_FUNCTIONS].join(', ')}`,
      );
  } else if (node.type === 'SHOW_REF') {
    if (!node.query && toAsciiLowerCase(node.table_name) !== '"tables"')
      throw createDeniedError('Of SHOW, only SHOW TABLES works here');
  } else if (node.type === 'BASE_TABLE') {
    const [schema, name] = [toAsciiLowerCase(node.schema_name), toAsciiLowerCase(node.table_name)];
    if (node.catalog_name !== '' || !QUERYABLE_SCHEMAS.has(schema))
      throw createDeniedError('A table is named stream_…, events.stream_… or kps.<alias>');
    const offset = Number.isSafeInteger(node.query_location) ? (node.query_location as number) : undefined;
    if (schema !== '' || !ctes.has(name))
      references.push({ schema, name, offset, hasAlias: node.alias !== '' });
  }
}
