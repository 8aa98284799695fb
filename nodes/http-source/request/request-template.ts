import { GatewayError } from '../../lib/errors';
import { isRecord } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { writeJson } from '../../lib/json/write';
import type { Settings } from '../options';
import { PLACEHOLDER } from './checks';
import { toText } from './placeholders';

/** A parameter, form field or header. `encoded` text was written inside a URL or form, and is sent unchanged. */
export interface Pair {
  name: string;
  value: string | undefined;
  encoded?: boolean;
}

export type Body = { kind: 'form'; fields: Pair[] } | { kind: 'json' | 'xml' | 'text'; text: string };

/** The configured request, with its placeholders not yet rendered. */
export interface RequestTemplate {
  address: string;
  query: Pair[];
  headers: Pair[];
  body: Body | undefined;
}

const CONTENT_TYPES = {
  json: 'application/json',
  form: 'application/x-www-form-urlencoded',
  xml: 'application/xml',
  text: 'text/plain; charset=utf-8',
};

export function createRequestTemplate({
  url,
  method,
  params = {},
  headers = {},
  body,
}: Settings): RequestTemplate {
  const [, address = '', query = ''] = /^([^?#]*)\??([^#]*)/.exec(url.trim()) ?? [];
  const urlParameters = parsePairs(query).filter((pair) => !Object.hasOwn(params, getPairName(pair)));
  const template: RequestTemplate = {
    address,
    query: [...urlParameters, ...toPairs(params)],
    headers: toPairs(headers).map(({ name, value }) => ({ name: name.toLowerCase(), value })),
    body: undefined,
  };
  if (body === undefined) return template;
  if (method !== 'POST') throw new GatewayError('invalid_option', 'Option "body" requires the method POST.');
  const contentType = template.headers.find(({ name }) => name === 'content-type')?.value;
  template.body = parseBody(typeof body === 'string' ? body : writeJson(body), contentType);
  if (contentType === undefined)
    template.headers.push({ name: 'content-type', value: CONTENT_TYPES[template.body.kind] });
  return template;
}

function toPairs(entries: object): Pair[] {
  return Object.entries(entries).map(([name, value]) => ({ name, value: toText(value) }));
}

function parsePairs(text: string): Pair[] {
  const parameters = text.split('&').filter((parameter) => parameter !== '');
  return parameters.map((parameter) => {
    const [, name = '', value] = /^([^=]*)(?:=(.*))?$/s.exec(parameter) ?? [];
    return { name, value, encoded: true };
  });
}

function decodeFormValue(text: string): string {
  return new URLSearchParams(`v=${text}`).get('v') ?? '';
}

export function getPairName({ name, encoded }: Pair): string {
  return encoded ? decodeFormValue(name) : name;
}

export function getPairValue({ value, encoded }: Pair): string | undefined {
  return encoded ? decodeFormValue(value ?? '') : value;
}

export function parseBody(text: string, contentType: string | undefined): Body {
  const startsAsJson = /^\s*[[{]/.test(text);
  if (contentType === undefined ? !startsAsJson && /^[^\s=<]+=/.test(text) : /urlencoded/i.test(contentType))
    return {
      kind: 'form',
      fields: /^\s*\{\s*["}]/.test(text) ? parseJsonAsForm(text) : parsePairs(text.trim()),
    };
  if (contentType === undefined ? startsAsJson : /json/i.test(contentType)) return { kind: 'json', text };
  return {
    kind: (contentType === undefined ? /^\s*</.test(text) : /xml/i.test(contentType)) ? 'xml' : 'text',
    text,
  };
}

/** An unterminated string matches to the end of the text, which keeps a global search linear. */
export const JSON_STRING = String.raw`"(?:[^"\\]|\\[^])*(?:"|\\?$)`;

function parseJsonAsForm(text: string): Pair[] {
  const quoted = text.replace(new RegExp(`${JSON_STRING}|${PLACEHOLDER.source}`, 'g'), (token) =>
    token.startsWith('"') ? token : JSON.stringify(token),
  );
  const fields = parseJson(quoted);
  return isRecord(fields) ? toPairs(fields) : [];
}

/**
 * Replaces the value of `field` by `${variable}`, or adds a query parameter if the template has no such field.
 * Returns the replaced value.
 */
export function insertVariable(template: RequestTemplate, field: string, variable: string): unknown {
  const placeholder = `\${${variable}}`;
  const { query, headers, body } = template;
  const pairs = [
    ...[...query, ...(body?.kind === 'form' ? body.fields : [])].filter(
      (pair) => getPairName(pair) === field,
    ),
    ...headers.filter(({ name }) => name === field.toLowerCase()),
  ];
  let initialValue: unknown;
  for (const pair of pairs) {
    initialValue ??= getPairValue(pair);
    pair.value = placeholder;
  }
  const property = body?.kind === 'json' ? findJsonProperty(body.text, field) : undefined;
  if (body?.kind === 'json' && property) {
    const { start, token } = property;
    // A quoted value stays a string. An unquoted one has the JSON type of the variable.
    const quote = token.startsWith('"') ? '"' : '';
    body.text =
      body.text.slice(0, start) + quote + placeholder + quote + body.text.slice(start + token.length);
    return parseJson(token) ?? initialValue;
  }
  if (pairs.length === 0) query.push({ name: field, value: placeholder });
  return initialValue;
}

/** Finds the least nested scalar property named `field`. `text` may contain placeholders, so it is not parsed. */
function findJsonProperty(text: string, field: string): { start: number; token: string } | undefined {
  const tokens = new RegExp(`(${JSON_STRING})(?:\\s*:\\s*(${JSON_STRING}|-?\\d[\\d.eE+-]*|null))?|[{}]`, 'g');
  let found: { depth: number; token: string; start: number } | undefined;
  let depth = 0;
  for (const { 0: matchedText, 1: key, 2: token, index } of text.matchAll(tokens)) {
    if (key === undefined) depth += matchedText === '{' ? 1 : -1;
    else if (token !== undefined && key === JSON.stringify(field) && depth < (found?.depth ?? Infinity))
      found = { depth, token, start: index + matchedText.length - token.length };
  }
  return found;
}
