import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { createResponse } from './api';
import { createIdRows, createPageHandler, useGateway } from './support';

const gateway = useGateway({ inProcess: true });
const { read } = gateway;
const getQueryValues = (requests, name = 'page') => requests.map(({ query }) => query[name]);

describe('by page number', () => {
  const respondUnevenPages = ({ query }) =>
    [createIdRows(1, 3), createIdRows(4, 5), createIdRows(6, 8)][query.page - 1] ?? [];

  test('reads on past a short page, until an empty one', async () => {
    const { rows, end, endMessage } = await read({ paging: { type: 'page' } }, respondUnevenPages);
    expect(rows).toEqual(createIdRows(1, 8));
    expect(end).toEqual({ complete: true, rows: 8, rejected: 0, pages: 4 });
    expect(endMessage.punct).toBe(true);
    await expect.poll(() => gateway.red.status('src').text).toMatch(/^done: 4 pages, 8 rows, \d+ rows\/s$/);
  });

  test('ends at a short page when batchSize is set', async () => {
    expect((await read({ paging: { batchSize: 3 } }, respondUnevenPages)).rows).toEqual(createIdRows(1, 5));
  });

  test.each([
    [{}, /set contentField/],
    [{ contentField: '$.data' }, /set contentField/],
    [{ format: 'text' }, /text response is one row/],
  ])('does not take a whole response for a short page, with %j', async (config, cause) => {
    const { end, errors } = await read({ ...config, paging: { batchSize: 2 } }, () => ({
      data: { list: createIdRows(1, 2) },
    }));
    expect([end.complete, errors]).toEqual([false, [expect.stringMatching(cause)]]);
  });

  test('ends where the API repeats the page that it called the last', async () => {
    const { rows, end } = await read({ contentField: '$.list', paging: { type: 'page' } }, ({ query }) =>
      query.page === '1' ? { list: createIdRows(1, 2), next: 2 } : { list: createIdRows(3, 4), next: null },
    );
    expect([rows, end.complete]).toEqual([createIdRows(1, 4), true]);
  });

  test.each([1, 3])(
    'reads past empty pages whose flag says there is more, with parallelism %i',
    async (parallelism) => {
      const { rows, end, errors } = await read(
        { contentField: '$.list', parallelism, paging: { type: 'page' } },
        ({ query }) => ({
          list: { 1: createIdRows(1, 1), 26: createIdRows(2, 2) }[query.page] ?? [],
          has_more: true,
        }),
      );
      expect([rows, end.pages, end.complete]).toEqual([createIdRows(1, 2), 26 + 25, false]);
      expect(errors).toEqual([expect.stringMatching(/25 consecutive pages are empty/)]);
    },
  );

  test('fails on a first page that is missing', async () => {
    expect((await read({ paging: { type: 'page' } }, () => createResponse(404))).end.complete).toBe(false);
  });

  test('reads from start to lastPage, through empty and equal pages', async () => {
    const { rows, requests } = await read({ paging: { start: 3, lastPage: '6' } }, ({ query }) =>
      query.page === '4' ? [] : createIdRows(1, 1),
    );
    expect(getQueryValues(requests)).toEqual(['3', '4', '5', '6']);
    expect(rows).toHaveLength(3);
  });

  test.each([
    ['204', createResponse(204)],
    ['an empty body', ''],
    ['null in place of the list', { data: null }],
    ['an empty object', {}],
  ])('takes %s as the end', async (_, last) => {
    const { end } = await read({ contentField: '$.data[*]', paging: { type: 'page' } }, ({ query }) =>
      query.page === '1' ? { data: createIdRows(1, 2) } : last,
    );
    expect(end).toMatchObject({ complete: true, rows: 2 });
  });

  test.each([
    ['<html>busy</html>', '$.data', /not JSON/],
    ['{"error":"busy"}', '$.data', /nothing at \$\.data/],
    ['{"data":"busy"}', '$.data[*]', /no list at/],
    ['{"error":"busy"}', undefined, /no list of rows/],
    ['{"data":"busy"}', '$.data', /no list of rows/],
  ])('does not take %s as the end', async (invalidBody, contentField, cause) => {
    const first = contentField ? { data: createIdRows(1, 2) } : createIdRows(1, 2);
    const { end, errors } = await read({ contentField, paging: { type: 'page' } }, ({ query }) =>
      query.page === '1' ? first : invalidBody,
    );
    expect(end).toEqual({ complete: false, rows: 2, rejected: 0, pages: 1 });
    expect(errors).toEqual([expect.stringMatching(/^Page 2 .*status 200.*busy/)]);
    expect(errors[0]).toMatch(cause);
  });

  test('reads past a page whose rows are all filtered out', async () => {
    const { rows } = await read(
      { contentField: '$[?(@.id > 4)]', paging: { type: 'page' } },
      createPageHandler(6, 2),
    );
    expect(rows).toEqual(createIdRows(5, 6));
  });

  test('fails when the API ignores the field and its count is the page size', async () => {
    const { errors } = await read({ contentField: '$.data', paging: { type: 'page' } }, () => ({
      count: 2,
      data: createIdRows(1, 2),
    }));
    expect(errors).toEqual([expect.stringMatching(/same rows for every value of "page"/)]);
  });

  test('fails when the API ignores the field', async () => {
    const { rows, end, errors } = await read({ paging: { field: 'p' } }, () => createIdRows(1, 2));
    expect([rows, end.complete]).toEqual([createIdRows(1, 2), false]);
    expect(errors[0]).toMatch(/same rows for every value of "p"/);
  });

  test('ends at an empty list inside the response when there is no row path', async () => {
    const { end } = await read({ paging: { type: 'page' } }, (request) => ({
      ...request.query,
      data: createPageHandler(4, 2)(request),
    }));
    expect(end).toMatchObject({ complete: true, pages: 3 });
  });

  test('emits equal pages if a distant page differs', async () => {
    const { end } = await read({ paging: { type: 'page' } }, ({ query }) =>
      query.page <= 4 ? createIdRows(1, 2) : [],
    );
    expect(end).toMatchObject({ complete: true, rows: 8 });
  });

  test('reports a read that maxPages truncated, and requests no later page', async () => {
    const { end, errors, requests } = await read(
      { parallelism: 8, paging: { maxPages: 3 } },
      createPageHandler(100, 2),
    );
    expect(end).toEqual({ complete: false, rows: 6, rejected: 0, pages: 3 });
    expect(errors[0]).toMatch(/maxPages \(3\)/);
    expect(requests).toHaveLength(3);
  });

  test('is complete where the last page is number maxPages', async () => {
    const { end } = await read({ paging: { maxPages: 3, batchSize: 2 } }, createPageHandler(5, 2));
    expect(end).toMatchObject({ complete: true, rows: 5 });
  });

  test('sends parallel pages in order, and ignores failures past the end', async () => {
    gateway.api.maxInFlight = 0;
    const { rows, end } = await read(
      { parallelism: 4, retries: 0, paging: { type: 'page' } },
      async (request) => {
        await sleep(request.query.page % 4 === 2 ? 60 : 10);
        return request.query.page > 11 ? createResponse(500) : createPageHandler(30, 3)(request);
      },
    );
    expect([rows, end.complete]).toEqual([createIdRows(1, 30), true]);
    expect(gateway.api.maxInFlight).toBeGreaterThan(1);
    expect(gateway.api.maxInFlight).toBeLessThanOrEqual(4);
  });
});

