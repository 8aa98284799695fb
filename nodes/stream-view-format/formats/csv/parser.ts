import { DELIMITERS, isNonBlank, isTotalsRow } from '../../../lib/csv/cells';
import type { PositionalParser } from '../builtin/format';
import { normalizeName } from '../names';
import type { EventHeaders, StreamEvent } from '../plugin';
import { createFilePlan, type FilePlan } from './file-plan';
import type { CsvOptions } from './options';

const LF = 10;
const LOWER_CASE_BIT = 32;

export class CsvParser implements PositionalParser {
  readonly fieldNames: string[];
  readonly #options: CsvOptions;
  readonly #normalizedNames: string[];
  #cached: { headers: EventHeaders; plan: FilePlan } | undefined;

  constructor(options: CsvOptions) {
    this.#options = options;
    this.fieldNames = options.schema.map(({ name }) => name);
    this.#normalizedNames = this.fieldNames.map(normalizeName);
  }

  parseValues(event: StreamEvent): unknown[] | null {
    const { headers } = event;
    if (this.#cached?.headers !== headers)
      this.#cached = { headers, plan: createFilePlan(this.#options, headers) };
    const { plan } = this.#cached;
    // A title or a header row need not be valid in the view's charset.
    if (plan.isHeading && !plan.doubtfulRow) return null;

    let { text } = event;
    if (text.charCodeAt(text.length - 1) === LF) text = text.replace(/\r?\n$/, '');
    if (text === plan.doubtfulRow?.text) throw new Error(plan.doubtfulRow.reason);
    if (plan.isHeading || plan.headingRows.includes(text)) return null;
    const cells = this.#options.split(text, plan.delimiter, plan.trimsCells);
    if (!cells)
      throw new Error('A quoted cell is not closed. If quotes are ordinary text here, set quotes=false.');
    if (cells.length === 1 || plan.isDelimiterAssumed) this.#validateDelimiter(text, cells, plan.delimiter);
    if (!cells.some(isNonBlank) && !text.includes('"')) return null;
    if (this.#isRepeatedHeader(cells)) return null;
    if (plan.width !== undefined) this.#validateRow(cells, plan.width);

    const values: unknown[] = [];
    for (const read of plan.readers) values.push(read(cells));
    return values;
  }

  /** Under a header row, rejects a footnote, a totals row and a row with an unquoted delimiter. */
  #validateRow(cells: string[], width: number): void {
    if (cells.length > width && cells.slice(width).some(isNonBlank))
      throw new Error(`The row has ${cells.length} cells, but the header row has ${width}.`);
    if (cells.length === 1 && width > 2)
      throw new Error(`The row has one cell, but the header row has ${width}.`);
    if (!this.#options.keepsTotals && isTotalsRow(cells))
      throw new Error('The row seems to hold the totals of the others. If it is data, set totals=keep.');
  }

  /** An event with another delimiter would otherwise fill only the first column, or be split at decimal commas. */
  #validateDelimiter(text: string, cells: string[], delimiter: string): void {
    const { schema, split } = this.#options;
    if (schema.length < 2 || this.#options.delimiter !== undefined) return;
    if (cells.length > 1 && (delimiter !== ',' || !/[;\t|]/.test(text) || /(?<!\d),|,(?!\d)/.test(text)))
      return;
    const other = DELIMITERS.find(
      (candidate) => candidate !== delimiter && (split(text, candidate)?.length ?? 0) >= schema.length,
    );
    if (other === undefined) return;
    throw new Error(
      `The cells are separated by ${JSON.stringify(other)}, not ${JSON.stringify(delimiter)}; set delimiter.`,
    );
  }

  /** Detects a header row that was sent as a single event. */
  #isRepeatedHeader(cells: string[]): boolean {
    const names = this.#normalizedNames;
    const { header } = this.#options;
    if (header === 'false' || (header === 'auto' && names.length < 2)) return false;
    // Fast path: the first letter excludes almost every data row.
    const initial = (cells[0] ?? '').charCodeAt(0) | LOWER_CASE_BIT;
    if (initial !== names[0]?.charCodeAt(0) && initial !== 0xfeff) return false;
    return names.every((name, index) => normalizeName(cells[index] ?? '') === name);
  }
}
