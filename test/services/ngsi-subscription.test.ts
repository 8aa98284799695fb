import { request as rawRequest } from 'node:http';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { request, startNodeRed } from '../support/node-red';
import { BrokerDouble, toResponseBody } from '../ngsi-listen/broker-double';
import { BROKER_PROFILES } from '../ngsi-listen/broker-profiles';
import {
  drainMessages,
  createLdBody,
  createListenNode,
  postNotification,
  createRoom,
} from '../ngsi-listen/support';

let red;
let broker;
let id;
let nodeCount = 0;
/** They outlive Node-RED, which may still be removing a subscription after its test. */
const brokers: BrokerDouble[] = [];

beforeAll(async () => {
  red = await startNodeRed();
});
afterAll(async () => {
  await red.stop();
  await Promise.all(brokers.map((item) => item.stop()));
});
beforeEach(async () => {
  broker = await new BrokerDouble().start();
  brokers.push(broker);
  id = `ngsi${++nodeCount}`;
  red.caught.length = 0;
});
afterEach(async () => {
  Object.assign(broker, { down: false, token: undefined, intercept: undefined });
  await red.deploy([]);
});

function createNode(subscription = {}, options = {}) {
  const defaults = { brokerUrl: broker.url, type: 'Room', checkSeconds: 0.05 };
  return createListenNode({ id, subscription: { ...defaults, ...subscription }, ...options });
}

/** Waits until the node has looked at its subscription again, after whatever it was doing. */
async function waitForReconcile() {
  const before = broker.requests.length;
  const listChecks = () =>
    broker.requests
      .slice(before)
      .filter(({ method, url, status }) => method === 'GET' && !url.includes('?') && status === 200);
  await expect.poll(() => listChecks().length).toBeGreaterThan(1);
  return broker.subscriptions.at(-1);
}

async function deploySubscription(subscription?, options?) {
  await red.deploy([createNode(subscription, options)]);
  return waitForReconcile();
}

