/** Suggests a format and a schema for sample events. */
import { ExactNumber } from '../../lib/json/exact-number';
import { type Fields, getOwn, isRecord } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { inferFields } from '../../lib/schema/infer';
import { formatSchema } from '../../lib/schema/types';
import type { Field } from '../formats/plugin';
import type { ParseResult } from '../formats/row-parser';
import { parseViewSchema } from '../formats/schema';
import { normalizeSettings } from '../formats/settings';
import { inferTextColumnType, isMostlyValid } from './column-types';
import { guessPattern, isGuessedPattern } from './guess-pattern';
import type { FormatInput, Suggestion } from './protocol';
import { decodeSampleEvent, type SampleEvent } from './sample';
import { suggestTable } from './suggest-table';

/** Parses the sample on a worker thread. */
export type SampleParser = (format: FormatInput) => Promise<{ columns: Field[]; readings: ParseResult[] }>;

/** The minimum ratio of sample events that a suggested format must parse. */
const MIN_MATCH_RATIO = 0.6;

/** A pattern or a recipe that the user has written is kept, and only its schema is suggested. */
export async function suggestFormat(
  events: SampleEvent[],
  input: FormatInput,
  parseSample: SampleParser,
): Promise<Suggestion> {
  const settings = normalizeSettings(input.settings);
  if (input.name === 'grok' && settings.pattern && !isGuessedPattern(settings.pattern))
    return suggestGrokSchema(settings, parseSample);
  if (input.name === 'wrangler' && settings.recipe) return suggestRecipeSchema(settings, parseSample);

  const { charset } = settings;
  const writer = events[0]?.headers.schema;
  if (writer !== undefined) return createSuggestion('avro', parseViewSchema(writer));
  const lines = events.map((event) => decodeSampleEvent(event, charset));
  const records = lines.map(parseJsonRecords).filter((found) => found.length > 0);
  const fields = inferJsonFields(records.flat());
  if (records.length >= MIN_MATCH_RATIO * lines.length && fields.length > 0)
    return createSuggestion('json', fields);
  // Syslog also accepts a line that starts with a numeric date and a space, as most application logs do.
  const isApplicationLog = /^[\d./-]+ /.test(lines[0] ?? '');
  for (const name of isApplicationLog ? ['clf'] : ['clf', 'syslog']) {
    const { readings } = await parseSample({ name, settings: { charset } });
    if (readings.filter(({ rows }) => rows.length > 0).length >= MIN_MATCH_RATIO * lines.length)
      return createSuggestion(name);
  }
  const pattern = guessPattern(lines);
  const table = suggestTable(events, settings, pattern !== undefined);
  return (
    table ??
    (pattern === undefined
      ? createSuggestion('text')
      : suggestGrokSchema({ pattern, ...(charset && { charset }) }, parseSample))
  );
}

function createSuggestion(
  name: string,
  fields: Field[] = [],
  settings: Record<string, string> = {},
): Suggestion {
  return { name, schema: formatSchema(fields), settings };
}

/** A property with numbers and an occasional string is numeric, so that the preview shows the string as a failure. */
function inferJsonFields(records: Fields[]): Field[] {
  return inferFields(records).map((field) => {
    const values = records
      .map((record) => getOwn(record, field.name))
      .filter((value) => value !== undefined && value !== null);
    const isNumber = (value: unknown): boolean => typeof value === 'number' || value instanceof ExactNumber;
    if (field.type.kind !== 'json' || !isMostlyValid(values, isNumber)) return field;
    return { name: field.name, type: inferTextColumnType(values.filter(isNumber).map(String)) };
  });
}

function parseJsonRecords(line: string): Fields[] {
  try {
    return [parseJson(line, { trailingZeros: true })].flat().filter(isRecord);
  } catch {
    return [];
  }
}

async function suggestGrokSchema(
  settings: Record<string, string>,
  parseSample: SampleParser,
): Promise<Suggestion> {
  const { columns, readings } = await parseSample({
    name: 'grok',
    settings: { ...settings, drop: '', on_error: '' },
  });
  const rows = readings.flatMap((result) => result.rows);
  return createSuggestion(
    'grok',
    columns.map((column, index) =>
      narrowTextField(
        column,
        rows.map((row) => row[index]),
      ),
    ),
    settings,
  );
}

async function suggestRecipeSchema(
  settings: Record<string, string>,
  parseSample: SampleParser,
): Promise<Suggestion> {
  const { readings } = await parseSample({
    name: 'wrangler',
    settings: { ...settings, drop: '', on_error: '' },
  });
  const records = readings.flatMap(({ rows }) => rows.map(([record]) => record as Fields));
  const fields = inferFields(records).map((field) =>
    narrowTextField(
      field,
      records.map((record) => record[field.name]),
    ),
  );
  return createSuggestion('wrangler', fields, settings);
}

function narrowTextField(field: Field, values: unknown[]): Field {
  if (field.type.kind !== 'string') return field;
  return { name: field.name, type: inferTextColumnType(values.filter((value) => typeof value === 'string')) };
}
