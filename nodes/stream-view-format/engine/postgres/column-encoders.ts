// Maps DuckDB's types to PostgreSQL's, and its values to the protocol's text and binary formats.
import {
  type DuckDBBlobValue,
  DuckDBDateValue,
  type DuckDBIntervalValue,
  type DuckDBListValue,
  type DuckDBTimestampMillisecondsValue,
  type DuckDBTimestampSecondsValue,
  type DuckDBTimestampValue,
  type DuckDBTimeTZValue,
  type DuckDBTimeValue,
  type DuckDBType,
  DuckDBTypeId as TypeId,
  type DuckDBValue,
} from '@duckdb/node-api';
import { writeJson } from '../../../lib/json/write';
import { encodeInt16, encodeInt32 } from '../../postgres/backend-messages';
import { EPOCH_OFFSET_DAYS, getType, MICROSECONDS_PER_DAY, type ScalarTypeName } from '../../postgres/types';
import { createValueConverter } from '../sql/values';

const MAX_INT32 = 2 ** 31 - 1;
const MAX_INT64 = 2n ** 63n - 1n;

/** The functions take a value that is not NULL. */
export interface ColumnEncoder<T = DuckDBValue> {
  typeOid: number;
  /** 0 if the type cannot be an array's element. */
  arrayOid: number;
  typeModifier: number;
  toText(this: void, value: T): string;
  toBinary(this: void, value: T): Buffer;
}

function defineEncoder<T>(
  typeName: ScalarTypeName,
  toText: (value: T) => string,
  toBinary = (value: T): Buffer => Buffer.from(toText(value)),
): ColumnEncoder {
  const { oid, arrayOid } = getType(typeName);
  return { typeOid: oid, arrayOid, typeModifier: -1, toText, toBinary } as ColumnEncoder;
}

export function createColumnEncoder(type: DuckDBType): ColumnEncoder {
  switch (type.typeId) {
    case TypeId.BOOLEAN:
      return defineEncoder(
        'bool',
        (value: boolean) => (value ? 't' : 'f'),
        (value) => Buffer.of(Number(value)),
      );
    case TypeId.TINYINT:
    case TypeId.UTINYINT:
    case TypeId.SMALLINT:
      return defineEncoder('int2', String, encodeInt16);
    case TypeId.USMALLINT:
    case TypeId.INTEGER:
      return defineEncoder('int4', String, encodeInt32);
    case TypeId.UINTEGER:
    case TypeId.BIGINT:
      return defineEncoder('int8', String, (value: number | bigint) => encodeInt64(BigInt(value)));
    case TypeId.UBIGINT:
    case TypeId.HUGEINT:
    case TypeId.UHUGEINT:
    case TypeId.BIGNUM:
      return defineEncoder('numeric', String, encodeNumeric);
    case TypeId.DECIMAL:
      return {
        ...defineEncoder('numeric', String, encodeNumeric),
        typeModifier: ((type.width << 16) | type.scale) + 4,
      };
    case TypeId.FLOAT: {
      const toShortestFloat = createValueConverter(type, true);
      return defineEncoder(
        'float4',
        (value: number) => String(toShortestFloat(value)),
        (value) => Buffer.from(Float32Array.of(value).buffer).swap32(),
      );
    }
    case TypeId.DOUBLE:
      return defineEncoder('float8', String, (value: number) =>
        Buffer.from(Float64Array.of(value).buffer).swap64(),
      );
    case TypeId.BLOB:
      return defineEncoder(
        'bytea',
        ({ bytes }: DuckDBBlobValue) => `\\x${bytes.toHex()}`,
        ({ bytes }) => Buffer.from(bytes),
      );
    case TypeId.UUID:
      return defineEncoder('uuid', String, (value) => Buffer.from(String(value).replaceAll('-', ''), 'hex'));
    case TypeId.DATE:
      return defineEncoder('date', ({ days }: DuckDBDateValue) => formatDate(days, ''), encodeDate);
    case TypeId.TIME:
      return defineEncoder(
        'time',
        ({ micros }: DuckDBTimeValue) => formatTime(Number(micros)),
        ({ micros }) => encodeInt64(micros),
      );
    case TypeId.TIME_TZ:
      return defineEncoder('timetz', String, ({ micros, offset }: DuckDBTimeTZValue) =>
        Buffer.concat([encodeInt64(micros), encodeInt32(-offset)]),
      );
    case TypeId.TIMESTAMP:
      return createTimestampEncoder('timestamp', ({ micros }: DuckDBTimestampValue) => micros);
    case TypeId.TIMESTAMP_TZ:
      return createTimestampEncoder('timestamptz', ({ micros }: DuckDBTimestampValue) => micros);
    case TypeId.TIMESTAMP_MS:
      return createTimestampEncoder(
        'timestamp',
        ({ millis }: DuckDBTimestampMillisecondsValue) => millis * 1000n,
      );
    case TypeId.TIMESTAMP_S:
      return createTimestampEncoder(
        'timestamp',
        ({ seconds }: DuckDBTimestampSecondsValue) => seconds * 1_000_000n,
      );
    case TypeId.INTERVAL:
      return defineEncoder('interval', formatInterval, ({ months, days, micros }) =>
        Buffer.concat([encodeInt64(micros), encodeInt32(days), encodeInt32(months)]),
      );
    case TypeId.LIST:
    case TypeId.ARRAY: {
      const element = createColumnEncoder(type.valueType);
      // PostgreSQL's nested arrays must be rectangular, and a list of records is simpler as one JSON value.
      return element.arrayOid === 0 ? createJsonEncoder(type) : createArrayEncoder(element);
    }
    case TypeId.MAP:
    case TypeId.STRUCT:
    case TypeId.UNION:
    case TypeId.VARIANT:
      return createJsonEncoder(type);
    case TypeId.VARCHAR:
      return type.alias === 'JSON' ? createJsonEncoder(type) : defineEncoder('text', String);
    default: {
      // Includes times with nanoseconds, which PostgreSQL's types would round.
      const convert = createValueConverter(type, true);
      return defineEncoder('text', (value: DuckDBValue) => String(convert(value)));
    }
  }
}

