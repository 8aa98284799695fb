import { afterAll, beforeAll, expect, test } from 'vitest';
import { startApi } from '../http-source/api';
import { READABLE_APIS, ROWS, UNREADABLE_APIS } from '../http-source/api-shapes';
import { launchBrowser, openEditor } from '../support/browser';
import { startNodeRed } from '../support/node-red';

let red, api, browser, editor;
beforeAll(async () => {
  api = await startApi();
  const flow = ['blank', ...READABLE_APIS.keys()].map((name) => ({
    id: `src-${name}`,
    type: 'http-source',
    wires: [['rows'], ['end']],
  }));
  [red, browser] = await Promise.all([startNodeRed({ flow }), launchBrowser()]);
  editor = await openEditor(browser, red, { height: 1300 });
});
afterAll(() => Promise.all([browser?.close(), red?.stop(), api?.close()]));

const clickButton = (name) => editor.dialog.getByRole('button', { name, exact: true }).click();

async function previewApi({ query = '', respond }) {
  api.handler = respond;
  await editor.field('url').fill(`${api.url}/stations${query}`);
  await clickButton('Preview');
}

test('Done saves the row path of the table, which a later preview detects again', async () => {
  await editor.open('src-blank');
  await previewApi({ respond: () => ({ count: 25, stations: ROWS }) });
  await expect.poll(() => editor.field('contentField').inputValue()).toBe('$.stations');
  await previewApi({ query: '?v=2', respond: () => ({ count: 25, result: { items: ROWS } }) });
  await expect.poll(() => editor.field('contentField').inputValue()).toBe('$.result.items');
  await editor.done();
  expect((await editor.node('src-blank')).contentField).toBe('$.result.items');
});

test.each(UNREADABLE_APIS)('says what to fill in for $name', async (shape) => {
  await editor.open('src-0');
  await previewApi(shape);
  await expect
    .poll(() => editor.dialog.locator('.datagate-outcome').first().innerText())
    .toMatch(shape.message);
  await editor.screenshot(`http-source-preview-${UNREADABLE_APIS.indexOf(shape)}`);
  await editor.cancel();
});

test.each(READABLE_APIS)('fills the dialog from a pasted URL for: $name', async (shape) => {
  const id = `src-${READABLE_APIS.indexOf(shape)}`;
  await editor.open(id);
  await previewApi(shape);
  await clickButton('Use these settings');
  await editor.done();
  expect((await editor.node(id)).valid).toBe(true);
});

test('the deployed nodes each send every row exactly once', async () => {
  await editor.deploy();
  for (const [index, { name, respond }] of READABLE_APIS.entries()) {
    api.handler = respond;
    await red.send(`src-${index}`, {});
    await expect.poll(() => red.received('end').length).toBe(1);
    const [rows, [end]] = ['rows', 'end'].map((id) =>
      red
        .received(id)
        .splice(0)
        .map(({ payload }) => payload),
    );
    expect({ name, rows, end }).toMatchObject({ name, rows: ROWS, end: { complete: true, rejected: 0 } });
  }
  expect([red.caught, editor.errors]).toEqual([[], [expect.stringContaining('502')]]);
});
