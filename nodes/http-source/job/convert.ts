import { GatewayError } from '../../lib/errors';
import { type Fields, isRecord } from '../../lib/json/objects';
import { toMessageValue } from '../../lib/json/copy';
import { readOptions } from '../../lib/options/read';
import { parseSchema } from '../../lib/schema/parse';
import { formatSchema } from '../../lib/schema/types';
import { MAX_BACKOFF_SECONDS, MAX_RETRIES, options, type Secrets } from '../options';
import { createPager } from '../paging/pager';
import { parseUrl } from '../request/checks';
import { RequestBuilder } from '../request/request-builder';
import { toText } from '../request/placeholders';
import { HoconObject, parseHocon } from './hocon';
import { JobOptions } from './job-options';
import { extractCredentials } from './credentials';
import { type Paging, convertRequest } from './request';
import { replaceEnvPlaceholders } from './substitutions';

export interface ConvertedSource {
  config: Fields;
  credentials: Secrets;
}

export interface Conversion {
  sources: ConvertedSource[];
  /** Describes each setting that was omitted or changed. */
  notes: string[];
}

const MAX_JOB_KILOBYTES = 256;

/** SeaTunnel options whose behaviour http-source always has. */
const IMPLIED_OPTIONS = [
  'plugin_name',
  'json_filed_missed_return_null',
  'date_format',
  'datetime_format',
  'time_format',
  'pageing.use_placeholder_replacement',
];

/** Returns the http-source options for each Http source of a SeaTunnel job. */
export function convertJob(text: string): Conversion {
  if (Buffer.byteLength(text) > MAX_JOB_KILOBYTES * 1024)
    throw new GatewayError('too_large', `The job is larger than ${MAX_JOB_KILOBYTES} KB.`);
  const { root, skipped } = parseHocon(text);
  const notes = new Set(skipped.map((line) => `Not followed: ${line}`));
  const getPlugins = (section: string): [string, unknown][] =>
    root.entries
      .filter(([key]) => key.toLowerCase() === section)
      .flatMap(([, value]) => listPlugins(value, notes));
  const isHttp = ([name]: [string, unknown]): boolean => name.toLowerCase() === 'http';
  // A source may be pasted on its own, as SeaTunnel's manual shows it.
  const httpSources = [...getPlugins('source'), ...root.entries].filter(isHttp);
  if (httpSources.length === 0) {
    const hint =
      skipped.length > 0 ? ' Includes and substitutions are not followed; paste their content.' : '';
    throw new GatewayError('invalid_input', `The job has no Http source.${hint}`);
  }
  const otherPlugins = [
    ...getPlugins('source').filter((plugin) => !isHttp(plugin)),
    ...getPlugins('transform'),
    ...getPlugins('sink'),
  ];
  if (otherPlugins.length > 0)
    notes.add(`Only Http sources are converted; left out: ${otherPlugins.map(([name]) => name).join(', ')}.`);
  const isStreaming =
    new JobOptions(root, notes).takeChoice('env.job.mode', ['batch', 'streaming']) === 'streaming';
  const sources = httpSources.map(([, block]) =>
    convertSource(new JobOptions(block, notes), isStreaming, notes),
  );
  return { sources, notes: [...notes] };
}

/** Returns a section's plugins with their names. HOCON has named objects, and JSON a list with `plugin_name`. */
function listPlugins(section: unknown, notes: Set<string>): [string, unknown][] {
  if (section instanceof HoconObject) return section.entries;
  return Array.isArray(section)
    ? section.map((plugin) => [toText(new JobOptions(plugin, notes).take('plugin_name')), plugin])
    : [];
}

