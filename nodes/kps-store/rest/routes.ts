import { GatewayError } from '../../lib/errors';
import type { RequestContext } from '../../lib/http/request-context';
import { type Method, type Route, createSharedRoute } from '../../lib/http/route';
import { MAX_WAIT_MS } from '../../lib/limits';
import { waitWithTimeout } from '../../lib/async/timeout';
import type { Store } from '../store/store';
import { listBackupPage, restoreBatch, sendBackupLayout } from './backup';
import { listHiddenValues, purgeHiddenValues } from './hidden-values';
import { iterateObjects, listObjects } from './lists';
import {
  clearStore,
  createObjects,
  getById,
  getByReadKey,
  putBatch,
  putObject,
  deleteObject,
} from './objects';
import { createOpenApiDocument } from './openapi';
import { describeStores } from './schema';
import { previewType } from './type-preview';

const ROOTS = ['/api/kps', '/api/router/service/:instance/api/kps'];
const METHODS: Method[] = ['GET', 'POST', 'PUT', 'DELETE'];

type Handler = (store: Store, context: RequestContext) => void | Promise<void>;

export function createRoutes(store: Store): Route[] {
  const createRoute = (method: Method, path: string, handle: Handler, overrides?: Partial<Route>): Route => ({
    method,
    path,
    intent: method === 'GET' ? 'read' : 'write',
    // These replace or delete stored values, so they must not ignore a parameter that was meant to restrict them.
    ...((method === 'PUT' || method === 'DELETE') && { queryParameters: [] }),
    ...overrides,
    handle: (context) =>
      store.connection.open
        ? handle(store, context)
        : waitForOpenAttempt(store).then(() => handle(store, context)),
  });
  const createListingRoute = (
    method: Method,
    path: string,
    handle: (context: RequestContext, stores: Store[]) => void,
  ): Route => createSharedRoute({ method, path, intent: method === 'GET' ? 'read' : 'write' }, store, handle);
  const { aliases, definition } = store.table;
  const parts = definition.readKey.map((_, index) => `/:part${index}`).join('');

  return ROOTS.flatMap((root) => [
    createListingRoute('GET', root, (context, stores) => context.sendJson(200, describeStores(stores))),
    createListingRoute('GET', `${root}/openapi.json`, (context, stores) =>
      context.sendJson(200, createOpenApiDocument(stores)),
    ),
    ...METHODS.map((method) => createListingRoute(method, `${root}/*`, rejectUnknownPath)),
    ...aliases.flatMap((alias) => [
      createRoute('GET', `${root}/${alias}`, listObjects),
      createRoute('POST', `${root}/${alias}`, createObjects),
      createRoute('PUT', `${root}/${alias}`, putBatch),
      createRoute('DELETE', `${root}/${alias}`, clearStore, { queryParameters: ['all'] }),
      createRoute('GET', `${root}/${alias}/:id`, getById),
      createRoute('PUT', `${root}/${alias}/:id`, putObject),
      createRoute('DELETE', `${root}/${alias}/:id`, deleteObject),
      createRoute('GET', `${root}/${alias}/backup/layout`, sendBackupLayout),
      // A property may have been removed in order to keep it from readers.
      createRoute('GET', `${root}/${alias}/backup/objects`, listBackupPage, { intent: 'write' }),
      createRoute('GET', `${root}/${alias}/hidden/values`, listHiddenValues, { intent: 'write' }),
      createRoute('DELETE', `${root}/${alias}/hidden/values`, purgeHiddenValues, {
        queryParameters: ['all', 'property'],
      }),
      createRoute('POST', `${root}/${alias}/backup/objects`, restoreBatch),
      createRoute('PUT', `${root}/${alias}/backup/objects`, restoreBatch),
      createRoute('POST', `${root}/${alias}/type/preview`, previewType),
      ...(parts === '' ? [] : [createRoute('GET', `${root}/${alias}/by${parts}`, getByReadKey)]),
      createRoute('GET', `${root}/iterator/start/${alias}/:size`, (_, context) =>
        iterateObjects(store, context, alias, true),
      ),
      createRoute('GET', `${root}/iterator/next/${alias}/:size`, (_, context) =>
        iterateObjects(store, context, alias, false),
      ),
    ]),
  ]);
}

/** Resolves after a failed attempt too: the handler reports that error, unless it works on the stored data directly. */
async function waitForOpenAttempt({ connection, table }: Store): Promise<void> {
  if (await waitWithTimeout(connection.waitUntilOpen(), MAX_WAIT_MS)) return;
  const activity = connection.state.phase === 'rewriting' ? 'being migrated to its new Type' : 'opening';
  throw new GatewayError('unavailable', `The store "${table.name}" is still ${activity}; try again shortly.`);
}

function rejectUnknownPath(context: RequestContext, stores: Store[]): never {
  const segments = context.getParam('*').split('/');
  const alias = (segments[0] === 'iterator' ? segments[2] : segments[0]) ?? '';
  const store = stores.find(({ table }) => table.aliases.includes(alias));
  if (!store) throw new GatewayError('not_found', `No store has the alias "${alias}".`);
  if (segments[1] !== 'by')
    throw new GatewayError('not_found', 'The store has no such route. In an id, write a slash as %2F.');
  const parts = store.table.definition.readKey.map((part) => `/{${part}}`).join('');
  throw new GatewayError(
    'not_found',
    parts ? `Read by the secondary key at ${alias}/by${parts}.` : `"${alias}" has no secondary key.`,
  );
}
