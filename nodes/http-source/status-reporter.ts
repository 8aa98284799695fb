import type { Status, Translate } from '../lib/status';
import { PageError } from './page-reader';
import type { Run } from './run';

/** Formats the node's status text. */
export class StatusReporter {
  #unfinishedCount = 0;

  constructor(
    private readonly setStatus: (status: () => Status) => void,
    private readonly translate: Translate,
  ) {
    setStatus(() => ({ level: 'idle', text: this.#translateStatus('ready') }));
  }

  setUnfinishedCount(unfinishedCount: number): void {
    this.#unfinishedCount = unfinishedCount;
  }

  showProgress(run: Run): void {
    this.setStatus(() => {
      const queued =
        this.#unfinishedCount > 1
          ? [this.#translateStatus('queued', { number: this.#unfinishedCount - 1 })]
          : [];
      return { level: 'busy', text: [this.#formatTotals(run, performance.now()), ...queued].join(' · ') };
    });
  }

  showRetry(reason: string, delayMs: number): void {
    this.setStatus(() => ({
      level: 'warning',
      text: this.#translateStatus('retrying', { reason, seconds: Math.ceil(delayMs / 1000) }),
    }));
  }

  showStopped(): void {
    this.setStatus(() => ({ level: 'idle', text: this.#translateStatus('stopped') }));
  }

  showResult(run: Run, failure: Error | 'stopped' | undefined): void {
    const now = performance.now();
    if (failure === 'stopped') this.showStopped();
    else if (failure)
      this.setStatus(() => ({
        level: 'error',
        text: failure instanceof PageError ? failure.summary : failure.message,
      }));
    else
      this.setStatus(() => ({
        level: run.rejectedCount > 0 ? 'warning' : 'ok',
        text: `${this.#translateStatus('done')}: ${this.#formatTotals(run, now)}`,
      }));
  }

  #formatTotals({ totals: { pages, rows }, rejectedCount, startTime }: Run, now: number): string {
    const rate = Math.round((rows * 1000) / Math.max(now - startTime, 1));
    const counts = [
      this.#translateStatus('pages', { count: pages }),
      this.#translateStatus('rows', { count: rows }),
      this.#translateStatus('rate', { rate }),
    ];
    if (rejectedCount > 0) counts.push(this.#translateStatus('rejected', { number: rejectedCount }));
    return counts.join(', ');
  }

  #translateStatus(key: string, values?: Record<string, unknown>): string {
    return this.translate(`status.${key}`, values);
  }
}
