import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { createViewNode } from '../http-tuple-view/helpers';
import { launchBrowser, openEditor } from '../support/browser';
import { startNodeRed } from '../support/node-red';

let browser, red, editor;
beforeAll(async () => ([browser, red] = await Promise.all([launchBrowser(), startNodeRed()])));
afterAll(() => Promise.all([browser.close(), red.stop()]));
afterEach(async () => {
  expect(editor.errors).toEqual([]);
  await editor.close();
});

async function openDialog(options, pageOptions?) {
  await red.deploy([createViewNode(options)]);
  editor = await openEditor(browser, red, pageOptions);
  await editor.open('view');
}
const locatePart = (name, clause?) =>
  editor.dialog.locator(clause ? `[data-clause=${clause}] [data-part=${name}]` : `[data-part=${name}]`);
const locateMenu = (clause) => editor.dialog.locator(`[data-clause=${clause}] select`);

test('builds window text from menus, and deploys it', async () => {
  await openDialog({ name: 'air' });
  expect(await locatePart('text').inputValue()).toBe('sliding, count(100)');
  await locateMenu('eviction').selectOption('delta');
  expect(await editor.problems()).toEqual([expect.stringMatching(/needs an attribute/)]);
  await locatePart('attribute', 'eviction').fill('t');
  await locateMenu('trigger').selectOption('count');
  await locatePart('amount', 'trigger').fill('2');
  await locateMenu('partitions').selectOption('partitionAge');
  expect(await editor.problems()).toEqual([expect.stringMatching(/name its key/)]);
  await editor.field('ports.partitionBy').fill('id, type');
  const window = 'sliding, delta(t, 60), count(2), partitioned, partitionAge(3600)';
  expect([await locatePart('text').inputValue(), await editor.problems()]).toEqual([window, []]);
  await editor.screenshot('http-tuple-view');
  await editor.done();
  await editor.deploy();
  await expect
    .poll(async () => (await red.request('/ports/info')).json.exposedPorts)
    .toMatchObject([{ window, partitionBy: ['id', 'type'] }]);
});

test('moves the menus when the text is typed, and offers only legal policies', async () => {
  await openDialog({});
  await locatePart('text').fill('tumbling, punct()');
  expect([await locateMenu('eviction').inputValue(), await locateMenu('trigger').isVisible()]).toEqual([
    'punct',
    false,
  ]);
  await locatePart('type').selectOption('sliding');
  expect(await locatePart('text').inputValue()).toBe('sliding, count(100)');
  await locatePart('text').fill('${WINDOW}');
  await editor.done();
  expect(await editor.node('view')).toMatchObject({ ports: [{ window: '${WINDOW}' }], valid: true });
});

test('sets persist on a new node, and not on one that was saved without it', async () => {
  await openDialog({});
  expect(await editor.field('persist').isChecked()).toBe(false);
  await editor.field('emitEvictions').check();
  await editor.done();
  expect(await editor.node('view')).toMatchObject({ outputs: 1, valid: true });
  expect((await editor.node('view')).persist).toBeFalsy();
  const persist = await editor.page.evaluate(
    () => (globalThis as any).RED.view.createNode('http-tuple-view').node.persist,
  );
  expect(persist).toBe(true);
});

test.each(['en-US', 'es-ES'])('keeps every option through the dialog, in %s', async (locale) => {
  const options = {
    name: 'air',
    ports: [
      {
        name: 'a',
        window: 'tumbling, delta(t, 0.5), partitioned, tupleCount(9)',
        schema: 'id string, t double',
      },
      { window: 'sliding, time(5), time(1)' },
    ],
    partitionKey: ['id'],
    namedPartitionQuery: true,
    forceEmpty: true,
    headers: ['X-A:1'],
    context: 'city',
    contextResourceBase: '.',
    emit: true,
    emitFormat: 'stats',
    emitEvictions: true,
    topicAttribute: 'id',
    persist: true,
    maxTuples: 7,
    maxPartitions: 8,
    maxMegabytes: 9,
  };
  await openDialog(options, { locale, height: 1900 });
  expect(await editor.dialog.locator('[data-copy=url]').textContent()).toBe(
    `${red.url}/city/air/ports/input/0/tuples`,
  );
  await editor.screenshot(`http-tuple-view-full-${locale}`);
  await editor.done();
  expect(await editor.node('view')).toMatchObject({ ...options, outputs: 1, valid: true });
});
