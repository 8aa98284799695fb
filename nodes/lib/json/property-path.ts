import toPath from 'lodash/toPath';
import { type Fields, getOwn, isRecord } from './objects';

/**
 * The value at `path`, or undefined if a segment is missing. A string path has lodash's syntax, `a.b[0]`.
 * Unlike lodash's `get`, it reads only own properties of records and arrays, so `path` may be untrusted.
 */
export function getPropertyPath(root: unknown, path: string | readonly string[]): unknown {
  let value = root;
  for (const key of typeof path === 'string' ? toPath(path) : path) {
    value = isRecord(value) || Array.isArray(value) ? getOwn(value as Fields, key) : undefined;
  }
  return value;
}
