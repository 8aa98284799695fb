import { deploys } from '../flow-control/deploys';

export interface Lease<T> {
  /** Rejects if opening failed; the next `acquire` then tries again. */
  readonly ready: Promise<T>;
  /** Call once. The last release closes the resource, unless a redeployed node acquires it first. */
  release(): Promise<void>;
}

interface Entry<T> {
  ready: Promise<T>;
  referenceCount: number;
}

/** Reference-counts files, processes and ports across deploys. A key is never opened twice, nor while it closes. */
export class SharedResourceRegistry<T> {
  readonly #entries = new Map<string, Entry<T>>();
  readonly #closing = new Map<string, Promise<void>>();

  /** `close` must not reject: no node remains to report the error. */
  constructor(private readonly close: (resource: T) => Promise<void> | void) {}

  acquire(key: string, open: () => Promise<T> | T): Lease<T> {
    const entry = this.#entries.get(key) ?? this.#open(key, open);
    entry.referenceCount++;
    return {
      ready: entry.ready,
      release: async () => {
        entry.referenceCount--;
        if (deploys.isActive) void deploys.waitUntilEnded().then(() => this.#closeIfUnused(key, entry));
        else await this.#closeIfUnused(key, entry);
      },
    };
  }

  #open(key: string, open: () => Promise<T> | T): Entry<T> {
    const entry = { ready: Promise.resolve(this.#closing.get(key)).then(open), referenceCount: 0 };
    this.#entries.set(key, entry);
    entry.ready.catch(() => {
      if (this.#entries.get(key) === entry) this.#entries.delete(key);
    });
    return entry;
  }

  async #closeIfUnused(key: string, entry: Entry<T>): Promise<void> {
    if (entry.referenceCount > 0 || this.#entries.get(key) !== entry) return;
    this.#entries.delete(key);
    const closing = entry.ready.then(this.close).catch(() => undefined);
    this.#closing.set(key, closing);
    await closing;
    if (this.#closing.get(key) === closing) this.#closing.delete(key);
  }
}
