import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { CATALOG } from '../support';

export const createLakeCatalog = (lakeDir, options = {}) => ({
  ...CATALOG,
  lakeDir,
  lakeIntervalSeconds: 0.1,
  ...options,
});

/** `count` lines of CSV, each a number from `first` on and a word. */
export const createNumberedLines = (first, count) =>
  Array.from({ length: count }, (_, index) => `${first + index},w\n`).join('');

/** Reads a table's files as any user of DuckDB would. In `sql`, the table is `t`. */
export async function readLake(lake, table, sql) {
  const instance = await DuckDBInstance.create(':memory:', { threads: '1' });
  const connection = await instance.connect();
  try {
    const files = join(lake, 'default', table, '*/*.parquet');
    return (await connection.runAndReadAll(`WITH t AS (FROM '${files}') ${sql}`)).getRowObjectsJS();
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

export function listParquetFiles(lake, table) {
  const names = readdirSync(join(lake, 'default', table), { recursive: true, encoding: 'utf8' });
  return names.filter((name) => name.endsWith('.parquet')).sort();
}

/** Returns the `env` of a Node-RED whose clock is `days` ahead. A later call changes it from its next start. */
export function setClockOffset(directory, days) {
  const script = join(directory, 'clock.js');
  writeFileSync(script, `const { now } = Date; Date.now = () => now() + ${days * 86_400_000};`);
  return { NODE_OPTIONS: `--require ${JSON.stringify(script)}` };
}

export const EVERY_TYPE = {
  schema: [
    'ok boolean, i8 tinyint, i16 smallint, i32 int, i64 bigint, u8 uint8, u16 uint16, u32 uint32, u64 uint64',
    'f float, d double, money decimal(38,9), small decimal(4,2), free decimal, userName string, size enum{S,M}',
    'bin bytes, day date, utc timestamp, local timestamp, at time, zoned time, j json, u union<int,string>, nothing null',
    'list array<array<uint64>>, m map<string,decimal(30,1)>, mixed record<local:array<timestamp>,utc:timestamp,at:time>',
    'byNumber map<int,timestamp>',
    'r record<Bin:bytes,`a-b`:json,at:time,inner:record<ts:timestamp>>, `a", b` string, __proto__ int',
  ].join(', '),
  events: [
    '{"ok":true,"i8":-128,"i16":-32768,"i32":-2147483648,"i64":-9223372036854775808,"u8":255,"u16":65535,' +
      '"u32":4294967295,"u64":18446744073709551615,"f":0.1,"d":1.7976931348623157e+308,' +
      '"money":12345678901234567890123456789.123456789,"small":-0.05,"free":0.000000000001,"userName":"é\'\\n😀","size":"M",' +
      '"bin":"/wA=","day":"1500-02-28","utc":"2024-01-01T10:00:00.000001Z","local":"1969-12-31T23:59:59.250001",' +
      '"at":"23:59:59.999999","zoned":"10:00:00+02:00","j":{"z":1.00000000000000000001,"a":[18446744073709551617]},' +
      '"u":"text","nothing":null,"list":[[18446744073709551615,null,1],null,[]],"m":{"__proto__":12345678901234567890.1},' +
      '"mixed":{"local":["2024-01-01T10:00:00"],"utc":"2024-01-01T10:00:00Z","at":"10:00:00"},' +
      '"byNumber":{"7":"2024-01-01T10:00:00Z"},' +
      '"r":{"Bin":"AFw=","a-b":{"n":1},"at":"10:00:00Z","inner":{"ts":"2024-01-01T10:00:00.5Z"}},"a\\", b":"x","__proto__":1}',
    '{"i64":9007199254740993,"u64":5,"d":"NaN","f":-1e-7,"r":{"inner":null},"list":[],"m":{},"u":3,"j":"text"}',
    '{"ok":false,"utc":"9999-12-31T23:59:59.999999Z","local":"1500-02-28T00:00:00.000001"}',
  ],
};
