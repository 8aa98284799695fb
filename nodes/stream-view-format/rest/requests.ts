// Parses and validates REST requests, and converts them to the engine's arguments.
import { isUtf8 } from 'node:buffer';
import type { SchemaObject } from 'ajv';
import { GatewayError } from '../../lib/errors';
import type { RequestContext } from '../../lib/http/request-context';
import { parseJson, parseMessageJson } from '../../lib/json/parse';
import { createValidator } from '../../lib/json/validate';
import { writeJson } from '../../lib/json/write';
import { MEGABYTE } from '../../lib/limits';
import { getCharset } from '../../lib/text';
import type { Retention } from '../catalog/retention';
import type { FormatSpec } from '../formats/resolve';
import { ENGINES } from '../lake/settings';
import type { EventRange, PropertyChanges, Query, ViewRequest } from '../protocol';

/** A `ttl` of at least this many seconds means no expiry. */
const UNLIMITED_TTL_SECONDS = 9e15;

/** Creates a reader of a JSON object body. An empty body is `{}`. `hint` follows the message of a 400. */
function createBodyReader<T>(
  schema: SchemaObject,
  hint: string,
  parse = parseMessageJson,
): (context: RequestContext) => Promise<T> {
  const validate = createValidator<T>({ type: 'object', ...schema });
  return async (context) => {
    const text = context.decodeBody(await context.readBytes(MEGABYTE));
    return validate(
      text.trim() === '' ? {} : parse(text),
      (reason) => new GatewayError('invalid_input', `Invalid request body: ${reason}. ${hint}`),
    );
  };
}

const OPTIONAL_STRING = { type: ['string', 'null'] };
/** An integer may be sent as its digits, and one beyond 2^53 is parsed to them. */
const OPTIONAL_INTEGER = { type: ['integer', 'string', 'null'] };
/** `resolveFormat` validates the three values. */
const FORMAT = {
  type: 'object',
  additionalProperties: false,
  properties: { name: {}, schema: {}, settings: {} },
};

const readPropertiesBody = createBodyReader<{
  ttl?: number | string | null;
  maxMegabytes?: number | string | null;
  format?: FormatSpec | null;
  'notification.threshold.mb'?: number | string | null;
  description?: string | null;
}>(
  {
    additionalProperties: false,
    properties: {
      ttl: OPTIONAL_INTEGER,
      maxMegabytes: OPTIONAL_INTEGER,
      format: { ...FORMAT, type: ['object', 'null'] },
      'notification.threshold.mb': OPTIONAL_INTEGER,
      description: OPTIONAL_STRING,
    },
  },
  'A stream has ttl, maxMegabytes, format (name, schema, settings), notification.threshold.mb and description.',
);

export async function readProperties(context: RequestContext): Promise<PropertyChanges> {
  const {
    ttl = null,
    maxMegabytes,
    format,
    'notification.threshold.mb': threshold = null,
    description = null,
  } = await readPropertiesBody(context);
  const restRetention: Partial<Retention> = {};
  if (ttl !== null) {
    const seconds = parseInteger('ttl', ttl, 0);
    restRetention.ttlSeconds = seconds < UNLIMITED_TTL_SECONDS ? seconds : Infinity;
  }
  if (maxMegabytes !== undefined)
    restRetention.maxMegabytes =
      maxMegabytes === null ? Infinity : parseInteger('maxMegabytes', maxMegabytes, 1);
  return {
    restRetention,
    thresholdMegabytes:
      threshold === null ? undefined : parseInteger('notification.threshold.mb', threshold, 1),
    description: description ?? undefined,
    format: format ?? undefined,
  };
}

const readViewBody = createBodyReader<{ format: FormatSpec; tableName?: string | null; stream?: string }>(
  {
    required: ['format'],
    properties: { format: FORMAT, tableName: OPTIONAL_STRING, stream: { type: 'string' } },
  },
  'A view looks like {"format":{"name":"csv","schema":"a int","settings":{}}}.',
);

export async function readView(context: RequestContext): Promise<ViewRequest> {
  const { format, tableName, stream } = await readViewBody(context);
  if (stream !== undefined && stream !== context.getParam('stream'))
    throw new GatewayError(
      'invalid_input',
      `"stream" in the body must be "${context.getParam('stream')}", as in the URL.`,
    );
  return { name: context.getParam('view'), format, tableName: tableName ?? undefined };
}

interface QueryRequest {
  query: string;
  params?: unknown;
  format?: string | null;
  engine?: string | null;
  escapeFormulas?: boolean | null;
}

