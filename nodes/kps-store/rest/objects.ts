import { GatewayError } from '../../lib/errors';
import type { RequestContext } from '../../lib/http/request-context';
import { getOwn } from '../../lib/json/objects';
import { assertFitsInHeap } from '../../lib/json/parse';
import { parseInSlices } from '../../lib/json/parse-in-slices';
import type { WriteResult } from '../store/edit';
import { checkBatchSize, mapBatch } from '../store/batch';
import type { ValidationOptions } from '../store/row-type';
import type { Store } from '../store/store';
import { computeEntityTag, isTagListed, parsePrecondition } from './entity-tags';
import { JSON_LINES } from './lists';

export const STRICT: ValidationOptions = { strict: true, extra: 'error' };

export function getById(store: Store, context: RequestContext): void | Promise<void> {
  const result = store.get(store.type.encodeId(store.type.convertKey(context.getParam('id'))));
  if (result instanceof Promise)
    return result.then((text) => sendObject(context, text ?? throwNotFound(store, context)));
  sendObject(context, result ?? throwNotFound(store, context));
}

export async function getByReadKey(store: Store, context: RequestContext): Promise<void> {
  const parts = store.table.definition.readKey.map((_, index) => context.getParam(`part${index}`));
  const text = await store.getByReadKey(parts);
  if (text === undefined)
    throw new GatewayError('not_found', `No object has the secondary key ${JSON.stringify(parts)}.`);
  sendObject(context, text);
}

export async function createObjects(store: Store, context: RequestContext): Promise<void> {
  const text = await context.readText();
  const body = await parseBody(store, context, text);
  context.storedCount = Array.isArray(body) ? body.length : 1;
  if (Array.isArray(body)) return context.send(201, await writeBatch(store, body, 'create', text.length));
  const [result] = await store.put([store.type.createPatch(body, STRICT)], text.length, { mode: 'create' });
  const { row, text: stored } = result as WriteResult;
  const id = encodeURIComponent(String(getOwn(row, store.table.definition.key)));
  context.headers.Location = `${context.basePath}${context.url.replace(/\/?(?:\?.*)?$/, '')}/${id}`;
  context.headers.ETag = computeEntityTag(stored);
  context.send(201, stored);
}

export async function putObject(store: Store, context: RequestContext): Promise<void> {
  const { type } = store;
  context.storedCount = 1;
  const text = await context.readText();
  const patch = type.createPatch(type.parseJson(text), STRICT, type.convertKey(context.getParam('id')));
  const [result] = await store.put([patch], text.length, {
    mode: 'merge',
    precondition: parsePrecondition(context),
    rejectStale: true,
  });
  const { outcome, text: stored } = result as WriteResult;
  context.headers.ETag = computeEntityTag(stored);
  context.send(outcome === 'created' ? 201 : 204);
}

export async function putBatch(store: Store, context: RequestContext): Promise<void> {
  const text = await context.readText();
  const body = await parseBody(store, context, text);
  context.storedCount = Array.isArray(body) ? body.length : 1;
  if (!Array.isArray(body))
    throw new GatewayError('invalid_input', 'Put the id in the URL, or send an array of objects.');
  context.send(200, await writeBatch(store, body, 'merge', text.length));
}

export async function deleteObject(store: Store, context: RequestContext): Promise<void> {
  const id = store.type.encodeId(store.type.convertKey(context.getParam('id')));
  if (!(await store.delete(id, parsePrecondition(context)))) throwNotFound(store, context);
  context.send(204);
}

/** Requires `all=true`, because a request for an accidentally empty id has the same path. */
export async function clearStore(store: Store, context: RequestContext): Promise<void> {
  if (context.query.getAll('all').join() !== 'true') {
    throw new GatewayError(
      'invalid_input',
      'The URL has no object id. To delete every object, add the query parameter all=true.',
    );
  }
  context.sendJson(200, { deleted: await store.clear() });
}

/** Parses a JSON or JSON Lines body. */
function parseBody({ type }: Store, context: RequestContext, text: string): unknown {
  if (!context.getHeader('content-type')?.startsWith(JSON_LINES))
    return parseInSlices(text, (slice) => type.parseJson(slice));
  const lines = splitLines(text);
  checkBatchSize(lines);
  return mapBatch(lines, (line) => type.parseJson(line));
}

/** Returns the non-blank lines of a JSON Lines body. */
export function splitLines(text: string): string[] {
  assertFitsInHeap(text);
  return text.split('\n').filter((line) => line.trim() !== '');
}

async function writeBatch(
  store: Store,
  objects: unknown[],
  mode: 'create' | 'merge',
  bytes: number,
): Promise<string> {
  checkBatchSize(objects);
  const patches = await mapBatch(objects, (item) => store.type.createPatch(item, STRICT));
  const results = await store.put(patches, bytes, { mode, rejectStale: true });
  return `[${results.map(({ text }) => text).join(',')}]`;
}

function sendObject(context: RequestContext, text: string): void {
  const tag = (context.headers.ETag = computeEntityTag(text));
  const ifNoneMatch = context.getHeader('if-none-match');
  if (ifNoneMatch !== undefined && isTagListed(ifNoneMatch.replaceAll('W/', ''), tag)) context.send(304);
  else context.send(200, text);
}

function throwNotFound({ table }: Store, context: RequestContext): never {
  throw new GatewayError(
    'not_found',
    `"${table.name}" has no object with ${table.definition.key} ${JSON.stringify(context.getParam('id'))}.`,
  );
}
