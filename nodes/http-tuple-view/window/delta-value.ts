import { ExactNumber } from '../../lib/json/exact-number';
import { createConverter } from '../../lib/schema/convert';
import { type Decimal, toDecimal } from './decimal';

const INSTANT = /^(.{19})(?:\.(\d+))?(.*)$/;
const toTimestamp = createConverter({ kind: 'timestamp' });

/** Converts a number by its decimal digits, and a timestamp to epoch seconds. Throws for any other value. */
export function toDeltaValue(value: unknown): Decimal {
  const mayBeNumber =
    typeof value === 'number' ||
    typeof value === 'bigint' ||
    typeof value === 'string' ||
    value instanceof ExactNumber;
  return (mayBeNumber ? toDecimal(value) : undefined) ?? toEpochSeconds(String(toTimestamp(value)));
}

/** A timestamp without an offset is read as UTC, so daylight saving time does not affect it. */
function toEpochSeconds(timestamp: string): Decimal {
  const [, dateTime, fraction, zone] = INSTANT.exec(timestamp) ?? [];
  const seconds = Date.parse(`${dateTime}${zone || 'Z'}`) / 1000;
  if (Number.isNaN(seconds)) throw new RangeError(`${timestamp} is not a valid timestamp.`);
  if (!fraction) return seconds;
  const units = BigInt(seconds) * 10n ** BigInt(fraction.length) + BigInt(fraction);
  return { units, exponent: -fraction.length };
}
