import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { waitForListenerPort } from '../support/gateway';
import { startNodeRed } from '../support/node-red';

const createView = (name, options = {}) => ({ id: name, name, type: 'http-tuple-view', ...options });
const TOKEN_ACCESS = { access: 'token', credentials: { readToken: 'secret' } };

let red;
beforeAll(async () => {
  red = await startNodeRed({
    settings: { datagate: { publicUrl: 'https://gateway.example.org/' } },
    flow: [
      { id: 'own', type: 'datagate-listener', port: 0 },
      { id: 'ngsi', type: 'ngsi-listen', subscription: { notifyUrl: 'http://host.docker.internal:1880/in' } },
      createView('default'),
      createView('open', { access: 'open' }),
      createView('public', { access: 'public' }),
      createView('token', TOKEN_ACCESS),
      createView('token2', { access: 'token', credentials: { readToken: 'other' } }),
      createView('remote', { listener: 'own' }),
    ],
  });
});
afterAll(() => red.stop());

/** Sends a request to the loopback test server with `host` in its Host and Origin headers. */
function requestWithHost(host, path, { port = red.port, method = 'GET', headers = {}, body = '' } = {}) {
  return new Promise<any>((resolve, reject) => {
    const options = {
      host: '127.0.0.1',
      port,
      method,
      path,
      headers: { host, origin: `http://${host}`, ...headers },
    };
    request(options, (response) =>
      resolve(text(response).then((content) => ({ status: response.statusCode, content }))),
    )
      .on('error', reject)
      .end(body);
  });
}

const notify = (host) =>
  requestWithHost(host, '/contentListener', { method: 'POST', body: '{"id":"a","type":"T"}' });

describe('a loopback server with no login', () => {
  test.each([
    'localhost:1880',
    'LOCALHOST',
    'app.localhost:80',
    '127.0.0.2:1',
    '[::1]:1880',
    'gateway.example.org:443',
  ])('accepts the host %s', async (host) => expect((await notify(host)).status).toBe(200));

  test.each([
    'other.example:1880',
    'localhost.other.example',
    '127.0.0.1.other.example',
    'gateway.example.org.other.example',
  ])('rejects the host %s and names the accepted ones', async (host) => {
    const { status, content } = await notify(host);
    expect(status).toBe(403);
    expect(JSON.parse(content).error.message).toMatch(/loopback names.*publicUrl/);
  });

  test("accepts the host of a node's notifyUrl on that node only", async () => {
    expect((await notify('host.docker.internal:1880')).status).toBe(200);
    expect((await requestWithHost('host.docker.internal:1880', '/open/ports/input/0/tuples')).status).toBe(
      403,
    );
  });

  test.each([
    ['/default/ports/input/0/tuples', 403],
    ['/open/ports/input/0/tuples', 403],
    ['/datagate/endpoints', 403],
    ['/datagate/through/node-red/default/ports/input/0/tuples', 403],
    ['/public/ports/input/0/tuples', 200],
    ['/token/ports/input/0/tuples', 200],
  ])('responds to a read of %s from another host with %i', async (path, status) => {
    const headers = { 'x-auth-token': 'secret' };
    expect((await requestWithHost('other.example', path, { headers })).status).toBe(status);
  });

  test('checks the host on a listener too', async () => {
    const port = await waitForListenerPort(red, 'own');
    expect((await requestWithHost('other.example', '/remote/ports/input/0/tuples', { port })).status).toBe(
      403,
    );
    expect(
      (await requestWithHost('gateway.example.org', '/remote/ports/input/0/tuples', { port })).status,
    ).toBe(200);
  });
});

test('a token in X-Datagate-Tokens applies only to the endpoint that it names', async () => {
  const listViews = async (tokens) => {
    const { json } = await red.request('/datagate/through/node-red/ports/info', {
      headers: { 'x-datagate-tokens': tokens },
    });
    return json.exposedPorts
      .map(({ operatorName }) => operatorName)
      .filter((name) => name.startsWith('token'));
  };
  expect(await listViews('token=secret&token2=other')).toEqual(['token', 'token2']);
  expect(await listViews('token=other&token2=secret')).toEqual([]);
});
