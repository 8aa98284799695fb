import { GatewayError } from '../errors';
import { formatBytes, HEAP_BYTES, MEGABYTE } from '../limits';

/** `window` is tuples that are retained to be served; `queue` is messages that wait for a node. */
export type MemoryCategory = 'window' | 'queue';

/** V8's young generation is part of `HEAP_BYTES` but holds nothing long-lived. */
const YOUNG_GENERATION_BYTES = 96 * MEGABYTE;
/** The rest of the old generation is for Node-RED, requests in progress and garbage. */
const HEAP_FRACTION = 0.6;
/** Neither category can take the whole budget from the other. */
const CATEGORY_FRACTION = 0.75;
/** An account can always grow to this size, so that an overloaded node does not stop lightly loaded ones. */
const GUARANTEED_BYTES = MEGABYTE / 2;

/** The heap that all Datagate nodes together may use for data whose volume the senders control. */
export class MemoryBudget {
  readonly usedBytes: Record<MemoryCategory, number> = { window: 0, queue: 0 };
  /** One instance for every rejection: capturing a stack trace for each would slow an overloaded process. */
  readonly error: GatewayError;

  constructor(readonly limitBytes: number) {
    this.error = new GatewayError(
      'memory_budget_exceeded',
      `The memory budget of ${formatBytes(limitBytes)} that windows and waiting messages share is used up; ` +
        "lower the message rate or the window sizes, or raise Node.js's --max-old-space-size.",
    );
  }

  getAvailableBytes(category: MemoryCategory): number {
    const { limitBytes, usedBytes } = this;
    return Math.min(
      limitBytes * CATEGORY_FRACTION - usedBytes[category],
      limitBytes - usedBytes.window - usedBytes.queue,
    );
  }
}

/** The heap belongs to the process, so its budget does too. */
export const memoryBudget = new MemoryBudget(
  Math.max(HEAP_BYTES - YOUNG_GENERATION_BYTES, HEAP_BYTES / 3) * HEAP_FRACTION,
);

/** One owner's part of a `MemoryBudget`, in estimated heap bytes. */
export class MemoryAccount {
  #bytes = 0;

  constructor(
    private readonly category: MemoryCategory,
    readonly budget = memoryBudget,
  ) {}

  /** A cache passes `reservedFraction`: the part of the budget that it must leave for other uses. */
  canGrow(bytes: number, reservedFraction = 0): boolean {
    const { budget, category } = this;
    if (this.#bytes + bytes <= GUARANTEED_BYTES) return true;
    return bytes + reservedFraction * budget.limitBytes <= budget.getAvailableBytes(category);
  }

  /** Records an allocation, or a release if `bytes` is negative. It does not check the limit. */
  add(bytes: number): void {
    this.#bytes += bytes;
    this.budget.usedBytes[this.category] += bytes;
  }
}
