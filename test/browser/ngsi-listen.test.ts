import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { BrokerDouble } from '../ngsi-listen/broker-double';
import { launchBrowser, openEditor } from '../support/browser';
import { startNodeRed } from '../support/node-red';

const flow = [
  { id: 'ngsi', type: 'ngsi-listen' },
  { id: 'other', type: 'ngsi-listen', path: 'other', y: 200 },
];

let red, browser, broker, editor;
beforeAll(async () => {
  [red, browser, broker] = await Promise.all([
    startNodeRed({ flow }),
    launchBrowser(),
    new BrokerDouble().start(),
  ]);
});
afterAll(async () => {
  await Promise.all([browser?.close(), red?.stop()]);
  await broker?.stop();
});
afterEach(async () => {
  await editor.close();
  expect(editor.errors).toEqual([]);
});

const subscribe = () => editor.dialog.locator('[data-toggle-option=subscription] input').check();
const getOutcomeText = () => editor.dialog.locator('.datagate-outcome').textContent();
const testBroker = () => editor.dialog.getByRole('button', { name: 'Test the broker' }).click();

test('tests the broker with the typed token, subscribes, and then tests with the stored one', async () => {
  broker.token = 'right';
  editor = await openEditor(browser, red, { height: 1300 });
  await editor.open('ngsi');
  await editor.screenshot('ngsi-listen');
  await subscribe();
  expect(await editor.problems()).toEqual([expect.stringContaining("Give the broker's URL")]);
  await editor.field('subscription.brokerUrl').fill(broker.url);
  await testBroker();
  await expect.poll(getOutcomeText).toContain('Check the broker token');
  await editor.field('brokerToken').fill('right');
  await testBroker();
  await expect.poll(getOutcomeText).toContain('Subscriptions in this tenant: 0');
  await editor.field('subscription.type').fill('Room');
  await editor.screenshot('ngsi-listen-subscription');
  await editor.done();
  await editor.deploy();
  await expect
    .poll(() => broker.subscriptions)
    .toMatchObject([{ body: { subject: { entities: [{ type: 'Room' }] } } }]);

  await editor.open('ngsi');
  await testBroker();
  await expect.poll(getOutcomeText).toContain('Subscriptions in this tenant: 1');
});

test('marks a mistake in the mappings, and keeps their text as typed', async () => {
  editor = await openEditor(browser, red, { height: 2100, theme: 'dark' });
  await editor.open('other');
  await subscribe();
  await editor.field('subscription.brokerUrl').fill(broker.url);
  await editor.field('subscription.api').selectOption('ld');
  await editor.unfold();
  await editor.field('nameMappings').fill('{"serviceMappings": [{"originalService": "("}]}');
  expect(await editor.problems()).toEqual([
    expect.stringContaining('needs an entity type'),
    expect.stringContaining('serviceMappings[0].originalService'),
  ]);
  await editor.screenshot('ngsi-listen-unfolded');
  const nameMappings = '# farms\n{"serviceMappings": [{"newService": "agri"}]}';
  await editor.field('nameMappings').fill(nameMappings);
  await editor.field('subscription.type').fill('Cow');
  await editor.done();
  expect(await editor.node('other')).toMatchObject({
    valid: true,
    nameMappings,
    subscription: { api: 'ld', type: 'Cow' },
  });
});

test('speaks Spanish', async () => {
  editor = await openEditor(browser, red, { height: 2100, locale: 'es-ES' });
  await editor.open('other');
  await subscribe();
  await editor.unfold();
  await editor.screenshot('ngsi-listen-es');
  expect(await editor.dialog.textContent()).toContain('Probar el broker');
});
