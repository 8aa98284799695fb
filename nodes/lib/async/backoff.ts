export interface BackoffPolicy {
  initialMs: number;
  maxMs: number;
  /** The largest random addition to the delay, as a fraction of it. Default: 0. */
  jitter?: number;
}

/** The delay after `failureCount` consecutive failures: `initialMs` after the first, doubling up to `maxMs`. */
export function getBackoffMs(failureCount: number, { initialMs, maxMs, jitter = 0 }: BackoffPolicy): number {
  return Math.min(initialMs * 2 ** (failureCount - 1), maxMs) * (1 + Math.random() * jitter);
}
