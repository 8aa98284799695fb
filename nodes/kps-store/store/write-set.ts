import type { GetValues, Key, Storage } from '../storage/storage';

/**
 * A transaction's uncommitted writes, with synchronous reads. If the storage is remote, a key that has not been
 * fetched reads as absent; such keys are then fetched together and the operation runs again.
 */
export class WriteSet {
  readonly writes = new Map<Key, string | undefined>();
  readonly #fetched = new Map<Key, string | undefined>();
  readonly #missingKeys = new Set<Key>();

  constructor(
    private readonly getSync: Storage['getSync'],
    private readonly fetch: GetValues,
  ) {}

  get(key: Key): string | undefined {
    if (this.writes.has(key)) return this.writes.get(key);
    if (this.getSync) return this.getSync(key);
    if (!this.#fetched.has(key)) this.#missingKeys.add(key);
    return this.#fetched.get(key);
  }

  /** Runs `operation` until it reads only fetched keys. Only the last run's writes, result or error count. */
  async runWithPrefetch<T>(operation: () => Promise<T>): Promise<T> {
    for (;;) {
      this.writes.clear();
      try {
        const result = await operation();
        if (this.#missingKeys.size === 0) return result;
      } catch (error) {
        if (this.#missingKeys.size === 0) throw error;
      }
      const keys = [...this.#missingKeys];
      this.#missingKeys.clear();
      const values = await this.fetch(keys);
      keys.forEach((key, index) => this.#fetched.set(key, values[index]));
    }
  }
}
