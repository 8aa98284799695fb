import {
  confirmDeletion,
  createButton,
  createDataTable,
  type ServerInfo,
  createIconButton,
  createHint,
  AsyncResult,
} from '../../lib/editor';
import type { Fields } from '../../lib/json/objects';
import {
  downloadCsv,
  formatCount,
  queryServers,
  type Panel,
  ItemSelect,
  formatWithPort,
  text,
} from '../panel';
import { QueryBar } from './query-bar';
import { createRowForm } from './row-form';
import { listStores, type Page, type Store } from './store';

export class StoresPanel implements Panel {
  readonly element = $('<div>');
  readonly #canWrite = RED.user.hasPermission('datagate.write');
  readonly #picker = new ItemSelect<Store>(text('stores.store'), () => this.#update());
  readonly #query = new QueryBar(() => void this.#loadPage([]));
  readonly #empty = createHint(text('stores.empty')).prop('hidden', true);
  readonly #browser = $('<div hidden>');
  readonly #form = new AsyncResult();
  readonly #rows = new AsyncResult();
  /** The cursors of the pages up to the current one. */
  #cursors: string[] = [];

  constructor() {
    const add = this.#canWrite ? createButton(text('stores.add'), 'plus', () => this.#openEditForm()) : [];
    const tools = $('<div class="datagate-tools">').append(this.#picker.element, add);

    this.element.append(
      this.#empty,
      this.#browser.append(tools, this.#form.element, this.#query.element, this.#rows.element),
    );
  }

  async refresh(servers: ServerInfo[]): Promise<void> {
    const stores = await queryServers(servers, 'kps-table', listStores);
    this.#picker.setItems(new Map(stores.map((store) => [formatWithPort(store.name, store.server), store])));
    this.#empty.prop('hidden', stores.length > 0);
    this.#browser.prop('hidden', stores.length === 0);
    await this.#update();
  }

  async #update(): Promise<void> {
    const store = this.#picker.selected;
    if (this.#query.setColumns(store?.path, store?.columns)) {
      await this.#form.show(() => []);
      await this.#loadPage([]);
    } else if (Object.keys(this.#query.parameters).length === 0) {
      // A query may scan the whole store, so only the plain list is refreshed automatically.
      await this.#loadPage(this.#cursors);
    }
  }

  async #loadPage(cursors: string[]): Promise<void> {
    const store = this.#picker.selected;
    this.#cursors = cursors;
    if (!store) return;
    const { path, columns } = store;
    const loading = store.fetchPage(this.#query.parameters, cursors.at(-1));
    await this.#rows.poll(
      async () => ({ page: await loading, path, columns, cursors }),
      ({ page }) => this.#renderPage(store, page, cursors),
    );
  }

  #renderPage(store: Store, { rows, next, total }: Page, cursors: string[]): JQuery[] {
    const actions = (row: Fields): JQuery[] => [
      createIconButton(text('stores.edit'), 'pencil', () => this.#openEditForm(row)),
      createIconButton(text('stores.delete'), 'trash-o', () => this.#deleteRow(store, row)),
    ];
    const previousButton = createIconButton(text('stores.previous'), 'chevron-left', () =>
      this.#loadPage(cursors.slice(0, -1)),
    );
    const nextButton = createIconButton(text('stores.next'), 'chevron-right', () =>
      this.#loadPage([...cursors, next ?? '']),
    );
    const positionText =
      total === undefined ? text('stores.page', { number: cursors.length + 1 }) : formatCount('rows', total);
    return [
      createDataTable(rows, { columns: store.columns, actions: this.#canWrite ? actions : undefined }),
      $('<div class="datagate-line">').append(
        createHint(positionText),
        createIconButton(text('stores.csv'), 'download', () => this.#downloadCsv(store)),
        previousButton.prop('disabled', cursors.length === 0),
        nextButton.prop('disabled', !next),
      ),
    ];
  }

  /** Without `row`, opens the form for a new one. */
  async #openEditForm(row?: Fields): Promise<void> {
    const store = this.#picker.selected;
    if (!store) return;
    await this.#form.show(async () =>
      createRowForm(store, row && (await store.read(row)), () => void this.#afterWrite()),
    );
    this.#form.element.find(':input:not([readonly])').first().trigger('focus');
  }

  async #afterWrite(): Promise<void> {
    await this.#form.show(() => []);
    await this.#loadPage(this.#cursors);
  }

  async #deleteRow(store: Store, row: Fields): Promise<void> {
    const subject = `${store.name}: ${store.getId(row)}`;
    if (!(await confirmDeletion(text('stores.confirmDelete'), subject, text('stores.delete')))) return;
    await this.#form.show(async () => {
      await store.delete(row);
      await this.#loadPage(this.#cursors);
      return [];
    });
  }

  #downloadCsv(store: Store): Promise<void> {
    return this.#form.show(async () => {
      downloadCsv(`${store.name}.csv`, [await store.fetchCsv(this.#query.parameters)]);
      return [];
    });
  }
}
