import { getErrorMessage } from '../errors';
import { ExactNumber } from '../json/exact-number';
import { type Fields, getOwn } from '../json/objects';
import { writeJson } from '../json/write';
import { createIcon } from './field';
import { sharedText } from './strings';

const MAX_CELL_CHARACTERS = 500;

/** While a promise from `click` is pending, further clicks are ignored. */
export function createButton(label: string, iconName: string, onClick: () => unknown): JQuery {
  const element = $('<button type="button" class="red-ui-button datagate-button">');
  return element.append(createIcon(iconName), $('<span>').text(label)).on('click', () => {
    if (element.hasClass('disabled')) return;
    element.addClass('disabled');
    void Promise.resolve()
      .then(onClick)
      .finally(() => element.removeClass('disabled'));
  });
}

/** A small button whose label is only its tooltip. */
export function createIconButton(label: string, iconName: string, onClick: () => unknown): JQuery {
  const element = createButton('', iconName, onClick).addClass('red-ui-button-small');
  element.children('span').remove();
  return element.attr({ title: label, 'aria-label': label });
}

/** Shows text, such as a URL, with a copy button. */
export function createCopyBox(): { element: JQuery; show(text: string): void } {
  const code = $('<code>');
  const copy = createIconButton(sharedText('dialog.copy'), 'clone', () =>
    RED.clipboard.copyText(code.text(), copy, 'clipboard.copyMessageValue'),
  );
  const show = (text: string): void => {
    // Lines may break after a slash or comma, rather than inside a word.
    const parts = text
      .split(/(?<=[/,])(?!\/)/)
      .flatMap((part) => [new Text(part), document.createElement('wbr')]);
    code[0]?.replaceChildren(...parts);
  };
  return { element: $('<div class="datagate-copy">').append(code, copy), show };
}

export function createHint(text: string): JQuery {
  return $('<div class="datagate-hint">').text(text);
}

export function createErrorMessage(error: unknown): JQuery {
  return $('<div class="datagate-error" role="alert">').text(getErrorMessage(error));
}

/** Shows the result or error of an asynchronous operation, and ignores superseded operations. */
export class AsyncResult {
  readonly element = $('<div class="datagate-outcome">');
  #latestRequestId = 0;
  #renderedState: string | undefined;

  async show(createContent: () => JQuery | JQuery[] | Promise<JQuery | JQuery[]>): Promise<void> {
    const requestId = ++this.#latestRequestId;
    this.#renderedState = undefined;
    this.element.attr('aria-busy', 'true');
    const content = await Promise.resolve()
      .then(createContent)
      .catch((error: unknown) => {
        const replaceLabels = this.element.closest('.datagate-form').data('replaceLabels') ?? String;
        return createErrorMessage(replaceLabels(getErrorMessage(error)));
      });
    if (requestId === this.#latestRequestId) this.element.removeAttr('aria-busy').empty().append(content);
  }

  /** For polled data: renders only if the data changed, and preserves the scroll position. */
  async poll<T>(load: () => Promise<T>, draw: (data: T) => JQuery | JQuery[]): Promise<void> {
    const requestId = ++this.#latestRequestId;
    const [state, render] = await load().then(
      (data) => [writeJson(data), () => draw(data)] as const,
      (error: unknown) => [getErrorMessage(error), () => createErrorMessage(error)] as const,
    );
    if (requestId !== this.#latestRequestId || state === this.#renderedState) return;
    this.#renderedState = state;
    const { scrollLeft, scrollTop } = this.element.find('.datagate-table')[0] ?? {};
    this.element
      .empty()
      .append(render())
      .find('.datagate-table')[0]
      ?.scrollTo({ left: scrollLeft, top: scrollTop });
  }
}

export interface Column {
  name: string;
  type?: string;
}

export interface TableSettings {
  /** By default, every key of the rows. */
  columns?: readonly Column[];
  /** Buttons for a first, narrow column. */
  actions?: (row: Fields) => JQuery[];
}

/** Creates a scrollable table. Values are inserted as text, and numbers keep all digits. */
export function createDataTable(rows: readonly Fields[], { columns, actions }: TableSettings = {}): JQuery {
  const visibleColumns: readonly Column[] =
    columns ?? [...new Set(rows.flatMap(Object.keys))].map((name) => ({ name }));
  if (visibleColumns.length === 0) return createHint(sharedText('dialog.noRows'));
  const headings = visibleColumns.map(({ name, type }) =>
    $('<th scope="col">')
      .toggleClass(
        'datagate-numeric',
        rows.some((row) => isNumber(getOwn(row, name))),
      )
      .text(name)
      .append(type ? $('<small>').text(type) : []),
  );
  const rowElements = rows.map((row) =>
    $('<tr>').append(
      actions ? $('<td class="datagate-actions">').append(actions(row)) : [],
      visibleColumns.map(({ name }) => createCell(getOwn(row, name))),
    ),
  );
  const head = $('<thead>').append($('<tr>').append(actions ? '<td>' : [], headings));
  const table = $('<table>').append(head, $('<tbody>').append(rowElements));
  return $('<div class="datagate-table" tabindex="0">').append(
    table,
    rows.length > 0 ? [] : createHint(sharedText('dialog.noRows')),
  );
}

export function formatCell(value: unknown): string {
  return typeof value === 'string' ? value : value === undefined ? '' : writeJson(value);
}

function isNumber(value: unknown): boolean {
  return typeof value === 'number' || value instanceof ExactNumber;
}

function createCell(value: unknown): JQuery {
  const text = formatCell(value);
  const truncated = text.length > MAX_CELL_CHARACTERS ? `${text.slice(0, MAX_CELL_CHARACTERS)}…` : text;
  return $('<td>')
    .text(truncated)
    .attr('title', truncated)
    .toggleClass('datagate-numeric', isNumber(value))
    .toggleClass('datagate-null', value === null);
}
