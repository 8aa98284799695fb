import { serialize } from 'node:v8';
import { formatCsvLine } from '../../../lib/csv/write';
import { writeJson } from '../../../lib/json/write';
import { MEGABYTE } from '../../../lib/limits';
import type { Column } from '../../protocol';
import { createResultTooLargeError } from '../output';
import type { Rows } from './runner';
import { createValueConverter } from './values';

/** A message lives in Node-RED's own memory, at several times this size. */
const MAX_MESSAGE_BYTES = 128 * MEGABYTE;

type Write = (text: string) => Promise<void>;

/** A result, from whichever engine. */
export interface QueryResult {
  columns: Column[];
  /** Rows of values in message form or, if `exact`, with long numbers ready for a writer. */
  pages(exact: boolean): AsyncIterable<unknown[][]>;
}

export function toQueryResult({ result, pages }: Rows): QueryResult {
  const types = result.columnTypes();
  return {
    columns: types.map((type, index) => ({
      name: result.columnName(index),
      type: type.alias ?? type.toString(),
    })),
    async *pages(exact) {
      const converters = types.map((type) => createValueConverter(type, exact));
      for await (const page of pages)
        yield page.map((row) => converters.map((convert, index) => convert(row[index] ?? null)));
    },
  };
}

/** A row is an object, so a name that is there twice gets a number. */
export function getUniqueColumns({ columns }: QueryResult): Column[] {
  const usedNames = new Set<string>();
  return columns.map(({ name: originalName, type }) => {
    let name = originalName;
    for (let suffix = 1; usedNames.has(name); suffix++) name = `${originalName}_${suffix}`;
    usedNames.add(name);
    return { name, type };
  });
}

/** Writes the members `columns` and `rows` of a JSON object. */
export async function writeJsonProperties(queryResult: QueryResult, write: Write): Promise<void> {
  const columns = getUniqueColumns(queryResult);
  const keys = columns.map(({ name }, index) => `${index === 0 ? '{' : ','}${JSON.stringify(name)}:`);
  await write(`"columns":${JSON.stringify(columns)},"rows":[`);
  let separator = '';
  for await (const page of queryResult.pages(true)) {
    let text = '';
    for (const row of page) {
      text += separator;
      for (let index = 0; index < keys.length; index++) text += keys[index] + writeJson(row[index]);
      text += '}';
      separator = ',';
    }
    await write(text);
  }
  await write(']');
}

export async function writeCsv(queryResult: QueryResult, write: Write, escapeFormulas = true): Promise<void> {
  const formatLine = (values: unknown[]): string => formatCsvLine(values, escapeFormulas);
  await write(formatLine(getUniqueColumns(queryResult).map(({ name }) => name)));
  for await (const page of queryResult.pages(true)) await write(page.map(formatLine).join(''));
}

/** The rows as arrays of values in message form, each page through `v8.serialize`. */
export async function serializeMessagePages(queryResult: QueryResult): Promise<Uint8Array[]> {
  const pages: Uint8Array[] = [];
  let bytes = 0;
  for await (const page of queryResult.pages(false)) {
    const serialized = serialize(page);
    if ((bytes += serialized.length) > MAX_MESSAGE_BYTES) throw createResultTooLargeError(MAX_MESSAGE_BYTES);
    pages.push(serialized);
  }
  return pages;
}