function convertSource(job: JobOptions, isStreaming: boolean, notes: Set<string>): ConvertedSource {
  const rows = convertRowOptions(job, notes);
  const paging = convertPaging(
    job,
    (rows.format !== 'text' && rows.format !== 'binary') || rows.multiLines === true,
    notes,
  );
  const attempts = job.takeInteger('retry');
  const backoff = job.takeSeconds('retry_backoff_multiplier_ms');
  const rawConfig = {
    url: job.takeText('url'),
    ...convertRequest(job, paging, notes),
    ...rows,
    paging,
    mode: isStreaming ? 'stream' : 'batch',
    once: !isStreaming,
    pollSeconds: job.takeSeconds('poll_interval_millis'),
    topic: [job.takeText('plugin_output'), job.takeText('result_table_name')].find(Boolean),
    retries: attempts && Math.min(attempts - 1, MAX_RETRIES),
    backoffSeconds: backoff && Math.min(backoff, MAX_BACKOFF_SECONDS),
    timeoutSeconds: job.takeSeconds('socket_timeout_ms'),
  };
  for (const name of IMPLIED_OPTIONS) job.take(name);
  if (job.remainingNames.length > 0)
    notes.add(`These options have no counterpart: ${job.remainingNames.join(', ')}.`);
  const config = replaceEnvPlaceholders(toMessageValue(rawConfig), paging, notes) as Fields;
  // Throws for options that the node would reject.
  const settings = readOptions(options, config);
  createPager(settings.paging, new RequestBuilder(settings).initialValues.cursor, parseUrl);
  return { config, credentials: extractCredentials(config, paging) };
}

function convertRowOptions(job: JobOptions, notes: Set<string>): Fields {
  const rowOptions = {
    schema: convertSchema(job),
    // SeaTunnel's manual has both names.
    contentField: job.takeText('content_field') ?? job.takeText('content_json'),
    jsonField: job.takeDictionary('json_field'),
  };
  const format =
    job.takeChoice('format', ['json', 'csv', 'xml', 'text', 'binary']) ??
    (rowOptions.schema ? 'json' : 'text');
  const multiLines = job.takeBoolean('enable_multi_lines') || undefined;
  if (format === 'json') return { format, multiLines, ...rowOptions };
  if (format === 'xml') return { format, ...rowOptions };
  if (format === 'csv') {
    if (rowOptions.contentField || rowOptions.jsonField)
      notes.add('The job reads CSV, so its paths are left out.');
    return { format, schema: rowOptions.schema, delimiter: job.takeText('field_delimiter') };
  }
  if (Object.values(rowOptions).some(Boolean))
    notes.add(
      `The job reads ${format}, so its schema and paths are left out. Write format = json to use them.`,
    );
  return format === 'binary'
    ? { format, chunkBytes: job.takeInteger('binary_chunk_size') }
    : { format, multiLines };
}

function convertSchema(job: JobOptions): string | undefined {
  const columns = job.take('schema.columns');
  const fields = Array.isArray(columns)
    ? Object.fromEntries(columns.filter(isRecord).map(({ name, type }) => [toText(name), type]))
    : job.take('schema.fields');
  return fields === undefined ? undefined : formatSchema(parseSchema({ fields }));
}

function convertPaging(job: JobOptions, countsRows: boolean, notes: Set<string>): Paging | undefined {
  if (!job.has('pageing')) return void job.take('pageing');
  const batchSize = job.takeInteger('pageing.batch_size') || undefined;
  if (job.takeChoice('pageing.page_type', ['pagenumber', 'cursor']) === 'cursor') {
    const field = job.takeText('pageing.cursor_field') ?? 'cursor';
    return { type: 'cursor', field, cursorPath: job.takeText('pageing.cursor_response_field') };
  }
  const lastPage = job.takeInteger('pageing.total_page_size') || undefined;
  const field = job.takeText('pageing.page_field') ?? 'page';
  const start = job.takeInteger('pageing.start_page_number');
  if (!lastPage && !countsRows)
    notes.add(
      'A text or binary response has no rows to count, so only an empty response ends the read. Set lastPage, or read JSON.',
    );
  return { type: 'page', field, start, lastPage, batchSize: lastPage || !countsRows ? undefined : batchSize };
}
