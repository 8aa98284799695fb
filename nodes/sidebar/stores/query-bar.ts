import type { Column } from '../../lib/editor';
import { text } from '../panel';

const DEBOUNCE_MS = 300;
const OPERATOR_SYMBOLS = { eq: '=', ne: '≠', gt: '>', gte: '≥', lt: '<', lte: '≤' };

/** The search text, the condition and the sort order of the rows in view. */
export class QueryBar {
  readonly element = $('<div>');
  readonly #search = createInput('search');
  readonly #property = createSelect('property');
  readonly #operator = createSelect('operator');
  readonly #value = createInput('value');
  readonly #sort = createSelect('sort');
  #columnsJson = '';

  constructor(onChange: () => void) {
    const operators = Object.entries({ ...OPERATOR_SYMBOLS, prefix: text('stores.prefix') });
    this.#operator.append(operators.map(([operator, label]) => new Option(label, operator)));
    const lines = [[this.#search], [this.#sort, this.#property], [this.#operator, this.#value]];
    let timer: number | undefined;
    this.element
      .append(lines.map((controls) => $('<div class="datagate-tools">').append(controls)))
      .on('input', () => {
        this.#updateVisibility();
        clearTimeout(timer);
        timer = window.setTimeout(onChange, DEBOUNCE_MS);
      });
  }

  /** The list parameters. It is empty if every row is listed in the default order. */
  get parameters(): Record<string, string> {
    const [filter, property, operator, value, sort] = [
      this.#search,
      this.#property,
      this.#operator,
      this.#value,
      this.#sort,
    ].map((control) => String(control.val() ?? ''));
    return {
      ...(filter && { filter }),
      ...(property && value && { [`${property}[${operator}]`]: value }),
      ...(sort && { $sort: sort }),
    };
  }

  /** Clears the query if the store or its columns are different. Returns whether they are. */
  setColumns(storePath: string | undefined, columns: Column[] = []): boolean {
    const columnsJson = JSON.stringify([storePath, columns]);
    if (columnsJson === this.#columnsJson) return false;
    this.#columnsJson = columnsJson;
    const names = columns.map(({ name }) => name);
    this.#property
      .empty()
      .append([new Option(text('stores.noCondition'), ''), ...names.map((name) => new Option(name))]);
    this.#sort
      .empty()
      .append([
        new Option(text('stores.keyOrder'), ''),
        ...names.flatMap((name) => [new Option(`${name} ↑`, name), new Option(`${name} ↓`, `-${name}`)]),
      ]);
    this.#search.add(this.#value).val('');
    this.#updateVisibility();
    return true;
  }

  #updateVisibility(): void {
    this.#operator.parent().toggle(Boolean(this.#property.val()));
  }
}

function createInput(key: string): JQuery {
  return $('<input type="search">').attr({
    placeholder: text(`stores.${key}`),
    'aria-label': text(`stores.${key}`),
  });
}

function createSelect(key: string): JQuery {
  return $('<select>').attr('aria-label', text(`stores.${key}`));
}
