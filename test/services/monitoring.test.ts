import { execFileSync, execSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { DEMO, expectDemoToRun } from '../support/demo';
import { runDocCommands } from '../support/docs';
import { readExample } from '../support/examples';
import { createTempDirectory, ROOT, startNodeRed } from '../support/node-red';

/** Extracts promtool from Debian's package. Installing the package would start a Prometheus server. */
function getPromtoolPath() {
  const directory = join(ROOT, '.cache/prometheus');
  const path = join(directory, 'promtool');
  if (existsSync(path)) return path;
  mkdirSync(directory, { recursive: true });
  const options = { cwd: directory, stdio: 'pipe' } as const;
  if (spawnSync('apt-get', ['download', 'prometheus'], options).status !== 0)
    execSync(
      `${process.getuid?.() === 0 ? '' : 'sudo -n '}apt-get update && apt-get download prometheus`,
      options,
    );
  execSync(
    'dpkg-deb --fsys-tarfile prometheus_*.deb | tar x ./usr/bin/promtool && rm prometheus_*.deb',
    options,
  );
  renameSync(join(directory, 'usr/bin/promtool'), path);
  return path;
}

test("promtool accepts the demo's metrics, and the manual's commands run", async () => {
  const red = await startNodeRed();
  onTestFinished(() => red.stop());
  const escapedNode = { id: 'escaped', type: 'ngsi-listen', name: 'a "b" \\ c\nd', path: 'escaped' };
  await red.deploy([...readExample(DEMO, red.url), escapedNode]);
  await expectDemoToRun(red.url);
  await red.request('/escaped', { json: {} });

  const { text, headers } = await red.request('/api/datagate/metrics');
  expect(headers['content-type']).toContain('text/plain; version=0.0.4');
  const checkMetrics = (input) =>
    execFileSync(getPromtoolPath(), ['check', 'metrics'], { input, stdio: 'pipe' });
  expect(String(checkMetrics(text))).toBe('');
  expect(() => checkMetrics(text.replaceAll('stored_total', 'stored'))).toThrow(/_total/);
  for (const name of ['records_rejected_total', 'commit_duration_seconds_bucket', 'disk_bytes'])
    expect(text).toMatch(new RegExp(`^datagate_${name}\\{`, 'm'));

  const [output] = await runDocCommands('docs/operations.md', red);
  expect(output).toMatch(/^\{"status":"ok".*datagate_records_stored_total\{/s);
});

test('health fails while the disk is full, until a write succeeds', async () => {
  const userDir = createTempDirectory();
  // A limit on the size of a file simulates a full disk.
  const execPath = join(userDir, 'node');
  writeFileSync(execPath, `#!/bin/sh\nulimit -f 4096\nexec "${process.execPath}" "$@"\n`, { mode: 0o755 });
  const red = await startNodeRed({ execPath, userDir });
  onTestFinished(() => red.stop().then(() => rmSync(userDir, { recursive: true })));
  await red.deploy([
    { id: 'table', type: 'kps-table', name: 'notes', properties: [{ name: 'id' }, { name: 'text' }] },
  ]);

  const json = Array.from({ length: 100 }, () => ({ text: randomBytes(40_000).toString('hex') }));
  expect((await red.request('/api/kps/notes', { json })).status).toBe(507);
  expect(await red.request('/api/datagate/health')).toMatchObject({
    status: 503,
    json: { causes: [expect.stringMatching(/^kps-table "notes": .*disk full/)] },
  });
  expect((await red.request('/api/kps/notes', { json: { text: 'small' } })).status).toBe(201);
  await expect.poll(async () => (await red.request('/api/datagate/health')).status).toBe(200);
});
