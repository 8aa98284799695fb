import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { brotliCompressSync, gzipSync, zstdCompressSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createGatewayNodes, waitForListenerPort } from '../support/gateway';
import { request, startNodeRed } from '../support/node-red';

const MB = 1024 * 1024;
const SERVERS = {
  direct: {},
  'RED.httpNode': { settings: { datagate: { direct: false } } },
  'RED.httpNode below a root': {
    settings: { httpNodeRoot: '/gw', httpAdminRoot: '/admin', datagate: { direct: false } },
    root: '/gw',
  },
  'a listener': { listener: 'own' },
};

describe.each(Object.entries<any>(SERVERS))('by %s', (_, { settings, root = '', listener }) => {
  let red;
  let port;
  const sendRequest = (path, options?) => request(`http://127.0.0.1:${port}${root}${path}`, options);
  const put = (body, headers = {}) =>
    sendRequest('/api/kps/things/a', {
      method: 'PUT',
      body,
      headers: { 'content-type': 'application/json', ...headers },
    });

  beforeAll(async () => {
    const publicView = { id: 'shown', type: 'http-tuple-view', name: 'shown', access: 'public', listener };
    const tokenView = {
      ...publicView,
      id: 'hidden',
      name: 'hidden',
      access: 'token',
      credentials: { readToken: 'secret' },
    };
    const flow = [
      { id: 'own', type: 'datagate-listener', port: 0 },
      ...createGatewayNodes({ listener }),
      publicView,
      tokenView,
    ];
    red = await startNodeRed({ settings, flow });
    port = listener ? await waitForListenerPort(red, 'own') : red.port;
  });
  afterAll(() => red.stop());

  test('a Long comes back with the same digits', async () => {
    await put('{"n":9007199254740993}');
    expect((await sendRequest('/api/kps/things/a')).text).toContain('"n":9007199254740993');
  });

  test.each(['/notify', '/api/kps/things', '/v3/namespaces/default/query'])(
    'malformed JSON to %s gets a JSON 400',
    async (path) => {
      const { status, json } = await sendRequest(path, { json: '{"a":' });
      expect([status, Object.keys(json.error)]).toEqual([400, ['code', 'message']]);
      expect(json.error.message).toMatch(/JSON/);
    },
  );

  test.each([
    ['gzip', gzipSync, 1],
    ['br', brotliCompressSync, 2],
    ['zstd', zstdCompressSync, 3],
  ])('a %s body is decompressed, and rejected if it is truncated', async (encoding, compress, n) => {
    const headers = { 'content-encoding': encoding };
    await put(compress(`{"n":${n}}`), headers);
    const truncated = await put(compress(`{"n":0}${' '.repeat(300_000)}`).subarray(0, -2), headers);
    expect(truncated.json.error.message).toMatch(/decompressed/);
    expect((await sendRequest('/api/kps/things/a')).json.n).toBe(n);
  });

  test('a zstd body of several frames is read to its end', async () => {
    await put(Buffer.concat(['{"n":', '77}'].map((part) => zstdCompressSync(part))), {
      'content-encoding': 'zstd',
    });
    expect((await sendRequest('/api/kps/things/a')).json.n).toBe(77);
  });

  test('a mislabelled body and an unknown encoding are rejected', async () => {
    expect((await put('{}', { 'content-encoding': 'gzip' })).json.error.message).toMatch(/decompressed/);
    expect((await put('{}', { 'content-encoding': 'zip' })).status).toBe(415);
  });

  test('a body is accepted at 16 MB and rejected above it, compressed or not', async () => {
    expect((await put('{"n":3}'.padEnd(16 * MB))).status).toBeLessThan(300);
    expect((await put('{"n":4}'.padEnd(16 * MB + 1))).status).toBe(413);
    const bomb = Buffer.concat(Array(1000).fill(gzipSync(' '.repeat(MB))));
    expect((await put(bomb, { 'content-encoding': 'gzip' })).json.error.message).toMatch(/16 MB/);
    expect((await sendRequest('/api/kps/things/a')).json.n).toBe(3);
  });

  test('deep nesting is rejected', async () => {
    expect((await put('['.repeat(1_000_000))).json.error.code).toBe('too_deep');
  });

  test('a wrong method gets 405, and a broken URL 400', async () => {
    const { status, headers } = await sendRequest('/live/ports/input/0/info', { method: 'DELETE' });
    expect([status, headers.allow]).toEqual([405, 'GET']);
    expect((await sendRequest('/api/kps/things/%E0%A4')).json.error.code).toBe('invalid_url');
  });

  test('a sender that stops halfway stores nothing', async () => {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    socket.end(
      `PUT ${root}/api/kps/things/half HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{"n":1}`,
    );
    await text(socket);
    expect((await sendRequest('/api/kps/things/half')).status).toBe(404);
  });

  test('another origin can neither read nor write, unless access is public', async () => {
    const headers = { origin: 'https://elsewhere.example' };
    const privateResponse = await sendRequest('/live/ports/input/0/tuples', { headers });
    expect(privateResponse.headers['access-control-allow-origin']).toBeUndefined();
    expect(privateResponse.headers['cross-origin-resource-policy']).toBe('same-origin');
    expect((await put('{}', headers)).status).toBe(403);
    expect((await put('{}', { origin: `http://127.0.0.1:${port}` })).status).toBeLessThan(300);
    expect(
      (await sendRequest('/shown/ports/input/0/tuples', { headers })).headers['access-control-allow-origin'],
    ).toBe('*');
  });

  test('a listing shows only what the caller may read', async () => {
    const listViewNames = async (headers) =>
      (await sendRequest('/ports/info', { headers })).json.exposedPorts.map(
        ({ operatorName }) => operatorName,
      );
    expect(await listViewNames({})).toEqual(['live', 'shown']);
    expect(await listViewNames({ authorization: 'Bearer secret' })).toEqual(['hidden', 'live', 'shown']);
    expect(await listViewNames({ origin: 'https://elsewhere.example' })).toEqual(['shown']);
  });

  test('rejections are counted in the status', async () => {
    await sendRequest('/hidden/ports/input/0/tuples');
    await expect.poll(() => red.status('hidden').text).toMatch(/1 refused/);
  });
});

