import { execFileSync } from 'node:child_process';
import { hash, randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, expect, it, onTestFinished } from 'vitest';
import { pollErrorMessage, getStorePath, createNotesTable } from '../kps-store/file-support';
import { killUnderLoad } from '../kps-store/kill-under-load';
import {
  sendAndReceive,
  getIds,
  range,
  createRestClient,
  StoreFixture,
  createStoreNode,
  createTable,
} from '../kps-store/support';
import { createTempDirectory, startNodeRed } from '../support/node-red';

const started: any[] = [];
afterEach(async () => {
  for (const red of started.splice(0).toReversed()) await red.stop();
});

async function startFixture(options?) {
  started.push(await startNodeRed(options));
  return Object.assign(new StoreFixture(), { red: started.at(-1) });
}

it('loses nothing acknowledged, and leaves no partial batch, when Node-RED is killed', async () => {
  await killUnderLoad(await startFixture(), 2);
});

it('locks the directory against a second Node-RED until the first exits', async () => {
  const first = await startFixture({ flow: [createNotesTable('shared')] });
  await createRestClient(first.red, 'shared').ready();
  await createRestClient(first.red, 'shared').put(1, {});
  const second = await startFixture({ userDir: first.red.userDir, flow: [createNotesTable('shared')] });
  await pollErrorMessage(second.red, 'shared').toContain('another Node-RED is using this directory');
  await first.red.kill();
  await createRestClient(second.red, 'shared').ready();
  expect(getIds(await createRestClient(second.red, 'shared').all())).toEqual([1]);
});

it('fails a write on a full disk, and accepts later ones', async () => {
  const userDir = createTempDirectory();
  onTestFinished(() => rmSync(userDir, { recursive: true }));
  // A limit on the size of a file simulates a full disk.
  const limited = join(userDir, 'node');
  writeFileSync(limited, `#!/bin/sh\nulimit -f 4096\nexec "${process.execPath}" "$@"\n`, { mode: 0o755 });
  const fixture = await startFixture({ execPath: limited, userDir });
  const api = await fixture.open(createNotesTable('full'), createStoreNode('node', 'full'));
  await api.put(1, { text: 'kept' });
  for (let attempt = 0; attempt < 3; attempt++) {
    const rejected = await api.post(
      range(100, (n) => ({ id: n + 10, text: randomBytes(40_000).toString('hex') })),
    );
    expect([rejected.status, rejected.json.error.code]).toEqual([507, 'insufficient_storage']);
  }
  const many = await api.post(range(30_000, (n) => ({ id: n + 10, text: 'x'.repeat(300) })));
  expect([many.status, many.json.error.code]).toEqual([507, 'insufficient_storage']);
  await expect.poll(() => fixture.red.status('node').text).toContain('disk full');
  expect((await api.put(2, {})).status).toBe(201);
  expect(getIds(await api.all())).toEqual([1, 2]);
  await expect.poll(() => fixture.red.status('node').text).toBe('2 objects');
});

it('reports a read-only directory, modifies nothing, and opens the store once it is writable', async () => {
  const userDir = createTempDirectory();
  onTestFinished(() => rmSync(userDir, { recursive: true }));
  // Permissions simulate a read-only disk. They apply to root only without CAP_DAC_OVERRIDE.
  const bound = join(userDir, 'node');
  const launcher = process.getuid?.() === 0 ? 'setpriv --bounding-set -dac_override' : '';
  writeFileSync(bound, `#!/bin/sh\nexec ${launcher} "${process.execPath}" "$@"\n`, { mode: 0o755 });
  const fixture = await startFixture({ execPath: bound, userDir });
  const { red } = fixture;
  const api = await fixture.open(createNotesTable('kept'));
  await api.put(1, { text: 'kept' });
  await fixture.deploy();
  await red.kill('SIGTERM');
  const directory = dirname(getStorePath(red, 'kept'));
  const hashFiles = () =>
    readdirSync(directory).map((name) => [name, hash('sha1', readFileSync(join(directory, name)))]);
  const before = hashFiles();
  execFileSync('chmod', ['-R', 'a-w', directory]);

  await red.start();
  const other = { id: 'other', type: 'change', rules: [], wires: [['other-out']] };
  await fixture.deploy(
    createNotesTable('kept'),
    createNotesTable('fresh'),
    createStoreNode('node', 'kept'),
    other,
  );
  for (const name of ['kept', 'fresh'])
    await pollErrorMessage(red, name).toMatch(/^Cannot open .*kps.*: .*permission denied/i);
  expect((await api.put(2, {})).status).toBe(503);
  expect((await sendAndReceive(red, 'node', { payload: { id: 2 } })).error.message).toMatch(
    /permission denied/i,
  );
  await expect.poll(() => red.status('node').fill).toBe('red');
  expect((await sendAndReceive(red, 'other', { payload: 1 })).payload).toBe(1);
  expect(hashFiles()).toEqual(before);

  execFileSync('chmod', ['-R', 'u+w', directory]);
  await api.ready();
  expect(await api.all()).toEqual([{ id: 1, text: 'kept' }]);
});

