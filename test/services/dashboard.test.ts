// Needs the npm registry and Chromium.
import { execFile } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { launchBrowser } from '../support/browser';
import { createTempDirectory, startNodeRed } from '../support/node-red';

test("Node-RED Dashboard, whose socket.io also takes over the server's requests, works beside the package", async () => {
  const userDir = createTempDirectory();
  onTestFinished(() => rmSync(userDir, { recursive: true }));
  writeFileSync(join(userDir, 'package.json'), '{"name":"node-red-project","private":true}');
  await promisify(execFile)('npm', ['install', '--ignore-scripts', '@flowfuse/node-red-dashboard@1.31.0'], {
    cwd: userDir,
  });
  const flow = [
    { id: 'base', type: 'ui-base', name: 'Board', path: '/dashboard' },
    {
      id: 'theme',
      type: 'ui-theme',
      name: 'Plain',
      colors: {
        surface: '#ffffff',
        primary: '#0094ce',
        bgPage: '#eeeeee',
        groupBg: '#ffffff',
        groupOutline: '#cccccc',
      },
    },
    {
      id: 'page',
      type: 'ui-page',
      name: 'Rooms',
      ui: 'base',
      path: '/rooms',
      layout: 'grid',
      theme: 'theme',
    },
    { id: 'group', type: 'ui-group', name: 'Latest', page: 'page', width: 6, height: 1 },
    { id: 'text', type: 'ui-text', group: 'group', label: 'Entity', layout: 'row-spread' },
    {
      id: 'pick',
      type: 'change',
      rules: [{ t: 'set', p: 'payload', pt: 'msg', to: 'topic', tot: 'msg' }],
      wires: [['text']],
    },
    { id: 'listen', type: 'ngsi-listen', wires: [['pick', 'window']] },
    { id: 'window', type: 'http-tuple-view' },
  ];
  const red = await startNodeRed({ userDir, flow });
  onTestFinished(() => red.stop());
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();

  for (const id of ['BeforeDeploy', 'AfterDeploy']) {
    await page.goto(`${red.url}/dashboard/rooms`);
    await page.getByText('Entity').waitFor();
    expect((await red.request('/contentListener', { json: { id, type: 'Room' } })).status).toBe(200);
    await page.getByText(id).waitFor();
    expect((await red.request('/view/ports/input/0/tuples')).json).toEqual([{ id, type: 'Room' }]);
    await red.deploy(flow);
  }
});
