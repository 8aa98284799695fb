import { GatewayError } from '../lib/errors';
import {
  unknown,
  choice,
  dictionary,
  boolean,
  group,
  integer,
  number,
  reference,
  text,
  type Values,
} from '../lib/options/declare';
import { parseSchema } from '../lib/schema/parse';
import { parsePath } from './path/parse';
import { checkHeaderName, checkUrl } from './request/checks';

/** Below the limit of `setTimeout`, which is about 24 days. */
const MAX_TIMER_SECONDS = 2_000_000;
export const MAX_RETRIES = 100;
export const MAX_BACKOFF_SECONDS = 60;

function validatePointerPath(path: string): void {
  if (!/^header:/i.test(path)) parsePath(path);
}

const paging = {
  type: choice(['page', 'offset', 'cursor', 'nextUrl', 'link'], { default: 'page' }),
  field: text(),
  start: text(),
  lastPage: integer({ minimum: 0 }),
  batchSize: integer({ minimum: 1 }),
  cursorPath: text({ check: validatePointerPath }),
  maxPages: integer({ minimum: 1 }),
};

export type PagingSettings = Values<typeof paging>;

function validatePaging({ type, start, cursorPath }: PagingSettings): void {
  if ((type === 'cursor' || type === 'nextUrl') && cursorPath === undefined)
    throw new GatewayError(
      'invalid_input',
      'cursorPath is required for this type: the path of the next cursor or URL, such as $.next.',
    );
  if ((type === 'page' || type === 'offset') && start !== undefined && !/^\d{1,15}$/.test(start))
    throw new GatewayError('invalid_input', `start must be a non-negative integer, not "${start}".`);
}

const incremental = {
  name: text(),
  field: text(),
  param: text(),
  initial: text(),
  resumePath: text({ check: validatePointerPath }),
};

export type IncrementalSettings = Values<typeof incremental>;

function validateIncremental({ field, param, initial }: IncrementalSettings): void {
  if (field === undefined && (param ?? initial) !== undefined)
    throw new GatewayError(
      'invalid_input',
      'field is required with param or initial: the column whose highest value is the watermark.',
    );
}

function validateDelimiter(delimiter: string): void {
  if (!/^(?:[^"\r\n]|\\t)$/.test(delimiter))
    throw new GatewayError(
      'invalid_input',
      `it must be one character, or \\t for a tab, not "${delimiter}".`,
    );
}

export const options = {
  url: text({ required: true, check: checkUrl }),
  method: choice(['GET', 'POST'], { default: 'GET' }),
  headers: dictionary({ check: (headers: object) => Object.keys(headers).forEach(checkHeaderName) }),
  params: dictionary(),
  body: unknown(),
  format: choice(['json', 'csv', 'xml', 'text', 'binary'], { default: 'json' }),
  multiLines: boolean(),
  charset: text({ check: (name: string) => new TextDecoder(name) }),
  delimiter: text({ check: validateDelimiter }),
  decimal: choice(['.', ',']),
  chunkBytes: integer({ default: 10_485_760, minimum: 1 }),
  schema: unknown({ check: parseSchema }),
  dateOrder: choice(['dmy', 'mdy']),
  contentField: text({ check: parsePath }),
  jsonField: dictionary({
    check: (columns: Record<string, string>) => Object.values(columns).forEach(parsePath),
  }),
  paging: group(paging, { check: validatePaging }),
  parallelism: integer({ default: 1, minimum: 1, maximum: 64 }),
  mode: choice(['batch', 'stream'], { default: 'batch' }),
  once: boolean(),
  pollSeconds: number({ default: 60, exclusiveMinimum: 0, maximum: MAX_TIMER_SECONDS }),
  emit: choice(['row', 'page'], { default: 'row' }),
  topic: text(),
  incremental: group(incremental, { check: validateIncremental }),
  commit: choice(['auto', 'manual'], { default: 'auto' }),
  auth: choice(['none', 'basic', 'bearer', 'apiKey', 'oauth2', 'oauth2Refresh'], { default: 'none' }),
  apiKeyName: text({ default: 'X-API-Key' }),
  apiKeyIn: choice(['header', 'query'], { default: 'header' }),
  tokenUrl: text({ check: checkUrl }),
  scope: text(),
  audience: text(),
  retries: integer({ default: 4, minimum: 0, maximum: MAX_RETRIES }),
  backoffSeconds: number({ default: 0.25, minimum: 0, maximum: MAX_BACKOFF_SECONDS }),
  requestsPerSecond: number({ minimum: 0.0001 }),
  timeoutSeconds: number({ default: 60, exclusiveMinimum: 0, maximum: MAX_TIMER_SECONDS }),
  maxReplyMegabytes: number({ default: 64, exclusiveMinimum: 0, maximum: 500 }),
  tls: reference('tls-config'),
  proxy: reference('http proxy'),
};

export type Settings = Values<typeof options>;

export const credentials = {
  username: 'text',
  password: 'password',
  token: 'password',
  apiKey: 'password',
  clientId: 'text',
  clientSecret: 'password',
  refreshToken: 'password',
} as const;

export const AUTH_CREDENTIALS = {
  none: [],
  basic: ['username', 'password'],
  bearer: ['token'],
  apiKey: ['apiKey'],
  oauth2: ['clientId', 'clientSecret'],
  oauth2Refresh: ['clientId', 'clientSecret', 'refreshToken'],
} as const;

export type Secrets = { -readonly [Name in keyof typeof credentials]?: string };
