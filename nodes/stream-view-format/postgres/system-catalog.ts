// `pg_catalog` and `information_schema`, as common table expressions over lists of what may be queried. DuckDB's
// own system tables stay out of reach, and the engine's guard needs no exception.
import { crc32 } from 'node:zlib';
import { quoteIdentifier } from '../row-codec/sql-types';
import type { SessionSettings } from './settings';
import { type PostgresTable, TYPES_BY_OID } from './types';

const PG_CATALOG_OID = 11;
export const PUBLIC_SCHEMA_OID = 2200;
const OWNER_OID = 10;
const FIRST_USER_OID = 16_384;

/** The columns of each list that Node-RED binds as a JSON parameter. A relation reads it as `datagate_<name>`. */
const SOURCE_COLUMNS = {
  session: 'database_name, user_name',
  settings: 'name, setting',
  schemas: 'oid BIGINT, name',
  tables: 'oid BIGINT, name, schema_oid BIGINT, schema_name, column_count SMALLINT',
  columns: 'table_oid BIGINT, name, number SMALLINT, type_oid BIGINT, type_modifier INTEGER',
  types: 'oid BIGINT, name, sql_name, size SMALLINT, element_oid BIGINT, array_oid BIGINT',
};

export type CatalogSource = keyof typeof SOURCE_COLUMNS;

/** Returns a select list that gives each of `names` the same value. */
function fillColumns(value: string, names: string): string {
  return names
    .split(/\s+/)
    .map((name) => `${value} AS ${name}`)
    .join();
}

/** Parses `name TYPE, name, …`, in which the default type is VARCHAR. */
function parseColumns(columns: string): [name: string, type: string][] {
  return columns.split(/,\s*/).map((column) => {
    const [name = '', type = 'VARCHAR'] = column.split(' ');
    return [name, type];
  });
}

/** Relations for objects that a catalog never has. Clients join them when they describe a table. */
const EMPTY_RELATIONS = {
  pg_am: 'oid BIGINT, amname, amtype',
  pg_attrdef: 'oid BIGINT, adrelid BIGINT, adnum SMALLINT, adbin',
  pg_collation: 'oid BIGINT, collname, collnamespace BIGINT',
  pg_constraint: `oid BIGINT, conname, connamespace BIGINT, contype, conrelid BIGINT, contypid BIGINT, conindid BIGINT,
    conparentid BIGINT, confrelid BIGINT, conkey SMALLINT[], confkey SMALLINT[], confupdtype, confdeltype,
    condeferrable BOOLEAN, condeferred BOOLEAN`,
  pg_depend:
    'classid BIGINT, objid BIGINT, objsubid INTEGER, refclassid BIGINT, refobjid BIGINT, refobjsubid INTEGER, deptype',
  pg_description: 'objoid BIGINT, classoid BIGINT, objsubid INTEGER, description',
  pg_enum: 'oid BIGINT, enumtypid BIGINT, enumsortorder FLOAT, enumlabel',
  pg_extension: 'oid BIGINT, extname, extnamespace BIGINT, extversion',
  pg_index: `indexrelid BIGINT, indrelid BIGINT, indnatts SMALLINT, indnkeyatts SMALLINT, indisunique BOOLEAN,
    indisprimary BOOLEAN, indisclustered BOOLEAN, indisvalid BOOLEAN, indkey SMALLINT[], indclass BIGINT[],
    indoption SMALLINT[], indexprs, indpred`,
  pg_inherits: 'inhrelid BIGINT, inhparent BIGINT, inhseqno INTEGER, inhdetachpending BOOLEAN',
  pg_matviews: 'schemaname, matviewname, matviewowner, definition',
  pg_opclass: 'oid BIGINT, opcname, opcdefault BOOLEAN',
  pg_policy:
    'oid BIGINT, polname, polrelid BIGINT, polcmd, polpermissive BOOLEAN, polroles BIGINT[], polqual, polwithcheck',
  pg_proc: `oid BIGINT, proname, pronamespace BIGINT, prokind, prorettype BIGINT, proargtypes BIGINT[],
    proallargtypes BIGINT[], proargmodes VARCHAR[], proargnames VARCHAR[]`,
  pg_publication: 'oid BIGINT, pubname, puballtables BOOLEAN',
  pg_publication_rel: 'oid BIGINT, prpubid BIGINT, prrelid BIGINT',
  pg_range: 'rngtypid BIGINT, rngsubtype BIGINT, rngmultitypid BIGINT',
  pg_sequence: `seqrelid BIGINT, seqstart BIGINT, seqincrement BIGINT, seqmax BIGINT, seqmin BIGINT, seqcache BIGINT,
    seqcycle BOOLEAN`,
  pg_statistic_ext:
    'oid BIGINT, stxrelid BIGINT, stxname, stxnamespace BIGINT, stxstattarget INTEGER, stxkind VARCHAR[]',
  pg_tablespace: 'oid BIGINT, spcname',
  pg_views: 'schemaname, viewname, viewowner, definition',
  'information_schema.views': 'table_catalog, table_schema, table_name, view_definition',
  'information_schema.routines': 'routine_catalog, routine_schema, routine_name, routine_type',
  'information_schema.table_constraints': `constraint_catalog, constraint_schema, constraint_name, table_catalog,
    table_schema, table_name, constraint_type`,
  'information_schema.key_column_usage': `constraint_catalog, constraint_schema, constraint_name, table_catalog,
    table_schema, table_name, column_name, ordinal_position INTEGER`,
  'information_schema.referential_constraints': `constraint_catalog, constraint_schema, constraint_name,
    unique_constraint_catalog, unique_constraint_schema, unique_constraint_name`,
};

