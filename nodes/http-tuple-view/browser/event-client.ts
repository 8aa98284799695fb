import { GatewayError } from '../../lib/errors';
import { readEvents, HttpError } from './api';
import type { Change, LiveWindow } from './live-window';

const RETRY_MS = 1000;

/** Applies a port's events to a `LiveWindow`, and reconnects when the connection ends. */
export class EventClient {
  state: 'connecting' | 'live' | 'reconnecting' = 'connecting';
  /** Set after a permanent error: a rejected query or an unparsable event. */
  errorMessage: string | undefined;
  readonly #abortController = new AbortController();

  constructor(
    private readonly path: string,
    private readonly window: LiveWindow,
    private readonly onChange: () => void,
  ) {
    void this.#connectWithRetry();
  }

  close(): void {
    this.#abortController.abort();
  }

  async #connectWithRetry(): Promise<void> {
    const { signal } = this.#abortController;
    while (!signal.aborted && this.errorMessage === undefined) {
      await readEvents(this.path, signal, (name, data) => this.#applyEvent(name, data as Change[])).catch(
        (error) => {
          const isPermanent =
            error instanceof GatewayError || (error instanceof HttpError && error.status === 400);
          if (!isPermanent) return;
          this.errorMessage = error.message;
          this.onChange();
          this.close();
        },
      );
      this.state = 'reconnecting';
      if (!signal.aborted) this.onChange();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  #applyEvent(name: string, changes: Change[]): void {
    if (name === 'snapshot') this.window.clear();
    for (const change of changes) this.window.apply(change);
    this.state = 'live';
    this.onChange();
  }
}
