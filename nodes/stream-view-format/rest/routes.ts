import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { GatewayError } from '../../lib/errors';
import { type RequestContext, JSON_TYPE } from '../../lib/http/request-context';
import { type Intent, type Method, type Route, createSharedRoute } from '../../lib/http/route';
import { lazy } from '../../lib/lazy';
import { MEGABYTE } from '../../lib/limits';
import type { Catalog } from '../runtime/catalog';
import { MAX_EVENT_BYTES } from '../formats/split/batch';
import type { Output } from '../protocol';
import { assertSplittable } from '../runtime/inputs';
import {
  assertEmptyBody,
  readCharsetHeader,
  readEventHeaders,
  readEventRange,
  readProperties,
  readQuery,
  readView,
} from './requests';

const getFormatRegistry = lazy(() => require('../formats/registry') as typeof import('../formats/registry'));

const MAX_BATCH_BYTES = 1024 * MEGABYTE;
const CSV_TYPE = 'text/csv; charset=utf-8';

/** Resolves to the JSON response body, unless it has sent the response itself. */
type Handler = (catalog: Catalog, context: RequestContext, stream: string) => Promise<unknown>;

const STREAM = '/streams/:stream';

/** `destructive` is a write that can delete events or rows. It rejects parameters that it would ignore. */
type Access = Intent | 'destructive';

const ROUTES: [Method, string, Access, Handler][] = [
  ['GET', '/streams', 'read', (catalog) => catalog.call('listStreams')],
  [
    'PUT',
    STREAM,
    'write',
    async (catalog, context, stream) => catalog.manager.createStream(stream, await readProperties(context)),
  ],
  ['GET', STREAM, 'read', (catalog, _context, stream) => catalog.manager.getProperties(stream)],
  ['DELETE', STREAM, 'destructive', deleteStream],
  ['POST', STREAM, 'write', (catalog, context, stream) => appendEvent(catalog, context, stream, 200)],
  [
    'POST',
    `${STREAM}/async`,
    'write',
    (catalog, context, stream) => appendEvent(catalog, context, stream, 202),
  ],
  ['POST', `${STREAM}/batch`, 'write', appendBatch],
  ['GET', `${STREAM}/events`, 'read', sendEvents],
  ['GET', `${STREAM}/stats`, 'read', (catalog, _context, stream) => catalog.call('getStats', stream)],
  ['POST', `${STREAM}/truncate`, 'destructive', truncateStream],
  [
    'GET',
    `${STREAM}/properties`,
    'read',
    (catalog, _context, stream) => catalog.manager.getProperties(stream),
  ],
  ['PUT', `${STREAM}/properties`, 'destructive', setProperties],
  ['GET', '/views', 'read', (catalog) => catalog.manager.listViews()],
  ['GET', `${STREAM}/views`, 'read', (catalog, _context, stream) => catalog.manager.listViews(stream)],
  [
    'GET',
    `${STREAM}/views/:view`,
    'read',
    (catalog, context, stream) => catalog.manager.getView(stream, context.getParam('view')),
  ],
  ['PUT', `${STREAM}/views/:view`, 'destructive', putView],
  ['DELETE', `${STREAM}/views/:view`, 'destructive', deleteView],
  ['GET', '/query', 'read', runQuery],
  ['POST', '/query', 'read', runQuery],
];

export function catalogRoutes(namespace: string, catalog: Catalog): Route[] {
  const namespaceRoutes = ROUTES.map(([method, path, access, handler]): Route => ({
    method,
    path: `/v3/namespaces/${namespace}${path}`,
    ...(access === 'destructive' ? { intent: 'write', queryParameters: [] } : { intent: access }),
    async handle(context) {
      const body = await handler(catalog, context, context.getParam('stream'));
      if (context.res.headersSent) return;
      if (body === undefined) context.send(200);
      else context.sendJson(200, body);
    },
  }));
  return [
    ...namespaceRoutes,
    createSharedRoute({ method: 'GET', path: '/v3/formats', intent: 'read' }, catalog, (context, catalogs) =>
      context.sendJson(200, describeFormats(catalogs)),
    ),
    createSharedRoute(
      { method: 'GET', path: '/v3/formats/:name', intent: 'read' },
      catalog,
      (context, catalogs) => {
        const format = describeFormats(catalogs).find(
          ({ name }) => name === context.getParam('name').toLowerCase(),
        );
        if (!format)
          throw new GatewayError('not_found', `Format "${context.getParam('name')}" does not exist.`);
        context.sendJson(200, format);
      },
    ),
  ];
}