/** Every view is listed as a table, because that is where clients look first. */
const RELATIONS = new Map(
  Object.entries({
    pg_database: `SELECT ${FIRST_USER_OID} AS oid, database_name AS datname, ${OWNER_OID} AS datdba, 6 AS encoding,
      true AS datallowconn, false AS datistemplate, ${fillColumns(`'C'`, 'datcollate datctype')}, NULL::VARCHAR[] AS datacl
      FROM datagate_session`,
    pg_roles: `SELECT ${OWNER_OID} AS oid, user_name AS rolname, true AS rolcanlogin,
      ${fillColumns('false', 'rolsuper rolinherit rolcreaterole rolcreatedb')} FROM datagate_session`,
    pg_settings: 'FROM datagate_settings',
    pg_namespace: `SELECT oid, name AS nspname, ${OWNER_OID} AS nspowner, NULL::VARCHAR[] AS nspacl FROM datagate_schemas`,
    pg_class: `SELECT oid, name AS relname, schema_oid AS relnamespace, ${OWNER_OID} AS relowner, 'r' AS relkind,
      'p' AS relpersistence, 'd' AS relreplident, column_count AS relnatts, -1 AS reltuples, NULL::VARCHAR AS relpartbound,
      ${fillColumns('0', 'reltype reloftype relam reltablespace reltoastrelid relpages relchecks')},
      ${fillColumns('false', 'relhasindex relhasrules relhastriggers relhassubclass relrowsecurity relforcerowsecurity relispartition')},
      ${fillColumns('NULL::VARCHAR[]', 'relacl reloptions')} FROM datagate_tables`,
    pg_tables: `SELECT schema_name AS schemaname, name AS tablename, user_name AS tableowner FROM datagate_tables, datagate_session`,
    pg_attribute: `SELECT table_oid AS attrelid, c.name AS attname, number AS attnum, type_oid AS atttypid,
      type_modifier AS atttypmod, size AS attlen, (element_oid > 0)::INTEGER AS attndims, 'p' AS attstorage,
      -1 AS attstattarget, true AS attislocal, ${fillColumns('0', 'attcollation attinhcount')},
      ${fillColumns('false', 'attnotnull atthasdef attisdropped')}, ${fillColumns(`''`, 'attidentity attgenerated attcompression')},
      ${fillColumns('NULL::VARCHAR[]', 'attacl attoptions')} FROM datagate_columns c JOIN datagate_types t ON t.oid = type_oid`,
    pg_type: `SELECT oid, name AS typname, ${PG_CATALOG_OID} AS typnamespace, ${OWNER_OID} AS typowner, size AS typlen,
      'b' AS typtype, ',' AS typdelim, element_oid AS typelem, array_oid AS typarray, -1 AS typtypmod, false AS typnotnull,
      if(element_oid > 0, 'A', 'U') AS typcategory, if(element_oid > 0, 'pg_catalog.array_in', name || 'in') AS typinput,
      NULL::VARCHAR AS typdefault, ${fillColumns('0', 'typrelid typbasetype typcollation typndims')} FROM datagate_types`,
    'information_schema.schemata': `SELECT database_name AS catalog_name, name AS schema_name, user_name AS schema_owner
      FROM datagate_schemas, datagate_session`,
    'information_schema.tables': `SELECT database_name AS table_catalog, schema_name AS table_schema, name AS table_name,
      'BASE TABLE' AS table_type, 'NO' AS is_insertable_into FROM datagate_tables, datagate_session`,
    'information_schema.columns': `SELECT database_name AS table_catalog, schema_name AS table_schema, r.name AS table_name,
      c.name AS column_name, number::INTEGER AS ordinal_position, NULL::VARCHAR AS column_default, 'YES' AS is_nullable,
      if(element_oid > 0, 'ARRAY', sql_name) AS data_type, NULL::INTEGER AS character_maximum_length,
      (nullif(type_modifier, -1) - 4) >> 16 AS numeric_precision, (nullif(type_modifier, -1) - 4) & 65535 AS numeric_scale,
      if(sql_name LIKE 'time%', 6, NULL) AS datetime_precision, 'pg_catalog' AS udt_schema, t.name AS udt_name,
      'NO' AS is_identity, 'NEVER' AS is_generated
      FROM datagate_columns c JOIN datagate_tables r ON r.oid = table_oid JOIN datagate_types t ON t.oid = type_oid, datagate_session
      ORDER BY table_schema, table_name, ordinal_position`,
    ...Object.fromEntries(
      Object.entries(EMPTY_RELATIONS).map(([relation, columns]) => {
        const selectList = parseColumns(columns).map(([name, type]) => `NULL::${type} AS ${name}`);
        return [relation, `SELECT ${selectList.join()} WHERE false`];
      }),
    ),
  }),
);

