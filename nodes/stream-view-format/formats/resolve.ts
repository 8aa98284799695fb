/** Resolves a view's format name, schema and settings to its columns. No plugin's code runs here. */
import { hash } from 'node:crypto';
import { TextDecoder } from 'node:util';
import { isRecord } from '../../lib/json/objects';
import { toStoredFields } from '../../lib/schema/stored';
import type { DateOrder } from '../../lib/schema/temporal';
import { BUILT_IN_FORMATS } from './builtin';
import type { Field, Settings } from './plugin';
import { findFormat, type FormatInfo, listFormats } from './registry';
import { parseViewSchema, toSchemaJson } from './schema';
import {
  createFormatError,
  parseChoiceSetting,
  COMMON_SETTINGS,
  parseListSetting,
  ON_ERROR,
  normalizeSettings,
} from './settings';

/** A view's format as the user declared it, before validation. */
export interface FormatSpec {
  name?: unknown;
  schema?: unknown;
  settings?: unknown;
}

/** Plain data, so it can be posted to a worker thread. */
export interface ResolvedFormat {
  name: string;
  settings: Settings;
  /** The schema as declared or by default, before `drop` and `on_error`. */
  schema: Field[];
  /** The view's columns. A row contains their values in this order. */
  columns: Field[];
  onError: 'null' | 'skip' | 'text';
  dateOrder: DateOrder | undefined;
  /** The directory of a plugin. */
  directory: string | undefined;
  /** Changes whenever an event could produce different rows, which requires a rebuild of the view. */
  fingerprint: string;
}

/** The columns that the tables under `events.` add. */
const RESERVED_COLUMNS = ['_seq', '_ts', '_headers', '_body', '_error'];
const MAX_COLUMNS = 1000;

/** Throws if the name, the schema or a setting is invalid. */
export function resolveFormat(spec: FormatSpec, formatsDir?: string): ResolvedFormat {
  if (!isRecord(spec))
    throw createFormatError('A format is an object with a name, and optionally a schema and settings.');
  const format = getUsableFormat(spec.name, formatsDir);
  const builtIn = BUILT_IN_FORMATS.get(format.name);
  const settings = {
    ...builtIn?.getImpliedSettings?.(spec.schema ?? ''),
    ...normalizeSettings(spec.settings),
  };
  if (builtIn) validateSettingNames(settings, format);
  validateCharset(settings.charset);

  const declaredSchema = typeof spec.schema === 'string' ? spec.schema.trim() : (spec.schema ?? '');
  const schema =
    declaredSchema === ''
      ? (builtIn?.getDefaultColumns?.(settings) ?? format.schema)
      : parseViewSchema(declaredSchema);
  if (!schema)
    throw createFormatError(`The ${format.name} format needs a schema, such as "name string, count int".`);
  validateColumnNames(schema);

  const onError = parseChoiceSetting(settings, 'on_error', ON_ERROR) ?? 'null';
  const dateOrder = parseChoiceSetting(settings, 'date_order', ['dmy', 'mdy']);
  const columns = removeDroppedColumns(onError === 'text' ? toTextColumns(schema) : schema, settings.drop);
  builtIn?.create(settings, schema);
  const fingerprint = computeFingerprint(format, schema, settings);
  return {
    name: format.name,
    settings,
    schema,
    columns,
    onError,
    dateOrder,
    directory: format.directory,
    fingerprint,
  };
}

/** The format in its REST representation, which `resolveFormat` accepts. */
export function toFormatJson({ name, schema, settings }: ResolvedFormat): FormatSpec {
  return { name, schema: toSchemaJson(schema), settings };
}

/** Catalogs store the result, so a change to what is hashed rebuilds every view. */
function computeFingerprint(format: FormatInfo, schema: Field[], settings: Settings): string {
  const sortedSettings = Object.entries(settings).sort(([a], [b]) => (a < b ? -1 : 1));
  const content = JSON.stringify([format.name, format.fingerprint, toStoredFields(schema), sortedSettings]);
  return hash('sha256', content).slice(0, 32);
}

function getUsableFormat(name: unknown, formatsDir: string | undefined): FormatInfo {
  if (typeof name !== 'string' || name.trim() === '')
    throw createFormatError('The format needs a name, such as csv.');
  const format = findFormat(name, formatsDir);
  if (!format) {
    const validNames = listFormats(formatsDir).map((candidate) => candidate.name);
    throw createFormatError(`There is no format "${name}"; choose one of ${validNames.join(', ')}.`);
  }
  if (format.problem) throw createFormatError(format.problem);
  return format;
}

function validateSettingNames(settings: Settings, format: FormatInfo): void {
  const validNames = Object.keys({ ...format.settings, ...COMMON_SETTINGS });
  const unknown = Object.keys(settings).find((name) => !validNames.includes(name));
  if (unknown !== undefined)
    throw createFormatError(
      `The ${format.name} format has no setting "${unknown}"; it has ${validNames.join(', ')}.`,
    );
}

function validateCharset(charset: string | undefined): void {
  try {
    new TextDecoder(charset);
  } catch {
    throw createFormatError(`There is no charset "${charset}"; use a name such as UTF-8 or windows-1252.`);
  }
}

function validateColumnNames(schema: readonly Field[]): void {
  if (schema.length > MAX_COLUMNS) throw createFormatError(`A view has at most ${MAX_COLUMNS} columns.`);
  const seen = new Set<string>();
  for (const { name } of schema) {
    const key = name.toLowerCase();
    if (RESERVED_COLUMNS.includes(key))
      throw createFormatError(`The column name "${name}" is reserved; choose another.`);
    if (seen.has(key))
      throw createFormatError(`The schema has the column "${name}" twice; SQL names ignore case.`);
    seen.add(key);
  }
}

function toTextColumns(schema: readonly Field[]): Field[] {
  return schema.map(({ name }) => ({ name, type: { kind: 'string' } }));
}

function removeDroppedColumns(columns: Field[], drop: string | undefined): Field[] {
  const dropped = parseListSetting(drop).map((name) => name.toLowerCase());
  const names = columns.map(({ name }) => name.toLowerCase());
  const unknown = dropped.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw createFormatError(`The setting drop names "${unknown}", but the columns are ${names.join(', ')}.`);
  const remaining = columns.filter(({ name }) => !dropped.includes(name.toLowerCase()));
  if (remaining.length === 0) throw createFormatError('The setting drop leaves no column.');
  return remaining;
}
