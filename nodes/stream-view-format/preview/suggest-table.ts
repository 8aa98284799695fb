/** Suggests the schema of a CSV sample. */
import { splitCells } from '../../lib/csv/cells';
import { isHeaderLike } from '../../lib/csv/layout';
import { isUnit } from '../../lib/csv/subheaders';
import { ANY_CURRENCY } from '../../lib/csv/values';
import { formatSchema } from '../../lib/schema/types';
import { getHeaderText } from '../formats/csv/header-text';
import { getFileLocale, TABLE_HEADERS } from '../formats/csv/headers';
import { toColumnName } from '../formats/names';
import type { Settings } from '../formats/plugin';
import { inferTextColumnType } from './column-types';
import type { Suggestion } from './protocol';
import { decodeSampleEvent, type SampleEvent } from './sample';

/** The minimum ratio of rows that must have as many cells as the first. */
const MIN_REGULARITY = 0.6;
const AMBIGUOUS_NUMBER = /^\s*-?[1-9]\d{0,2}[.,]\d{3}\s*$/;

/**
 * Returns undefined if the sample is no table. With `isLogLike`, two columns need a header row, because a log's
 * timestamps can contain a comma. No separator is suggested as a setting, because each file shows its own.
 */
export function suggestTable(
  events: SampleEvent[],
  { charset, decimal }: Settings,
  isLogLike: boolean,
): Suggestion | undefined {
  const { headers } = events.at(-1)!;
  const delimiter = headers[TABLE_HEADERS.delimiter] ?? ',';
  const parseCells = (text: string): string[] => splitCells(text, delimiter) ?? [];
  const headerText = getHeaderText(headers, charset);
  const firstRow = parseCells(headerText ?? decodeSampleEvent(events[0]!, charset));
  const hasHeader = headerText !== undefined && isHeaderLike(firstRow.filter((cell) => cell !== ''));
  const rows = events
    .filter((event) => !hasHeader || event.headers[TABLE_HEADERS.role] === undefined)
    .map((event) => decodeSampleEvent(event, charset))
    .filter((text) => text !== headers[TABLE_HEADERS.units] || !parseCells(text).every(isUnit))
    .map(parseCells);
  const isRegular =
    rows.filter((row) => row.length === firstRow.length).length >= MIN_REGULARITY * rows.length;
  if (!isRegular || firstRow.length < (isLogLike && !hasHeader ? 3 : 2)) return undefined;

  const locale = { ...getFileLocale(headers), currency: ANY_CURRENCY };
  if (decimal === '.' || decimal === ',') locale.decimal = decimal;
  const ambiguousNumber = locale.decimal
    ? undefined
    : rows.flat().find((cell) => AMBIGUOUS_NUMBER.test(cell));
  // With either separator the column is numeric, and the preview reports the cells that depend on it.
  locale.decimal ??= ambiguousNumber?.includes(',') ? ',' : '.';
  const usedNames = new Set<string>();
  const fields = firstRow.map((cell, index) => {
    const baseName = hasHeader ? toColumnName(cell).replace(/_+/g, '_').replace(/^_|_$/g, '') : '';
    const name =
      baseName === '' || usedNames.has(baseName) ? `${baseName || 'column'}_${index + 1}` : baseName;
    usedNames.add(name);
    return {
      name,
      type: inferTextColumnType(
        rows.map((row) => row[index] ?? ''),
        locale,
      ),
    };
  });
  return {
    name: delimiter === '\t' ? 'tsv' : 'csv',
    schema: formatSchema(fields),
    settings: {
      ...(hasHeader && { header: 'true' }),
      ...(decimal && { decimal }),
      // A later file may have only ambiguous dates.
      ...(locale.dateOrder && { date_order: locale.dateOrder }),
    },
    ambiguousNumber: ambiguousNumber?.trim(),
  };
}
