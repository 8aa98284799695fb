import type { Option } from '../options/declare';
import { isEnvReference } from '../options/read';
import {
  toInputText,
  type ChangeListener,
  createSelectControl,
  type Control,
  createDictionaryControl,
  createCheckboxControl,
  createListControl,
  createNumberControl,
  createJsonControl,
  createTextControl,
} from './controls';
import { sharedText, type MessageCatalog } from './strings';

export interface FieldSettings {
  /** A Font Awesome 4 name, such as `globe`. */
  icon?: string;
  /** Makes it a text area of this height. */
  rows?: number;
  /** Values to offer while typing. */
  suggestions?: readonly string[];
  /** For a list of groups: the fields to show. The others keep their values. */
  columns?: string[];
  /** Replaces the control that the option's type would select. */
  control?(onChange: ChangeListener): Control;
}

const INPUTS = 'input, select, textarea';

let lastId = 0;

function createInputId(): string {
  return `datagate-input-${++lastId}`;
}

/** The strings of one option: the keys under `option.<path>` in the message catalog. */
export class FieldLabels {
  constructor(
    private readonly strings: MessageCatalog,
    private readonly path: string,
  ) {}

  get label(): string {
    return this.strings.text(`option.${this.path}.label`);
  }

  find(part: string): string {
    return this.strings.find(`option.${this.path}.${part}`);
  }
}

export function createControl(
  option: Option<unknown>,
  value: unknown,
  labels: FieldLabels,
  settings: FieldSettings,
  onChange: ChangeListener,
): Control {
  const { type, enum: values, default: defaultValue } = option.schema;
  if (settings.control) return settings.control(onChange);
  if (values) {
    const choices = (values as string[]).map((choice): [string, string] => [
      choice,
      labels.find(`choices.${choice}`) || choice,
    ]);
    const none: [string, string] = ['', labels.find('placeholder') || sharedText('dialog.none')];
    return createSelectControl(onChange, defaultValue === undefined ? [none, ...choices] : choices);
  }
  // A list or boolean can be `${ENV}`, which only a text input can show.
  if (!isEnvReference(value)) {
    if (type === 'boolean') return createCheckboxControl(onChange);
    if (type === 'array' && !option.item?.fields)
      return createListControl(onChange, labels.find('placeholder') || labels.label);
    if (type === 'object' && !option.fields && (typeof value !== 'string' || value === ''))
      return createDictionaryControl(onChange);
  }
  const control =
    type === 'string'
      ? createTextControl(onChange, settings.rows)
      : type === 'integer' || type === 'number'
        ? createNumberControl(onChange)
        : createJsonControl(onChange, settings.rows);
  control.element.attr('placeholder', labels.find('placeholder') || toInputText(defaultValue));
  return control;
}

export function createIcon(name: string): JQuery {
  return $('<i aria-hidden="true">').addClass(`fa fa-fw fa-${name}`);
}

export interface RowSettings extends FieldSettings {
  required?: boolean;
  /** Whether it is a cell of a single-line list item, whose label is in the list header. */
  cell?: boolean;
}

/** Lays out a form row in Node-RED's style: icon, label and control, with the hint and validation message below. */
export function createFieldRow(
  element: JQuery,
  labels: FieldLabels,
  settings: RowSettings,
): { row: JQuery; message: JQuery } {
  const input = element.find(INPUTS).addBack(INPUTS).first();
  const isList = element.hasClass('datagate-list');
  if (!input.attr('id')) input.attr('id', createInputId());
  if (settings.required) input.attr('aria-required', 'true');
  const message = $('<div class="datagate-problem" aria-live="polite">');
  const body = $('<div class="datagate-control">').append(element);
  if (settings.suggestions) {
    const id = createInputId();
    input.attr('list', id);
    body.append($('<datalist>', { id }).append(settings.suggestions.map((choice) => new Option(choice))));
  }
  if (settings.cell) {
    input.attr('aria-label', labels.label);
    return { row: body.append(message), message };
  }
  const label = $('<label>').attr('for', (!isList && input.attr('id')) || null);
  const text = $('<span>')
    .text(labels.label)
    .toggleClass('datagate-required', settings.required === true);
  const row = $('<div class="form-row datagate-row">').toggleClass('datagate-wide', isList);
  if (element.is(':checkbox')) {
    row.append('<span>', body.append(label.addClass('datagate-flag').append(element, text)));
  } else {
    row.append(label.append(createIcon(settings.icon ?? (isList ? 'list' : 'angle-right')), text), body);
  }
  if (labels.find('unit')) body.append($('<span class="datagate-unit">').text(labels.find('unit')));
  body.append(message);
  if (labels.find('hint')) body.append($('<div class="datagate-hint">').text(labels.find('hint')));
  return { row, message };
}
