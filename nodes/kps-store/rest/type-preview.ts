import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import type { RequestContext } from '../../lib/http/request-context';
import { getOwn } from '../../lib/json/objects';
import { createValidator } from '../../lib/json/validate';
import { readOptions } from '../../lib/options/read';
import { type Definition, parseTable } from '../definition';
import { MAX_PREVIEW_ROWS } from '../limits';
import { tableOptions } from '../options';
import { scanBatches, type Storage } from '../storage/storage';
import { createDuplicateKeyError, createDuplicateReadKeyError, assertHasReadKey } from '../store/edit';
import type { Keyring } from '../store/encryption';
import { getPrefixRange, KeySpace } from '../store/keys';
import { listStoredProperties, type StoreMetadata } from '../store/metadata';
import { needsRewrite } from '../store/migration';
import { findPendingRenames, RowMigrator } from '../store/row-migrator';
import { type Patch, RowType } from '../store/row-type';
import type { Store } from '../store/store';

export interface TypePreview {
  /** The properties of the stored Type. */
  stored: string[];
  /** Properties whose values are hidden now. */
  hidden: string[];
  /** Properties whose values the change would hide. */
  willHide: string[];
  /** Hidden properties whose values the change would make visible. */
  willRestore: string[];
  willRename: { from: string; to: string }[];
  /** Why the change would be rejected. */
  error?: string;
  rowCount: number;
  /** Less than `rowCount` if only the first objects were checked. */
  checkedCount: number;
  /** The deployed Type is rejected, so the store responds 503. */
  isDeployedTypeRejected: boolean;
}

const BATCH_ROWS = 1000;

const validateBody = createValidator<Record<string, unknown>>({ type: 'object' });

/** Reports the effect of deploying the table options in the request body. It changes nothing. */
export async function previewType(store: Store, context: RequestContext): Promise<void> {
  const { connection, keyring, table } = store;
  const body = validateBody(
    await context.readJson(),
    (reason) => new GatewayError('invalid_input', `Invalid request body: ${reason}.`),
  );
  const { definition } = parseTable(readOptions(tableOptions, { ...body, name: table.name }));
  const preview = await connection.inspect(async (storage, metadata): Promise<TypePreview> => {
    const renames = findPendingRenames(metadata, definition);
    const isRetained = (name: string): boolean =>
      renames.has(name) || definition.properties.some((next) => next.name === name);
    const stored = metadata.definition.properties.map(({ name }) => name);
    const hidden = metadata.hiddenProperties.map(({ name }) => name);
    return {
      stored,
      hidden,
      willHide: metadata.rowCount > 0 ? stored.filter((name) => !isRetained(name)) : [],
      willRestore: hidden.filter(isRetained),
      willRename: Array.from(renames, ([from, { name }]) => ({ from, to: name })),
      rowCount: metadata.rowCount,
      isDeployedTypeRejected: await connection.isTypeIncompatible(),
      ...(await checkRows(storage, metadata, definition, keyring)),
    };
  });
  context.sendJson(200, preview);
}

/** Migrates the first `MAX_PREVIEW_ROWS` rows in memory. */
async function checkRows(
  storage: Storage,
  metadata: StoreMetadata,
  definition: Definition,
  keyring: Keyring,
): Promise<Pick<TypePreview, 'error' | 'checkedCount'>> {
  if (!(await needsRewrite(metadata, definition, keyring))) return { checkedCount: metadata.rowCount };
  const keys = new KeySpace(metadata.generation);
  const seenKeys = new Set<string>();
  const checkKeys = ({ id, values }: Patch): void => {
    assertHasReadKey(definition, values);
    const uniqueKey = keys.getUniqueKey(definition.readKey.map((name) => getOwn(values, name)));
    if (seenKeys.has(keys.rowPrefix + id)) throw createDuplicateKeyError(definition, values);
    if (definition.readKey.length > 0 && seenKeys.has(uniqueKey))
      throw createDuplicateReadKeyError(definition, values);
    seenKeys.add(keys.rowPrefix + id).add(uniqueKey);
  };
  // A key that is being set for the first time is not deployed yet, so the check must not need it.
  const hasCiphertext = listStoredProperties(metadata).some(({ keyId }) => keyId);
  const properties = definition.properties.map((property) => ({
    ...property,
    isEncrypted: property.isEncrypted && hasCiphertext,
  }));
  let checkedCount = 0;
  try {
    const migrator = await RowMigrator.create(metadata, new RowType({ ...definition, properties }), keyring);
    for await (const entries of scanBatches(storage, getPrefixRange(keys.rowPrefix), BATCH_ROWS)) {
      for (const { value } of entries) {
        if (checkedCount === MAX_PREVIEW_ROWS) return { checkedCount };
        migrator.migrate(value, checkKeys);
        checkedCount++;
      }
      await yieldToEventLoop();
    }
    return { checkedCount };
  } catch (error) {
    return { checkedCount, error: getErrorMessage(error) };
  }
}
