/** The formats `json` and `text`. */
import { TimeSlicer } from '../../lib/async/time-slicer';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { assertFitsInHeap, assertObjectCount, parseJson, parseMessageJson } from '../../lib/json/parse';
import { parseInSlices } from '../../lib/json/parse-in-slices';
import { parseSchema } from '../../lib/schema/parse';
import { containsKind, type Type } from '../../lib/schema/types';
import type { Settings } from '../options';
import {
  createDocumentReader,
  createRecordFinder,
  hasRowPath,
  type PageContent,
  type PageParser,
} from './records';

/** Whether records without a schema must be copied: a cursor must retain its digits, and joined or nested matches share objects. */
export function needsCopy(settings: Settings): boolean {
  const { paging, contentField = '' } = settings;
  return paging?.type === 'cursor' || contentField.includes('..') || (!contentField && hasRowPath(settings));
}

/** Without a schema and `isCopied`, the records are valid message values. */
export function createJsonParser(settings: Settings, isCopied: boolean, isExact: boolean): PageParser {
  let parse = isCopied ? (text: string) => parseJson(text, { trailingZeros: isExact }) : parseMessageJson;
  if (settings.schema !== undefined) {
    const rowType: Type = { kind: 'record', fields: parseSchema(settings.schema) };
    const trailingZeros = containsKind(rowType, 'decimal') || containsKind(rowType, 'string');
    parse = (text) => parseJson(text, { trailingZeros });
  }
  if (!settings.multiLines) {
    const readDocument = createDocumentReader(settings);
    return async (text) => readDocument(await parseDocument(text, parse, 'the response'));
  }
  const findRecords = createRecordFinder(settings);
  return (text) => {
    assertFitsInHeap(text);
    return parseLines(text, async (line, content) => {
      content.document = await parseDocument(line, parse, 'a line of the response');
      const { records, size } = await findRecords(content.document);
      for (const record of records) content.records.push(record);
      content.size += size;
    });
  };
}

export async function parseTextPage(text: string, { multiLines, paging }: Settings): Promise<PageContent> {
  if (multiLines)
    return parseLines(text, (line, content) => {
      content.size = content.records.push({ content: line });
      assertObjectCount(content.size);
    });
  const hasCursorPath = paging?.type === 'cursor' || paging?.type === 'nextUrl';
  const isCursorInBody = hasCursorPath && !/^header:/i.test(paging.cursorPath ?? '');
  const document = isCursorInBody ? await parseDocument(text, parseJson, 'the response') : undefined;
  return { records: [{ content: text }], size: 1, document };
}

/** Calls `addLine` for each line that is not blank. */
async function parseLines(
  text: string,
  addLine: (line: string, content: PageContent) => Promise<void> | void,
): Promise<PageContent> {
  const content: PageContent = { records: [], size: 0, document: undefined };
  const timeSlicer = new TimeSlicer();
  for (const [line] of text.matchAll(/[^\r\n]+/g)) {
    if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
    if (/\S/.test(line)) await addLine(line, content);
  }
  return content;
}

async function parseDocument(
  text: string,
  parse: (text: string) => unknown,
  subject: string,
): Promise<unknown> {
  try {
    return await parseInSlices(text, parse);
  } catch (error) {
    if (!(error instanceof GatewayError) || error.code !== 'malformed_json') throw error;
    // V8's message quotes truncated text, in which the redactor would miss a secret.
    const position = /position \d+/.exec(getErrorMessage(error));
    const hint = /after JSON/.test(getErrorMessage(error))
      ? '; for one document per line, set multiLines'
      : '';
    throw new GatewayError(
      'invalid_input',
      `${subject} is not JSON${position ? ` at ${position[0]}` : ''}${hint}`,
    );
  }
}
