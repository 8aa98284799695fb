import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { hashSync } from 'bcryptjs';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { launchBrowser, openEditor } from '../support/browser';
import { startNodeRed } from '../support/node-red';

const MARKUP = '<img src=x onerror=alert(1)>';
const BIG = '9007199254740993';

const createUser = (username, permissions) => ({ username, permissions, password: hashSync('secret', 4) });
const settings = {
  httpAdminRoot: '/admin',
  httpNodeRoot: '/data',
  adminAuth: {
    type: 'credentials',
    users: [
      createUser('writer', '*'),
      createUser('reader', 'read'),
      createUser(
        'restricted',
        ['flows', 'nodes', 'plugins', 'settings', 'library', 'context'].map((area) => `${area}.read`),
      ),
    ],
  },
};

const properties = [
  { name: 'id', type: 'String' },
  { name: 'place', type: 'String' },
  { name: 'serial', type: 'Long' },
  { name: 'price', type: 'Decimal' },
  { name: 'active', type: 'Boolean' },
  { name: 'tags', type: 'List<String>' },
];
const flow = [
  { id: 'own', type: 'datagate-listener', port: 0 },
  {
    id: 'view',
    type: 'http-tuple-view',
    name: 'air',
    access: 'open',
    ports: [{ schema: 'note rstring, n int64' }],
  },
  {
    id: 'far',
    type: 'http-tuple-view',
    name: 'far',
    listener: 'own',
    access: 'token',
    credentials: { readToken: 't' },
  },
  { id: 'table', type: 'kps-table', name: 'meters', access: 'open', properties },
  { id: 'store', type: 'kps-store', table: 'table' },
  {
    id: 'stream',
    type: 'stream-view-format',
    stream: 'air',
    view: 'readings',
    format: 'json',
    schema: 'at timestamp, place string, n long',
  },
];

const trino = createServer((_request, response) => response.writeHead(401).end());
let red, browser, editor;
const signIn = async (username) =>
  (editor = await openEditor(browser, red, { path: '/admin/', login: { username, password: 'secret' } }));
const getCellTexts = (panel) => panel.locator('tbody td:not(.datagate-actions)').allTextContents();
const clickButton = (scope, name) => scope.getByRole('button', { name, exact: true }).first().click();
const fetchStoredRow = (id) => red.request(`/data/api/kps/meters/${encodeURIComponent(id)}`);
/** Chromium logs every refused request as an error. */
const expectFailedRequest = (status) =>
  expect(editor.errors.splice(0)).toEqual([expect.stringContaining(`status of ${status}`)]);

beforeAll(async () => {
  await once(trino.listen(0, '127.0.0.1'), 'listening');
  const trinoUrl = `http://127.0.0.1:${(trino.address() as any).port}`;
  const lake = { id: 'second', type: 'stream-catalog', namespace: 'lake', lakeDir: 'lake', trinoUrl };
  [red, browser] = await Promise.all([startNodeRed({ flow: [lake, ...flow], settings }), launchBrowser()]);
  const meters = Array.from({ length: 30 }, (_, n) => ({
    id: `m${String(n).padStart(2, '0')}`,
    place: `Street ${n}`,
  }));
  await red.request('/data/api/kps/meters', { json: meters });
  await red.request('/data/api/kps/meters', {
    json: `{"id":"a/b c","place":"${MARKUP}","serial":${BIG},"price":1.50}`,
  });
  await red.send('view', { payload: { note: MARKUP, n: BIG } });
  await red.send(
    'stream',
    { payload: `{"at":"2026-05-01T10:00:00Z","place":"=1+1","n":${BIG}}` },
    { payload: { at: '2026-05-01T11:00:00Z', place: MARKUP, n: 2 } },
    { payload: 'not json' },
  );
});
afterAll(async () => {
  await Promise.all([browser?.close(), red?.stop()]);
  trino.close();
});
afterEach(() => expect(editor.errors).toEqual([]));

