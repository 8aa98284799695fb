import { inspect } from 'node:util';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import {
  sendAndReceive,
  range,
  createRestClient,
  StoreFixture,
  createStoreNode,
  createTable,
} from '../../kps-store/support';
import { startNodeRed } from '../../support/node-red';
import { startRelay } from './relay';

/** Deploys a table on this database, with any tls-config, and returns `ok` or the error of its first read. */
export async function tryDatabase({ red }, database, tls?) {
  const config = { id: 'tls', type: 'tls-config', cert: '', key: '', ca: '', verifyservercert: true, ...tls };
  await red.deploy([
    ...(tls ? [config, { ...database, tls: 'tls' }] : [database]),
    createTable('tried', 'id String', { database: 'database' }),
    createStoreNode('node', 'tried', { operation: 'get' }),
  ]);
  return (await sendAndReceive(red, 'node', { key: 'any' })).error?.message ?? 'ok';
}

/** Authentication, TLS and a failing network, on the running server that `getService` returns. Returns the fixture, for further tests. */
export function defineNetworkTests(getService) {
  const fixture = new StoreFixture();
  beforeAll(async () => void (fixture.red = await startNodeRed()));
  beforeEach(() => void (fixture.database = getService().node));
  afterAll(() => fixture.red?.stop());

  it('checks the certificate against the host in the URL, or the server name of the tls-config', async () => {
    const { node, certificate: ca } = getService();
    const named = { ...node, url: node.url.replace('127.0.0.1', 'localhost') };
    const results = [
      await tryDatabase(fixture, named, { ca }),
      await tryDatabase(fixture, node, { ca, servername: 'database.test' }),
      await tryDatabase(fixture, node, { verifyservercert: false }),
      await tryDatabase(fixture, node, { ca }),
      await tryDatabase(fixture, named, { ca, servername: 'other.test' }),
      await tryDatabase(fixture, node, {}),
    ];
    const [mismatch, unknown] = ['does not match', 'self-signed'].map((text) =>
      expect.stringContaining(text),
    );
    expect(results).toEqual(['ok', 'ok', 'ok', mismatch, mismatch, unknown]);
  });

  it('names a wrong or missing password, shows no secret, and leaves no connection open', async () => {
    const relay = await startRelay(getService().node);
    const wrong = { ...relay.node, credentials: { user: 'datagate', password: 'wrong-secret' } };
    expect(await tryDatabase(fixture, wrong)).toMatch(
      /password authentication failed|password are incorrect/,
    );
    const output =
      (await createRestClient(fixture.red, 'tried').list()).text + inspect(fixture.red.caught, { depth: 20 });
    expect(output + fixture.red.log).not.toContain('wrong-secret');
    const missing: string[] = [];
    for (const user of ['', 'datagate'])
      missing.push(await tryDatabase(fixture, { ...relay.node, credentials: { user, password: '' } }));
    await fixture.red.deploy([]);
    await expect.poll(relay.connections).toBe(0);
    for (const message of missing) expect(message).toContain('requires a user and password');
  });

  it('serves every read of a burst', async () => {
    const api = await fixture.open(
      createTable('burst', 'id Integer'),
      createStoreNode('burst', 'burst', { operation: 'get' }),
    );
    await api.put(1, {});
    const { red } = fixture;
    red.caught.length = 0;
    await red.send('burst', ...range(10_000, () => ({ key: 1 })));
    await expect
      .poll(() => red.received('burst-out').length + red.caught.length, { timeout: 120_000 })
      .toBe(10_000);
    expect(red.caught[0]?.error.message).toBeUndefined();
  });

  it('replaces unresponsive connections, and closes all connections on close', async () => {
    const relay = await startRelay(getService().node);
    fixture.database = relay.node;
    const api = await fixture.open(
      createTable('silent', 'id Integer'),
      createStoreNode('silent', 'silent', { operation: 'get' }),
    );
    const { red } = fixture;
    relay.silence();
    await expect.poll(() => red.status('silent').fill, { timeout: 40_000 }).toBe('red');
    await expect.poll(() => red.status('silent').fill, { timeout: 40_000 }).toBe('green');
    expect((await api.put(1, {})).status).toBe(201);
    await red.deploy([]);
    await expect.poll(relay.connections).toBe(0);
  });

  return fixture;
}
