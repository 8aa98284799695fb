import { getOwn } from '../../lib/json/objects';
import { h, renderIfChanged } from './dom';
import type { Row } from './live-window';
import { LANGUAGE, text } from './strings';
import { compareValues, isNumeric, formatValue } from './values';

const MAX_ROWS = 200;
const MAX_CELL_LENGTH = 300;

const timeFormat = new Intl.DateTimeFormat(LANGUAGE, { timeStyle: 'medium', hourCycle: 'h23' });

/** The tuples, newest first or sorted by a column. */
export class Table {
  readonly #head = h('tr');
  readonly #body = h('tbody');
  readonly #note = h('span', { class: 'note' });
  readonly element = h(
    'section',
    { class: 'card tuples' },
    h('header', {}, h('h2', {}, text('table')), this.#note),
    h('div', { class: 'scroll', tabindex: 0 }, h('table', {}, h('thead', {}, this.#head), this.#body)),
  );
  #sort: { name: string; direction: 1 | -1 } | undefined;
  #rowElements = new Map<Row, HTMLElement>();
  #columns = '';

  constructor(private readonly refresh: () => void) {}

  render(rows: Row[], columns: string[], total: number): void {
    const visibleRows = rows.sort(this.#createComparator()).slice(0, MAX_ROWS);
    const numeric = columns.map((name) => visibleRows.some(({ tuple }) => isNumeric(getOwn(tuple, name))));
    const sort = this.#sort;
    const order = sort ? text('sortedBy', { name: sort.name }) : text('newestFirst');
    this.#note.textContent =
      visibleRows.length < total ? `${order} · ${text('some', { shown: visibleRows.length, total })}` : order;
    renderIfChanged(this.#head, [columns, numeric, sort], () => [
      h('th', { scope: 'col' }, text('arrived')),
      ...columns.map((name, index) => this.#createHeading(name, numeric[index] === true)),
    ]);

    // Reuse row elements, so that a text selection in them is preserved.
    const reusable = this.#columns === JSON.stringify(columns) ? this.#rowElements : undefined;
    this.#columns = JSON.stringify(columns);
    this.#rowElements = new Map(
      visibleRows.map((row) => [row, reusable?.get(row) ?? createRowElement(row, columns)]),
    );
    for (const [{ partition }, element] of this.#rowElements)
      element.querySelector('i')!.className = `dot ${partition.colorClass}`;
    const expectedElements = new Set<Element>(this.#rowElements.values());
    for (const child of Array.from(this.#body.children)) if (!expectedElements.has(child)) child.remove();
    let next = this.#body.firstElementChild;
    for (const element of expectedElements) {
      if (element === next) next = next.nextElementSibling;
      else this.#body.insertBefore(element, next);
    }
  }

  #createComparator(): (a: Row, b: Row) => number {
    const compareByArrival = (a: Row, b: Row): number => b.arrived - a.arrived || b.order - a.order;
    if (!this.#sort) return compareByArrival;
    const { name, direction } = this.#sort;
    return (a, b) =>
      direction * compareValues(getOwn(a.tuple, name), getOwn(b.tuple, name)) || compareByArrival(a, b);
  }

  #createHeading(name: string, numeric: boolean): HTMLElement {
    const direction = this.#sort?.name === name ? this.#sort.direction : undefined;
    const button = h('button', {}, name);
    button.addEventListener('click', () => {
      this.#sort = direction === -1 ? undefined : { name, direction: direction ? -1 : 1 };
      this.refresh();
      this.#head.querySelector<HTMLElement>('[aria-sort] button')?.focus();
    });
    const sorted = direction && (direction === 1 ? 'ascending' : 'descending');
    return h('th', { scope: 'col', class: numeric ? 'number' : undefined, 'aria-sort': sorted }, button);
  }
}

function createRowElement({ tuple, arrived, partition }: Row, columns: string[]): HTMLElement {
  const time = h(
    'td',
    { class: 'arrived' },
    h('i', { class: `dot ${partition.colorClass}` }),
    timeFormat.format(arrived),
  );
  return h('tr', {}, time, ...columns.map((name) => createCell(getOwn(tuple, name))));
}

function createCell(value: unknown): HTMLElement {
  const fullText = formatValue(value);
  if (isNumeric(value)) return h('td', { class: 'number' }, fullText);
  const truncated = fullText.length > MAX_CELL_LENGTH ? `${fullText.slice(0, MAX_CELL_LENGTH)}…` : fullText;
  return h('td', { class: typeof value === 'string' ? undefined : 'literal', title: truncated }, truncated);
}
