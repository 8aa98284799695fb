import { type Fields, isRecord } from '../json/objects';
import { getPropertyPath } from '../json/property-path';
import type { Option, Options } from '../options/declare';
import { readOptions } from '../options/read';
import { type ChangeListener, type Control, createCheckboxControl, createRowsControl } from './controls';
import { getOption, setValue, withDefaults } from './form-values';
import { createControl, createFieldRow, type FieldSettings, createIcon, FieldLabels } from './field';
import { isBlank } from './validation';
import type { FormState } from './form-state';
import type { Translate } from './strings';

/** An option's name, or `group.field`. */
export type Path<V> = {
  [K in keyof V & string]:
    K | (NonNullable<V[K]> extends unknown[] ? never : `${K}.${keyof NonNullable<V[K]> & string}`);
}[keyof V & string];

type Item<V, K> = K extends keyof V ? (NonNullable<V[K]> extends (infer I)[] ? I : never) : Fields;

/** The record that a form edits: the node's options, or one item of a list. */
export interface Scope {
  options: Options;
  formValues: Fields;
  /** The prefix of an option's catalog key, such as `ports.`. */
  keyPrefix: string;
  /** The prefix of an option's path in a validation issue, such as `ports[0].`. */
  pathPrefix: () => string;
  /** Whether the fields are laid out as cells on one line. */
  cells?: boolean;
}

const ICONS: Record<string, string> = {
  name: 'tag',
  url: 'globe',
  path: 'globe',
  schema: 'columns',
  tls: 'lock',
};

/** Adds rows to a dialog, in order. `V` is the type of the values that it edits. */
export class Form<V> {
  /** Looks up a string in the node's message catalog, then in the shared one. */
  readonly text: Translate;

  constructor(
    private readonly state: FormState,
    private readonly scope: Scope,
    readonly element: JQuery,
  ) {
    this.text = state.settings.strings.text;
  }

  /** The node as it was when the dialog opened. */
  get node(): EditorNode {
    return this.state.settings.node;
  }

  /** The current values with defaults applied, not validated. */
  get values(): Partial<V> {
    return withDefaults(this.scope.options, this.scope.formValues) as Partial<V>;
  }

  /** The node's options as they would be saved. */
  get config(): Fields {
    return this.state.config;
  }

  /** Parses the values as the runtime does. Throws the first validation error. */
  read(): V {
    const { options, formValues } = this.scope;
    return readOptions(options, formValues === this.state.formValues ? this.config : formValues) as V;
  }

  set(path: Path<V>, value: unknown): void {
    setValue(this.scope.formValues, path, value);
    const fullPath = this.scope.pathPrefix() + path;
    const affected = this.state.fields.filter((element) => `${element.path()}.`.startsWith(`${fullPath}.`));
    for (const element of affected) element.redraw();
    this.state.refresh();
  }

  /** `listener` is called when the dialog opens and after every change. */
  onChange(listener: (values: Partial<V>) => void): void {
    this.state.listeners.push(() => listener(this.values));
  }

  /** Adds a row for an option, with the control for its declared type. */
  addField(path: Path<V>, settings: FieldSettings = {}): void {
    const option = getOption(this.scope.options, path);
    if (option.configType) return this.#addConfigSelect(path, settings);
    if (option.item?.fields && !settings.control) return this.#addList(path, settings);
    const value = getPropertyPath(this.scope.formValues, path);
    this.#addControl(path, settings, (onChange) =>
      createControl(option, value, this.#getLabels(path), settings, onChange),
    );
  }

  /** Adds a list of groups with a nested form for each item, instead of one line. */
  addList<K extends Path<V>>(
    path: K,
    build: (item: Form<Item<V, K>>) => void,
    settings: FieldSettings = {},
  ): void {
    this.#addList(path, settings, build as (item: Form<Fields>) => void);
  }

