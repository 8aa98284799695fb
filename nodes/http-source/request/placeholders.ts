import { GatewayError } from '../../lib/errors';
import { ExactNumber } from '../../lib/json/exact-number';
import { toMessageValue } from '../../lib/json/copy';
import { writeJson } from '../../lib/json/write';
import { PLACEHOLDER } from './checks';

export interface PlaceholderValues {
  /** By name, such as `page`. A variable without a value, such as the first cursor, is undefined. */
  variables: Readonly<Record<string, unknown>>;
  /** By path, such as `payload.id`. */
  message: ReadonlyMap<string, unknown>;
}

export interface Placeholder {
  source: 'variable' | 'message';
  name: string;
}

/** Alternating literal text and placeholders. The first and last parts are text, which may be empty. */
export type TemplateParts = (string | Placeholder)[];

/** `variables` maps each name that `${…}` may contain to its variable. Any other `${…}` is literal text. */
export function parseTemplate(text: string, variables: ReadonlyMap<string, string>): TemplateParts {
  const parts: TemplateParts = [];
  let offset = 0;
  for (const { 0: matchedText, 1: triple, 2: double, 3: variableName = '', index } of text.matchAll(
    PLACEHOLDER,
  )) {
    const path = (triple ?? double)?.trim().replace(/^msg\./, '');
    const name = path ?? variables.get(variableName);
    if (name === undefined) continue;
    parts.push(text.slice(offset, index), { source: path === undefined ? 'variable' : 'message', name });
    offset = index + matchedText.length;
  }
  return [...parts, text.slice(offset)];
}

export function listPlaceholders(parts: TemplateParts): Placeholder[] {
  return parts.filter((part) => typeof part !== 'string');
}

function getPlaceholderValue(
  { source, name }: Placeholder,
  { variables, message }: PlaceholderValues,
): unknown {
  return source === 'variable' ? variables[name] : message.get(name);
}

/** True if `parts` is a single placeholder without a value. Its parameter or header is then omitted. */
export function isUnsetPlaceholder(parts: TemplateParts, values: PlaceholderValues): boolean {
  const [before, placeholder, after] = parts;
  const isOnlyPart = parts.length === 3 && before === '' && after === '';
  return isOnlyPart && getPlaceholderValue(placeholder as Placeholder, values) === undefined;
}

export function toText(value: unknown): string {
  if (value === undefined) return '';
  if (value instanceof ExactNumber) return value.toString();
  const messageValue = toMessageValue(value);
  return typeof messageValue === 'string' ? messageValue : writeJson(value);
}

export function renderText(
  parts: TemplateParts,
  values: PlaceholderValues,
  escape: (text: string) => string = String,
): string {
  return parts
    .map((part) => (typeof part === 'string' ? part : escape(toText(getPlaceholderValue(part, values)))))
    .join('');
}

/** Renders a placeholder as escaped text inside a JSON string, and as a JSON value elsewhere. */
export function renderJson(parts: TemplateParts, values: PlaceholderValues): string {
  let text = '';
  let inString = false;
  for (const part of parts) {
    if (typeof part === 'string') {
      for (const [character] of part.matchAll(/\\.|"/g)) if (character === '"') inString = !inString;
      text += part;
    } else {
      const value = getPlaceholderValue(part, values);
      text += inString ? JSON.stringify(toText(value)).slice(1, -1) : writeJson(value);
    }
  }
  return text;
}

export function escapeXml(text: string): string {
  return text.replace(/[<>&"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Renders the part of a URL before its query. A leading placeholder is a URL, so it is not escaped. */
export function renderAddress(parts: TemplateParts, values: PlaceholderValues): string {
  const leadingPartCount = parts[0] === '' ? 2 : 0;
  const encodeSegment = (text: string): string => {
    // A dot segment changes the resource even if it is percent-encoded.
    if (/^\.\.?$/.test(text))
      throw new GatewayError('invalid_input', `"${text}" is not allowed as a URL path segment`);
    return encodeURIComponent(text);
  };
  return (
    renderText(parts.slice(0, leadingPartCount), values) +
    renderText(parts.slice(leadingPartCount), values, encodeSegment)
  );
}
