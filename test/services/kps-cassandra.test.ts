import { setTimeout as sleep } from 'node:timers/promises';
import { Client, types } from 'cassandra-driver';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { createCassandraDatabase } from '../../nodes/kps-store/storage/cassandra';
import { EntryTable } from '../../nodes/kps-store/storage/cassandra-entries';
import { Session } from '../../nodes/kps-store/storage/cassandra-session';
import { defineContractTests } from '../kps-store/contract';
import { range, createTable } from '../kps-store/support';
import { findFreePort } from '../support/ports';
import { startCassandra } from './support/cassandra';
import { defineNetworkTests } from './support/kps-network';
import { defineSharedDatabaseTests } from './support/kps-shared';
import { startRelay } from './support/relay';

let cassandra;
beforeAll(async () => (cassandra = await startCassandra()));
afterAll(() => cassandra?.stop());
afterEach(() => void vi.restoreAllMocks());

/** A store's storage, with connections of its own. */
async function openStorage(store, options = {}) {
  const { node } = cassandra;
  const storage = await createCassandraDatabase(
    { ...node, consistency: 'quorum', ...options },
    node.credentials,
  ).open(store);
  onTestFinished(() => storage.close());
  return storage;
}

async function readStoredText(store) {
  const rows = await cassandra.administer(
    `SELECT key, value, large FROM "Gate".datagate_kps_entries WHERE store = '${store}' AND bucket IN (${range(64, String).join()})`,
  );
  return rows.map(({ key, value, large }) => key.toString('latin1') + value + large).join();
}

describe('the contract', () => defineContractTests(() => cassandra.node, readStoredText));
describe('as a shared database', () => defineSharedDatabaseTests(() => cassandra));

describe('over the network', () => {
  const fixture = defineNetworkTests(() => cassandra);

  it('spreads a store evenly over partitions, and rejects an object over the mutation limit', async () => {
    const api = await fixture.open(createTable('spread', 'id Integer, text String'));
    await api.post(range(6400, (id) => ({ id })));
    const rows = await cassandra.administer(
      'SELECT store, count(*) FROM "Gate".datagate_kps_entries GROUP BY store, bucket',
    );
    const sizes = rows.filter(({ store }) => store === 'spread').map(({ count }) => Number(count));
    expect(sizes).toHaveLength(64);
    expect(Math.max(...sizes)).toBeLessThan(150);
    expect((await api.put(1, { text: 'x'.repeat(8_300_000) })).status).toBe(204);
    expect((await api.put(1, { text: 'x'.repeat(8_400_000) })).status).toBe(413);
  });

  it('serves a user who may only read and write the tables', async () => {
    await fixture.open(createTable('granted', 'id Integer'));
    await cassandra.administer(
      `CREATE ROLE clerk WITH PASSWORD = 'clerk' AND LOGIN = true`,
      'GRANT SELECT ON KEYSPACE "Gate" TO clerk',
      'GRANT MODIFY ON KEYSPACE "Gate" TO clerk',
    );
    fixture.database = { ...cassandra.node, credentials: { user: 'clerk', password: 'clerk' } };
    expect((await (await fixture.open(createTable('granted', 'id Integer'))).put(1, {})).status).toBe(201);
  });

  it('detects a stored commit whose response was lost', async () => {
    const relay = await startRelay(cassandra.node);
    fixture.database = relay.node;
    const api = await fixture.open(createTable('cut', 'id Integer'));
    relay.loseReplyTo('"revision":1,');
    const response = await api.post({});
    expect([response.status, response.json]).toEqual([201, { id: 1 }]);
    expect(await api.all()).toEqual([{ id: 1 }]);
  });

  it('keeps one connection to a node, after repeated disconnections', async () => {
    const relay = await startRelay(cassandra.node);
    fixture.database = relay.node;
    const api = await fixture.open(createTable('flaky', 'id Integer'));
    for (let id = 0; id < 4; id++) {
      relay.cut();
      await expect.poll(async () => (await api.put(id, {})).status).toBeLessThan(300);
    }
    // A leaked client would reconnect after a second.
    await sleep(1500);
    await expect.poll(relay.connections).toBe(1);
    await fixture.red.deploy([]);
    await expect.poll(relay.connections).toBe(0);
  });

  it('finds a cluster that comes back at another address of the URL', async () => {
    const [relay, port] = [await startRelay(cassandra.node), await findFreePort()];
    fixture.database = { ...relay.node, url: relay.node.url.replace('/Gate', `,127.0.0.1:${port}/Gate`) };
    const api = await fixture.open(createTable('moving', 'id Integer'));
    await api.put(1, {});
    relay.stop();
    await expect.poll(async () => (await api.get(1)).status).toBe(503);
    await startRelay(cassandra.node, '127.0.0.1', port);
    await expect.poll(async () => (await api.get(1)).status).toBe(200);
  });

  it('reaches the nodes that the URL omits on the port of its first host', async () => {
    const relay = await startRelay(cassandra.node);
    const peer = await startRelay(cassandra.node, '127.0.0.2', relay.port);
    await cassandra.administer(
      `INSERT INTO system.peers (peer, rpc_address, data_center, tokens) VALUES ('127.0.0.2', '127.0.0.2', 'elsewhere', {'0'})`,
    );
    onTestFinished(() => cassandra.administer(`DELETE FROM system.peers WHERE peer = '127.0.0.2'`));
    fixture.database = relay.node;
    await fixture.open(createTable('peers', 'id Integer'));
    expect(peer.connections()).toBe(1);
    await fixture.red.deploy([]);
  });
});

