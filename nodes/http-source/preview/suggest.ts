import snakeCase from 'lodash/snakeCase';
import { ExactNumber } from '../../lib/json/exact-number';
import { type Fields, getOwn, isRecord } from '../../lib/json/objects';
import { inferFields } from '../../lib/schema/infer';
import { type Field, formatSchema, type Type } from '../../lib/schema/types';
import { LINK_LIST_KEY, ROW_LIST_KEY } from '../paging/hints';
import { appendPathKey } from '../path/steps';

const MAX_LIST_DEPTH = 4;
/** Matches the snake_case names of columns that identify or count, and so never have a fraction. */
const INTEGER_NAME =
  /(?:^|_)(?:ids?|objectid|key|code|number|no|index|count|year|month|version|seq|sequence)$|^(?:id|num)_/;
/** An integer this large is taken for an identifier or an epoch time, whose digits a double could change. */
const MIN_IDENTIFIER = 2 ** 31;

/**
 * Returns the JSONPath of the array that most likely holds the rows, or undefined if the document itself does.
 * `columnNames` are those of a configured schema: an array must have more of them than the document.
 */
export function suggestRowPath(document: unknown, columnNames: string[] = []): string | undefined {
  // The World Bank API, among others, returns `[metadata, rows]`.
  if (Array.isArray(document) && document.length === 2 && isRecord(document[0]) && Array.isArray(document[1]))
    return '$[1]';
  const countColumns = (value: unknown): number =>
    columnNames.filter((name) => isRecord(value) && Object.hasOwn(value, name)).length;
  const lists: { path: string; score: number }[] = [];
  const visit = (object: Fields, path: string, depth: number): void => {
    for (const [key, child] of Object.entries(object)) {
      if (isRecord(child) && depth < MAX_LIST_DEPTH) visit(child, appendPathKey(path, key), depth + 1);
      if (!Array.isArray(child) || LINK_LIST_KEY.test(key)) continue;
      const hasRowListKey = ROW_LIST_KEY.test(key);
      if (!isRecord(child[0]) && !(hasRowListKey && (child.length === 0 || Array.isArray(child[0]))))
        continue;
      if (countColumns(document) > 0 && countColumns(child[0]) <= countColumns(document)) continue;
      // A common key outranks any length.
      lists.push({ path: appendPathKey(path, key), score: Number(hasRowListKey) * 1e9 + child.length });
    }
  };
  if (isRecord(document)) visit(document, '$', 0);
  return lists.sort((a, b) => b.score - a.score)[0]?.path;
}

/** Infers a schema that also fits later rows: a measure whose samples are all whole numbers is a double. */
export function suggestSchema(records: Fields[]): string | undefined {
  return formatSchema(widenFields(inferFields(records), records)) || undefined;
}

function widenFields(fields: Field[], records: Fields[]): Field[] {
  return fields.map(({ name, type }) => {
    const values = records.map((record) => getOwn(record, name));
    return { name, type: widenType(type, name, values) };
  });
}

function widenType(type: Type, name: string, values: unknown[]): Type {
  if (type.kind === 'array') return { ...type, items: widenType(type.items, name, values.flat()) };
  if (type.kind === 'record') return { ...type, fields: widenFields(type.fields, values.filter(isRecord)) };
  const isLarge = (value: unknown): boolean =>
    value instanceof ExactNumber || Math.abs(Number(value)) >= MIN_IDENTIFIER;
  const isMeasure = type.kind === 'integer' && !INTEGER_NAME.test(snakeCase(name)) && !values.some(isLarge);
  return isMeasure ? { kind: 'float', bits: 64 } : type;
}
