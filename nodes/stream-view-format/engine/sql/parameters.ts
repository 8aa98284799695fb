import {
  type DuckDBPreparedStatement,
  type DuckDBType,
  type DuckDBValue,
  BOOLEAN,
  DECIMAL,
  decimalValue,
  DOUBLE,
  HUGEINT,
  LIST,
  listValue,
  SQLNULL,
  VARCHAR,
} from '@duckdb/node-api';
import { GatewayError } from '../../../lib/errors';
import { ExactNumber, toMessageNumber } from '../../../lib/json/exact-number';
import { isRecord } from '../../../lib/json/objects';
import { writeJson } from '../../../lib/json/write';
import { createConverter } from '../../../lib/schema/convert';
import { MAX_PRECISION } from '../../row-codec/sql-types';
import { resolveParameters } from '../../sql-text';

/** Binds `params`, the JSON text of an array (for `?` and `$1`) or an object (for `$name`). */
export function bindParameters(statement: DuckDBPreparedStatement, params: string): void {
  const names = Array.from({ length: statement.parameterCount }, (_, index) =>
    statement.parameterName(index + 1),
  );
  const values = resolveParameters(params, names);
  for (const [index, name] of names.entries())
    statement.bindValue(index + 1, ...toTypedValue(values.get(name)));
}

function toTypedValue(value: unknown): [DuckDBValue, DuckDBType?] {
  if (Array.isArray(value)) return toTypedList(value);
  if (isRecord(value)) return [writeJson(value)];
  if (typeof value === 'number' && !Number.isSafeInteger(value)) return [value, DOUBLE];
  if (typeof value === 'number' && Math.abs(value) >= 2 ** 31) return [BigInt(value)];
  if (!(value instanceof ExactNumber)) return [value as DuckDBValue];
  // A double from 2^53 up arrives like this, with an exponent.
  if (/e/i.test(String(value)) && typeof toMessageNumber(String(value)) === 'number')
    return [Number(value), DOUBLE];
  const scale = getScale(value);
  return scale === 0
    ? [toUnscaledInteger(value, 0)]
    : [toDecimal(value, scale), DECIMAL(MAX_PRECISION, scale)];
}

function getScale(number: unknown): number {
  const [, fraction = '', exponent = 0] = /(?:\.(\d+))?(?:e(.+))?$/i.exec(String(number)) ?? [];
  return Math.min(Math.max(0, fraction.length - Number(exponent)), MAX_PRECISION);
}

/** The number in units of its last decimal place. */
function toUnscaledInteger(number: unknown, scale: number): bigint {
  try {
    const convert = createConverter({ kind: 'decimal', precision: MAX_PRECISION, scale });
    const [integerPart = '', fraction = ''] = (convert(number) as string).split('.');
    return BigInt(integerPart + fraction.padEnd(scale, '0'));
  } catch {
    throw new GatewayError(
      'invalid_parameters',
      `The parameter ${String(number)} needs more than ${MAX_PRECISION} digits.`,
    );
  }
}

function toDecimal(number: unknown, scale: number): DuckDBValue {
  return decimalValue(toUnscaledInteger(number, scale), MAX_PRECISION, scale);
}

/** Items share the one type that holds them all exactly. */
function toTypedList(items: unknown[]): [DuckDBValue, DuckDBType] {
  const allMatch = (test: (item: unknown) => boolean): boolean =>
    items.every((item) => item === null || test(item));
  const createList = (type: DuckDBType, convert: (item: unknown) => unknown): [DuckDBValue, DuckDBType] => [
    listValue(items.map((item) => (item === null ? null : convert(item)) as DuckDBValue)),
    LIST(type),
  ];
  // A list without values suits a column of any type.
  if (allMatch(() => false)) return createList(SQLNULL, String);
  if (allMatch((item) => typeof item === 'string')) return createList(VARCHAR, String);
  if (allMatch((item) => typeof item === 'boolean')) return createList(BOOLEAN, Boolean);
  if (allMatch((item) => typeof item !== 'string' && /^-?\d{1,38}$/.test(writeJson(item))))
    return createList(HUGEINT, (item) => BigInt(writeJson(item)));
  if (allMatch((item) => typeof item === 'number')) return createList(DOUBLE, Number);
  if (allMatch((item) => typeof item === 'number' || item instanceof ExactNumber)) {
    const scale = items.reduce((maxScale: number, item) => Math.max(maxScale, getScale(item)), 0);
    return createList(DECIMAL(MAX_PRECISION, scale), (item) => toDecimal(item, scale));
  }
  return createList(VARCHAR, (item) => (typeof item === 'string' ? item : writeJson(item)));
}
