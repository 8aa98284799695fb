/** The dialog's sample input, Suggest button and preview table. */
import {
  createButton,
  createDataTable,
  createErrorMessage,
  type Form,
  listServers,
  createHint,
  AsyncResult,
  requestJson,
  createTextControl,
  getProxyPath,
} from '../../lib/editor';
import { TABLE_HEADERS } from '../formats/csv/headers';
import { getTableName } from '../names';
import type { NodeOptions } from '../options';
import type { Preview, Sample, StoredEvent, Suggestion } from '../preview/protocol';
import { getCatalogAddress } from './catalog-address';
import { requestPreview, createPreviewRequest } from './preview-client';

const DEBOUNCE_MS = 250;
const LATEST_EVENT_COUNT = 20;
const MAX_DISPLAYED_FAILURES = 5;

/** Samples by node id. They are not saved with the flow, and last until the page is unloaded. */
const samples = new Map<string, Sample>();

export class SampleRows {
  readonly #form: Form<NodeOptions>;
  readonly #input = createTextControl((text) => this.#setSample(text), 5);
  readonly #preview = new AsyncResult();
  #lastRequest = '';
  #timer: number | undefined;

  constructor(form: Form<NodeOptions>) {
    this.#form = form;
  }

  get #sample(): Sample {
    return samples.get(this.#form.node.id) ?? '';
  }

  addSample(apply: (suggestion: Suggestion) => void): void {
    const form = this.#form;
    const result = new AsyncResult();
    const suggest = async (): Promise<JQuery[]> => {
      const suggestion = await requestPreview<Suggestion>('suggest', form, this.#sample);
      apply(suggestion);
      const number = suggestion.ambiguousNumber;
      return number === undefined
        ? []
        : [createHint(form.text('sample.ambiguousNumber', { number })).attr('role', 'status')];
    };
    const buttons = $('<div class="datagate-sample-buttons">').append(
      createButton(form.text('sample.suggest'), 'magic', () => result.show(suggest)),
      createButton(form.text('sample.latest'), 'download', () =>
        result.show(() => this.#loadLatestEvents().then(() => [])),
      ),
    );
    this.#input.element.attr({
      wrap: 'off',
      placeholder: form.text('sample.placeholder'),
      'data-sample': '',
    });
    this.#input.setValue(toSampleText(this.#sample));
    form.addRow(
      'sample',
      $('<div class="datagate-control">').append(this.#input.element, buttons, result.element),
      { icon: 'paste' },
    );
  }

  addPreview(): void {
    this.#form.add(this.#preview.element.attr('data-preview', ''));
    this.#form.onChange(() => this.#scheduleRefresh());
  }

  #setSample(sample: Sample): void {
    samples.set(this.#form.node.id, sample);
    this.#scheduleRefresh();
  }

  async #loadLatestEvents(): Promise<void> {
    const form = this.#form;
    const { path, listener } = getCatalogAddress(form);
    const { stream = '' } = form.values;
    const isServed = (await listServers()).some(({ endpoints }) =>
      endpoints.some(({ routes }) => routes.some((route) => route.path === `${path}/query`)),
    );
    const streams = isServed
      ? await requestJson<{ name: string }[]>(getProxyPath(listener, `${path}/streams`))
      : [];
    if (!streams.some(({ name }) => name === stream)) throw new Error(form.text('sample.noEvents'));
    const query = `SELECT DISTINCT ON (_seq) _body AS body, _headers AS headers FROM events.${getTableName(stream)} ORDER BY _seq DESC LIMIT ${LATEST_EVENT_COUNT}`;
    const { rows } = await requestJson<{ rows: StoredEvent[] }>(getProxyPath(listener, `${path}/query`), {
      json: { query },
    });
    if (rows.length === 0) throw new Error(form.text('sample.noEvents'));
    this.#setSample(rows.reverse());
    this.#input.setValue(toSampleText(rows));
  }

  #scheduleRefresh(): void {
    const form = this.#form;
    const request = JSON.stringify(createPreviewRequest(form, this.#sample));
    if (request === this.#lastRequest || form.values.operation === 'query') return;
    this.#lastRequest = request;
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(() => {
      void this.#preview.show(async () =>
        this.#render(await requestPreview<Preview>('preview', form, this.#sample)),
      );
    }, DEBOUNCE_MS);
  }

  #render({ columns, events, total }: Preview): JQuery[] {
    if (total === 0) return [];
    const { text } = this.#form;
    const rows = events
      .flatMap((event) => event.rows)
      .map((row) => Object.fromEntries(columns.map(({ name }, index) => [name, row[index]])));
    const failures = events.flatMap(({ body, error }, index) =>
      error === null
        ? []
        : [
            createErrorMessage(text('preview.failure', { number: index + 1 })).append(
              ' ',
              $('<span>').text(error),
              $('<code>').text(body),
            ),
          ],
    );
    const counts = { events: events.length, total, rows: rows.length, failed: failures.length };
    return [
      createHint(text(total > events.length ? 'preview.partial' : 'preview.summary', counts)).attr(
        'role',
        'status',
      ),
      createDataTable(rows, { columns }),
      ...failures.slice(0, MAX_DISPLAYED_FAILURES),
    ];
  }
}

/** Stored CSV rows are preceded by their header row, so that the text still parses after an edit. */
function toSampleText(sample: Sample): string {
  if (typeof sample === 'string') return sample;
  const header = sample.at(-1)?.headers[TABLE_HEADERS.header];
  const hasHeader = sample.some(({ headers }) => headers[TABLE_HEADERS.role] === 'header');
  return [...(header === undefined || hasHeader ? [] : [header]), ...sample.map(({ body }) => body)].join(
    '\n',
  );
}
