import { ExactNumber } from '../nodes/lib/json/exact-number';
import { type Fields, getOwn } from '../nodes/lib/json/objects';
import { writeJson } from '../nodes/lib/json/write';

/** Prints `value` as JSON under `--json`, and otherwise the result of `formatText`. */
export function printResult({ json }: { json?: boolean }, value: unknown, formatText: () => string): void {
  process.stdout.write(`${json ? writeJson(value) : formatText()}\n`);
}

/** Prevents stored text from sending escape sequences to the terminal. */
export function escapeControlCharacters(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => {
    const escaped = JSON.stringify(character).slice(1, -1);
    return escaped.length > 1 ? escaped : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

/** One long value must not pad every other row to its width. */
const MAX_COLUMN_PADDING = 80;

/** Formats aligned columns under a header. Numbers are right-aligned. */
export function formatTable(columns: string[], rows: Fields[]): string {
  const cells = columns.map((name) => {
    const values = rows.map((row) => getOwn(row, name) ?? null);
    const isNumeric = values.every(
      (value) => value === null || typeof value === 'number' || value instanceof ExactNumber,
    );
    const [title = '', ...texts] = [name, ...values].map((value) =>
      escapeControlCharacters(formatCell(value)),
    );
    const width = Math.min(
      MAX_COLUMN_PADDING,
      texts.reduce((maxWidth, { length }) => Math.max(maxWidth, length), title.length),
    );
    return [title, '-'.repeat(width), ...texts].map((text) =>
      isNumeric ? text.padStart(width) : text.padEnd(width),
    );
  });
  const formatLine = (_: unknown, index: number): string =>
    cells
      .map((column) => column[index])
      .join('  ')
      .trimEnd();
  return Array.from({ length: rows.length + 2 }, formatLine).join('\n');
}

function formatCell(value: unknown): string {
  if (value === null) return 'NULL';
  return typeof value === 'string' ? value : writeJson(value);
}
