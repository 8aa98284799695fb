import { formatCsvLine } from '../../lib/csv/write';
import { createButton, createDataTable, createHint, AsyncResult } from '../../lib/editor';
import { getOwn } from '../../lib/json/objects';
import { downloadCsv, formatCount, createCollapsible, text } from '../panel';
import type { QueryResponse } from './catalog';
import { renderChart } from './chart';

const TABLE_ROWS = 200;

/** An SQL input that shows the result as a table, a chart or a download. */
export class SqlConsole {
  readonly element: JQuery;
  readonly #input = $('<textarea rows="4" spellcheck="false">');
  readonly #engine = $('<select class="datagate-engine">')
    .attr('aria-label', text('sql.engine'))
    .append(['duckdb', 'trino'].map((engine) => new Option(text(`sql.${engine}`), engine)));
  readonly #outcome = new AsyncResult();
  #asChart = false;

  constructor(private readonly runQuery: (sql: string, engine: string) => Promise<QueryResponse>) {
    const run = createButton(text('sql.run'), 'play', () => this.#runInput());
    this.#input.attr({
      'aria-label': text('sql.title'),
      placeholder: 'SELECT * FROM stream_events LIMIT 100',
    });
    this.#input.on('keydown', (event) => {
      if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return true;
      run.trigger('click');
      // Stops the editor from handling the same shortcut as Done.
      return false;
    });
    const toolbar = $('<div class="datagate-tools">').append(run, createHint(text('sql.shortcut')));
    this.element = createCollapsible(
      text('sql.title'),
      this.#engine,
      this.#input,
      toolbar,
      this.#outcome.element,
    ).prop('open', true);
  }

  setTrinoAvailable(isAvailable: boolean): void {
    if (!isAvailable) this.#engine.val('duckdb');
    this.#engine.prop('hidden', !isAvailable);
  }

  async run(sql: string): Promise<void> {
    this.element.prop('open', true);
    this.#input.val(sql);
    // The links that call this method show local counts.
    this.#engine.val('duckdb');
    this.#asChart = false;
    await this.#runInput();
    this.element[0]?.scrollIntoView({ block: 'nearest' });
  }

  #runInput(): Promise<void> {
    const sql = String(this.#input.val());
    const engine = String(this.#engine.val());
    return this.#outcome.show(async () =>
      sql.trim() === '' ? [] : this.#renderResult(await this.runQuery(sql, engine)),
    );
  }

  #renderResult({ columns, rows, warnings }: QueryResponse): JQuery[] {
    const body = $('<div>');
    const setMode = (asChart: boolean): void => {
      this.#asChart = asChart;
      modeButtons.forEach((modeButton, index) => {
        const isSelected = index === Number(asChart);
        modeButton.toggleClass('selected', isSelected).attr('aria-pressed', String(isSelected));
      });
      const truncationNote =
        rows.length > TABLE_ROWS ? createHint(text('sql.firstRows', { number: TABLE_ROWS })) : [];
      if (asChart) body.empty().append(renderChart(columns, rows));
      else body.empty().append(createDataTable(rows.slice(0, TABLE_ROWS), { columns }), truncationNote);
    };
    const modeButtons = [
      createButton(text('sql.table'), 'table', () => setMode(false)),
      createButton(text('sql.chart'), 'bar-chart', () => setMode(true)),
    ];
    const download = createButton('CSV', 'download', () => {
      const names = columns.map(({ name }) => name);
      downloadCsv(
        'query.csv',
        [names, ...rows.map((row) => names.map((name) => getOwn(row, name)))].map((values) =>
          formatCsvLine(values),
        ),
      );
    });
    setMode(this.#asChart);
    const buttons = [...modeButtons.map((modeButton) => modeButton.addClass('toggle')), download].map(
      (element) => element.addClass('red-ui-button-small'),
    );
    const warningNotes = warnings.map(({ message }) => createHint(message).addClass('datagate-warning'));
    return [
      $('<div class="datagate-line">').append(createHint(formatCount('rows', rows.length)), buttons),
      ...warningNotes,
      body,
    ];
  }
}
