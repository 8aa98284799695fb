import { type ErrorCode, GatewayError, getErrorMessage, isRetryable } from '../errors';

/** The upper bounds of the latency buckets, in seconds. */
export const LATENCY_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
/** How long a refusal fails the health check if no write succeeds in the meantime. */
const REFUSAL_EXPIRY_MS = 60_000;
/** These refusals do not expire, because their cause persists while no data arrives. */
const PERSISTENT_CODES = new Set<ErrorCode>(['insufficient_storage', 'storage_unwritable']);
/** Any client can cause these, so they are counted as refusals but do not affect health. */
const ACCESS_CODES = new Set<ErrorCode>(['unauthorized', 'forbidden', 'too_many_logins']);

/** Accumulates in plain numbers: the Prometheus client's histogram looks up its labels on every observation. */
export class LatencyHistogram {
  /** Not cumulative. The last element counts the durations above every bound. */
  readonly bucketCounts = new Float64Array(LATENCY_BUCKETS.length + 1);
  count = 0;
  sumSeconds = 0;

  observe(durationMs: number): void {
    const seconds = durationMs / 1000;
    let index = 0;
    while (index < LATENCY_BUCKETS.length && seconds > LATENCY_BUCKETS[index]!) index++;
    this.bucketCounts[index]!++;
    this.count++;
    this.sumSeconds += seconds;
  }
}

/** The values that are read on demand. A node provides those that apply to it. */
export interface Gauges {
  queuedBytes?: number;
  diskBytes?: number;
  viewLagEvents?: number;
  engineRestartCount?: number;
  /** In seconds since the epoch. */
  lastCompleteRunTime?: number;
}

/** The counters, latencies and failures of one node since it started. */
export class NodeMetrics {
  /** What the node does with an input message. Input is measured only if this is set. */
  inputKind: 'write' | 'query' | undefined;
  receivedCount = 0;
  storedCount = 0;
  /** Invalid records, by error code. */
  readonly rejectedCounts = new Map<ErrorCode, number>();
  /** Records that were refused for lack of access, capacity or storage, by error code. */
  readonly refusedCounts = new Map<ErrorCode, number>();
  readonly latencies = {
    request: new LatencyHistogram(),
    commit: new LatencyHistogram(),
    query: new LatencyHistogram(),
  };
  readonly #gaugeReaders: [keyof Gauges, () => number | undefined | Promise<number | undefined>][] = [];
  readonly #failures = new Map<string, string>();
  readonly #healthChecks: (() => Promise<string[]>)[] = [];
  #refusal: { error: unknown; expiryTime: number } | undefined;

  /** Counts records that were accepted, and committed if `isStored`. It clears an earlier refusal. */
  countAccepted(recordCount: number, isStored: boolean): void {
    this.receivedCount += recordCount;
    if (isStored) this.storedCount += recordCount;
    this.#refusal = undefined;
  }

  /** Counts records that failed with `error`, as rejected or refused depending on its code. */
  countFailed(error: unknown, recordCount = 1): void {
    const code = error instanceof GatewayError ? error.code : 'internal';
    const isRefused = isRetryable(error) || code === 'window_full' || ACCESS_CODES.has(code);
    const counts = isRefused ? this.refusedCounts : this.rejectedCounts;
    counts.set(code, (counts.get(code) ?? 0) + recordCount);
    this.receivedCount += recordCount;
    if (!isRefused || ACCESS_CODES.has(code)) return;
    const expiryTime = PERSISTENT_CODES.has(code) ? Infinity : performance.now() + REFUSAL_EXPIRY_MS;
    this.#refusal = { error, expiryTime };
  }

  /** Fails the health check with `cause`. An undefined `cause` clears the failure of `topic`. */
  setFailure(topic: string, cause: string | undefined): void {
    if (cause === undefined) this.#failures.delete(topic);
    else this.#failures.set(topic, cause);
  }

  /** Registers a check that runs on each health request. It resolves to its failures, and must not reject. */
  addHealthCheck(check: () => Promise<string[]>): void {
    this.#healthChecks.push(check);
  }

  async listFailures(): Promise<string[]> {
    const failures = [...this.#failures.values()];
    for (const check of this.#healthChecks) failures.push(...(await check()));
    if (this.#refusal && performance.now() < this.#refusal.expiryTime)
      failures.push(`Data is being refused: ${getErrorMessage(this.#refusal.error)}`);
    return failures;
  }

  /** Registers a source of the gauge `name`. The values of several sources are summed. */
  addGauge(name: keyof Gauges, read: () => number | undefined | Promise<number | undefined>): void {
    this.#gaugeReaders.push([name, read]);
  }

  async readGauges(): Promise<Gauges> {
    const gauges: Gauges = {};
    for (const [name, read] of this.#gaugeReaders) {
      const value = await read();
      if (value !== undefined) gauges[name] = (gauges[name] ?? 0) + value;
    }
    return gauges;
  }
}