describe.each(Object.entries(BROKER_PROFILES))('a subscription at %s', (_, profile) => {
  const { api } = profile;
  beforeEach(() => void (broker.profile = profile));

  it('requests deletions, and is then left unchanged', async () => {
    await deploySubscription({ api });
    const { body } = await deploySubscription({ api, deletions: true });
    const writeCount = broker.writes.length;
    expect(/entityDelete/.test(JSON.stringify(body))).toBe(!profile.triggerError);
    broker.subscriptions.length = 0;
    await waitForReconcile();
    await waitForReconcile();
    expect(broker.writes.slice(writeCount)).toEqual(profile.triggerError ? ['POST', 'POST'] : ['POST']);
    await expect.poll(() => red.status(id).text).toBe('subscribed');
  });

  it('is found after 250 others', async () => {
    const own = await deploySubscription({ api });
    const others = Array.from({ length: 250 }, (_, index) => ({
      ...own,
      body: { id: `urn:other:${index}` },
    }));
    broker.subscriptions.unshift(...others);
    await deploySubscription({ api });
    expect(broker.requests.filter(({ url }) => url.endsWith('offset=200'))).toMatchObject([{ status: 200 }]);
    expect(broker.writes).toEqual(['POST']);
  });

  it('shows a delivery that the broker counts as failed', async () => {
    const subscription = await deploySubscription({ api });
    expect(await broker.notify(subscription, { type: 'Room' })).toBe(400);
    await expect.poll(() => red.status(id).text).toContain("the broker's last notification failed");
  });

  it('is created, and its notifications pass the write token', async () => {
    const credentials = { writeToken: `a=b;(c)"d'%20\${x}` };
    const subscription = await deploySubscription(
      { api, service: 'hotel' },
      { access: 'token', credentials },
    );
    expect(await broker.notify(subscription, createRoom())).toBe(200);
    expect(await drainMessages(red)).toMatchObject([
      { topic: 'Room1', ngsi: { headers: { 'fiware-service': 'hotel' } } },
    ]);
    await expect.poll(() => red.status(id).text).toBe('1 received · subscribed');
  });

  it('is reused unchanged by a redeploy', async () => {
    await deploySubscription({ api });
    await deploySubscription({ api });
    expect(broker.writes).toEqual(['POST']);
  });

  it('is updated in place when options change', async () => {
    await deploySubscription({ api, q: 'temperature>20' });
    const { body } = await deploySubscription({ api, q: 'temperature>30' }, { path: 'moved' });
    expect(broker.writes).toEqual(['POST', 'PATCH']);
    expect(JSON.stringify(body)).toContain('temperature>30');
    expect(await broker.notify(broker.subscriptions[0], createRoom())).toBe(200);
    await drainMessages(red);
  });

  it('loses an option that was cleared', async () => {
    await deploySubscription({ api, q: 'temperature>20', attributes: ['temperature'], deletions: true });
    const { body } = await deploySubscription({ api });
    expect(broker.subscriptions).toHaveLength(1);
    expect(JSON.stringify(body)).not.toMatch(/temperature|Delete/);
  });

  it('is resumed when paused', async () => {
    const subscription = await deploySubscription({ api });
    Object.assign(subscription.body, api === 'v2' ? { status: 'inactive' } : { isActive: false });
    await expect.poll(() => toResponseBody(subscription).status).toBe('active');
  });

  it('is renewed when expired', async () => {
    const subscription = await deploySubscription({ api });
    subscription.body[api === 'v2' ? 'expires' : 'expiresAt'] = '2020-01-01T00:00:00.000Z';
    await expect.poll(() => toResponseBody(subscription).status).toBe('active');
  });

  it('is created again when the broker forgot it', async () => {
    await deploySubscription({ api });
    broker.subscriptions.length = 0;
    await expect.poll(() => broker.subscriptions).toHaveLength(1);
  });

  it('is not duplicated when the reply to its creation is lost', async () => {
    broker.intercept = (method) => method === 'POST';
    await deploySubscription({ api });
    expect(broker.writes).toEqual(['POST']);
  });

  it('moves with its tenant', async () => {
    await deploySubscription({ api, service: 'north' });
    await deploySubscription({ api, service: 'south' });
    expect(broker.subscriptions.map(({ tenant }) => tenant)).toEqual(['south']);
  });

  it('is removed with its node', async () => {
    await deploySubscription({ api });
    await red.deploy([], 'nodes');
    await expect.poll(() => broker.subscriptions).toEqual([]);
  });
});