it.each([
  [{ consistency: 'quorum', localDataCenter: 'datacenter1' }, 'quorum'],
  [{ consistency: 'localQuorum', localDataCenter: 'datacenter1' }, 'localQuorum'],
  // Each request could otherwise ask the quorum of another data centre.
  [{ consistency: 'localQuorum' }, 'quorum'],
])('reads with %j at %s', async (options, level) => {
  const storage = await openStorage('levels', options);
  const execute = vi.spyOn(Client.prototype, 'execute');
  await storage.readMetadata();
  const { info } = await execute.mock.results[0].value;
  expect(info.achievedConsistency).toBe(types.consistencies[level]);
});

describe('a commit that is interrupted', () => {
  const openTwoWriters = async (store) => [await openStorage(store), await openStorage(store)];
  const addOne = async (metadata) => ({
    metadata: String(Number(metadata ?? 0) + 1),
    writes: new Map([['key', 'value']]),
  });

  it('counts once when its response is lost, though another writer has followed it', async () => {
    const [first, second] = await openTwoWriters('lost reply');
    const decide = vi.spyOn(Session.prototype, 'runConditional');
    decide.mockImplementationOnce(async function (this: Session, query, params) {
      await this.runConditional(query, params);
      await second.transact(addOne);
      throw new Error('timed out');
    });
    await first.transact(addOne);
    expect(await first.readMetadata()).toBe('2');
  });

  it('is completed by the next reader after the compare-and-swap', async () => {
    const [first, second] = await openTwoWriters('not applied');
    vi.spyOn(EntryTable.prototype, 'apply').mockRejectedValueOnce(new Error('gone'));
    await expect(first.transact(addOne)).rejects.toThrow('all of it or none');
    expect(await second.get(['key'])).toEqual([undefined]);
    expect(await second.readMetadata()).toBe('1');
    expect(await second.get(['key'])).toEqual(['value']);
  });

  it('is completed when its writes need several pages to read back', async () => {
    const [first, second] = await openTwoWriters('many parts');
    const writes = new Map<string, string>(range(20, (n) => [`key${n}`, `${n}ñ`.repeat(250_000)]));
    vi.spyOn(EntryTable.prototype, 'apply').mockRejectedValueOnce(new Error('gone'));
    await expect(first.transact(async () => ({ metadata: '1', writes }))).rejects.toThrow(
      'all of it or none',
    );
    await second.readMetadata();
    const values = await second.get([...writes.keys()]);
    expect([...writes.values()].filter((value, n) => value === values[n])).toHaveLength(20);
  });
});
