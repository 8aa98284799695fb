import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { GatewayError } from '../../lib/errors';
import type { RequestContext } from '../../lib/http/request-context';
import { type Fields, getOwn } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { writeJson } from '../../lib/json/write';
import { MAX_PAGE_BYTES } from '../limits';
import { formatCursor, parseCursor } from '../query/order';
import { getNextKey, scanBatches } from '../storage/storage';
import { getPrefixRange, KeySpace } from '../store/keys';
import type { Store } from '../store/store';
import { mergeHiddenValues, parseStoredRow } from '../store/stored-row';
import { getLimit, sendPage } from './lists';

// These routes read the stored rows directly, so they also work while the store rejects its Type.

/** Lists the primary key and the hidden values of each object that has any. */
export function listHiddenValues({ connection, type }: Store, context: RequestContext): Promise<void> {
  const limit = getLimit(context);
  const cursorText = context.query.get('cursor');
  const afterId = cursorText ? parseCursor(type, [[]], cursorText).position[0] : undefined;
  return connection.inspect(async (storage, { generation, definition: { key }, hiddenProperties }) => {
    const { rowPrefix } = new KeySpace(generation);
    const range = getPrefixRange(rowPrefix);
    if (afterId !== undefined) range.from = getNextKey(rowPrefix + afterId);
    const rows: string[] = [];
    let byteCount = 0;
    let cursor: string | undefined;
    for await (const entries of hiddenProperties.length > 0 ? scanBatches(storage, range, limit + 1) : []) {
      for (const entry of entries) {
        const stored = parseStoredRow(entry.value);
        if (stored.hiddenJson === '') continue;
        if (rows.length === limit || byteCount >= MAX_PAGE_BYTES)
          return sendPage(context, { rows, cursor, hasMore: true });
        const primaryKey = getOwn(parseJson(stored.json) as Fields, key);
        rows.push(mergeHiddenValues({ ...stored, json: writeJson({ [key]: primaryKey }) }));
        byteCount += stored.hiddenJson.length;
        cursor = formatCursor(type, { order: [], position: [entry.key.slice(rowPrefix.length)] });
      }
      await yieldToEventLoop();
    }
    sendPage(context, { rows, cursor, hasMore: false });
  });
}

export async function purgeHiddenValues(store: Store, context: RequestContext): Promise<void> {
  const requestedNames = context.query.getAll('property');
  const isAll = context.query.getAll('all').join() === 'true';
  if (isAll === requestedNames.length > 0)
    throw new GatewayError(
      'invalid_input',
      'Pass either all=true, or property=NAME for each hidden property to purge.',
    );
  const hiddenNames = await store.connection.inspect(async (_, metadata) =>
    metadata.hiddenProperties.map(({ name }) => name),
  );
  const unknownName = requestedNames.find((name) => !hiddenNames.includes(name));
  if (unknownName !== undefined)
    throw new GatewayError(
      'not_found',
      `The store has no hidden values of "${unknownName}"; its hidden properties are: ${hiddenNames.join(', ') || 'none'}.`,
    );
  const purged = isAll ? hiddenNames : requestedNames;
  if (purged.length > 0) await store.purge(purged);
  context.sendJson(200, { purged });
}
