import { isDeepStrictEqual } from 'node:util';
import { GatewayError } from '../../lib/errors';
import type { Definition } from '../definition';
import type { KeyId } from './encryption';

/** A property whose values are in the stored rows. */
export interface StoredProperty {
  name: string;
  type: string;
  /** Defined if the values are encrypted. */
  keyId: KeyId | undefined;
}

/** Every commit rewrites this document. */
export interface StoreMetadata {
  definition: Definition;
  /** Defined if `definition` has encrypted properties. */
  keyId: KeyId | undefined;
  /** Properties that were removed from the Type and whose values are still in the rows. */
  hiddenProperties: StoredProperty[];
  generation: number;
  /** The highest generation that was ever started. */
  lastGeneration: number;
  /** The number of commits that changed rows. */
  revision: number;
  rowCount: number;
  lastGeneratedKey: number;
  /** While rows are being copied into `lastGeneration`: the expiry time of the lease, in epoch milliseconds. */
  rewriteLeaseExpiresAt: number | undefined;
  /** Every row written before this time, in epoch milliseconds, has been deleted or written again. */
  sweptUntil: number;
  /** The old generations must be erased from the disk, not only deleted. */
  needsErase: boolean;
  /** The index entries are in format 1, which is not ordered, so the store must be rewritten before use. */
  hasUnorderedIndexes: boolean;
}

export function createMetadata(definition: Definition): StoreMetadata {
  return {
    definition,
    keyId: undefined,
    hiddenProperties: [],
    generation: 1,
    lastGeneration: 1,
    revision: 0,
    rowCount: 0,
    lastGeneratedKey: 0,
    rewriteLeaseExpiresAt: undefined,
    sweptUntil: 0,
    needsErase: false,
    hasUnorderedIndexes: false,
  };
}

/** Returns the metadata of a new, empty generation. Generated keys are not reused. */
export function clearMetadata(metadata: StoreMetadata): StoreMetadata {
  const { definition, keyId, revision, lastGeneratedKey, lastGeneration } = metadata;
  const generation = lastGeneration + 1;
  return {
    ...createMetadata(definition),
    keyId,
    revision,
    lastGeneratedKey,
    generation,
    lastGeneration: generation,
    needsErase: true,
  };
}

/** Returns the visible properties, then the hidden ones. */
export function listStoredProperties({
  definition,
  keyId,
  hiddenProperties,
}: StoreMetadata): StoredProperty[] {
  const visible = definition.properties.map(({ name, type, isEncrypted }) => ({
    name,
    type,
    keyId: isEncrypted ? keyId : undefined,
  }));
  return [...visible, ...hiddenProperties];
}

/** Throws while another process holds the rewrite lease, during which no row may change. */
export function assertNotBeingRewritten(metadata: StoreMetadata, isShared: boolean): void {
  if (isShared && (metadata.rewriteLeaseExpiresAt ?? 0) > Date.now()) throw createRewriteInProgressError();
}

export function createRewriteInProgressError(): GatewayError {
  return new GatewayError(
    'unavailable',
    'Another Node-RED is applying a new Type to this store; try again shortly.',
  );
}

export function isSameDefinition(a: Definition, b: Definition): boolean {
  return isDeepStrictEqual(a, b);
}
