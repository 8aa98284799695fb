import { GatewayError } from '../../lib/errors';
import { isRecord } from '../../lib/json/objects';
import { writeJson } from '../../lib/json/write';
import type { Settings } from './plugin';

/** The settings of every format. */
export const COMMON_SETTINGS = {
  drop: 'Columns to leave out, separated by commas.',
  on_error: 'The result of an invalid cell: null (default), skip (no row) or text (all columns are text).',
  charset: 'The charset of events that declare none (UTF-8).',
  date_order: 'How to read 01/02/2024: dmy or mdy.',
};

export const ON_ERROR = ['null', 'skip', 'text'] as const;

export function createFormatError(message: string): GatewayError {
  return new GatewayError('invalid_format', message);
}

/** Converts every value to a string: an array of strings to lines, and any other value to JSON. */
export function normalizeSettings(settings: unknown): Settings {
  if (settings === undefined || settings === null || settings === '') return {};
  if (!isRecord(settings)) throw createFormatError('The settings must be an object of names and values.');
  const entries = Object.entries(settings).filter(([, value]) => (value ?? '') !== '');
  return Object.fromEntries(entries.map(([name, value]) => [name, toSettingText(value)]));
}

function toSettingText(value: unknown): string {
  if (typeof value === 'string') return value;
  const isLineList = Array.isArray(value) && value.every((item) => typeof item === 'string');
  return isLineList ? value.join('\n') : writeJson(value);
}

/** Throws unless the setting is absent or, ignoring case, one of `choices`. */
export function parseChoiceSetting<T extends string>(
  settings: Settings,
  name: string,
  choices: readonly T[],
): T | undefined {
  const value = settings[name];
  if (value === undefined) return undefined;
  const choice = choices.find((candidate) => candidate === value.trim().toLowerCase());
  if (choice !== undefined) return choice;
  const allowed = choices.map((candidate) => `"${candidate}"`).join(', ');
  throw createFormatError(`The setting ${name} must be one of ${allowed}, not "${value}".`);
}

export function parseListSetting(value: string | undefined): string[] {
  return (value ?? '')
    .split(/[,\n]/)
    .map((item) => item.trim())
    .filter((item) => item !== '');
}