  addCredential(name: string, settings: FieldSettings = {}): void {
    const input = this.#getNodeRedInput(name).on('input', () => this.state.refresh());
    input.attr('placeholder', this.#getLabels(name).find('placeholder'));
    this.element.append(
      createFieldRow(input, this.#getLabels(name), { icon: 'key', ...settings }).row.attr(
        'data-credential',
        name,
      ),
    );
  }

  /** Returns `__PWRD__` for a stored password that has not been edited. */
  getCredentialValue(name: string): string {
    return String(this.#getNodeRedInput(name).val());
  }

  /** Adds a collapsible section titled `section.<key>`. It starts expanded if a value differs from its default. */
  addSection(key: string, build: (form: Form<V>) => void, { open = false } = {}): void {
    const summary = $('<summary>').text(this.text(`section.${key}`));
    const details = $('<details class="datagate-section">').attr('data-section', key).append(summary);
    build(this.#createNestedForm(details));
    const secrets = details.find('[data-credential] input').toArray();
    details.prop(
      'open',
      open || details.has('.datagate-altered').length > 0 || secrets.some((element) => $(element).val()),
    );
  }

  /** Adds rows that are visible only while the predicate is true. With `discard`, hidden values are not saved. */
  addConditional(
    isVisible: (values: Partial<V>) => unknown,
    build: (form: Form<V>) => void,
    { discard = false } = {},
  ): void {
    const element = $('<div class="datagate-when">');
    this.state.conditionals.push({ element, discard, isVisible: () => Boolean(isVisible(this.values)) });
    build(this.#createNestedForm(element));
  }

  /** Adds a checkbox that enables the group at `path`, and the group's rows. */
  addOptionalGroup(path: Path<V>, build: (form: Form<V>) => void): void {
    const { options, formValues } = this.scope;
    const { fields = {} } = getOption(options, path);
    let savedValue = getPropertyPath(formValues, path);
    let isEnabled = !isBlank(savedValue);
    const toggle = createCheckboxControl((checked) => {
      if (!checked) savedValue = getPropertyPath(formValues, path);
      this.set(path, checked ? withDefaults(fields, isRecord(savedValue) ? savedValue : {}) : undefined);
      // A group without defaults is still blank just after it is enabled.
      toggle.setValue((isEnabled = checked === true));
      this.state.refresh();
    });
    toggle.setValue(isEnabled);
    const { row, message } = createFieldRow(toggle.element, this.#getLabels(path), {});
    const redraw = (): void => toggle.setValue((isEnabled = !isBlank(getPropertyPath(formValues, path))));
    this.state.fields.push({
      row,
      message,
      input: toggle.element,
      path: () => this.scope.pathPrefix() + path,
      redraw,
    });
    this.element.append(row.attr('data-toggle-option', path).toggleClass('datagate-altered', isEnabled));
    this.addConditional(() => isEnabled, build);
  }

  /** Adds a labeled row that is not an option. Its strings are under `option.<key>`. */
  addRow(key: string, element: JQuery, settings: FieldSettings = {}): void {
    this.element.append(createFieldRow(element, this.#getLabels(key), settings).row);
  }

  /** Adds `elements` as a full-width row. */
  add(...elements: JQuery[]): void {
    this.element.append($('<div class="form-row">').append(elements));
  }

  addTip(key: string): void {
    this.add(
      $('<div class="form-tips">').append(createIcon('info-circle'), ' ', $('<span>').text(this.text(key))),
    );
  }

  #createNestedForm(element: JQuery): Form<V> {
    return new Form(this.state, this.scope, element.appendTo(this.element));
  }

  #getLabels(path: string): FieldLabels {
    return new FieldLabels(this.state.settings.strings, this.scope.keyPrefix + path);
  }

  #getNodeRedInput(name: string): JQuery {
    return $(`#${this.state.settings.prefix}-${name}`);
  }

  #addControl(path: string, settings: FieldSettings, create: (onChange: ChangeListener) => Control): void {
    const { formValues, options, cells: cell = false, keyPrefix, pathPrefix } = this.scope;
    const { schema, required } = getOption(options, path);
    const control = create((value) => {
      setValue(formValues, path, value);
      this.state.refresh();
    });
    const defaultSettings = ICONS[path] ? { icon: ICONS[path] } : {};
    const { row, message } = createFieldRow(control.element, this.#getLabels(path), {
      ...defaultSettings,
      ...settings,
      required,
      cell,
    });
    const value = getPropertyPath(formValues, path);
    const isModified = !isBlank(value) && JSON.stringify(value) !== JSON.stringify(schema.default ?? []);
    this.element.append(
      row.attr('data-option', keyPrefix + path).toggleClass('datagate-altered', isModified),
    );
    const redraw = (): void => {
      const current = getPropertyPath(formValues, path);
      control.setValue(isBlank(current) ? structuredClone(schema.default) : current);
    };
    this.state.fields.push({ row, message, input: control.element, path: () => pathPrefix() + path, redraw });
    redraw();
  }

  /** Node-RED creates and saves the select itself; this moves it into the form. */
  #addConfigSelect(path: string, settings: FieldSettings): void {
    const select = this.#getNodeRedInput(path);
    const element = select.parent().addClass('datagate-picker').css('width', '');
    const none = this.#getLabels(path).find('placeholder');
    this.#addControl(path, { icon: 'cog', ...settings }, (onChange) => {
      select.on('change', () => {
        if (none) select.children('[value=_ADD_]').text(none);
        onChange(select.val() === '_ADD_' ? '' : select.val());
      });
      return { element, setValue: (id) => select.val((id as string | undefined) ?? '_ADD_') };
    });
  }

  #addList(path: string, settings: FieldSettings, build?: (item: Form<Fields>) => void): void {
    const option = getOption(this.scope.options, path);
    const value = getPropertyPath(this.scope.formValues, path);
    if (value && !Array.isArray(value) && !isRecord(value))
      return this.#addControl(path, settings, (onChange) =>
        createControl(option, value, this.#getLabels(path), settings, onChange),
      );
    const options = (option.item as Option<unknown>).fields ?? {};
    const names = settings.columns ?? Object.keys(options);
    const createHeading = (name: string): JQuery =>
      $('<div>')
        .text(this.#getLabels(`${path}.${name}`).label)
        .toggleClass('datagate-narrow', options[name]?.schema.type === 'boolean');
    this.#addControl(path, settings, (onChange) => {
      const rows = createRowsControl({
        onChange,
        header: build ? undefined : $('<div class="datagate-cells">').append(names.map(createHeading)),
        renderRow: (row, formValues) => {
          const pathPrefix = (): string =>
            `${this.scope.pathPrefix()}${path}[${rows.getItems().indexOf(formValues)}].`;
          const scope = {
            options,
            formValues,
            pathPrefix,
            keyPrefix: `${this.scope.keyPrefix}${path}.`,
            cells: !build,
          };
          const item = new Form<Fields>(this.state, scope, row.toggleClass('datagate-cells', !build));
          if (build) build(item);
          else for (const name of names) item.addField(name);
        },
      });
      const show = (listValue: unknown): void => {
        // Rows edit their items in place, so a default list must be stored in the form values.
        const items = [listValue ?? []].flat();
        if (items.length > 0) setValue(this.scope.formValues, path, items);
        rows.setValue(items);
      };
      return { element: rows.element, setValue: show };
    });
  }
}
