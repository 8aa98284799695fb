import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { startApi } from '../http-source/api';
import { launchBrowser, openEditor } from '../support/browser';
import { startNodeRed } from '../support/node-red';

const FULL = {
  url: 'http://127.0.0.1:1880/{{msg.topic}}',
  method: 'POST',
  headers: { Accept: 'application/json' },
  params: { size: '100' },
  body: { after: '${cursor}' },
  multiLines: true,
  schema: { fields: { id: 'bigint' } },
  jsonField: { id: '$.d[*].id' },
  paging: {
    type: 'cursor',
    field: 'after',
    start: 'a',
    lastPage: 9,
    batchSize: 100,
    cursorPath: '$.next',
    maxPages: 50,
  },
  parallelism: 2,
  mode: 'stream',
  pollSeconds: 5,
  emit: 'page',
  topic: 'orders',
  incremental: { name: 'orders', field: 'id', param: 'since', initial: '0' },
  commit: 'manual',
  auth: 'oauth2',
  tokenUrl: 'http://127.0.0.1:1880/token',
  scope: 'read',
  retries: 2,
  requestsPerSecond: 5,
  timeoutSeconds: 10,
};
const LAST_PAGE = '{"items":[{"id":3}]}';
const PAGE =
  '{"items":[{"id":9007199254740993,"name":"<img src=x onerror=alert(1)>","since":"2024-03-09"},{"id":2,"name":"Mill Lane","since":null}],"next_cursor":"b"}';

let red, api, browser, editor;
beforeAll(async () => {
  api = await startApi(({ query }) => (query.cursor === 'b' ? LAST_PAGE : PAGE));
  const flow = [
    { id: 'new', type: 'http-source', url: api.url, auth: 'bearer', credentials: { token: 'stored-token' } },
    { id: 'full', type: 'http-source', d: true, y: 200, ...FULL },
  ];
  [red, browser] = await Promise.all([startNodeRed({ flow }), launchBrowser()]);
});
afterAll(() => Promise.all([browser?.close(), red?.stop(), api?.close()]));
beforeEach(async () => void (editor = await openEditor(browser, red, { height: 1300 })));
afterEach(async () => {
  await editor.close();
  expect(editor.errors).toEqual([]);
});

const clickButton = (name) => editor.dialog.getByRole('button', { name, exact: true }).click();

test('Preview shows the first page as text and exact digits, and its suggestions fill the dialog', async () => {
  await editor.open('new');
  await clickButton('Preview');
  await expect
    .poll(() => editor.dialog.locator('tbody tr:first-child td').allTextContents())
    .toEqual(['9007199254740993', '<img src=x onerror=alert(1)>', '2024-03-09']);
  expect(api.requests.at(-1).headers.authorization).toBe('Bearer stored-token');
  await editor.screenshot('http-source-preview');
  await clickButton('Use these settings');
  await editor.unfold();
  expect(await editor.field('paging.cursorPath').isVisible()).toBe(true);
  await editor.done();
  expect(await editor.node('new')).toMatchObject({
    valid: true,
    contentField: '$.items',
    schema: 'id bigint, name string, since date',
    paging: { type: 'cursor', field: 'cursor', cursorPath: '$.next_cursor' },
  });
});

test('a pasted job fills the dialog, and says what it left out', async () => {
  await editor.open('full');
  await editor.unfold();
  await editor.dialog.getByLabel('Job', { exact: true }).fill(`source { Http {
    url = "${api.url}/job", format = json, params { a = 1 }, headers { Authorization = "Bearer from-job" }
    pageing { total_page_size = 2 }, schema { fields { id = int } }
  } }
  sink { Console {} }`);
  await clickButton('Import');
  await editor.dialog.getByText('left out: Console').waitFor();
  expect([await editor.field('token').inputValue(), await editor.problems()]).toEqual(['from-job', []]);
  await editor.done();
  const node = await editor.node('full');
  expect(node).toMatchObject({
    url: `${api.url}/job`,
    schema: 'id int',
    params: { a: '1' },
    auth: 'bearer',
    paging: { type: 'page', lastPage: 2 },
  });
  expect([node.body, node.incremental, node.jsonField]).toEqual([undefined, undefined, undefined]);
});

test('opening and closing the dialog changes no option, and invalid values are marked', async () => {
  await editor.page.setViewportSize({ width: 1400, height: 2900 });
  await editor.open('full');
  await editor.unfold();
  await editor.screenshot('http-source-unfolded');
  await editor.done();
  expect(await editor.node('full')).toMatchObject({ ...FULL, valid: true });
  await editor.open('full');
  await editor.field('contentField').fill('$.d[');
  await editor.field('schema').fill('id whole');
  expect(await editor.problems()).toEqual([
    expect.stringContaining('JSONPath'),
    expect.stringContaining('not a type'),
  ]);
});

test('shows the refresh token only for that grant', async () => {
  await editor.open('full');
  await editor.unfold();
  expect(await editor.field('refreshToken').isVisible()).toBe(false);
  await editor.field('auth').selectOption({ label: 'OAuth2 refresh token' });
  await editor.field('refreshToken').fill('refresh-0');
  await editor.screenshot('http-source-refresh-token');
  await editor.done();
  expect(await editor.node('full')).toMatchObject({ auth: 'oauth2Refresh', valid: true });
});
