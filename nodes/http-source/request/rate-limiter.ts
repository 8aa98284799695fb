import { setTimeout as sleep } from 'node:timers/promises';
import { Semaphore } from '../../lib/async/semaphore';

/** Spaces requests evenly, and delays all of them during a pause that the API requested. */
export class RateLimiter {
  readonly #mutex = new Semaphore();
  #notBefore = 0;

  constructor(private readonly requestsPerSecond = Infinity) {}

  waitForSlot(signal: AbortSignal): Promise<void> {
    return this.#mutex.run(async () => {
      while (performance.now() < this.#notBefore) {
        await sleep(Math.ceil(this.#notBefore - performance.now()), undefined, { signal });
      }
      signal.throwIfAborted();
      this.pause(1000 / this.requestsPerSecond);
    });
  }

  pause(durationMs: number): void {
    this.#notBefore = Math.max(this.#notBefore, performance.now() + durationMs);
  }
}
