import { GatewayError } from '../../lib/errors';
import type { Fields } from '../../lib/json/objects';
import { selectEntries, selectOne } from '../path/evaluate';
import { type FixedStep, type ForkStep, getFixedPrefix, type Path } from '../path/steps';

export interface Column {
  name: string;
  path: Path;
}

/** Returns the rows at or below `value`. A cell with no match is undefined. */
type JoinFunction = (value: unknown, root: unknown) => Iterable<Fields>;

/** Columns whose paths have the same prefix and fork step. */
interface ColumnGroup {
  /** The name of one of the columns, for error messages. */
  name: string;
  prefix: FixedStep[];
  step: ForkStep;
  join: JoinFunction;
}

/**
 * Joins columns by the record that each value came from, never by counting matches, so a gap
 * cannot shift a column. A value above a list is repeated on each of the list's rows.
 */
export function createColumnJoin(columns: Column[]): (document: unknown) => Iterable<Fields> {
  const join = compileJoin(columns, false);
  return (document) => join(document, document);
}

function compileJoin(columns: Column[], isNested: boolean): JoinFunction {
  const scalarColumns: { name: string; prefix: FixedStep[] }[] = [];
  const groups = new Map<string, Omit<ColumnGroup, 'join'> & { nestedColumns: Column[] }>();
  for (const { name, path } of columns) {
    const prefix = getFixedPrefix(path);
    const step = path[prefix.length] as ForkStep | undefined;
    if (!step) {
      scalarColumns.push({ name, prefix });
      continue;
    }
    const key = JSON.stringify([prefix, step.text]);
    const group = groups.getOrInsert(key, { name, prefix, step, nestedColumns: [] });
    group.nestedColumns.push({ name, path: path.slice(prefix.length + 1) });
  }
  const columnGroups = Array.from(groups.values(), ({ nestedColumns, ...columnGroup }) => {
    const join = compileJoin(nestedColumns, true);
    return { ...columnGroup, join: columnGroup.step.kind === 'descend' ? dropEmptyRows(join) : join };
  });
  const emptyRow: Fields = Object.fromEntries(scalarColumns.map(({ name }) => [name, undefined]));

  return (value, root) => {
    const parentRow = { ...emptyRow };
    for (const { name, prefix } of scalarColumns) parentRow[name] = selectOne(prefix, value);
    if (columnGroups.length === 0) return [parentRow];
    const rows = joinColumnGroups(columnGroups, value, root);
    if (scalarColumns.length === 0) return rows;
    return repeatParentRow(parentRow, rows, isNested);
  };
}

/** With `retainsEmpty`, a record whose list is empty still produces a row. */
function* repeatParentRow(
  parentRow: Fields,
  rows: Iterable<Fields>,
  retainsEmpty: boolean,
): Iterable<Fields> {
  let isEmpty = true;
  for (const row of rows) {
    isEmpty = false;
    yield { ...parentRow, ...row };
  }
  if (isEmpty && retainsEmpty) yield parentRow;
}

/** `..` visits every object, and most contain none of the columns. */
function dropEmptyRows(join: JoinFunction): JoinFunction {
  return (value, root) =>
    [...join(value, root)].filter((row) => Object.values(row).some((cell) => cell !== undefined));
}

function* joinColumnGroups(columnGroups: ColumnGroup[], value: unknown, root: unknown): Iterable<Fields> {
  const lists = columnGroups.map((columnGroup) => {
    const list = selectOne(columnGroup.prefix, value);
    return { ...columnGroup, list, records: selectEntries(columnGroup.step, list, root) };
  });
  const [first] = lists;
  if (!first) return;
  if (lists.length === 1) {
    for (const [, record] of first.records) yield* first.join(record, root);
    return;
  }

  const rowsByKey = new Map<number | string, Fields[]>();
  for (const { name, list, records, join } of lists) {
    const isAligned = (): boolean =>
      records.length === first.records.length && records.every(([key]) => rowsByKey.has(key));
    if (list !== first.list && !isAligned()) throw createAlignmentError(first.name, name);
    for (const [key, record] of records) {
      const rows = [...join(record, root)];
      const joinedRows = rowsByKey.get(key);
      if (joinedRows && joinedRows.length !== rows.length) throw createAlignmentError(first.name, name);
      rowsByKey.set(key, joinedRows ? rows.map((row, index) => ({ ...joinedRows[index], ...row })) : rows);
    }
  }
  const sorted = [...rowsByKey].sort(([a], [b]) =>
    typeof a === 'number' && typeof b === 'number' ? a - b : 0,
  );
  for (const [, rows] of sorted) yield* rows;
}

function createAlignmentError(firstColumn: string, secondColumn: string): Error {
  return new GatewayError(
    'invalid_input',
    `the columns "${firstColumn}" and "${secondColumn}" come from lists that differ in length or keys, so they cannot be joined`,
  );
}
