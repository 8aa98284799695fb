// Parses the free-form arguments of the stream commands.
import { parseMessageJson } from '../../../nodes/lib/json/parse';
import { EXIT_CODES, CliError } from '../../cli-error';

export function createUsageError(message: string): CliError {
  return new CliError(message, EXIT_CODES.usage);
}

export interface FormatArguments {
  name: string;
  schema?: string;
  settings?: unknown;
}

const SETTING_PATTERN = /\s*([\w.-]+)=(?:"([^"]*)"|'([^']*)'|(.*?))(?=\s+[\w.-]+=|\s*$)/gsy;

/** Reads `FORMAT [[schema] SCHEMA] [[settings] SETTINGS]`. Unlabelled, `k=v` text is the settings. */
export function parseFormatArguments([name, ...words]: string[]): FormatArguments {
  if (name === undefined) throw createUsageError('Name a format; "datagate list formats" shows them.');
  const format: FormatArguments = { name };
  while (words.length > 0) {
    const label = words[0] === 'schema' || words[0] === 'settings' ? words.shift() : undefined;
    const text = words.shift();
    if (text === undefined) throw createUsageError(`"${label}" needs a value after it.`);
    const isSettings = label ? label === 'settings' : /^\s*[\w.-]+=/.test(text) || 'schema' in format;
    if ((isSettings ? 'settings' : 'schema') in format)
      throw createUsageError(`"${text}" is an unexpected argument; put the schema in quotes.`);
    if (isSettings) format.settings = parseSettings(text);
    else format.schema = text;
  }
  return format;
}

/** `k=v k2="v 2"`, or a JSON object. */
function parseSettings(text: string): unknown {
  if (text.trimStart().startsWith('{')) return parseMessageJson(text);
  const pairs = Array.from(text.matchAll(SETTING_PATTERN), ([, key, ...values]) => [
    key,
    values.find((value) => value !== undefined),
  ]);
  if (pairs.length === 0)
    throw createUsageError(
      `Write the settings as "k=v k2=v2", not "${text}"; a schema needs quotes around it.`,
    );
  return Object.fromEntries(pairs);
}

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Milliseconds since the epoch, from a number, `min`, `max`, an ISO time, or an offset such as `-5m` from `base`. */
export function parseTime(text: string, base: number): number {
  if (text === 'min') return 0;
  if (text === 'max') return Number.MAX_SAFE_INTEGER;
  const [, amount, unit] = /^([+-]?\d+)([smhd])$/.exec(text) ?? [];
  if (unit) return Math.max(0, base + Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS]);
  const time = /^\d+$/.test(text) ? Number(text) : /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : NaN;
  if (Number.isNaN(time))
    throw createUsageError(
      `"${text}" is not a time; use milliseconds, an ISO time, min, max, or an offset such as -5m.`,
    );
  return time;
}

export function parseTimeRange(startText = 'min', endText = 'max'): { start: number; end: number } {
  const start = parseTime(startText, Date.now());
  return { start, end: parseTime(endText, start) };
}
