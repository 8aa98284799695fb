import type { Barrier } from './progress';

/**
 * The versions of one checkpoint that wait, in order, for rows that other nodes still buffer. A later run
 * starts from `latest`, so it does not repeat those rows; a restart starts from the file, so it does not lose them.
 */
export class DeferredWrites {
  /** The last version added, until it is written or discarded. */
  latest: string | undefined;
  /** True once a barrier or a write has failed. No later version is written. */
  isDiscarded = false;
  /** Resolves when no version waits. */
  drained: Promise<void> = Promise.resolve();

  constructor(
    private readonly write: (text: string) => Promise<void>,
    /** Called when the last version is written, or with the reason for discarding all. */
    private readonly onEnd: (failure: Error | undefined) => void,
  ) {}

  add(text: string, barrier: Barrier | undefined): void {
    this.latest = text;
    this.drained = this.drained
      .then(async () => {
        const failure = this.isDiscarded ? undefined : await barrier;
        if (this.isDiscarded) return;
        if (failure) throw failure;
        await this.write(text);
        if (this.latest === text) this.onEnd(undefined);
      })
      .catch((error: Error) => {
        this.isDiscarded = true;
        this.onEnd(error);
      });
  }
}
