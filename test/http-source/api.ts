import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { text } from 'node:stream/consumers';

class MockResponse {
  constructor(
    readonly status,
    readonly body,
    readonly headers,
  ) {}
}

export function createResponse(status, body: any = '', headers = {}) {
  return new MockResponse(status, body, headers);
}

/**
 * A mock API on loopback. `handler(request, res)` returns a `createResponse` result or only the body: text and
 * bytes are sent unchanged, anything else as JSON. If it returns undefined, it must end `res` itself.
 */
export async function startApi(handler?, tls?) {
  const server = tls ? createTlsServer(tls) : createServer();
  const api = {
    url: '',
    handler,
    requests: [] as any[],
    inFlight: 0,
    maxInFlight: 0,
    server,
    async close() {
      server.close();
      server.closeAllConnections();
      await once(server, 'close');
    },
  };
  const handleRequest = async (req, res) => {
    api.maxInFlight = Math.max(api.maxInFlight, ++api.inFlight);
    res.on('close', () => api.inFlight--);
    const { pathname: path, searchParams } = new URL(req.url, api.url);
    const { method, url, headers } = req;
    const body = await text(req).catch(() => '');
    const request = {
      method,
      url,
      path,
      headers,
      body,
      query: Object.fromEntries(searchParams),
      at: performance.now(),
    };
    api.requests.push(request);
    const result = await api.handler(request, res);
    if (result === undefined) return;
    const response = result instanceof MockResponse ? result : createResponse(200, result);
    res.writeHead(response.status, { 'content-type': 'application/json', ...response.headers });
    res.end(
      typeof response.body === 'string' || Buffer.isBuffer(response.body)
        ? response.body
        : JSON.stringify(response.body),
    );
  };
  server.on('request', (req, res) => void handleRequest(req, res));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  api.url = `http${tls ? 's' : ''}://127.0.0.1:${(server.address() as any).port}`;
  return api;
}