describe('a user who may write', () => {
  beforeAll(() => signIn('writer'));
  afterAll(() => editor.close());

  test('sees each window, on any server, with its tuples as they arrive', async () => {
    const panel = await editor.sidebar('windows');
    await expect
      .poll(() => panel.locator('strong').allTextContents())
      .toEqual(['air', expect.stringMatching(/^far \(:\d+\)$/)]);
    await panel.getByText('1 tuple').click();
    await expect.poll(() => getCellTexts(panel)).toEqual([MARKUP, BIG]);
    await red.send('view', { payload: { note: 'later', n: 2 } });
    await expect.poll(() => getCellTexts(panel)).toEqual([MARKUP, BIG, 'later', '2']);
    expect(await panel.getByRole('link').first().getAttribute('href')).toBe(
      `${red.url}/data/streamsx.inet.resources/#view=%2Fair%2Fports%2Finput%2F0%2Ftuples`,
    );
  });

  test('pages through a store and searches it', async () => {
    const panel = await editor.sidebar('stores');
    await panel.getByText('31 rows').waitFor();
    expect((await getCellTexts(panel)).slice(0, 4)).toEqual(['a/b c', MARKUP, BIG, '1.50']);
    await clickButton(panel, 'Next page');
    await expect.poll(() => panel.locator('tbody tr').count()).toBe(6);
    await panel.getByRole('searchbox').fill('street 17');
    await expect.poll(() => getCellTexts(panel)).toEqual(['m17', 'Street 17', '', '', '', '']);
    await panel.getByRole('searchbox').fill('');
    await panel.getByText('31 rows').waitFor();
  });

  test('edits a row without changing a digit of the rest', async () => {
    const panel = await editor.sidebar('stores');
    await clickButton(panel, 'Edit row');
    await panel.getByLabel('place', { exact: true }).fill('');
    await panel.getByLabel('active').selectOption('true');
    await panel.getByLabel('tags').fill('["x"]');
    await clickButton(panel, 'Save');
    await expect
      .poll(async () => (await fetchStoredRow('a/b c')).text)
      .toBe(`{"id":"a/b c","serial":${BIG},"price":1.50,"active":true,"tags":["x"]}`);
    await panel.getByLabel('tags').waitFor({ state: 'detached' });
  });

  test("does not overwrite another writer's change", async () => {
    const panel = await editor.sidebar('stores');
    await clickButton(panel, 'Edit row');
    await panel.getByLabel('place', { exact: true }).fill('mine');
    await red.request('/data/api/kps/meters/a%2Fb%20c', { method: 'PUT', json: { place: 'theirs' } });
    await clickButton(panel, 'Save');
    expect(await panel.getByRole('alert').textContent()).toContain('has changed since');
    expect((await fetchStoredRow('a/b c')).json.place).toBe('theirs');
    expectFailedRequest(412);
    await clickButton(panel, 'Cancel');
  });

  test('adds a row once its invalid value is corrected, and deletes it after confirmation', async () => {
    const panel = await editor.sidebar('stores');
    await clickButton(panel, 'Add row');
    await panel.getByLabel('id', { exact: true }).fill('0');
    await panel.getByLabel('serial').fill('many');
    await clickButton(panel, 'Save');
    expect(await panel.getByRole('alert').textContent()).toContain('serial');
    expectFailedRequest(400);
    await panel.getByLabel('serial').fill(BIG);
    await panel.getByLabel('serial').press('Enter');
    await panel.getByText('32 rows').waitFor();
    expect((await fetchStoredRow('0')).text).toBe(`{"id":"0","serial":${BIG}}`);
    await clickButton(panel, 'Delete row');
    await clickButton(editor.page.locator('#red-ui-notifications'), 'Delete row');
    await panel.getByText('31 rows').waitFor();
    expect((await fetchStoredRow('0')).status).toBe(404);
  });

  test('sends no request for a row whose key is a dot segment', async () => {
    await red.send('store', { payload: { id: '..' } });
    const panel = await editor.sidebar('stores');
    await panel.getByText('32 rows').waitFor();
    await clickButton(panel, 'Delete row');
    await clickButton(editor.page.locator('#red-ui-notifications'), 'Delete row');
    await editor.page.getByText('cannot be part of a URL').waitFor();
    await red.send('store', { operation: 'delete', payload: { id: '..' }, key: '..' });
    await panel.getByText('31 rows').waitFor();
  });

  test('sees each stream with its views, counts and failed events, and the formats', async () => {
    const panel = await editor.sidebar('streams');
    const view = panel.locator('.datagate-view', { hasText: 'stream_air_view_readings' });
    await panel.getByText('3 events').waitFor();
    await view.getByText('json · 2 rows').waitFor();
    await clickButton(view, '1 failed');
    await expect.poll(() => getCellTexts(panel)).toContain('not json');
    await clickButton(view, 'stream_air_view_readings');
    await expect.poll(() => getCellTexts(panel)).toEqual(expect.arrayContaining([BIG, MARKUP]));
    await panel.getByText('Formats').click();
    await panel.getByText('syslog', { exact: true }).waitFor();
  });

  test('is offered Trino only for a catalog that has it, and runs the statement there', async () => {
    const panel = await editor.sidebar('streams');
    await panel.getByLabel('Namespace').selectOption('lake');
    await panel.getByLabel('Engine').selectOption('trino');
    await panel.getByRole('textbox').fill('SELECT 1');
    await clickButton(panel, 'Run');
    expect(await panel.getByRole('alert').textContent()).toContain('Trino rejected the credentials');
    expectFailedRequest(503);
    await panel.getByLabel('Namespace').selectOption('default');
    await panel.locator('.datagate-engine').waitFor({ state: 'hidden' });
  });

  test('runs SQL, charts the result and downloads it as CSV', async () => {
    const panel = await editor.sidebar('streams');
    const runSql = async (sql) => {
      await panel.getByRole('textbox').fill(sql);
      await panel.getByRole('textbox').press('Control+Enter');
    };
    await runSql('SELECT place, n FROM stream_air_view_readings');
    await expect.poll(() => getCellTexts(panel)).toEqual(['=1+1', BIG, MARKUP, '2']);
    const [download] = await Promise.all([editor.page.waitForEvent('download'), clickButton(panel, 'CSV')]);
    expect(readFileSync(await download.path(), 'utf8')).toBe(
      `\uFEFFplace,n\r\n'=1+1,${BIG}\r\n${MARKUP},2\r\n`,
    );
    await clickButton(panel, 'Chart');
    expect(await panel.locator('.datagate-bars span').allTextContents()).toEqual(['=1+1', BIG, MARKUP, '2']);
    await runSql('SELECT "at", n AS "<b>n</b>" FROM stream_air_view_readings');
    await panel.locator('.u-legend').getByText('<b>n</b>').waitFor();
    await runSql('SELECT nothing FROM stream_air');
    expect(await panel.getByRole('alert').textContent()).toContain('nothing');
    expectFailedRequest(400);
  });
});

test('a user who may only read browses and queries, and is offered no way to write', async () => {
  await signIn('reader');
  const stores = await editor.sidebar('stores');
  await stores.getByText('31 rows').waitFor();
  expect(await stores.getByRole('button', { name: /row/ }).count()).toBe(0);
  await (await editor.sidebar('streams')).getByText('3 events').first().waitFor();
  await editor.close();
});

test('a user without datagate.read is told so', async () => {
  await signIn('restricted');
  await editor.page.evaluate(() => (globalThis as any).RED.actions.invoke('datagate:show-sidebar'));
  expect(await editor.page.locator('.datagate-sidebar').innerText()).toBe(
    'Your login lacks the permission datagate.read.',
  );
  await editor.close();
});
