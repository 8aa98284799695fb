/** The format, its schema and its settings. */
import {
  createSelectControl,
  type Control,
  createDictionaryControl,
  type Form,
  createHint,
  createTextControl,
} from '../../lib/editor';
import { type Fields, isRecord } from '../../lib/json/objects';
import type { NodeOptions } from '../options';
import type { FormatEntry, Suggestion } from '../preview/protocol';
import { requestPreview } from './preview-client';

interface SettingRow {
  /** The formats that have it; by default, all. */
  formats?: string[];
  icon: string;
  /** The first choice is the default. */
  choices?: string[];
  rows?: number;
}

const BUILT_IN = ['text', 'csv', 'tsv', 'json', 'clf', 'syslog', 'grok', 'avro', 'wrangler'];
const TABLE_FORMATS = ['csv', 'tsv'];
const MAIN_SETTINGS: Record<string, SettingRow> = {
  pattern: { formats: ['grok'], icon: 'asterisk', rows: 2 },
  recipe: { formats: ['wrangler'], icon: 'list-ol', rows: 5 },
};
const ADVANCED_SETTINGS: Record<string, SettingRow> = {
  header: { formats: TABLE_FORMATS, icon: 'header', choices: ['auto', 'true', 'false'] },
  delimiter: { formats: TABLE_FORMATS, icon: 'ellipsis-v' },
  decimal: { formats: TABLE_FORMATS, icon: 'calculator', choices: ['auto', '.', ','] },
  serial_dates: { formats: TABLE_FORMATS, icon: 'calendar-o', choices: ['off', '1900', '1904'] },
  patterns: { formats: ['grok'], icon: 'book', rows: 3 },
  date_order: { icon: 'calendar', choices: ['auto', 'dmy', 'mdy'] },
  charset: { icon: 'language' },
  on_error: { icon: 'exclamation-triangle', choices: ['null', 'skip', 'text'] },
  drop: { icon: 'minus-circle' },
};
const COMMON_SETTINGS = ['date_order', 'on_error', 'drop', 'charset'];
/** Message catalog keys cannot contain these characters. */
const CHOICE_KEYS: Record<string, string> = { '.': 'point', ',': 'comma' };

export class FormatRows {
  readonly #form: Form<NodeOptions>;
  /** Restores a format's settings when it is selected again. */
  readonly #settingsByFormat = new Map<string, Fields>();
  #entries: FormatEntry[] = [];
  #suggestedDateOrder: string | undefined;

  constructor(form: Form<NodeOptions>) {
    this.#form = form;
  }

  get #name(): string {
    return (this.#form.values.format ?? '').toLowerCase();
  }

