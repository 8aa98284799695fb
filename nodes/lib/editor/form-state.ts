import { type Fields, isRecord } from '../json/objects';
import { getPropertyPath } from '../json/property-path';
import { toFormValues, setValue } from './form-values';
import { type ValidationIssue, validateOption, type ValidationRules } from './validation';
import type { MessageCatalog } from './strings';

/** The elements of an option's row. */
export interface RenderedField {
  row: JQuery;
  input: JQuery;
  message: JQuery;
  /** A function, because the path changes when list items are reordered. */
  path: () => string;
  redraw(): void;
}

/** Rows that are visible only while a predicate is true. */
export interface Conditional {
  element: JQuery;
  isVisible: () => boolean;
  /** Whether their values are omitted while they are hidden. */
  discard: boolean;
}

export interface FormStateSettings extends ValidationRules {
  node: EditorNode;
  strings: MessageCatalog;
  /** The id prefix of the inputs that Node-RED populates and saves: config-node selects and credentials. */
  prefix: string;
  root: JQuery;
  replaceLabels: (message: string) => string;
}

/** The state of one open dialog: its values, and the rows and listeners to update after each change. */
export class FormState {
  readonly formValues: Fields;
  readonly fields: RenderedField[] = [];
  readonly conditionals: Conditional[] = [];
  readonly listeners: (() => void)[] = [];
  #isOpen = false;

  constructor(readonly settings: FormStateSettings) {
    this.formValues = toFormValues(settings.options, settings.node);
  }

  /** The options as they would be saved. */
  get config(): Fields {
    const config = structuredClone(this.formValues);
    const hidden = this.conditionals.filter((candidate) => candidate.discard && !candidate.isVisible());
    for (const { row, path } of this.#listAttachedFields()) {
      if (hidden.some(({ element }) => element.has(row[0] as Element).length > 0))
        discardValue(config, path());
    }
    return config;
  }

  /** Call it after all rows are added. Sections with a validation error are expanded. */
  open(): void {
    this.#isOpen = true;
    // For the previews in this dialog.
    this.settings.root.data('replaceLabels', this.settings.replaceLabels);
    this.refresh();
    this.settings.root.find('details.datagate-invalid').prop('open', true);
  }

  refresh(): void {
    if (!this.#isOpen) return;
    const { options, checks, root } = this.settings;
    const { config } = this;
    root.find('.datagate-problem').text('');
    root.find('.datagate-invalid').removeClass('datagate-invalid').removeAttr('aria-invalid');
    for (const { element, isVisible } of this.conditionals) element.prop('hidden', !isVisible());
    for (const name of Object.keys(options)) {
      // Node-RED validates config-node selects itself.
      if (options[name]?.configType && !checks[name]) continue;
      for (const issue of validateOption(name, this.settings, config)) this.#showIssue(issue);
    }
    for (const listener of this.listeners) listener();
  }

  #listAttachedFields(): RenderedField[] {
    return this.fields.filter(({ row }) => row[0]?.isConnected);
  }

  /** Shows the issue at its option, otherwise at the enclosing list, otherwise at the first field of its group. */
  #showIssue({ path, message }: ValidationIssue): void {
    const fields = this.#listAttachedFields();
    const field =
      fields.findLast((candidate) => candidate.path() === path) ??
      fields.findLast((candidate) => isWithin(path, candidate.path())) ??
      fields.find((candidate) => isWithin(candidate.path(), path));
    const messageElement = field?.message ?? this.settings.root.children('.datagate-problem');
    messageElement.text(
      `${messageElement.text()} ${field ? '' : `${path}: `}${this.settings.replaceLabels(message)}`.trim(),
    );
    field?.input.addClass('datagate-invalid').attr('aria-invalid', 'true');
    messageElement.parents('details').addClass('datagate-invalid');
    // The runtime would reject the value, so its row must be editable even if its condition is false.
    messageElement.parents('.datagate-when').prop('hidden', false);
  }
}

function isWithin(path: string, outer: string): boolean {
  return path.startsWith(`${outer}.`) || path.startsWith(`${outer}[`);
}

function discardValue(record: Fields, path: string): void {
  const [, itemPath, rest = path] = /^(.+\])\.(.+)$/.exec(path) ?? [];
  const item = itemPath === undefined ? record : getPropertyPath(record, itemPath);
  if (isRecord(item)) setValue(item, rest, undefined);
}
