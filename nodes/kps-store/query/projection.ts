import { formatCsvLine } from '../../lib/csv/write';
import { getOwn } from '../../lib/json/objects';
import { createRowWriter, createWriter } from '../../lib/schema/write';
import type { RowType } from '../store/row-type';
import { isOrdered } from '../store/sort-key';

/** Converts the JSON of a row. */
export type RowFormatter = (text: string) => string;

/** Returns a formatter that keeps only the properties in `names`, in that order. */
export function createProjection(type: RowType, names: string[]): RowFormatter {
  const serialize = createRowWriter(names.map((name) => ({ name, type: type.getPropertyType(name) })));
  return (text) => serialize(type.parseRow(text));
}

/** Returns a formatter that gives one CSV line. A List, Map or Json value is a cell of JSON. */
export function createCsvFormatter(type: RowType, names: string[], escapeFormulas: boolean): RowFormatter {
  const columns = names.map((name) => {
    const propertyType = type.getPropertyType(name);
    return { name, write: isOrdered(propertyType) ? undefined : createWriter(propertyType) };
  });
  return (text) => {
    const row = type.parseRow(text);
    const cells = columns.map(({ name, write }) => {
      const value = getOwn(row, name);
      return write && value !== undefined ? write(value) : value;
    });
    return formatCsvLine(cells, escapeFormulas);
  };
}
