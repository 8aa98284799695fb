import { TimeSlicer } from '../../lib/async/time-slicer';
import { isNonBlank, isPadded, splitCells } from '../../lib/csv/cells';
import { detectLayout } from '../../lib/csv/layout';
import type { DecimalSeparator } from '../../lib/csv/locale';
import { findRecords } from '../../lib/csv/records';
import { createCellReader } from '../../lib/csv/values';
import { GatewayError } from '../../lib/errors';
import { type Fields, getOwn, setOwn } from '../../lib/json/objects';
import { assertObjectCount } from '../../lib/json/parse';
import { lazy } from '../../lib/lazy';
import { parseSchema } from '../../lib/schema/parse';
import type { Field } from '../../lib/schema/types';
import type { Settings } from '../options';
import type { PageParser } from './records';

const SAMPLE_LENGTH = 64 * 1024;
const SLICE_LENGTH = 256 * 1024;
const MARKUP_OR_JSON = /^\s*(?:<(?:!doctype|html|\?xml)|<(\w+)>.*<\/\1>\s*$|\{\s*["}]|\[\s*[{\]])/is;
/** The decimal separator that was detected on a record's page. */
const DECIMAL_SEPARATOR = Symbol('decimal separator');

interface ColumnReader {
  name: string;
  readCell: (cell: string) => unknown;
}

type CsvRecord = Fields & { [DECIMAL_SEPARATOR]?: DecimalSeparator };

/** A record has the text of each cell under its header name. A malformed line becomes a string record. */
export function createCsvParser({ schema, delimiter: configuredDelimiter }: Settings): PageParser {
  const fieldNames = schema === undefined ? undefined : parseSchema(schema).map(({ name }) => name);
  // A page whose numbers are all ambiguous, such as 1.234, uses the separator of the pages before it.
  let decimalSeparator: DecimalSeparator | undefined;
  return async (text) => {
    if (MARKUP_OR_JSON.test(text))
      throw new GatewayError('invalid_input', 'the response is HTML, XML or JSON, not CSV');
    const preferred = configuredDelimiter === '\\t' ? '\t' : configuredDelimiter;
    const layout = detectLayout(text.slice(0, SAMPLE_LENGTH), text.length <= SAMPLE_LENGTH, preferred ?? ',');
    const delimiter = preferred ?? layout.delimiter ?? ',';
    decimalSeparator = layout.decimal ?? decimalSeparator;

    const lines = splitLines(text, delimiter).drop(layout.titleCount);
    const header = lines.next().value ?? '';
    const trimsCells = isPadded(header, delimiter);
    const columnNames = toColumnNames(splitCells(header, delimiter) ?? [header]);
    if (fieldNames && !fieldNames.some((name) => columnNames.includes(name)))
      throw new GatewayError('invalid_input', "the header row has none of the schema's fields");
    const template: CsvRecord = Object.fromEntries(columnNames.map((name) => [name, null]));
    if (fieldNames && decimalSeparator) template[DECIMAL_SEPARATOR] = decimalSeparator;

    const records: unknown[] = [];
    const timeSlicer = new TimeSlicer();
    for (const line of lines) {
      const cells = splitCells(line, delimiter, trimsCells);
      if (cells && !cells.some(isNonBlank) && !line.includes('"')) continue;
      assertObjectCount(
        records.push(cells && fitsHeader(cells, columnNames) ? toRecord(cells, columnNames, template) : line),
      );
      if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
    }
    return { records, size: records.length, isList: true, document: records, columnNames };
  };
}

/** Scans `text` in slices, so that the consumer can yield to the event loop. */
function* splitLines(text: string, delimiter: string): Generator<string, undefined> {
  for (let offset = 0, length = SLICE_LENGTH; offset < text.length;) {
    const slice = text.slice(offset, offset + length);
    const { spans, consumed } = findRecords(slice, offset + length >= text.length, { delimiter });
    for (let index = 0; index < spans.length; index += 2) yield slice.slice(spans[index], spans[index + 1]);
    offset += consumed;
    length = consumed > 0 ? SLICE_LENGTH : 2 * length;
  }
}

/** A blank or repeated name gets the column's position as a suffix. */
function toColumnNames(cells: string[]): string[] {
  const names = new Set<string>();
  for (const [index, cell] of cells.entries()) {
    let name = cell.trim() || `column_${index + 1}`;
    while (names.has(name)) name += `_${index + 1}`;
    names.add(name);
  }
  return [...names];
}

/** Spreadsheets omit trailing empty cells, but a single cell in a wide table is a footnote. */
function fitsHeader(cells: string[], { length: width }: string[]): boolean {
  return cells.length > width ? !cells.slice(width).some(isNonBlank) : cells.length > 1 || width <= 2;
}

function toRecord(cells: string[], columnNames: string[], template: CsvRecord): CsvRecord {
  const record = { ...template };
  for (const [index, name] of columnNames.entries()) record[name] = cells[index] ?? null;
  return record;
}

/**
 * Returns a function that rewrites a record's cells as input for the converters of `fields`, reading numbers by
 * `decimal` or else by the detected separator. The function throws for a malformed line.
 */
export function createCsvAdapter(
  fields: Field[] | undefined,
  decimal: DecimalSeparator | undefined,
): (record: unknown) => unknown {
  const createReaders = (separator: DecimalSeparator | undefined): (() => ColumnReader[]) =>
    lazy(() => {
      const locale = {
        decimal: decimal ?? separator,
        isDecimalExplicit: decimal !== undefined,
        dateOrder: undefined,
      };
      return (fields ?? []).map(({ name, type }) => ({ name, readCell: createCellReader(type, locale) }));
    });
  const readers = { '.': createReaders('.'), ',': createReaders(','), unknown: createReaders(undefined) };
  return (value) => {
    if (typeof value === 'string')
      throw new GatewayError(
        'type_mismatch',
        'The line has an unclosed quote, or its cells do not match the header row.',
      );
    if (!fields) return value;
    const record = value as CsvRecord;
    const adapted: Fields = {};
    for (const { name, readCell } of readers[record[DECIMAL_SEPARATOR] ?? 'unknown']()) {
      const cell = getOwn(record, name);
      const input = typeof cell === 'string' ? readCell(cell) : cell;
      if (input instanceof Error)
        throw new GatewayError('type_mismatch', `Field "${name}": ${input.message}`);
      setOwn(adapted, name, input);
    }
    return adapted;
  };
}
