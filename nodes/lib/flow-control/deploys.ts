import { Condition } from '../async/condition';

/** Node-RED emits no event if flows are only stopped, or fail to start. Its own close timeout is 15 s. */
const DEPLOY_TIMEOUT_MS = 20_000;

/** Tracks whether a deploy is in progress, so that requests and sources can wait for its end. */
class DeployTracker {
  /** The number of deploys that have ended. */
  count = 0;
  readonly #ended = new Condition();
  #timer: NodeJS.Timeout | undefined;

  get isActive(): boolean {
    return this.#timer !== undefined;
  }

  begin(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.end(), DEPLOY_TIMEOUT_MS).unref();
  }

  end(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.count++;
    this.#ended.notifyAll();
  }

  waitUntilEnded(): Promise<void> {
    return this.isActive ? this.#ended.wait() : Promise.resolve();
  }
}

export const deploys = new DeployTracker();
