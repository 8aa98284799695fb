import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { connectClient, PASSWORD } from '../stream-view-format/postgres/support';
import { launchBrowser, openEditor } from '../support/browser';
import { ROOT, startNodeRed } from '../support/node-red';
import { findFreePort } from '../support/ports';

const STREAMS = '/v3/namespaces/default/streams';
const flow = [
  { id: 'new', type: 'stream-view-format', stream: 'meters' },
  { id: 'log', type: 'stream-view-format', stream: 'log', y: 200 },
  {
    id: 'set',
    type: 'stream-view-format',
    stream: 'set',
    y: 300,
    format: 'csv',
    settings: { mapping: '0:a', header: true },
    schema: 'a int',
  },
  { id: 'latin', type: 'stream-view-format', stream: 'latin', y: 400 },
  { id: 'catalog', type: 'stream-catalog', namespace: 'plant' },
];

let red, browser, editor;
beforeAll(async () => {
  [red, browser] = await Promise.all([startNodeRed({ flow }), launchBrowser()]);
  cpSync(join(ROOT, 'formats'), join(red.userDir, 'datagate/formats'), { recursive: true });
});
afterAll(() => Promise.all([browser?.close(), red?.stop()]));
afterEach(async () => {
  await editor.close();
  expect(editor.errors).toEqual([]);
});

const getSampleInput = () => editor.dialog.locator('[data-sample]');
const getSettingInput = (name) => editor.dialog.locator(`[data-setting=${name}]`);
const clickButton = (name) => editor.dialog.getByRole('button', { name }).click();
const getPreviewText = () => editor.dialog.locator('[data-preview]').textContent();
const getPreviewCells = () => editor.dialog.locator('[data-preview] td').allTextContents();

test('suggests a format for pasted lines, shows failures as the schema is typed, and deploys the view', async () => {
  const file = 'Meter;Reading (kWh);Day\nA-1;1.234,5;13/02/2024\n<b>B</b>;7,25;01/03/2024';
  editor = await openEditor(browser, red, { height: 1100 });
  await editor.open('new');
  await editor.field('view').fill('readings');
  await getSampleInput().fill(file);
  await clickButton('Suggest a format');
  await expect
    .poll(getPreviewCells)
    .toEqual(['A-1', '1234.5', '2024-02-13', '<b>B</b>', '7.25', '2024-03-01']);
  const schema = await editor.field('schema').inputValue();
  expect(schema).toBe('meter string, reading_kwh double, day date');

  await editor.field('schema').fill('meter string, reading_kwh int, day date');
  await expect.poll(getPreviewText).toContain('Event 3: Field "reading_kwh": "7.25" does not fit type int');
  await editor.screenshot('stream-view-format');
  await editor.field('schema').fill('meter strng');
  await expect.poll(getPreviewText).toContain('"strng" is not a type');
  await editor.field('schema').fill(schema);
  await editor.done();
  await editor.deploy();

  await red.request(`${STREAMS}/meters/batch`, {
    method: 'POST',
    headers: { 'content-type': 'text/csv' },
    body: file,
  });
  const json = { query: 'SELECT sum(reading_kwh) AS total FROM stream_meters_view_readings' };
  await expect
    .poll(async () => (await red.request('/v3/namespaces/default/query', { json })).json.rows)
    .toEqual([{ total: 1241.75 }]);
});

test("takes the stream's latest events, and reads them with a pattern and with a plugin", async () => {
  editor = await openEditor(browser, red, { height: 1500, locale: 'es-ES' });
  await editor.open('log');
  await clickButton('Tomar los últimos');
  await expect.poll(() => editor.dialog.textContent()).toContain('aún no tiene eventos');
  for (const body of ['2024-02-03 04:05:06 WARN level=low', '2024-02-03 04:05:07 INFO level=full'])
    await red.request(`${STREAMS}/log`, { method: 'POST', body });
  await clickButton('Tomar los últimos');
  await expect.poll(() => getSampleInput().inputValue()).toMatch(/low\n.*full$/);
  await clickButton('Sugerir un formato');
  await expect
    .poll(getPreviewCells)
    .toEqual(['2024-02-03T04:05:06', 'WARN', 'level=low', '2024-02-03T04:05:07', 'INFO', 'level=full']);
  const pattern = await getSettingInput('pattern').inputValue();
  await editor.unfold();
  await editor.screenshot('stream-view-format-unfolded');

  await editor.field('format').selectOption('key-value');
  await editor.field('schema').fill('level string');
  await expect.poll(getPreviewCells).toEqual(['low', 'full']);
  await editor.field('format').selectOption('grok');
  expect(await getSettingInput('pattern').inputValue()).toBe(pattern);
});

