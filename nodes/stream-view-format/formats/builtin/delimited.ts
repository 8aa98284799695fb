import { parseCsvOptions } from '../csv/options';
import { CsvParser } from '../csv/parser';
import type { Field } from '../plugin';
import { ON_ERROR, parseChoiceSetting } from '../settings';
import type { BuiltInFormat } from './format';

export const csv = defineDelimitedFormat(
  'csv',
  ',',
  'Comma-separated values, or those of any other separator.',
);
export const tsv = defineDelimitedFormat('tsv', '\t', 'Tab-separated values.');

function defineDelimitedFormat(name: string, defaultDelimiter: string, description: string): BuiltInFormat {
  return {
    name,
    description,
    schema: 'body array<string>',
    settings: {
      delimiter: "The text between cells. By default the file's own.",
      header:
        'Whether a file begins with a row of column names: true, false or auto (if it names the columns).',
      decimal: 'The decimal separator, "." or ",". By default the one that the file shows.',
      currency: 'The currency symbol or code that numbers may have. By default the first in each column.',
      serial_dates: 'Reads a spreadsheet serial such as 45719 as a date: 1900 or 1904, the date system.',
      mapping: 'Cells for columns by position from 0, such as 2:price,0:symbol.',
      totals: 'keep reads a row such as Total,,17 as data. By default it is reported and left out.',
      quotes: 'false reads quotes as ordinary text.',
    },
    create(settings, schema) {
      const isVerbatim = parseChoiceSetting(settings, 'on_error', ON_ERROR) === 'text';
      return new CsvParser(
        parseCsvOptions(settings, isVerbatim ? schema.map(toTextField) : schema, defaultDelimiter),
      );
    },
  };
}

/** With `on_error=text`, cells are not normalized. */
function toTextField({ name, type }: Field): Field {
  const text = { kind: 'string' } as const;
  return { name, type: type.kind === 'array' ? { kind: 'array', items: text } : text };
}
