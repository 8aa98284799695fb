import { getErrorMessage } from '../../lib/errors';
import { type Fields, getOwn, isRecord } from '../../lib/json/objects';
import { type Converter, createConverter } from '../../lib/schema/convert';
import { TypeMismatchError } from '../../lib/schema/type-mismatch';
import { getEventCharset, LazyEvent } from './event';
import { createParser } from './load';
import type { PositionalParser } from './builtin/format';
import type { EventHeaders, Parser } from './plugin';
import type { ResolvedFormat } from './resolve';

/** The values of the view's columns, in their order and as the converters return them. */
export type Row = unknown[];

/**
 * The result of parsing one event. An error without rows means that the event is invalid or its row was skipped.
 * An error with rows means that an invalid value was replaced by null. A header row has neither.
 */
export interface ParseResult {
  rows: Row[];
  error: string | null;
}

interface Column {
  name: string;
  isInherited: boolean;
  isRequired: boolean;
  /** The index in a positional parser's values. */
  valueIndex: number;
  convert: Converter;
}

const MAX_ERROR_LENGTH = 1000;

/** Converts events to typed rows. It runs users' plugins and patterns, so use it on a worker with a timeout. */
export class RowParser {
  readonly #format: ResolvedFormat;
  readonly #parser: Parser | PositionalParser;
  readonly #columns: Column[];
  readonly #nullRow: Row;
  readonly #names: Set<string>;
  #headers: EventHeaders | undefined;
  #charset: string | undefined;

  /** Throws if a plugin does not start. With `exact`, large numbers in `json` cells stay `ExactNumber`. */
  constructor(format: ResolvedFormat, { exact = false } = {}) {
    this.#format = format;
    this.#parser = createParser(format);
    this.#nullRow = format.columns.map(() => null);
    this.#names = new Set(format.schema.map(({ name }) => name));
    const fieldNames =
      'fieldNames' in this.#parser ? this.#parser.fieldNames.map((name) => name.toLowerCase()) : [];
    this.#columns = format.columns.map(({ name, type }) => ({
      name,
      isInherited: name in Object.prototype,
      isRequired: type.notNull === true,
      valueIndex: fieldNames.indexOf(name.toLowerCase()),
      convert: createConverter(type, { exact, dateOrder: format.dateOrder, dateOrderOption: 'date_order' }),
    }));
  }

  /**
   * Never throws. A string `body` represents its UTF-8 bytes, and is faster than a Buffer. Parsers cache by
   * the identity of `headers`, so pass the same object for events with equal headers.
   */
  parse(body: Buffer | string, headers: EventHeaders, timestamp: number): ParseResult {
    const result: ParseResult = { rows: [], error: null };
    try {
      if (headers !== this.#headers) {
        this.#charset = getEventCharset(headers, this.#format.settings.charset);
        this.#headers = headers;
      }
      const event = new LazyEvent(body, headers, timestamp, this.#charset);
      if ('fieldNames' in this.#parser) {
        const values = this.#parser.parseValues(event);
        if (values) this.#addValues(values, result);
        return result;
      }
      const parsed = this.#parser.parse(event);
      if (Array.isArray(parsed)) for (const record of parsed) this.#addRecord(record, result);
      else if (parsed !== null && parsed !== undefined) this.#addRecord(parsed, result);
      return result;
    } catch (error) {
      return {
        rows: [],
        error: getErrorMessage(error).slice(0, MAX_ERROR_LENGTH) || 'The format threw an error.',
      };
    }
  }

  #addValues(values: unknown[], result: ParseResult): void {
    const columns = this.#columns;
    const row = this.#nullRow.slice();
    for (let index = 0; index < columns.length; index++) row[index] = values[columns[index]!.valueIndex];
    if (this.#convertRow(row, result)) result.rows = [row];
  }

  #addRecord(record: unknown, result: ParseResult): void {
    if (!isRecord(record)) return this.#rejectResult(record, result);
    const columns = this.#columns;
    const row = this.#nullRow.slice();
    let hasColumn = false;
    for (let index = 0; index < columns.length; index++) {
      const { name, isInherited } = columns[index]!;
      const value = isInherited ? getOwn(record, name) : record[name];
      row[index] = value === undefined ? this.#getIgnoringCase(record, name) : value;
      hasColumn ||= row[index] !== undefined;
    }
    const isValid = this.#convertRow(row, result);
    if ((hasColumn || this.#checkHasColumn(record, result)) && isValid) result.rows.push(row);
  }

  /** Converts `row` in place, and replaces an invalid value by null. Returns false if the row must be skipped. */
  #convertRow(row: Row, result: ParseResult): boolean {
    const columns = this.#columns;
    let isKept = true;
    for (let index = 0; index < columns.length; index++) {
      const column = columns[index]!;
      const value = row[index];
      try {
        if (typeof value === 'object' && value instanceof Error) throw value;
        row[index] = column.convert(value);
      } catch (error) {
        row[index] = null;
        addError(result, formatCellError(error, column.name));
        if (column.isRequired || this.#format.onError === 'skip') isKept = false;
      }
    }
    return isKept;
  }

  /** A record that shares no name with the schema would otherwise silently become a row of nulls. */
  #checkHasColumn(record: Fields, result: ParseResult): boolean {
    const keys = Object.keys(record).filter((key) => record[key] !== undefined);
    if (keys.length === 0 || keys.some((key) => this.#names.has(key))) return true;
    addError(result, `The record has none of the columns, only ${keys.join(', ')}.`);
    return this.#format.onError !== 'skip';
  }

  /** An `Error` among several records fails only that record. */
  #rejectResult(returned: unknown, result: ParseResult): void {
    if (returned instanceof Error) return addError(result, returned.message);
    // An unhandled rejection would terminate the thread.
    if (returned instanceof Promise) returned.catch(() => {});
    const kind = Object.prototype.toString.call(returned).slice('[object '.length, -1);
    throw new Error(`parse must return a record, an array of records or null, but it returned a ${kind}.`);
  }

  #getIgnoringCase(record: Fields, name: string): unknown {
    for (const key in record) {
      if (key.length === name.length && !this.#names.has(key) && key.toLowerCase() === name.toLowerCase())
        return record[key];
    }
    return undefined;
  }
}

function formatCellError(error: unknown, name: string): string {
  return error instanceof TypeMismatchError
    ? error.prependPath(name).message
    : `Field "${name}": ${getErrorMessage(error)}`;
}

function addError(result: ParseResult, message: string): void {
  if (result.error === null) result.error = message.slice(0, MAX_ERROR_LENGTH);
  else if (result.error.length < MAX_ERROR_LENGTH && !result.error.includes(message))
    result.error += ` ${message.slice(0, MAX_ERROR_LENGTH)}`;
}
