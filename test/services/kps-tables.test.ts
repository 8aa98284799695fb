import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { runCli } from '../support/cli';
import { startNodeRed } from '../support/node-red';
import { range, createRestClient, StoreFixture, createStoreNode, createTable } from '../kps-store/support';

const fixture = new StoreFixture();
let red;
beforeAll(async () => (red = fixture.red = await startNodeRed()));
afterAll(() => red?.stop());

const staff = createTable(
  'HR Staff',
  'id String, mail String, age Byte, town String indexed, pay Map<String,Long>',
  { aliases: 'staff', readKey: 'mail' },
);

it('describes only the stores that the caller may read', async () => {
  await fixture.open(
    staff,
    createTable('secret', 'id Long', { access: 'token', credentials: { readToken: 'reader' } }),
  );
  const { json } = await red.request('/api/kps');
  expect(json.aliases).toEqual([{ alias: 'staff', identity: 'HR Staff' }]);
  expect(json.types[0].properties).toMatchObject({
    age: 'java.lang.Byte',
    pay: 'java.util.Map<java.lang.String,java.lang.Long>',
  });
  expect(json.stores).toMatchObject([
    {
      typeId: 'HR Staff',
      implId: 'file',
      config: { key: 'id', readKey: ['mail'], indexes: ['mail', 'town'], processor0: { keyField: 'id' } },
    },
  ]);
  expect((await red.request('/api/kps/openapi.json')).text).not.toContain('secret');
  const headers = { authorization: 'Bearer reader' };
  expect((await red.request('/api/kps/', { headers })).json.stores).toHaveLength(2);
  expect((await createRestClient(red, 'secret').get(1)).status).toBe(401);
  expect((await createRestClient(red, 'secret').put(1, {}, headers)).status).toBe(403);
  expect((await createRestClient(red, 'secret').call('/backup/objects', { headers })).status).toBe(403);
});

it('loses no accepted write during repeated deploys', async () => {
  const nodes = [createTable('busy', 'id Integer'), createStoreNode('busy', 'busy')] as const;
  const api = await fixture.open(...nodes);
  let [written, running] = [0, true];
  const writers = range(4, async () => {
    while (running) expect((await api.put(written++, {})).status).toBe(201);
  });
  for (let round = 1; round <= 5; round++) {
    await red.send('busy', ...range(500, (n) => ({ payload: { id: -round * 1000 - n } })));
    await fixture.deploy(...nodes);
  }
  running = false;
  await Promise.all(writers);
  expect(await api.all('limit=10000')).toHaveLength(written + 2500);
});

describe('datagate kps', () => {
  const runKps = (...args) => runCli(['--url', red.url, 'kps', ...args], { cwd: red.userDir });

  it('backs up, clears and restores every store exactly', async () => {
    const api = await fixture.open(
      createTable('saved', 'id Long, text String, price Decimal, deep Json'),
      staff,
    );
    const deep = '['.repeat(63) + ']'.repeat(63);
    await api.post(range(4500, (id) => ({ id, text: `é\u2028\n${id}` })));
    await api.put('9007199254740993', `{"price":1.50,"deep":${deep}}`);
    const before = (await api.list('limit=10000')).text;

    expect((await runKps('backup', '--all', 'all')).stdout).toContain('Wrote 4501 objects of saved');
    expect((await runKps('restore', 'saved', 'all/saved.jsonl')).stderr).toContain('has 4501 objects');
    for (const alias of ['saved', 'staff']) expect((await runKps('clear', alias)).code).toBe(0);
    expect(await runKps('restore', '--all', 'all')).toMatchObject({ code: 0, stderr: '' });
    expect((await api.list('limit=10000')).text).toBe(before);
    expect((await runKps('restore', 'saved', 'all/saved.jsonl', '--merge')).code).toBe(0);
  });

  it('keeps hidden values in a backup, which return with their property', async () => {
    const full = createTable('trimmed', 'id Integer, name String, price Decimal');
    const text = '[{"id":1,"name":"a","price":1.50},{"id":2,"name":"b"}]';
    await (await fixture.open(full)).post(text);
    const api = await fixture.open(createTable('trimmed', 'id Integer, name String'));
    expect((await runKps('backup', 'trimmed')).code).toBe(0);
    await api.call('?all=true', { method: 'DELETE' });
    expect(await runKps('restore', 'trimmed')).toMatchObject({ code: 0, stderr: '' });
    expect((await api.get(1)).json).toEqual({ id: 1, name: 'a' });
    await fixture.open(full);
    expect((await api.list()).text).toBe(text);

    await api.call('?all=true', { method: 'DELETE' });
    expect((await runKps('restore', 'trimmed')).code).toBe(0);
    expect((await api.list()).text).toBe(text);
  });

  it('prints and purges hidden values', async () => {
    await (
      await fixture.open(createTable('purged', 'id Integer, price Decimal'))
    ).post('[{"price":1.50},{}]');
    const api = await fixture.open(createTable('purged', 'id Integer'));
    expect((await runKps('hidden', 'purged')).stdout).toBe('{"id":1,"price":1.50}\n');
    expect((await runKps('purge', 'purged')).stdout).toContain('Purged from purged: price.');
    expect((await api.call('/hidden/values')).json).toEqual([]);
    expect(await fixture.readStoredText('purged')).not.toContain('1.50');
  });

  it.each([
    ['clear', '..'],
    ['backup', 'a/b'],
    ['restore', ''],
  ])('rejects %s with the alias "%s" before any request', async (command, alias) => {
    expect(await runKps(command, alias)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Invalid alias'),
    });
  });

  it('rejects a damaged backup before it writes anything', async () => {
    const api = await fixture.open(createTable('small', 'id Integer'));
    await api.post([{}, {}, {}]);
    await runKps('backup', 'small');
    await api.call('?all=true', { method: 'DELETE' });
    const path = join(red.userDir, 'small.jsonl');
    const complete = readFileSync(path, 'utf8');
    const damaged = [
      [complete.slice(0, -15), 'truncated'],
      [complete.replace('{"id":2}\n', ''), 'damaged'],
      [complete.replace('"format":1', '"format":99'), 'newer version'],
      ['id\n1\n', 'not a backup'],
      [complete.replace('"format":1', '"format":"1"'), 'property "format" must be integer'],
    ];
    for (const [text, expectedMessage] of damaged) {
      writeFileSync(path, text);
      expect(await runKps('restore', 'small')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(expectedMessage),
      });
    }
    expect(await api.all()).toEqual([]);
    expect((await runKps('backup', 'nobody')).stderr).toContain('No store has the alias "nobody"');
  });
});
