import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { GatewayError, toError, getErrorMessage } from '../lib/errors';
import type { Receipt, Routing } from '../lib/flow-control/receipt';
import { toMessageValue } from '../lib/json/copy';
import { waitWithTimeout } from '../lib/async/timeout';
import { TimeSlicer } from '../lib/async/time-slicer';
import type { Checkpoints } from './checkpoint/checkpoints';
import type { Progress } from './checkpoint/progress';
import type { ReadPass } from './checkpoint/read-pass';
import type { Dispatcher } from '../lib/flow-control/dispatcher';
import { createPointerGetter } from './paging/pager';
import { readPages } from './paging/read-pages';
import { type Page, PageError, type PageReader } from './page-reader';

/** With `emit: page`, the rows converted between checks of the clock. */
const ROWS_PER_STEP = 250;
/** Statuses that mean that a saved position no longer exists, as when a cursor has expired. */
const EXPIRED_POSITION_STATUSES = [400, 404, 410, 416, 422];
/** How long a cancelled run waits for the pages that it has sent. A child may have hours of work left. */
const CANCEL_TIMEOUT_MS = 2000;

export interface RunTotals {
  rows: number;
  rejected: number;
  pages: number;
}

export interface RunCallbacks {
  onRows(payload: unknown, receiptId: string): void;
  onRejectedRow(error: Error, record: unknown): void;
  onProgress(): void;
  onWarning: (text: string) => void;
}

/** Destination keys. Undefined without a checkpoint, where every row goes to every destination. */
type Recipients = string[] | undefined;

/** One read of the API, from its first or resumed page to its last. */
export class Run {
  readonly totals: RunTotals = { rows: 0, rejected: 0, pages: 0 };
  readonly startTime = performance.now();
  readonly #abort = new AbortController();
  #progress: Progress | undefined;
  /** The current pass of `#progress`. */
  #pass: ReadPass | undefined;
  /** Resolves when every page sent so far is delivered, with the first failure. */
  #delivered: Promise<Error | undefined> = Promise.resolve(undefined);
  readonly #unsettledReceipts = new Set<Receipt>();
  #hasNodeError = false;
  #readFailure: Error | undefined;
  #stopReason: Error | undefined;

