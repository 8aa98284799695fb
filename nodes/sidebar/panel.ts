import { type ServerInfo, createHint, MessageCatalog } from '../lib/editor';

export const { text } = new MessageCatalog('datagate-sidebar');

export interface Panel {
  element: JQuery;
  refresh(servers: ServerInfo[]): Promise<void>;
}

/** Queries each server that has a node of `type`, and concatenates the results. */
export async function queryServers<T>(
  servers: ServerInfo[],
  type: string,
  query: (server: ServerInfo) => Promise<T[]>,
): Promise<T[]> {
  const serving = servers.filter(({ endpoints }) => endpoints.some((endpoint) => endpoint.type === type));
  return (await Promise.all(serving.map(query))).flat();
}

/** Returns the string `<key>.one` or `<key>.many`, according to the count. */
export function formatCount(key: string, count: number): string {
  return text(`${key}.${count === 1 ? 'one' : 'many'}`, { number: count.toLocaleString() });
}

export function createCollapsible(summary: string | JQuery[], ...content: JQuery[]): JQuery {
  const heading = typeof summary === 'string' ? $('<summary>').text(summary) : $('<summary>').append(summary);
  return $('<details>').append(heading, content);
}

export interface Card<T> {
  element: JQuery;
  update(item: T): unknown;
}

/** A list that reuses its cards across refreshes, which preserves focus and expanded sections. */
export class CardList<T> {
  readonly element = $('<div>');
  #cards = new Map<string, Card<T>>();
  #order: string | undefined;

  constructor(
    private readonly getKey: (item: T) => string,
    private readonly create: (item: T) => Card<T>,
    private readonly emptyMessage: string,
  ) {}

  async show(items: T[]): Promise<void> {
    const order = JSON.stringify(items.map(this.getKey));
    if (order !== this.#order) {
      this.#order = order;
      this.#cards = new Map(
        items.map((item) => [this.getKey(item), this.#cards.get(this.getKey(item)) ?? this.create(item)]),
      );
      const elements = Array.from(this.#cards.values(), ({ element }) => element.detach());
      this.element.empty().append(items.length > 0 ? elements : createHint(this.emptyMessage));
    }
    await Promise.all(items.map(async (item) => this.#cards.get(this.getKey(item))?.update(item)));
  }
}

/** A select element that preserves its selection when its items are refreshed. */
export class ItemSelect<T> {
  readonly element = $('<select>');
  #items = new Map<string, T>();

  constructor(label: string, onSelect: () => unknown) {
    this.element.attr('aria-label', label).on('change', onSelect);
  }

  get selected(): T | undefined {
    return this.#items.get(String(this.element.val()));
  }

  /** `items` are keyed by their labels. */
  setItems(items: Map<string, T>): void {
    const previousLabels = [...this.#items.keys()];
    const selectedLabel = String(this.element.val());
    this.#items = items;
    if (JSON.stringify(previousLabels) === JSON.stringify([...items.keys()])) return;
    this.element
      .empty()
      .append(Array.from(items.keys(), (label) => new Option(label, label, false, label === selectedLabel)));
  }
}

/** Appends the port to `name` unless the server is Node-RED's own. */
export function formatWithPort(name: string, { id, serverPort }: ServerInfo): string {
  return id === 'node-red' ? name : `${name} (:${serverPort})`;
}

/** The byte order mark makes spreadsheets read the file as UTF-8. */
export function downloadCsv(fileName: string, lines: string[]): void {
  const href = URL.createObjectURL(new Blob(['\uFEFF', ...lines], { type: 'text/csv' }));
  Object.assign(document.createElement('a'), { href, download: fileName }).click();
  URL.revokeObjectURL(href);
}
