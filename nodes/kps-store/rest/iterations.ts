import { GatewayError } from '../../lib/errors';
import { lazy } from '../../lib/lazy';

/** An unfinished iteration that has been idle for this long is discarded by the caller's next `start`. */
export const ITERATION_IDLE_TIMEOUT_MS = 5 * 60_000;
const MAX_CALLERS = 10_000;
const MAX_ITERATIONS_PER_CALLER = 1000;

/** The server-side state of one `start` and its `next` requests. */
export interface Iteration {
  /** The cursor after the last object returned; undefined before the first. */
  cursor: string | undefined;
  lastUsedAt: number;
  /** A response was `[]`, so the client has stopped. */
  isFinished: boolean;
  /** It has overlapped another iteration of the same caller, so a `next` could belong to either. */
  isAmbiguous: boolean;
}

/** Open iterations by caller, oldest first. They outlive deploys. */
const getIterations = lazy(() => {
  const { LRUCache } = require('lru-cache') as typeof import('lru-cache');
  return new LRUCache<string, Iteration[]>({ max: MAX_CALLERS });
});

export function startIteration(caller: string): Iteration {
  const now = performance.now();
  const open = (getIterations().get(caller) ?? []).filter(
    ({ isFinished, lastUsedAt }) => !isFinished && now - lastUsedAt < ITERATION_IDLE_TIMEOUT_MS,
  );
  for (const other of open) other.isAmbiguous = true;
  const iteration = { cursor: undefined, lastUsedAt: now, isFinished: false, isAmbiguous: open.length > 0 };
  getIterations().set(caller, [...open, iteration].slice(-MAX_ITERATIONS_PER_CALLER));
  return iteration;
}

/** Returns the one iteration that a `next` without a cursor can belong to, or throws. */
export function resumeIteration(caller: string): Iteration {
  const open = getIterations().get(caller) ?? [];
  const iteration = open.at(-1);
  if (iteration?.isAmbiguous === false) return Object.assign(iteration, { lastUsedAt: performance.now() });
  // The error ends one client's iteration. Removing the newest lets an abandoned one reach its timeout.
  open.pop();
  const cause = iteration
    ? 'Several iterations of this store were started from the same address and credentials'
    : 'No iteration of this store is open for this address and credentials: "start" was not called, or Node-RED has restarted';
  throw new GatewayError(
    'cursor_required',
    `${cause}. Pass the X-Next-Cursor header of the previous response as the query parameter "cursor".`,
  );
}

/** Removes the iteration that is at `cursor`, whose client passes cursors and needs no server-side state. */
export function releaseIteration(caller: string, cursor: string): void {
  const open = getIterations().get(caller) ?? [];
  const index = open.findLastIndex((iteration) => iteration.cursor === cursor);
  if (index !== -1) open.splice(index, 1);
}
