import type { Ajv, ErrorObject, ValidateFunction } from 'ajv';
import { GatewayError, getErrorMessage } from '../errors';
import { type Fields, isRecord } from '../json/objects';
import { parseMessageJson } from '../json/parse';
import { toMessageValue } from '../json/copy';
import { FAST_COMPILE_OPTIONS, toPropertyPath } from '../json/validate';
import { lazy } from '../lazy';
import { group, type Option, type Options, type Values } from './declare';

const getAjv = lazy((): Ajv => {
  const library = require('ajv') as typeof import('ajv');
  return new library.Ajv({ coerceTypes: true, useDefaults: true, verbose: true, ...FAST_COMPILE_OPTIONS });
});

const validatorsByOptions = new WeakMap<Options, { root: Option<unknown>; validate: ValidateFunction }>();

/** Whether the whole value is `${NAME}`, which Node-RED replaces when that variable is set. */
export function isEnvReference(value: unknown): boolean {
  return typeof value === 'string' && /^\$\{[^\s{}]+\}$/.test(value);
}

/** Converts, defaults and checks a node's configuration. A blank value is treated as omitted. */
export function readOptions<O extends Options>(options: O, config: Fields): Values<O> {
  let entry = validatorsByOptions.get(options);
  if (!entry) {
    const root = group(options);
    validatorsByOptions.set(options, (entry = { root, validate: getAjv().compile(root.schema) }));
  }
  const values = normalizeValue(entry.root, config, '') ?? {};
  const [error] = entry.validate(values) ? [] : (entry.validate.errors ?? []);
  if (error) throw toOptionError(error);
  runChecks(entry.root, values, '');
  return values as Values<O>;
}

export class OptionError extends GatewayError {
  /** The message without the option's path, for a dialog to show beside the field. */
  readonly reason: string;

  /** `text` is a sentence after a colon, or the predicate of one whose subject is the option. */
  constructor(path: string, separator: ': ' | ' ', text: string, value?: unknown) {
    const envHint = isEnvReference(value) ? ` The environment variable in ${String(value)} is not set.` : '';
    super('invalid_option', `Option "${path}"${separator}${text}${envHint}`);
    this.reason = separator === ' ' ? text.charAt(0).toUpperCase() + text.slice(1) : text;
  }
}

function joinPath(path: string, segment: string): string {
  return path === '' ? segment : `${path}.${segment}`;
}

/** Returns a copy without blanks, because ajv mutates its input. */
function normalizeValue(option: Option<unknown>, raw: unknown, path: string): unknown {
  if (raw === '' || raw === null || raw === undefined) return undefined;
  let value: unknown = raw;
  if (typeof raw === 'string' && ['object', 'array'].includes(option.schema.type) && /^\s*[[{]/.test(raw)) {
    value = runForOption(path, raw, () => parseMessageJson(raw));
  }
  const { item, fields } = option;
  if (item) {
    const items: unknown[] = Array.isArray(value) ? value : [value];
    const normalized = items.map((element, index) => normalizeValue(item, element, `${path}[${index}]`));
    return normalized.filter((element) => element !== undefined);
  }
  if (fields && isRecord(value)) {
    const record = value;
    const unknownName =
      option.rejectUnknownFields && Object.keys(record).find((name) => !Object.hasOwn(fields, name));
    if (unknownName)
      throw new OptionError(
        joinPath(path, unknownName),
        ' ',
        `is unknown; use ${Object.keys(fields).join(', ')}.`,
      );
    const entries = Object.entries(fields)
      .map(([name, field]) => [name, normalizeValue(field, record[name], joinPath(path, name))])
      .filter(([, element]) => element !== undefined);
    // An empty list item is retained, because other options refer to items by index.
    return entries.length > 0 || path.endsWith(']') ? Object.fromEntries(entries) : undefined;
  }
  return toMessageValue(value);
}

function runChecks(option: Option<unknown>, value: unknown, path: string): void {
  if (value === undefined) return;
  for (const [name, field] of Object.entries(option.fields ?? {})) {
    runChecks(field, (value as Fields)[name], joinPath(path, name));
  }
  const { item, check } = option;
  if (item) (value as unknown[]).forEach((element, index) => runChecks(item, element, `${path}[${index}]`));
  if (check) runForOption(path, value, () => check(value as never));
}

function runForOption(path: string, value: unknown, operation: () => unknown): unknown {
  try {
    return operation();
  } catch (error) {
    throw new OptionError(path, ': ', getErrorMessage(error), value);
  }
}

function toOptionError({ instancePath, keyword, params, message, data }: ErrorObject): GatewayError {
  const path = toPropertyPath(instancePath);
  if (keyword === 'required')
    return new OptionError(joinPath(path, params.missingProperty), ' ', 'is required.');
  const rule = keyword === 'enum' ? `must be one of ${params.allowedValues.join(', ')}` : message;
  return new OptionError(path, ' ', `${rule}, not ${JSON.stringify(data)}.`, data);
}
