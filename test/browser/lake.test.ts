import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { launchBrowser, APPEARANCES, openEditor } from '../support/browser';
import { startNodeRed } from '../support/node-red';

const flow = [
  { id: 'catalog', type: 'stream-catalog' },
  { id: 'ask', type: 'stream-view-format', catalog: 'catalog', operation: 'query', sql: 'SELECT 1' },
];

let red, browser;
beforeAll(async () => {
  [red, browser] = await Promise.all([startNodeRed({ flow }), launchBrowser()]);
});
afterAll(() => Promise.all([browser?.close(), red?.stop()]));

async function open(look?) {
  const editor = await openEditor(browser, red, look);
  onTestFinished(() => editor.close());
  return editor;
}

test.each(APPEARANCES)('sets the lake, Trino and the engine in the dialogs: $name', async (look) => {
  const editor = await open(look);
  await editor.open('catalog');
  await editor.dialog.locator('[data-section=lake] > summary').click();
  expect(await editor.field('trinoPassword').isVisible()).toBe(false);
  await editor.field('lakeDir').fill('/mnt/lake');
  await editor.field('trinoUrl').fill('https://ana:secret@trino.example.org');
  await editor.field('trinoPassword').fill('secret');
  await expect.poll(() => editor.problems()).toEqual([expect.stringContaining('own fields')]);
  await editor.field('trinoUrl').fill('https://trino.example.org');
  await editor.screenshot(`lake-${look.name}`);
  await editor.done();
  expect(await editor.node('catalog')).toMatchObject({
    lakeDir: '/mnt/lake',
    trinoUrl: 'https://trino.example.org',
    credentials: { trinoPassword: 'secret' },
  });

  await editor.open('ask');
  await editor.field('engine').selectOption('trino');
  await editor.screenshot(`lake-query-${look.name}`);
  await editor.done();
  expect(await editor.node('ask')).toMatchObject({ engine: 'trino', valid: true });
});
