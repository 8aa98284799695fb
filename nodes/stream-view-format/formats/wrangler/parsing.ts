/** The directives that parse or split a column. */
import { isUnit } from '../../../lib/csv/subheaders';
import { isRecord } from '../../../lib/json/objects';
import { parseJson } from '../../../lib/json/parse';
import { MAX_DEPTH } from '../../../lib/limits';
import { splitCells } from '../../../lib/csv/cells';
import { TABLE_HEADERS } from '../csv/headers';
import { Decimal } from '../decimal';
import { formatEpochTime } from '../epoch';
import { compileRegex, splitByRegex } from '../../../lib/regex';
import { findRecords } from '../../../lib/csv/records';
import { createDateParser } from './java-date';
import { createLogParser } from './log-format';
import { unescapeText } from './recipe';
import {
  createColumnAppender,
  getCell,
  type Directive,
  createRewriteStep,
  type Row,
  createTextStep,
} from './row';

const UNIT_DIGITS = { seconds: 0, milliseconds: 3, microseconds: 6 };

export const PARSING_DIRECTIVES: Record<string, Directive> = {
  'parse-as-csv'(args) {
    const column = args.takeColumn();
    const explicitDelimiter = unescapeText(args.takeDelimiter() ?? '');
    const hasHeader = args.takeBoolean(false);
    const appendColumns = createColumnAppender(column);
    return createTextStep(column, (text, row, { headers }) => {
      const fileHeaders = column === 'body' ? headers : {};
      const delimiter = explicitDelimiter || fileHeaders[TABLE_HEADERS.delimiter] || ',';
      if (!hasHeader) return appendColumns(row, parseCells(text, delimiter));
      if (fileHeaders[TABLE_HEADERS.role] !== undefined) return [];
      if (text === fileHeaders[TABLE_HEADERS.units] && parseCells(text, delimiter).every(isUnit)) return [];
      const fileHeader = fileHeaders[TABLE_HEADERS.header];
      const [header = '', ...records] =
        fileHeader === undefined ? splitRecords(text, delimiter) : [fileHeader, text];
      if (records.length === 0)
        throw new Error('The event has no header row; upload the whole file as text/csv.');
      const names = parseCells(header, delimiter).map((name) => name.trim().replace(/\s+/g, '_'));
      return records.map((record) => {
        const cells = parseCells(record, delimiter);
        const added = cells.map((value, index): [string, unknown] => [
          names[index] || `${column}_${index + 1}`,
          value,
        ]);
        const missing = names.slice(cells.length).map((name): [string, unknown] => [name, null]);
        return new Map([...row, ...added, ...missing]);
      });
    });
  },

  'parse-as-json'(args) {
    const column = args.takeColumn();
    const [depth = MAX_DEPTH] = args.takeIntegers();
    return (row) => {
      const cellValue = getCell(row, column);
      const value = typeof cellValue === 'string' ? parseJson(cellValue, { trailingZeros: true }) : cellValue;
      if (!Array.isArray(value)) return flattenInto(row, column, value, depth);
      // The column retains the item, so that a second parse-as-json can flatten it.
      return value.map((item) => {
        const copy = new Map(row);
        flattenInto(copy, column, item, depth);
        return copy.set(column, item);
      });
    };
  },

  'parse-as-fixed-length'(args) {
    const column = args.takeColumn();
    const widths = args.takeIntegers();
    const padding = args.takeOptionalText();
    if (widths.length === 0) throw new Error('Expected widths, such as 2,5.');
    const appendColumns = createColumnAppender(column);
    const total = widths.reduce((sum, width) => sum + width);
    return createTextStep(column, (text, row) => {
      const characters = Array.from(text);
      if (characters.length < total)
        throw new Error(`The text has ${characters.length} characters, not ${total}.`);
      const parts = widths.map((width) => characters.splice(0, width).join(''));
      appendColumns(row, padding ? parts.map((part) => stripPadding(part, padding)) : parts);
    });
  },

  'parse-as-log'(args) {
    const column = args.takeColumn();
    const parse = createLogParser(args.takeText());
    return createTextStep(column, (text, row) =>
      parse(text).forEach(([name, value]) => row.set(name, value)),
    );
  },

  'parse-as-simple-date'(args) {
    const column = args.takeColumn();
    const parse = createDateParser(args.takeText());
    return createRewriteStep(column, (text) => (text === '' ? null : parse(text)));
  },

  'parse-timestamp'(args) {
    const column = args.takeColumn();
    const digits = UNIT_DIGITS[args.takeChoice(['seconds', 'milliseconds', 'microseconds'], 'milliseconds')];
    return createRewriteStep(column, (text) => {
      if (text === '') return null;
      const { units, scale } = Decimal.from(text);
      return `${formatEpochTime(units, digits + scale)}Z`;
    });
  },

  'split-to-columns'(args) {
    const column = args.takeColumn();
    const appendColumns = createColumnAppender(column);
    const separator = compileRegex(args.takeText(), { global: true });
    return createTextStep(column, (text, row) => appendColumns(row, splitByRegex(text, separator)));
  },

  'split-to-rows'(args) {
    const column = args.takeColumn();
    const separator = compileRegex(args.takeText(), { global: true });
    return createTextStep(column, (text, row) =>
      splitByRegex(text, separator).map((part) => new Map(row).set(column, part)),
    );
  },

  'extract-regex-groups'(args) {
    const column = args.takeColumn();
    const regex = compileRegex(args.takeText(), { global: true, numbered: true });
    return createTextStep(column, (text, row) =>
      [...text.matchAll(regex)].forEach((match, index) =>
        createColumnAppender(`${column}_${index + 1}`)(row, match.slice(1)),
      ),
    );
  },

  'split-url'(args) {
    const column = args.takeColumn();
    return createTextStep(column, (text, row) => {
      // Uses the expression from RFC 3986, because `URL` normalizes components and omits a default port.
      const [, protocol, authority = '', path = '', query] =
        /^([a-z][a-z\d+.-]*):\/\/([^/?#\s]*)([^?#]*)(?:\?([^#]*))?/i.exec(text.trim()) ?? [];
      if (protocol === undefined) throw new Error(`"${text}" is not a URL.`);
      const [, host, port] = /^(.*?)(?::(\d+))?$/.exec(authority.slice(authority.lastIndexOf('@') + 1)) ?? [];
      const filename = query === undefined ? path : `${path}?${query}`;
      const parts = { protocol, authority, host, port: port && Number(port), path, filename, query };
      for (const [name, value] of Object.entries(parts)) row.set(`${column}_${name}`, value ?? null);
    });
  },
};

function parseCells(text: string, delimiter: string): string[] {
  const cells = splitCells(text, delimiter);
  if (!cells) throw new Error('A quoted cell is not closed.');
  return cells;
}

function splitRecords(text: string, delimiter: string): string[] {
  const { spans } = findRecords(text, true, { delimiter });
  return Array.from({ length: spans.length / 2 }, (_, i) => text.slice(spans[2 * i], spans[2 * i + 1]));
}

function flattenInto(row: Row, name: string, value: unknown, depth: number): void {
  if (!isRecord(value) || depth === 0) return void row.set(name, value);
  row.delete(name);
  for (const [key, child] of Object.entries(value)) flattenInto(row, `${name}_${key}`, child, depth - 1);
}

/** Zeros pad only on the left: `0100` is a hundred. */
function stripPadding(text: string, padding: string): string {
  let [start, end] = [0, text.length];
  while (text.startsWith(padding, start)) start += padding.length;
  if (padding === '0') return text.slice(Math.min(start, end - 1));
  while (end > start && text.endsWith(padding, end)) end -= padding.length;
  return text.slice(start, end);
}