describe('subscription reconciliation', () => {
  it('reuses the subscription of every broker after a restart', async () => {
    const doubles = await Promise.all(
      Object.values(BROKER_PROFILES).map((profile) => Object.assign(new BrokerDouble(), { profile }).start()),
    );
    brokers.push(...doubles);
    const notifyUrl = 'http://127.0.0.1:1880/contentListener';
    const flow = doubles.map(({ url, profile: { api } }, index) =>
      createNode({ brokerUrl: url, api, notifyUrl }, { id: `${id}-${index}`, path: `path${index}` }),
    );
    await red.deploy(flow);
    await expect.poll(() => doubles.every(({ writes }) => writes.length > 0)).toBe(true);
    await red.kill('SIGTERM');
    const requestCounts = doubles.map(({ requests }) => requests.length);
    await red.start();
    await expect
      .poll(() => doubles.every(({ requests }, index) => requests.length > requestCounts[index] + 2))
      .toBe(true);
    expect(doubles.map(({ writes }) => writes)).toEqual(doubles.map(() => ['POST']));
  });

  it('does not blame the token for a page size that Stellio rejects', async () => {
    broker.profile = { ...BROKER_PROFILES.Stellio, maxLimit: 50 };
    await red.deploy([createNode({ api: 'ld' })]);
    await expect
      .poll(() => red.status(id).text)
      .toMatch(/HTTP 403.*\. Raise its maximum page size to 100\.$/);
  });

  it('asks Orion for what the options say', async () => {
    const options = {
      servicePath: '/floor1',
      idPattern: '^R',
      attributes: 'a, b',
      q: 'a>1',
      deletions: true,
    };
    const { path, body } = await deploySubscription(
      { ...options, brokerUrl: `${broker.url}/v2/` },
      { path: "in (it's)" },
    );
    expect(path).toBe('/floor1');
    expect(body.subject).toEqual({
      entities: [{ idPattern: '^R', type: 'Room' }],
      condition: {
        attrs: ['a', 'b'],
        expression: { q: 'a>1' },
        alterationTypes: ['entityCreate', 'entityChange', 'entityDelete'],
      },
    });
    expect(body.notification.attrs).toEqual(['a', 'b', 'alterationType']);
    expect(await broker.notify(broker.subscriptions[0], createRoom())).toBe(200);
    await drainMessages(red);
  });

  it('drops and counts deletion notices when deletions is off', async () => {
    await deploySubscription({ api: 'ld' });
    const deleted = { id: 'urn:Room2', type: 'Room', deletedAt: '2026-05-01T08:00:00Z' };
    const { status, messages } = await postNotification(red, createLdBody(deleted, createRoom()), {
      'fiware-servicepath': '/a,/b',
    });
    expect(status).toBe(200);
    expect(messages).toMatchObject([{ topic: 'Room1', ngsi: { headers: { 'fiware-servicepath': '/b' } } }]);
    expect(await postNotification(red, createLdBody(deleted))).toMatchObject({ status: 200, messages: [] });
    await expect.poll(() => red.status(id).text).toBe('1 received · deletions dropped: 2 · subscribed');

    await deploySubscription({ api: 'ld', deletions: true });
    expect((await postNotification(red, createLdBody(deleted))).messages).toMatchObject([
      { ngsi: { deleted: true } },
    ]);
  });

  it('gives an NGSI-LD broker the context', async () => {
    const { link } = await deploySubscription({ api: 'ld', context: 'https://example.org/context.jsonld' });
    expect(link).toContain(
      '<https://example.org/context.jsonld>; rel="http://www.w3.org/ns/json-ld#context"',
    );
  });

  it('registers the address of its own listener', async () => {
    await red.deploy([
      { id: 'port', type: 'datagate-listener', port: 0 },
      createNode({}, { listener: 'port' }),
    ]);
    const subscription = await waitForReconcile();
    expect(subscription.body.notification.http.url).not.toContain(red.url);
    expect(await broker.notify(subscription, createRoom())).toBe(200);
    await drainMessages(red);
  });

  it('retries while the broker is down, and tells Catch once', async () => {
    let attempts = 0;
    broker.intercept = () => ++attempts > 0;
    await red.deploy([createNode()]);
    await expect
      .poll(() => red.status(id))
      .toMatchObject({ fill: 'red', text: expect.stringContaining('cannot be reached') });
    await expect.poll(() => attempts).toBeGreaterThan(3);
    expect(red.caught).toHaveLength(1);
    broker.intercept = undefined;
    await expect.poll(() => red.status(id)).toMatchObject({ fill: 'green', text: 'subscribed' });
  });

  it('removes a deleted node’s subscription once the broker is back', async () => {
    await deploySubscription();
    broker.down = true;
    await red.deploy([]);
    await expect.poll(() => red.log).toContain(`old subscription of node ${id}`);
    broker.down = false;
    await expect.poll(() => broker.subscriptions).toEqual([]);
  });

  it('removes it when the option is turned off', async () => {
    await deploySubscription();
    await red.deploy([createListenNode({ id })]);
    await expect.poll(() => broker.subscriptions).toEqual([]);
  });

  it('removes it with the subflow instance that contained its node', async () => {
    const subflow = [
      { id: 'sub', type: 'subflow', name: 'Sub', in: [], out: [] },
      { ...createNode(), z: 'sub', wires: [] },
    ];
    await red.deploy([...subflow, { id: 'instance', type: 'subflow:sub' }]);
    await waitForReconcile();
    await red.deploy(subflow, 'nodes');
    await expect.poll(() => broker.subscriptions).toEqual([]);
  });

  it('makes one subscription when a deploy happens during its creation', async () => {
    let release;
    broker.intercept = (method) => method === 'POST' && new Promise((resolve) => (release = resolve));
    await red.deploy([createNode()]);
    await expect.poll(() => release).toBeDefined();
    await red.deploy([createNode({ q: 'a>1' })]);
    release();
    await waitForReconcile();
    expect(broker.writes).toEqual(['POST', 'PATCH']);
  });

  it('finds its own among many, drops its duplicates, and leaves a copy of the flow alone', async () => {
    const subscription = await deploySubscription();
    const copy = (key, changes = {}) => ({
      ...subscription,
      body: { ...structuredClone(subscription.body), id: key, ...changes },
    });
    const foreign = {
      description: subscription.body.description.replace(/Node-RED \w+/, 'Node-RED other'),
      notification: { http: { url: 'http://staging.example/contentListener' } },
    };
    broker.subscriptions = [
      ...Array.from({ length: 1100 }, (_, n) => copy(`other${n}`, foreign)),
      copy('first'),
      copy('second'),
    ];
    await waitForReconcile();
    expect(broker.subscriptions.slice(1099).map(({ body }) => body.id)).toEqual(['other1099', 'first']);
  });

  it('sends the broker token, and never shows it', async () => {
    broker.token = 'right';
    await red.deploy([createNode({}, { credentials: { brokerToken: 'wrong-secret' } })]);
    await expect
      .poll(() => red.status(id).text)
      .toContain('(HTTP 401: token *** is not valid). Check the broker token.');
    expect(JSON.stringify(red.caught) + red.log).not.toContain('wrong-secret');
    await deploySubscription({}, { credentials: { brokerToken: 'right' } });
  });

  it('shows that the broker cannot deliver', async () => {
    const { body } = await deploySubscription();
    Object.assign(body.notification, {
      lastFailure: '2026-01-01T00:00:00Z',
      lastFailureReason: "Couldn't connect to server",
    });
    await expect
      .poll(() => red.status(id))
      .toMatchObject({ fill: 'yellow', text: expect.stringContaining("Couldn't connect") });
  });

  it.each([
    [{ notifyUrl: 'http://gateway.example/in?key=x' }, 'Orion refuses a notification URL that contains ='],
    [{ api: 'ld', type: '' }, 'needs an entity type'],
    [{ brokerUrl: 'orion:1026' }, 'starts with http://'],
    [{ type: 'Room(1)' }, 'forbidden characters in entity type'],
  ])('reports the error in %j', async (subscription, reason) => {
    await red.deploy([createNode(subscription)]);
    await expect.poll(() => red.status(id).text).toContain(reason);
    expect(broker.subscriptions).toEqual([]);
  });
});

