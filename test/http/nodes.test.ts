import { once } from 'node:events';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { waitForListenerPort } from '../support/gateway';
import { request, startNodeRed } from '../support/node-red';

let red;
beforeAll(async () => (red = await startNodeRed()));
afterAll(() => red.stop());

const createView = (id, options = {}) => ({ id, type: 'http-tuple-view', name: id, ...options });
const TUPLES = '/ports/input/0/tuples';

test('a path that is in use is an error on the second node, and the first keeps serving', async () => {
  await red.deploy([createView('first'), createView('second', { name: 'first' })]);
  await expect.poll(() => red.status('second').text).toMatch(/already served by http-tuple-view "first"/);
  expect((await red.request(`/first${TUPLES}`)).status).toBe(200);
});

test('a path that the editor reserves is rejected', async () => {
  await red.deploy([{ id: 'listen', type: 'ngsi-listen', path: 'flows' }]);
  await expect.poll(() => red.status('listen').text).toMatch(/belongs to the editor/);
  expect((await red.request('/flows')).json).toBeInstanceOf(Array);
});

test('a node with a bad option says so, and hands its input to Catch', async () => {
  await red.deploy([createView('broken', { access: 'everyone' })]);
  await expect
    .poll(() => red.status('broken'))
    .toMatchObject({ fill: 'red', text: expect.stringContaining('"access"') });
  await red.send('broken', { payload: 1, topic: 'kept' });
  await expect
    .poll(() => red.caught)
    .toMatchObject([{ topic: 'kept', error: { message: expect.stringContaining('"access"') } }]);
});

test('a token that names an unset variable is no token', async () => {
  await red.deploy([createView('guarded', { access: 'token', credentials: { readToken: '${NOT_SET}' } })]);
  await expect.poll(() => red.status('guarded').text).toMatch(/readToken.*not set/);
  expect((await red.request(`/guarded${TUPLES}`, { headers: { 'x-auth-token': '${NOT_SET}' } })).status).toBe(
    404,
  );
});

test('core HTTP nodes work beside the package', async () => {
  await red.deploy([
    createView('beside'),
    { id: 'in', type: 'http in', method: 'post', url: '/echo', wires: [['out']] },
    { id: 'out', type: 'http response' },
  ]);
  expect((await red.request('/echo', { json: { a: 1 } })).json).toEqual({ a: 1 });
});

test('static files stay inside their directory', async () => {
  const site = join(red.userDir, 'site');
  mkdirSync(site);
  writeFileSync(join(site, 'index.html'), 'home');
  symlinkSync(join(red.userDir, 'settings.js'), join(site, 'link.js'));
  await red.deploy([createView('map', { context: 'maps', contextResourceBase: 'site' })]);
  expect((await red.request('/maps/')).text).toBe('home');
  for (const path of [
    '/maps/link.js',
    '/maps/../settings.js',
    '/maps/%2e%2e/settings.js',
    '/maps/..%2fsettings.js',
    '/maps/%00',
  ]) {
    const [response] = await once(get({ host: '127.0.0.1', port: red.port, path }), 'response');
    expect([path, response.resume().statusCode]).toEqual([path, 404]);
  }
});

test('a port in use is reported in the status, and is bound once it is free', async () => {
  const blockingServer = createServer().listen(0, '127.0.0.1');
  await once(blockingServer, 'listening');
  const { port } = blockingServer.address() as any;
  await red.deploy([
    { id: 'own', type: 'datagate-listener', port },
    createView('waiting', { listener: 'own' }),
  ]);
  await expect
    .poll(() => red.status('waiting').text)
    .toBe(`Port ${port} is in use; free it or choose another.`);
  blockingServer.close();
  await expect.poll(() => red.status('waiting').fill).not.toBe('red');
  expect((await request(`http://127.0.0.1:${port}/waiting${TUPLES}`)).json).toEqual([]);
});

test('nodes share a listener, which keeps its port over a redeploy and frees it when deleted', async () => {
  const flow = [
    { id: 'own', type: 'datagate-listener', port: 0 },
    createView('a', { listener: 'own' }),
    createView('b', { listener: 'own' }),
  ];
  await red.deploy(flow);
  const port = await waitForListenerPort(red, 'own');
  await red.deploy(flow);
  const getInfo = () => request(`http://127.0.0.1:${port}/ports/info`);
  expect((await getInfo()).json.exposedPorts).toHaveLength(2);
  expect((await getInfo()).text).toContain(`"serverPort":${port}`);
  expect((await red.request(`/a${TUPLES}`)).status).toBe(404);
  await red.deploy([]);
  await expect(getInfo()).rejects.toThrow('fetch failed');
});

test('on a listener, wrong passwords are throttled and the right one still passes', async () => {
  const protectedRed = await startNodeRed({
    settings: { httpNodeAuth: { user: 'ann', pass: hashSync('secret', 4) } },
    flow: [{ id: 'own', type: 'datagate-listener', port: 0 }, createView('live', { listener: 'own' })],
  });
  try {
    const url = `http://127.0.0.1:${await waitForListenerPort(protectedRed, 'own')}/live${TUPLES}`;
    const getStatusCode = async (password) =>
      (await request(url, { headers: { authorization: `Basic ${btoa(`ann:${password}`)}` } })).status;
    expect(await getStatusCode('secret')).toBe(200);
    expect(
      new Set(await Promise.all(Array.from({ length: 100 }, (_, index) => getStatusCode(index)))),
    ).toEqual(new Set([401, 429]));
    expect(await getStatusCode('secret')).toBe(200);
  } finally {
    await protectedRed.stop();
  }
});
