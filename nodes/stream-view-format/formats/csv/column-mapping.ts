/** Maps each column of a schema to the index of a cell. */
import { indexOfName, normalizeName } from '../names';
import type { Field } from '../plugin';
import { createFormatError, parseListSetting } from '../settings';

/** The cell index of a column that the `mapping` setting omits. */
export const UNMAPPED = -1;
/** The cell index of a column that the header row does not name. */
export const MISSING = -2;

/** Parses a setting such as `2:price,0:sym`. */
export function parseMapping(mapping: string, schema: readonly Field[]): number[] {
  const names = schema.map(({ name }) => name);
  const positions = names.map(() => UNMAPPED);
  for (const pair of parseListSetting(mapping)) {
    const [, position, name] = /^(\d+)\s*:\s*(.+)$/.exec(pair) ?? [];
    if (name === undefined)
      throw createFormatError(`Write the mapping as position:column pairs from 0, not "${pair}".`);
    const column = indexOfName(names, name);
    if (column === -1) throw createFormatError(`The mapping names "${name}", which is not in the schema.`);
    if (positions[column] !== UNMAPPED) throw createFormatError(`The mapping names "${name}" twice.`);
    positions[column] = Number(position);
  }
  return positions;
}

/**
 * Returns the index of each column's name in `row`, or `MISSING`. A name also matches if a unit in brackets follows
 * it, and `name_3` matches a third cell that repeats `name`.
 */
export function matchHeader(row: readonly string[], schema: readonly Field[]): number[] {
  const positions = schema.map(() => MISSING);
  const claimed = new Set<number>();
  const matchBy = (toKey: (name: string) => string, cells: readonly string[]): void => {
    const indexesByKey = Map.groupBy(cells.keys(), (index) => toKey(cells[index]!));
    for (const [column, { name }] of schema.entries()) {
      const position =
        positions[column] === MISSING
          ? indexesByKey.get(toKey(name))?.find((index) => !claimed.has(index))
          : undefined;
      if (position !== undefined) claimed.add((positions[column] = position));
    }
  };
  matchBy((name) => name, row);
  if (claimed.size === schema.length) return positions;
  matchBy((name) => name.trim().toLowerCase(), row);
  matchBy(normalizeName, row);
  matchBy(
    normalizeName,
    row.map((cell) => cell.replace(/[([][^()[\]]*[)\]]\s*$/, '')),
  );
  matchBy(
    normalizeName,
    row.map((cell, index) => `${cell.trim() || 'column'}_${index + 1}`),
  );
  return positions;
}

/**
 * Maps columns by position only if no name contradicts that: if `row` names no column at all, or if an unmatched
 * column's header cell is blank and every matched column is at its own position.
 */
export function fillByPosition(positions: readonly number[], row: readonly string[]): number[] {
  if (positions.every((position) => position === MISSING)) return positions.map((_, column) => column);
  const isInOrder = positions.every((position, column) => position === column || position === MISSING);
  return positions.map((position, column) => (isInOrder && row[column]?.trim() === '' ? column : position));
}
