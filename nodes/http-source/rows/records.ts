import { GatewayError } from '../../lib/errors';
import { type Fields, getOwn, isRecord, setOwn } from '../../lib/json/objects';
import { TimeSlicer } from '../../lib/async/time-slicer';
import { parseSchema } from '../../lib/schema/parse';
import type { Settings } from '../options';
import { appendPathKey } from '../path/steps';
import { getSize } from '../path/comparisons';
import { parsePath } from '../path/parse';
import { selectAll, selectOne } from '../path/evaluate';
import { ALL, getFixedPrefix, isFork, type Path } from '../path/steps';
import { createColumnJoin } from './columns';

export interface RecordList {
  records: unknown[];
  /** The number of items on the page before any filter in the path, which paging uses. */
  size: number;
  /** Defined if the path selects one value: whether that value is an array. */
  isList?: boolean;
}

export interface PageContent extends RecordList {
  /** The parsed response, or its last line, to which `cursorPath` applies. */
  document: unknown;
  /** The header row of a CSV page. */
  columnNames?: string[];
}

/** Parses a response that is not blank. */
export type PageParser = (text: string) => Promise<PageContent>;

export type RecordFinder = (document: unknown) => RecordList | Promise<RecordList>;

export interface RowPaths {
  contentField?: string | undefined;
  jsonField?: Record<string, string> | undefined;
}

export function hasRowPath({ contentField, jsonField = {} }: RowPaths): boolean {
  return contentField !== undefined || Object.keys(jsonField).length > 0;
}

/** Returns a function that finds the records of a whole parsed response. */
export function createDocumentReader(settings: Settings): (document: unknown) => Promise<PageContent> {
  const findRecords = createRecordFinder(settings);
  const isRow = settings.schema !== undefined && !hasRowPath(settings);
  const columnNames = isRow ? parseSchema(settings.schema).map(({ name }) => name) : undefined;
  return async (document) => {
    if (columnNames && isRecord(document)) assertIsRow(document, columnNames);
    return { ...(await findRecords(document)), document };
  };
}

/** Throws for a response that wraps its rows or reports an error, which would become one row of nulls. */
function assertIsRow(document: Fields, columnNames: string[]): void {
  const hasSchemaField = (value: unknown): boolean =>
    isRecord(value) && columnNames.some((name) => Object.hasOwn(value, name));
  if (hasSchemaField(document)) return;
  if (hasErrorMember(document))
    throw new GatewayError('invalid_input', 'the response has an error instead of rows');
  const searchForRows = (record: Fields, path: string): void => {
    for (const [key, child] of Object.entries(record)) {
      if (Array.isArray(child) && hasSchemaField(child[0]))
        throw new GatewayError(
          'invalid_input',
          `the schema's fields are nested in the response; set contentField to ${appendPathKey(path, key)}`,
        );
      if (isRecord(child)) searchForRows(child, appendPathKey(path, key));
    }
  };
  searchForRows(document, '$');
}

/** The finder throws if the document lacks the row path, which is not the same as an empty page. */
export function createRecordFinder(paths: RowPaths): RecordFinder {
  const { contentField, jsonField = {} } = paths;
  const isByColumn = contentField === undefined && hasRowPath(paths);
  const find = isByColumn ? createColumnFinder(jsonField) : createContentFinder(contentField ?? '$');
  const parsedPaths = (isByColumn ? Object.values(jsonField) : [contentField ?? '$']).map(parsePath);
  return async (document) => {
    if (document === null || isEmpty(document)) return { records: [], size: 0 };
    const recordList = await find(document);
    if (
      recordList.size === 0 &&
      hasErrorMember(document) &&
      !parsedPaths.some((path) => Array.isArray(selectContainer(path, document)))
    )
      throw new GatewayError('invalid_input', 'the response has an error instead of rows');
    return recordList;
  };
}

/** Detects an error that is reported with status 200, as GraphQL does. */
function hasErrorMember(document: unknown): boolean {
  const errorMembers = isRecord(document) ? [getOwn(document, 'error'), getOwn(document, 'errors')] : [];
  return errorMembers.some((value) => value === true || Boolean(getSize(value)));
}

function createContentFinder(text: string): RecordFinder {
  const path = parsePath(text);
  const prefix = getFixedPrefix(path);
  const countItems = createItemCounter(path);
  return (document) => {
    const container = selectContainer(path, document);
    if (container === undefined)
      throw new GatewayError('invalid_input', `the response has nothing at ${text}`);
    if (container === null) return { records: [], size: 0 };
    if (prefix.length === path.length) {
      const records = Array.isArray(container) ? container : [container];
      return { records, size: records.length, isList: records === container };
    }
    if (getSize(container) === undefined || typeof container === 'string')
      throw new GatewayError('invalid_input', `the response has no list at ${text}`);
    const matches = selectAll(path, document);
    // `$.data[*]` on `[[1, 2]]` is one row by position, but `$..items` means the list's elements.
    const last = path.at(-1) ?? ALL;
    const areLists = isFork(last)
      ? !Array.isArray(container) && isSingleRecordList(matches)
      : matches.every(Array.isArray);
    const records = areLists ? matches.flat() : matches;
    return { records, size: Math.max(records.length, countItems(document)) };
  };
}

function isEmpty(document: unknown): boolean {
  return typeof document === 'object' && getSize(document) === 0;
}

function isSingleRecordList([only, ...others]: unknown[]): boolean {
  return others.length === 0 && Array.isArray(only) && only.every(isRecord);
}

function createColumnFinder(jsonField: Record<string, string>): RecordFinder {
  const columns = Object.entries(jsonField).map(([name, text]) => ({ name, text, path: parsePath(text) }));
  const listColumns = columns.filter(({ path }) => path.some(isFork));
  const requiredColumns = listColumns.length > 0 ? listColumns : columns;
  const counters = listColumns.map(({ path }) => createItemCounter(path));
  const join = createColumnJoin(columns);
  return async (document) => {
    if (requiredColumns.every(({ path }) => selectContainer(path, document) === undefined))
      throw new GatewayError('invalid_input', `the response has nothing at ${requiredColumns[0]?.text}`);
    const records: Fields[] = [];
    const timeSlicer = new TimeSlicer();
    for (const record of join(document)) {
      for (const { name } of columns) setOwn(record, name, getOwn(record, name) ?? null);
      records.push(record);
      if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
    }
    return { records, size: Math.max(records.length, ...counters.map((countItems) => countItems(document))) };
  };
}

/** Returns the value at the path's fixed prefix: null if a value on the path is null, undefined if one is missing. */
function selectContainer(path: Path, document: unknown): unknown {
  let container = document;
  for (const step of getFixedPrefix(path)) {
    if (container === null || (step.kind === 'index' && getSize(container) === 0)) return null;
    container = selectOne([step], container);
  }
  return container;
}

/** Counts the items of the first list on the path, so a page whose items are all filtered out is not the end. */
function createItemCounter(path: Path): (document: unknown) => number {
  const listIndex = path.findIndex((step) => isFork(step) && step.kind !== 'descend');
  if (listIndex === -1) return () => 0;
  const listPath = path.slice(0, listIndex);
  return (document) =>
    selectAll(listPath, document).reduce<number>(
      (sum, match) => sum + (Array.isArray(match) ? match.length : 0),
      0,
    );
}
