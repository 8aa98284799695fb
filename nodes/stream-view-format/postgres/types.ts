// The PostgreSQL types that the endpoint knows. Both Node-RED and the engine import this file.

export interface PostgresType {
  oid: number;
  /** The name in `pg_type`. */
  name: string;
  /** The name in `information_schema` and `format_type`. */
  sqlName: string;
  /** The size in bytes, or -1 if it varies. */
  size: number;
  /** The DuckDB type to which a parameter of this type is cast. */
  duckDbType: string;
  /** 0 for an array type. */
  arrayOid: number;
  element?: PostgresType;
}

function defineType(
  oid: number,
  arrayOid: number,
  size: number,
  sqlName: string,
  duckDbType: string,
): Omit<PostgresType, 'name'> {
  return { oid, arrayOid, size, sqlName, duckDbType };
}

const SCALAR_TYPES = {
  bool: defineType(16, 1000, 1, 'boolean', 'BOOLEAN'),
  bytea: defineType(17, 1001, -1, 'bytea', 'BLOB'),
  name: defineType(19, 1003, 64, 'name', 'VARCHAR'),
  int8: defineType(20, 1016, 8, 'bigint', 'BIGINT'),
  int2: defineType(21, 1005, 2, 'smallint', 'SMALLINT'),
  int4: defineType(23, 1007, 4, 'integer', 'INTEGER'),
  text: defineType(25, 1009, -1, 'text', 'VARCHAR'),
  oid: defineType(26, 1028, 4, 'oid', 'BIGINT'),
  json: defineType(114, 199, -1, 'json', 'JSON'),
  float4: defineType(700, 1021, 4, 'real', 'FLOAT'),
  float8: defineType(701, 1022, 8, 'double precision', 'DOUBLE'),
  bpchar: defineType(1042, 1014, -1, 'character', 'VARCHAR'),
  varchar: defineType(1043, 1015, -1, 'character varying', 'VARCHAR'),
  date: defineType(1082, 1182, 4, 'date', 'DATE'),
  time: defineType(1083, 1183, 8, 'time without time zone', 'TIME'),
  timestamp: defineType(1114, 1115, 8, 'timestamp without time zone', 'TIMESTAMP'),
  timestamptz: defineType(1184, 1185, 8, 'timestamp with time zone', 'TIMESTAMPTZ'),
  interval: defineType(1186, 1187, 16, 'interval', 'INTERVAL'),
  timetz: defineType(1266, 1270, 12, 'time with time zone', 'TIMETZ'),
  numeric: defineType(1700, 1231, -1, 'numeric', 'DECIMAL'),
  uuid: defineType(2950, 2951, 16, 'uuid', 'UUID'),
  jsonb: defineType(3802, 3807, -1, 'jsonb', 'JSON'),
};

export type ScalarTypeName = keyof typeof SCALAR_TYPES;

export const TYPES_BY_OID: ReadonlyMap<number, PostgresType> = new Map(
  Object.entries(SCALAR_TYPES).flatMap(([name, definition]): [number, PostgresType][] => {
    const element = { name, ...definition };
    const { arrayOid: oid, sqlName, duckDbType } = definition;
    const array = { ...defineType(oid, 0, -1, `${sqlName}[]`, `${duckDbType}[]`), name: `_${name}`, element };
    return [
      [element.oid, element],
      [oid, array],
    ];
  }),
);

export function getType(name: ScalarTypeName): PostgresType {
  return TYPES_BY_OID.get(SCALAR_TYPES[name].oid)!;
}

/** PostgreSQL's binary dates and timestamps count from 2000-01-01. */
export const EPOCH_OFFSET_DAYS = 10_957;
export const MICROSECONDS_PER_DAY = 86_400_000_000n;

export interface PostgresColumn {
  name: string;
  typeOid: number;
  /** The precision and scale of a `numeric`, or -1. */
  typeModifier: number;
}

export interface PostgresTable {
  schema: string;
  name: string;
  columns: PostgresColumn[];
}

/** `formatCodes` is the list in a Bind message: empty for text, one code for all values, or one for each. */
export function isBinaryFormat(formatCodes: readonly number[], index: number): boolean {
  return formatCodes[formatCodes.length === 1 ? 0 : index] === 1;
}
