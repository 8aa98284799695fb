import { GatewayError } from '../../lib/errors';
import type { RequestContext } from '../../lib/http/request-context';
import { type Fields, getOwn, isRecord, setOwn } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { type StoredBackupHeaderV2, validateBackupHeader } from '../backup-header';
import { checkPropertyName, toJavaTypeName } from '../definition';
import { checkBatchSize, mapBatch } from '../store/batch';
import type { Cipher } from '../store/encryption';
import { listStoredProperties } from '../store/metadata';
import type { Patch } from '../store/row-type';
import type { Store } from '../store/store';
import { mergeHiddenValues, parseStoredRow } from '../store/stored-row';
import { getLimit, sendPage } from './lists';
import { splitLines, STRICT } from './objects';

const EXACT = { trailingZeros: true };

export type BackupLayout = Pick<
  StoredBackupHeaderV2,
  'store' | 'properties' | 'key' | 'hidden' | 'encrypted'
>;

/** Sends the part of a backup's header that describes the store. It has no stored value. */
export async function sendBackupLayout(store: Store, context: RequestContext): Promise<void> {
  const { current } = (await store.connection.waitUntilOpen()).metadata;
  const toTypeNames = (properties: { name: string; type: string }[]): Record<string, string> =>
    Object.fromEntries(properties.map(({ name, type }) => [name, type]));
  const keyIds = listStoredProperties(current).flatMap(({ name, keyId }) => (keyId ? [[name, keyId]] : []));
  context.sendJson(200, {
    store: store.table.name,
    properties: toTypeNames(current.definition.properties),
    key: current.definition.key,
    hidden: current.hiddenProperties.length > 0 ? toTypeNames(current.hiddenProperties) : undefined,
    encrypted: keyIds.length > 0 ? Object.fromEntries(keyIds) : undefined,
  } satisfies BackupLayout);
}

/** Sends a page of objects as they are stored: with hidden values, and with ciphertext for encrypted ones. */
export async function listBackupPage(store: Store, context: RequestContext): Promise<void> {
  const cursor = context.query.get('cursor') ?? undefined;
  const formatRow = (_: string, stored: string): string => mergeHiddenValues(parseStoredRow(stored));
  sendPage(context, await store.findPage({}, { cursor, limit: getLimit(context), formatRow }));
}

/**
 * Stores one batch of a backup: the body is the backup's header line, then an object a line.
 * Values that the header lists as hidden stay hidden, unless the Type has their property again.
 */
export async function restoreBatch(store: Store, context: RequestContext): Promise<void> {
  const { type } = store;
  const text = await context.readText();
  const [headerLine = '', ...lines] = splitLines(text);
  checkBatchSize(lines);
  const header = validateBackupHeader(
    parseJson(headerLine),
    (reason) => new GatewayError('invalid_input', `The first line is not the header of a backup: ${reason}.`),
  );
  const { key = type.definition.key, hidden = {}, encrypted = {} } = header;
  const hiddenProperties = Object.entries(hidden)
    .filter(([name]) => !type.hasProperty(name))
    .map(([name, typeName]) => ({
      name,
      type: toJavaTypeName(typeName),
      keyId: getOwn(encrypted, name) as string | undefined,
    }));
  for (const { name, keyId } of hiddenProperties) {
    checkPropertyName(name);
    if (keyId && key !== type.definition.key)
      throw new GatewayError(
        'conflict',
        `The encrypted hidden property "${name}" is bound to the primary key "${key}".`,
      );
  }
  const ciphers = new Map<string, Cipher>();
  for (const [name, keyId] of Object.entries(encrypted))
    if (type.hasProperty(name)) ciphers.set(name, await store.keyring.getCipher(keyId));

  const toPatch = (line: string): Patch => {
    const object = parseJson(line, EXACT);
    if (!isRecord(object)) return type.createPatch(object, STRICT);
    for (const [name, cipher] of ciphers) {
      if (Object.hasOwn(object, name))
        setOwn(object, name, parseJson(cipher.decrypt(object[name], getOwn(object, key), name), EXACT));
    }
    const hiddenValues: Fields = {};
    for (const { name } of hiddenProperties) {
      if (Object.hasOwn(object, name)) setOwn(hiddenValues, name, object[name]);
      delete object[name];
    }
    return { ...type.createPatch(object, STRICT), hiddenValues };
  };
  const patches = await mapBatch(lines, toPatch);
  const mode = context.req.method === 'PUT' ? 'merge' : 'create';
  await store.write(patches.length, text.length, (edit, index) => {
    if (index === 0) edit.addHiddenProperties(hiddenProperties);
    edit.put(patches[index] as Patch, { mode });
  });
  context.sendJson(200, { restored: lines.length });
}
