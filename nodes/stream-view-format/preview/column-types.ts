/** Suggests the type of a column from its values. */
import { isMissingValue } from '../../lib/csv/subheaders';
import { createCellReader, type LocaleFormat } from '../../lib/csv/values';
import { ExactNumber } from '../../lib/json/exact-number';
import { createConverter } from '../../lib/schema/convert';
import { widenScalarType } from '../../lib/schema/infer';
import { parseType } from '../../lib/schema/parse';
import type { Type } from '../formats/plugin';

const INTEGER = parseType('long');
const DOUBLE = parseType('double');
const DECIMAL = parseType('decimal');
const STRING = parseType('string');
const CANDIDATES = [DOUBLE, ...['boolean', 'date', 'timestamp', 'time'].map(parseType)];
/** Up to this ratio of values may be invalid, or one value. The preview then shows each as a failure. */
const MAX_INVALID_RATIO = 0.1;
/** Postal codes and phone numbers. */
const NUMERIC_CODE = /^\s*(?:0\d+|\+\d+)\s*$/;

/** Returns the narrowest type that represents nearly every text without loss. `locale` is set for CSV cells. */
export function inferTextColumnType(texts: readonly string[], locale?: LocaleFormat): Type {
  const presentTexts = texts.filter((text) => text.trim() !== '' && !isMissingValue(text));
  if (presentTexts.some((text) => NUMERIC_CODE.test(text))) return STRING;
  const readValues = (type: Type): unknown[] =>
    locale ? presentTexts.map(createCellReader(type, locale)) : presentTexts;
  const type = CANDIDATES.find((candidate) =>
    isMostlyValid(readValues(candidate), (value) => matchesType(value, candidate)),
  );
  if (type !== DOUBLE) return type ?? STRING;
  const numbers = readValues(DECIMAL).filter((value) => matchesType(value, DOUBLE)) as string[];
  return numbers.reduce((widest, text) => widenScalarType(widest, new ExactNumber(text.trim())), INTEGER);
}

export function isMostlyValid<T>(values: readonly T[], isValid: (value: T) => boolean): boolean {
  const invalidCount = values.filter((value) => !isValid(value)).length;
  return invalidCount * 2 < values.length && invalidCount <= Math.max(1, values.length * MAX_INVALID_RATIO);
}

/** An ambiguous date matches too; the preview then reports that `date_order` is required. */
function matchesType(value: unknown, type: Type): boolean {
  return (['dmy', 'mdy'] as const).some((dateOrder) => {
    try {
      createConverter(type, { dateOrder })(value);
      return true;
    } catch {
      return false;
    }
  });
}
