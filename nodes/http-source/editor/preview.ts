import omit from 'lodash/omit';
import {
  createButton,
  createDataTable,
  createErrorMessage,
  type Form,
  createHint,
  AsyncResult,
  request,
  requestJson,
  createTextControl,
} from '../../lib/editor';
import { parseJson } from '../../lib/json/parse';
import { credentials, options, type Settings } from '../options';
import type { ImportResult, PreviewResult, RowOptions, Suggestion } from '../preview/result';

const CREDENTIALS = Object.keys(credentials);
const ROW_OPTION_NAMES = ['multiLines', 'contentField'] as const;

/** Adds the Preview button and the area for its result. */
export function addPreviewRows(form: Form<Settings>): void {
  let sample = '{"payload": {}}';
  const control = createTextControl((text) => (sample = text));
  control.setValue(sample);
  form.addConditional(
    ({ url, params, headers, body }) => /\{\{[^{}"]+\}\}/.test(JSON.stringify([url, params, headers, body])),
    (rows) => rows.addRow('sample', control.element, { icon: 'envelope-o' }),
  );
  const outcome = new AsyncResult();
  let detected: RowOptions = {};
  const fetchPage = async (): Promise<JQuery[]> => {
    const enteredSecrets = Object.fromEntries(
      CREDENTIALS.map((name) => [name, form.getCredentialValue(name)]),
    );
    // A value that the last preview detected is detected again, because the URL may have changed.
    const staleNames = ROW_OPTION_NAMES.filter(
      (name) => detected[name] && detected[name] === form.values[name],
    );
    const json = {
      id: form.node.id,
      config: omit(form.config, staleNames),
      credentials: enteredSecrets,
      message: parseJson(sample || '{}'),
    };
    const result = await requestJson<PreviewResult>('http-source/preview', { json });
    // The table depends on these options, so Done must save them even without "Use these settings".
    detected = result.suggestion;
    for (const name of ROW_OPTION_NAMES) {
      if (detected[name] || staleNames.includes(name)) form.set(name, detected[name]);
    }
    return renderPreview(form, result);
  };
  const run = createButton(form.text('preview.run'), 'eye', () => outcome.show(fetchPage));
  form.add(run, $('<span class="datagate-unit">').text(form.text('preview.hint')), outcome.element);
}

function renderPreview(form: Form<Settings>, result: PreviewResult): JQuery[] {
  const { status, total, rows, columns, rejected, firstError, suggestion, notice } = result;
  const elements = [
    createHint(form.text('preview.summary', { status, rows: total, shown: rows.length })),
    createDataTable(rows, { columns }),
  ];
  if (rejected > 0)
    elements.push(createErrorMessage(form.text('preview.rejected', { number: rejected, first: firstError })));
  if (notice) {
    const text = form.text(`preview.notice.${notice.kind}`, { ...notice });
    elements.push(notice.kind === 'possible' ? createHint(text) : createErrorMessage(text));
  }
  if (Object.keys(suggestion).length > 0) elements.push(renderSuggestion(form, result));
  return elements;
}

function renderSuggestion(form: Form<Settings>, { suggestion, pageCount }: PreviewResult): JQuery {
  const lines = Object.entries(suggestion).map(([name, value]) => {
    if (value === true) return form.text(`option.${name}.label`);
    if (name !== 'paging') return `${form.text(`option.${name}.label`)}: ${value}`;
    const { type, field, cursorPath, start } = value;
    const firstValue = start && `${form.text('option.paging.start.label')}: ${start}`;
    const details = [form.text(`option.paging.type.choices.${type}`), field, cursorPath, firstValue];
    return `${form.text('option.paging.type.label')}: ${details.filter(Boolean).join(', ')}`;
  });
  const box = $('<div class="form-tips">').css('margin-top', 6);
  const apply = createButton(form.text('preview.apply'), 'check', () => {
    for (const [name, value] of Object.entries(suggestion)) form.set(name as keyof Suggestion, value);
    box.text(form.text('preview.applied'));
  });
  const heading = $('<div>').text(form.text('preview.suggested', { count: pageCount }));
  return box.append(heading, lines.map(createHint), apply.css('margin-top', 6));
}

/** Adds a text area for a SeaTunnel job, and a button that copies its Http source into the dialog. */
export function addImportRows(form: Form<Settings>): void {
  let job = '';
  const outcome = new AsyncResult();
  const importJob = async (): Promise<JQuery[]> => {
    const result = JSON.parse((await request('http-source/import', { json: { job } })).text) as ImportResult;
    for (const name of Object.keys(options) as (keyof Settings)[]) {
      if (!options[name].configType) form.set(name, result.config[name]);
    }
    // A secret that was stored for the previous URL must not be sent to the job's URL.
    for (const name of CREDENTIALS) $(`#node-input-${name}`).val(result.credentials[name] ?? '');
    return [form.text('job.done'), ...result.notes].map(createHint);
  };
  form.addRow('job', createTextControl((text) => (job = text), 8).element, { icon: 'file-text-o' });
  form.add(
    createButton(form.text('job.run'), 'download', () => outcome.show(importJob)),
    outcome.element,
  );
}