describe('an error status after a page', () => {
  const config = { contentField: '$.results', retries: 0, paging: { type: 'page' } };
  /** Two pages of two rows, with `beside(page)` next to them, and then `status`. */
  const serveTwoPages =
    (status, getMetadata: any = () => ({})) =>
    (request) =>
      request.query.page > 2
        ? createResponse(status, { detail: 'Invalid page.' })
        : { results: createPageHandler(4, 2)(request), ...getMetadata(Number(request.query.page)) };

  test.each([
    [404, (page) => ({ count: 4, next: page === 1 ? '/items?page=2' : null })],
    [404, () => ({ total: 4, total_pages: 2 })],
    [400, () => ({ total: 4 })],
    [400, (page) => ({ next_page: page === 1 ? 2 : null })],
  ])('is the end if it is %i and the page said that it was the last', async (status, getMetadata) => {
    const { end, errors, requests } = await read(config, serveTwoPages(status, getMetadata));
    expect([end, errors]).toEqual([{ complete: true, rows: 4, rejected: 0, pages: 3 }, []]);
    expect(getQueryValues(requests)).toEqual(['1', '2', '3']);
  });

  test.each([1, 4])('is the end if no later page exists, with parallelism %i', async (parallelism) => {
    const { rows, end } = await read({ ...config, parallelism }, serveTwoPages(404));
    expect([rows, end.complete]).toEqual([createIdRows(1, 4), true]);
  });

  test('is the end of offsets if it is 416', async () => {
    const { rows, end } = await read({ paging: { type: 'offset' } }, ({ query }) =>
      query.offset < 4 ? createIdRows(+query.offset + 1, +query.offset + 2) : createResponse(416),
    );
    expect([rows, end.complete]).toEqual([createIdRows(1, 4), true]);
  });

  const respondWithoutMetadata = (request) => ({ results: createPageHandler(99, 2)(request) });
  test.each([
    ['the page named a next one', serveTwoPages(404, () => ({ next: '/items?page=3' }))],
    ['a total of rows is not reached', serveTwoPages(404, () => ({ meta: { total: 5 } }))],
    ['a total of pages is not reached', serveTwoPages(404, () => ({ totalPages: 3 }))],
    ['the API may limit its paging depth', serveTwoPages(400)],
    [
      'the total is a lower bound',
      serveTwoPages(400, () => ({ hits: { total: { value: 4, relation: 'gte' } } })),
    ],
    ['count is the size of the page', serveTwoPages(400, () => ({ count: 2 }))],
    ['the credentials have expired', serveTwoPages(403, () => ({ next: null }))],
    [
      'later pages exist',
      (request) => (request.query.page === '3' ? createResponse(404) : respondWithoutMetadata(request)),
    ],
    [
      'every page returns 404',
      (request) => (gateway.api.requests.length > 2 ? createResponse(404) : respondWithoutMetadata(request)),
    ],
    [
      'the last page returned 404 only once',
      (request) =>
        gateway.api.requests.length === 3 || request.query.page > 3
          ? createResponse(404)
          : respondWithoutMetadata(request),
    ],
    ['lastPage is not reached', serveTwoPages(404), { paging: { lastPage: 3 } }],
  ])('fails the run if %s', async (_, respond, more = {}) => {
    const { end, errors } = await read({ ...config, ...more }, respond);
    expect([end.complete, end.rows, errors]).toEqual([
      false,
      4,
      [expect.stringMatching(/^Page 3 .*status 40/)],
    ]);
  });
});

