import { getErrorMessage } from '../../lib/errors';
import { ExactNumber } from '../../lib/json/exact-number';
import { type Fields, isRecord } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { parseInSlices } from '../../lib/json/parse-in-slices';
import type { Redactor } from '../../lib/redactor';
import { parseSchema } from '../../lib/schema/parse';
import { type Field, formatType } from '../../lib/schema/types';
import type { PagingSettings, Settings } from '../options';
import { type FetchedPage, PageReader } from '../page-reader';
import { readPages } from '../paging/read-pages';
import { PageDecoder } from '../rows/decoder';
import { hasRowPath } from '../rows/records';
import { getRowSchema } from '../rows/row-schema';
import { analyzePaging } from './paging';
import type { PreviewResult, RowOptions } from './result';
import { suggestRowPath, suggestSchema } from './suggest';

const MAX_DISPLAYED_ROWS = 20;
const MAX_SAMPLED_ROWS_PER_PAGE = 1000;

/** Reads the first pages, and suggests values for the options that are blank. */
export async function createPreview(
  reader: PageReader,
  message: ReadonlyMap<string, unknown>,
  signal: AbortSignal,
): Promise<PreviewResult> {
  const { client } = reader;
  const input = { message, checkpoint: reader.settings.incremental?.initial };
  const fetchedPage = await reader.fetchPage(reader.pager.first, input, signal);
  const rowOptions = await detectRowOptions(fetchedPage, reader.settings).catch((error: unknown) => {
    throw reader.createPageError(fetchedPage, error);
  });
  const settings = { ...reader.settings, ...rowOptions };
  const createExactReader = (paging: PagingSettings | undefined): PageReader =>
    new PageReader({ ...settings, paging, schema: undefined, parallelism: 1 }, client, { exact: true });
  const firstPage = await createExactReader(settings.paging).decodePage(fetchedPage);
  const { pages, paging, notice } = await analyzePaging(firstPage, settings, (candidate) => {
    const trialReader = createExactReader(candidate as PagingSettings);
    return readPages(trialReader, trialReader.pager.first, input, signal, () => {});
  });

  const records = pages
    .flatMap((page) => page.records.slice(0, MAX_SAMPLED_ROWS_PER_PAGE))
    .map((record) => redactValue(record, client.redactor));
  // Every CSV or XML value is text, and samples cannot show whether digits are a number or a code with leading zeros.
  const needsSchema = settings.format === 'json' && settings.schema === undefined;
  const suggestedSchema = needsSchema && records.every(isRecord) ? suggestSchema(records) : undefined;
  const schema = getRowSchema(settings).definition ?? suggestedSchema;
  const total = (pages[0] ?? firstPage).records.length;
  return {
    status: fetchedPage.response.status,
    total,
    pageCount: pages.length,
    ...convertRecords(records, { ...settings, schema }, Math.min(total, MAX_DISPLAYED_ROWS)),
    suggestion: { ...rowOptions, paging, schema: suggestedSchema },
    notice,
  };
}

/** Returns values for the blank options that locate the rows in a response. */
async function detectRowOptions({ response }: FetchedPage, settings: Settings): Promise<RowOptions> {
  if (settings.format !== 'json' && settings.format !== 'xml') return {};
  const decoder = new PageDecoder({
    ...settings,
    schema: undefined,
    contentField: undefined,
    jsonField: undefined,
  });
  const text = decoder.getText(response);
  const tryParse = (json: string): Promise<unknown> => parseInSlices(json, parseJson).catch(() => undefined);
  const rowOptions: RowOptions = {};
  let document = settings.format === 'xml' ? (await decoder.decode(text)).document : await tryParse(text);
  if (document === undefined) {
    document = await tryParse(/.*/.exec(text.trimStart())?.[0] ?? '');
    if (typeof document === 'object' && !settings.multiLines) rowOptions.multiLines = true;
  }
  const columnNames =
    settings.schema === undefined ? [] : parseSchema(settings.schema).map(({ name }) => name);
  if (!hasRowPath(settings)) rowOptions.contentField = suggestRowPath(document, columnNames);
  return rowOptions;
}

/** Converts all `records` by the schema, and returns the rows of the first `displayCount`. */
function convertRecords(
  records: unknown[],
  settings: Settings,
  displayCount: number,
): Pick<PreviewResult, 'rows' | 'columns' | 'rejected' | 'firstError'> {
  const fields = settings.schema === undefined ? undefined : parseSchema(settings.schema);
  const { toRow } = new PageDecoder(settings);
  const rows: Fields[] = [];
  const errors: string[] = [];
  for (const [index, record] of records.entries()) {
    try {
      const row = toRow(record);
      if (index < displayCount)
        rows.push(restoreExactIntegers(isRecord(row) ? row : { payload: row }, fields));
    } catch (error) {
      errors.push(getErrorMessage(error));
    }
  }
  const columns = fields?.map(({ name, type }) => ({ name, type: formatType(type) }));
  return { rows, columns, rejected: errors.length, firstError: errors[0] };
}

/** A large integer is a string in a message, but the table shows it as a number. */
function restoreExactIntegers(row: Fields, fields: Field[] = []): Fields {
  for (const { name, type } of fields) {
    const value = row[name];
    if (type.kind === 'integer' && typeof value === 'string') row[name] = new ExactNumber(value);
  }
  return row;
}

/** An API may echo a stored secret, which must not reach the editor. */
function redactValue(value: unknown, redactor: Redactor): unknown {
  if (typeof value === 'string') return redactor.redact(value);
  if (Buffer.isBuffer(value)) return `(${value.length} bytes)`;
  if (Array.isArray(value)) return value.map((item) => redactValue(item, redactor));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, redactValue(child, redactor)]));
}
