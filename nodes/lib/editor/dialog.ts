import type { Fields } from '../json/objects';
import { type Options, text, type Values } from '../options/declare';
import { toFormValues, withDefaults } from './form-values';
import { Form } from './form';
import { createLabelReplacer } from './option-labels';
import { COLORS } from './palette.mts';
import { type Checks, validateOption, type ValidationRules } from './validation';
import { FormState } from './form-state';
import { MessageCatalog, type Translate } from './strings';

type Named<O extends Options> = Values<O> & { name: string | undefined };

export interface Dialog<O extends Options> {
  options: O;
  credentials?: Record<string, 'password' | 'text'>;
  inputs?: 0 | 1;
  outputs?: number | ((values: Partial<Named<O>>) => number);
  /** Values for a new node that differ from the options' defaults. */
  initial?: Partial<Record<keyof O, unknown>>;
  /** Options in which a new node must differ from the others of its type: `view` becomes `view2`. */
  unique?: (keyof O & string)[];
  checks?: Checks<Named<O>>;
  /** The label of a node that has no name. */
  label?(values: Partial<Named<O>>, text: Translate): string | undefined;
  /** Adds the rows. If it adds none for `name`, that row is inserted first. */
  form(form: Form<Named<O>>): void;
}

/** Creates the default export of `editor/<type>.ts`: a factory for the definition that `registerType` takes. */
export function defineDialog<O extends Options>(dialog: Dialog<O>): (type: string) => object {
  return (type) => new NodeType(type, dialog as unknown as Dialog<Options>).createDefinition();
}

class NodeType {
  readonly #options: Options;
  readonly #rules: ValidationRules;
  readonly #strings: MessageCatalog;
  readonly #replaceLabels: (message: string) => string;
  readonly #isConfig: boolean;
  readonly #prefix: string;
  #formState: FormState | undefined;

  constructor(
    private readonly type: string,
    private readonly dialog: Dialog<Options>,
  ) {
    this.#options = { name: text(), ...dialog.options };
    this.#strings = new MessageCatalog(type);
    this.#replaceLabels = createLabelReplacer(this.#options, this.#strings);
    const checks = (dialog.checks ?? {}) as Checks<Fields>;
    this.#rules = { options: this.#options, checks, text: this.#strings.text };
    this.#isConfig = !COLORS[type];
    this.#prefix = this.#isConfig ? 'node-config-input' : 'node-input';
  }

