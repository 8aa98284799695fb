import { ExactNumber } from './exact-number';

export type Fields = Record<string, unknown>;

/** True for a keyed record from any realm (function nodes run in their own), false for any other value. */
export function isRecord(value: unknown): value is Fields {
  if (typeof value !== 'object' || value === null) return false;
  if (Object.getPrototypeOf(value) === Object.prototype) return true;
  return !(value instanceof ExactNumber) && Object.prototype.toString.call(value) === '[object Object]';
}

export function isDate(value: unknown): value is Date {
  return Object.prototype.toString.call(value) === '[object Date]';
}

/** Reads an own property, so that an untrusted `key` such as `constructor` returns nothing inherited. */
export function getOwn(record: Fields, key: string): unknown {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

/** Writes an own property, so that the untrusted `key` `__proto__` does not change the prototype. */
export function setOwn(record: Fields, key: string, value: unknown): void {
  if (key === '__proto__') {
    Object.defineProperty(record, key, { value, enumerable: true, writable: true, configurable: true });
  } else {
    record[key] = value;
  }
}