describe('the broker test', () => {
  const testBroker = async (subscription, extraProperties = {}) =>
    (
      await red.request('/datagate/ngsi-listen/test-broker', {
        json: { id, subscription, ...extraProperties },
      })
    ).json;

  it('counts subscriptions, and changes nothing', async () => {
    expect(await testBroker({ brokerUrl: broker.url, api: 'ld' })).toEqual({ ok: true, subscriptions: 0 });
    expect(broker.writes).toEqual([]);
  });

  it('names what is wrong', async () => {
    expect((await testBroker({ brokerUrl: `${broker.url}/wrong` })).problem).toContain(
      "Check the broker's URL",
    );
    expect((await testBroker({})).error.message).toContain("broker's URL first");
  });

  it('uses the stored token only for the deployed broker', async () => {
    broker.token = 'stored';
    await deploySubscription({}, { credentials: { brokerToken: 'stored' } });
    expect(await testBroker({ brokerUrl: broker.url })).toEqual({ ok: true, subscriptions: 1 });
    const other = await new BrokerDouble().start();
    await testBroker({ brokerUrl: other.url });
    await testBroker({ brokerUrl: other.url }, { brokerToken: 'typed' });
    await other.stop();
    expect(other.requests.map(({ headers }) => headers['x-auth-token'])).toEqual([undefined, 'typed']);
  });
});

describe('the broker double', () => {
  it('rejects a chunked body and forbidden characters, as Orion does', async () => {
    const url = `${broker.url}/v2/subscriptions`;
    const chunked = await new Promise((resolve) => {
      const post = rawRequest(url, { method: 'POST' }, (response) => resolve(response.resume().statusCode));
      post.write('{}');
      post.end();
    });
    expect(chunked).toBe(411);
    expect((await request(url, { json: { description: 'a=b' } })).text).toContain('forbidden characters');
  });
});
