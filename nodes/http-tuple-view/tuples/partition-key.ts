import { trimTrailingZeros } from '../../lib/json/exact-number';
import { writeJson } from '../../lib/json/write';
import type { Type } from '../../lib/schema/types';

/** Formats a key value as in a URL, so that 7 and "7" are one partition, as are the decimals 1.50 and 1.5. */
export function formatKeyValue(value: unknown, type: Type | undefined): string {
  if (typeof value === 'string') {
    const hasFraction = type?.kind === 'decimal' && value.includes('.');
    return hasFraction ? trimTrailingZeros(value).replace(/\.$/, '') : value;
  }
  if (typeof value === 'number') return String(value);
  return Buffer.isBuffer(value) ? value.toString('base64') : writeJson(value);
}

export function toPartitionId(texts: readonly string[]): string {
  return texts.length < 2 ? (texts[0] ?? '') : JSON.stringify(texts);
}
