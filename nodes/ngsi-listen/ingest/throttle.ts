import { GatewayError } from '../../lib/errors';
import { MAX_WAIT_MS } from '../../lib/limits';

/** The burst size, as a duration at the configured rate. */
const BURST_MS = 1000;

/** A leaky bucket of bytes. */
export class Throttle {
  #drainTime = 0;

  constructor(private readonly bytesPerSecond: number) {}

  /**
   * Adds `bytes` to the bucket and returns the client's delay in milliseconds, at most `MAX_WAIT_MS`. Any excess
   * delays later requests.
   */
  reserveBytes(bytes: number, now: number): number {
    const start = Math.max(now, this.#drainTime);
    if (start - now > MAX_WAIT_MS) {
      const message = `Notifications exceed maxBytesPerSecond (${this.bytesPerSecond} bytes a second).`;
      throw new GatewayError('rate_limited', message);
    }
    this.#drainTime = start + (bytes / this.bytesPerSecond) * 1000;
    return Math.min(Math.max(0, this.#drainTime - now - BURST_MS), MAX_WAIT_MS);
  }
}
