import type { Decimal } from '../window/decimal';

/** A `Tuple` object, its array slot and the header of its JSON string. */
const TUPLE_BYTES = 96;
const OBJECT_BYTES = 56;
/** A property slot and a boxed number or string header. */
const VALUE_BYTES = 24;
const SAMPLE_SIZE = 100;
const SAMPLE_DEPTH = 4;

/** Estimates the heap bytes that a tuple with these members retains. */
export function estimateHeapBytes(json: string, row: unknown, deltaValue: Decimal): number {
  // Measuring also flattens a concatenated string, which would otherwise retain all of its parts.
  const textBytes = Buffer.byteLength(json) === json.length ? json.length : 2 * json.length;
  const rowBytes = row === undefined ? 0 : estimateValueBytes(row, Infinity);
  return TUPLE_BYTES + textBytes + rowBytes + (typeof deltaValue === 'number' ? 0 : 2 * OBJECT_BYTES);
}

/** Estimates the heap bytes of an unvalidated payload, which may be cyclic, from a sample of its elements. */
export function estimatePayloadBytes(payload: unknown): number {
  const elements: unknown[] = Array.isArray(payload) ? payload : [payload];
  const stride = Math.ceil(elements.length / SAMPLE_SIZE);
  let bytes = 0;
  for (let index = 0; index < elements.length; index += stride) {
    bytes += stride * estimateValueBytes(elements[index], SAMPLE_DEPTH);
  }
  return bytes;
}

function estimateValueBytes(value: unknown, maxDepth: number): number {
  if (typeof value === 'string' || Buffer.isBuffer(value)) return VALUE_BYTES + value.length;
  if (typeof value !== 'object' || value === null || maxDepth === 0) return VALUE_BYTES;
  let bytes = OBJECT_BYTES;
  for (const child of Object.values(value)) bytes += estimateValueBytes(child, maxDepth - 1);
  return bytes;
}
