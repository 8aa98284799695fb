// The stored forms of a catalog's definitions. They are converted by hand, so that a rename cannot change a format.
import { GatewayError } from '../../lib/errors';
import { createValidator, type Validator } from '../../lib/json/validate';
import { STORED_TYPE_DEFINITIONS } from '../../lib/schema/stored';
import {
  fromStoredFormat,
  STORED_FORMAT_SCHEMA,
  type StoredFormatV1,
  toStoredFormat,
} from '../formats/stored-format';
import { listZonedFieldIds } from '../row-codec/time-zones';
import type { StreamDefinition, ViewDefinition } from './definitions';
import { CATALOG_FILE } from './paths';
import type { Retention } from './retention';

/** Raise it with any change to a catalog's files that an older release would misread. */
export const FORMAT_VERSION = 2;

export interface StoredCatalogV2 {
  format: number;
  /** Distinguishes the catalog in a lake from an earlier one in its directory, whose events had the same numbers. */
  storeId: string;
  /** The size and modification time of the format 1 file that was migrated. */
  migratedFrom?: string | undefined;
}

interface StoredViewV1 {
  name?: string | undefined;
  table: string;
  revision: number;
  zoned: number[];
  /** Without it, every nested temporal field counts as zoned. */
  nestedZones?: true;
  spec: { name?: unknown; schema?: unknown; settings?: unknown };
  format: StoredFormatV1;
}

interface StoredStream {
  id: number;
  name: string;
  thresholdMegabytes: number;
  description?: string | undefined;
  views: StoredViewV1[];
}

interface StoredStreamV1 extends StoredStream {
  floor: number;
  ttlSeconds?: number;
  ttlFromFlow?: boolean;
}

/** Null is no limit. */
interface StoredRetentionV2 {
  ttlSeconds?: number | null | undefined;
  maxMegabytes?: number | null | undefined;
}

interface StoredStreamV2 extends StoredStream {
  retention: StoredRetentionV2;
  restRetention: StoredRetentionV2;
}

const STRING = { type: 'string' };
const COUNT = { type: 'number', minimum: 0 };
const LIMIT = { type: ['number', 'null'], minimum: 0 };
const RETENTION = { type: 'object', properties: { ttlSeconds: LIMIT, maxMegabytes: LIMIT } };
const VIEW = {
  type: 'object',
  required: ['table', 'revision', 'zoned', 'spec', 'format'],
  properties: {
    name: STRING,
    table: STRING,
    revision: COUNT,
    zoned: { type: 'array', items: COUNT },
    nestedZones: { const: true },
    spec: { type: 'object' },
    format: STORED_FORMAT_SCHEMA,
  },
};

function createStreamValidator<T>(required: string[], properties: object): Validator<T> {
  return createValidator<T>({
    $defs: STORED_TYPE_DEFINITIONS,
    type: 'object',
    required: ['id', 'name', 'thresholdMegabytes', 'views', ...required],
    properties: {
      id: COUNT,
      name: STRING,
      thresholdMegabytes: COUNT,
      description: STRING,
      views: { type: 'array', minItems: 1, items: VIEW },
      ...properties,
    },
  });
}

const validateStreamV1 = createStreamValidator<StoredStreamV1>(['floor'], {
  floor: COUNT,
  ttlSeconds: COUNT,
  ttlFromFlow: { type: 'boolean' },
});
const validateStreamV2 = createStreamValidator<StoredStreamV2>(['retention', 'restRetention'], {
  retention: RETENTION,
  restRetention: RETENTION,
});
const validateVersion = createValidator<{ format: number }>({
  type: 'object',
  required: ['format'],
  properties: { format: COUNT },
});
const validateCatalog = createValidator<StoredCatalogV2>({
  type: 'object',
  required: ['storeId'],
  properties: { storeId: STRING, migratedFrom: STRING },
});

