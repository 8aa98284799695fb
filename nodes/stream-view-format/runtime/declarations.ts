import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { GatewayError, toError } from '../../lib/errors';
import { deploys } from '../../lib/flow-control/deploys';
import type { Retention } from '../catalog/retention';
import type { FormatSpec } from '../formats/resolve';
import { assertExploreEnabled } from '../protocol';
import type { Storage } from './storage';

/** A plugin that is missing or broken may be fixed without a deploy. */
const RETRY_MS = 5000;

/** What a node's options say about a stream. */
export interface Declaration {
  stream: string;
  /** Only an append node has one. */
  retention: Retention | undefined;
  view?: { name: string; format: FormatSpec } | undefined;
}

interface Entry {
  declaration: Declaration;
  /** Called with the reason for a failure, or else with the stream's limits in effect. */
  onResult(problem: string | undefined, retention?: Retention): void;
  isApplied: boolean;
  failure?: Error | undefined;
}

/** The streams and views that the deployed nodes declare. */
export class Declarations {
  /** Resolves once every declaration so far has been applied or has failed. */
  applied: Promise<void> = Promise.resolve();
  readonly #entries = new Set<Entry>();
  #isScheduled = false;
  #retryTimer: NodeJS.Timeout | undefined;

  constructor(
    /** Rejects without calling `task` if the storage cannot be opened. */
    private readonly withStorage: (task: (storage: Storage) => Promise<void>) => Promise<void>,
  ) {}

  /** Returns the function that withdraws it, which deletes nothing. */
  add(declaration: Declaration, onResult: Entry['onResult']): () => void {
    const { stream, view } = declaration;
    const other = view && this.listOwnedViews(stream).find(({ name }) => name === view.name);
    if (other && !isDeepStrictEqual(other.format, view.format))
      throw new GatewayError(
        'conflict',
        `Another node gives the view "${view.name}" a different format; choose another view name.`,
      );
    const entry = { declaration, onResult, isApplied: false };
    this.#entries.add(entry);
    // Only a new node waits for the deploy. A closing one that did so would block it.
    this.reapply(stream, deploys.waitUntilEnded());
    return () => {
      this.#entries.delete(entry);
      void deploys.waitUntilEnded().then(() => this.reapply(stream));
    };
  }

  listOwnedViews(stream: string): NonNullable<Declaration['view']>[] {
    return this.#listEntries(stream).flatMap(({ declaration }) => declaration.view ?? []);
  }

  listRetentions(stream: string): Retention[] {
    return this.#listEntries(stream).flatMap(({ declaration }) => declaration.retention ?? []);
  }

  /** Throws why the view is not as the flow declares it, since its previous format must not be used instead. */
  assertApplied(stream: string, view: string | undefined): void {
    for (const { declaration, failure } of this.#listEntries(stream))
      if (failure && declaration.view?.name === view) throw failure;
  }

  /** Applies the stream's declarations again, after a change to what decides its retention. */
  reapply(stream: string, precondition?: Promise<void>): void {
    for (const entry of this.#listEntries(stream)) entry.isApplied = false;
    this.apply(precondition);
  }

  /** Applies what is pending, once every node of the deploy has been started. */
  apply(precondition?: Promise<void>): void {
    if (this.#isScheduled || this.#entries.values().every(({ isApplied }) => isApplied)) return;
    this.#isScheduled = true;
    this.applied = this.applied.then(async () => {
      await precondition;
      await setImmediate();
      this.#isScheduled = false;
      // The storage shows its own problem, and calls `apply` once it is open.
      await this.#applyPending().catch(() => {});
    });
  }

  async #applyPending(): Promise<void> {
    for (const entry of this.#entries) {
      if (entry.isApplied) continue;
      let isOpen = false;
      try {
        await this.withStorage((storage) => ((isOpen = true), applyEntry(storage, entry)));
      } catch (error) {
        if (!isOpen) throw error;
        entry.isApplied = false;
        entry.failure = toError(error);
        entry.onResult(entry.failure.message);
        clearTimeout(this.#retryTimer);
        this.#retryTimer = setTimeout(() => void this.#applyPending().catch(() => {}), RETRY_MS).unref();
      }
    }
  }

  #listEntries(stream: string): Entry[] {
    return [...this.#entries].filter(({ declaration }) => declaration.stream === stream);
  }
}

async function applyEntry(storage: Storage, entry: Entry): Promise<void> {
  const { stream: name, view } = entry.declaration;
  const { registry } = storage;
  entry.isApplied = true;
  const stream = await registry.createStream(name);
  await registry.setProperties(name, {});
  if (view) {
    assertExploreEnabled(storage.settings);
    await registry.putView(name, { ...view, fromFlow: true });
  }
  entry.failure = undefined;
  entry.onResult(undefined, stream.definition.retention);
}
