import { getBackoffMs } from '../../lib/async/backoff';
import { toError } from '../../lib/errors';
import { NotListeningError, type Subscription } from './subscription';

const FIRST_RETRY_MS = 500;
const REMOVAL_RETRY_MS = 30_000;

export type SubscriptionState =
  | { kind: 'subscribing' | 'subscribed' }
  | { kind: 'undelivered'; reason: string }
  | { kind: 'failed'; error: Error };

interface Registration {
  subscription: Subscription;
  onState(state: SubscriptionState): void;
}

/**
 * Reconciles one node's subscription with the broker periodically. It outlives deploys and runs serially, so
 * requests for the old and the new node cannot race.
 */
export class SubscriptionReconciler {
  /** Set while the node is running. */
  #registration: Registration | undefined;
  /** The subscription that may exist at the broker. */
  #latest: Subscription | undefined;
  /** Subscriptions to remove, by scope. */
  readonly #obsolete = new Map<string, { subscription: Subscription; isLogged: boolean }>();
  #timer: NodeJS.Timeout | undefined;
  #isRunning = false;
  #isRerunRequested = false;
  #failureCount = 0;

  constructor(
    private readonly nodeId: string,
    private readonly warn: (text: string) => void,
  ) {}

  /** Starts reconciliation. The returned function pauses it, and leaves the subscription at the broker. */
  register(subscription: Subscription, onState: Registration['onState']): () => void {
    this.#registration = { subscription, onState };
    this.#replaceLatest(subscription);
    this.#failureCount = 0;
    onState({ kind: 'subscribing' });
    this.reconcileNow();
    return () => (this.#registration = undefined);
  }

  /** The subscription that was last registered, unless it has been removed. */
  get subscription(): Subscription | undefined {
    return this.#latest;
  }

  /** Removes the subscription from the broker if no node has registered it again. Call it after flows start. */
  removeIfOrphaned(): void {
    if (this.#registration || !this.#latest) return;
    this.#replaceLatest(undefined);
    this.reconcileNow();
  }

  reconcileNow(): void {
    if (this.#isRunning) this.#isRerunRequested = true;
    else this.#schedule(0);
  }

  #replaceLatest(next: Subscription | undefined): void {
    if (this.#latest) this.#obsolete.set(this.#latest.scope, { subscription: this.#latest, isLogged: false });
    if (next) this.#obsolete.delete(next.scope);
    this.#latest = next;
  }

  #schedule(delayMs: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#reconcile(), delayMs).unref();
  }

  async #reconcile(): Promise<void> {
    this.#isRunning = true;
    this.#isRerunRequested = false;
    // Removal comes first: the old address may be another name for the same broker.
    const isRemoved = await this.#removeObsolete();
    const isEnsured = await this.#ensureSubscription();
    this.#isRunning = false;
    this.#failureCount = isRemoved && isEnsured ? 0 : this.#failureCount + 1;

    const intervalMs = this.#registration
      ? this.#registration.subscription.options.checkSeconds * 1000
      : REMOVAL_RETRY_MS;
    if (this.#isRerunRequested) this.#schedule(0);
    else if (this.#failureCount > 0)
      this.#schedule(getBackoffMs(this.#failureCount, { initialMs: FIRST_RETRY_MS, maxMs: intervalMs }));
    else if (this.#registration) this.#schedule(intervalMs);
  }

  async #removeObsolete(): Promise<boolean> {
    for (const [scope, entry] of this.#obsolete) {
      try {
        await entry.subscription.remove();
        this.#obsolete.delete(scope);
      } catch (error) {
        if (!entry.isLogged)
          this.warn(
            `The old subscription of node ${this.nodeId} could not be removed, and will be retried. ${toError(error).message}`,
          );
        entry.isLogged = true;
      }
    }
    return this.#obsolete.size === 0;
  }

  async #ensureSubscription(): Promise<boolean> {
    const registration = this.#registration;
    if (!registration) return true;
    const state = await registration.subscription.ensure().then(
      (reason): SubscriptionState =>
        reason === undefined ? { kind: 'subscribed' } : { kind: 'undelivered', reason },
      (error: unknown): SubscriptionState =>
        error instanceof NotListeningError
          ? { kind: 'subscribing' }
          : { kind: 'failed', error: toError(error) },
    );
    if (registration === this.#registration) registration.onState(state);
    return state.kind === 'subscribed' || state.kind === 'undelivered';
  }
}
