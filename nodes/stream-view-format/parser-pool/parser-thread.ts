import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { getErrorMessage } from '../../lib/errors';
import { MEGABYTE } from '../../lib/limits';
import { type Job, NO_EVENT, STARTING_FORMAT, type WorkerResponse } from './jobs';

const CHECK_INTERVAL_MS = 100;
const EVENT_TIMEOUT_SECONDS = 2;
const START_TIMEOUT_SECONDS = 5;
/** A thread that never begins its job is blocked by a timer that a format left behind. */
const JOB_START_TIMEOUT_SECONDS = 30;
const MAX_GROWTH_BYTES = 384 * MEGABYTE;
const RESOURCE_LIMITS = { maxOldGenerationSizeMb: 384, maxYoungGenerationSizeMb: 16 };

/** The thread was terminated during a job. */
export interface Termination {
  /** The worker's progress: see `jobs.ts`. */
  eventIndex: number;
  reason: string;
  /** It ended by itself, which a timer that another format left behind can also cause. */
  hasCrashed: boolean;
}

/** One worker thread, which runs a job at a time within the limits of time and memory. */
export class ParserThread {
  isAlive = true;
  jobCount = 0;
  readonly #progress = new Int32Array(new SharedArrayBuffer(4)).fill(NO_EVENT);
  readonly #worker = new Worker(join(__dirname, 'worker.js'), {
    workerData: this.#progress,
    resourceLimits: RESOURCE_LIMITS,
  });
  #resolveJob: ((outcome: WorkerResponse | Termination) => void) | undefined;

  constructor() {
    this.#worker
      .on('message', (response: WorkerResponse) => this.#resolveJob?.(response))
      .on('error', (error) => this.terminate(`crashed: ${getErrorMessage(error)}`, true))
      .on('exit', () => this.terminate('ended its thread', true))
      .unref();
  }

  async run(job: Job, signal?: AbortSignal): Promise<WorkerResponse | Termination> {
    this.jobCount++;
    const cancel = (): void => this.terminate();
    const timer = this.#startMonitor();
    signal?.addEventListener('abort', cancel);
    try {
      return await new Promise((resolve) => {
        this.#resolveJob = resolve;
        this.#worker.postMessage(job);
      });
    } finally {
      clearInterval(timer);
      signal?.removeEventListener('abort', cancel);
    }
  }

  terminate(reason = 'was cancelled', hasCrashed = false): void {
    if (!this.isAlive) return;
    this.isAlive = false;
    this.#resolveJob?.({ eventIndex: Atomics.load(this.#progress, 0), reason, hasCrashed });
    void this.#worker.terminate();
  }

  /** It counts checks rather than time, so that a suspended or overloaded machine fails no event. */
  #startMonitor(): NodeJS.Timeout {
    let previousIndex = NO_EVENT;
    let stalledChecks = 0;
    let initialMemory = 0;
    return setInterval(() => {
      const index = Atomics.load(this.#progress, 0);
      stalledChecks = index === previousIndex ? stalledChecks + 1 : 0;
      previousIndex = index;
      // Buffers are outside the heap and its limit, and could exhaust the memory of the whole process.
      if (stalledChecks === 0) initialMemory = process.memoryUsage.rss();
      else if (index !== NO_EVENT && process.memoryUsage.rss() - initialMemory > MAX_GROWTH_BYTES)
        this.terminate('took too much memory');
      const timeoutSeconds =
        index >= 0
          ? EVENT_TIMEOUT_SECONDS
          : index === STARTING_FORMAT
            ? START_TIMEOUT_SECONDS
            : JOB_START_TIMEOUT_SECONDS;
      if (stalledChecks * CHECK_INTERVAL_MS >= timeoutSeconds * 1000)
        this.terminate(`took longer than ${timeoutSeconds} s`, index === NO_EVENT);
    }, CHECK_INTERVAL_MS);
  }
}
