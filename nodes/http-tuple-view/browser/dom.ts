type Child = Node | string | false | undefined;
type Attributes = Record<string, string | number | undefined>;

/** Creates an element. Strings become text nodes, so tuple data is never parsed as HTML. */
export function h<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  return populateElement(document.createElement(tag), attributes, children);
}

export function createSvgElement(tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement {
  return populateElement(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

function populateElement<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

const renderedStates = new WeakMap<Element, string>();

/** Replaces the children only if `state` changed, so that live updates do not disturb focus or clicks. */
export function renderIfChanged(element: Element, state: unknown, children: () => (Node | string)[]): void {
  const text = JSON.stringify(state);
  if (renderedStates.get(element) === text) return;
  renderedStates.set(element, text);
  element.replaceChildren(...children());
}

/** A select element that preserves the user's selection while its choices change. */
export class Menu {
  readonly element: HTMLSelectElement;
  #selectedValue: string | undefined;

  constructor(label: string, onSelect: () => void) {
    this.element = h('select', { 'aria-label': label, title: label });
    this.element.addEventListener('change', () => {
      this.#selectedValue = this.element.value;
      onSelect();
    });
  }

  /** `choices` are pairs of value and label; the first is the default. Returns the selected value. */
  setChoices(choices: [string, string][]): string | undefined {
    renderIfChanged(this.element, choices, () => choices.map(([value, label]) => new Option(label, value)));
    const [value] = choices.find(([choice]) => choice === this.#selectedValue) ?? choices[0] ?? [];
    if (this.element.value !== value) this.element.value = value ?? '';
    return value;
  }
}