test('httpNodeCors lets its origin read and write with an admin token', async () => {
  const origin = 'https://app.example';
  const adminAuth = `{ type: 'credentials', users: [],
    tokens: async (token) => (token === 'owner' ? { username: 'o', permissions: '*' } : null) }`;
  const settings = `{ httpNodeCors: { origin: '${origin}' }, adminAuth: ${adminAuth} }`;
  const red = await startNodeRed({ settings, flow: createGatewayNodes() });
  const put = (from, authorization = 'Bearer owner') =>
    red.request('/api/kps/things/a', { method: 'PUT', json: {}, headers: { origin: from, authorization } });
  try {
    const preflightHeaders = { origin, 'access-control-request-method': 'PUT' };
    const preflight = await red.request('/api/kps/things/a', {
      method: 'OPTIONS',
      headers: preflightHeaders,
    });
    expect(preflight).toMatchObject({ status: 204, headers: { 'access-control-allow-origin': origin } });
    expect(await put(origin)).toMatchObject({
      status: 201,
      headers: { 'access-control-allow-origin': origin },
    });
    expect((await put('https://other.example')).status).toBe(403);
    expect((await put(origin, 'Bearer wrong')).status).toBe(401);
    const query = await red.request('/v3/namespaces/default/query', {
      json: { query: 'SELECT 1 AS n' },
      headers: { origin, authorization: 'Bearer owner' },
    });
    expect(query.json.rows).toEqual([{ n: 1 }]);
  } finally {
    await red.stop();
  }
});

test('a body that a host application has parsed is used, unless it may have been rounded', async () => {
  const launcher = join(__dirname, '../support/host-application.js');
  const red = await startNodeRed({
    launcher,
    settings: { hostParsesBodies: true },
    flow: createGatewayNodes(),
  });
  const put = (json) =>
    red.request('/api/kps/things/a', { method: 'PUT', json, headers: { 'x-login': 'yes' } });
  try {
    expect((await put('{"n":5}')).status).toBe(201);
    expect((await put('{"n":9007199254740993}')).json.error.code).toBe('body_consumed');
  } finally {
    await red.stop();
  }
});