test('replaces a suggestion, names an ambiguous number, and decodes stored events by the charset', async () => {
  editor = await openEditor(browser, red, { height: 1500 });
  await editor.open('latin');
  const getSchema = () => editor.field('schema').inputValue();
  const suggest = async (sample) => {
    await getSampleInput().fill(sample);
    await clickButton('Suggest a format');
  };
  await suggest('2025-03-03 10:00:00 INFO started');
  await expect.poll(getSchema).toBe('time timestamp, level string, message string');
  await suggest('day;n\n25/03/2025;1');
  await expect.poll(getSchema).toBe('day date, n bigint');
  await suggest('day;level\n01/02/2025;1.234');
  await expect.poll(() => editor.dialog.textContent()).toContain('"1.234" is ambiguous');
  await expect.poll(getPreviewText).toContain('set date_order');
  await editor.unfold();
  await editor.screenshot('stream-view-format-ambiguous');

  await red.request(`${STREAMS}/latin`, { method: 'POST', body: Buffer.from('Málaga', 'latin1') });
  await editor.field('format').selectOption('text');
  await editor.field('schema').fill('town string');
  await clickButton('Take the latest');
  await expect.poll(getPreviewText).toContain('declare the charset');
  await getSettingInput('charset').fill('windows-1252');
  await expect.poll(getPreviewCells).toEqual(['Málaga']);
});

test('keeps settings with and without a row of their own', async () => {
  editor = await openEditor(browser, red, { height: 1500 });
  await editor.open('set');
  expect(await getSettingInput('header').inputValue()).toBe('true');
  await getSettingInput('decimal').selectOption(',');
  await editor.field('settings').nth(1).fill('1:a');
  await editor.screenshot('stream-view-format-settings');
  await editor.done();
  expect((await editor.node('set')).settings).toEqual({ mapping: '1:a', header: true, decimal: ',' });

  await editor.open('set');
  await editor.field('operation').selectOption('query');
  await editor.field('sql').fill('SELECT 1');
  await editor.screenshot('stream-view-format-query');
  await editor.done();
  expect(await editor.node('set')).toMatchObject({ sql: 'SELECT 1', valid: true });
});

test("shows a catalog's URL, which responds", async () => {
  editor = await openEditor(browser, red, { height: 1100 });
  await editor.open('catalog');
  await editor.unfold();
  await editor.screenshot('stream-catalog');
  const url = await editor.dialog.locator('[data-copy=url] code').textContent();
  const response = await red.request(new URL(url).pathname, { json: { query: 'SHOW TABLES' } });
  expect(response.status).toBe(200);
});

test('a port and a password in the catalog dialog open the PostgreSQL endpoint', async () => {
  editor = await openEditor(browser, red, { height: 1400 });
  const port = await findFreePort();
  await editor.open('catalog');
  await editor.unfold();
  await editor.dialog.getByLabel('Port', { exact: true }).fill(String(port));
  await editor.dialog.getByLabel('Password', { exact: true }).locator('visible=true').fill(PASSWORD);
  await editor.screenshot('stream-catalog-postgres');
  await editor.done();
  await editor.deploy();
  const connection = await vi.waitFor(() => connectClient(port, { database: 'plant' }), 20_000);
  expect((await connection.query('SELECT current_database()')).rows).toEqual([{ current_database: 'plant' }]);
  await connection.end();
});
