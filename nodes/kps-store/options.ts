import {
  choice,
  boolean,
  group,
  integer,
  list,
  number,
  reference,
  text,
  type Values,
} from '../lib/options/declare';
import { endpointCredentials, endpointOptions } from '../lib/options/endpoint';
import { DATABASE_KINDS } from './database-url';
import {
  checkPropertyName,
  checkStoreName,
  toJavaTypeName,
  parseAliases,
  parseProperties,
} from './definition';
import { MAX_PAGE_ROWS, MAX_SEARCH_ROWS } from './limits';
import { parseTemplate } from './selector';

export const OPERATIONS = [
  'put',
  'create',
  'mirror',
  'get',
  'delete',
  'search',
  'iterate',
  'select',
  'watch',
] as const;
export type Operation = (typeof OPERATIONS)[number];

export const storeOptions = {
  name: text(),
  table: reference('kps-table'),
  operation: choice(OPERATIONS, { default: 'put' }),
  extra: choice(['error', 'ignore'], { default: 'error' }),
  batchSize: integer({ default: 100, minimum: 1, maximum: MAX_PAGE_ROWS }),
  limit: integer({ minimum: 1, maximum: MAX_SEARCH_ROWS }),
  template: text({ check: parseTemplate }),
};

export type StoreOptions = Values<typeof storeOptions>;

const property = group(
  {
    name: text({ required: true, check: checkPropertyName }),
    type: text({ default: 'String', check: toJavaTypeName }),
    indexed: boolean(),
    encrypted: boolean(),
    renamedFrom: text({ check: checkPropertyName }),
  },
  { rejectUnknownFields: true },
);

export const tableOptions = {
  name: text({ required: true, check: checkStoreName }),
  aliases: text({ check: parseAliases }),
  description: text(),
  properties: list(property, { required: true, check: parseProperties }),
  key: text({ default: 'id' }),
  readKey: text(),
  versionProperty: text(),
  ttlSeconds: number({ exclusiveMinimum: 0 }),
  database: reference('kps-database'),
  ...endpointOptions,
};

export const tableCredentials = {
  ...endpointCredentials,
  encryptionKey: 'password',
  previousEncryptionKey: 'password',
} as const;

export const databaseOptions = {
  name: text(),
  kind: choice(DATABASE_KINDS, { default: 'postgres' }),
  url: text({ required: true }),
  tls: reference('tls-config'),
  localDataCenter: text(),
  replicationFactor: integer({ minimum: 1, maximum: 9 }),
  consistency: choice(['quorum', 'localQuorum'], { default: 'quorum' }),
};

export type DatabaseOptions = Values<typeof databaseOptions>;

export const databaseCredentials = { user: 'text', password: 'password' } as const;
