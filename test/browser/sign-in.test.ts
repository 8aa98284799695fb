import { hashSync } from 'bcryptjs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { launchBrowser, openEditor, saveScreenshot } from '../support/browser';
import { startNodeRed } from '../support/node-red';

const createView = (name, readToken?) => ({
  id: name,
  name,
  type: 'http-tuple-view',
  ...(readToken && { access: 'token', credentials: { readToken } }),
});
const flow = [createView('air'), createView('noise', 'a&b=c'), createView('water', 'second')];

let browser;
beforeAll(async () => (browser = await launchBrowser()));
afterAll(() => browser.close());

async function withSidebar(settings, run) {
  const red = await startNodeRed({ settings, flow });
  try {
    const editor = await openEditor(browser, red);
    const panel = await editor.sidebar('windows');
    const form = editor.page.locator('.datagate-sign-in');
    await run({
      editor,
      form,
      listViews: () => panel.locator('strong').allTextContents(),
      submit: () => form.getByRole('button').click(),
    });
    await editor.close();
  } finally {
    await red.stop();
  }
}

test.each([
  ['no login', {}],
  ['an anonymous user', { adminAuth: { type: 'credentials', users: [], default: { permissions: 'read' } } }],
])("with %s, the sidebar requests each endpoint's token", (_, settings) =>
  withSidebar(settings, async ({ editor, form, listViews, submit }) => {
    await expect.poll(listViews).toEqual(['air']);
    await form.getByLabel('Token for noise').pressSequentially('a&b=c');
    await form.getByLabel('Token for water').fill('wrong');
    await submit();
    await expect.poll(listViews).toEqual(['air', 'noise']);
    expect(await form.locator('small').allTextContents()).toEqual(['read access', 'no valid token']);
    await saveScreenshot(editor.page.locator('.datagate-sidebar'), 'sidebar-sign-in');
    await form.getByLabel('Token for water').fill('second');
    await form.getByLabel('Token for water').press('Enter');
    await expect.poll(listViews).toEqual(['air', 'noise', 'water']);
    expect(editor.errors).toEqual([]);
  }),
);

test('with only httpNodeAuth, the sidebar requests its user and password', () =>
  withSidebar(
    { httpNodeAuth: { user: 'ann', pass: hashSync('contraseña', 4) } },
    async ({ editor, form, listViews, submit }) => {
      await form.getByLabel('User').fill('ann');
      expect(await listViews()).toEqual([]);
      await form.getByLabel('Password').fill('wrong');
      await submit();
      await editor.page.locator('.datagate-sidebar .datagate-error').waitFor();
      await form.getByLabel('Password').fill('contraseña');
      await submit();
      await expect.poll(listViews).toEqual(['air']);
    },
  ));