describe('the paging field', () => {
  const paging = { field: 'n', lastPage: 3 };
  const form = { 'Content-Type': 'application/x-www-form-urlencoded' };
  test.each([
    ['added as a parameter', { url: '/items?a=%20b' }, '/items?a=%20b&n=#', ''],
    ['in the query', { url: '/items?n=9&a=b' }, '/items?n=#&a=b', ''],
    ['in params', { params: { n: 9, a: 'b c' } }, '/items?n=#&a=b%20c', ''],
    ['in the path', { url: '/items/p-${page}' }, '/items/p-#', ''],
    ['by its own name', { params: { at: 'p-${n}' } }, '/items?at=p-#', ''],
    ['as a bare JSON value', { method: 'POST', body: '{"n":${page}}' }, '/items', '{"n":#}'],
    [
      'nested in a body',
      { method: 'POST', body: { q: '"n":0', in: { n: 0 } } },
      '/items',
      '{"q":"\\"n\\":0","in":{"n":#}}',
    ],
    [
      'as text in a body',
      { method: 'POST', body: '{"n": "0", "id": 9007199254740993}' },
      '/items',
      '{"n": "#", "id": 9007199254740993}',
    ],
    ['in a form', { method: 'POST', body: 'a=b&n=0' }, '/items', 'a=b&n=#'],
    [
      'in a form written as JSON',
      { method: 'POST', headers: form, body: { a: 'b&c', n: 0 } },
      '/items',
      'a=b%26c&n=#',
    ],
  ])('is %s', async (_, config, url, body) => {
    const { requests } = await read({ ...config, paging }, () => []);
    const expected = ['1', '2', '3'].map((page) => [url.replace('#', page), body.replace('#', page)]);
    expect(requests.map((request) => [request.url, request.body])).toEqual(expected);
  });

  test('is set in a header', async () => {
    const { requests } = await read({ headers: { N: '0' }, paging }, () => []);
    expect(requests.map(({ url, headers }) => url + headers.n)).toEqual(['/items1', '/items2', '/items3']);
  });
});

