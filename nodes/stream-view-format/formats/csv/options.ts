import { splitCells } from '../../../lib/csv/cells';
import type { DecimalSeparator } from '../../../lib/csv/locale';
import type { Field, Settings } from '../plugin';
import { parseChoiceSetting } from '../settings';
import { parseMapping } from './column-mapping';
import { SERIAL_DATE_SYSTEMS, type SerialDateSystem } from './serial-dates';

/** The validated settings of the formats csv and tsv. */
export interface CsvOptions {
  schema: readonly Field[];
  delimiter: string | undefined;
  /** For an event that is not part of a file. */
  defaultDelimiter: string;
  header: 'true' | 'false' | 'auto';
  keepsTotals: boolean;
  charset: string | undefined;
  decimal: DecimalSeparator | undefined;
  currency: string | undefined;
  serialDates: SerialDateSystem | undefined;
  isDateOrderExplicit: boolean;
  mapping: number[] | undefined;
  split: typeof splitCells;
}

const DELIMITER_NAMES = new Map([
  ['\\t', '\t'],
  ['tab', '\t'],
  ['space', ' '],
]);

export function parseCsvOptions(
  settings: Settings,
  schema: readonly Field[],
  defaultDelimiter: string,
): CsvOptions {
  const hasQuotes = parseChoiceSetting(settings, 'quotes', ['true', 'false']) !== 'false';
  return {
    schema,
    delimiter: DELIMITER_NAMES.get(settings.delimiter ?? '') ?? settings.delimiter,
    defaultDelimiter,
    header: parseChoiceSetting(settings, 'header', ['true', 'false', 'auto']) ?? 'auto',
    keepsTotals: parseChoiceSetting(settings, 'totals', ['keep', 'report']) === 'keep',
    charset: settings.charset,
    decimal: parseChoiceSetting(settings, 'decimal', ['.', ',']),
    currency: settings.currency?.trim(),
    serialDates: parseChoiceSetting(settings, 'serial_dates', SERIAL_DATE_SYSTEMS),
    isDateOrderExplicit: settings.date_order !== undefined,
    mapping: settings.mapping === undefined ? undefined : parseMapping(settings.mapping, schema),
    split: hasQuotes ? splitCells : (text, delimiter) => text.split(delimiter),
  };
}
