import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { PendingConfirmations } from '../../nodes/ngsi-listen/ingest/pending-confirmations';
import { Throttle } from '../../nodes/ngsi-listen/ingest/throttle';
import { getNotifyUrl } from '../../nodes/ngsi-listen/subscription/subscription';
import { request, startNodeRed } from '../support/node-red';
import {
  drainMessages,
  createLdBody,
  createListenNode,
  postNotification,
  createRoom,
  createV2Body,
} from './support';

let red;
beforeAll(async () => {
  red = await startNodeRed();
});
afterAll(() => red.stop());
beforeEach(() => void (red.caught.length = 0));

describe('the endpoint', () => {
  it('takes its path, defaults and return code from its options', async () => {
    await red.deploy([
      createListenNode({
        path: '/v2/notify/',
        defaultService: 'city',
        defaultServicePath: '/all',
        returnCode: '202',
      }),
    ]);
    const { status, messages } = await postNotification(
      red,
      createV2Body(createRoom()),
      {},
      '/v2/notify?subscriptionId=urn:1',
    );
    expect(status).toBe(202);
    expect(messages[0].ngsi.headers).toMatchObject({
      'fiware-service': 'city',
      'fiware-servicepath': '/all',
    });
  });

  it('matches a path with punctuation, percent-encoded or not', async () => {
    await red.deploy([createListenNode({ path: 'urn:a+b,c@d;e=f&g$' })]);
    for (const path of ['urn:a+b,c@d;e=f&g$', encodeURIComponent('urn:a+b,c@d;e=f&g$')])
      expect((await postNotification(red, createV2Body(createRoom()), {}, `/${path}`)).messages).toHaveLength(
        1,
      );
  });

  it('does not acknowledge what reached a store that could not start', async () => {
    await red.deploy([
      createListenNode({ wires: [['store']] }),
      { id: 'store', type: 'kps-store', table: 'gone' },
    ]);
    const { status, json } = await postNotification(red, createV2Body(createRoom()));
    expect([status, json.error.message]).toEqual([503, expect.stringMatching(/kps-table is missing/)]);
    red.caught.length = 0;
  });

  it('sends Content-Length as Orion-LD requires', async () => {
    await red.deploy([createListenNode()]);
    const body = JSON.stringify(createV2Body(createRoom()));
    const socket = connect(red.port, '127.0.0.1');
    socket.write(
      `POST /contentListener HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
    );
    expect(await text(socket)).toMatch(/^HTTP\/1.1 200 .*\r\nContent-Length: 0\r\n/s);
    await drainMessages(red);
  });

  it('responds to the health check and HEAD, and rejects GET', async () => {
    await red.deploy([createListenNode()]);
    expect(await red.request('/contentListener/healthcheck')).toMatchObject({ status: 200, text: 'OK' });
    expect((await red.request('/contentListener', { method: 'HEAD' })).status).toBe(200);
    expect((await red.request('/contentListener')).status).toBe(405);
  });

  it('serves only on its listener when it has one', async () => {
    await red.deploy([
      { id: 'port', type: 'datagate-listener', port: 0 },
      createListenNode({ listener: 'port' }),
    ]);
    await expect.poll(() => red.status('port').text).toMatch(/:[1-9]\d+$/);
    expect(
      (await request(`${red.status('port').text}/contentListener`, { json: createV2Body(createRoom()) }))
        .status,
    ).toBe(200);
    expect(await postNotification(red, createV2Body(createRoom('Other')))).toMatchObject({
      status: 404,
      messages: [{ topic: 'Room1' }],
    });
  });

  it('passes on the headers that match in any case, but never its own token', async () => {
    await red.deploy([
      createListenNode({
        headerPattern: 'X-Auth-.*|Authorization|Timestamp|Trace',
        access: 'token',
        credentials: { writeToken: 's3' },
      }),
    ]);
    const requestHeaders = {
      Authorization: 'Bearer s3',
      'X-Auth-Token': 'user',
      Timestamp: 'forged',
      'Trace-Id': '1',
    };
    const { headers } = (await postNotification(red, createV2Body(createRoom()), requestHeaders)).messages[0]
      .ngsi;
    expect(headers).toMatchObject({ 'x-auth-token': 'user', timestamp: expect.any(Number) });
    expect(Object.keys(headers)).toHaveLength(8);
  });

  it('is not offered to a remote broker under a loopback address', () => {
    expect(() => getNotifyUrl({ brokerUrl: 'http://orion:1026' } as any, 'http://localhost:1880/in')).toThrow(
      'set the notification URL',
    );
  });
});

describe('a rejection', () => {
  const tokenNode = createListenNode({
    access: 'token',
    headerPattern: '.*',
    credentials: { writeToken: 'secret' },
  });

  it('is counted, and reaches Catch with the body and no credential', async () => {
    await red.deploy([tokenNode]);
    await postNotification(red, '{"oops":1}', { Authorization: 'Bearer secret', 'Fiware-Service': 'hotel' });
    await expect
      .poll(() => red.caught)
      .toMatchObject([
        {
          payload: '{"oops":1}',
          statusCode: 400,
          ngsi: { headers: { 'fiware-service': 'hotel' } },
          error: { code: 'invalid_notification' },
        },
      ]);
    expect(JSON.stringify(red.caught)).not.toContain('secret');
    await expect.poll(() => red.status('ngsi').text).toContain('1 refused: Not an NGSI notification');
  });

  it('of unauthorized clients is counted each time, and reported once', async () => {
    await red.deploy([tokenNode]);
    for (let n = 0; n < 5; n++)
      expect(await postNotification(red, createV2Body(createRoom()))).toMatchObject({
        status: 401,
        messages: [],
      });
    await expect.poll(() => red.status('ngsi').text).toContain('5 refused');
    expect(red.caught).toMatchObject([{ statusCode: 401, payload: undefined }]);
  });
});

describe('an unconfirmed notification', () => {
  const postUnconfirmed = () =>
    postNotification(red, createV2Body(createRoom()), { 'x-prefer-acknowledge-uri': 'true' });
  const confirm = async (path) => (await red.request(path, { method: 'DELETE' })).status;

  it('is sent once, when the client confirms it', async () => {
    await red.deploy([createListenNode()]);
    const { status, headers, text: location, messages } = await postUnconfirmed();
    expect({ status, headers, messages }).toMatchObject({
      status: 303,
      headers: { location, 'x-location-uri-intent': 'flowfile-hold' },
      messages: [],
    });
    expect(location).toMatch(/^\/contentListener\/holds\/[\da-f-]{36}$/);
    expect([await confirm(location), await confirm(location)]).toEqual([200, 404]);
    expect(await drainMessages(red)).toMatchObject([{ topic: 'Room1' }]);
  });

  it('is rejected past 64 MB or 10,000 pending notifications', () => {
    const confirmations = new PendingConfirmations();
    const add = (bytes) => confirmations.add({ count: 0, make: () => ({}) }, bytes, 60);
    const large = add(64 * 1024 * 1024);
    expect(() => add(1)).toThrow('may wait to be confirmed');
    confirmations.remove(large);
    const small = Array.from({ length: 10_000 }, () => add(1));
    expect(() => add(1)).toThrow('may wait to be confirmed');
    for (const id of small) confirmations.remove(id);
  });

  it('outlives a redeploy', async () => {
    await red.deploy([createListenNode()]);
    const { text: location } = await postUnconfirmed();
    await red.deploy([createListenNode({ name: 'changed' })]);
    expect(await confirm(location)).toBe(200);
    expect(await drainMessages(red)).toMatchObject([{ topic: 'Room1' }]);
  });

  it('is discarded when it expires, and is reported to Catch', async () => {
    await red.deploy([createListenNode({ maxUnconfirmedSeconds: 0.05 })]);
    const { text: location } = await postUnconfirmed();
    await expect.poll(() => red.caught).toMatchObject([{ error: { code: 'confirmation_timeout' } }]);
    expect(await confirm(location)).toBe(404);
    expect(await drainMessages(red)).toEqual([]);
  });
});

describe('the throttle', () => {
  it('allows a one-second burst, then delays, then rejects', () => {
    const throttle = new Throttle(1000);
    expect([1, 2, 3, 4, 5].map(() => throttle.reserveBytes(1000, 0))).toEqual([0, 1000, 2000, 3000, 4000]);
    expect(() => throttle.reserveBytes(1, 0)).toThrow('1000 bytes a second');
    expect(throttle.reserveBytes(1000, 5000)).toBe(0);
  });

  it('delays one request, rejects the next, and does not delay a deploy', async () => {
    await red.deploy([createListenNode({ maxBytesPerSecond: 1 })]);
    const responses = [1, 2].map(() => red.request('/contentListener', { json: createV2Body(createRoom()) }));
    expect(await Promise.race(responses)).toMatchObject({ status: 429, headers: { 'retry-after': '1' } });
    await red.deploy([createListenNode()]);
    expect((await Promise.all(responses)).map(({ status }) => status)).toContain(200);
    await expect.poll(() => red.received('out')).toHaveLength(1);
    await drainMessages(red);
  });
});

describe('back-pressure', () => {
  /** Simulates a store that has stopped committing. */
  const fillBacklog = (receipt, highWaterMark = 1) =>
    red.evaluate(
      ({ RED, require }, options) => {
        const { Backlog } = require(
          `${RED.settings.userDir}/node_modules/@datagate/node-red-datagate/dist/nodes/lib/flow-control/backlog`,
        );
        globalThis.releaseBacklog = new Backlog(options).retain(options.receipt, 2);
      },
      { receipt, highWaterMark },
    );

  it('responds to a slow commit with 202, and with 200 for an NGSI-LD notification', async () => {
    await red.deploy([createListenNode()]);
    await fillBacklog((await postNotification(red, createV2Body(createRoom()))).messages[0].receipt, 1e6);
    const statuses = [createV2Body, createLdBody].map(
      async (createBody) => (await postNotification(red, createBody(createRoom()))).status,
    );
    expect(await Promise.all(statuses)).toEqual([202, 200]);
    await red.evaluate(() => globalThis.releaseBacklog());
  });

  it('responds with 503 while the backlog is full, and accepts a waiting request once it drains', async () => {
    await red.deploy([createListenNode()]);
    await fillBacklog((await postNotification(red, createV2Body(createRoom()))).messages[0].receipt);
    expect(await postNotification(red, createV2Body(createRoom()))).toMatchObject({
      status: 503,
      messages: [],
    });
    await expect
      .poll(() => red.caught)
      .toMatchObject([{ statusCode: 503, payload: JSON.stringify(createV2Body(createRoom())) }]);

    const waiting = postNotification(red, createV2Body(createRoom()));
    await red.request('/contentListener/healthcheck');
    await red.evaluate(() => globalThis.releaseBacklog());
    expect(await waiting).toMatchObject({ status: 200, messages: [{ topic: 'Room1' }] });
  });
});

it('keeps running after a middleware has sent the response', async () => {
  const middlewareRed = await startNodeRed({
    flow: [createListenNode()],
    settings: `{ httpNodeMiddleware(req, res, next) { req.on('end', () => res.status(504).end()); next(); } }`,
  });
  onTestFinished(() => middlewareRed.stop());
  for (const _ of [1, 2])
    expect(
      (await middlewareRed.request('/contentListener', { json: createV2Body(createRoom()) })).status,
    ).toBe(504);
  await expect.poll(() => middlewareRed.received('out')).toHaveLength(2);
});
