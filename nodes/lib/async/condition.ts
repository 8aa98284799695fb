/** A condition variable: `wait` resolves at the next `notifyAll`. All waiters share one promise. */
export class Condition {
  #notification: PromiseWithResolvers<void> | undefined;

  wait(): Promise<void> {
    return (this.#notification ??= Promise.withResolvers()).promise;
  }

  notifyAll(): void {
    this.#notification?.resolve();
    this.#notification = undefined;
  }
}
