import type { NodeMetrics } from '../lib/monitoring/node-metrics';
import { PageError } from './page-reader';
import type { Run } from './run';

/** Reports the runs of a source to its metrics and health. */
export class RunMeter {
  readonly #countedRows = new WeakMap<Run, number>();
  #lastCompleteRunTime: number | undefined;

  constructor(private readonly metrics: NodeMetrics) {
    metrics.addGauge('lastCompleteRunTime', () => this.#lastCompleteRunTime);
  }

  /** Counts the rows that `run` has sent since the previous call. */
  countRows(run: Run): void {
    const { rows } = run.totals;
    this.metrics.countAccepted(rows - (this.#countedRows.get(run) ?? 0), false);
    this.#countedRows.set(run, rows);
  }

  countRejectedRow(error: unknown): void {
    this.metrics.countFailed(error);
  }

  /** A failed run fails the health check until a later run completes. */
  recordResult(run: Run, failure: Error | 'stopped' | undefined): void {
    this.countRows(run);
    if (failure === 'stopped') return;
    if (!failure) this.#lastCompleteRunTime = Date.now() / 1000;
    // The summary omits the API's response, which can contain data.
    this.metrics.setFailure('run', failure instanceof PageError ? failure.summary : failure?.message);
  }
}
