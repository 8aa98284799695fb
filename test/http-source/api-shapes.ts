import { createResponse } from './api';

/** The rows of every mock API. `level` is a whole number in the first 20 rows only. */
export const ROWS = Array.from({ length: 25 }, (_, index) => ({
  id: index + 1,
  name: `station ${index + 1}`,
  level: index < 20 ? index : index + 0.5,
}));

const fromOffset = (offset: any = 0, size = 10) => ROWS.slice(Number(offset), Number(offset) + size);
const fromPage = (page: any = 1, size = 10) => (page < 1 ? [] : fromOffset((page - 1) * size, size));
const encodeCursor = (offset) => (offset < ROWS.length ? btoa(`offset:${offset}`) : null);
const decodeCursor = (cursor) => (cursor ? Number(atob(cursor).slice('offset:'.length)) : 0);

/** Serves `toBody(rows, nextCursor)` for the opaque cursor in the query parameter `name`. */
function serveCursor(name, toBody) {
  return ({ query }) => {
    const offset = decodeCursor(query[name]);
    return toBody(fromOffset(offset), encodeCursor(offset + 10));
  };
}

/** Serves `toBody(rows, nextUrl)`, where the URL has a parameter that no guess matches. */
function serveNextUrl(toBody) {
  return serveCursor('k', (rows, cursor) => toBody(rows, cursor && `?k=${encodeURIComponent(cursor)}`));
}

function serveScroll() {
  let offset = 0;
  return ({ query }) => {
    offset = query.scroll_id === 'c2Nyb2xs' ? offset + 10 : 0;
    return { _scroll_id: 'c2Nyb2xs', took: offset, hits: { total: { value: 25 }, hits: fromOffset(offset) } };
  };
}

/**
 * APIs whose 25 rows must all be read after Preview alone. `query` is part of the pasted URL,
 * and `paging` is the expected suggestion.
 */
