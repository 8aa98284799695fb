import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, afterEach, beforeAll, beforeEach, expect } from 'vitest';
import { ROOT, startNodeRed } from './node-red';

/** Both languages and both themes. `name` is a directory for screenshots. */
export const APPEARANCES = [
  { theme: 'light', locale: 'en-US' },
  { theme: 'dark', locale: 'es-ES' },
].map((appearance) => ({ ...appearance, name: `${appearance.theme}-${appearance.locale}` }));

/** Node-RED 5.0 shows its first tip after a second, even if the sidebar that holds it has not loaded by then. */
const CORE_TIP_RACE = /^TypeError: .*\(reading 'html'\)\n +at \w+ \(\S+\/red\.min\.js\S+$/;

function findChromium() {
  const names = ['chromium', 'chromium-browser', 'google-chrome'];
  const directories = (process.env.PATH ?? '').split(delimiter);
  const found =
    process.env.CHROMIUM ??
    names.flatMap((name) => directories.map((directory) => join(directory, name))).find(existsSync);
  if (!found) throw new Error('Browser tests need Chromium: put it on PATH, or name it in CHROMIUM.');
  return found;
}

/** Headless Chromium that can reach nothing but loopback. */
export function launchBrowser() {
  return chromium.launch({
    executablePath: findChromium(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost',
    ],
  });
}

/** A page in a context of its own, and the live list of console errors and uncaught exceptions in that context. */
export async function openPage(
  browser,
  { theme = 'light', locale = 'en-US', width = 1400, height = 1000 }: any = {},
) {
  const context = await browser.newContext({ colorScheme: theme, locale, viewport: { width, height } });
  context.setDefaultTimeout(30_000);
  const page = await context.newPage();
  const errors: string[] = [];
  context.on('weberror', (event) => {
    const stack = String(event.error().stack);
    if (!CORE_TIP_RACE.test(stack)) errors.push(stack);
  });
  context.on('console', (message) => {
    // The editor catches what a dialog throws, and only logs it.
    const swallowed = /^(?:onedit|Definition error|Validation error)/.test(message.text());
    if (message.type() === 'error' || swallowed) errors.push(`${message.text()} (${message.location().url})`);
  });
  return { page, errors };
}

export function saveScreenshot(target, name) {
  return target.screenshot({ path: join(ROOT, 'screenshots', `${name}.png`), animations: 'disabled' });
}

/** The editor of a test Node-RED. Options are those of `openPage`, with `path`, and `login: {username, password}`. */
export async function openEditor(browser, red, options: any = {}) {
  const { page, errors } = await openPage(browser, options);
  // The editor follows the system theme only with this setting.
  await page.addInitScript(() => localStorage.setItem('view-dark-theme', 'auto'));
  await page.goto(red.url + (options.path ?? '/'));
  if (options.login) {
    await page.locator('#node-dialog-login-username').fill(options.login.username);
    await page.locator('#node-dialog-login-password').fill(options.login.password);
    await page.locator('#node-dialog-login-submit').click();
  }
  await page.locator('.red-ui-workspace-chart-event-layer').waitFor();
  await page.locator('#red-ui-loading-progress').waitFor({ state: 'hidden' });
  // The editor learns that it must ask for a login from a 401.
  if (options.login) errors.length = 0;
  return new Editor(page, errors);
}

/** Runs `flow` for a file's tests, calls `use` with a new editor before each, and fails one whose page reports an error. */
export function useEditor(flow, use: (opened: { editor: Editor; red }) => void) {
  let red, browser, editor;
  beforeAll(async () => ([red, browser] = await Promise.all([startNodeRed({ flow }), launchBrowser()])));
  afterAll(() => Promise.all([browser?.close(), red?.stop()]));
  beforeEach(async () => {
    editor = await openEditor(browser, red);
    use({ editor, red });
  });
  afterEach(async () => {
    await editor.close();
    expect(editor.errors).toEqual([]);
  });
}

export class Editor {
  constructor(
    readonly page,
    readonly errors: string[],
  ) {}

  /** The topmost open dialog. */
  get dialog() {
    return this.page.locator('.red-ui-tray').last();
  }

  /** Opens the dialog of a node or config node. */
  async open(id) {
    await this.page.evaluate((id) => {
      const { RED } = globalThis as any;
      const node = RED.nodes.node(id);
      if (node._def.category === 'config') RED.editor.editConfig('', node.type, id);
      else RED.editor.edit(node);
    }, id);
    await this.settled();
  }

  /** Waits until the dialog has slid in and taken the focus. */
  async settled() {
    await this.dialog.locator('.datagate-form > *').first().waitFor();
    await this.page.waitForFunction(() => {
      const tray = [...document.querySelectorAll('.red-ui-tray')].at(-1)!;
      return tray.getAnimations().length === 0 && tray.contains(document.activeElement);
    });
  }

  /** The input of an option, such as `paging.type`, or of a credential. In a list, one for each item. */
  field(path) {
    return this.dialog
      .locator(`[data-option="${path}"], [data-credential="${path}"]`)
      .locator('input, select, textarea');
  }

  /** The validation errors that the dialog shows. */
  problems() {
    return this.dialog.locator('.datagate-problem:not(:empty)').allTextContents();
  }

  async unfold() {
    const collapsed = this.dialog.locator('details:not([open]) > summary:visible');
    while (await collapsed.count()) await collapsed.first().click();
  }

  /** Presses Done, Add or Update. */
  done() {
    return this.#closeDialog('#node-dialog-ok, #node-config-dialog-ok');
  }

  cancel() {
    return this.#closeDialog('#node-dialog-cancel, #node-config-dialog-cancel');
  }

  /** A node as it would be exported, with `valid` and `changed`. */
  node(id) {
    return this.page.evaluate((id) => {
      const { RED } = globalThis as any;
      const node = RED.nodes.node(id);
      return JSON.parse(
        JSON.stringify({ ...RED.nodes.convertNode(node), valid: node.valid, changed: node.changed }),
      );
    }, id);
  }

  /** Shows `windows`, `stores` or `streams` in the sidebar, and returns its panel. */
  async sidebar(tab) {
    await this.page.evaluate(() => (globalThis as any).RED.actions.invoke('datagate:show-sidebar'));
    await this.page.locator('.datagate-sidebar').locator(`[data-panel=${tab}]`).click();
    return this.page.locator('.datagate-sidebar').getByRole('tabpanel');
  }

  async deploy() {
    const deployResponse = this.page.waitForResponse(
      (response) => response.request().method() === 'POST' && response.url().endsWith('/flows'),
    );
    await this.page.locator('#red-ui-header-button-deploy').click();
    await deployResponse;
  }

  /** Saves `screenshots/<name>.png`: the open dialog, or else the whole editor. */
  async screenshot(name) {
    await saveScreenshot((await this.dialog.count()) ? this.dialog : this.page, name);
  }

  close() {
    return this.page.context().close();
  }

  async #closeDialog(button) {
    const tray = await this.dialog.elementHandle();
    await this.dialog.locator(button).click();
    await this.page.waitForFunction((tray) => !tray.isConnected, tray);
  }
}