  constructor(
    private readonly reader: PageReader,
    private readonly checkpoints: Checkpoints | undefined,
    private readonly dispatcher: Dispatcher,
    /** The receipt of the parent's row that started this run. */
    private readonly parentReceipt: Receipt | undefined,
    private readonly callbacks: RunCallbacks,
  ) {
    setMaxListeners(0, this.#abort.signal);
  }

  get id(): string | undefined {
    return this.#progress?.id;
  }

  /** The rows of this and earlier runs that the schema rejects. */
  get rejectedCount(): number {
    return Math.max(this.totals.rejected, this.#progress?.rejectedCount ?? 0);
  }

  /** Whether the run skipped pages that an earlier one read, or other nodes still buffer, or failed on, some of its rows. */
  get isPartial(): boolean {
    return this.#pass?.startPosition !== undefined || this.#unsettledReceipts.size > 0 || this.#hasNodeError;
  }

  /** Cancels the run. Pages that are not delivered within `CANCEL_TIMEOUT_MS` fail. */
  stop(reason: Error): void {
    this.#abort.abort((this.#stopReason ??= reason));
    void waitWithTimeout(this.#delivered, CANCEL_TIMEOUT_MS).then((isDelivered) => {
      if (!isDelivered) for (const receipt of this.#unsettledReceipts) receipt.fail(reason);
    });
  }

  /** Sends every row. Never rejects: `waitForDelivery` reports the outcome. */
  async read(getMessageValues: () => ReadonlyMap<string, unknown>): Promise<void> {
    const { signal } = this.#abort;
    try {
      await this.#waitForCapacity();
      const message = getMessageValues();
      this.#progress = await this.checkpoints?.beginRun(message, this.dispatcher.destinations, signal);
      for (this.#pass of this.#progress?.passes ?? [undefined]) await this.#readPass(message);
    } catch (error) {
      this.#readFailure = toError(signal.aborted ? signal.reason : error);
    }
  }

  /** Waits until the sent rows are delivered and the checkpoint is saved. Resolves with the failure, if any. */
  async waitForDelivery(): Promise<Error | undefined> {
    const deliveryFailure = await this.#delivered;
    const saveFailure = await this.#progress?.end().then(() => undefined, toError);
    for (const receipt of this.#unsettledReceipts) this.parentReceipt?.dependOn(receipt.settled);
    return this.#readFailure ?? (deliveryFailure && (this.#stopReason ?? deliveryFailure)) ?? saveFailure;
  }

  async #readPass(message: ReadonlyMap<string, unknown>): Promise<void> {
    const { reader, totals, callbacks } = this;
    const pass = this.#pass;
    const pagesBefore = totals.pages;
    const start = pass?.startPosition ?? reader.pager.first;
    const input = { message, checkpoint: pass?.since };
    let firstHeader: string[] | undefined;
    try {
      for await (const page of readPages(reader, start, input, this.#abort.signal, callbacks.onWarning)) {
        firstHeader ??= page.columnNames;
        // Its first row would be lost as a header, and a one-line error message would count as an empty page.
        if (page.columnNames?.every((name) => !firstHeader?.includes(name)))
          throw reader.createPageError(page, 'the first line is not the header row of the earlier pages');
        await this.#sendPage(page);
      }
    } catch (error) {
      const isExpired =
        error instanceof PageError && EXPIRED_POSITION_STATUSES.includes(error.responseStatus ?? 0);
      if (isExpired && totals.pages === pagesBefore && pass?.startPosition) {
        pass.discardStartPosition();
        this.#progress?.scheduleSave();
        error.message += ' The saved position is dropped, so the next run starts from the first page.';
      }
      throw error;
    }
    const field = reader.settings.incremental?.field;
    if (field !== undefined && !pass?.hasSeenField && totals.rows > 0)
      callbacks.onWarning(`No row has the incremental field "${field}", so every run reads all rows.`);
  }

  async #sendPage(page: Page): Promise<void> {
    const { records } = page;
    // If it were retained while the rows are sent, V8 would promote it to the old generation.
    page.response.bytes = Buffer.alloc(0);
    const { totals, callbacks } = this;
    const isByRow = this.reader.settings.emit === 'row';
    const timeSlicer = new TimeSlicer();
    const receipts = new Map<Recipients, Receipt>();
    const send = (payload: unknown, recipients: Recipients): void => {
      let receipt = receipts.get(recipients);
      if (!receipt) receipts.set(recipients, (receipt = this.#issueReceipt(recipients)));
      callbacks.onRows(payload, receipt.id);
    };
    const batches = new Map<Recipients, unknown[]>();
    try {
      for (let start = 0, step = ROWS_PER_STEP; start < records.length; start += step) {
        if (isByRow) {
          step = await this.dispatcher.producer.waitForNextBatch();
          await this.#waitForCapacity();
        }
        const rejectedBefore = totals.rejected;
        const { rows, recipients } = this.#convertRecords(
          page,
          start,
          Math.min(start + step, records.length),
        );
        for (let index = 0; index < rows.length; index++) {
          const recipientKeys = recipients[index];
          if (isByRow) send(rows[index], recipientKeys);
          else (batches.get(recipientKeys) ?? batches.getOrInsert(recipientKeys, [])).push(rows[index]);
        }
        if (isByRow) this.#countRows(rows.length);
        if (isByRow || totals.rejected > rejectedBefore || timeSlicer.shouldYield(step))
          await timeSlicer.yieldToEventLoop();
      }
      for (const [recipients, batch] of batches) {
        await this.#waitForCapacity();
        this.#countRows(batch.length);
        send(batch, recipients);
        await setImmediate();
      }
    } finally {
      for (const receipt of receipts.values()) receipt.markSent();
    }
    totals.pages++;
    callbacks.onProgress();
    this.#warnOfDroppedFields();
    this.#trackPage(page.position.page, [...receipts.values()], this.#createPageCommit(page));
  }

  #warnOfDroppedFields(): void {
    const paths = this.reader.decoder.droppedFields?.takePaths() ?? [];
    if (paths.length === 0) return;
    const names = paths.map((path) => `"${path}"`).join(', ');
    this.callbacks.onWarning(
      this.reader.client.redactor.redact(
        `The schema drops these fields of the response: ${names}. Add them to keep them.`,
      ),
    );
  }

  /** Returns the function that advances the checkpoint over `page`. It must not retain the page's rows. */
  #createPageCommit(page: Page): (() => void) | undefined {
    const pass = this.#pass;
    const result = pass?.takePageResult();
    if (!pass || !result || page.isNextInvalid) return undefined;
    const { next } = page;
    const resumeUrl = next ? undefined : this.#findResumeUrl(page);
    return () => pass.addPage(result, next, resumeUrl);
  }

  #findResumeUrl({ response, document }: Page): string | undefined {
    const path = this.reader.settings.incremental?.resumePath;
    if (path === undefined) return undefined;
    const url = createPointerGetter(path)(response, document);
    if (typeof url === 'string' && url !== '') return this.reader.client.resolveUrl(url, response.url).href;
    this.callbacks.onWarning(
      `The last page has no URL at incremental.resumePath ${path}, so the next run repeats this one.`,
    );
    return undefined;
  }

  /** Returns the rows to send and, at the same indexes, their recipients. */
  #convertRecords(page: Page, start: number, end: number): { rows: unknown[]; recipients: Recipients[] } {
    const { toRow, droppedFields } = this.reader.decoder;
    const pass = this.#pass;
    const rows: unknown[] = [];
    const recipients: Recipients[] = [];
    for (let index = start; index < end; index++) {
      const record = page.records[index];
      droppedFields?.inspect(record);
      let row: unknown;
      try {
        row = toRow(record);
      } catch (error) {
        if (!pass || pass.selectRecipients(record, undefined)) this.#rejectRecord(page, index, error);
        continue;
      }
      const selected = pass?.selectRecipients(record, row);
      if (pass && !selected) continue;
      rows.push(row);
      recipients.push(selected);
    }
    pass?.flush();
    return { rows, recipients };
  }

