import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { launchBrowser, APPEARANCES, openEditor } from '../support/browser';
import { ROOT, startNodeRed } from '../support/node-red';

const TYPES = Object.keys(JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))['node-red'].nodes);

/** Every option that the runtime declares, by type, with paths such as `paging.type`. */
async function loadDeclaredOptions() {
  const [source, ngsi, view, kps, streams, listener]: any[] = await Promise.all(
    ['http-source', 'ngsi-listen', 'http-tuple-view', 'kps-store', 'stream-view-format', 'listener'].map(
      (directory) => import(`../../nodes/${directory}/options.ts`),
    ),
  );
  return {
    'datagate-listener': listener.listenerOptions,
    'ngsi-listen': ngsi.options,
    'http-source': source.options,
    'kps-store': kps.storeOptions,
    'kps-table': kps.tableOptions,
    'kps-database': kps.databaseOptions,
    'stream-view-format': streams.nodeOptions,
    'stream-catalog': streams.catalogOptions,
    'http-tuple-view': view.options,
  };
}

function listOptionPaths(options, prefix = '') {
  return Object.entries<any>(options).flatMap(([name, { fields, item }]) => {
    const inner = fields ?? item?.fields;
    return inner ? listOptionPaths(inner, `${prefix}${name}.`) : [prefix + name];
  });
}

function isSet(value, [name, ...rest]: string[]) {
  if (Array.isArray(value))
    return value.some((item) => isSet(item, name === undefined ? [] : [name, ...rest]));
  return name === undefined
    ? value !== undefined && value !== ''
    : Boolean(value) && isSet(value[name], rest);
}

/** Runs in the page. Fills each visible control once; selects take the option at index `iteration`. */
function fillControls(form, iteration) {
  const visited = new Set();
  const selector = 'details:not([open]) > summary, .red-ui-editableList-addButton, input, select, textarea';
  let maxChoiceCount = 0;
  for (
    let next;
    (next = [...form.querySelectorAll(selector)].find(
      (element) => !visited.has(element) && element.checkVisibility() && !element.disabled,
    ));
  ) {
    visited.add(next);
    if (next.matches('summary, button, a')) {
      // Add one item to each empty list.
      if (next.matches('summary') || !next.parentElement.querySelector('li')) next.click();
    } else if (next.type === 'checkbox') {
      if (!next.checked || (iteration % 2 === 1 && !next.closest('[data-toggle-option]'))) next.click();
    } else if (next.closest('[data-option], [data-credential]')) {
      maxChoiceCount = Math.max(maxChoiceCount, next.options?.length ?? 0);
      if (next.options) next.selectedIndex = iteration % next.options.length;
      else next.value = String(100 * (iteration + 1) + visited.size);
      for (const type of ['input', 'change']) next.dispatchEvent(new Event(type, { bubbles: true }));
    }
  }
  return maxChoiceCount;
}

/** Runs in the page. */
function readControls(form) {
  for (const section of form.querySelectorAll('details')) section.open = true;
  const inputs = [
    ...form.querySelectorAll(
      ':is([data-option], [data-credential], [data-toggle-option]) :is(input, select, textarea)',
    ),
  ];
  return inputs
    .filter((input) => input.checkVisibility())
    .map((input) => {
      const { option, credential, toggleOption } = input.closest(
        '[data-option], [data-credential], [data-toggle-option]',
      ).dataset;
      return `${option ?? credential ?? toggleOption} = ${input.type === 'checkbox' ? input.checked : input.value}`;
    });
}

/** Runs in the page. Lists the elements that are clipped or overflow the dialog. */
function findClipped(form) {
  const edge = form.getBoundingClientRect().right + 1;
  const canvas = document.createElement('canvas').getContext('2d')!;
  const overflows = (element) => {
    if (element.getBoundingClientRect().right > edge) return true;
    if (!element.matches('input, select')) return false;
    canvas.font = getComputedStyle(element).font;
    const [text, padding] = element.options
      ? [element.selectedOptions[0]?.text, 24]
      : [element.placeholder, 12];
    return canvas.measureText(text ?? '').width > element.clientWidth - padding;
  };
  return [...form.querySelectorAll('label, button, input:not([type=checkbox]), select, textarea')]
    .filter((element) => element.checkVisibility() && overflows(element))
    .map((element) => element.placeholder || element.textContent);
}

const flow = [
  ...TYPES.map((type) => ({ id: type, type, d: true })),
  { id: 'tls', type: 'tls-config' },
  { id: 'proxy', type: 'http proxy' },
];

let red, browser, editor;
const form = () => editor.dialog.locator('.datagate-form');
beforeAll(async () => ([red, browser] = await Promise.all([startNodeRed({ flow }), launchBrowser()])));
afterAll(() => Promise.all([browser?.close(), red?.stop()]));
// A preview of made-up settings may be refused, which Chromium logs.
afterEach(() =>
  expect(editor.errors.splice(0).filter((error) => !error.includes('status of 400'))).toEqual([]),
);

describe('every option can be set, and survives closing and reopening', () => {
  beforeAll(async () => void (editor = await openEditor(browser, red)));
  afterAll(() => editor.close());

  test.each(TYPES)('%s', async (type) => {
    const unset = new Set(listOptionPaths((await loadDeclaredOptions())[type]));
    const secrets = await editor.page.evaluate(
      (type) => (globalThis as any).RED.nodes.getType(type).credentials ?? {},
      type,
    );
    for (const name of Object.keys(secrets)) unset.add(`credentials.${name}`);
    await editor.open(type);
    for (let iteration = 0, iterationCount = 2; iteration < iterationCount; iteration++) {
      iterationCount = Math.max(iterationCount, await form().evaluate(fillControls, iteration));
      const filled = await form().evaluate(readControls);
      await editor.done();
      const saved = await editor.node(type);
      for (const path of unset) if (isSet(saved, path.split('.'))) unset.delete(path);
      await editor.open(type);
      expect(await form().evaluate(readControls)).toEqual(filled);
    }
    await editor.cancel();
    expect([...unset]).toEqual([]);
  });
});

describe.each(APPEARANCES)('in $locale and the $theme theme, nothing is clipped', (appearance) => {
  beforeAll(async () => void (editor = await openEditor(browser, red, { ...appearance, height: 2000 })));
  afterAll(() => editor.close());

  test.each(TYPES)('%s', async (type) => {
    await editor.open(type);
    const name = `${appearance.name}/${type}`;
    await editor.screenshot(name);
    for (const toggle of await form().locator('[data-toggle-option] input').all())
      await toggle.dispatchEvent('click');
    await editor.unfold();
    await editor.screenshot(`${name}-unfolded`);
    const clipped = await form().evaluate(findClipped);
    await editor.cancel();
    expect(clipped).toEqual([]);
  });
});
