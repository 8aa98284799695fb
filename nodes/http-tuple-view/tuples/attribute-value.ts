import { type Fields, getOwn, isRecord } from '../../lib/json/objects';

/** Returns an attribute's value, unwrapping NGSI's `{type, value}`. Shared by the statistics and the viewer. */
export function getAttribute(tuple: Fields, name: string): unknown {
  const value = getOwn(tuple, name);
  return isRecord(value) && Object.hasOwn(value, 'value') ? value.value : value;
}
