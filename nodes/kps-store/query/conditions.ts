import { isDeepStrictEqual } from 'node:util';
import { GatewayError } from '../../lib/errors';
import { toMessageValue } from '../../lib/json/copy';
import { getOwn } from '../../lib/json/objects';
import type { Type } from '../../lib/schema/types';
import { createWriter } from '../../lib/schema/write';
import { MAX_FILTER_LENGTH, MAX_IN_VALUES } from '../limits';
import type { Row, RowType } from '../store/row-type';
import { encodeSortKey, isOrdered } from '../store/sort-key';

export const OPERATORS = ['eq', 'ne', 'gt', 'gte', 'lt', 'lte', 'prefix', 'in'] as const;
export type Operator = (typeof OPERATORS)[number];

export interface Condition {
  name: string;
  operator: Operator;
  /** Converted values: one, except for `in`. Null stands for an absent property. */
  values: unknown[];
}

/** `mayMatch` tests a row's JSON, so that most rows that fail `matches` are never parsed. */
export interface Predicate {
  mayMatch?: ((text: string) => boolean) | undefined;
  matches(row: Row): boolean;
}

export function listOperators(type: Type): Operator[] {
  if (!isOrdered(type) || type.kind === 'boolean') return ['eq', 'ne', 'in'];
  return OPERATORS.filter((operator) => operator !== 'prefix' || type.kind === 'string');
}

/** Validates a condition and converts its values to the property's type. */
export function createCondition(
  type: RowType,
  name: string,
  operatorName: string,
  inputs: unknown[],
): Condition {
  const operators = listOperators(type.getPropertyType(name));
  const operator = operators.find((candidate) => candidate === operatorName);
  const createError = (reason: string): Error =>
    new GatewayError('invalid_query', `The condition ${name}[${operatorName}] ${reason}.`);
  if (!operator)
    throw createError(`is not supported; the operators of "${name}" are ${operators.join(', ')}`);
  if (operator !== 'in' && inputs.length > 1)
    throw createError(`has several values; use ${name}[in] to match any of them`);
  if (inputs.length > MAX_IN_VALUES) throw createError(`has over ${MAX_IN_VALUES} values`);
  // Ignoring such a condition would silently widen the search.
  if (inputs.includes(undefined))
    throw createError('has no value; null matches objects without the property');
  if (inputs.includes(null) && !['eq', 'ne', 'in'].includes(operator)) throw createError('cannot be null');
  return { name, operator, values: inputs.map((input) => type.convert(name, input)) };
}

export function createConditionPredicate(rowType: RowType, { name, operator, values }: Condition): Predicate {
  const type = rowType.getPropertyType(name);
  const test = createValueTest(type, operator, values);
  const matches = (row: Row): boolean => test(getOwn(row, name) ?? null);
  const hasOneJsonForm = ['string', 'integer', 'boolean'].includes(type.kind);
  if (operator !== 'eq' || values[0] === null || !hasOneJsonForm) return { matches };
  const json = `"${name}":${createWriter(type)(values[0])}`;
  return { mayMatch: (text) => text.includes(json), matches };
}

function createValueTest(type: Type, operator: Operator, values: unknown[]): (value: unknown) => boolean {
  if (operator === 'eq' || operator === 'in') return createMembershipTest(type, values);
  if (operator === 'ne') {
    const isEqual = createMembershipTest(type, values);
    return (value) => !isEqual(value);
  }
  if (operator === 'prefix')
    return (value) => typeof value === 'string' && value.startsWith(values[0] as string);
  const bound = encodeSortKey(type, values[0]);
  return (value) => {
    if (value === null || Number.isNaN(value)) return false;
    const key = encodeSortKey(type, value);
    if (key === bound) return operator === 'gte' || operator === 'lte';
    return key > bound === (operator === 'gt' || operator === 'gte');
  };
}

function createMembershipTest(type: Type, values: unknown[]): (value: unknown) => boolean {
  if (!isOrdered(type)) {
    const expected = values.map((value) => toMessageValue(value));
    return (value) => expected.some((candidate) => isDeepStrictEqual(candidate, toMessageValue(value)));
  }
  // Decimals and timestamps have several forms of one value.
  const normalize = (value: unknown): unknown =>
    type.kind === 'decimal' || type.kind === 'timestamp' ? encodeSortKey(type, value) : value;
  const expected = new Set(values.map(normalize));
  return (value) => expected.has(normalize(value));
}

/** Matches rows in which any property contains `needle`, case-insensitively. */
export function createTextPredicate(type: RowType, needle: string): Predicate {
  if (needle.length > MAX_FILTER_LENGTH)
    throw new GatewayError('invalid_input', `The search text is over ${MAX_FILTER_LENGTH} characters long.`);
  const pattern = new RegExp(RegExp.escape(needle), 'iu');
  const isEscapedInJson = JSON.stringify(needle) !== `"${needle}"`;
  const columns = type.fields.map((field) => ({ name: field.name, write: createWriter(field.type) }));
  return {
    mayMatch: isEscapedInJson ? undefined : (text) => pattern.test(text),
    matches: (row) =>
      columns.some(({ name, write }) => {
        const value = getOwn(row, name);
        return value !== undefined && pattern.test(typeof value === 'string' ? value : write(value));
      }),
  };
}
