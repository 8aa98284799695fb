import { GatewayError } from '../../lib/errors';
import { createValidator } from '../../lib/json/validate';
import type { StoreMetadata } from './metadata';

const LATEST_FORMAT = 2;

/**
 * The metadata document as it is stored. Its keys are the format: never rename one. Format 1 has none of the
 * optional keys but `rewritingUntil`, and its index entries are not in value order.
 */
interface StoredMetadataV2 {
  format: 1 | 2;
  definition: {
    properties: {
      name: string;
      type: string;
      encrypted?: true | undefined;
      renamedFrom?: string | undefined;
    }[];
    key: string;
    readKey: string[];
    indexes: string[];
    ttlSeconds?: number | undefined;
  };
  keyId?: string | undefined;
  retired: { name: string; type: string; keyId?: string | undefined }[];
  generation: number;
  lastGeneration: number;
  revision: number;
  rows: number;
  counter: number;
  rewritingUntil?: number | undefined;
  sweptUntil?: number;
  needsErase?: boolean;
}

const STRING = { type: 'string' };
const STRINGS = { type: 'array', items: STRING };
const COUNT = { type: 'integer', minimum: 0 };
const PROPERTIES = {
  type: 'array',
  items: {
    type: 'object',
    required: ['name', 'type'],
    properties: {
      name: STRING,
      type: STRING,
      encrypted: { const: true },
      renamedFrom: STRING,
      keyId: STRING,
    },
  },
};

const validateMetadata = createValidator<StoredMetadataV2>({
  type: 'object',
  required: [
    'format',
    'definition',
    'retired',
    'generation',
    'lastGeneration',
    'revision',
    'rows',
    'counter',
  ],
  properties: {
    format: { enum: [1, 2] },
    definition: {
      type: 'object',
      required: ['properties', 'key', 'readKey', 'indexes'],
      properties: {
        properties: PROPERTIES,
        key: STRING,
        readKey: STRINGS,
        indexes: STRINGS,
        ttlSeconds: { type: 'number' },
      },
    },
    keyId: STRING,
    retired: PROPERTIES,
    generation: COUNT,
    lastGeneration: COUNT,
    revision: COUNT,
    rows: COUNT,
    counter: COUNT,
    rewritingUntil: COUNT,
    sweptUntil: COUNT,
    needsErase: { type: 'boolean' },
  },
});

export function serializeMetadata(metadata: StoreMetadata): string {
  const { key, readKey, indexes, ttlSeconds } = metadata.definition;
  const properties = metadata.definition.properties.map(({ name, type, isEncrypted, renamedFrom }) => ({
    name,
    type,
    encrypted: isEncrypted || undefined,
    renamedFrom,
  }));
  return JSON.stringify({
    format: metadata.hasUnorderedIndexes ? 1 : LATEST_FORMAT,
    definition: { properties, key, readKey, indexes, ttlSeconds },
    keyId: metadata.keyId,
    retired: metadata.hiddenProperties.map(({ name, type, keyId }) => ({ name, type, keyId })),
    generation: metadata.generation,
    lastGeneration: metadata.lastGeneration,
    revision: metadata.revision,
    rows: metadata.rowCount,
    counter: metadata.lastGeneratedKey,
    rewritingUntil: metadata.rewriteLeaseExpiresAt,
    sweptUntil: metadata.sweptUntil,
    needsErase: metadata.needsErase,
  } satisfies StoredMetadataV2);
}

/** Throws if `text` is missing, invalid or of a newer format. */
export function parseMetadata(text: string | undefined): StoreMetadata {
  let document: { format?: unknown } | null;
  try {
    document = JSON.parse(text ?? '');
  } catch {
    throw createCorruptionError('it is missing or is not JSON');
  }
  if (typeof document?.format === 'number' && document.format > LATEST_FORMAT) {
    const message = `The store has format ${document.format}, from a newer version of Datagate; upgrade this one. It was not modified.`;
    throw new GatewayError('unsupported_version', message);
  }
  const stored = validateMetadata(document, createCorruptionError);
  const { key, readKey, indexes, ttlSeconds } = stored.definition;
  const properties = stored.definition.properties.map(({ name, type, encrypted, renamedFrom }) => ({
    name,
    type,
    isEncrypted: encrypted === true,
    renamedFrom,
  }));
  return {
    definition: { properties, key, readKey, indexes, ttlSeconds },
    keyId: stored.keyId,
    hiddenProperties: stored.retired.map(({ name, type, keyId }) => ({ name, type, keyId })),
    generation: stored.generation,
    lastGeneration: stored.lastGeneration,
    revision: stored.revision,
    rowCount: stored.rows,
    lastGeneratedKey: stored.counter,
    rewriteLeaseExpiresAt: stored.rewritingUntil,
    sweptUntil: stored.sweptUntil ?? 0,
    needsErase: stored.needsErase ?? false,
    hasUnorderedIndexes: stored.format === 1 && indexes.length > 0,
  };
}

function createCorruptionError(reason: string): Error {
  return new GatewayError(
    'unavailable',
    `The store's metadata is damaged: ${reason}. The store was not modified.`,
  );
}
