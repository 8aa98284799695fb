/** The operators and functions of expressions. Arithmetic is exact, and numeric text is treated as a number. */
import { ExactNumber } from '../../../lib/json/exact-number';
import { isRecord } from '../../../lib/json/objects';
import { lazy } from '../../../lib/lazy';
import { createConverter } from '../../../lib/schema/convert';
import { Decimal } from '../decimal';
import { compileRegex, splitByRegex } from '../../../lib/regex';
import { toText } from './row';

type Operation = (...values: unknown[]) => unknown;

const toBoolean = createConverter({ kind: 'boolean' });
const NUMERIC = /^\s*[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?\s*$/i;

export function isTrue(value: unknown): boolean {
  return value !== '' && toBoolean(value) === true;
}

function isNumber(value: unknown): boolean {
  return typeof value === 'number' || value instanceof ExactNumber;
}

function isNumeric(value: unknown): boolean {
  return isNumber(value) || (typeof value === 'string' && NUMERIC.test(value));
}

function stringify(value: unknown): string {
  return toText(value) ?? '';
}

/** As in SQL, the result is null if an operand is null or empty. */
function defineArithmetic(compute: (a: Decimal, b: Decimal) => Decimal): Operation {
  return (a = null, b = 0) =>
    a === null || a === '' || b === null || b === ''
      ? null
      : compute(Decimal.from(a), Decimal.from(b)).toExact();
}

function defineComparison(test: (order: number) => boolean): Operation {
  return (a, b) => {
    if (a === null || b === null) return false;
    if (isNumber(a) || isNumber(b) || (isNumeric(a) && isNumeric(b)))
      return a !== '' && b !== '' && test(Decimal.from(a).compare(Decimal.from(b)));
    return test(stringify(a) < stringify(b) ? -1 : Number(stringify(a) > stringify(b)));
  };
}

function isEqual(a: unknown, b: unknown): boolean {
  if (a === null || b === null) return a === b;
  const areNumeric = (isNumber(a) || isNumber(b)) && isNumeric(a) && isNumeric(b);
  return areNumeric ? Decimal.from(a).compare(Decimal.from(b)) === 0 : stringify(a) === stringify(b);
}

const sum = defineArithmetic((a, b) => a.plus(b));

function add(a: unknown, b: unknown): unknown {
  const areNumeric =
    (isNumber(a) || isNumber(b)) && [a, b].every((candidate) => isNumeric(candidate) || !candidate);
  return areNumeric ? sum(a, b) : stringify(a) + stringify(b);
}

const getRegexCache = lazy(() => {
  const { LRUCache } = require('lru-cache') as typeof import('lru-cache');
  return new LRUCache<string, RegExp>({
    max: 100,
    memoMethod: (pattern) => compileRegex(pattern, { global: true, numbered: true }),
  });
});

function getRegex(pattern: string): RegExp {
  return getRegexCache().memo(pattern);
}

function isMatch(value: unknown, pattern: unknown): boolean {
  if (Array.isArray(pattern)) return pattern.some((item) => isEqual(value, item));
  return value !== null && stringify(value).search(getRegex(String.raw`\A(?:${stringify(pattern)})\z`)) === 0;
}

function getSize(value: unknown): number {
  return Array.isArray(value)
    ? value.length
    : isRecord(value)
      ? Object.keys(value).length
      : stringify(value).length;
}

function defineTextFunction(compute: (value: string, ...rest: unknown[]) => unknown): Operation {
  return (value = null, ...rest) => (value === null ? null : compute(stringify(value), ...rest));
}

/** Each key of `table` is a space-separated list of names for one operation. */
function expandAliases<T>(table: Record<string, T>): Map<string, T> {
  return new Map(
    Object.entries(table).flatMap(([names, value]) => names.split(' ').map((name) => [name, value])),
  );
}

const startsWith = defineTextFunction((value, start) => value.startsWith(stringify(start)));
const endsWith = defineTextFunction((value, end) => value.endsWith(stringify(end)));
const isEmpty: Operation = (value) => getSize(value) === 0;

export const UNARY = expandAliases<Operation>({
  '! not': (value) => !isTrue(value),
  '-': defineArithmetic((a) => a.negate()),
  '+': defineArithmetic((a) => a),
  empty: isEmpty,
});

/** Each value is `[precedence, operation]`. */
export const BINARY = expandAliases<[number, Operation]>({
  '== eq': [6, isEqual],
  '!= ne': [6, (a, b) => !isEqual(a, b)],
  '< lt': [7, defineComparison((order) => order < 0)],
  '<= le': [7, defineComparison((order) => order <= 0)],
  '> gt': [7, defineComparison((order) => order > 0)],
  '>= ge': [7, defineComparison((order) => order >= 0)],
  '=~': [7, isMatch],
  '!~': [7, (a, b) => !isMatch(a, b)],
  '=^': [7, startsWith],
  '=$': [7, endsWith],
  '+': [9, add],
  '-': [9, defineArithmetic((a, b) => a.plus(b.negate()))],
  '*': [10, defineArithmetic((a, b) => a.times(b))],
  '/ div': [10, defineArithmetic((a, b) => a.dividedBy(b))],
  '% mod': [10, defineArithmetic((a, b) => a.modulo(b))],
});

/** `f(a, b)` may also be written `a.f(b)`. */
export const FUNCTIONS = expandAliases<Operation>({
  'size length': getSize,
  isEmpty,
  'toUpperCase upperCase': defineTextFunction((value) => value.toUpperCase()),
  'toLowerCase lowerCase': defineTextFunction((value) => value.toLowerCase()),
  trim: defineTextFunction((value) => value.trim()),
  toString: defineTextFunction((value) => value),
  substring: defineTextFunction((value, from, to = value.length) => value.slice(Number(from), Number(to))),
  indexOf: defineTextFunction((value, part) => value.indexOf(stringify(part))),
  contains: (value, part) =>
    Array.isArray(value) ? isMatch(part, value) : stringify(value).includes(stringify(part)),
  startsWith,
  endsWith,
  equals: isEqual,
  equalsIgnoreCase: defineTextFunction(
    (value, other) => value.toLowerCase() === stringify(other).toLowerCase(),
  ),
  matches: isMatch,
  concat: (...values) => values.map(stringify).join(''),
  replace: defineTextFunction((value, part, replacement) =>
    value.split(stringify(part)).join(stringify(replacement)),
  ),
  replaceAll: defineTextFunction((value, pattern, replacement) =>
    value.replace(getRegex(stringify(pattern)), stringify(replacement)),
  ),
  split: defineTextFunction((value, pattern) => splitByRegex(value, getRegex(stringify(pattern)))),
  coalesce: (...values) => values.find((value) => value !== null) ?? null,
  abs: defineArithmetic((a) => (a.units < 0n ? a.negate() : a)),
  round: defineArithmetic((a, places) => a.round(Math.max(0, Number(places.floor().units)))),
  floor: defineArithmetic((a) => a.floor()),
  ceil: defineArithmetic((a) => a.negate().floor().negate()),
  min: defineArithmetic((a, b) => (a.compare(b) <= 0 ? a : b)),
  max: defineArithmetic((a, b) => (a.compare(b) >= 0 ? a : b)),
  pow: defineArithmetic((a, b) => Decimal.from(Number(a.toExact()) ** Number(b.toExact()))),
  sqrt: defineArithmetic((a) => Decimal.from(Math.sqrt(Number(a.toExact())))),
});