  get #settings(): Fields {
    const { settings } = this.#form.values;
    return isRecord(settings) ? settings : {};
  }

  apply({ name, schema, settings }: Suggestion): void {
    this.#selectFormat(name);
    this.#form.set('schema', schema);
    const { date_order: dateOrder, ...commonSettings } = this.#getCommonSettings();
    // The date order of the previous sample must not apply to this one.
    if (dateOrder !== undefined && dateOrder !== this.#suggestedDateOrder)
      commonSettings.date_order = dateOrder;
    this.#form.set('settings', { ...commonSettings, ...settings });
    this.#suggestedDateOrder = settings.date_order;
  }

  addMainRows(): void {
    const form = this.#form;
    const description = createHint('');
    const select = createSelectControl(
      (name) => this.#selectFormat(name),
      BUILT_IN.map((name) => [name, name]),
    );
    const show = (name: unknown): void => {
      const plugins = this.#entries
        .map((entry) => entry.name)
        .filter((candidate) => !BUILT_IN.includes(candidate));
      select.setValue(name);
      select.element.append(
        [...new Set(plugins)]
          .filter((candidate) => candidate !== name)
          .map((candidate) => new Option(candidate)),
      );
    };
    form.addField('format', {
      icon: 'file-code-o',
      control: () => ({ element: select.element, setValue: show }),
    });
    select.element.after(description);
    this.#addSettings(form, MAIN_SETTINGS);
    form.addField('schema', { rows: 3 });

    const updateDescription = (): void => {
      const entry = this.#entries.find(({ name }) => name === this.#name);
      const help = Object.entries(entry?.settings ?? {}).map(([name, line]) => `${name}: ${line}`);
      description.text(
        BUILT_IN.includes(this.#name)
          ? form.text(`format.${this.#name}`)
          : (entry?.problem ?? [entry?.description, ...help].join(' ')),
      );
      const grokPlaceholder = this.#name === 'grok' ? form.text('schemaOfPattern') : '';
      form.element
        .find('[data-option=schema] textarea')
        .attr('placeholder', grokPlaceholder || entry?.schema || form.text('option.schema.placeholder'));
    };
    let listedCatalog: string | undefined;
    form.onChange(({ catalog = '' }) => {
      updateDescription();
      if (catalog === listedCatalog) return;
      listedCatalog = catalog;
      // If the request fails, the built-in formats can still be selected.
      void requestPreview<{ formats: FormatEntry[] }>('formats', form).then(
        ({ formats }) => {
          this.#entries = formats;
          show(form.values.format);
          updateDescription();
        },
        () => {},
      );
    });
  }

  addAdvancedRows(section: Form<NodeOptions>): void {
    this.#addSettings(section, ADVANCED_SETTINGS);
    section.addField('settings', { control: (change) => this.#createOtherSettingsControl(change) });
  }

  #getCommonSettings(): Fields {
    return pickSettings(this.#settings, (name) => COMMON_SETTINGS.includes(name));
  }

  #selectFormat(name: string): void {
    this.#settingsByFormat.set(this.#name, this.#settings);
    const settings = { ...this.#settingsByFormat.get(name), ...this.#getCommonSettings() };
    this.#form.set('format', name);
    this.#form.set('settings', Object.keys(settings).length > 0 ? settings : undefined);
  }

  #hasRow(name: string): boolean {
    const row = Object.entries({ ...MAIN_SETTINGS, ...ADVANCED_SETTINGS }).find(
      ([candidate]) => candidate === name,
    )?.[1];
    return row !== undefined && (row.formats?.includes(this.#name) ?? true);
  }

  #addSettings(form: Form<NodeOptions>, rows: Record<string, SettingRow>): void {
    for (const [name, { icon, choices, rows: height }] of Object.entries(rows)) {
      const change = (value: string): void => {
        const isBlank = value === '' || value === choices?.[0];
        form.set(
          'settings',
          pickSettings({ ...this.#settings, [name]: value }, (candidate) => candidate !== name || !isBlank),
        );
      };
      const getLabel = (candidate: string): string =>
        form.text(`option.${name}.choices.${CHOICE_KEYS[candidate] ?? candidate}`);
      const control = choices
        ? createSelectControl(
            change,
            choices.map((candidate) => [candidate, getLabel(candidate)]),
          )
        : createTextControl(change, height);
      control.element.attr('data-setting', name);
      if (!choices) control.element.attr('placeholder', form.text(`option.${name}.placeholder`));
      form.addConditional(
        () => this.#hasRow(name),
        (visibleForm) => visibleForm.addRow(name, control.element, { icon }),
      );
      form.onChange(() => {
        const value = this.#settings[name] ?? choices?.[0] ?? '';
        if (value !== control.element.val())
          control.setValue(Array.isArray(value) ? value.join('\n') : value);
      });
    }
  }

  /** The settings that have no row of their own, as a list of names and values. */
  #createOtherSettingsControl(change: (value: unknown) => void): Control {
    const list = createDictionaryControl((others) =>
      change({ ...pickSettings(this.#settings, (name) => this.#hasRow(name)), ...(others as Fields) }),
    );
    return {
      element: list.element,
      setValue: () => list.setValue(pickSettings(this.#settings, (name) => !this.#hasRow(name))),
    };
  }
}

function pickSettings(settings: Fields, predicate: (name: string) => boolean): Fields {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => predicate(name)));
}
