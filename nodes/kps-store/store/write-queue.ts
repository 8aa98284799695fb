import { Batcher } from '../../lib/async/batcher';
import { toError } from '../../lib/errors';
import type { Edit } from './edit';

/** One caller's atomic write. */
export interface PendingWrite {
  /** The number of calls to `runStep`. */
  stepCount: number;
  runStep(edit: Edit, index: number): unknown;
  resolve(results: unknown[]): void;
  reject(error: unknown): void;
}

/** The results of a write's steps, or the error that excluded that write from the commit. */
export type WriteOutcome = unknown[] | Error;

/** These bound the time for which one commit blocks the event loop. */
const MAX_COMMIT_STEPS = 2000;
const MAX_COMMIT_BYTES = 4 * 1024 * 1024;

/** Creates the group-commit queue of a store. `commit` returns each write's outcome, or rejects to fail them all. */
export function createWriteQueue(
  commit: (writes: PendingWrite[]) => Promise<WriteOutcome[]>,
): Batcher<PendingWrite> {
  const queue: Batcher<PendingWrite> = new Batcher({
    maxCount: MAX_COMMIT_STEPS,
    maxBytes: MAX_COMMIT_BYTES,
    async processBatch(batch) {
      let writes = batch;
      const isBacklogged = queue.pendingBatchCount > 0;
      const outcomes = await commit(writes).catch((error: unknown) => {
        // Each queued batch would otherwise wait for its own timeout on the same failed server.
        writes = writes.concat(queue.removePending());
        return writes.map(() => toError(error));
      });
      const settled = settleWrites(writes, outcomes);
      // A commit that changes nothing does no I/O, so a backlog of those would block the event loop.
      if (isBacklogged || queue.pendingBatchCount === 0) await settled;
    },
  });
  return queue;
}

/** Settles after the next commit has started, so that its disk I/O overlaps with sending the responses. */
async function settleWrites(writes: PendingWrite[], outcomes: WriteOutcome[]): Promise<void> {
  await new Promise((resolve) => process.nextTick(setImmediate, resolve));
  writes.forEach((write, index) => {
    const outcome = outcomes[index] ?? [];
    if (outcome instanceof Error) write.reject(outcome);
    else write.resolve(outcome);
  });
}
