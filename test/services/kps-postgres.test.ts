import { copyFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { defineContractTests } from '../kps-store/contract';
import { getIds, range, createRestClient, createTable } from '../kps-store/support';
import { defineNetworkTests, tryDatabase } from './support/kps-network';
import { defineSharedDatabaseTests } from './support/kps-shared';
import { startPostgres } from './support/postgres';
import { startRelay } from './support/relay';

const WAITING = `SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'`;

let postgres;
beforeAll(async () => (postgres = await startPostgres()));
afterAll(() => postgres?.stop());

/** Opens a separate session. The returned function runs a statement and returns its rows. */
async function connectAsAdministrator() {
  const { url, credentials } = postgres.node;
  const client = new Client(`${url}?${new URLSearchParams(credentials)}`);
  await client.connect();
  onTestFinished(() => client.end());
  return async (text) => (await client.query(text)).rows;
}

async function readStoredText(store) {
  const query = await connectAsAdministrator();
  const rows = await query(`SELECT key, value FROM datagate_kps_entries WHERE store = '${store}'`);
  return rows.map(({ key, value }) => key.toString('latin1') + value).join();
}

describe('the contract', () => defineContractTests(() => postgres.node, readStoredText));
describe('as a shared database', () => defineSharedDatabaseTests(() => postgres));

describe('over the network', () => {
  const fixture = defineNetworkTests(() => postgres);
  const withSettings = (query) => ({
    ...postgres.node,
    url: `${postgres.node.url.replace('127.0.0.1', 'localhost')}?${query}`,
  });

  it('serves a user who may only read and write the tables', async () => {
    await fixture.open(createTable('granted', 'id Integer'));
    await (
      await connectAsAdministrator()
    )(`CREATE ROLE clerk LOGIN PASSWORD 'clerk';
      GRANT SELECT, INSERT, UPDATE, DELETE ON datagate_kps_stores, datagate_kps_entries TO clerk`);
    fixture.database = { ...postgres.node, credentials: { user: 'clerk', password: 'clerk' } };
    expect((await (await fixture.open(createTable('granted', 'id Integer'))).put(1, {})).status).toBe(201);
  });

  it('reports an unknown outcome only if the connection closed during the commit', async () => {
    const relay = await startRelay(postgres.node);
    fixture.database = relay.node;
    const api = await fixture.open(createTable('cut', 'id Integer'));
    relay.loseReplyTo('WITH deleted');
    expect((await api.post([{ id: 1 }, { id: 2 }])).json.error.message).toContain('is not available');
    relay.loseReplyTo('; COMMIT');
    expect((await api.post([{ id: 3 }, { id: 4 }])).json.error.message).toContain('all of it or none');
    expect((await api.put(5, {})).status).toBe(201);
    expect(getIds(await api.all())).toEqual([3, 4, 5]);
  });

  it('serves reads while the writers of many stores wait for their locks', async () => {
    const names = 'abcdefghijkl'.split('').map((letter) => `busy_${letter}`);
    const api = await fixture.open(
      createTable('idle', 'id Integer'),
      ...names.map((name) => createTable(name, 'id Integer')),
    );
    for (const name of names) await createRestClient(fixture.red, name).ready();
    const [sql, watch] = [await connectAsAdministrator(), await connectAsAdministrator()];
    await sql(`BEGIN; SELECT FROM datagate_kps_stores WHERE store LIKE 'busy%' FOR UPDATE`);
    const writes = Promise.all(names.map((name) => createRestClient(fixture.red, name).put(1, {})));
    await expect.poll(async () => (await watch(WAITING)).length).toBeGreaterThanOrEqual(5);
    // Longer than a connection may take to open.
    await sql('SELECT pg_sleep(4.5)');
    expect((await api.list()).status).toBe(200);
    await sql('COMMIT');
    expect((await writes).map(({ status }) => status)).toEqual(names.map(() => 201));
  });

  it('leaks no server session when reads of a locked table time out', async () => {
    const api = await fixture.open(createTable('locked', 'id Integer'));
    const [sql, watch] = [await connectAsAdministrator(), await connectAsAdministrator()];
    await sql('BEGIN; LOCK datagate_kps_entries');
    const responses = await Promise.all(range(200, (n) => (n % 2 ? api.get(n) : api.list())));
    await expect.poll(() => watch(WAITING)).toEqual([]);
    expect(new Set(responses.map(({ json }) => json.error.message))).toEqual(
      new Set([expect.stringContaining('lock timeout')]),
    );
  });

  it('uses TLS with sslmode=prefer if the server has it, and plaintext if it has none', async () => {
    const query = await connectAsAdministrator();
    const listTlsStates = () =>
      query(
        `SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'datagate'`,
      );
    const setTls = async (value) => {
      await query(`ALTER SYSTEM SET ssl = ${value}`);
      await query('SELECT pg_reload_conf()');
      await expect.poll(() => query('SHOW ssl')).toEqual([{ ssl: value }]);
    };
    expect(await tryDatabase(fixture, withSettings('sslmode=prefer'))).toBe('ok');
    await expect.poll(listTlsStates).toEqual([{ ssl: true }]);
    await setTls('off');
    try {
      expect(await tryDatabase(fixture, withSettings('sslmode=require'))).toContain('does not support SSL');
      expect(await tryDatabase(fixture, withSettings('sslmode=prefer'))).toBe('ok');
      await expect.poll(listTlsStates).toEqual([{ ssl: false }]);
    } finally {
      await setTls('on');
    }
  });

  it('reads the certificate files that the URL names once', async () => {
    const copy = join(fixture.red.userDir, 'root.crt');
    fixture.database = withSettings(`sslmode=verify-full&sslrootcert=${copy}`);
    expect(await tryDatabase(fixture, fixture.database)).toMatch(/PostgreSQL at .*ENOENT/);
    copyFileSync(postgres.certificate, copy);
    const api = await fixture.open(createTable('files', 'id Integer'));
    rmSync(copy);
    const responses = await Promise.all(range(50, () => api.list()));
    expect(new Set(responses.map(({ status }) => status))).toEqual(new Set([200]));
  });

  it.each([
    ['ssl=false', 'ok'],
    ['ssl=true', 'self-signed'],
    ['ssl=require', 'sslmode'],
    ['sslmode=require', 'self-signed'],
    ['sslmode=no-verify', 'ok'],
    ['sslmode=prefer', 'ok'],
    ['port=none', 'Port should be'],
  ])('connects with %s, with the result "%s"', async (query, result) => {
    expect(await tryDatabase(fixture, withSettings(query))).toContain(result);
  });
});
