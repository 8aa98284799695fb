import { type Fields, isRecord } from '../json/objects';
import { parseIfJson } from './validation';
import { sharedText } from './strings';

/** The input widget for one value. */
export interface Control {
  element: JQuery;
  setValue(value: unknown): void;
}

export type ChangeListener = (value: unknown) => void;

export function toInputText(value: unknown): string {
  if (typeof value === 'string') return value;
  return value === undefined || value === null ? '' : JSON.stringify(value, null, 2);
}

/** Creates a text input, or a text area if `rows` is greater than 1. */
export function createTextControl(onChange: (text: string) => void, rows = 1): Control {
  const element = rows > 1 ? $('<textarea>', { rows }) : $('<input type="text">');
  element
    .attr({ spellcheck: 'false', autocomplete: 'off' })
    .on('input', () => onChange(String(element.val())));
  return {
    element,
    setValue: (value) =>
      element.val(rows > 1 ? toInputText(value) : toInputText(value).replace(/\n\s*/g, ' ')),
  };
}

/** Input that is not a canonical number, such as `${ENV}`, is stored as a string. */
export function createNumberControl(onChange: ChangeListener): Control {
  const control = createTextControl((text) =>
    onChange(/\d/.test(text) && String(Number(text)) === text ? Number(text) : text),
  );
  control.element.addClass('datagate-number');
  return control;
}

/** Stores a JSON object or array parsed, and any other input as a string. */
export function createJsonControl(onChange: ChangeListener, rows?: number): Control {
  return createTextControl((text) => onChange(parseIfJson(text)), rows);
}

export function createCheckboxControl(onChange: ChangeListener): Control {
  const element = $('<input type="checkbox">').on('change', () => onChange(element.prop('checked')));
  return {
    element,
    setValue: (value) => element.prop('checked', [true, 'true', 1].includes(value as string)),
  };
}

/** `choices` are pairs of value and label. A value that is not listed is added as a choice. */
export function createSelectControl(onChange: (value: string) => void, choices: [string, string][]): Control {
  const element = $('<select>').on('change', () => onChange(String(element.val())));
  const setValue = (value: unknown): void => {
    const selected = toInputText(value);
    const allChoices = choices.some(([choice]) => choice === selected)
      ? choices
      : [...choices, [selected, selected]];
    element.empty().append(allChoices.map(([choice, label]) => new Option(label, choice)));
    element.val(selected);
  };
  return { element, setValue };
}

export interface RowsSettings {
  renderRow: (row: JQuery, item: Fields) => void;
  onChange: (items: Fields[]) => void;
  header?: JQuery | undefined;
}

/** Wraps Node-RED's `editableList`. The row renderer edits each item in place. */
export function createRowsControl({
  renderRow,
  onChange,
  header,
}: RowsSettings): Control & { getItems(): Fields[] } {
  const list = $('<ol>');
  const element = $('<div class="datagate-list">').append(list);
  const getItems = (): Fields[] =>
    list
      .children('li:not(.red-ui-editableList-item-deleting)')
      .children('.red-ui-editableList-item-content')
      .toArray()
      .map((row) => $(row).data('data'));
  let isPopulating = false;
  const notifyChange = (): void => {
    if (!isPopulating) onChange(getItems());
  };
  list.editableList({
    header,
    removable: true,
    sortable: true,
    scrollOnAdd: false,
    addItem(row: JQuery, _index: number, item: Fields): void {
      renderRow(row, item);
      notifyChange();
      if (!isPopulating) row.find(':input').first().trigger('focus');
    },
    sortItems: notifyChange,
  });
  // Node-RED reports a removal only after the row has faded out, which can be after the dialog is saved.
  list.on('click', '.red-ui-editableList-item-remove', notifyChange);
  const setValue = (value: unknown): void => {
    isPopulating = true;
    list.editableList('empty');
    list.editableList('addItems', Array.isArray(value) ? value : []);
    isPopulating = false;
  };
  return { element, setValue, getItems };
}

/** A list whose rows are text inputs. `columns` maps each input's key to its placeholder. */
function createTextRowsControl(
  columns: Record<string, string>,
  onChange: (items: Fields[]) => void,
): Control {
  const rows = createRowsControl({
    onChange,
    renderRow(row, item) {
      for (const [key, placeholder] of Object.entries(columns)) {
        const cell = createTextControl((text) => {
          item[key] = text;
          onChange(rows.getItems());
        });
        cell.setValue(item[key]);
        row.addClass('datagate-cells').append(cell.element.attr({ placeholder, 'aria-label': placeholder }));
      }
    },
  });
  return rows;
}

export function createListControl(onChange: ChangeListener, placeholder: string): Control {
  const rows = createTextRowsControl({ value: placeholder }, (items) =>
    onChange(items.map(({ value }) => value ?? '')),
  );
  return { ...rows, setValue: (list) => rows.setValue([list ?? []].flat().map((value) => ({ value }))) };
}

export function createDictionaryControl(onChange: ChangeListener): Control {
  const columns = { name: sharedText('dialog.name'), value: sharedText('dialog.value') };
  const rows = createTextRowsControl(columns, (items) => {
    const namedItems = items.filter(({ name }) => name);
    onChange(Object.fromEntries(namedItems.map(({ name, value }) => [name, value ?? ''])));
  });
  const setValue = (record: unknown): void =>
    rows.setValue(Object.entries(isRecord(record) ? record : {}).map(([name, value]) => ({ name, value })));
  return { ...rows, setValue };
}
