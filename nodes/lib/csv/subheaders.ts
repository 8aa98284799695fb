/** Detects the rows between a CSV file's first row and its data: further rows of names, and a row of units. */
import { splitCurrency } from './locale';

const MAX_SUBHEADER_ROWS = 4;
/** The ratio of numeric cells above which a column is numeric. */
const MIN_NUMERIC_RATIO = 0.6;
const NUMERIC = /^\s*[(+\u2212-]?[.,]?\d[\d\s.,:/'’TZe+)-]*$/;
/** Text that loggers and spreadsheets write in place of a number. */
const MISSING_VALUE =
  /^(?:n\/?a|null|none|nan|\\N|[+-]?inf(?:inity)?|unknown|missing|err(?:or)?|\?|#[A-Z].*)$/i;
const UNIT_SYMBOL = String.raw`[kMGTmµμuncdh]?(?:m|g|s|A|V|VAr?h?|Wh?|Ah|J|N|K|Pa|Hz|bar|[lL]|t|Ω|mol|lx|S|B|bps)|deg(?:rees?)?[ _]?[CFK]?|[°º] ?[CFK]?|[CF℃℉%‰]|%RH|pp[mb]|dB[Am]?|rpm|psi|mph|min|sec|h|d|ft|lbs?|pcs|count|EUR|USD|GBP|\p{Sc}|1`;
const UNIT_TERM = String.raw`(?:${UNIT_SYMBOL})(?:\^?-?[1-3]|[²³])?`;
const UNIT = new RegExp(
  String.raw`^(?:\[.*\]|\(.*\)|-+|UTC|date|time|datetime|[ymdhsYMDHS]{2,4}(?:[-/.: T][ymdhsYMDHS]{2,4})+|${UNIT_TERM}(?:[/·* ]${UNIT_TERM}){0,3})?$`,
  'u',
);

/** Returns true for a blank cell, a unit such as `degC` or `m/s`, a date pattern, or text in brackets. */
export function isUnit(cell: string): boolean {
  return UNIT.test(cell.trim());
}

export function isMissingValue(cell: string): boolean {
  return MISSING_VALUE.test(cell.trim());
}

/** Returns true for a number, a date or a time. */
export function isNumericCell(cell: string): boolean {
  return NUMERIC.test(splitCurrency(cell).amount);
}

/**
 * `rows` starts with the candidate header row. `subheaderCount` rows below it have no number, so one of them may be
 * the real header. With `hasUnitsRow`, the row after those has text in columns that are otherwise numeric.
 */
export function detectSubheaders(rows: string[][]): { subheaderCount: number; hasUnitsRow: boolean } {
  const firstNumericIndex = rows.findIndex((row) => row.some(isNumericCell));
  // Without numbers nothing shows where the data begins, so only the second row is a candidate.
  if (firstNumericIndex === -1 || firstNumericIndex > MAX_SUBHEADER_ROWS + 1)
    return { subheaderCount: Math.min(rows.length - 1, 1), hasUnitsRow: false };
  const hasUnitsRow =
    firstNumericIndex > 1 && isUnitsRow(rows[firstNumericIndex - 1]!, rows.slice(firstNumericIndex));
  return { subheaderCount: Math.max(0, firstNumericIndex - (hasUnitsRow ? 2 : 1)), hasUnitsRow };
}

/** Returns true if the first row has no number, and has text above a numeric column. */
export function hasLabelRow([firstRow = [], ...dataRows]: string[][]): boolean {
  return !firstRow.some(isNumericCell) && partitionCells(firstRow, dataRows).labels.length > 0;
}

function isUnitsRow(row: string[], dataRows: string[][]): boolean {
  const { labels, others } = partitionCells(row, dataRows);
  if (labels.length === 0) return false;
  // One letter is weak evidence, so the other columns must then have no data.
  if (labels.some((label) => label.trim().length > 1 && isUnit(label))) return true;
  return others.every(isUnit) && (labels.some(isUnit) || row[0] === '');
}

/** `labels` are the texts of `row` in columns that are numeric in `dataRows`, and `others` its cells in the rest. */
function partitionCells(row: string[], dataRows: string[][]): { labels: string[]; others: string[] } {
  const isPresent = (cell: string): boolean => /[^\s-]/.test(cell) && !isMissingValue(cell);
  const isNumericColumn = row.map((_, index) => {
    const cells = dataRows.map((dataRow) => dataRow[index] ?? '').filter(isPresent);
    return cells.filter(isNumericCell).length > cells.length * MIN_NUMERIC_RATIO;
  });
  return {
    labels: row.filter((cell, index) => isNumericColumn[index] && isPresent(cell)),
    others: row.filter((_, index) => !isNumericColumn[index]),
  };
}
