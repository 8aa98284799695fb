import { exec } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { launchBrowser, APPEARANCES, openEditor, saveScreenshot } from '../support/browser';
import { startNodeRed } from '../support/node-red';

const api = createServer((_request, response) => response.end('[{"id":"Hall","temperature":17.5}]'));
let red, browser, editor, page;

beforeAll(async () => {
  await once(api.listen(0, '127.0.0.1'), 'listening');
  [red, browser] = await Promise.all([startNodeRed(), launchBrowser()]);
  editor = await openEditor(browser, red, { width: 1500, height: 1100 });
  page = editor.page;
});
afterAll(async () => {
  await Promise.all([browser?.close(), red?.stop()]);
  api.close();
});

async function getCenter(locator) {
  const { x, y, width, height } = await locator.boundingBox();
  return [x + width / 2, y + height / 2];
}

async function drag(from, to) {
  await from.hover();
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 5 });
  await page.mouse.up();
}

async function typeText(input, text) {
  await input.click();
  await page.keyboard.press('ControlOrMeta+a');
  await page.keyboard.type(text);
}

/** Picks from a menu by typing the start of an entry. */
const selectOption = (label, entry) =>
  editor.dialog.getByLabel(label, { exact: true }).pressSequentially(entry);
const fillField = (label, text) => typeText(editor.dialog.getByLabel(label, { exact: true }), text);

/** Drags a node from the palette to the canvas, and opens it with a double click. */
async function addNode(nodeType, x, y) {
  const nodes = page.locator('.red-ui-flow-node-group');
  const before = await nodes.count();
  const canvas = await page.locator('#red-ui-workspace-chart').boundingBox();
  await drag(page.locator(`.red-ui-palette-node[data-palette-type="${nodeType}"]`), [
    canvas.x + x,
    canvas.y + y,
  ]);
  const node = page.locator(`[id="${await nodes.nth(before).getAttribute('id')}"]`);
  await page.mouse.dblclick(...(await getCenter(node.locator('.red-ui-flow-node'))), { delay: 20 });
  await editor.settled();
  return node;
}

async function showSidebar(tab) {
  const sidebar = page.locator('.datagate-sidebar');
  await sidebar.getByRole('tab', { name: tab }).click();
  return sidebar.getByRole('tabpanel');
}

async function expectBothRooms(scope) {
  const getCellTexts = () => scope.getByRole('cell').allTextContents();
  await expect.poll(getCellTexts).toEqual(expect.arrayContaining(['Hall', '17.5', 'Room1', '21']));
}

test('a new user wires all five nodes with mouse and keyboard, and sees data in the sidebar and the viewer', async () => {
  const listen = await addNode('ngsi-listen', 170, 100);
  await selectOption('Output', 'A flat');
  const curl = await editor.dialog.locator('[data-copy=curl] code').textContent();
  await editor.done();

  const source = await addNode('http-source', 170, 260);
  await typeText(editor.field('url'), `http://127.0.0.1:${(api.address() as any).port}/rooms`);
  await editor.field('once').click();
  await editor.done();

  const view = await addNode('http-tuple-view', 520, 80);
  await editor.done();

  const store = await addNode('kps-store', 520, 180);
  await editor.field('extra').press('End');
  await editor.dialog.locator('#node-input-btn-table-add').click();
  await page.locator('#datagate-form-kps-table > *').first().waitFor();
  await editor.settled();
  await typeText(editor.dialog.locator('[data-sample]'), '{"id": "Hall", "temperature": 17.5}');
  await editor.dialog.getByRole('button', { name: 'Add its properties' }).click();
  await editor.done();
  await editor.done();

  const stream = await addNode('stream-view-format', 520, 280);
  await fillField('View', 'rooms');
  await selectOption('Format', 'json');
  await fillField('Schema', 'id string, temperature double');
  await editor.done();

  let linkCount = 0;
  for (const from of [listen, source]) {
    for (const to of [view, store, stream]) {
      await drag(
        from.locator('.red-ui-flow-port-output .red-ui-flow-port').first(),
        await getCenter(to.locator('.red-ui-flow-port-input .red-ui-flow-port')),
      );
      await expect.poll(() => page.locator('.red-ui-flow-link').count()).toBe(++linkCount);
    }
  }
  await editor.deploy();
  await source.getByText('done').waitFor();
  await promisify(exec)(`${curl} --fail --noproxy '*'`);

  await page.locator('#red-ui-header-button-sidemenu').click();
  await page.locator('#menu-item-view-menu').hover();
  await page.locator('#menu-item-view-menu-datagate').click();
  await expectBothRooms(await showSidebar('Stores'));
  const streams = await showSidebar('Streams');
  await streams.getByRole('button', { name: 'stream_events_view_rooms' }).click();
  await expectBothRooms(streams);
  const windows = await showSidebar('Windows');
  await windows.getByText('2 tuples').click();
  await expectBothRooms(windows);
  await editor.screenshot(`${APPEARANCES[0]!.name}/first-flow`);

  const [viewer] = await Promise.all([
    page.context().waitForEvent('page'),
    windows.getByRole('link', { name: 'Open viewer' }).click(),
  ]);
  await expectBothRooms(viewer);
  await saveScreenshot(viewer, `${APPEARANCES[0]!.name}/first-viewer`);
  expect(editor.errors).toEqual([]);
  expect(red.log).not.toMatch(/\[(?:error|warn)\] \[/);
});
