import { afterAll, beforeAll, expect, test } from 'vitest';
import { APPEARANCES, launchBrowser, openEditor, saveScreenshot } from '../support/browser';
import { createGatewayNodes } from '../support/gateway';
import { startNodeRed } from '../support/node-red';

const MARKUP = '<img src=x onerror=alert(1)>';
const brokenNode = { id: 'broken', type: 'ngsi-listen', name: MARKUP, path: 'flows' };

let red, browser;
beforeAll(async () => ([red, browser] = await Promise.all([startNodeRed(), launchBrowser()])));
afterAll(() => Promise.all([browser?.close(), red?.stop()]));

test.each(APPEARANCES)(
  'the Health tab lists failing nodes first, with live counts ($name)',
  async (appearance) => {
    await red.deploy([...createGatewayNodes(), brokenNode]);
    const editor = await openEditor(browser, red, { ...appearance, height: 1500 });
    const panel = await editor.sidebar('health');
    const cards = panel.locator('.datagate-card');
    await expect.poll(() => cards.first().locator('strong').textContent()).toBe(MARKUP);
    expect(await cards.first().getByRole('alert').textContent()).toContain('belongs to the editor');
    expect(await panel.getByRole('status').textContent()).toMatch(/^1 nod/);

    await red.request('/api/kps/things', {
      json: [{ id: `a${appearance.name}` }, { id: `b${appearance.name}` }],
    });
    await red.request('/api/kps/things/c', { method: 'PUT', json: { n: 'text' } });
    const tableValues = cards.filter({ hasText: 'kps-table' }).locator('dd');
    await expect
      .poll(async () => (await tableValues.allTextContents()).slice(0, 3))
      .toEqual(['3', '2', '1 type_mismatch']);
    await saveScreenshot(editor.page, `${appearance.name}/sidebar-health`);

    await red.deploy(createGatewayNodes());
    await expect.poll(() => panel.locator('[data-status=failing]').count()).toBe(0);
    await editor.close();
    expect(editor.errors).toEqual([]);
  },
);
