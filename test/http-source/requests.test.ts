import { brotliCompressSync, deflateRawSync, gzipSync, zstdCompressSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { selectProxy } from '../../nodes/http-source/request/proxy';
import { createResponse, startApi } from './api';
import { createIdRows, createPageHandler, useGateway } from './support';

const gateway = useGateway({ inProcess: true, coreNodes: ['httpproxy'] });
const { read } = gateway;

async function startOtherApi(response, tls?) {
  const api = await startApi(response, tls);
  onTestFinished(() => api.close());
  return api;
}

/** Returns each of `responses` once, and then repeats the last. */
function respondInSequence(...responses) {
  return (request, res) => {
    const response = responses.length > 1 ? responses.shift() : responses[0];
    return typeof response === 'function' ? response(request, res) : response;
  };
}

describe('message values', () => {
  const text = 'a/b?c&d="é" <${page}>\\';

  test('are escaped for their location in the request', async () => {
    const config = {
      url: '/items/{{msg.payload.text}}?q={{ payload.text }}',
      method: 'POST',
      params: { p: '+{{msg.payload.text}}' },
      headers: { 'X-N': 'n{{msg.payload.n}}' },
      body: '{"in":"<{{msg.payload.text}}>","bare":{{msg.payload.text}},"o":{"all":{{msg.payload}}}}',
    };
    const payload = { text, n: 5 };
    const [{ path, query, headers, body }] = (await read(config, () => [], { payload })).requests;
    expect([path, query]).toEqual([`/items/${encodeURIComponent(text)}`, { q: text, p: `+${text}` }]);
    expect(headers).toMatchObject({ 'x-n': 'n5', 'content-type': 'application/json' });
    expect(JSON.parse(body)).toEqual({ in: `<${text}>`, bare: text, o: { all: payload } });
  });

  test.each([
    ['q={{msg.payload}}', 'application/x-www-form-urlencoded', 'q=%3Ca%26b%3E'],
    ['<q>{{msg.payload}}</q>', 'application/xml', '<q>&#60;a&#38;b&#62;</q>'],
  ])('are escaped in the body %s', async (body, type, sent) => {
    const [request] = (await read({ method: 'POST', body }, () => [], { payload: '<a&b>' })).requests;
    expect([request.headers['content-type'], request.body]).toEqual([type, sent]);
  });

  test('may be the whole URL', async () => {
    const { requests } = await read({ url: '{{msg.url}}', params: { b: 2 } }, () => [], {
      url: `${gateway.api.url}/x?a=1`,
    });
    expect(requests[0].url).toBe('/x?a=1&b=2');
  });

  test.each([
    [
      { url: '/items/{{msg.payload.id}}' },
      undefined,
      /\{\{msg.payload.id\}\}, but the message has no such value/,
    ],
    [{ url: '/items/{{msg.payload}}/x' }, '..', /not allowed as a URL path segment/],
    [{ headers: { a: '{{msg.payload}}' } }, 'x\r\nb: c', /header "a" contains a line break/],
  ])('are rejected if they cannot be sent: %j', async (config, payload, cause) => {
    const { errors, requests, end } = await read(config, () => [], { payload });
    expect([errors, requests, end.complete]).toEqual([[expect.stringMatching(cause)], [], false]);
  });
});

test.each([
  [{ url: 'ftp://127.0.0.1/a' }, /must be absolute and start with http/],
  [{ url: 'http://me:pw@127.0.0.1/a' }, /not contain credentials/],
  [{ body: '{}' }, /"body" requires the method POST/],
  [{ url: '/a?c=${cursor}' }, /set the paging type to cursor/],
  [{ paging: { type: 'cursor' } }, /cursorPath/],
  [{ auth: 'bearer' }, /needs the credential "token"/],
  [
    { url: 'http://{{msg.host}}/a', auth: 'bearer', credentials: { token: 't' } },
    /host must be written in the URL/,
  ],
  [{ parallelism: 65 }, /"parallelism" must be <= 64/],
  [{ maxReplyMegabytes: 501 }, /"maxReplyMegabytes" must be <= 500/],
  [{ retries: 101 }, /"retries" must be <= 100/],
  [{ tls: 'gone' }, /tls-config is missing/],
])('shows a status error for %j', async (config, cause) => {
  await gateway.deploy(config, () => []);
  await expect.poll(() => gateway.red.status('src').text).toMatch(cause);
});

test('has 64 requests in flight at the highest settings, and no more', async () => {
  const config = { parallelism: 64, maxReplyMegabytes: 500, retries: 100, paging: { lastPage: 200 } };
  const { api } = gateway;
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  api.maxInFlight = 0;
  const { end } = await read(config, async () => {
    if (api.inFlight === 64) open();
    await opened;
    return createIdRows(1, 1);
  });
  expect([end.rows, api.maxInFlight]).toEqual([200, 64]);
});

describe('retries', () => {
  test('recover from 5xx, 429, a dropped connection and a truncated body', async () => {
    const dropConnection = (_, res) => void res.destroy();
    const truncateBody = (_, res) =>
      void res.writeHead(200, { 'content-length': 99 }).write('[{"id":9}', () => res.destroy());
    const { rows, errors } = await read(
      {},
      respondInSequence(
        createResponse(503),
        createResponse(429),
        dropConnection,
        truncateBody,
        createIdRows(1, 1),
      ),
    );
    expect([rows, errors]).toEqual([createIdRows(1, 1), []]);
  });

  test.each([
    [500, 3],
    [404, 1],
  ])('on status %i end after %i requests, with an error that carries the input', async (status, count) => {
    const { requests, caught } = await read({ retries: 2 }, () => createResponse(status, 'no luck'), {
      payload: 'go',
    });
    expect(requests).toHaveLength(count);
    expect(caught).toMatchObject([
      { payload: 'go', error: { message: expect.stringMatching(`status ${status}.*no luck`) } },
    ]);
    await expect.poll(() => gateway.red.status('src').fill).toBe('red');
  });

  test.each([
    ['seconds', { 'retry-after': '1' }],
    [
      "a date by the server's clock",
      { date: 'Sat, 09 Mar 2024 10:00:00 GMT', 'retry-after': 'Sat, 09 Mar 2024 10:00:01 GMT' },
    ],
  ])('obey Retry-After as %s', async (_, headers) => {
    const { requests } = await read({}, respondInSequence(createResponse(429, '', headers), []));
    expect(requests[1].at - requests[0].at).toBeGreaterThan(990);
  });

  test.each([
    ['an hour if asked to', {}, { 'retry-after': '3600' }, /\b3600 s/],
    ['about 30 s at most otherwise', { backoffSeconds: 60 }, {}, /\b3[0-8] s/],
  ])('wait %s', async (_, config, headers, status) => {
    await gateway.deploy(config, () => createResponse(503, '', headers));
    await gateway.red.send('src', {});
    await expect
      .poll(() => gateway.red.status('src'))
      .toMatchObject({ fill: 'yellow', text: expect.stringMatching(status) });
    expect((await gateway.run({ stop: true })).errors).toEqual([]);
  });

  test.each(['3601', '86400'])('do not wait for %s s', async (seconds) => {
    const { errors } = await read({}, () => createResponse(429, '', { 'retry-after': seconds }));
    expect(errors[0]).toMatch(`asks to wait ${seconds} s`);
  });

  test('time out on a response that never ends', async () => {
    const { errors } = await read({ timeoutSeconds: 0.2, retries: 1 }, (_, res) => void res.write('['));
    expect(errors[0]).toMatch(/no complete response within timeoutSeconds \(0.2 s\), after 2 attempts/);
  });

  test('respect the rate limit with parallel requests', async () => {
    await gateway.deploy({ requestsPerSecond: 20, parallelism: 8, paging: { lastPage: 8 } }, () => []);
    const start = performance.now();
    const { requests } = await gateway.run();
    expect(requests[7].at - start).toBeGreaterThan(350);
  });
});

describe('a rate limit', () => {
  test('with status 403 is retried only if it has Retry-After', async () => {
    const limited = createResponse(403, '', { 'retry-after': '0' });
    expect((await read({}, respondInSequence(limited, [1]))).rows).toEqual([1]);
    expect((await read({}, respondInSequence(createResponse(403), [1]))).errors[0]).toMatch(/status 403/);
  });

  test('with an asctime date in Retry-After is read as UTC', async () => {
    vi.stubEnv('TZ', 'America/New_York');
    onTestFinished(() => void vi.unstubAllEnvs());
    const headers = { date: 'Sat, 09 Mar 2024 10:00:00 GMT', 'retry-after': 'Sat Mar  9 10:00:00 2024' };
    expect((await read({}, respondInSequence(createResponse(429, '', headers), [1]))).rows).toEqual([1]);
  });
});

describe('Content-Encoding', () => {
  const json = JSON.stringify(createIdRows(1, 500));
  const readEncoded = (coding, body, config = {}) =>
    read({ emit: 'page', ...config }, () => createResponse(200, body, { 'content-encoding': coding }));
  const gzipRepeatedly = (count) => (count === 0 ? json : gzipSync(gzipRepeatedly(count - 1)));

  test.each([
    ['zstd', zstdCompressSync(json)],
    ['zstd', Buffer.concat([zstdCompressSync(json.slice(0, 99)), zstdCompressSync(json.slice(99))])],
    ['deflate', deflateRawSync(json)],
    ['gzip, identity, BR', brotliCompressSync(gzipSync(json))],
    [Array(5).fill('gzip').join(), gzipRepeatedly(5)],
  ])('%s is decoded (%#)', async (coding, body) => {
    expect((await readEncoded(coding, body)).rows).toEqual([createIdRows(1, 500)]);
  });

  test.each([
    ['gzip', json, /cannot be decompressed as gzip/],
    ['zstd', zstdCompressSync(json).subarray(0, -10), /cannot be decompressed as zstd/],
    ['deflate', deflateRawSync(json).subarray(0, -10), /cannot be decompressed as deflate/],
    [Array(6).fill('gzip').join(), gzipRepeatedly(6), /6 codings; the limit is 5/],
    ['zstd, gzip', gzipSync(zstdCompressSync(' '.repeat(2 ** 21))), /raise maxReplyMegabytes/],
  ])('%s fails the run for an invalid or oversized body', async (coding, body, cause) => {
    const { errors } = await readEncoded(coding, body, { format: 'text', maxReplyMegabytes: 1 });
    expect(errors).toEqual([expect.stringMatching(cause)]);
  });

  test.each(['gzip', 'unknown'])('%s on a plain 503 response does not prevent a retry', async (coding) => {
    const unavailable = createResponse(503, 'busy', { 'content-encoding': coding });
    expect((await read({}, respondInSequence(unavailable, [1]))).rows).toEqual([1]);
  });
});

describe('a redirected POST', () => {
  const config = { method: 'POST', body: '{"city":"Lyon"}' };
  const redirect = (status) => respondInSequence(createResponse(status, '', { location: '/moved' }), [1]);

  test.each([301, 302, 307, 308])('retains its method and body after status %i', async (status) => {
    const { requests } = await read(config, redirect(status));
    expect(requests[1]).toMatchObject({
      ...config,
      path: '/moved',
      headers: { 'content-type': 'application/json' },
    });
  });

  test('becomes a GET after status 303', async () => {
    expect((await read(config, redirect(303))).requests[1]).toMatchObject({ method: 'GET', body: '' });
  });

  test.each([config, { method: 'POST' }])(
    'fails if status 302 leads to another origin, with %j',
    async (post) => {
      const other = await startOtherApi(() => []);
      const { end, errors } = await read(post, () => createResponse(302, '', { location: other.url }));
      expect([end.complete, errors, other.requests]).toEqual([
        false,
        [expect.stringContaining(other.url)],
        [],
      ]);
    },
  );
});

describe('status 202', () => {
  test('is polled at its Location until the result is ready, and the POST is sent once', async () => {
    const { rows, end, requests } = await read(
      { method: 'POST', body: '{}' },
      respondInSequence(
        createResponse(202, '', { location: '/jobs/1' }),
        createResponse(202, { progress: 10 }),
        createResponse(503),
        { status: 'Running' },
        createResponse(303, '', { location: '/results/1' }),
        createIdRows(1, 5),
      ),
    );
    expect([rows, end.complete]).toEqual([createIdRows(1, 5), true]);
    expect(requests.map(({ method, path }) => `${method} ${path}`)).toEqual([
      'POST /items',
      ...Array(4).fill('GET /jobs/1'),
      'GET /results/1',
    ]);
  });

  test.each([
    [createResponse(202), /no Location header/],
    [createResponse(202, { queued: true }), /no Location header/],
    [createResponse(202, '', { location: '/jobs/1', 'retry-after': '3601' }), /not ready within one hour/],
  ])('fails the run for %j', async (response, cause) => {
    const { rows, end, errors } = await read({}, () => response);
    expect([rows, end.complete, errors]).toEqual([[], false, [expect.stringMatching(cause)]]);
  });

  test('is a result if it has a list of rows', async () => {
    expect((await read({}, () => createResponse(202, createIdRows(1, 2)))).rows).toEqual(createIdRows(1, 2));
  });
});

describe('authentication', () => {
  const secret = 's3cr/et+&value';
  const authConfigs = [
    [
      { auth: 'basic', credentials: { username: 'me', password: secret } },
      ({ headers }) => atob(headers.authorization.slice(6)),
      `me:${secret}`,
    ],
    [
      { auth: 'bearer', credentials: { token: secret } },
      ({ headers }) => headers.authorization,
      `Bearer ${secret}`,
    ],
    [{ auth: 'apiKey', credentials: { apiKey: secret } }, ({ headers }) => headers['x-api-key'], secret],
    [
      { auth: 'apiKey', apiKeyIn: 'query', apiKeyName: 'k', credentials: { apiKey: secret } },
      ({ query }) => query.k,
      secret,
    ],
    [{ headers: { 'X-Token': secret } }, ({ headers }) => headers['x-token'], secret],
  ] as const;

  test.each(authConfigs)('%j goes to the configured origin only', async (config, sent, expected) => {
    const other = await startOtherApi(({ path }) =>
      path === '/a' ? createResponse(200, [1], { link: `<${gateway.api.url}/back>; rel=next` }) : [3],
    );
    const { rows, requests } = await read({ ...config, paging: { type: 'link' } }, ({ path, url }) => {
      const query = url.slice(path.length);
      return path === '/items'
        ? createResponse(302, '', { location: `${other.url}/a${query}` })
        : createResponse(200, [2], { link: `<${other.url}/b${query}>; rel=next` });
    });
    expect(rows).toEqual([1, 2, 3]);
    expect(requests.map(sent)).toEqual([expected, expected]);
    expect(JSON.stringify(other.requests)).not.toMatch(/s3cr|authorization/);
  });

  test.each(authConfigs)('%j reaches no error, status or log, though the API quotes it', async (config) => {
    const { caught, errors } = await read(config, ({ url, headers }) =>
      createResponse(400, [url, headers.authorization, headers['x-api-key'], headers['x-token']]),
    );
    expect(errors[0]).toContain('***');
    await expect.poll(() => gateway.red.status('src').fill).toBe('red');
    expect(JSON.stringify([caught, gateway.red.status('src'), gateway.red.log])).not.toMatch(/s3cr|bWU6/);
  });

  test('sends a body to no other origin', async () => {
    const other = await startOtherApi(() => []);
    const { errors } = await read({ method: 'POST', body: 'a=b' }, () =>
      createResponse(307, '', { location: other.url }),
    );
    expect([errors[0], other.requests]).toEqual([expect.stringMatching(/the body is sent only to/), []]);
  });

  test('follows 10 redirects, and no more', async () => {
    const serveRedirects =
      (count) =>
      ({ query: { hop = 0 } }) =>
        hop < count ? createResponse(302, '', { location: `?hop=${Number(hop) + 1}` }) : [1];
    expect((await read({}, serveRedirects(10))).rows).toEqual([1]);
    for (const count of [11, Infinity])
      expect((await read({}, serveRedirects(count))).errors[0]).toMatch(/redirects more than 10/);
  });

  describe('by OAuth2', () => {
    const createOAuthConfig = (issuer) => ({
      auth: 'oauth2',
      tokenUrl: `${issuer.url}/token`,
      scope: 'read all',
      credentials: { clientId: 'me', clientSecret: secret },
    });

    test('shares one token between requests, and renews it once when it is rejected', async () => {
      const issuer = await startOtherApi(() => ({
        access_token: `token-${issuer.requests.length}`,
        expires_in: 3600,
      }));
      const { rows } = await read(
        { ...createOAuthConfig(issuer), parallelism: 4, paging: { lastPage: 12 } },
        (request) =>
          request.query.page > 4 && request.headers.authorization !== 'Bearer token-2'
            ? createResponse(401)
            : createPageHandler(12, 1)(request),
      );
      expect(rows).toEqual(createIdRows(1, 12));
      expect(issuer.requests.map(({ body }) => body)).toEqual(
        Array(2).fill('grant_type=client_credentials&scope=read+all'),
      );
    });

    test('renews a token that has expired, from a server that requires the client credentials in the form', async () => {
      let issued = 0;
      const issuer = await startOtherApi(({ body }) =>
        new URLSearchParams(body).get('client_secret') === secret
          ? { access_token: `token-${++issued}`, expires_in: 0.0001 }
          : createResponse(401),
      );
      const { requests } = await read({ ...createOAuthConfig(issuer), paging: { lastPage: 2 } }, () => []);
      expect(requests.map(({ headers }) => headers.authorization)).toEqual([
        'Bearer token-1',
        'Bearer token-2',
      ]);
    });

    test('reports rejected client credentials without the secret', async () => {
      const issuer = await startOtherApi(({ body }) => createResponse(400, `invalid_client ${body}`));
      const { errors } = await read(createOAuthConfig(issuer), () => []);
      expect(errors[0]).toMatch(/tokenUrl returned status 400: invalid_client.*client_secret=\*\*\*/);
    });
  });
});

describe('proxy', () => {
  test("sends plain HTTP through core's proxy node without CONNECT, except to the hosts that it exempts", async () => {
    const proxy = await startOtherApi(() => [2]);
    proxy.server.on('connect', (_, socket) => socket.end('HTTP/1.1 403 Forbidden\r\n\r\n'));
    const { url } = proxy;
    for (const noproxy of [[], ['127.0.0.1']]) {
      const node = {
        id: 'p',
        type: 'http proxy',
        url,
        noproxy,
        credentials: { username: 'me', password: '100%:@' },
      };
      await gateway.deploy({ proxy: 'p' }, () => [1], [node]);
      expect((await gateway.run()).rows).toEqual(noproxy.length > 0 ? [1] : [2]);
      expect(proxy.requests).toMatchObject([
        { url: `${gateway.api.url}/items`, headers: { 'proxy-authorization': `Basic ${btoa('me:100%:@')}` } },
      ]);
    }
  });

  test.each([
    [{ HTTPS_PROXY: 'http://a:1', http_proxy: 'http://b:1' }, {}, 'http://a:1/'],
    [{ all_proxy: 'a:1' }, {}, 'https://a:1/'],
    [{ https_proxy: 'http://a:1', HTTPS_PROXY: 'http://b:1' }, { favourUpperCase: true }, 'http://b:1/'],
    [{ npm_config_proxy: 'http://a:1' }, { excludeNpm: true }, undefined],
    [{ HTTP_PROXY: 'http://a:1' }, { mode: 'legacy' }, 'http://a:1/'],
    [{ https_proxy: 'http://a:1', no_proxy: 'x, .example.org:443' }, {}, undefined],
    [{ https_proxy: 'http://a:1', no_proxy: '*' }, {}, undefined],
    [{ https_proxy: 'http://a:1', no_proxy: 'example.org,api.example.org:80' }, {}, 'http://a:1/'],
  ])('is chosen from the environment %j with options %j', (env, options, expected) => {
    expect(selectProxy(new URL('https://api.example.org/'), { options }, env)?.href).toBe(expected);
  });
});
