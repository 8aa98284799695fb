import { once } from 'node:events';
import { connect } from 'node:net';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { waitForListenerPort } from '../support/gateway';
import { request, startNodeRed } from '../support/node-red';

const NGSI = { id: 'ngsi', type: 'ngsi-listen' };
const ENTITY = '{"id":"a","type":"T"}';

let red;
beforeAll(async () => (red = await startNodeRed()));
afterAll(() => red.stop());

test('a request has 16 KB for its URL and headers', async () => {
  await red.deploy([
    NGSI,
    { id: 'port', type: 'datagate-listener', port: 0 },
    { ...NGSI, id: 'apart', listener: 'port' },
  ]);
  for (const port of [red.port, await waitForListenerPort(red, 'port')]) {
    const post = (length) =>
      request(`http://127.0.0.1:${port}/contentListener`, {
        json: ENTITY,
        headers: { long: 'x'.repeat(length) },
      });
    expect((await post(16_000)).status).toBe(200);
    expect(await post(40_000)).toMatchObject({ status: 431, text: '' });
  }
});

test('a closing node responds to a request that completes, and disconnects one that does not', async () => {
  await red.deploy([{ id: 'catalog', type: 'stream-catalog' }]);
  const path = '/v3/namespaces/default/streams/s';
  await red.request(path, { method: 'PUT' });
  async function startRequest() {
    const client = { socket: connect(red.port, '127.0.0.1').on('error', () => undefined), heard: '' };
    client.socket.write(
      `POST ${path} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n`,
    );
    await once(client.socket, 'data');
    client.socket.on('data', (data) => (client.heard += data));
    return client;
  }
  const [finishing, stalled] = [await startRequest(), await startRequest()];
  await red.evaluate(({ RED }) => {
    globalThis.stopping = new Promise((resolve) => RED.events.once('flows:stopping', () => resolve(true)));
  });
  const deployed = red.deploy([]);
  await red.evaluate(() => globalThis.stopping);
  finishing.socket.write('x');
  await deployed;
  await expect
    .poll(() => [finishing.heard.slice(0, 12), stalled.heard, stalled.socket.closed])
    .toEqual(['HTTP/1.1 200', '', true]);
  finishing.socket.destroy();
});

test('a request waits for a deploy, and gets 503 if the deploy is slow', async () => {
  const slow = { id: 'slow', type: 'function', func: '' };
  await red.deploy([NGSI, slow]);
  await red.evaluate(({ RED }) => {
    globalThis.closing = new Promise((resolve) =>
      RED.nodes.getNode('slow').on('close', (done) => {
        globalThis.finishClosing = done;
        setImmediate(resolve);
      }),
    );
  });
  const deployed = red.deploy([NGSI]);
  await red.evaluate(() => globalThis.closing);
  const post = () => red.request('/contentListener', { json: ENTITY });
  expect(await post()).toMatchObject({ status: 503, headers: { 'retry-after': expect.any(String) } });
  const waiting = post();
  await red.request('/settings');
  await red.evaluate(() => globalThis.finishClosing());
  await deployed;
  expect((await waiting).status).toBe(200);
});

test('a status is truncated at 1,000 characters', async () => {
  await red.deploy([
    { id: 'view', type: 'http-tuple-view', ports: [{ window: `sliding, ${'x'.repeat(990)}` }] },
  ]);
  await expect.poll(() => red.status('view').text).toHaveLength(1000);
});
