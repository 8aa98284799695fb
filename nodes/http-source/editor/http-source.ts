import { defineDialog, type Form } from '../../lib/editor';
import { credentials, options, type Settings } from '../options';
import { RequestBuilder } from '../request/request-builder';
import { addImportRows, addPreviewRows } from './preview';

function addPagingRows(form: Form<Settings>): void {
  const whenType = (types: string[], build: (rows: Form<Settings>) => void): void =>
    form.addConditional(({ paging }) => paging && types.includes(paging.type), build, { discard: true });
  form.addField('paging.type', { icon: 'files-o' });
  whenType(['page', 'offset', 'cursor'], (rows) => {
    rows.addField('paging.field');
    rows.addField('paging.start');
  });
  whenType(['cursor', 'nextUrl'], (rows) => rows.addField('paging.cursorPath'));
  form.addField('paging.lastPage');
  form.addField('paging.batchSize');
  form.addField('paging.maxPages');
}

function addAuthRows(form: Form<Settings>): void {
  const when = (kind: Settings['auth'], build: (rows: Form<Settings>) => void): void =>
    form.addConditional(({ auth }) => auth?.startsWith(kind), build);
  form.addField('auth', { icon: 'user-secret' });
  when('basic', (rows) => {
    rows.addCredential('username', { icon: 'user' });
    rows.addCredential('password');
  });
  when('bearer', (rows) => rows.addCredential('token'));
  when('apiKey', (rows) => {
    rows.addCredential('apiKey');
    rows.addField('apiKeyIn');
    rows.addField('apiKeyName');
  });
  when('oauth2', (rows) => {
    rows.addField('tokenUrl', { icon: 'globe' });
    rows.addCredential('clientId', { icon: 'user' });
    rows.addCredential('clientSecret');
    rows.addConditional(
      ({ auth }) => auth === 'oauth2Refresh',
      (refresh) => refresh.addCredential('refreshToken'),
    );
    rows.addField('scope');
    rows.addField('audience');
  });
}

function addForFormats(
  form: Form<Settings>,
  formats: Settings['format'][],
  addRows: (rows: Form<Settings>) => void,
): void {
  form.addConditional(({ format = 'json' }) => formats.includes(format), addRows);
}

export default defineDialog({
  options,
  credentials,
  inputs: 1,
  outputs: 2,
  label: ({ url }) => url?.replace(/^https?:\/\/|[?#].*/g, '').replace(/^.+(.{34})$/, '…$1'),
  checks: {
    url: (values) => new RequestBuilder(values),
    tokenUrl({ auth, tokenUrl }, text) {
      if (auth?.startsWith('oauth2') && !tokenUrl) throw new Error(text('dialog.required'));
    },
  },
  form(form) {
    form.addField('url');
    form.addField('method', { icon: 'tasks' });
    form.addConditional(
      ({ method }) => method === 'POST',
      (post) => post.addField('body', { icon: 'file-code-o', rows: 4 }),
      { discard: true },
    );
    addForFormats(form, ['json', 'xml'], (rows) => rows.addField('contentField', { icon: 'crosshairs' }));
    addForFormats(form, ['json', 'csv', 'xml'], (rows) => rows.addField('schema', { rows: 3 }));
    addPreviewRows(form);
    form.addField('mode', { icon: 'clock-o' });
    form.addConditional(
      ({ mode }) => mode === 'batch',
      (batch) => batch.addField('once'),
    );
    form.addConditional(
      ({ mode }) => mode === 'stream',
      (stream) => stream.addField('pollSeconds'),
    );
    form.addSection('paging', (section) => {
      section.addOptionalGroup('paging', addPagingRows);
      section.addField('parallelism', { icon: 'random' });
    });
    form.addSection('request', (section) => {
      section.addField('params');
      section.addField('headers');
    });
    form.addSection('auth', addAuthRows);
    form.addSection('rows', (section) => {
      section.addField('format', { icon: 'file-text-o' });
      addForFormats(section, ['json', 'text'], (rows) => rows.addField('multiLines'));
      addForFormats(section, ['csv'], (rows) => {
        rows.addField('delimiter');
        rows.addField('decimal');
      });
      addForFormats(section, ['binary'], (rows) => rows.addField('chunkBytes'));
      addForFormats(section, ['json', 'csv', 'xml', 'text'], (rows) => rows.addField('charset'));
      addForFormats(section, ['json', 'csv', 'xml'], (rows) =>
        rows.addField('dateOrder', { icon: 'calendar' }),
      );
      section.addField('emit', { icon: 'envelope-o' });
      section.addField('topic', { icon: 'tasks' });
      addForFormats(section, ['json', 'xml'], (rows) => rows.addField('jsonField'));
    });
    form.addSection('checkpoint', (section) => {
      section.addField('incremental.name', { icon: 'bookmark-o' });
      section.addField('incremental.field', { icon: 'sort-amount-asc' });
      section.addField('incremental.param');
      section.addField('incremental.initial');
      section.addField('incremental.resumePath', { icon: 'link' });
      section.addField('commit', { icon: 'check' });
    });
    form.addSection('connection', (section) => {
      section.addField('retries', { icon: 'repeat' });
      section.addField('backoffSeconds');
      section.addField('requestsPerSecond', { icon: 'tachometer' });
      section.addField('timeoutSeconds', { icon: 'hourglass-o' });
      section.addField('maxReplyMegabytes');
      section.addField('tls', { icon: 'lock' });
      section.addField('proxy', { icon: 'exchange' });
    });
    form.addSection('job', addImportRows);
  },
});
