import { Semaphore } from '../lib/async/semaphore';
import { toError, GatewayError } from '../lib/errors';
import type { Backlog } from '../lib/flow-control/backlog';
import { FlowProducer } from '../lib/flow-control/producer';
import type { Fields } from '../lib/json/objects';
import type { Checkpoints } from './checkpoint/checkpoints';
import type { Dispatcher } from '../lib/flow-control/dispatcher';
import { createMessageFactory, type MessageUtils, getMessageValues, splitBatch } from './messages';
import type { PageReader } from './page-reader';
import type { RunMeter } from './run-meter';
import type { StatusReporter } from './status-reporter';
import { Run } from './run';

const MAX_QUEUED_RUNS = 100_000;
/** The estimated memory of a queued run. With it, a parent pauses after about 2,000 rows. */
const BYTES_PER_QUEUED_RUN = 3072;

export interface SchedulerDependencies {
  reader: PageReader;
  checkpoints: Checkpoints | undefined;
  dispatcher: Dispatcher;
  backlog: Backlog;
  reporter: StatusReporter;
  runMeter: RunMeter;
  messageUtils: MessageUtils;
  sendRows: (msg: Fields) => void;
  sendEnd: (msg: Fields) => void;
  reportError: (error: Error, msg: Fields) => void;
  warn: (text: string) => void;
}

/** The reason of a run that was stopped, reset or closed. It is not reported as an error. */
class CancelledError extends GatewayError {
  constructor(reason: string) {
    super('cancelled', reason);
  }
}

function createQueueFullError(queuedCount: number, requestedCount: number): GatewayError {
  const cause =
    requestedCount > MAX_QUEUED_RUNS
      ? `this message asks for ${requestedCount}; send smaller batches`
      : `${queuedCount} do already; send messages more slowly`;
  return new GatewayError('too_many_runs', `At most ${MAX_QUEUED_RUNS} runs can wait, and ${cause}.`);
}