describe('by offset', () => {
  test('fails at an empty page whose flag says there is more', async () => {
    const { errors } = await read({ contentField: '$.list', paging: { type: 'offset' } }, () => ({
      list: [],
      has_more: true,
    }));
    expect(errors).toEqual([expect.stringMatching(/says there is more/)]);
  });

  test.each([1, 4])('advances by the rows received, with parallelism %i', async (parallelism) => {
    const { rows, end } = await read(
      { parallelism, paging: { type: 'offset', field: 'skip' } },
      ({ query }) => {
        const skip = Number(query.skip);
        return createIdRows(skip + 1, Math.min(skip + (skip === 6 ? 2 : 3), 20));
      },
    );
    expect([rows, end.complete]).toEqual([createIdRows(1, 20), true]);
  });
});

describe('by cursor', () => {
  const config = { contentField: '$.data', paging: { type: 'cursor', cursorPath: '$.next' } };
  const serveCursorPages =
    (pages) =>
    ({ query }) => {
      const [data, next, more] = pages[query.cursor ?? 'first'];
      return { data, next, ...more };
    };

  test('stops when a page that names its own cursor repeats', async () => {
    const { rows, end, requests } = await read(
      config,
      serveCursorPages({ first: [createIdRows(1, 1), 'c+2/='], 'c+2/=': [createIdRows(2, 2), 'c+2/='] }),
    );
    expect([rows, end.complete]).toEqual([createIdRows(1, 2), true]);
    expect(requests.map(({ url }) => url)).toEqual(['/items', ...Array(2).fill('/items?cursor=c%2B2%2F%3D')]);
  });

  test('fails, and repeats no row, where the API ignores the field', async () => {
    const { rows, end, errors } = await read(config, () => ({ data: createIdRows(1, 2), next: 'a' }));
    expect([rows, end.complete]).toEqual([createIdRows(1, 2), false]);
    expect(errors[0]).toMatch(/same page for every value of "cursor"/);
  });

  test('follows an empty page that names another', async () => {
    const { rows } = await read(
      config,
      serveCursorPages({ first: [createIdRows(1, 1), 'a'], a: [[], 'b'], b: [createIdRows(2, 2), null] }),
    );
    expect(rows).toEqual(createIdRows(1, 2));
  });

  test('follows 24 empty pages in a row', async () => {
    const { rows } = await read(config, ({ query: { cursor = 0 } }) =>
      cursor < 24 ? { data: [], next: Number(cursor) + 1 } : { data: createIdRows(1, 1) },
    );
    expect(rows).toEqual(createIdRows(1, 1));
  });

  describe('of 0 or -1', () => {
    const createScanPages = (last, more = {}) => ({
      first: [createIdRows(1, 1), 17],
      17: [[], 5],
      5: [createIdRows(2, 2), last, more],
    });

    test.each([
      ['the read started from it', { start: 0 }, { ...createScanPages('0'), 0: createScanPages('0').first }],
      ['a flag says so', {}, createScanPages(0, { has_more: false })],
    ])('is the end, and is not requested, if %s', async (_, paging, pages) => {
      const { rows, end, requests } = await read(
        { ...config, paging: { ...config.paging, ...paging } },
        serveCursorPages(pages),
      );
      expect([rows, end.complete, requests.length]).toEqual([createIdRows(1, 2), true, 3]);
    });

    test.each([
      ['leads back to the start', serveCursorPages({ ...createScanPages(0), 0: createScanPages(0).first })],
      [
        'leads to a start whose rows have changed',
        serveCursorPages({ ...createScanPages(0), 0: [createIdRows(9, 9), 17] }),
      ],
      ['leads back to the only page', () => ({ data: createIdRows(1, 2), next: 0 })],
      ['leads to an empty page', serveCursorPages({ ...createScanPages(-1), '-1': [[], -1] })],
      [
        'is rejected',
        (request) =>
          request.query.cursor === '0' ? createResponse(400) : serveCursorPages(createScanPages(0))(request),
      ],
    ])('is the end if it %s', async (_, respond) => {
      const { rows, end } = await read(config, respond);
      expect([rows, end.complete]).toEqual([createIdRows(1, 2), true]);
    });

    test.each([{}, { has_more: true }])('is followed if it leads to more rows, beside %j', async (more) => {
      const { rows, end } = await read(
        config,
        serveCursorPages({ ...createScanPages(0, more), 0: [createIdRows(3, 3), null] }),
      );
      expect([rows, end.complete]).toEqual([createIdRows(1, 3), true]);
    });

    test('fails the run if the API fails on the probe request', async () => {
      const { end, errors } = await read({ ...config, retries: 0 }, (request) =>
        request.query.cursor === '0' ? createResponse(503) : serveCursorPages(createScanPages(0))(request),
      );
      expect([end.complete, end.rows, errors]).toEqual([false, 2, [expect.stringMatching(/status 503/)]]);
    });
  });

  test('ends, with a warning, where empty pages name others for ever', async () => {
    const { end } = await read(config, ({ query }) => ({ data: [], next: `${query.cursor ?? ''}x` }));
    expect(end).toMatchObject({ complete: true, pages: 25 });
    await expect.poll(() => gateway.red.log).toMatch(/25 consecutive empty pages/);
  });

  test('fails where cursors form a loop', async () => {
    const { rows, end, errors } = await read(
      config,
      serveCursorPages({
        first: [createIdRows(1, 1), 'a'],
        a: [createIdRows(2, 2), 'b'],
        b: [createIdRows(3, 3), 'a'],
      }),
    );
    expect([rows, end.complete]).toEqual([createIdRows(1, 3), false]);
    expect(errors[0]).toMatch(/pagination loop/);
  });

  test.each([
    [{ has_more: true }, /says there is more/],
    [{ meta: { next_cursor: 'a' } }, /\$\.next names no next page, but \$\.meta\.next_cursor does/],
  ])('fails where cursorPath finds nothing beside %j', async (more, cause) => {
    const { end, errors } = await read(
      config,
      serveCursorPages({ first: [createIdRows(1, 1), undefined, more] }),
    );
    expect(end).toMatchObject({ complete: false, rows: 1 });
    expect(errors[0]).toMatch(cause);
  });

  test('sends a numeric cursor back exactly, and none at first', async () => {
    const { requests } = await read(
      { ...config, method: 'POST', body: '{"after":${cursor},"text":"${cursor}"}' },
      ({ body }) => (body.includes('null') ? '{"data":[1],"next":9007199254740993}' : '{"data":[2]}'),
    );
    expect(requests.map(({ body }) => body)).toEqual([
      '{"after":null,"text":null}',
      '{"after":9007199254740993,"text":"9007199254740993"}',
    ]);
  });

  test('starts from the configured value of the field, and reads a header', async () => {
    const paging = { type: 'cursor', cursorPath: 'header:X-Next-Cursor' };
    const { requests } = await read({ params: { cursor: '*' }, paging }, ({ query }) =>
      createResponse(200, [1], query.cursor === '*' ? { 'x-next-cursor': 'b' } : {}),
    );
    expect(getQueryValues(requests, 'cursor')).toEqual(['*', 'b']);
  });
});

