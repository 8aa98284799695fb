import {
  addAccessSection,
  addUrlRows,
  createButton,
  defineDialog,
  createErrorMessage,
  type Form,
  AsyncResult,
  requestJson,
} from '../../lib/editor';
import { credentials, options, type Settings, getUrlPath } from '../options';

const SAMPLE = { id: 'Room1', type: 'Room', temperature: 21 };

type BrokerTestResult = { ok: true; subscriptions: number } | { ok: false; problem: string };

export default defineDialog({
  options,
  credentials,
  outputs: 1,
  unique: ['path'],
  label: ({ path = '' }) => `NGSI ${getUrlPath({ path: String(path) })}`,
  checks: {
    subscription({ subscription }, text) {
      if (subscription && !subscription.brokerUrl) throw new Error(text('needsBroker'));
    },
  },
  form(form) {
    form.addField('path');
    form.addField('payloadFormat', { icon: 'envelope-o' });
    addUrlRows(form, ({ path = '' }) => ({ path: getUrlPath({ path: String(path) }), json: SAMPLE }));
    form.addOptionalGroup('subscription', addSubscriptionRows);
    form.addSection('names', (section) => {
      section.addField('defaultService', { icon: 'building-o' });
      section.addField('defaultServicePath', { icon: 'sitemap' });
      section.addField('nameMappings', { icon: 'exchange', rows: 8 });
    });
    addAccessSection(form);
    form.addSection('advanced', (section) => {
      section.addField('headerPattern', { icon: 'list-alt' });
      section.addField('returnCode', { icon: 'reply' });
      section.addField('maxBytesPerSecond', { icon: 'tachometer' });
      section.addField('maxUnconfirmedSeconds', { icon: 'hourglass-half' });
    });
  },
});

function addUnlessApi(form: Form<Settings>, api: string, build: (rows: Form<Settings>) => void): void {
  form.addConditional(({ subscription }) => (subscription?.api ?? 'v2') !== api, build, { discard: true });
}

function addSubscriptionRows(form: Form<Settings>): void {
  form.addField('subscription.brokerUrl', { icon: 'server' });
  form.addField('subscription.api', { icon: 'code' });
  form.addField('subscription.service', { icon: 'building-o' });
  addUnlessApi(form, 'ld', (rows) => rows.addField('subscription.servicePath', { icon: 'sitemap' }));
  form.addCredential('brokerToken');
  const outcome = new AsyncResult();
  const test = createButton(form.text('testBroker'), 'plug', () => outcome.show(() => testBroker(form)));
  // The row's label would otherwise become the button's name.
  test.attr('aria-label', form.text('testBroker'));
  form.addRow('connection', $('<div>').append(test, outcome.element), { icon: 'check' });
  form.addField('subscription.notifyUrl', { icon: 'bell-o' });
  form.addField('subscription.type', { icon: 'cube' });
  form.addSection('filters', (section) => {
    section.addField('subscription.idPattern', { icon: 'asterisk' });
    section.addField('subscription.attributes');
    section.addField('subscription.q', { icon: 'filter' });
    addUnlessApi(section, 'v2', (rows) => rows.addField('subscription.context', { icon: 'book' }));
    section.addField('subscription.deletions');
    section.addField('subscription.checkSeconds', { icon: 'refresh' });
  });
}

async function testBroker(form: Form<Settings>): Promise<JQuery> {
  const typedToken = form.getCredentialValue('brokerToken');
  const json = {
    id: form.node.id,
    subscription: form.config.subscription ?? {},
    brokerToken: typedToken === '__PWRD__' ? undefined : typedToken,
  };
  const result = await requestJson<BrokerTestResult>('ngsi-listen/test-broker', { json });
  if (!result.ok) return createErrorMessage(result.problem);
  return $('<div role="status">').text(form.text('brokerAnswers', { number: result.subscriptions }));
}