/** Queues and starts runs: for messages, at start and by polling. */
export class RunScheduler {
  readonly #semaphore: Semaphore;
  /** Whether a run must be delivered before the next one starts. */
  readonly #isSerial: boolean;
  readonly #activeRuns = new Map<Run, Promise<unknown>>();
  /** Shared by the queued runs, and replaced when they are cancelled. */
  #queueState: { cancelled?: CancelledError } = {};
  #unfinishedCount = 0;
  #pollMessage: Fields | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(private readonly deps: SchedulerDependencies) {
    const { mode, once, parallelism } = deps.reader.settings;
    this.#isSerial = mode === 'stream' || deps.checkpoints !== undefined;
    this.#semaphore = new Semaphore(this.#isSerial ? 1 : parallelism);
    if (mode === 'stream' && deps.reader.requestBuilder.messagePaths.length > 0) return;
    if (mode === 'stream') this.#pollMessage = {};
    if (mode === 'stream' || once) this.#timer = setTimeout(() => this.#startScheduledRuns({}), 0);
  }

  async handleInput(msg: Fields): Promise<void> {
    const { checkpoints, reader, backlog, dispatcher, reporter, messageUtils } = this.deps;
    if (msg.stop || msg.reset) {
      if (msg.stop) this.#stopPolling();
      const cancelled = this.#cancelRuns(`The run was cancelled by msg.${msg.stop ? 'stop' : 'reset'}.`);
      if (msg.stop) reporter.showStopped();
      if (msg.reset) await Promise.all([cancelled, this.#resetCheckpoints()]);
      return;
    }
    if (msg.commit) return checkpoints?.commit(msg.run);

    const inputs = splitBatch(msg, reader.requestBuilder.messagePaths);
    const parentReceipt = FlowProducer.findReceipt(msg.receipt);
    // A source that is wired to its own input would deadlock if it retained its own receipt.
    const isOwnRow = dispatcher.producer.hasIssued(msg.receipt);
    const release = backlog.retain(isOwnRow ? undefined : msg.receipt, inputs.length * BYTES_PER_QUEUED_RUN);
    if (this.#unfinishedCount + inputs.length > MAX_QUEUED_RUNS) {
      const queueFullError = createQueueFullError(this.#unfinishedCount, inputs.length);
      release(queueFullError);
      throw queueFullError;
    }
    if (reader.settings.mode === 'stream')
      this.#pollMessage = messageUtils.clone({ ...msg, receipt: undefined });
    const failures = await Promise.all(inputs.map((input) => this.#enqueueRun(input, input !== msg)));
    release(failures.find(Boolean));
    // A run that a deploy cancels is reported to Catch, unless its parent learns of it through the receipt.
    const shouldReport = (failure: Error | undefined): boolean =>
      failure instanceof CancelledError ? this.#isClosed && !parentReceipt : failure !== undefined;
    if (inputs[0] === msg && shouldReport(failures[0])) throw failures[0];
    for (const [index, failure] of failures.entries())
      if (failure && shouldReport(failure)) this.deps.reportError(failure, inputs[index]!);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#stopPolling();
    const ended = this.#cancelRuns('The node was closed before the run had ended.');
    this.deps.dispatcher.producer.close();
    this.deps.reader.client.close();
    await ended;
  }

  /** Queued like a run, so that no earlier run saves after it and no later run starts before it. */
  #resetCheckpoints(): Promise<void> {
    return this.#semaphore.run(() => this.deps.checkpoints?.reset());
  }

  #stopPolling(): void {
    this.#pollMessage = undefined;
    clearTimeout(this.#timer);
  }

  async #cancelRuns(reason: string): Promise<void> {
    const cancelled = new CancelledError(reason);
    this.#queueState.cancelled = cancelled;
    this.#queueState = {};
    for (const run of this.#activeRuns.keys()) run.stop(cancelled);
    await Promise.all(this.#activeRuns.values());
  }

  #startScheduledRuns(msg: Fields): void {
    for (const input of splitBatch(msg, this.deps.reader.requestBuilder.messagePaths)) {
      void this.#enqueueRun(input, input !== msg).then((failure) => {
        if (failure && !(failure instanceof CancelledError)) this.deps.reportError(failure, { ...input });
      });
    }
  }

  /** Resolves with the run's failure, if any. */
  async #enqueueRun(input: Fields, isBatchItem: boolean): Promise<Error | undefined> {
    const queueState = this.#queueState;
    if (this.#pollMessage) clearTimeout(this.#timer);
    this.deps.reporter.setUnfinishedCount(++this.#unfinishedCount);
    const releasePermit = await this.#semaphore.acquire();
    try {
      return queueState.cancelled ?? (await this.#executeRun(input, isBatchItem, releasePermit));
    } catch (error) {
      return toError(error);
    } finally {
      releasePermit();
      this.deps.reporter.setUnfinishedCount(--this.#unfinishedCount);
      const msg = this.#pollMessage;
      if (msg && this.#unfinishedCount === 0)
        this.#timer = setTimeout(
          () => this.#startScheduledRuns(msg),
          this.deps.reader.settings.pollSeconds * 1000,
        );
    }
  }

  async #executeRun(
    input: Fields,
    isBatchItem: boolean,
    releasePermit: () => void,
  ): Promise<Error | undefined> {
    const { reader, checkpoints, dispatcher, reporter, messageUtils, sendRows, sendEnd } = this.deps;
    const { settings } = reader;
    const createMessage = createMessageFactory(input, settings, messageUtils);
    const inputReceipt = FlowProducer.findReceipt(input.receipt);
    const parentReceipt = dispatcher.producer.hasIssued(input.receipt) ? undefined : inputReceipt;
    const isChild = isBatchItem || inputReceipt !== undefined;
    const run: Run = new Run(reader, checkpoints, dispatcher, parentReceipt, {
      onRows: (payload, receiptId) => sendRows(createMessage(payload, receiptId)),
      onRejectedRow: (error, record) => {
        this.deps.runMeter.countRejectedRow(error);
        this.deps.reportError(error, createMessage(record));
      },
      onProgress: () => {
        this.deps.runMeter.countRows(run);
        reporter.showProgress(run);
      },
      onWarning: this.deps.warn,
    });
    reporter.showProgress(run);
    const read = run.read(() => getMessageValues(input, reader.requestBuilder.messagePaths, messageUtils));
    const outcome = read.then(() => {
      if (!this.#isSerial) releasePermit();
      return run.waitForDelivery();
    });
    this.#activeRuns.set(run, outcome);
    const failure = await outcome;
    this.#activeRuns.delete(run);
    if (this.#isClosed) return failure && new CancelledError(failure.message);
    this.deps.runMeter.recordResult(run, failure instanceof CancelledError ? 'stopped' : failure);
    reporter.showResult(run, failure instanceof CancelledError ? 'stopped' : failure);
    const end = {
      ...createMessage({ complete: !failure, ...run.totals }),
      punct: true,
      startedAt: performance.timeOrigin + run.startTime,
      partial:
        isChild ||
        run.isPartial ||
        (settings.incremental?.field ?? settings.incremental?.resumePath) !== undefined,
    };
    sendEnd(settings.commit === 'manual' && run.id ? { ...end, run: run.id } : end);
    return failure;
  }
}
