import { toError } from '../errors';
import { parseJson } from '../json/parse';
import type { DateOrder } from '../schema/temporal';
import type { Type } from '../schema/types';
import { type DecimalSeparator, normalizeNumber, splitCurrency, toYearFirst } from './locale';

export interface LocaleFormat {
  decimal: DecimalSeparator | undefined;
  /** True if `decimal` is a setting, and false if it was detected in the file. */
  isDecimalExplicit: boolean;
  dateOrder: DateOrder | undefined;
  /** The currency that the column's numbers may have, or `ANY_CURRENCY`. If absent, a currency is not removed. */
  currency?: string | undefined;
}

export const ANY_CURRENCY = '*';

const INTEGER = /^-?\d+$/;
const POINT_DECIMAL = /^-?\d+(?:\.\d+)?$/;
const NULL_CELL = /^\s*(?:(?:null|\\N)\s*)?$/i;
const YES_NO = new Map([
  ['yes', true],
  ['no', false],
]);

/** Returns a function from a cell's text to the input of the converter for `type`, or to an `Error`. */
export function createCellReader(type: Type, locale: LocaleFormat): (cell: string) => unknown {
  if (type.kind === 'string' && !type.symbols) return type.notNull ? (cell) => cell : (cell) => cell || null;
  const read = createNonNullReader(type, locale);
  if (!['integer', 'float', 'decimal'].includes(type.kind))
    return (cell) => (NULL_CELL.test(cell) ? null : read(cell));
  const canonicalPattern = type.kind === 'integer' || locale.decimal === ',' ? INTEGER : POINT_DECIMAL;
  // A double represents any number of up to 15 characters exactly.
  const maxExactLength = type.kind === 'decimal' ? 0 : 15;
  return (cell) =>
    canonicalPattern.test(cell)
      ? cell.length <= maxExactLength
        ? Number(cell)
        : cell
      : NULL_CELL.test(cell)
        ? null
        : read(cell);
}

function createNonNullReader(
  type: Type,
  { decimal, isDecimalExplicit, dateOrder, currency }: LocaleFormat,
): (cell: string) => unknown {
  switch (type.kind) {
    case 'integer':
    case 'float':
    case 'decimal': {
      const rules = { isInteger: type.kind === 'integer', isExplicit: isDecimalExplicit };
      if (currency === undefined) return (cell) => normalizeNumber(cell, decimal, rules);
      return (cell) => {
        const money = splitCurrency(cell);
        if (money.currency === undefined || money.currency === currency || currency === ANY_CURRENCY)
          return normalizeNumber(money.amount, decimal, rules);
        const remedy = currency
          ? `the column's currency is ${currency}`
          : "the file's first rows have none; set currency";
        return new Error(`"${cell}" has the currency ${money.currency}, but ${remedy}.`);
      };
    }
    case 'boolean':
      return (cell) => YES_NO.get(cell.trim().toLowerCase()) ?? cell;
    case 'date':
    case 'timestamp':
      return dateOrder ? (cell) => toYearFirst(cell, dateOrder) : (cell) => cell;
    case 'array':
    case 'map':
    case 'record':
    case 'json':
      return parseJsonCell;
    default:
      return (cell) => cell;
  }
}

function parseJsonCell(cell: string): unknown {
  try {
    return parseJson(cell);
  } catch (error) {
    return toError(error);
  }
}