  createDefinition(): object {
    const { type, dialog } = this;
    const strings = this.#strings;
    const credentials = Object.entries(dialog.credentials ?? {}).map(([name, kind]) => [
      name,
      { type: kind },
    ]);
    const defaults = this.#createDefaults();
    const initial = Object.fromEntries(Object.entries(defaults).map(([name, { value }]) => [name, value]));
    const outputs = this.#getOutputCount(initial);
    const hasVariableOutputs = typeof dialog.outputs === 'function';
    if (hasVariableOutputs) defaults.outputs = { value: outputs };
    this.#writeTemplate();
    return {
      defaults,
      credentials: credentials.length > 0 ? Object.fromEntries(credentials) : undefined,
      color: COLORS[type],
      icon: this.#isConfig ? undefined : `${type}.svg`,
      inputs: dialog.inputs ?? 0,
      // With a fixed number, Node-RED drops the extra wires of a flow that omits `outputs`.
      outputs: hasVariableOutputs ? undefined : outputs,
      paletteLabel: strings.find('paletteLabel') || type,
      outputLabels: (index: number) => strings.find(`output.${index}`),
      label: withNode((node) => this.#getLabel(node)),
      labelStyle: withNode((node) => (node.name ? 'node_label_italic' : '')),
      onadd: withNode((node) => this.#makeUnique(node)),
      oneditprepare: withNode((node) => this.#open(node)),
      oneditsave: withNode((node) => this.#save(node)),
    };
  }

  #getValues(config: Fields): Fields {
    return withDefaults(this.#options, toFormValues(this.#options, config));
  }

  #getOutputCount(config: Fields): number {
    const { outputs = 0 } = this.dialog;
    return typeof outputs === 'function' ? outputs(this.#getValues(config)) : outputs;
  }

  #getLabel(node: EditorNode): unknown {
    const values = this.#getValues(node);
    const { text: translate } = this.#strings;
    return (
      values.name || this.dialog.label?.(values, translate) || this.#strings.find('paletteLabel') || this.type
    );
  }

  #createDefaults(): Record<string, Fields> {
    const { initial = {} } = this.dialog;
    const rules = this.#rules;
    const replaceLabels = this.#replaceLabels;
    const getOptionLabel = (name: string): string => this.#strings.find(`option.${name}.label`) || name;
    const entries = Object.entries(this.#options).map(([name, { schema, required, configType }]) => {
      if (configType) return [name, { value: '', type: configType, required, label: getOptionLabel(name) }];
      // A validator on a config-node select disables Node-RED's own check of it, so its rules run under `name`.
      const validatedNames =
        name === 'name'
          ? [name, ...this.#listConfigReferences().filter((optionName) => rules.checks[optionName])]
          : [name];
      // Node-RED shows a validator's message only if the function declares two parameters.
      function validate(this: EditorNode, _value: unknown, _context: unknown): string | true {
        const [first] = validatedNames.flatMap((optionName) =>
          validateOption(optionName, rules, this).map(
            ({ message }) => `${getOptionLabel(optionName)}: ${replaceLabels(message)}`,
          ),
        );
        return first ?? true;
      }
      const value = initial[name] ?? schema.default ?? (name === 'name' ? '' : undefined);
      return [name, { value, validate }];
    });
    return Object.fromEntries(entries);
  }

  #listConfigReferences(): string[] {
    return Object.keys(this.#options).filter((name) => this.#options[name]?.configType);
  }

  /**
   * Node-RED populates config-node selects and credentials before the form is built, so the template has them
   * hidden.
   */
  #writeTemplate(): void {
    const inputs = [
      ...this.#listConfigReferences().map((name) => [name, 'text']),
      ...Object.entries(this.dialog.credentials ?? {}),
    ].map(([name, kind]) => `<input type="${kind}" id="${this.#prefix}-${name}">`);
    $(`script[data-template-name="${this.type}"]`).text(
      `<div class="datagate-form" id="datagate-form-${this.type}"></div><div hidden>${inputs.join('')}</div>`,
    );
  }

  #makeUnique(node: EditorNode): void {
    const others: Fields[] = [];
    RED.nodes[this.#isConfig ? 'eachConfig' : 'eachNode']((other) => {
      if (other.type === this.type && other.id !== node.id) others.push(this.#getValues(other));
    });
    for (const name of this.dialog.unique ?? []) {
      const initialName = this.#getValues(node)[name];
      if (typeof initialName !== 'string') continue;
      const usedNames = new Set(others.map((other) => other[name]));
      let uniqueName = initialName;
      for (let suffix = 2; usedNames.has(uniqueName); suffix++)
        uniqueName = initialName.replace(/\d*$/, String(suffix));
      if (uniqueName !== initialName) node[name] = uniqueName;
    }
  }

  #open(node: EditorNode): void {
    // Node-RED does not call `onadd` for config nodes. A new one is not in the workspace yet.
    if (this.#isConfig && !RED.nodes.node(node.id)) this.#makeUnique(node);
    const root = $(`#datagate-form-${this.type}`);
    const options = this.#options;
    const state = new FormState({
      ...this.#rules,
      node,
      root,
      strings: this.#strings,
      prefix: this.#prefix,
      replaceLabels: this.#replaceLabels,
    });
    const scope = { options, formValues: state.formValues, keyPrefix: '', pathPrefix: (): string => '' };
    const form = new Form<Named<Options>>(state, scope, root);
    this.dialog.form(form);
    if (root.find('[data-option=name]').length === 0) {
      form.addField('name');
      root.children().last().prependTo(root);
    }
    root.append('<div class="datagate-problem">');
    state.open();
    this.#formState = state;
  }

  #save(node: EditorNode): void {
    if (!this.#formState) return;
    const { config } = this.#formState;
    for (const [name, { configType }] of Object.entries(this.#options)) {
      if (!configType)
        node[name] = name === 'name' && node.name !== undefined ? (config.name ?? '') : config[name];
      else if (!config[name]) $(`#${this.#prefix}-${name}`).val('_ADD_');
    }
    if (typeof this.dialog.outputs === 'function') node.outputs = this.#getOutputCount(config);
    this.#formState = undefined;
  }
}

/** Adapts a callback to Node-RED, which passes the node as `this`. */
function withNode<T>(callback: (node: EditorNode) => T): (this: EditorNode) => T {
  return function () {
    return callback(this);
  };
}
