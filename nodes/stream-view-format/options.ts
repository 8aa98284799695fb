import {
  unknown,
  choice,
  dictionary,
  boolean,
  integer,
  list,
  reference,
  text,
  type Values,
} from '../lib/options/declare';
import { endpointOptions } from '../lib/options/endpoint';
import { ENGINES, lakeOptions } from './lake/settings';
import { validateName } from './names';
import { postgresOptions } from './postgres/options';

export const OPERATIONS = ['append', 'parse', 'query', 'watch'] as const;
export const DEFAULT_NAMESPACE = 'default';

export const nodeOptions = {
  catalog: reference('stream-catalog'),
  operation: choice(OPERATIONS, { default: 'append' }),
  stream: text({ default: 'events', check: (name: string) => validateName('stream', name) }),
  ttlSeconds: integer({ minimum: 1 }),
  maxMegabytes: integer({ minimum: 1 }),
  view: text({ check: (name: string) => validateName('view', name) }),
  format: text({ default: 'text' }),
  /** `name type, …`, or Avro-like JSON. The format validates it. */
  schema: unknown(),
  settings: dictionary(),
  split: boolean(true),
  sql: text(),
  engine: choice(ENGINES, { default: 'duckdb' }),
};

export const catalogOptions = {
  namespace: text({ default: DEFAULT_NAMESPACE, check: (name: string) => validateName('namespace', name) }),
  explore: boolean(true),
  /** Defaults to `datagate/formats` in the user directory. */
  formatsDir: text(),
  kpsTables: list(text(), { default: [] }),
  queryTimeoutSeconds: integer({ default: 30, minimum: 1, maximum: 3600 }),
  memoryMegabytes: integer({ default: 2048, minimum: 256 }),
  ...lakeOptions,
  ...postgresOptions,
  ...endpointOptions,
};

export type NodeOptions = Values<typeof nodeOptions>;
export type CatalogOptions = Values<typeof catalogOptions>;
