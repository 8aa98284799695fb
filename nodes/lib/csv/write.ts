import { ExactNumber } from '../json/exact-number';
import { writeJson } from '../json/write';

const NUMBER = /^[+-]?\d+(?:\.\d+)?(?:e[+-]?\d+)?$/i;
const FORMULA = /^[=+\-@\t\r]/;

/** One RFC 4180 line. With `escapeFormulas`, text that a spreadsheet would run as a formula gets a leading apostrophe. */
export function formatCsvLine(values: readonly unknown[], escapeFormulas = true): string {
  // Readers skip an empty line, so a lone empty cell is quoted.
  return `${values.map((value) => formatCsvCell(value, escapeFormulas)).join(',') || '""'}\r\n`;
}

function formatCsvCell(value: unknown, escapeFormulas: boolean): string {
  if (value === null || value === undefined) return '';
  if (typeof value === 'number' || typeof value === 'bigint' || value instanceof ExactNumber)
    return String(value);
  let text =
    typeof value === 'string' ? value : Buffer.isBuffer(value) ? value.toString('base64') : writeJson(value);
  if (escapeFormulas && FORMULA.test(text) && !NUMBER.test(text)) text = `'${text}`;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
