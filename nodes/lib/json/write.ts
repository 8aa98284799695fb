import { MAX_DEPTH } from '../limits';
import { ExactNumber } from './exact-number';
import { type Fields, isRecord } from './objects';
import { toExactValue } from './copy';

/**
 * Writes any message value as JSON without losing a digit. Bytes become Base64; NaN and the
 * infinities become their names as text, which the float types read back.
 */
export function writeJson(value: unknown): string {
  if (value === undefined) return 'null';
  return isNativelySerializable(value, 0) ? JSON.stringify(value) : writeExact(toExactValue(value));
}

/** Whether `JSON.stringify` serializes `value` without loss. */
function isNativelySerializable(value: unknown, depth: number): boolean {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null || value === undefined)
    return true;
  if (typeof value === 'number') return Number.isFinite(value);
  if (depth >= MAX_DEPTH) return false;
  if (Array.isArray(value)) return value.every((item) => isNativelySerializable(item, depth + 1));
  if (!isRecord(value)) return false;
  for (const key in value) if (!isNativelySerializable(value[key], depth + 1)) return false;
  return true;
}

function writeExact(value: unknown): string {
  if (typeof value === 'number' && !Number.isFinite(value)) return `"${value}"`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (value instanceof ExactNumber) return value.toString();
  if (Buffer.isBuffer(value)) return `"${value.toString('base64')}"`;
  if (Array.isArray(value)) return `[${value.map(writeExact).join(',')}]`;
  const properties = Object.entries(value as Fields).map(
    ([key, item]) => `${JSON.stringify(key)}:${writeExact(item)}`,
  );
  return `{${properties.join(',')}}`;
}