describe('by link', () => {
  test('follows a relative next URL, which replaces the query', async () => {
    const paging = { type: 'nextUrl', cursorPath: "$['@odata.nextLink']" };
    const { rows, requests } = await read(
      { params: { top: 1 }, contentField: '$.value', paging },
      ({ query }) =>
        query.top
          ? { value: createIdRows(1, 1), '@odata.nextLink': 'more?skip=1' }
          : { value: createIdRows(2, 2) },
    );
    expect(rows).toEqual(createIdRows(1, 2));
    expect(requests.map(({ url }) => url)).toEqual(['/items?top=1', '/more?skip=1']);
  });

  test('detects a loop of redirected links', async () => {
    const { rows, errors } = await read({ paging: { type: 'link' } }, ({ path, query }) =>
      path === '/old'
        ? createResponse(301, '', { location: `/items?p=${query.p}` })
        : createResponse(200, [1], { link: `</old?p=${query.p === 'a' ? 'b' : 'a'}>; rel=next` }),
    );
    expect([rows.length, errors]).toEqual([3, [expect.stringMatching(/pagination loop/)]]);
  });

  test.each([
    [String.raw`</items?p=2>; title="5\" disk"; rel="next"`, '2'],
    ['</items?p=9>; rel="next"; anchor="/other", </items?p=2>; rel="next"', '2'],
    ['</items?p=9>; rel="next"; anchor="#comments"', undefined],
    ['</items?p=2>; anchor="/items"; rel=next', '2'],
    ['</a.css>; rel=preload; nopush, , </items?p=2>; crossorigin; rel=next,', '2'],
    ['</items?p=9>; rel=last; rel=next', undefined],
  ])('reads the Link header %s', async (link, nextPage) => {
    const { end, requests } = await read({ paging: { type: 'link' } }, ({ query }) =>
      query.p ? createIdRows(2, 2) : createResponse(200, createIdRows(1, 1), { link }),
    );
    expect([end.complete, requests[1]?.query.p]).toEqual([true, nextPage]);
  });

  test('fails on a malformed Link header only if it pages by that header', async () => {
    const respond = ({ query }) =>
      createResponse(200, query.page > 1 ? [] : createIdRows(1, 1), { link: '/items?p=2; rel=next' });
    expect((await read({ paging: { type: 'link' } }, respond)).errors[0]).toMatch(/Link header is malformed/);
    expect((await read({ paging: { type: 'page' } }, respond)).end).toMatchObject({
      complete: true,
      rows: 1,
    });
  });

  test('follows rel="next" among other links', async () => {
    const link = '</items?p=9>; title="a, <b>; rel=next"; rel="last", </items?p=2,3>; REL="next other"';
    const { rows, requests } = await read({ paging: { type: 'link' } }, ({ query }) =>
      query.p ? createIdRows(2, 2) : createResponse(200, createIdRows(1, 1), { link }),
    );
    expect([rows, getQueryValues(requests, 'p')]).toEqual([createIdRows(1, 2), [undefined, '2,3']]);
  });
});

