/** Detects the delimiter, the title rows and the locale format of a CSV file from its first rows. */
import type { DateOrder } from '../schema/temporal';
import { DELIMITERS, isNonBlank, splitCells } from './cells';
import { detectDateOrder, type DecimalSeparator, detectDecimalSeparator, splitCurrency } from './locale';
import { findRecords } from './records';
import { detectSubheaders, hasLabelRow } from './subheaders';

export interface TableLayout {
  /** Undefined for a file of one column. */
  delimiter: string | undefined;
  /** The most common number of cells in a row. */
  width: number;
  /** The ratio of rows that have `width` cells. */
  regularity: number;
  /** The number of records above the candidate header row. */
  titleCount: number;
  /** True if the candidate header row has names above columns of numbers, so that it is unlikely to be data. */
  isHeaderLikely: boolean;
  /** The text of the rows below the candidate header row that may be the header instead. */
  subheaders: string[];
  /** The text of a row of units between the header and the data. */
  unitsRow: string | undefined;
  /** By cell index, the first currency that the column has. */
  currencies: (string | undefined)[];
  decimal: DecimalSeparator | undefined;
  dateOrder: DateOrder | undefined;
}

const MAX_TITLE_ROWS = 20;
/** Below this ratio of cells without a stray quote or delimiter, the file is a log and not a table. */
const MIN_CLEAN_CELL_RATIO = 0.6;
const SAMPLE_ROWS = 500;
/** Matches one column name above numbers with decimal commas, which are not delimiters. */
const DECIMAL_COMMA_COLUMN = /^[^\r\n,;\t|\d][^\r\n,;\t|]*[\r\n]+(?=[^,]*,)(?:-?[\d.]+(?:,\d+)?[\r\n]+)+$/;

interface DelimiterCandidate {
  delimiter: string;
  records: string[];
  rows: string[][];
  width: number;
  regularity: number;
  titleCount: number;
  score: number;
}

/** `sample` is the start of the file, and `isComplete` is true if it is the entire file. */
export function detectLayout(sample: string, isComplete: boolean, preferred: string): TableLayout {
  // Excel names the separator in a first line of this form.
  const declared = /^"?sep=(.)"?[\r\n]/i.exec(sample)?.[1];
  const forced =
    declared ??
    (DECIMAL_COMMA_COLUMN.test(sample.slice(0, 2000).replace(/[\r\n][^\r\n]*$/, '\n')) ? ';' : undefined);
  const candidates = forced ? [forced] : new Set([preferred, ...DELIMITERS]);
  const scored = Array.from(candidates, (delimiter) => scoreDelimiter(sample, isComplete, delimiter));
  const best = scored.reduce((a, b) => (b.score > a.score ? b : a));
  const isSingleColumn = best.score === 0 && !forced;
  const titleCount = Math.max(best.titleCount, declared ? 1 : 0);
  const rows = best.rows.slice(titleCount);
  const cells = rows.flat();
  const { subheaderCount, hasUnitsRow } = detectSubheaders(rows);
  const subheaderEnd = titleCount + 1 + subheaderCount;
  return {
    delimiter: isSingleColumn ? undefined : best.delimiter,
    width: best.width,
    regularity: isSingleColumn ? 0 : best.regularity,
    titleCount,
    isHeaderLikely: hasLabelRow(rows),
    subheaders: best.records.slice(titleCount + 1, subheaderEnd),
    unitsRow: hasUnitsRow ? best.records[subheaderEnd] : undefined,
    currencies: detectCurrencies(rows),
    decimal: findUnanimous(cells.map(detectDecimalSeparator)),
    dateOrder: findUnanimous(cells.map(detectDateOrder)),
  };
}

function detectCurrencies(rows: string[][]): (string | undefined)[] {
  const currencies: (string | undefined)[] = [];
  for (const row of rows)
    for (const [index, cell] of row.entries()) currencies[index] ??= splitCurrency(cell).currency;
  return currencies;
}

function scoreDelimiter(sample: string, isComplete: boolean, delimiter: string): DelimiterCandidate {
  const { spans } = findRecords(sample, isComplete, { delimiter });
  const records: string[] = [];
  for (let i = 0; i < spans.length && records.length < SAMPLE_ROWS; i += 2)
    records.push(sample.slice(spans[i], spans[i + 1]));
  const rows = records.map((record) => splitCells(record, delimiter) ?? []);
  const titleCount = countTitleRows(rows);
  const body = rows.slice(titleCount);
  const width = findMode(body.map((row) => row.length));
  const regularity = body.filter((row) => row.length === width).length / (body.length || 1);
  if (width < 2) return { delimiter, records, rows, width, regularity, titleCount: 0, score: 0 };

  // A wrong delimiter splits quoted cells, and leaves the right delimiter inside cells.
  const cells = rows.flat();
  const cleanCellRatio = cells.filter((cell) => !/^\s*"|"\s*$|[;\t|]/.test(cell)).length / cells.length;
  const hasHeader = isHeaderLike(body[0] ?? []) && body[0]?.length === width;
  const score =
    regularity * (1 - titleCount / rows.length / 2) * (1 + cleanCellRatio) +
    (hasHeader ? 0.5 : 0) +
    Math.min(width, 20) / 200;
  return {
    delimiter,
    records,
    rows,
    width,
    regularity: body.length > 1 && cleanCellRatio > MIN_CLEAN_CELL_RATIO ? regularity : 0,
    titleCount,
    score,
  };
}

/** A title begins in the first cell, and fills fewer cells than the table below it; empty rows may follow. */
function countTitleRows(rows: string[][]): number {
  const filledCounts = rows.map((row) => row.filter(isNonBlank).length);
  const usualCount = findMode(filledCounts.filter((count) => count > 1));
  const topCounts = filledCounts.slice(0, MAX_TITLE_ROWS + 1);
  const fullestIndex = topCounts.indexOf(Math.max(...topCounts));
  const headerIndex =
    isHeaderLike(rows[fullestIndex] ?? []) && (topCounts[fullestIndex] ?? 0) >= usualCount ? fullestIndex : 0;
  const firstTableIndex = topCounts.findIndex((count, index) => {
    const row = rows[index] ?? [];
    if (count === 0) return false;
    // A row of names with the usual width is the header even if a later text row is wider.
    const isShort = index < headerIndex && !(count >= usualCount && isHeaderLike(row));
    return !isNonBlank(row[0] ?? '') || !(isShort || count * 2 <= usualCount);
  });
  return Math.max(firstTableIndex, 0);
}

export function isHeaderLike(row: readonly string[]): boolean {
  return row.every((cell) => /^\s*[^\d\s+-]/.test(cell)) && new Set(row).size === row.length;
}

/** Returns the most frequent number; of equally frequent ones, the largest. */
function findMode(numbers: number[]): number {
  const counts = new Map<number, number>();
  for (const number of numbers) counts.set(number, (counts.get(number) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0] ?? 0;
}

function findUnanimous<T>(votes: (T | undefined)[]): T | undefined {
  const distinct = new Set(votes.filter((vote) => vote !== undefined));
  return distinct.size === 1 ? [...distinct][0] : undefined;
}
