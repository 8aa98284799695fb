import { getErrorMessage } from '../../lib/errors';
import type { PortInfo } from '../http/port-info';
import { formatLink } from './route';
import { getAuthHeaders, request, resolveUrl } from './api';
import { Chart } from './chart';
import { h } from './dom';
import { EventClient } from './event-client';
import { PartitionFilter } from './filter';
import { type PartitionRows, LiveWindow } from './live-window';
import { PointMap } from './map';
import { text } from './strings';
import { Summary } from './summary';
import { Table } from './table';

/** The approximate number of tuples that the page receives: the newest of each partition. */
const MAX_TUPLES = 20_000;
const MAX_TUPLES_PER_PARTITION = 2000;
const FRAME_MS = 200;

/** The live page of one view. */
export class ViewPage {
  readonly element: HTMLElement;
  readonly #window: LiveWindow;
  readonly #filter: PartitionFilter;
  readonly #chart: Chart;
  readonly #map: PointMap;
  readonly #table = new Table(() => this.#draw());
  readonly #state = h('span', { class: 'state', role: 'status' });
  readonly #summary = new Summary(() => this.#scheduleDraw());
  readonly #message = h('p', { class: 'card empty' });
  readonly #note = h('p', { class: 'note' });
  readonly #content: HTMLElement;
  readonly #links = { json: h('a', { class: 'button' }, 'JSON'), csv: h('a', { class: 'button' }, 'CSV') };
  readonly #pauseButton = h('button', {}, text('pause'));
  readonly #abortController = new AbortController();
  #eventClient: EventClient | undefined;
  #tupleLimit = MAX_TUPLES_PER_PARTITION;
  #timer: number | undefined;
  #drawMs = 0;
  /** What the summary was last requested for. */
  #summaryKey = '';

