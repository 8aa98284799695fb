import { setImmediate } from 'node:timers/promises';

const TIME_SLICE_MS = 8;
/** Reading the clock costs more than a small step does. */
const STEPS_PER_CLOCK_READ = 64;

/** Keeps a long loop from blocking the event loop: `if (slicer.shouldYield()) await slicer.yieldToEventLoop()`. */
export class TimeSlicer {
  #stepCount = 0;
  #sliceStartTime = performance.now();

  /** `stepCount` is the number of small steps done since the previous call. */
  shouldYield(stepCount = 1): boolean {
    if ((this.#stepCount += stepCount) < STEPS_PER_CLOCK_READ) return false;
    this.#stepCount = 0;
    return performance.now() - this.#sliceStartTime > TIME_SLICE_MS;
  }

  async yieldToEventLoop(): Promise<void> {
    await setImmediate();
    this.#sliceStartTime = performance.now();
  }
}