const readQueryBody = createBodyReader<QueryRequest>(
  {
    required: ['query'],
    properties: {
      query: { type: 'string' },
      format: OPTIONAL_STRING,
      engine: OPTIONAL_STRING,
      escapeFormulas: { type: ['boolean', 'null'] },
    },
  },
  'A query looks like {"query":"SELECT 1"}.',
  parseJson,
);

/** A GET has the properties of the body as query parameters. For a POST, an option in the URL overrides the body's. */
export async function readQuery(context: RequestContext): Promise<Query & { isCsv: boolean }> {
  const body = context.req.method === 'POST' ? await readQueryBody(context) : readQueryFromUrl(context.query);
  if (body.query.trim() === '') throw new GatewayError('invalid_input', '"query" must not be blank.');
  const readOption = <const T extends string>(
    name: 'engine' | 'format' | 'escapeFormulas',
    choices: readonly T[],
    defaultValue: T,
  ): T => parseChoice(name, String(context.query.get(name) ?? body[name] ?? defaultValue), choices);
  const acceptedFormat = /^\s*text\/csv/i.test(context.getHeader('accept') ?? '') ? 'csv' : 'json';
  return {
    sql: body.query,
    params: writeJson(body.params),
    engine: readOption('engine', ENGINES, 'duckdb'),
    isCsv: readOption('format', ['json', 'csv'], acceptedFormat) === 'csv',
    escapeFormulas: readOption('escapeFormulas', ['true', 'false'], 'true') === 'true',
  };
}

function readQueryFromUrl(parameters: URLSearchParams): QueryRequest {
  const query = parameters.get('query');
  if (query === null)
    throw new GatewayError('invalid_input', 'The parameter "query" is required, as in ?query=SELECT%201.');
  return { query, params: parseJson(parameters.get('params') || 'null') };
}

const readEmptyBody = createBodyReader(
  { additionalProperties: false },
  'This request takes no parameters, so nothing was deleted.',
);

/** A caller who sends `{"end": 1}` to a destructive route expects it to delete less than it would. */
export async function assertEmptyBody(context: RequestContext): Promise<void> {
  await readEmptyBody(context);
}

export function readEventRange({ query }: RequestContext): EventRange {
  const readInteger = (name: string, minimum: number): number | undefined => {
    const value = query.get(name);
    return value === null ? undefined : Math.min(parseInteger(name, value, minimum), Number.MAX_SAFE_INTEGER);
  };
  const start = readInteger('start', 0) ?? 0;
  const end = readInteger('end', 0) ?? Number.MAX_SAFE_INTEGER;
  if (start >= end)
    throw new GatewayError('invalid_input', `"start" (${start}) must be less than "end" (${end}).`);
  const order = parseChoice('order', query.get('order') ?? 'asc', ['asc', 'desc']);
  return { start, end, limit: readInteger('limit', 1), newestFirst: order === 'desc' };
}

/** The HTTP header `<stream>.k` becomes the event header `k`. The prefix is case-insensitive, since proxies change case. */
export function readEventHeaders(context: RequestContext, stream: string): Record<string, string> {
  const prefix = `${stream.toLowerCase()}.`;
  const { rawHeaders } = context.req;
  const headers: [string, string][] = [];
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const name = rawHeaders[index]!;
    if (!name.toLowerCase().startsWith(prefix)) continue;
    const value = rawHeaders[index + 1]!;
    const bytes = Buffer.from(value, 'latin1');
    headers.push([name.slice(prefix.length), isUtf8(bytes) ? bytes.toString() : value]);
  }
  return Object.fromEntries(headers);
}

/** A single event is stored as bytes, so a charset other than UTF-8 is recorded as an event header. */
export function readCharsetHeader(context: RequestContext): { charset?: string } {
  const charset = getCharset(context.getHeader('content-type'));
  return charset === undefined || /^utf-?8$/i.test(charset) ? {} : { charset };
}

function parseInteger(name: string, value: number | string, minimum: number): number {
  const text = String(value);
  if (/^\d{1,30}$/.test(text) && Number(text) >= minimum) return Number(text);
  throw new GatewayError(
    'invalid_input',
    `"${name}" must be an integer of at least ${minimum}, not ${text.slice(0, 40)}.`,
  );
}

function parseChoice<const T extends string>(name: string, value: string, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T;
  throw new GatewayError(
    'invalid_input',
    `"${name}" must be ${choices.join(' or ')}, not "${value.slice(0, 40)}".`,
  );
}
