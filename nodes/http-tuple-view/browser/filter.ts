import type { PortInfo } from '../http/port-info';
import { formatLink } from './route';
import { h, renderIfChanged } from './dom';
import type { PartitionRows } from './live-window';
import { text } from './strings';

const MAX_SUGGESTIONS = 500;

/** An input for each partition key, with suggestions. The values are stored in the URL fragment. */
export class PartitionFilter {
  readonly element = h('div', { class: 'filter', role: 'search' });
  readonly #inputs: { input: HTMLInputElement; list: HTMLElement; seen: Set<string> }[];
  readonly #clearLink: HTMLElement;
  #values: string[] = [];

  constructor(private readonly view: PortInfo) {
    const { tuples } = view.contextPaths;
    this.#inputs = view.partitionBy.map((key, index) => {
      const list = h('datalist', { id: `values-${index}` });
      const placeholder = view.forceEmpty ? '' : text('all');
      const input = h('input', { list: list.id, placeholder, autocomplete: 'off', autocapitalize: 'off' });
      this.element.append(h('label', {}, h('span', {}, key), input), list);
      return { input, list, seen: new Set() };
    });
    this.#clearLink = h('a', { href: formatLink(tuples) }, text('clear'));
    this.element.append(this.#clearLink);
    this.element.hidden = this.#inputs.length === 0;
    this.element.addEventListener('change', () => {
      location.hash = formatLink(
        tuples,
        this.#inputs.map(({ input }) => input.value),
      );
    });
  }

  get isActive(): boolean {
    return this.#values.some(Boolean);
  }

  /** Whether the server can apply the filter. Positional queries need a value for every key. */
  get #isServerSide(): boolean {
    return this.view.namedPartitionQuery || this.#values.every(Boolean);
  }

  get params(): URLSearchParams {
    const { partitionBy, namedPartitionQuery } = this.view;
    const pairs = partitionBy.map((key, index) => [
      namedPartitionQuery ? key : 'partition',
      this.#values[index] ?? '',
    ]);
    return new URLSearchParams(this.#isServerSide ? pairs.filter(([, value]) => value) : []);
  }

  setValues(values: string[]): void {
    this.#values = this.#inputs.map(({ input }, index) => (input.value = values[index] ?? ''));
    this.#clearLink.hidden = !this.isActive;
  }

  includes({ key }: Pick<PartitionRows, 'key'>): boolean {
    return this.#isServerSide || this.#values.every((value, index) => value === '' || value === key[index]);
  }

  updateSuggestions(partitions: PartitionRows[]): void {
    for (const [index, { list, seen }] of this.#inputs.entries()) {
      for (const { key } of partitions) if (seen.size < MAX_SUGGESTIONS) seen.add(key[index] ?? '');
      renderIfChanged(list, seen.size, () => [...seen].sort().map((value) => new Option(value)));
    }
  }
}
