import type { Status, Translate } from '../../lib/status';
import { toStorageError } from '../catalog/storage-errors';

type Topic = 'storage' | 'engine' | 'lake' | 'maintenance';

/** A node that shows the state of its catalog. */
export interface StatusListener {
  status: { set(status: Status): void; setError(topic: string, text: string | undefined): void };
  text: Translate;
  node: { error(text: string): void };
}

/** Shows a catalog's state on every node that uses it, and logs each problem once. */
export class CatalogStatus {
  /** With the key of each one's status text once the catalog is open. */
  readonly #listeners = new Map<StatusListener, string>();
  readonly #problems = new Map<Topic, string>();
  #isOpen = false;
  #migrationPercent: number | undefined;

  constructor(private readonly directory: string) {}

  get listenerCount(): number {
    return this.#listeners.size;
  }

  subscribe(listener: StatusListener, readyKey: string): () => void {
    this.#listeners.set(listener, readyKey);
    this.#showActivity([[listener, readyKey]]);
    for (const [topic, text] of this.#problems) listener.status.setError(topic, text);
    return () => void this.#listeners.delete(listener);
  }

  showOpening(): void {
    this.#isOpen = false;
    for (const topic of this.#problems.keys()) this.showProblem(topic, undefined);
  }

  showMigration(fraction: number): void {
    this.#migrationPercent = Math.floor(100 * fraction);
    if (fraction > 0) this.showProblem('storage', undefined);
    this.#showActivity(this.#listeners);
  }

  showOpen(): void {
    this.#isOpen = true;
    this.#migrationPercent = undefined;
    this.showProblem('storage', undefined);
    this.#showActivity(this.#listeners);
  }

  /** `problem` is a text or an error. It is shown until the same `topic` is given none. */
  showProblem(topic: Topic, problem: unknown): void {
    const text =
      problem === undefined || typeof problem === 'string'
        ? problem
        : toStorageError(problem, this.directory).message;
    if (text === this.#problems.get(topic)) return;
    if (text === undefined) this.#problems.delete(topic);
    else {
      this.#problems.set(topic, text);
      this.logError(text);
    }
    for (const { status } of this.#listeners.keys()) status.setError(topic, text);
  }

  logError(text: string): void {
    this.#listeners.keys().next().value?.node.error(`${this.directory}: ${text}`);
  }

  #showActivity(listeners: Iterable<[StatusListener, string]>): void {
    const percent = this.#migrationPercent;
    for (const [{ status, text }, readyKey] of listeners) {
      if (this.#isOpen) status.set({ level: 'ok', text: text(readyKey) });
      else
        status.set({
          level: 'busy',
          text: percent === undefined ? text('status.starting') : text('status.migrating', { percent }),
        });
    }
  }
}
