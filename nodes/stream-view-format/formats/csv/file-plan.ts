/** Combines a view's options with the layout in an event's headers. The result serves every row of that file. */
import { isPadded } from '../../../lib/csv/cells';
import { isNumericCell, isUnit } from '../../../lib/csv/subheaders';
import { ANY_CURRENCY, createCellReader } from '../../../lib/csv/values';
import type { EventHeaders, Type } from '../plugin';
import { fillByPosition, matchHeader, MISSING } from './column-mapping';
import { getHeaderText } from './header-text';
import { getFileLocale, TABLE_HEADERS } from './headers';
import type { CsvOptions } from './options';
import { addSerialDates } from './serial-dates';

export interface FilePlan {
  delimiter: string;
  /** True if neither the file nor a setting determines `delimiter`. */
  isDelimiterAssumed: boolean;
  trimsCells: boolean;
  /** The number of cells in the header row, if rows must not exceed it. */
  width: number | undefined;
  /** True if the event is the candidate header row or a title above it, and the file has a header. */
  isHeading: boolean;
  /** The text of the header, of the rows above it and of a row of units. Such an event has no record. */
  headingRows: string[];
  /** A row that is skipped although it may be data, and must therefore be reported. */
  doubtfulRow: { text: string; reason: string } | undefined;
  /** For each column of the schema, returns its value or an `Error`. */
  readers: ((cells: string[]) => unknown)[];
}

interface Header {
  cells: string[];
  positions: number[];
  matchCount: number;
  /** The text of this row and of the candidates above it. */
  rows: string[];
}

export function createFilePlan(options: CsvOptions, headers: EventHeaders): FilePlan {
  const knownDelimiter = options.delimiter ?? headers[TABLE_HEADERS.delimiter];
  const delimiter = knownDelimiter ?? options.defaultDelimiter;
  const header = findHeader(options, headers, delimiter);
  const unitsRow = header && headers[TABLE_HEADERS.units];
  const hasKnownUnits = unitsRow !== undefined && options.split(unitsRow, delimiter)?.every(isUnit);
  return {
    delimiter,
    isDelimiterAssumed: knownDelimiter === undefined,
    trimsCells: isPadded(headers[TABLE_HEADERS.header] ?? '', delimiter),
    width: options.schema.at(-1)?.type.kind === 'array' ? undefined : header?.cells.length,
    isHeading: header !== undefined && headers[TABLE_HEADERS.role] !== undefined,
    headingRows: [...(header?.rows ?? []), ...(hasKnownUnits ? [unitsRow] : [])],
    doubtfulRow: header
      ? findDoubtfulRow(header, hasKnownUnits ? undefined : unitsRow)
      : findUnknownHeader(options, headers),
    readers: createReaders(options, headers, header),
  };
}

function findDoubtfulRow(header: Header, unknownUnitsRow: string | undefined): FilePlan['doubtfulRow'] {
  if (header.matchCount === 0 && header.cells.some(isNumericCell)) {
    const reason =
      'The first row is skipped because of header=true, but it has numbers and names no column. If it is data, set header=auto.';
    return { text: header.rows[0]!, reason };
  }
  const reason = 'The row below the header has text in numeric columns, and seems to contain their units.';
  return unknownUnitsRow === undefined ? undefined : { text: unknownUnitsRow, reason };
}

/** In a schema of strings, a header with other names would otherwise silently become a row. */
function findUnknownHeader(
  { header, schema, charset }: CsvOptions,
  headers: EventHeaders,
): FilePlan['doubtfulRow'] {
  if (header !== 'auto' || !headers[TABLE_HEADERS.isHeaderLikely] || schema.at(-1)?.type.kind === 'array')
    return undefined;
  const reason =
    'The first row seems to be a header, but names no column, so the other rows fill the columns by position. If that is right, set header=true; if the row is data, set header=false.';
  return { text: getHeaderText(headers, charset)!, reason };
}

/** Of the candidate rows, returns the first that names the most columns, if it qualifies as a header. */
function findHeader(options: CsvOptions, headers: EventHeaders, delimiter: string): Header | undefined {
  const { schema } = options;
  const firstRow = getHeaderText(headers, options.charset);
  if (firstRow === undefined || options.header === 'false') return undefined;
  const rows = [firstRow, headers[TABLE_HEADERS.subheaders]?.split('\n'), headers[TABLE_HEADERS.units]]
    .flat()
    .filter((row) => row !== undefined);
  const candidates = rows.map((row, index): Header => {
    const cells = options.split(row, delimiter) ?? [];
    const positions = matchHeader(cells, schema);
    const matchCount = positions.filter((position) => position !== MISSING).length;
    return { cells, positions, matchCount, rows: rows.slice(0, index + 1) };
  });
  const qualified = candidates.filter(({ cells, positions, matchCount }, index) => {
    if (matchCount * 2 >= schema.length) return true;
    // A row of data can contain one column's name by chance, so a later row needs more evidence.
    if (index > 0 || cells.length === 0) return false;
    const namesTypedColumn = schema.some(
      ({ type }, column) => type.kind !== 'string' && positions[column] !== MISSING,
    );
    return options.header === 'true' || namesTypedColumn || (matchCount > 0 && !cells.some(isNumericCell));
  });
  return qualified.toSorted((a, b) => b.matchCount - a.matchCount)[0];
}

function createReaders(
  options: CsvOptions,
  headers: EventHeaders,
  header: Header | undefined,
): FilePlan['readers'] {
  const { schema, mapping } = options;
  const locale = getFileLocale(headers);
  locale.decimal = options.decimal ?? locale.decimal;
  locale.isDecimalExplicit = options.decimal !== undefined;
  if (options.isDateOrderExplicit) locale.dateOrder = undefined;
  const currencies = headers[TABLE_HEADERS.currencies]?.split(',') ?? [];
  const defaultCurrency = TABLE_HEADERS.header in headers ? '' : ANY_CURRENCY;
  const createReader = (type: Type, position: number): ((cell: string) => unknown) => {
    const currency = options.currency ?? currencies[position] ?? defaultCurrency;
    return addSerialDates(createCellReader(type, { ...locale, currency }), type, options.serialDates);
  };
  const positions = mapping ?? (header ? fillByPosition(header.positions, header.cells) : [...schema.keys()]);

  return schema.map(({ type }, column) => {
    const isNamed = header !== undefined && header.positions[column] !== MISSING;
    if (column === schema.length - 1 && type.kind === 'array' && !mapping && !isNamed) {
      const readItem = createReader(type.items, column);
      return (cells) => cells.slice(column).map(readItem);
    }
    const position = positions[column] ?? MISSING;
    if (position === MISSING) {
      const names = header?.cells.join(', ').slice(0, 200);
      const error = new Error(
        `the header row has no such column, only ${names}. Rename the column, or set mapping.`,
      );
      return () => error;
    }
    const readCell = createReader(type, position);
    return (cells) => readCell(cells[position] ?? '');
  });
}
