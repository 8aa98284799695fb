import { Batcher } from '../../lib/async/batcher';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import type { ResolvedFormat } from '../formats/resolve';
import { BlockBuilder, countRunEvents, type EventBlock } from '../log/event-block';
import { runJob } from '../parser-pool/pool';
import { estimateInputBytes, type Input, MAX_GROUP_BYTES, splitInput } from '../runtime/inputs';
import { type FormatChoice, PAGE_LIMITS, resolveFormatChoice } from '../runtime/parsing';
import type { OperationContext } from './context';
import { deserializeEvents, type ParsedEvent } from './records';

interface Entry extends PromiseWithResolvers<void> {
  input: Input;
  onEvents(events: ParsedEvent[], isLast: boolean): Promise<void> | void;
}

/** The next `eventCount` events belong to `entry`. Its last part has none. */
interface Part {
  entry: Entry;
  eventCount: number;
  isLast: boolean;
  /** Why the rest of a file cannot be split. */
  error?: unknown;
}

/** Parses a node's inputs, many to a job, and delivers the results in order. */
export class ParseQueue {
  readonly #batcher = new Batcher<Entry>({
    maxBytes: MAX_GROUP_BYTES,
    processBatch: (entries) => this.#processBatch(entries),
  });

  constructor(
    private readonly context: OperationContext,
    private readonly choice: FormatChoice,
  ) {}

  /** `onEvents` gets the input's events, a page at a time. They have no records if the node's output is not wired. */
  parse(input: Input, onEvents: Entry['onEvents']): Promise<void> {
    const entry = { ...Promise.withResolvers<void>(), input, onEvents };
    this.#batcher.add(entry, estimateInputBytes(input));
    return entry.promise;
  }

  async #processBatch(entries: Entry[]): Promise<void> {
    try {
      const format = await resolveFormatChoice(this.context.catalog, this.choice);
      const output = this.context.isWired() ? 'records' : 'errors';
      const parts: Part[] = [];
      // The next page is parsed while this one is delivered.
      let delivered = Promise.resolve();
      for await (const block of packEntries(entries, format, parts)) {
        const [results] = await Promise.all([runJob({ format, block, output }), delivered]);
        delivered = deliverEvents(deserializeEvents(format, results), parts);
        delivered.catch(() => {});
      }
      await delivered;
      await deliverEvents([], parts);
      this.context.setError(undefined);
    } catch (error) {
      if (error instanceof GatewayError && !error.retryable) this.context.setError(getErrorMessage(error));
      for (const entry of entries) entry.reject(error);
    }
  }
}

/** Yields at least one block, so that a format that cannot start is reported. Adds to `parts` before it yields their events. */
async function* packEntries(
  entries: Entry[],
  format: ResolvedFormat,
  parts: Part[],
): AsyncGenerator<EventBlock> {
  const builder = new BlockBuilder(PAGE_LIMITS);
  for (const entry of entries) {
    const lastPart: Part = { entry, eventCount: 0, isLast: true };
    try {
      for await (const run of splitInput(entry.input, entry.input.timestamp ?? Date.now(), format.name)) {
        parts.push({ entry, eventCount: countRunEvents(run), isLast: false });
        for (const block of builder.add(run)) yield block;
      }
    } catch (error) {
      lastPart.error = error;
    }
    parts.push(lastPart);
  }
  yield builder.take();
}

/** Removes from `parts` those that `events` complete. */
async function deliverEvents(events: ParsedEvent[], parts: Part[]): Promise<void> {
  let partIndex = 0;
  for (let eventIndex = 0; partIndex < parts.length; partIndex++) {
    const part = parts[partIndex]!;
    const { entry, isLast, error } = part;
    const partEvents = events.slice(eventIndex, (eventIndex += part.eventCount));
    part.eventCount -= partEvents.length;
    if (error) entry.reject(error);
    else await entry.onEvents(partEvents, isLast);
    if (isLast) entry.resolve();
    if (part.eventCount > 0) break;
  }
  parts.splice(0, partIndex);
}
