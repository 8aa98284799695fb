import { splitCurrency } from './locale';

export const DELIMITERS = [',', ';', '\t', '|'];

const QUOTE = 34;
const SPACE = 32;

/** Returns the offset of the opening quote of the cell at `start`, or -1 if the cell is not quoted. */
export function findOpeningQuote(text: string, start: number, delimiter: string): number {
  const offset = skipSpaces(text, start, delimiter);
  return text.charCodeAt(offset) === QUOTE ? offset : -1;
}

/** Returns the offset of the quote that closes the one at `open`, skipping doubled quotes, or -1. */
export function findClosingQuote(text: string, open: number): number {
  let offset = text.indexOf('"', open + 1);
  while (offset !== -1 && text.charCodeAt(offset + 1) === QUOTE) offset = text.indexOf('"', offset + 2);
  return offset;
}

export function skipSpaces(text: string, start: number, delimiter: string): number {
  let offset = start;
  while (text.charCodeAt(offset) === SPACE && !text.startsWith(delimiter, offset)) offset++;
  return offset;
}

/**
 * Splits one RFC 4180 record, or one whose quotes are escaped by backslashes. A quote is ordinary text unless it
 * encloses an entire cell. Returns undefined if a quoted cell is not closed. `trimsCells` removes the white space
 * around unquoted cells.
 */
export function splitCells(text: string, delimiter: string, trimsCells = false): string[] | undefined {
  if (!text.includes('"')) return splitUnquotedCells(text, delimiter, trimsCells);
  if (!text.includes('\\"')) return scanCells(text, delimiter, trimsCells, false);
  const unescaped = text.replace(/\\(["\\])/g, (_, character) => (character === '"' ? '""' : '\\'));
  return (
    scanCells(text, delimiter, trimsCells, true) ??
    scanCells(unescaped, delimiter, trimsCells, true) ??
    scanCells(text, delimiter, trimsCells, false)
  );
}

/** Faster than `String.split`, which calls into the runtime for text that is not interned. */
function splitUnquotedCells(text: string, delimiter: string, trimsCells: boolean): string[] {
  const cells: string[] = [];
  let start = 0;
  for (let end; (end = text.indexOf(delimiter, start)) !== -1; start = end + delimiter.length)
    cells.push(text.slice(start, end));
  cells.push(text.slice(start));
  return trimsCells ? cells.map((cell) => cell.trim()) : cells;
}

/** With `isStrict`, a quote in an unquoted cell also returns undefined. */
function scanCells(
  text: string,
  delimiter: string,
  trimsCells: boolean,
  isStrict: boolean,
): string[] | undefined {
  const cells: string[] = [];
  for (let start = 0; ;) {
    const open = findOpeningQuote(text, start, delimiter);
    let end = -1;
    if (open !== -1) {
      const close = findClosingQuote(text, open);
      if (close === -1) return undefined;
      const cellEnd = skipSpaces(text, close + 1, delimiter);
      if (cellEnd === text.length || text.startsWith(delimiter, cellEnd)) {
        const content = text.slice(open + 1, close);
        cells.push(content.includes('"') ? content.replaceAll('""', '"') : content);
        end = cellEnd;
      }
    }
    if (end === -1) {
      end = text.indexOf(delimiter, start);
      if (end === -1) end = text.length;
      const cell = text.slice(start, end);
      // A cell that starts with a quote and has an odd number of them was cut at a delimiter inside quotes.
      if (isStrict ? cell.includes('"') : open !== -1 && cell.split('"').length % 2 === 0) return undefined;
      cells.push(trimsCells ? cell.trim() : cell);
    }
    if (end === text.length) return cells;
    start = end + delimiter.length;
  }
}

/** Returns true if a space follows every delimiter in `row`. */
export function isPadded(row: string, delimiter: string): boolean {
  const [, ...laterCells] = row.split(delimiter);
  return laterCells.length > 0 && delimiter !== ' ' && laterCells.every((cell) => cell.startsWith(' '));
}

const TOTALS_LABEL = /^\s*(?:(?:grand |sub-?)?total(?:s|es?)?|total general|sum(?:a|me)?|gesamt):?\s*$/i;

/** Returns true for a label such as `Total` followed only by numbers. */
export function isTotalsRow(cells: readonly string[]): boolean {
  if (!TOTALS_LABEL.test(cells[0] ?? '')) return false;
  const values = cells.slice(1).filter(isNonBlank);
  return values.length > 0 && values.every((cell) => /^[\d\s.,'()+-]+$/.test(splitCurrency(cell).amount));
}

export function isNonBlank(cell: string): boolean {
  return cell.trim() !== '';
}