export const READABLE_APIS: {
  name: string;
  query?: string;
  paging?: object;
  respond: (request) => unknown;
}[] = [
  {
    name: 'zero-based page object',
    paging: { type: 'page', field: 'page', start: '0' },
    respond: ({ query: { page = 0 } }) => ({
      content: fromPage(+page + 1),
      page: { size: 10, number: +page, totalPages: 3 },
    }),
  },
  {
    name: 'zero-based currentPage',
    paging: { type: 'page', field: 'page', start: '0' },
    respond: ({ query: { page = 0 } }) => ({ items: fromPage(+page + 1), currentPage: +page }),
  },
  {
    name: 'total and per_page',
    paging: { type: 'page', field: 'page' },
    respond: ({ query }) => ({ total: 25, per_page: 10, data: fromPage(query.page) }),
  },
  {
    name: 'GitLab headers',
    paging: { type: 'page', field: 'page' },
    respond: ({ query: { page = 1 } }) =>
      createResponse(200, fromPage(page), { 'x-total-count': 25, 'x-next-page': page < 3 ? +page + 1 : '' }),
  },
  {
    name: 'Spring pageable',
    paging: { type: 'page', field: 'page', start: '0' },
    respond: ({ query: { page = 0 } }) => ({
      content: fromPage(+page + 1),
      pageable: { pageNumber: +page, pageSize: 10, offset: page * 10 },
      totalElements: 25,
      last: page >= 2,
    }),
  },
  {
    name: 'json-server',
    query: '?_page=1',
    paging: { type: 'page', field: '_page' },
    respond({ query }) {
      const page = Math.min(Math.max(query._page ?? 1, 1), 3);
      return {
        first: 1,
        prev: page - 1 || null,
        next: page < 3 ? page + 1 : null,
        last: 3,
        pages: 3,
        items: 25,
        data: fromPage(page),
      };
    },
  },
  {
    name: 'numeric next, with no parameter in the URL',
    paging: { type: 'page', field: '_page' },
    respond: ({ query: { _page: page = 1 } }) => ({
      next: page < 3 ? +page + 1 : null,
      data: fromPage(page),
    }),
  },
  {
    name: 'Stripe',
    paging: { type: 'cursor', field: 'starting_after', cursorPath: '$.data[-1].id' },
    respond: ({ query: { starting_after: id = 0, ...unknown } }) =>
      Object.keys(unknown).length > 0
        ? createResponse(400, { error: { code: 'parameter_unknown' } })
        : { object: 'list', url: '/v1/stations', has_more: id < 20, data: fromOffset(id) },
  },
  {
    name: 'GitHub Link header',
    paging: { type: 'link' },
    respond: serveNextUrl((rows, url) =>
      createResponse(200, rows, url ? { link: `<${url}>; rel="next"` } : {}),
    ),
  },
  {
    name: 'Django REST framework',
    paging: { type: 'nextUrl', cursorPath: '$.next' },
    respond: serveNextUrl((results, next) => ({ count: 25, next, previous: null, results })),
  },
  {
    name: 'OData',
    paging: { type: 'nextUrl', cursorPath: "$['@odata.nextLink']" },
    respond: serveNextUrl((value, url) => ({ value, '@odata.nextLink': url ?? undefined })),
  },
  {
    name: 'HAL',
    paging: { type: 'nextUrl', cursorPath: '$._links.next.href' },
    respond: serveNextUrl((stations, href) => ({
      _embedded: { stations },
      _links: href ? { next: { href } } : {},
    })),
  },
  {
    name: 'OGC API Features',
    paging: { type: 'nextUrl', cursorPath: "$.links[?(@.rel == 'next')].href" },
    respond: serveNextUrl((features, href) => ({
      features,
      numberMatched: 25,
      links: [{ rel: 'self', href: '/' }, ...(href ? [{ rel: 'next', href }] : [])],
    })),
  },
  {
    name: 'Google nextPageToken',
    paging: { type: 'cursor', field: 'pageToken', cursorPath: '$.nextPageToken' },
    respond: serveCursor('pageToken', (items, cursor) => ({ items, nextPageToken: cursor ?? undefined })),
  },
  {
    name: 'Slack',
    paging: { type: 'cursor', field: 'cursor', cursorPath: '$.response_metadata.next_cursor' },
    respond: serveCursor('cursor', (members, cursor) => ({
      ok: true,
      members,
      response_metadata: { next_cursor: cursor ?? '' },
    })),
  },
  {
    name: 'Relay connection',
    paging: { type: 'cursor', field: 'after', cursorPath: '$.data.stations.pageInfo.endCursor' },
    respond: serveCursor('after', (nodes, cursor) => ({
      data: {
        stations: { nodes, pageInfo: { hasNextPage: cursor !== null, endCursor: cursor ?? 'invalid' } },
      },
    })),
  },
  {
    name: 'Airtable',
    paging: { type: 'cursor', field: 'offset', cursorPath: '$.offset' },
    respond: serveCursor('offset', (records, cursor) => ({ records, offset: cursor ?? undefined })),
  },
  {
    name: 'Kubernetes',
    paging: { type: 'cursor', field: 'continue', cursorPath: '$.metadata.continue' },
    respond: serveCursor('continue', (items, cursor) => ({ metadata: { continue: cursor ?? '' }, items })),
  },
  {
    name: 'Elasticsearch scroll',
    paging: { type: 'cursor', field: 'scroll_id', cursorPath: '$._scroll_id' },
    respond: serveScroll(),
  },
  {
    name: 'Jira',
    paging: { type: 'offset', field: 'startAt' },
    respond: ({ query: { startAt = 0 } }) => ({
      startAt: +startAt,
      maxResults: 10,
      total: 25,
      issues: fromOffset(startAt),
    }),
  },
  {
    name: 'SCIM, whose offsets start at 1',
    paging: { type: 'offset', field: 'startIndex', start: '1' },
    respond({ query }) {
      const startIndex = Math.max(query.startIndex ?? 1, 1);
      return { totalResults: 25, startIndex, Resources: fromOffset(startIndex - 1) };
    },
  },
  {
    name: 'ArcGIS',
    paging: { type: 'offset', field: 'resultOffset' },
    respond: ({ query: { resultOffset = 0 } }) => ({
      fields: Array.from({ length: 12 }, (_, index) => ({ name: `field${index}` })),
      features: fromOffset(resultOffset),
      exceededTransferLimit: resultOffset < 20 || undefined,
    }),
  },
  {
    name: 'Socrata, a bare array with no hint',
    paging: { type: 'offset', field: '$offset' },
    respond: ({ query }) => fromOffset(query.$offset),
  },
  {
    name: 'PostgREST with status 206',
    paging: { type: 'offset', field: 'offset' },
    respond: ({ query: { offset = 0 } }) =>
      offset < 25
        ? createResponse(206, fromOffset(offset), {
            'content-range': `${offset}-${Math.min(+offset + 9, 24)}/25`,
          })
        : createResponse(416),
  },
  {
    name: 'World Bank, metadata and rows in one array',
    paging: { type: 'page', field: 'page' },
    respond: ({ query: { page = 1 } }) => [{ page: +page, pages: 3, total: 25 }, fromPage(page)],
  },
  {
    name: 'a URL copied from page 1 of a zero-based API',
    query: '?page=1&size=7',
    paging: { type: 'page', field: 'page', start: '0' },
    respond: ({ query }) => fromPage(+query.page + 1, +query.size),
  },
  {
    name: 'a URL copied from page 3, with 404 past the end',
    query: '?page=3',
    paging: { type: 'page', field: 'page' },
    respond: ({ query }) =>
      fromPage(query.page).length > 0 ? { rows: fromPage(query.page) } : createResponse(404),
  },
  {
    name: 'rows whose values change on every request',
    paging: { type: 'offset', field: 'skip' },
    respond: ({ query }) => ({
      total: 25,
      data: fromOffset(query.skip).map((row) => ({ ...row, age: performance.now() })),
    }),
  },
  {
    name: 'WordPress, with 400 past the end',
    paging: { type: 'page', field: 'page' },
    respond: ({ query: { page = 1 } }) =>
      page > 3 ? createResponse(400) : createResponse(200, fromPage(page), { 'x-wp-totalpages': 3 }),
  },
  {
    name: 'Google Books, which omits an empty list',
    paging: { type: 'offset', field: 'startIndex' },
    respond: ({ query: { startIndex = 0 } }) => ({
      totalItems: 25,
      items: startIndex < 25 ? fromOffset(startIndex) : undefined,
    }),
  },
  {
    name: 'a bare array that repeats its last page',
    paging: { type: 'page', field: 'page' },
    respond: ({ query: { page = 1 } }) => fromPage(Math.min(page, 3)),
  },
  { name: 'one page with every row', respond: () => ({ count: 25, stations: ROWS }) },
  { name: 'JSON Lines', respond: () => ROWS.map((row) => JSON.stringify(row)).join('\n') },
];

/** APIs that Preview cannot configure. `message` matches what it must tell the user. */
export const UNREADABLE_APIS = [
  {
    name: 'an unknown paging parameter',
    notice: { kind: 'missingCounted', rowCount: 10, totalRowCount: 25 },
    message: /10 of 25 rows.*Under Paging, fill in/,
    respond: ({ query }) => ({ total: 25, data: fromPage(query.seite) }),
  },
  {
    name: 'a cursor that belongs in a header',
    notice: { kind: 'missing', rowCount: 10 },
    message: /has more rows.*Under Paging, fill in/,
    respond: ({ headers }) => ({
      data: fromOffset(decodeCursor(headers['x-resume'])),
      next_cursor: encodeCursor(10),
    }),
  },
  {
    name: 'an unknown paging parameter and no hint',
    notice: { kind: 'possible', rowCount: 10 },
    message: /exactly 10 rows.*under Paging/,
    respond: ({ query }) => fromPage(query.seite),
  },
  {
    name: 'missing credentials',
    message: /set auth/,
    respond: () => createResponse(401, { message: 'Unauthorized' }),
  },
];