function createJsonEncoder(type: DuckDBType): ColumnEncoder {
  const convert = createValueConverter(type, true);
  return { ...defineEncoder('json', (value: DuckDBValue) => writeJson(convert(value))), arrayOid: 0 };
}

function createArrayEncoder(element: ColumnEncoder): ColumnEncoder {
  const formatItem = (item: DuckDBValue): string => {
    if (item === null) return 'NULL';
    const text = element.toText(item);
    return /^(?:null)?$|[\s"\\{},]/i.test(text) ? `"${text.replace(/["\\]/g, '\\$&')}"` : text;
  };
  const encodeItem = (item: DuckDBValue): Buffer[] => {
    const bytes = item === null ? undefined : element.toBinary(item);
    return bytes ? [encodeInt32(bytes.length), bytes] : [encodeInt32(-1)];
  };
  const encoder: ColumnEncoder<DuckDBListValue> = {
    typeOid: element.arrayOid,
    arrayOid: 0,
    typeModifier: element.typeModifier,
    toText: ({ items }) => `{${items.map(formatItem).join()}}`,
    toBinary({ items }) {
      // The dimension count, a flag for NULLs and the element type, then the length and lower bound.
      const header =
        items.length === 0
          ? [0, 0, element.typeOid]
          : [1, Number(items.includes(null)), element.typeOid, items.length, 1];
      return Buffer.concat([...header.map(encodeInt32), ...items.flatMap(encodeItem)]);
    },
  };
  return encoder as ColumnEncoder;
}

function createTimestampEncoder<T>(
  typeName: 'timestamp' | 'timestamptz',
  getMicroseconds: (value: T) => bigint,
): ColumnEncoder {
  const zone = typeName === 'timestamptz' ? '+00' : '';
  const toText = (value: T): string => {
    const microseconds = getMicroseconds(value);
    if (microseconds >= MAX_INT64) return 'infinity';
    if (microseconds <= -MAX_INT64) return '-infinity';
    const days = Number(microseconds / MICROSECONDS_PER_DAY);
    const time = Number(microseconds % MICROSECONDS_PER_DAY);
    return time < 0
      ? formatDate(days - 1, ` ${formatTime(time + Number(MICROSECONDS_PER_DAY))}${zone}`)
      : formatDate(days, ` ${formatTime(time)}${zone}`);
  };
  return defineEncoder(typeName, toText, (value) => {
    const microseconds = getMicroseconds(value);
    if (microseconds >= MAX_INT64) return encodeInt64(MAX_INT64);
    if (microseconds <= -MAX_INT64) return encodeInt64(-MAX_INT64 - 1n);
    return encodeInt64(microseconds - BigInt(EPOCH_OFFSET_DAYS) * MICROSECONDS_PER_DAY);
  });
}

/** Consecutive rows of a time series mostly have the same date. */
let lastDate = { days: NaN, text: '', era: '' };

/** `time` goes between the date and the era. */
function formatDate(days: number, time: string): string {
  if (Math.abs(days) === MAX_INT32) return days > 0 ? 'infinity' : '-infinity';
  if (days !== lastDate.days) {
    const [text = '', era] = new DuckDBDateValue(days).toString().split(' ');
    lastDate = { days, text, era: era ? ' BC' : '' };
  }
  return lastDate.text + time + lastDate.era;
}

function encodeDate({ days }: DuckDBDateValue): Buffer {
  return encodeInt32(days === MAX_INT32 ? days : days === -MAX_INT32 ? days - 1 : days - EPOCH_OFFSET_DAYS);
}

function padTwoDigits(value: number): string {
  return value < 10 ? `0${value}` : String(value);
}

function formatTime(microseconds: number, extraHours = 0): string {
  const seconds = Math.floor(microseconds / 1e6);
  const fraction = microseconds % 1e6;
  const hours = extraHours + Math.floor(seconds / 3600);
  const time = `${padTwoDigits(hours)}:${padTwoDigits(Math.floor(seconds / 60) % 60)}:${padTwoDigits(seconds % 60)}`;
  return fraction === 0
    ? time
    : `${time}.${String(1e6 + fraction)
        .slice(1)
        .replace(/0+$/, '')}`;
}

function formatInterval({ months, days, micros }: DuckDBIntervalValue): string {
  const magnitude = micros < 0n ? -micros : micros;
  const time = formatTime(Number(magnitude % 3_600_000_000n), Number(magnitude / 3_600_000_000n));
  const dateParts = Object.entries({ year: Math.trunc(months / 12), mon: months % 12, day: days })
    .filter(([, count]) => count !== 0)
    .map(([unit, count]) => `${count} ${unit}${count === 1 ? '' : 's'}`);
  const timeParts = micros === 0n && dateParts.length > 0 ? [] : [micros < 0n ? `-${time}` : time];
  return [...dateParts, ...timeParts].join(' ');
}

function encodeInt64(value: bigint): Buffer {
  const bytes = Buffer.allocUnsafe(8);
  bytes.writeBigInt64BE(value);
  return bytes;
}

/** The format is a digit count, the weight of the first digit, a sign and a scale, then digits in base 10,000. */
function encodeNumeric(value: unknown): Buffer {
  const text = String(value);
  const [integer = '', fraction = ''] = text.replace('-', '').split('.');
  const integerDigitCount = Math.ceil(integer.length / 4);
  const padded =
    integer.padStart(4 * integerDigitCount, '0') + fraction.padEnd(4 * Math.ceil(fraction.length / 4), '0');
  const allDigits = padded.match(/.{4}/g)!.map(Number);
  const start = Math.max(0, allDigits.findIndex(Boolean));
  const digits = allDigits.slice(start, allDigits.findLastIndex(Boolean) + 1);
  const header = [
    digits.length,
    integerDigitCount - 1 - start,
    text.startsWith('-') ? 0x4000 : 0,
    fraction.length,
  ];
  return Buffer.from(Int16Array.from([...header, ...digits]).buffer).swap16();
}
