/** The http-source checkpoints in the fixture, and the API that they were saved for. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { waitUntil } from './responses';

/** A checkpoint's identity includes the host and port, so this fixed origin is reached through a proxy. */
const ORIGIN = 'http://api.invalid:8080';
const PAGE_SIZE = 2;
const ORDERS = [1, 2, 3, 3, 3, 4].map((day, index) => ({
  id: index + 1,
  updated: `2024-05-0${day}T10:00:00Z`,
}));
/** The orders that existed when the fixture was written. The next one has the same time as the last two. */
const INITIAL_ORDER_COUNT = 4;

const since = { field: 'updated', param: 'since' };

/** Node options by node id. `url` is appended to `ORIGIN/<id>`. A source with `paging` is interrupted at its second page. */
const SOURCES = {
  plain: { incremental: since },
  stored: { incremental: { ...since, name: 'Orders / 2024' }, schema: 'id int, updated timestamp' },
  query: {
    url: '?region=north&api_key=k',
    params: { status: 'open', after: '${checkpoint}' },
    headers: { 'X-Tenant': 'vigo', 'User-Agent': 'fixture' },
    incremental: { name: 'by-id', field: 'id', initial: '0' },
  },
  json: {
    method: 'POST',
    body: '{ "filter": {"since": "${checkpoint}", "kinds": [1, 2.50]} }',
    incremental: { field: 'updated' },
  },
  form: { method: 'POST', body: 'kind=a%20b&password=p', incremental: since },
  xml: { method: 'POST', body: '<query since="${checkpoint}"/>', incremental: { field: 'updated' } },
  columns: {
    contentField: '',
    jsonField: { id: '$.data[*].id', updated: '$.data[*].updated' },
    incremental: since,
  },
  basic: { auth: 'basic', credentials: { username: 'ann', password: 'p' }, incremental: since },
  bearer: { auth: 'bearer', credentials: { token: 't' }, incremental: since },
  apiKey: { auth: 'apiKey', apiKeyIn: 'query', credentials: { apiKey: 'k' }, incremental: since },
  oauth2: {
    auth: 'oauth2',
    tokenUrl: `${ORIGIN}/token`,
    scope: 'read',
    audience: 'orders',
    credentials: { clientId: 'c', clientSecret: 's' },
    incremental: since,
  },
  child: { url: '/{{msg.payload.shop}}', headers: { 'X-Tenant': '{{msg.tenant}}' }, incremental: since },
  page: { params: { limit: '2' }, paging: { type: 'page' }, incremental: since },
  offset: {
    paging: { type: 'offset', start: '0', batchSize: PAGE_SIZE },
    incremental: { name: 'by-offset' },
  },
  cursor: {
    paging: { type: 'cursor', cursorPath: '$.cursor' },
    incremental: { field: 'id', param: 'after' },
  },
  nextUrl: { paging: { type: 'nextUrl', cursorPath: '$.next' }, incremental: { name: 'by-url' } },
  link: { paging: { type: 'link' }, incremental: { name: 'by-link' } },
};

export function createSourceFlow(api) {
  const sources = Object.entries<any>(SOURCES).map(([id, { url = '', ...options }]) => ({
    id,
    type: 'http-source',
    url: `${ORIGIN}/${id}${url}`,
    contentField: '$.data',
    retries: 0,
    proxy: 'proxy',
    wires: [id === 'stored' ? [`${id}-rows`, 'put-order'] : [`${id}-rows`], [`${id}-end`]],
    ...options,
  }));
  return [
    ...sources,
    { id: 'put-order', type: 'kps-store', table: 'table-orders' },
    { id: 'proxy', type: 'http proxy', url: api.url, noproxy: [] },
  ];
}

/**
 * Serves as both the proxy and the API, and ignores filter parameters, so only a checkpoint prevents duplicates.
 * With `isInitial`, it has fewer orders and fails every page but the first.
 */
export async function startApi(isInitial) {
  const orders = isInitial ? ORDERS.slice(0, INITIAL_ORDER_COUNT) : ORDERS;
  const firstRequests = {};
  const handleRequest = async (request, response) => {
    const { pathname, search, searchParams } = new URL(request.url!, ORIGIN);
    const [, id] = pathname.split('/');
    const body = await text(request);
    firstRequests[id] ??= `${request.method} ${pathname}${search} ${body}`.trim();
    response.setHeader('content-type', 'application/json');
    if (id === 'token') return response.end('{"access_token":"t","token_type":"Bearer"}');
    if (!SOURCES[id].paging) return response.end(JSON.stringify({ data: orders }));
    const pageOffset = (Number(searchParams.get('page') ?? 1) - 1) * PAGE_SIZE;
    const offset = Number(searchParams.get('offset') ?? searchParams.get('cursor') ?? pageOffset);
    if (isInitial && offset > 0) return response.writeHead(500).end();
    const cursor = offset + PAGE_SIZE < orders.length ? String(offset + PAGE_SIZE) : null;
    const next = cursor && `${pathname}?cursor=${cursor}`;
    if (id === 'link' && next) response.setHeader('link', `<${next}>; rel="next"`);
    const continuation = { cursor: { cursor }, nextUrl: { next } }[id];
    return response.end(JSON.stringify({ data: orders.slice(offset, offset + PAGE_SIZE), ...continuation }));
  };
  const server = createServer((request, response) => void handleRequest(request, response));
  server.on('connect', (_request, socket) => {
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    server.emit('connection', socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as any).port}`,
    firstRequests,
    close: () => server.close(),
  };
}

/** Runs every source once, and resolves to its first request and the ids of the rows that it sent. */
export async function runSources(red, api) {
  const ids = Object.keys(SOURCES);
  for (const id of ids) await red.send(id, { payload: { shop: 7 }, tenant: 'vigo' });
  await waitUntil('every run has ended', () => ids.every((id) => red.received(`${id}-end`).length > 0));
  const describeRun = (id) => ({
    firstRequest: api.firstRequests[id],
    ids: red.received(`${id}-rows`).map(({ payload }) => payload.id),
    complete: red.received(`${id}-end`)[0].payload.complete,
  });
  return Object.fromEntries(ids.map((id) => [id, describeRun(id)]));
}