/** `fileName` is relative to the catalog's directory. */
export function createCorruptFileError(fileName: string, reason: string): GatewayError {
  return new GatewayError(
    'storage_corrupt',
    `${fileName} is damaged: ${reason}. Restore it from a backup, or move the catalog's directory away to start empty.`,
  );
}

export function createNewerFormatError(fileName: string): GatewayError {
  return new GatewayError(
    'unsupported_version',
    `${fileName} was written by a newer release; upgrade this package.`,
  );
}

function parseDocument<T>(json: string, validate: Validator<T>, fileName: string): T {
  let document: unknown;
  try {
    document = JSON.parse(json);
  } catch {
    throw createCorruptFileError(fileName, 'it is not JSON');
  }
  return validate(document, (reason) => createCorruptFileError(fileName, reason));
}

export function parseCatalogFile(json: string): StoredCatalogV2 {
  if (parseDocument(json, validateVersion, CATALOG_FILE).format > FORMAT_VERSION)
    throw createNewerFormatError(CATALOG_FILE);
  return parseDocument(json, validateCatalog, CATALOG_FILE);
}

export function parseStreamDefinition(json: string, fileName: string): StreamDefinition {
  const stored = parseDocument(json, validateStreamV2, fileName);
  const retention = {
    ttlSeconds: Infinity,
    maxMegabytes: Infinity,
    ...fromStoredRetention(stored.retention),
  };
  return fromStoredStream(stored, retention, fromStoredRetention(stored.restRetention));
}

export function parseStreamDefinitionV1(
  json: string,
  fileName: string,
): { definition: StreamDefinition; firstSequence: number } {
  const stored = parseDocument(json, validateStreamV1, fileName);
  const { ttlSeconds = Infinity, ttlFromFlow } = stored;
  const restRetention = ttlFromFlow || ttlSeconds === Infinity ? {} : { ttlSeconds };
  return {
    definition: fromStoredStream(stored, { ttlSeconds, maxMegabytes: Infinity }, restRetention),
    firstSequence: stored.floor,
  };
}

export function serializeStreamDefinition(stream: StreamDefinition): string {
  // `JSON.stringify` writes Infinity as null.
  const toStoredRetention = ({ ttlSeconds, maxMegabytes }: Partial<Retention>): StoredRetentionV2 => ({
    ttlSeconds,
    maxMegabytes,
  });
  return JSON.stringify({
    id: stream.id,
    name: stream.name,
    retention: toStoredRetention(stream.retention),
    restRetention: toStoredRetention(stream.restRetention),
    thresholdMegabytes: stream.thresholdMegabytes,
    description: stream.description,
    views: stream.views.map(({ name, table, revision, zonedFieldIds, spec, format }) => ({
      name,
      table,
      revision,
      zoned: zonedFieldIds,
      nestedZones: true,
      spec: { name: spec.name, schema: spec.schema, settings: spec.settings },
      format: toStoredFormat(format),
    })),
  } satisfies StoredStreamV2);
}

function fromStoredRetention({ ttlSeconds, maxMegabytes }: StoredRetentionV2): Partial<Retention> {
  return {
    ...(ttlSeconds !== undefined && { ttlSeconds: ttlSeconds ?? Infinity }),
    ...(maxMegabytes !== undefined && { maxMegabytes: maxMegabytes ?? Infinity }),
  };
}

function fromStoredStream(
  stored: StoredStream,
  retention: Retention,
  restRetention: Partial<Retention>,
): StreamDefinition {
  const { id, name, thresholdMegabytes, description } = stored;
  return {
    id,
    name,
    retention,
    restRetention,
    thresholdMegabytes,
    description,
    views: stored.views.map(fromStoredView),
  };
}

function fromStoredView(stored: StoredViewV1): ViewDefinition {
  const { name, table, revision, spec, zoned, nestedZones } = stored;
  const format = fromStoredFormat(stored.format);
  return {
    name,
    table,
    revision,
    spec: { name: spec.name, schema: spec.schema, settings: spec.settings },
    format,
    zonedFieldIds: listZonedFieldIds(format.columns, [{ zoned, nestedZones }]),
  };
}
