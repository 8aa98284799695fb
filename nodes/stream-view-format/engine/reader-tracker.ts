/** Tracks the reads under way, so that a file is unlinked only once none that could know of it is left. */
export class ReaderTracker {
  readonly #reads = new Set<Promise<unknown>>();

  track<T>(read: Promise<T>): Promise<T> {
    const remove = (): void => void this.#reads.delete(read);
    this.#reads.add(read);
    read.then(remove, remove);
    return read;
  }

  /** Resolves once the reads that are under way now have ended. */
  async waitForCurrent(): Promise<void> {
    await Promise.allSettled(this.#reads);
  }
}
