import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { launchBrowser, openEditor } from '../support/browser';
import { ROOT, startNodeRed } from '../support/node-red';

const createDisabledNode = (id, type, options) => ({ id, type, d: true, ...options });
const flow = [
  createDisabledNode('table', 'kps-table', {
    name: 'people',
    properties: [{ name: 'id' }, { name: '1st' }, { name: 'mail' }],
  }),
  createDisabledNode('store', 'kps-store', {}),
  createDisabledNode('json', 'http-source', {
    url: '${API}',
    retries: '3',
    params: '{"__proto__":"a"}',
    paging: '{"type":"cursor","cursorPath":"$.next"}',
  }),
  createDisabledNode('view', 'http-tuple-view', { emit: true, wires: [['store']] }),
  createDisabledNode('listen', 'ngsi-listen', {}),
  { id: 'own', type: 'datagate-listener', port: 0 },
];
const settings = { httpNodeRoot: '/data', httpNodeAuth: { user: 'ann', pass: hashSync('secret', 4) } };

let red, browser, editor;
beforeAll(async () => {
  [red, browser] = await Promise.all([startNodeRed({ flow, settings }), launchBrowser()]);
  editor = await openEditor(browser, red);
});
afterAll(() => Promise.all([browser?.close(), red?.stop()]));
afterEach(() => expect(editor.errors).toEqual([]));

test('marks an invalid list item, and removes it even if Done follows at once', async () => {
  await editor.open('table');
  const second = editor.dialog.locator('[data-option=properties] li').nth(1);
  expect(await second.locator('.datagate-problem:not(:empty)').textContent()).toContain(
    '"1st" is not a property name',
  );
  await second.locator('.red-ui-editableList-item-remove').click();
  await editor.done();
  expect(await editor.node('table')).toMatchObject({
    valid: true,
    properties: [{ name: 'id' }, { name: 'mail' }],
  });
});

test('a rule about a config node marks its picker, and the node', async () => {
  expect(await editor.node('store')).toMatchObject({ valid: false });
  await editor.open('store');
  expect(await editor.dialog.locator('[data-option=table] .datagate-problem').textContent()).toContain(
    'needs a table',
  );
  await editor.field('table').selectOption('table');
  await editor.done();
  expect(await editor.node('store')).toMatchObject({ valid: true, table: 'table' });
});

test('takes options written as JSON text, as text for a number, or as an environment variable', async () => {
  await editor.open('json');
  expect(await editor.problems()).toEqual([]);
  expect(await editor.field('paging.cursorPath').inputValue()).toBe('$.next');
  await editor.field('params').nth(1).fill('b');
  await editor.done();
  const params = await editor.page.evaluate(() =>
    JSON.stringify((globalThis as any).RED.nodes.node('json').params),
  );
  expect(params).toBe('{"__proto__":"b"}');
  expect(await editor.node('json')).toMatchObject({ valid: true, url: '${API}', retries: '3' });
});

test('disabling an output removes its wire, and Undo restores both', async () => {
  expect(await editor.node('view')).toMatchObject({ wires: [['store']] });
  await editor.open('view');
  await editor.field('emit').uncheck();
  await editor.done();
  expect(await editor.node('view')).toMatchObject({ emit: false, wires: [] });
  await editor.page.evaluate(() => (globalThis as any).RED.actions.invoke('core:undo'));
  expect(await editor.node('view')).toMatchObject({ emit: true, wires: [['store']] });
});

test('the URL and the curl command follow the path, the access and the server', async () => {
  const getCopyText = (part) => editor.dialog.locator(`[data-copy=${part}] code`).textContent();
  await editor.open('listen');
  await editor.unfold();
  await editor.field('path').fill('city/air');
  await editor.field('access').selectOption('token');
  await expect
    .poll(() => getCopyText('curl'))
    .toContain(`curl ${red.url}/data/city/air -u "$LOGIN" -H "X-Auth-Token: $TOKEN" -H`);
  await editor.field('listener').selectOption('own');
  await expect.poll(() => red.status('own').text).toMatch(/^http:/);
  expect(await getCopyText('url')).toBe(`${red.status('own').text}/city/air`);
  expect(await getCopyText('curl')).toContain('/city/air -H "Authorization: Bearer $TOKEN" -H');
  await editor.cancel();
});

test('an error names other options by their labels', async () => {
  await editor.open('view');
  await editor.unfold();
  await editor.field('contextResourceBase').fill('pages');
  await editor.field('ports.window').first().fill('sliding, count(1), partitioned');
  expect(await editor.problems()).toEqual([
    'Port 0: The window is partitioned; name its key in "Partition by" or "Partition key".',
    '"Folder" needs a context to be served under.',
  ]);
  await editor.cancel();
});

test('each new node gets a name that no other has', async () => {
  const names = await editor.page.evaluate(() => {
    const { RED } = globalThis as any;
    return [1, 2].map(() => RED.nodes.add(RED.view.createNode('http-tuple-view', 300, 300).node).name);
  });
  expect(names).toEqual(['view2', 'view3']);
});

test('no node of any example is marked as invalid', async () => {
  const files = readdirSync(join(ROOT, 'examples'), { recursive: true })
    .map(String)
    .filter((file) => file.endsWith('.json'));
  const nodes = files.flatMap((file) => JSON.parse(readFileSync(join(ROOT, 'examples', file), 'utf8')));
  const results = await editor.page.evaluate((nodes) => {
    const { RED } = globalThis as any;
    RED.view.importNodes(nodes, { addFlow: true, touchImport: true });
    const imported = nodes.map(({ id }) => RED.nodes.node(id)).filter(Boolean);
    return imported.map(({ id, valid, validationErrors }) => ({ id, valid, validationErrors }));
  }, nodes);
  expect(results.length).toBe(nodes.filter(({ type }) => type !== 'tab').length);
  expect(results.filter(({ valid }) => valid === false)).toEqual([]);
});