it('responds during a large batch, which becomes visible atomically', async () => {
  const fixture = await startFixture();
  const api = await fixture.open(createTable('bulk', 'id Integer, v Integer indexed'));
  const rows = 40_000;
  await api.putAll([0, rows - 1].map((id) => ({ id, v: 0 })));
  let response;
  void api.putAll(range(rows, (id) => ({ id, v: 1 }))).then((result) => (response = result));
  const seen = new Set();
  for (let ended = false; !ended;) {
    ended = response !== undefined;
    const [first, last] = [await api.get(0), await api.get(rows - 1)];
    seen.add(`${first.json.v} ${last.json.v}`);
  }
  expect(response.status).toBe(200);
  expect([seen.has('1 0'), [...seen].at(-1)]).toEqual([false, '1 1']);
  expect((await api.put(0, { v: 2 })).status).toBe(204);
  await fixture.red.kill();
  await fixture.red.start();
  await api.ready();
  expect(await api.all('v=1&limit=10000')).toHaveLength(rows - 1);
});

it("sends a large batch's changes without blocking the event loop, and loses none to a deploy meanwhile", async () => {
  const fixture = await startFixture();
  const nodes = [
    createTable('seen', 'id Integer'),
    createStoreNode('watch', 'seen', { operation: 'watch', wires: [['copy']] }),
    createTable('copied', 'id Integer'),
    createStoreNode('copy', 'copied', { wires: [] }),
  ];
  const api = await fixture.open(...nodes);
  const rows = 30_000;
  await fixture.red.evaluate(({ RED }) => {
    const node = RED.nodes.getNode('watch');
    const send = node.send.bind(node);
    let sent = 0;
    globalThis.inFirstTurn = new Promise((resolve) => {
      node.send = (msg) => {
        if (sent++ === 0) setImmediate(() => resolve(sent));
        send(msg);
      };
    });
  });
  const stored = api.putAll(range(rows, (id) => ({ id })));
  expect(await fixture.red.evaluate(() => globalThis.inFirstTurn)).toBeLessThan(rows);
  await fixture.deploy(...nodes);
  expect((await stored).status).toBe(200);
  await expect.poll(() => createRestClient(fixture.red, 'copied').all('limit=10000')).toHaveLength(rows);
});

it('lets the process exit in the middle of a large commit, and keeps all of it or none', async () => {
  const fixture = await startFixture();
  const api = await fixture.open(createTable('exit', 'id Integer, v Integer indexed'));
  await fixture.red.evaluate(({ require }) => {
    const { prototype } = require('node:worker_threads').Worker;
    const post = prototype.postMessage;
    prototype.postMessage = function (run) {
      post.call(this, run);
      if (run === null) setTimeout(() => process.exit(3), 100);
    };
  });
  await api.post(range(40_000, (id) => ({ id, v: 1 }))).catch(() => undefined);
  await expect.poll(() => fixture.red.process.exitCode).toBe(3);
  await fixture.red.start();
  await api.ready();
  expect([0, 40_000]).toContain((await api.all('v=1&limit=10000')).length);
});

it('reports a directory that cannot be created, and a missing LMDB binary', async () => {
  const blocked = await startFixture();
  writeFileSync(join(blocked.red.userDir, 'datagate'), '');
  await blocked.deploy(createNotesTable('any'));
  await pollErrorMessage(blocked.red, 'any').toMatch(/Cannot open .*ENOTDIR/);

  const hook = join(blocked.red.userDir, 'no-binary.js');
  writeFileSync(hook, `require.extensions['.node'] = () => { throw new Error('no native build'); };`);
  const { red } = await startFixture({ execArgv: ['--require', hook], flow: [createNotesTable('any')] });
  await pollErrorMessage(red, 'any').toContain('LMDB does not load here');
  expect((await red.request('/api/kps')).status).toBe(200);
});

it('deletes nothing if Node-RED is killed during a mirror run', async () => {
  const fixture = await startFixture();
  const { red } = fixture;
  const api = await fixture.open(
    createTable('mirrored', 'id Integer'),
    createStoreNode('mirror', 'mirrored', { operation: 'mirror' }),
  );
  await api.post([{ id: 1 }, { id: 2 }]);
  await sendAndReceive(red, 'mirror', { payload: { id: 3 } });
  await red.kill();
  await red.start();
  await api.ready();
  expect(getIds(await api.all())).toEqual([1, 2, 3]);
});

it('finishes erasing plaintext after a kill while encryption is turned on', async () => {
  const fixture = await startFixture();
  const { red } = fixture;
  const api = await fixture.open(createTable('erased', 'id Integer, pin String'));
  await api.post(range(30_000, (id) => ({ id, pin: `secret-${id}` })));
  await fixture.deploy(
    createTable('erased', 'id Integer, pin String encrypted', { credentials: { encryptionKey: 'key' } }),
  );
  const tempPath = join(dirname(getStorePath(red, 'erased')), '.erased.mdb.tmp');
  await expect.poll(() => existsSync(tempPath), { interval: 1, timeout: 120_000 }).toBe(true);
  await red.kill();
  await red.start();
  await api.ready();
  expect((await api.get(29_999)).json.pin).toBe('secret-29999');
  expect((await fixture.readStoredText('erased')).includes('secret-')).toBe(false);
});

it('opens 200 tables with a few child processes', async () => {
  const fixture = await startFixture();
  await fixture.red.evaluate(({ require }) => {
    globalThis.childCount = 0;
    require('node:diagnostics_channel').subscribe('child_process', () => globalThis.childCount++);
  });
  const aliases = range(
    200,
    (index) => `t_${String.fromCharCode(97 + (index % 26), 97 + Math.floor(index / 26))}`,
  );
  await fixture.deploy(...aliases.map((alias) => createTable(alias, 'id Integer')));
  for (const alias of aliases) await createRestClient(fixture.red, alias).ready();
  const childCount = await fixture.red.evaluate(() => globalThis.childCount);
  expect(childCount).toBeGreaterThan(0);
  expect(childCount).toBeLessThan(20);
});