  #rejectRecord({ records, position }: Page, index: number, cause: unknown): void {
    this.totals.rejected++;
    const message = this.reader.client.redactor.redact(
      `Page ${position.page}, row ${index + 1}: ${getErrorMessage(cause)}`,
    );
    this.callbacks.onRejectedRow(new GatewayError('type_mismatch', message), toMessageValue(records[index]));
  }

  #countRows(count: number): void {
    this.totals.rows += count;
    this.callbacks.onProgress();
  }

  #issueReceipt(recipients: Recipients): Receipt {
    // A child without a checkpoint delivers to the destinations that needed its parent's row.
    const routing: Routing | undefined = recipients
      ? this.dispatcher.createRouting(recipients)
      : this.parentReceipt?.routing;
    const receipt = this.dispatcher.issueReceipt(routing);
    this.#unsettledReceipts.add(receipt);
    void receipt.settled.then(() => {
      this.#hasNodeError ||= receipt.hasNodeError;
      this.#unsettledReceipts.delete(receipt);
    });
    return receipt;
  }

  /** Advances the checkpoint once this page and all earlier ones are delivered. */
  #trackPage(pageNumber: number, receipts: Receipt[], commitPage: (() => void) | undefined): void {
    const outcome = findFailure(receipts.map(({ delivered }) => delivered)).then((cause) => {
      const failure =
        cause && new GatewayError('page_not_stored', `Page ${pageNumber} was not stored: ${cause.message}`);
      if (failure) this.#abort.abort(failure);
      return failure;
    });
    this.#delivered = this.#delivered
      .then(async (earlierFailure) => {
        const failure = earlierFailure ?? (await outcome);
        if (failure || !commitPage) return failure;
        commitPage();
        const unsettled = receipts.filter(({ isSettled }) => !isSettled).map(({ settled }) => settled);
        this.#progress?.scheduleSave(unsettled.length > 0 ? findFailure(unsettled) : undefined);
        return undefined;
      })
      .catch((error: unknown) => {
        this.#abort.abort(toError(error));
        return toError(error);
      });
  }

  /** Throws if the run was cancelled, or a deploy has changed the destinations for which it selects rows. */
  async #waitForCapacity(): Promise<void> {
    const { signal } = this.#abort;
    const { producer } = this.dispatcher;
    if (producer.isCongested && !signal.aborted) {
      await new Promise<void>((resolve) => {
        const wake = (): void => resolve(signal.removeEventListener('abort', wake));
        signal.addEventListener('abort', wake);
        void producer.waitForCapacity().then(wake);
      });
    }
    signal.throwIfAborted();
    if (this.#progress && this.#progress.destinations.join() !== this.dispatcher.destinations.join())
      throw new GatewayError(
        'conflict',
        'A deploy changed the destinations during the run; the next run delivers the remaining rows.',
      );
  }
}

async function findFailure(outcomes: Promise<Error | undefined>[]): Promise<Error | undefined> {
  return (await Promise.all(outcomes)).find(Boolean);
}
