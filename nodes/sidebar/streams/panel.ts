import { type ServerInfo, createErrorMessage, createHint, AsyncResult } from '../../lib/editor';
import {
  type Card,
  CardList,
  formatCount,
  createCollapsible,
  type Panel,
  ItemSelect,
  formatWithPort,
  text,
} from '../panel';
import {
  type CatalogClient,
  listCatalogs,
  type FormatListing,
  type StreamStats,
  type ViewStats,
} from './catalog';
import { SqlConsole } from './console';

const SAMPLE_ROWS = 100;

export class StreamsPanel implements Panel {
  readonly element = $('<div>');
  readonly #picker = new ItemSelect<CatalogClient>(text('streams.namespace'), () =>
    this.#formats.prop('open', false),
  );
  readonly #empty = createHint(text('streams.empty')).prop('hidden', true);
  readonly #browser = $('<div class="datagate-sections" hidden>');
  readonly #console = new SqlConsole((sql, engine) => this.#catalog.runQuery(sql, engine));
  readonly #streams = new CardList<StreamStats>(
    ({ name }) => name,
    () => this.#createStreamCard(),
    text('streams.noStreams'),
  );
  readonly #formats: JQuery;

  constructor() {
    const formats = new AsyncResult();
    this.#formats = createCollapsible(text('streams.formats'), formats.element).on('toggle', () => {
      if (this.#formats.prop('open'))
        void formats.show(async () => renderFormats(await this.#catalog.fetchFormats()));
    });
    const streams = createCollapsible(text('streams.title'), this.#streams.element).prop('open', true);
    this.element.append(
      this.#empty,
      this.#browser.append(this.#picker.element, streams, this.#console.element, this.#formats),
    );
  }

  get #catalog(): CatalogClient {
    const catalog = this.#picker.selected;
    if (!catalog) throw new Error(text('streams.empty'));
    return catalog;
  }

  async refresh(servers: ServerInfo[]): Promise<void> {
    const catalogs = servers
      .flatMap(listCatalogs)
      .sort((a, b) => Number(b.namespace === 'default') - Number(a.namespace === 'default'));
    this.#picker.setItems(
      new Map(catalogs.map((catalog) => [formatWithPort(catalog.namespace, catalog.server), catalog])),
    );
    this.#picker.element.prop('hidden', catalogs.length < 2);
    this.#empty.prop('hidden', catalogs.length > 0);
    this.#browser.prop('hidden', catalogs.length === 0);
    this.#console.setTrinoAvailable(this.#picker.selected?.hasTrino ?? false);
    if (catalogs.length > 0) await this.#streams.show(await this.#catalog.fetchStreams());
  }

  #createStreamCard(): Card<StreamStats> {
    const title = $('<strong>');
    const events = createHint('');
    const views = new CardList<ViewStats>(
      ({ table }) => table,
      (view) => this.#createViewCard(view),
      text('streams.noViews'),
    );
    const heading = $('<div class="datagate-line">').append(title, events);
    return {
      element: $('<div class="datagate-card">').append(heading, views.element),
      update(stream) {
        title.text(stream.name);
        events.text(formatCount('streams.events', stream.events));
        return views.show(stream.table ? [...stream.views, stream as ViewStats] : []);
      },
    };
  }

  /** A click on the table's name shows its rows, and one on the failures shows those events. */
  #createViewCard({ table }: ViewStats): Card<ViewStats> {
    const createQueryLink = (sql: string): JQuery =>
      $('<button type="button" class="datagate-link">').on(
        'click',
        () => void this.#console.run(`${sql}\nLIMIT ${SAMPLE_ROWS}`),
      );
    const name = createQueryLink(`SELECT * FROM ${table}`).text(table);
    const failures = createQueryLink(
      `SELECT _error, _body, _ts, _seq\nFROM events.${table}\nWHERE _error IS NOT NULL ORDER BY _seq DESC`,
    );
    const counts = $('<span>');
    const errorElement = createErrorMessage('');
    const details = createHint('').append(counts, failures.addClass('datagate-failed'));
    return {
      element: $('<div class="datagate-view">').append(name, details, errorElement),
      update({ format, rows, failed, pending, problem = '' }) {
        const pendingLabels = pending > 0 ? [formatCount('streams.pending', pending)] : [];
        counts.text([format, formatCount('rows', rows), ...pendingLabels].join(' · '));
        failures.text(formatCount('streams.failed', failed)).prop('hidden', failed === 0);
        errorElement.text(problem);
      },
    };
  }
}

function renderFormats(formats: FormatListing[]): JQuery[] {
  return formats.map(({ name, description = '' }) =>
    $('<div class="datagate-view">').append($('<strong>').text(name), createHint(description)),
  );
}
