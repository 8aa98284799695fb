/** Limits concurrency to `permits`, granted in FIFO order. With one permit it is a mutex. */
export class Semaphore {
  // A queue of two stacks, because `Array.prototype.shift` is linear on long arrays.
  #incoming: PromiseWithResolvers<void>[] = [];
  #outgoing: PromiseWithResolvers<void>[] = [];

  constructor(private permits = 1) {}

  /** The number of callers that are waiting for a permit. */
  get pendingCount(): number {
    return this.#incoming.length + this.#outgoing.length;
  }

  /** Runs `task` while holding a permit. If a permit is free, `task` starts synchronously. */
  async run<T>(task: () => Promise<T> | T): Promise<T> {
    if (this.permits > 0) this.permits--;
    else await this.#enqueue();
    try {
      return await task();
    } finally {
      const waiter = this.#dequeue();
      if (waiter) waiter.resolve();
      else this.permits++;
    }
  }

  /** Resolves with an idempotent function that releases the permit. */
  acquire(): Promise<() => void> {
    return new Promise((grant, reject) => {
      this.run(() => new Promise<void>((release) => grant(() => release()))).catch(reject);
    });
  }

  /** Rejects every caller that is waiting for a permit with `error`. */
  rejectPending(error: unknown): void {
    for (let waiter = this.#dequeue(); waiter; waiter = this.#dequeue()) waiter.reject(error);
  }

  #enqueue(): Promise<void> {
    const waiter = Promise.withResolvers<void>();
    this.#incoming.push(waiter);
    return waiter.promise;
  }

  #dequeue(): PromiseWithResolvers<void> | undefined {
    if (this.#outgoing.length === 0) this.#outgoing = this.#incoming.splice(0).toReversed();
    return this.#outgoing.pop();
  }
}
