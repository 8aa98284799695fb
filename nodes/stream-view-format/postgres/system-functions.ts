// PostgreSQL's system information functions, each as a DuckDB expression.
import { quoteLiteral } from '../sql-text';
import { SERVER_VERSION, type SessionSettings } from './settings';
import { PUBLIC_SCHEMA_OID } from './system-catalog';
import { getType } from './types';

interface FunctionCall {
  /** Returns the translated argument, or `NULL` if it is omitted. */
  getArgument(this: void, index: number): string;
  /** Returns the argument's value if it is a string literal. */
  getLiteral(this: void, index: number): string | undefined;
  requireRelation(this: void, name: string): void;
  settings: SessionSettings;
}

type FunctionTranslator = (call: FunctionCall) => string;

/** Written without parentheses. `user` is left out, because it is a common column name. */
export const SESSION_KEYWORDS = new Set([
  'current_user',
  'session_user',
  'current_role',
  'current_schema',
  'current_catalog',
]);

function defineAliases(names: string, translate: FunctionTranslator): [string, FunctionTranslator][] {
  return names.split(/\s+/).map((name) => [name, translate]);
}

/** Looks `key` up through a map, because a correlated subquery could capture the column names in `key`. */
function formatLookup(relation: string, keyColumn: string, valueColumn: string, key: string): string {
  return `(SELECT map(list(${keyColumn}), list(${valueColumn})) FROM ${relation})[${key}]`;
}

const FUNCTIONS: Record<string, FunctionTranslator> = {
  version: () => quoteLiteral(`PostgreSQL ${SERVER_VERSION} (Datagate)`),
  current_schema: () => `'public'`,
  current_schemas: ({ getArgument }) => `if(${getArgument(0)}, ['pg_catalog', 'public'], ['public'])`,
  current_setting({ getArgument, getLiteral, requireRelation, settings }) {
    const name = getLiteral(0);
    if (name !== undefined && getArgument(1) === 'NULL')
      return quoteLiteral(settings.getValue(name.toLowerCase()));
    requireRelation('pg_settings');
    return formatLookup('pg_settings', 'name', 'setting', `lower(${getArgument(0)})`);
  },
  format_type({ getArgument, requireRelation }) {
    requireRelation('pg_type');
    const oid = getArgument(0);
    const modifier = getArgument(1);
    const { oid: numericOid, arrayOid } = getType('numeric');
    const precision = `if(${oid} IN (${numericOid}, ${arrayOid}) AND ${modifier} >= 4,
      format('({},{})', (${modifier}::INTEGER - 4) >> 16, (${modifier}::INTEGER - 4) & 65535), '')`;
    return `replace(${formatLookup('datagate_types', 'oid', 'sql_name', oid)}, 'numeric', 'numeric' || ${precision})`;
  },
  pg_table_is_visible({ getArgument, requireRelation }) {
    requireRelation('pg_class');
    return `list_contains((SELECT list(oid) FROM pg_class WHERE relnamespace = ${PUBLIC_SCHEMA_OID}), ${getArgument(0)})`;
  },
  to_regclass({ getArgument, requireRelation }) {
    requireRelation('pg_class');
    const text = `${getArgument(0)}::VARCHAR`;
    const qualifiedName = `regexp_replace(replace(${text}, '"', ''), '^([^.]*)$', 'public.\\1')`;
    return `coalesce(TRY_CAST(${text} AS BIGINT), ${formatLookup('datagate_tables', `schema_name || '.' || name`, 'oid', qualifiedName)})`;
  },
  to_regtype({ getArgument, requireRelation }) {
    requireRelation('pg_type');
    const name = `lower(${getArgument(0)})`;
    return `coalesce(${['name', 'sql_name'].map((column) => formatLookup('datagate_types', column, 'oid', name)).join()})`;
  },
  quote_ident({ getArgument }) {
    const name = getArgument(0);
    return `if(regexp_full_match(${name}, '[a-z_][a-z0-9_]*'), ${name}, '"' || replace(${name}, '"', '""') || '"')`;
  },
  parse_ident: ({ getArgument }) => `string_split(replace(${getArgument(0)}, '"', ''), '.')`,
  array_lower: ({ getArgument }) => `if(len(${getArgument(0)}) > 0, 1, NULL)`,
  array_upper: ({ getArgument }) => `nullif(len(${getArgument(0)}), 0)`,
  // Applied only to the key columns of indexes and constraints, of which there are none.
  _pg_expandarray: () => 'NULL::STRUCT(x INTEGER, n INTEGER)',
  pg_encoding_to_char: () => `'UTF8'`,
  pg_backend_pid: () => '0',
};

export const SYSTEM_FUNCTIONS: ReadonlyMap<string, FunctionTranslator> = new Map([
  ...Object.entries(FUNCTIONS),
  ...defineAliases('current_database current_catalog', ({ settings }) => quoteLiteral(settings.database)),
  ...defineAliases('current_user session_user current_role pg_get_userbyid', ({ settings }) =>
    quoteLiteral(settings.user),
  ),
  ...defineAliases(
    `pg_type_is_visible pg_function_is_visible pg_collation_is_visible pg_has_role has_table_privilege has_column_privilege
    has_any_column_privilege has_schema_privilege has_database_privilege has_type_privilege has_function_privilege`,
    () => 'true',
  ),
  ...defineAliases('pg_is_in_recovery pg_is_other_temp_schema pg_relation_is_publishable', () => 'false'),
  ...defineAliases(
    `obj_description col_description shobj_description pg_get_expr pg_get_indexdef pg_get_constraintdef pg_get_viewdef
    pg_get_serial_sequence pg_get_statisticsobjdef_columns pg_get_partkeydef pg_get_function_result pg_size_pretty`,
    () => 'NULL::VARCHAR',
  ),
  ...defineAliases('pg_table_size pg_relation_size pg_total_relation_size', () => 'NULL::BIGINT'),
]);