describe.each([
  ['cursor', 'token'],
  ['nextUrl', '/items?cursor=token'],
])('a scroll of type %s, whose pages all name the same next page', (type, next) => {
  const config = { contentField: '$.data', paging: { type, cursorPath: '$.next' } };
  /** Serves `pages` in order, and then the last one repeatedly. A request with no cursor starts a new scroll. */
  function createScroll(...pages) {
    let index = 0;
    return ({ query }, res) => {
      index = query.cursor ? index + 1 : 0;
      const data = pages[Math.min(index, pages.length - 1)];
      return typeof data === 'function' ? data(res) : { took: performance.now(), data, next };
    };
  }
  const pages = [createIdRows(1, 3), createIdRows(4, 6), createIdRows(7, 9), createIdRows(10, 11)];

  test.each([
    ['is empty', [[]]],
    ['repeats', []],
    ['is the first page again', [pages[0], pages[1]]],
  ])('is read until a page %s', async (_, lastPages) => {
    const { rows, end, requests } = await read(config, createScroll(...pages, ...lastPages));
    expect([rows, end.complete, requests.length]).toEqual([createIdRows(1, 11), true, 5]);
  });

  test('is read past pages whose rows are all filtered out', async () => {
    const { rows } = await read({ ...config, contentField: '$.data[?(@.id > 9)]' }, createScroll(...pages));
    expect(rows).toEqual(createIdRows(10, 11));
  });

  test('fails if a lost response may have skipped a page', async () => {
    const { end, errors } = await read(
      config,
      createScroll(...pages.with(2, (res) => void res.destroy()), []),
    );
    expect([end.complete, errors]).toEqual([false, [expect.stringMatching(/a page may be missing/)]]);
  });

  test.each([1, 3])('starts again after a failure at page index %i, instead of resuming', async (index) => {
    const respond = createScroll(...pages, []);
    const failOnce = (request, res) => {
      const page = respond(request, res);
      return gateway.api.requests.length === index + 1 ? createResponse(403) : page;
    };
    const incremental = { name: `scroll-${type}-${index}` };
    expect((await read({ ...config, incremental }, failOnce)).end.complete).toBe(false);
    gateway.api.handler = respond;
    expect(await gateway.run()).toMatchObject({ rows: createIdRows(1, 11), end: { complete: true } });
  });
});

