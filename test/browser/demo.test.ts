import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { launchBrowser, APPEARANCES, openEditor, saveScreenshot } from '../support/browser';
import { ROOT, startNodeRed } from '../support/node-red';

let red, browser;
beforeAll(async () => {
  [red, browser] = await Promise.all([startNodeRed(), launchBrowser()]);
  const example = readFileSync(join(ROOT, 'examples/demo/01 - Run a city gateway.json'), 'utf8');
  // Through the admin API, so that the canvas holds the example and none of the harness's nodes.
  await red.request('/flows', { json: example });
});
afterAll(() => Promise.all([browser?.close(), red?.stop()]));

test.each(APPEARANCES)("the demo's data shows in every tab of the sidebar: $name", async (appearance) => {
  const editor = await openEditor(browser, red, { ...appearance, width: 1240, height: 740 });
  const saveSidebarScreenshot = (name) =>
    saveScreenshot(editor.page.locator('.datagate-sidebar'), `${appearance.name}/sidebar-${name}`);
  const countRows = (panel) => panel.locator('tbody tr').count();

  const windows = await editor.sidebar('windows');
  await windows.locator('summary').click();
  await expect.poll(() => countRows(windows)).toBe(20);
  await saveSidebarScreenshot('windows');

  const stores = await editor.sidebar('stores');
  await stores.getByRole('combobox').first().selectOption('stations');
  await expect.poll(() => countRows(stores)).toBe(25);
  await stores.locator('.datagate-actions button').first().click();
  await stores.getByLabel('fare').waitFor();
  await saveSidebarScreenshot('stores');

  const streams = await editor.sidebar('streams');
  const runSql = async (sql) => {
    await streams.getByRole('textbox').fill(sql);
    await streams.getByRole('textbox').press('Control+Enter');
  };
  await streams.getByText('stream_city_view_air').click();
  await expect.poll(() => countRows(streams)).toBeGreaterThan(10);
  await saveSidebarScreenshot('streams');
  await streams.locator('.fa-bar-chart').click();
  await runSql('SELECT dateObserved, avg(no2) AS no2\nFROM stream_city_view_air GROUP BY 1');
  await streams.locator('canvas').waitFor();
  await saveSidebarScreenshot('lines');
  await runSql(
    'SELECT id, round(avg(no2), 1) AS no2\nFROM stream_city_view_air\nGROUP BY id ORDER BY no2 DESC',
  );
  await streams.locator('.datagate-bars').waitFor();
  await editor.page.locator('[data-palette-type=http-tuple-view]').scrollIntoViewIfNeeded();
  // This is docs/images/editor.png.
  await editor.screenshot(`${appearance.name}/editor`);

  await editor.close();
  expect(editor.errors).toEqual([]);
});

test.each(APPEARANCES)(
  'the panels open at full size, with legible tabs and links: $name',
  async (appearance) => {
    const editor = await openEditor(browser, red, { ...appearance, width: 1366, height: 768 });
    const { page } = editor;
    const getColor = (locator) => locator.evaluate((element) => getComputedStyle(element).color);
    const streams = await editor.sidebar('streams');
    const tab = page.locator('[data-panel=streams]');
    const focusedColor = await getColor(tab);
    await streams.getByRole('textbox').fill('SELECT * FROM stream_city_view_air');
    await page.mouse.move(0, 0);
    expect(focusedColor).toBe(await getColor(tab));
    const [redChannel, , blueChannel] = (await getColor(streams.locator('.datagate-link').first()))
      .match(/[\d.]+/g)
      .map(Number);
    expect(blueChannel).toBeGreaterThan(redChannel);

    await page.locator('.datagate-expand').click();
    await editor.dialog.getByRole('textbox').press('Control+Enter');
    await editor.dialog.locator('tbody tr').first().waitFor();
    expect((await editor.dialog.locator('.datagate-table').boundingBox()).width).toBeGreaterThan(700);
    await saveScreenshot(page, `${appearance.name}/sidebar-expanded`);
    await page.keyboard.press('Control+Escape');
    await editor.dialog.waitFor({ state: 'detached' });

    await streams.getByRole('textbox').fill('SELECT 4242 AS n');
    await streams.getByRole('textbox').press('Control+Enter');
    await streams.getByRole('cell', { name: '4242' }).waitFor();
    await editor.close();
    expect(editor.errors).toEqual([]);
  },
);