/** Catalogs may have different plugin directories. A format that several of them have is listed once. */
function describeFormats(catalogs: Catalog[]): { name: string }[] {
  const directories = new Set(catalogs.map(({ settings }) => settings.formatsDir));
  const { describeFormat, listFormats } = getFormatRegistry();
  const formats = [...directories].flatMap((directory) => listFormats(directory).map(describeFormat));
  return [...new Map(formats.map((format) => [JSON.stringify(format), format as { name: string }])).values()];
}

async function appendEvent(
  catalog: Catalog,
  context: RequestContext,
  stream: string,
  status: number,
): Promise<void> {
  catalog.appender.assertCapacity();
  const bodies = [await context.readBytes(MAX_EVENT_BYTES)];
  // Other requests may have used up the capacity while this body was being received.
  catalog.appender.assertCapacity();
  await catalog.appender.append(stream, {
    headers: { ...readCharsetHeader(context), ...readEventHeaders(context, stream) },
    bodies,
  });
  context.storedCount = 1;
  context.send(status);
}

async function appendBatch(catalog: Catalog, context: RequestContext, stream: string): Promise<object> {
  catalog.appender.assertCapacity();
  const contentType = context.getHeader('content-type');
  // Validated first, so that a large body is not uploaded only to be rejected.
  await catalog.withStorage(({ registry }) => registry.getStream(stream));
  assertSplittable(contentType);
  const chunks = context.readStream(MAX_BATCH_BYTES);
  const { eventCount } = await catalog.spool
    .withUpload(chunks, (content) => {
      if (Buffer.isBuffer(content)) catalog.appender.assertCapacity();
      return catalog.appender.append(stream, {
        headers: readEventHeaders(context, stream),
        upload: { content, contentType },
      });
    })
    .finally(() => chunks.return(undefined));
  context.storedCount = eventCount;
  return { events: eventCount };
}

async function sendEvents(catalog: Catalog, context: RequestContext, stream: string): Promise<void> {
  const output = await catalog.call('listEvents', stream, readEventRange(context));
  if (output) await sendOutput(context, output, JSON_TYPE);
  else context.send(204);
}

async function setProperties(catalog: Catalog, context: RequestContext, stream: string): Promise<void> {
  return catalog.manager.setProperties(stream, await readProperties(context));
}

async function truncateStream(catalog: Catalog, context: RequestContext, stream: string): Promise<void> {
  await assertEmptyBody(context);
  return catalog.manager.truncateStream(stream);
}

async function deleteStream(catalog: Catalog, context: RequestContext, stream: string): Promise<void> {
  await assertEmptyBody(context);
  return catalog.manager.deleteStream(stream);
}

async function putView(catalog: Catalog, context: RequestContext, stream: string): Promise<void> {
  const request = await readView(context);
  const isCreated = await catalog.manager.putView(stream, request);
  context.sendJson(isCreated ? 201 : 200, await catalog.manager.getView(stream, context.getParam('view')));
}

async function deleteView(catalog: Catalog, context: RequestContext, stream: string): Promise<void> {
  await assertEmptyBody(context);
  return catalog.manager.deleteView(stream, context.getParam('view'));
}

async function runQuery(catalog: Catalog, context: RequestContext): Promise<void> {
  context.isQuery = true;
  const { isCsv, ...query } = await readQuery(context);
  const { output, warnings } = await catalog.call('query', query, await catalog.prepareQuery(query), isCsv);
  // A CSV body cannot carry warnings.
  if (isCsv && warnings.length > 0)
    context.headers['X-Datagate-Warnings'] = warnings
      .map(({ table, count }) => `${table}=${count}`)
      .join(', ');
  await sendOutput(context, output, isCsv ? CSV_TYPE : JSON_TYPE);
}

async function sendOutput(context: RequestContext, output: Output, contentType: string): Promise<void> {
  if ('text' in output) return context.send(200, output.text, contentType);
  try {
    context.headers['Content-Length'] = output.bytes;
    await context.sendStream(200, createReadStream(output.path, { highWaterMark: MEGABYTE }), contentType);
  } finally {
    await rm(output.path, { force: true });
  }
}