/** `name` is `pg_…`, or `information_schema.…`. */
export function isSystemRelation(name: string): boolean {
  return RELATIONS.has(name);
}

/** Returns the definitions of `relations`, and the sources that they read. */
export function createCatalogCtes(relations: ReadonlySet<string>): {
  ctes: string[];
  sources: CatalogSource[];
} {
  const relationCtes = Array.from(
    relations,
    (name) => `${quoteIdentifier(name.replace('information_schema.', ''))} AS (${RELATIONS.get(name)})`,
  );
  const sources = (Object.keys(SOURCE_COLUMNS) as CatalogSource[]).filter((source) =>
    relationCtes.some((cte) => cte.includes(`datagate_${source}`)),
  );
  const sourceCtes = sources.map((source) => {
    const structure = JSON.stringify([Object.fromEntries(parseColumns(SOURCE_COLUMNS[source]))]);
    return `datagate_${source} AS (SELECT unnest(from_json($${source}::VARCHAR, '${structure}'), recursive := true))`;
  });
  return { ctes: [...sourceCtes, ...relationCtes], sources };
}

export function listSourceRows(
  source: CatalogSource,
  tables: PostgresTable[],
  settings: SessionSettings,
): object[] {
  switch (source) {
    case 'session':
      return [{ database_name: settings.database, user_name: settings.user }];
    case 'settings':
      return Array.from(settings.listValues(), ([name, setting]) => ({ name, setting }));
    case 'schemas': {
      const names = new Set(['pg_catalog', 'public', ...tables.map(({ schema }) => schema)]);
      return Array.from(names, (name) => ({ oid: getSchemaOid(name), name }));
    }
    case 'tables':
      return tables.map((table) => ({
        oid: getTableOid(table),
        name: table.name,
        schema_oid: getSchemaOid(table.schema),
        schema_name: table.schema,
        column_count: table.columns.length,
      }));
    case 'columns':
      return tables.flatMap((table) => {
        const oid = getTableOid(table);
        return table.columns.map(({ name, typeOid, typeModifier }, index) => ({
          table_oid: oid,
          name,
          number: index + 1,
          type_oid: typeOid,
          type_modifier: typeModifier,
        }));
      });
    case 'types':
      return Array.from(TYPES_BY_OID.values(), ({ oid, name, sqlName, size, element, arrayOid }) => ({
        oid,
        name,
        sql_name: sqlName,
        size,
        element_oid: element?.oid ?? 0,
        array_oid: arrayOid,
      }));
  }
}

/** An OID is a hash of the name, so it stays the same from one statement to the next. It fits a signed int4. */
function toOid(name: string): number {
  return FIRST_USER_OID + (crc32(name) % (2 ** 31 - FIRST_USER_OID));
}

function getTableOid({ schema, name }: PostgresTable): number {
  return toOid(`${schema}.${name}`);
}

function getSchemaOid(name: string): number {
  return name === 'public' ? PUBLIC_SCHEMA_OID : name === 'pg_catalog' ? PG_CATALOG_OID : toOid(name);
}
