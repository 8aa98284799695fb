import {
  createButton,
  formatCell,
  createSelectControl,
  type Column,
  type Control,
  AsyncResult,
  createTextControl,
} from '../../lib/editor';
import { GatewayError } from '../../lib/errors';
import { getOwn } from '../../lib/json/objects';
import { parseJson } from '../../lib/json/parse';
import { writeJson } from '../../lib/json/write';
import { text } from '../panel';
import type { Store, Version } from './store';

function isText({ type }: Column): boolean {
  return type === 'String' || type === 'Timestamp';
}

/** A blank field removes the property. A scalar that is not JSON is sent as a string, which the store validates. */
function parseField(column: Column, input: string): unknown {
  if (input === '') return null;
  if (isText(column)) return input;
  try {
    return parseJson(input, { trailingZeros: true });
  } catch {
    if (isStructured(column)) throw new Error(text('stores.invalidJson', { name: column.name }));
    return input;
  }
}

function isStructured({ type = '' }: Column): boolean {
  return /^(?:List|Map|Json)/.test(type);
}

function createControl(column: Column, value: unknown, change: (input: string) => void): Control {
  const initialText = isText(column) || value === undefined ? formatCell(value) : writeJson(value);
  const isLong = initialText.includes('\n') || isStructured(column);
  const control =
    column.type === 'Boolean'
      ? createSelectControl(
          change,
          ['', 'true', 'false'].map((choice) => [choice, choice]),
        )
      : createTextControl(change, isLong ? 3 : 1);
  control.setValue(initialText);
  return control;
}

/** Creates the form that edits `version`, or adds a row. Only edited fields are sent. */
export function createRowForm(store: Store, version: Version | undefined, close: () => void): JQuery {
  const inputs = new Map<Column, string>();
  const fields = store.columns.map((column) => {
    const value = version && getOwn(version.row, column.name);
    const { element } = createControl(column, value, (input) => inputs.set(column, input));
    if (column.name === store.key)
      element.prop('readOnly', Boolean(version)).attr('placeholder', text('stores.generated'));
    const caption = $('<span>')
      .text(column.name)
      .append($('<small>').text(column.type ?? ''));
    return $('<label>').append(caption, element.attr('aria-label', column.name));
  });

  const result = new AsyncResult();
  const save = (): Promise<void> =>
    result.show(async () => {
      const changes = Array.from(inputs, ([column, input]) => [column.name, parseField(column, input)]);
      if (version) await store.update(version, Object.fromEntries(changes)).catch(rethrowConflict);
      else await store.create(Object.fromEntries(changes.filter(([, value]) => value !== null)));
      close();
      return [];
    });
  const submit = createButton(text('stores.save'), 'check', save);
  const buttons = $('<div class="datagate-tools">').append(
    submit,
    createButton(text('stores.cancel'), 'times', close),
  );
  const heading = $('<strong>').text(text(version ? 'stores.edit' : 'stores.add'));
  return $('<div class="datagate-card datagate-row-form">')
    .append(heading, fields, result.element, buttons)
    .on('keydown', 'input', ({ key }) => {
      if (key === 'Enter') submit.trigger('click');
    });
}

function rethrowConflict(error: unknown): never {
  const isConflict = error instanceof GatewayError && error.code === 'precondition_failed';
  throw isConflict ? new Error(text('stores.overtaken')) : error;
}
