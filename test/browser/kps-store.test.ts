import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createStoreNode, createTable } from '../kps-store/support';
import { useEditor } from '../support/browser';

const flow = [
  createTable('store', 'id String, mail String, age Integer indexed, tags List<String>', { readKey: 'mail' }),
  createStoreNode('put', 'store'),
  { id: 'blank', type: 'kps-store', y: 200 },
  { id: 'database', type: 'kps-database', url: 'postgres://ann:secret@127.0.0.1/city' },
];

let editor, red;
useEditor(flow, (opened) => ({ editor, red } = opened));

test('asks for a table or a template, whichever the operation needs', async () => {
  await editor.open('put');
  await editor.screenshot('kps-store');
  await editor.cancel();
  expect(await editor.node('blank')).toMatchObject({ valid: false });
  await editor.open('blank');
  await editor.field('operation').selectOption('select');
  await editor.field('template').fill('Age: ${kps.store.age}');
  expect(await editor.problems()).toEqual([expect.stringContaining('selector at character 6')]);
  await editor.screenshot('kps-store-select');
  await editor.field('template').fill('${kps.store[topic].age}');
  await editor.done();
  expect(await editor.node('blank')).toMatchObject({ valid: true });
});

test('flags a key that is not a property or has an invalid type', async () => {
  await editor.open('table-store');
  await editor.screenshot('kps-table');
  await editor.field('key').fill('name');
  await editor.field('readKey').fill('mail, tags');
  expect(await editor.problems()).toEqual([
    'The key "name" is not one of the properties.',
    expect.stringContaining('must be String, Integer or Long'),
  ]);
});

test('keeps the password out of the label, and checks the URL against the kind', async () => {
  const label = await editor.page.evaluate(() => {
    const { RED } = globalThis as any;
    return RED.utils.getNodeLabel(RED.nodes.node('database'));
  });
  expect(label).toBe('postgres://127.0.0.1/city');
  await editor.open('database');
  await editor.field('kind').selectOption('cassandra');
  expect(await editor.problems()).toEqual([expect.stringContaining('cassandra://')]);
  await editor.unfold();
  await editor.screenshot('kps-database');
});

test('makes a working table, with a name of its own, from a sample', async () => {
  const sample = '{"id":7,"co2":412.5,"at":"2026-03-01T10:00:00Z","tags":["a"],"place":{"lat":1}';
  await editor.open('blank');
  await editor.dialog.locator('#node-input-btn-table-add').click();
  await editor.page.locator('#datagate-form-kps-table').waitFor();
  await editor.settled();
  await editor.dialog.locator('[data-sample]').fill(`${sample},"@context":"x"}`);
  await editor.dialog.getByText('Add its properties').click();
  await editor.dialog.getByText('such a name: @context').waitFor();
  await editor.screenshot('kps-table-sample');
  await editor.done();
  await editor.done();
  await editor.deploy();
  await expect.poll(async () => (await red.request('/api/kps/store_two')).status).toBe(200);
  expect((await red.request('/api/kps/store_two', { json: `${sample}}` })).text).toBe(`${sample}}`);
});

test('says which values a removed property would hide, and then that they are hidden', async () => {
  await red.request('/api/kps/store', { json: { mail: 'a@b', tags: ['x'] } });
  await editor.open('table-store');
  await editor.dialog.locator('.red-ui-editableList-item-remove').last().click();
  await editor.dialog.getByText('Deploying hides the stored values of: tags.').waitFor();
  await editor.screenshot('kps-table-preview');
  await editor.done();
  await editor.deploy();
  await editor.open('table-store');
  await editor.dialog.getByText('hidden values of removed properties: tags.').waitFor();
  await expect.poll(() => red.status('put').text).toBe('1 object · hidden values: tags');
});

test('moves the values of a renamed property, explains a rejected Type, and purges hidden values', async () => {
  await red.request('/api/kps/store/ann', { method: 'PUT', json: { mail: 'c@d', age: 300 } });
  const getLastCell = (name) => editor.dialog.locator(`[data-option="properties.${name}"] input`).last();
  await editor.open('table-store');
  await getLastCell('name').fill('yearz');
  await editor.done();
  await editor.open('table-store');
  await getLastCell('name').fill('years');
  await getLastCell('type').fill('Byte');
  await editor.dialog.getByText(/would be rejected.*"ann".*300/).waitFor();
  await editor.dialog.getByText('moves the stored values: age → years.').waitFor();
  await editor.screenshot('kps-table-rejected');
  await getLastCell('type').fill('Long');
  await editor.dialog.getByText('would be rejected').waitFor({ state: 'detached' });
  await editor.dialog.getByRole('button', { name: 'Purge' }).click();
  await editor.page.locator('#red-ui-notifications').getByRole('button', { name: 'Purge' }).click();
  await expect.poll(() => red.status('put').text).toBe('2 objects');

  await getLastCell('indexed').uncheck();
  await getLastCell('encrypted').check();
  await editor.dialog.locator('[data-credential=encryptionKey] input').fill('passphrase');
  await editor.unfold();
  await editor.screenshot('kps-table-encrypted');
  await editor.done();
  await editor.deploy();
  await expect
    .poll(async () => (await red.request('/api/kps/store/ann')).json)
    .toEqual({ id: 'ann', mail: 'c@d', years: 300 });
});

test('filters, sorts and downloads a store in the sidebar', async () => {
  await red.request('/api/kps/store_two', { json: [8, 9].map((id) => ({ id, co2: id * 100 })) });
  const panel = await editor.sidebar('stores');
  await panel.getByLabel('Store').selectOption('store2');
  await panel.getByLabel('Property', { exact: true }).selectOption('co2');
  await panel.getByLabel('Operator').selectOption('gt');
  await panel.getByLabel('Value').fill('500');
  await panel.getByLabel('Sort by').selectOption('-co2');
  await expect.poll(() => panel.locator('tbody td:nth-child(2)').allTextContents()).toEqual(['9', '8']);
  await editor.page.locator('.datagate-sidebar').screenshot({ path: 'screenshots/kps-sidebar-query.png' });
  const download = editor.page.waitForEvent('download');
  await panel.getByRole('button', { name: 'Download as CSV' }).click();
  expect(readFileSync(await (await download).path(), 'utf8')).toBe(
    '\uFEFFid,co2,at,tags,place\r\n9,900,,,\r\n8,800,,,\r\n',
  );
  await panel.getByLabel('Value').fill('413');
  await panel.getByLabel('Operator').selectOption('lt');
  await panel.getByText('412.5').waitFor();
});

test('does not save invalid JSON over a Json value in the sidebar', async () => {
  await red.request('/api/kps/store_two/7', { method: 'PUT', json: { place: { lat: 1 } } });
  const panel = await editor.sidebar('stores');
  await panel.getByLabel('Store').selectOption('store2');
  await panel.getByText('412.5').waitFor();
  await panel.getByRole('button', { name: 'Edit row' }).first().click();
  await panel.getByLabel('place').fill('{"lat": 2');
  await panel.getByRole('button', { name: 'Save' }).click();
  await panel.getByText('The value of "place" is not valid JSON').waitFor();
  expect((await red.request('/api/kps/store_two/7')).json.place).toEqual({ lat: 1 });
});
