import { ExactNumber } from '../../lib/json/exact-number';
import { type Fields, isRecord } from '../../lib/json/objects';
import { writeJson } from '../../lib/json/write';
import { getAttribute } from '../tuples/attribute-value';

const ISO_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d/;
const TIME_NAME = /^ts?$|[Tt]ime|[Dd]ate|(?:_a|A)t$/;
const LATITUDE = /^lat(?:itude)?$/i;
const LONGITUDE = /^(?:lon|lng|long|longitude)$/i;
/** Seconds since 1970 between these are the years 2001 to 2286. */
const EPOCH_SECONDS = [1e9, 1e10] as const;

const collator = new Intl.Collator(undefined, { numeric: true });

/** Formats a value without losing digits. */
export function formatValue(value: unknown): string {
  return typeof value === 'string' ? value : value === undefined ? '' : writeJson(value);
}

export function isNumeric(value: unknown): boolean {
  return typeof value === 'number' || value instanceof ExactNumber;
}

/** Integers that are equal as doubles are compared by their digits. */
export function compareValues(a: unknown, b: unknown): number {
  const compareText = (): number => collator.compare(formatValue(a), formatValue(b));
  if (!isNumeric(a) || !isNumeric(b)) return compareText();
  return Number(a) - Number(b) || Math.sign(Number(a)) * compareText();
}

/** For drawing only: a large number is rounded. */
export function getNumber(tuple: Fields, name: string): number | undefined {
  const value = getAttribute(tuple, name);
  return isNumeric(value) && Number.isFinite(Number(value)) ? Number(value) : undefined;
}

/** Seconds since 1970, from ISO 8601 text, or from a number in an attribute that is named like a time. */
export function getEpochSeconds(tuple: Fields, name: string): number | undefined {
  const value = getAttribute(tuple, name);
  if (typeof value === 'string') return (ISO_TIME.test(value) && Date.parse(value) / 1000) || undefined;
  const number = TIME_NAME.test(name) ? (getNumber(tuple, name) ?? 0) : 0;
  return [number, number / 1000].find(
    (candidate) => candidate >= EPOCH_SECONDS[0] && candidate < EPOCH_SECONDS[1],
  );
}

export function isCoordinate(name: string): boolean {
  return LATITUDE.test(name) || LONGITUDE.test(name);
}

export interface Position {
  latitude: number;
  longitude: number;
}

/** From latitude and longitude attributes, or from `location` as a GeoJSON point or "latitude, longitude". */
export function getPosition(tuple: Fields): Position | undefined {
  const names = Object.keys(tuple);
  const location = getAttribute(tuple, 'location');
  let pair = [LATITUDE, LONGITUDE].map((pattern) => {
    const name = names.find((candidate) => pattern.test(candidate));
    return name === undefined ? undefined : getAttribute(tuple, name);
  });
  if (pair.includes(undefined)) {
    const point = isRecord(location) && location.type === 'Point' && location.coordinates;
    if (Array.isArray(point)) pair = [point[1], point[0]];
    else if (typeof location === 'string') pair = location.split(',');
  }
  const [latitude = NaN, longitude = NaN] = pair.map((part) => Number(formatValue(part).trim() || NaN));
  return Math.abs(latitude) <= 90 && Math.abs(longitude) <= 180 ? { latitude, longitude } : undefined;
}
