import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { runCli } from '../../support/cli';
import { createRestClient, createStoreNode, createTable, getIds, sendAndReceive } from '../support';

const PROPERTIES = 'id Long, pin String encrypted, pay Decimal encrypted';
const OBJECTS = '[{"id":1,"pin":"secret-$&-1","pay":1234.50},{"id":9007199254740993,"pin":"secret-2"}]';

const createSecretTable = (name, credentials, properties = PROPERTIES) =>
  createTable(name, properties, {
    credentials: { encryptionKey: '', previousEncryptionKey: '', ...credentials },
  });

export function defineEncryptionTests(fixture) {
  it('returns plaintext to readers, and stores none once encryption is turned on', async () => {
    const { red } = fixture;
    const api = await fixture.open(createTable('vault', 'id Long, pin String indexed, pay Decimal'));
    await api.post(OBJECTS);
    await api.put(3, { pin: 'secret-deleted' });
    await api.delete(3);
    expect(await fixture.readStoredText('vault')).toContain('secret-');

    await fixture.open(
      createSecretTable('vault', { encryptionKey: 'correct horse' }),
      createStoreNode('vault', 'vault', { operation: 'watch' }),
      createStoreNode('pin', 'vault', { operation: 'select', template: '${kps.vault[1].pin}' }),
    );
    expect((await api.list()).text).toBe(OBJECTS);
    expect(getIds(await api.all('pay[gt]=1000&filter=SECRET'))).toEqual([1]);
    expect((await api.list('sort=pin')).json.error.message).toContain('encrypted');
    expect((await sendAndReceive(red, 'pin', {})).payload).toBe('secret-$&-1');
    await api.put(4, { pin: 'secret-4' });
    await api.put(4, { pin: 'secret-4' });
    await api.delete(4);
    await expect
      .poll(() => red.received('vault-out').map(({ event, payload }) => `${event} ${payload.pin}`))
      .toEqual(['create secret-4', 'delete secret-4']);
    expect(await fixture.readStoredText('vault')).not.toMatch(/secret-|1234\.50/);
  });

  it('rejects a wrong or missing key without changing anything, and changes the key', async () => {
    const api = await fixture.open(createSecretTable('locked_out', { encryptionKey: 'first' }));
    await api.post(OBJECTS);
    const rejectedTables = [
      [createSecretTable('locked_out', { encryptionKey: 'second' }), 'is not the key'],
      [createSecretTable('locked_out', {}), 'is missing'],
      [createSecretTable('locked_out', {}, 'id Long, pin String'), 'is missing'],
    ];
    for (const [table, expectedMessage] of rejectedTables) {
      await fixture.deploy(table);
      for (const response of [
        await api.get(1),
        await api.put(5, {}),
        await api.call('?all=true', { method: 'DELETE' }),
      ])
        expect(response.json.error).toEqual({
          code: 'invalid_encryption_key',
          message: expect.stringContaining(expectedMessage),
        });
    }
    await fixture.open(
      createSecretTable('locked_out', { encryptionKey: 'second', previousEncryptionKey: 'first' }),
    );
    await fixture.open(createSecretTable('locked_out', { encryptionKey: 'second' }));
    expect((await api.list()).text).toBe(OBJECTS);
  });

  it('keeps values encrypted while they are hidden or renamed, and out of error messages', async () => {
    const credentials = { encryptionKey: 'key' };
    const api = await fixture.open(createSecretTable('moving_secrets', credentials));
    await api.post(OBJECTS);
    const narrowed = createSecretTable('moving_secrets', credentials, 'id Long, pin Integer encrypted');
    expect((await api.call('/type/preview', { json: narrowed })).json.error).toMatch(/^(?!.*secret-).*"pin"/);
    await fixture.open(createSecretTable('moving_secrets', {}, 'id Long'));
    expect((await api.call('/hidden/values')).text).not.toContain('secret-');
    await fixture.open(
      createSecretTable('moving_secrets', credentials, 'id String, code String encrypted from:pin'),
    );
    expect(await fixture.readStoredText('moving_secrets')).not.toMatch(/secret-|1234\.50/);
    await fixture.open(
      createSecretTable('moving_secrets', credentials, 'id Long, pin String from:code, pay Decimal'),
    );
    expect((await api.list()).text).toBe(OBJECTS);
  });

  it('backs up ciphertext, which restores only with the key and into its own object', async () => {
    const { red } = fixture;
    const api = await fixture.open(
      createSecretTable('origin_vault', { encryptionKey: 'key' }),
      createSecretTable('same_key', { encryptionKey: 'key' }),
      createSecretTable('other_key', { encryptionKey: 'other' }),
    );
    await api.post(OBJECTS);
    const runKps = (...args) => runCli(['--url', red.url, 'kps', ...args], { cwd: red.userDir });
    await runKps('backup', 'origin_vault', 'vault.jsonl');
    const backup = readFileSync(join(red.userDir, 'vault.jsonl'), 'utf8');
    expect(backup).not.toMatch(/secret-|1234\.50/);
    writeFileSync(join(red.userDir, 'moved.jsonl'), backup.replace('{"id":1,', '{"id":2,'));
    expect((await runKps('restore', 'same_key', 'moved.jsonl')).stderr).toContain(
      'belongs to another object',
    );
    expect((await runKps('restore', 'other_key', 'vault.jsonl')).stderr).toContain(
      '"encryptionKey" is not the key',
    );
    expect((await runKps('restore', 'same_key', 'vault.jsonl')).code).toBe(0);
    expect((await createRestClient(red, 'same_key').list()).text).toBe(OBJECTS);
  });
}
