import { GatewayError } from '../errors';
import { MAX_DEPTH } from '../limits';
import { ExactNumber, toMessageNumber } from './exact-number';
import { type Fields, isDate, isRecord, setOwn } from './objects';
import { createDepthError } from './parse';

/** A deep copy in message form: no BigInt, `ExactNumber` or Date is left, and no digit is lost. */
export function toMessageValue(value: unknown): unknown {
  return copyValue(value, false, 0);
}

/** A deep copy for storage or JSON output: large numbers stay numbers, as `ExactNumber`. */
export function toExactValue(value: unknown): unknown {
  return copyValue(value, true, 0);
}

function copyValue(value: unknown, keepExactNumbers: boolean, depth: number): unknown {
  if (typeof value === 'bigint') {
    if (Number.isSafeInteger(Number(value))) return Number(value);
    return keepExactNumbers ? new ExactNumber(String(value)) : String(value);
  }
  if (typeof value === 'function' || typeof value === 'symbol') throw createUnsupportedValueError(value);
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof ExactNumber) return keepExactNumbers ? value : toMessageNumber(value.toString());
  if (Array.isArray(value)) {
    if (depth >= MAX_DEPTH) throw createDepthError();
    return Array.from(value, (item) => copyValue(item ?? null, keepExactNumbers, depth + 1));
  }
  if (isRecord(value)) {
    if (depth >= MAX_DEPTH) throw createDepthError();
    const record: Fields = {};
    for (const key of Object.keys(value)) {
      if (value[key] !== undefined) setOwn(record, key, copyValue(value[key], keepExactNumbers, depth + 1));
    }
    return record;
  }
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  if (isDate(value) && !Number.isNaN(value.getTime())) return value.toISOString();
  throw createUnsupportedValueError(value);
}

function createUnsupportedValueError(value: unknown): Error {
  const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
  return new GatewayError(
    'invalid_input',
    `This ${kind} has no JSON form; use an object, array, text, number or Buffer.`,
  );
}