describe('status 206', () => {
  const respond = ({ query, headers }) => {
    const first = Number(query.offset ?? /\d+/.exec(headers.range ?? '0')![0]);
    const last = Math.min(first + 1, 4);
    if (first > last) return createResponse(416);
    return createResponse(206, createIdRows(first + 1, last + 1), {
      'content-range': `items ${first}-${last}/5`,
    });
  };

  test.each([{}, { paging: { type: 'offset', batchSize: 3 } }])(
    'fails a read that ends early, with %j',
    async (config) => {
      const { end, errors } = await read(config, respond);
      expect([end.complete, errors]).toEqual([
        false,
        [expect.stringContaining('Content-Range: items 0-1/5')],
      ]);
    },
  );

  test.each([
    [{ paging: { type: 'offset' } }, 5],
    [{ paging: { type: 'offset' }, headers: { Range: 'items=${offset}-' } }, 5],
    [{ paging: { type: 'offset', lastPage: 1 } }, 2],
    [{ headers: { Range: 'items=0-1' } }, 2],
  ])('completes with %j', async (config, rowCount) => {
    expect(await read(config, respond)).toMatchObject({
      rows: createIdRows(1, rowCount),
      end: { complete: true },
    });
  });
});

describe('a flag that says there is no more', () => {
  test.each([
    [{ type: 'page' }, { has_more: false }],
    [{ type: 'offset' }, { meta: { hasMore: false } }],
    [
      { type: 'cursor', cursorPath: '$.pageInfo.endCursor' },
      { pageInfo: { hasNextPage: false, endCursor: 'a' } },
    ],
    [
      { type: 'nextUrl', cursorPath: '$.next' },
      { has_more: false, next: '/items?p=2' },
    ],
  ])('ends paging %j without a further request', async (paging, metadata) => {
    const { end, requests } = await read({ contentField: '$.data', paging }, () => ({
      data: createIdRows(1, 2),
      ...metadata,
    }));
    expect([end, requests.length]).toEqual([{ complete: true, rows: 2, rejected: 0, pages: 1 }, 1]);
  });

  test('is ignored if it describes another list', async () => {
    const { rows } = await read({ contentField: '$.data', paging: { type: 'page' } }, (request) => ({
      comments: { data: [{ text: 'a' }], has_more: false },
      data: createPageHandler(6, 2)(request),
    }));
    expect(rows).toEqual(createIdRows(1, 6));
  });
});

describe('a run without paging', () => {
  const data = createIdRows(1, 10);
  const getWarnings = () => gateway.red.log.split('\n').filter((line) => line.includes('"paging"'));

  test.each([
    ['$.data', { total: 25, data }, '10 of 25 rows'],
    [undefined, { meta: { total_count: 25 }, data }, '10 of 25 rows'],
    [undefined, createResponse(200, data, { 'x-total-count': 25 }), '10 of 25 rows'],
    ['$.data', { has_more: true, data }, '10 rows, and says there are more'],
    [undefined, createResponse(200, data, { link: '<?p=2>; rel=next' }), '10 rows, and says there are more'],
  ])('warns once if the response says there are more rows (%#)', async (contentField, response, counts) => {
    await read({ contentField }, () => response);
    await gateway.run();
    expect(getWarnings()).toEqual([expect.stringContaining(counts)]);
  });

  test.each([
    { total: 10, data },
    { total: 25, has_more: false, data },
    { total: 99.5, data },
    { id: 1, total: 25 },
  ])('does not warn of a complete response (%#)', async (response) => {
    expect((await read({}, () => response)).end.complete).toBe(true);
    expect(getWarnings()).toEqual([]);
  });
});
