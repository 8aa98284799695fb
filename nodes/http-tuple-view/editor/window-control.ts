import { type ChangeListener, createSelectControl, type Control, createTextControl } from '../../lib/editor';
import type { Translate } from '../../lib/status';
import { type PartitionEviction, parseWindow, type Policy, type WindowSpec } from '../window/spec';

type Clause = Policy | PartitionEviction;

const NONE = 'none';
/** The initial argument of each policy. */
const DEFAULT_AMOUNTS: Record<string, string> = {
  count: '100',
  time: '60',
  delta: '60',
  partitionCount: '1000',
  tupleCount: '10000',
  partitionAge: '3600',
};

/** The editor of one clause: a policy menu and inputs for its arguments. */
class ClauseMenu {
  readonly element: JQuery;
  readonly #kind = $('<select>');
  readonly #attribute: Control;
  readonly #amount: Control;
  readonly #unit = $('<span>');
  readonly #label = $('<span>');

  constructor(
    name: string,
    private readonly text: Translate,
    onChange: () => void,
  ) {
    this.#attribute = createTextControl(onChange);
    this.#amount = createTextControl(onChange);
    const attribute = text('window.attribute');
    this.#attribute.element.attr({
      placeholder: attribute,
      'aria-label': attribute,
      'data-part': 'attribute',
    });
    this.#amount.element.attr({ 'aria-label': text('window.amount'), 'data-part': 'amount' });
    this.#kind.on('change', () => {
      this.#amount.setValue(DEFAULT_AMOUNTS[this.kind]);
      onChange();
    });
    const inputs = $('<div>').append(this.#kind, this.#attribute.element, this.#amount.element, this.#unit);
    this.element = $('<div class="datagate-clause">').attr('data-clause', name).append(this.#label, inputs);
  }

  get kind(): string {
    return String(this.#kind.val());
  }

  /** Not validated, so that `parseWindow` reports a missing argument. */
  get clauseText(): string | undefined {
    const { kind } = this;
    const [attribute, amount] = [this.#attribute, this.#amount].map(({ element }) => String(element.val()));
    if (kind === NONE) return undefined;
    return `${kind}(${kind === 'punct' ? '' : kind === 'delta' ? `${attribute}, ${amount}` : amount})`;
  }

  /** Lists `kinds`, labeled by the strings `window.<role>`. Selects `preferredKind` if listed, otherwise the first. */
  setChoices(role: string, kinds: string[], preferredKind = this.kind): void {
    const label = this.text(`window.${role}.label`);
    const kind = kinds.includes(preferredKind) ? preferredKind : (kinds[0] ?? NONE);
    if (kind !== preferredKind) this.#amount.setValue(DEFAULT_AMOUNTS[kind]);
    this.#label.text(label);
    this.#kind.attr('aria-label', label).empty();
    this.#kind
      .append(kinds.map((choice) => new Option(this.text(`window.${role}.${choice}`), choice)))
      .val(kind);
    this.#attribute.element.prop('hidden', kind !== 'delta');
    this.#amount.element.prop('hidden', !(kind in DEFAULT_AMOUNTS));
    this.#unit.text(kind in DEFAULT_AMOUNTS && kind !== 'delta' ? this.text(`window.unit.${kind}`) : '');
  }

  setClause(clause: Clause | undefined): void {
    if (!clause || clause.kind === 'punct') return;
    if (clause.kind === 'delta') this.#attribute.setValue(clause.attribute);
    this.#amount.setValue(
      clause.kind === 'delta' ? clause.distance : 'size' in clause ? clause.size : clause.seconds,
    );
  }
}

function tryParseWindow(text: string): WindowSpec | undefined {
  try {
    return parseWindow(text);
  } catch {
    return undefined;
  }
}

/** A text area for the window clause, with menus that are synchronized with it. */
export function createWindowControl(onChange: ChangeListener, text: Translate): Control {
  const textInput = createTextControl((windowText) => {
    updateMenus(windowText);
    onChange(windowText);
  }, 2);
  const type = createSelectControl(updateTextFromMenus, [
    ['sliding', text('window.sliding')],
    ['tumbling', text('window.tumbling')],
  ]);
  const [eviction, trigger, partitions] = ['eviction', 'trigger', 'partitions'].map(
    (name) => new ClauseMenu(name, text, updateTextFromMenus),
  ) as [ClauseMenu, ClauseMenu, ClauseMenu];

  function updateChoices(spec?: WindowSpec): boolean {
    const isSliding = type.element.val() === 'sliding';
    const kinds = ['count', 'time', 'delta'];
    eviction.setChoices(
      isSliding ? 'keep' : 'close',
      isSliding ? kinds : [...kinds, 'punct'],
      spec?.eviction.kind,
    );
    trigger.setChoices('trigger', [NONE, ...kinds], spec && (spec.trigger?.kind ?? NONE));
    trigger.element.prop('hidden', !isSliding);
    const evictions = [NONE, 'partitionAge', 'partitionCount', 'tupleCount'];
    partitions.setChoices('partitions', evictions, spec && (spec.partitionEviction?.kind ?? NONE));
    return isSliding;
  }

  function updateTextFromMenus(): void {
    const isSliding = updateChoices();
    const clauses = [
      type.element.val(),
      eviction.clauseText,
      isSliding && trigger.clauseText,
      partitions.clauseText && `partitioned, ${partitions.clauseText}`,
    ];
    const value = clauses.filter(Boolean).join(', ');
    textInput.setValue(value);
    onChange(value);
  }

  function updateMenus(value: string): void {
    const spec = tryParseWindow(value);
    if (!spec) return;
    type.setValue(spec.type);
    eviction.setClause(spec.eviction);
    trigger.setClause(spec.trigger);
    partitions.setClause(spec.partitionEviction);
    updateChoices(spec);
  }

  textInput.element.attr('data-part', 'text');
  type.element.attr({ 'aria-label': text('window.type'), 'data-part': 'type' });
  type.setValue('sliding');
  updateChoices();
  const menus = [type.element, eviction.element, trigger.element, partitions.element];
  return {
    element: $('<div class="datagate-window">').append(textInput.element, ...menus),
    setValue(value) {
      textInput.setValue(value);
      updateMenus(String(textInput.element.val()));
    },
  };
}
