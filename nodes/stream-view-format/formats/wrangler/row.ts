import { createConverter } from '../../../lib/schema/convert';
import type { StreamEvent } from '../plugin';
import type { RecipeReader } from './recipe';

/** Columns in their order. */
export type Row = Map<string, unknown>;

/** Mutates `row`, or returns the rows that replace it. An exception fails that row. */
export type Step = (row: Row, event: StreamEvent) => Row[] | void;

/** Compiles a directive's arguments to a step. Throws if they are invalid. */
export type Directive = (args: RecipeReader) => Step;

const convertToText = createConverter({ kind: 'string' });

export function getCell(row: Row, column: string): unknown {
  const value = row.get(column);
  if (value === undefined)
    throw new Error(`There is no column "${column}", only ${[...row.keys()].join(', ')}.`);
  return value;
}

export function toText(value: unknown): string | null {
  if (typeof value === 'string') return value;
  return (Buffer.isBuffer(value) ? value.toString() : convertToText(value)) as string | null;
}

/** The step calls `apply` with the column's text, and leaves the row unchanged if the column is null. */
export function createTextStep(
  column: string,
  apply: (text: string, row: Row, event: StreamEvent) => Row[] | void,
): Step {
  return (row, event) => {
    const text = toText(getCell(row, column));
    return text === null ? undefined : apply(text, row, event);
  };
}

export function createRewriteStep(column: string, transform: (text: string) => unknown): Step {
  return createTextStep(column, (text, row) => void row.set(column, transform(text)));
}

/** Returns a function that adds the columns `prefix_1`, `prefix_2` and so on. It caches the names, for speed. */
export function createColumnAppender(prefix: string): (row: Row, values: readonly unknown[]) => void {
  const names: string[] = [];
  return (row, values) => {
    for (let index = 0; index < values.length; index++)
      row.set((names[index] ??= `${prefix}_${index + 1}`), values[index] ?? null);
  };
}
