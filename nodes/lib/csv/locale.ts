/** Locale-specific number and date formats in CSV cells. */
import type { DateOrder } from '../schema/temporal';

export type DecimalSeparator = '.' | ',';

const POINT_NUMBER =
  /^[+-]?(?:\d*|[1-9]\d{0,2}(?:[, '’\u00a0\u202f]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?(?:e[+-]?\d+)?$/i;
const COMMA_NUMBER = /^[+-]?(?:\d*|[1-9]\d{0,2}(?:[. '’\u00a0\u202f]\d{3})+)(?:,\d+)?(?:e[+-]?\d+)?$/i;
const SLASHED_DATE = /^\s*(\d\d?)([-/])(\d\d?)\2(\d{4})(?!\d)/;

const CURRENCY = String.raw`[A-Z]{0,2}\p{Sc}|EUR|USD|GBP|CHF|JPY|CNY|CAD|AUD|SEK|NOK|DKK|PLN|CZK|HUF|INR|BRL|MXN|kr\.?|zł|Kč`;
const AMOUNT = String.raw`[(+\u2212-]?\.?\d[\d\s.,'’]{0,60}`;
const MONEY = new RegExp(
  String.raw`^\s*(?:([(+\u2212-]?)(${CURRENCY})\s?(${AMOUNT}[)-]?)|(${AMOUNT}-?)\s?(${CURRENCY})(\)?))\s*$`,
  'u',
);

/** Separates a leading or trailing currency symbol or code from a number. Other text is returned as `amount`. */
export function splitCurrency(cell: string): { amount: string; currency: string | undefined } {
  const match = MONEY.exec(cell);
  if (!match) return { amount: cell, currency: undefined };
  const [, sign = '', prefix, afterPrefix = '', beforeSuffix = '', suffix, closing = ''] = match;
  return { amount: sign + afterPrefix + beforeSuffix.trim() + closing, currency: prefix ?? suffix };
}

/** Returns undefined unless `cell` is a number with exactly one of the two decimal separators. */
export function detectDecimalSeparator(cell: string): DecimalSeparator | undefined {
  const text = normalizeSign(splitCurrency(cell).amount.trim());
  const isPointNumber = POINT_NUMBER.test(text);
  if (isPointNumber === COMMA_NUMBER.test(text)) return undefined;
  // Several points and no comma may also be an IP address or a version.
  if (!isPointNumber && !text.includes(',')) return undefined;
  return isPointNumber ? '.' : ',';
}

/**
 * Rewrites a number with a decimal point and no grouping, and returns other text unchanged. Returns an error if
 * the number is ambiguous or, with `isExplicit`, does not use `separator`.
 */
export function normalizeNumber(
  cell: string,
  separator: DecimalSeparator | undefined,
  { isInteger, isExplicit }: { isInteger: boolean; isExplicit: boolean },
): string | Error {
  const text = normalizeSign(
    cell.replace(/[\uff01-\uff5e]/g, (character) => character.normalize('NFKC')).trim(),
  );
  if (/^[+-]?inf(?:inity)?$/i.test(text)) return text.startsWith('-') ? '-Infinity' : 'Infinity';
  const asPoint = POINT_NUMBER.test(text) ? text.replace(/[^\d.e+-]/gi, '') : undefined;
  const asComma = COMMA_NUMBER.test(text) ? text.replace(/[^\d,e+-]/gi, '').replace(',', '.') : undefined;
  if (asPoint === undefined && asComma === undefined) return cell;
  const preferred = separator && (separator === '.' ? asPoint : asComma);
  if (preferred !== undefined) return preferred;
  if (isExplicit) return new Error(`"${text}" is not a number with "${separator}" as its decimal separator.`);
  if (asPoint === undefined || asComma === undefined || asPoint === asComma)
    return asPoint ?? asComma ?? cell;
  if (!isInteger && !text.includes(',')) return asPoint;
  return new Error(`"${text}" could be ${asPoint} or ${asComma}; set decimal to "." or ",".`);
}

/** Converts `(35)`, `35-` and the Unicode minus sign to a leading hyphen. */
function normalizeSign(text: string): string {
  return text.replace(/^\((\d[^()]*)\)$|^(\d[^-]*)-$|^\u2212(.*)/, '-$1$2$3');
}

/** Returns undefined unless `cell` is a date with only one valid order, such as `13/02/2024`. */
export function detectDateOrder(cell: string): DateOrder | undefined {
  const [, first, , second] = SLASHED_DATE.exec(cell) ?? [];
  if (Number(first) > 12 === Number(second) > 12) return undefined;
  return Number(first) > 12 ? 'dmy' : 'mdy';
}

export function toYearFirst(cell: string, order: DateOrder): string {
  return cell.replace(SLASHED_DATE, order === 'dmy' ? '$4-$3-$1' : '$4-$1-$3');
}
