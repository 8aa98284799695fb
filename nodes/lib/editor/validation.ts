import { getErrorMessage } from '../errors';
import { type Fields, isRecord } from '../json/objects';
import { parseMessageJson } from '../json/parse';
import type { Option, Options } from '../options/declare';
import { isEnvReference, OptionError, readOptions } from '../options/read';
import { sharedText, type Translate } from './strings';

/** A validation error at an option path such as `ports[0].window`. */
export interface ValidationIssue {
  path: string;
  message: string;
}

/** Cached because `readOptions` compiles a validator for each `Options` object. */
const singleOptionSets = new WeakMap<Option<unknown>, Options>();

export function isBlank(value: unknown): boolean {
  return isRecord(value) ? Object.values(value).every(isBlank) : (value ?? '') === '';
}

/** Parses a string that contains a JSON object or array. Any other value is returned unchanged. */
export function parseIfJson(value: unknown): unknown {
  if (typeof value !== 'string' || !/^\s*[[{]/.test(value)) return value;
  try {
    return parseMessageJson(value);
  } catch {
    return value;
  }
}

function containsEnvReference(value: unknown): boolean {
  const isNested = typeof value === 'object' && value !== null;
  return isNested ? Object.values(value).some(containsEnvReference) : isEnvReference(value);
}

/** Validates each nested value separately with the runtime's parser, so that every error is shown at its field. */
export function validateValue(option: Option<unknown>, value: unknown, path: string): ValidationIssue[] {
  const nestedIssues = validateChildren(option, parseIfJson(value), path);
  if (nestedIssues.length > 0 || containsEnvReference(value)) return nestedIssues;
  if (option.required && isBlank(value)) return [{ path, message: sharedText('dialog.required') }];
  if (!singleOptionSets.has(option)) singleOptionSets.set(option, { value: option });
  try {
    readOptions(singleOptionSets.get(option) as Options, { value });
    return [];
  } catch (error) {
    return [{ path, message: error instanceof OptionError ? error.reason : getErrorMessage(error) }];
  }
}

function validateChildren(
  { item, fields }: Option<unknown>,
  value: unknown,
  path: string,
): ValidationIssue[] {
  if (item && Array.isArray(value))
    return value.flatMap((element, index) => validateValue(item, element, `${path}[${index}]`));
  if (!fields || !isRecord(value) || (isBlank(value) && !path.endsWith(']'))) return [];
  return Object.entries(fields).flatMap(([name, field]) =>
    validateValue(field, value[name], `${path}.${name}`),
  );
}

/** Cross-option checks, keyed by the option that shows the error. They run only if every option is valid. */
export type Checks<V> = { [K in keyof V]?: (values: V, text: Translate) => unknown };

export interface ValidationRules {
  options: Options;
  checks: Checks<Fields>;
  text: Translate;
}

export function validateOption(
  name: string,
  { options, checks, text }: ValidationRules,
  config: Fields,
): ValidationIssue[] {
  const issues = validateValue(options[name] as Option<unknown>, config[name], name);
  const check = checks[name];
  if (issues.length > 0 || !check) return issues;
  if (Object.keys(options).some((element) => containsEnvReference(config[element]))) return [];
  let values: Fields | undefined;
  try {
    values = readOptions(options, config);
    check(values, text);
    return [];
  } catch (error) {
    return values ? [{ path: name, message: getErrorMessage(error) }] : [];
  }
}