  constructor(
    private view: PortInfo,
    title: string,
  ) {
    const getPartitionLink = ({ key }: PartitionRows): string => formatLink(view.contextPaths.tuples, key);
    this.#window = new LiveWindow(/^\w+, count\(1\)/.test(view.window));
    this.#filter = new PartitionFilter(view);
    this.#chart = new Chart(() => this.#draw(), getPartitionLink);
    this.#map = new PointMap(getPartitionLink);
    const graphics = h('div', { class: 'pictures' }, this.#chart.element, this.#map.element);
    this.#content = h(
      'div',
      { class: 'content' },
      this.#summary.element,
      graphics,
      this.#table.element,
      this.#note,
    );
    const heading = h(
      'div',
      { class: 'heading' },
      h('h1', {}, title),
      this.#state,
      h('code', {}, view.window),
    );
    const actions = h('div', { class: 'actions' }, this.#pauseButton, this.#links.json, this.#links.csv);
    const back = h('a', { class: 'back', href: '#' }, `← ${text('views')}`);
    const header = h('header', {}, heading, this.#filter.element, actions);
    this.element = h('article', {}, back, header, this.#message, this.#content);

    const { signal } = this.#abortController;
    this.#pauseButton.addEventListener('click', () =>
      this.#eventClient ? this.#disconnect() : this.#connect(),
    );
    for (const [format, link] of Object.entries(this.#links)) {
      link.addEventListener('click', (event) => {
        if (!getAuthHeaders()) return;
        event.preventDefault();
        this.#download(format).catch((error) => (this.#note.textContent = getErrorMessage(error)));
      });
    }
    this.#links.csv.download = `${view.operatorName}.csv`;
    // Browsers allow six connections per server, shared with the editor, so a hidden tab disconnects.
    const onVisibility = (): void =>
      document.hidden ? this.#eventClient?.close() : this.#eventClient && this.#connect();
    document.addEventListener('visibilitychange', onVisibility, { signal });
    addEventListener('resize', () => this.#scheduleDraw(), { signal });
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.#draw(), { signal });
  }

  /** Filters by `partition`, which has one value per key. */
  open(partition: string[]): void {
    this.#filter.setValues(partition);
    for (const [format, link] of Object.entries(this.#links))
      link.href = resolveUrl(this.#getDownloadPath(format));
    this.#window.clear();
    this.#connect();
  }

  /** Applies the latest counts from `/ports/info`. */
  update(view: PortInfo): void {
    if (!this.#eventClient) return;
    this.view = view;
    // Reconnect with a lower `last` as partitions are added, to stay near `MAX_TUPLES`.
    if (this.#tuplesPerPartition < this.#tupleLimit / 4) this.#connect();
    else this.#scheduleDraw();
  }

  close(): void {
    this.#eventClient?.close();
    this.#abortController.abort();
    this.#chart.close();
    clearTimeout(this.#timer);
  }

  get #tuplesPerPartition(): number {
    const partitions =
      this.#filter.params.size === this.view.partitionBy.length ? 1 : this.view.partitionCount;
    return Math.min(MAX_TUPLES_PER_PARTITION, Math.ceil(MAX_TUPLES / Math.max(1, partitions)));
  }

  /** Omits the parameter `name` if a named partition key shadows it. */
  #formatQuery(name: string, value: string | undefined): string {
    const { params } = this.#filter;
    const isKeyName = this.view.namedPartitionQuery && this.view.partitionBy.includes(name);
    if (value !== undefined && !isKeyName) params.set(name, value);
    return params.size > 0 ? `?${params.toString()}` : '';
  }

  #getDownloadPath(format: string): string {
    return (
      this.view.contextPaths.tuples + this.#formatQuery('format', format === 'json' ? undefined : format)
    );
  }

  /** Uses `fetch`, because a link cannot send the token. */
  async #download(format: string): Promise<void> {
    const href = URL.createObjectURL(await (await request(this.#getDownloadPath(format))).blob());
    h('a', { href, download: `${this.view.operatorName}.${format}` }).click();
    URL.revokeObjectURL(href);
  }

  #connect(): void {
    this.#eventClient?.close();
    this.#tupleLimit = this.#tuplesPerPartition;
    const path = this.view.contextPaths.events + this.#formatQuery('last', String(this.#tupleLimit));
    this.#eventClient = new EventClient(path, this.#window, () => this.#scheduleDraw());
    this.#draw();
  }

  #disconnect(): void {
    this.#eventClient?.close();
    this.#eventClient = undefined;
    this.#draw();
  }

  /** Lowers the frame rate on a slow device, so that the page stays responsive. */
  #scheduleDraw(): void {
    this.#timer ??= window.setTimeout(
      () => {
        const start = performance.now();
        this.#timer = undefined;
        this.#draw();
        this.#drawMs = performance.now() - start;
      },
      Math.max(FRAME_MS, 4 * this.#drawMs),
    );
  }

  #draw(): void {
    const state = this.#eventClient?.state ?? 'paused';
    if (this.#state.dataset.state !== state) this.#state.textContent = text(state);
    this.#state.dataset.state = state;
    this.#state.hidden = this.#eventClient?.errorMessage !== undefined;
    this.#pauseButton.textContent = text(this.#eventClient ? 'pause' : 'resume');

    const allPartitions = [...this.#window.partitions.values()];
    const partitions = allPartitions.filter(
      (partition) => partition.rows.length > 0 && this.#filter.includes(partition),
    );
    this.#filter.updateSuggestions(allPartitions);
    this.#content.hidden = partitions.length === 0;
    this.#message.hidden = partitions.length > 0;
    if (partitions.length === 0) return void (this.#message.textContent = this.#getEmptyMessage());

    const rows = partitions.flatMap((partition) => partition.rows);
    const columns = [...this.#window.columns];
    const { partitionBy, contextPaths } = this.view;
    const isAtLimit = partitions.some((partition) => partition.rows.length >= this.#tupleLimit);
    const tupleCount = Math.max(isAtLimit ? (this.#summary.tupleCount ?? 0) : 0, rows.length);
    this.#note.textContent = tupleCount > rows.length ? text('newestOnly', { count: this.#tupleLimit }) : '';

    this.#window.separateColors(partitions);
    this.#chart.render(
      partitions,
      columns.filter((name) => !partitionBy.includes(name)),
    );
    const { attribute } = this.#chart;
    this.#map.render(partitions, attribute);
    this.#table.render(rows, columns, tupleCount);

    const path = contextPaths.stats + this.#formatQuery('attribute', attribute ?? '');
    const summaryKey = JSON.stringify([path, location.hash, this.#window.changeCount, this.view.tupleCount]);
    if (summaryKey === this.#summaryKey) return;
    this.#summaryKey = summaryKey;
    const includes = (key: string[]): boolean => this.#filter.includes({ key });
    void this.#summary.refresh({ path, attribute, isPartitioned: partitionBy.length > 0, includes });
  }

  #getEmptyMessage(): string {
    if (this.#eventClient?.errorMessage !== undefined) return this.#eventClient.errorMessage;
    if (this.#eventClient?.state === 'connecting') return text('connecting');
    const { forceEmpty, partitionBy } = this.view;
    if (forceEmpty && partitionBy.length > 0 && this.#filter.params.size === 0)
      return text('choosePartition');
    return text(this.#filter.isActive ? 'noMatch' : 'noTuples');
  }
}
