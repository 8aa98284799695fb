import isEqualWith from 'lodash/isEqualWith';
import { ExactNumber } from '../../lib/json/exact-number';
import { isRecord } from '../../lib/json/objects';
import { compareNumbers, isNumeric } from '../compare-numbers';

const isNumber = (value: unknown): boolean => typeof value === 'number' || value instanceof ExactNumber;

/** Returns NaN, which fails every comparison, if `a` and `b` are not comparable. */
function compareValues(a: unknown, b: unknown): number {
  if (typeof a === 'string' && typeof b === 'string') return a < b ? -1 : Number(a > b);
  return isNumeric(a) && isNumeric(b) ? compareNumbers(a, b) : NaN;
}

function isEqual(a: unknown, b: unknown): boolean {
  if (isNumber(a) || isNumber(b)) return compareValues(a, b) === 0;
  return isEqualWith(a, b, (left, right) =>
    isNumber(left) || isNumber(right)
      ? isNumber(left) === isNumber(right) && compareValues(left, right) === 0
      : undefined,
  );
}

const isIdentical = (a: unknown, b: unknown): boolean => isNumber(a) === isNumber(b) && isEqual(a, b);
const isElementOf = (item: unknown, list: unknown): boolean =>
  Array.isArray(list) && list.some((element) => isEqual(item, element));

export function getSize(value: unknown): number | undefined {
  if (typeof value === 'string' || Array.isArray(value)) return value.length;
  return isRecord(value) ? Object.keys(value).length : undefined;
}

/** A filter's operators, as in Jayway JsonPath, which SeaTunnel uses. */
export const COMPARISONS = new Map<string, (left: unknown, right: unknown) => boolean>([
  ['==', isEqual],
  ['!=', (a, b) => !isEqual(a, b)],
  ['===', isIdentical],
  ['!==', (a, b) => !isIdentical(a, b)],
  ['<', (a, b) => compareValues(a, b) < 0],
  ['<=', (a, b) => compareValues(a, b) <= 0],
  ['>', (a, b) => compareValues(a, b) > 0],
  ['>=', (a, b) => compareValues(a, b) >= 0],
  ['=~', (a, b) => b instanceof RegExp && (typeof a === 'string' || isNumber(a)) && b.test(String(a))],
  ['in', isElementOf],
  ['nin', (a, b) => !isElementOf(a, b)],
  [
    'contains',
    (a, b) => (typeof a === 'string' ? typeof b === 'string' && a.includes(b) : isElementOf(b, a)),
  ],
  ['subsetof', (a, b) => Array.isArray(a) && a.every((item) => isElementOf(item, b))],
  ['anyof', (a, b) => Array.isArray(a) && a.some((item) => isElementOf(item, b))],
  ['noneof', (a, b) => Array.isArray(a) && !a.some((item) => isElementOf(item, b))],
  ['size', (a, b) => isEqual(getSize(a), b)],
  ['empty', (a, b) => getSize(a) !== undefined && (getSize(a) === 0) === b],
]);
