// Installs what is committed. Needs the npm registry and git.
import { execFile } from 'node:child_process';
import { lstatSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { DEMO, expectDemoToRun } from '../support/demo';
import { readExample } from '../support/examples';
import { createGatewayNodes } from '../support/gateway';
import { ROOT, createTempDirectory, startNodeRed } from '../support/node-red';

const run = async (cwd, command, ...args) =>
  (await promisify(execFile)(command, args, { cwd, maxBuffer: Infinity })).stdout;

let userDir;
let red;
beforeEach(() => {
  userDir = createTempDirectory();
  writeFileSync(join(userDir, 'package.json'), '{"name":"node-red-project","private":true}');
});
afterEach(async () => {
  await red?.stop();
  rmSync(userDir, { recursive: true });
});

const clone = createTempDirectory();
let tarball;
// Packing builds anew, which in this checkout would pull `dist` from under the other tests.
beforeAll(async () => {
  await run(ROOT, 'git', 'clone', '.', clone);
  symlinkSync(join(ROOT, 'node_modules'), join(clone, 'node_modules'), 'junction');
  await run(clone, 'npm', 'pack');
  tarball = join(
    clone,
    readdirSync(clone).find((name) => name.endsWith('.tgz'))!,
  );
});
afterAll(() => rmSync(clone, { recursive: true }));

const installTarball = () =>
  run(userDir, 'npm', 'install', '--omit=dev', '--engine-strict', '--ignore-scripts', tarball);

async function expectWorkingInstall() {
  expect(lstatSync(join(userDir, 'node_modules/@datagate/node-red-datagate')).isDirectory()).toBe(true);
  red = await startNodeRed({ userDir });
  await red.deploy(readExample(DEMO, red.url));
  await expectDemoToRun(red.url);
  expect(
    (await red.request('/icons/@datagate/node-red-datagate/kps-store.svg')).headers['content-type'],
  ).toContain('svg');
  expect((await red.request('/streamsx.inet.resources/')).status).toBe(200);
  expect(await run(userDir, 'npx', '--no', '--', 'datagate', '--url', red.url, 'list', 'streams')).toContain(
    'city',
  );
}

test('the tarball installs with strict engines and no scripts, and runs the demo', async () => {
  await installTarball();
  await expectWorkingInstall();
});

test('a git URL installs, and runs the demo', async () => {
  await run(userDir, 'npm', 'install', `git+${pathToFileURL(ROOT).href}`);
  await expectWorkingInstall();
});

test.each([
  ['@lmdb', 'store', '/api/kps/things', '/v3/namespaces/default/streams'],
  ['@duckdb', 'stream', '/v3/namespaces/default/streams', '/api/kps/things'],
])('without the binary of %s, its node says so and the others work', async (scope, node, broken, working) => {
  await installTarball();
  const directory = join(userDir, 'node_modules', scope);
  for (const name of readdirSync(directory).filter((entry) => entry.includes(process.platform)))
    rmSync(join(directory, name), { recursive: true });
  red = await startNodeRed({ userDir, flow: createGatewayNodes() });
  expect((await red.request(broken)).status).toBe(503);
  await expect
    .poll(() => red.status(node))
    .toMatchObject({ fill: 'red', text: expect.stringMatching(new RegExp(scope.slice(1), 'i')) });
  expect((await red.request(working)).status).toBe(200);
  expect((await red.request('/notify', { json: { id: 'a', type: 'T' } })).status).toBe(200);
  expect((await red.request('/live/ports/input/0/tuples')).status).toBe(200);
});
