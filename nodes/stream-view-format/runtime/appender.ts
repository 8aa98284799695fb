import { Batcher } from '../../lib/async/batcher';
import { GatewayError } from '../../lib/errors';
import { MEGABYTE } from '../../lib/limits';
import { isPassthroughFormat } from '../catalog/definitions';
import { countRunEvents, type EventRun } from '../log/event-block';
import { type Input, isSpooled, MAX_GROUP_BYTES, estimateInputBytes, splitInput } from './inputs';
import type { Storage } from './storage';

/** Past this, requests are rejected. Messages are not: they are in memory already, and their source is paused. */
const MAX_PENDING_BYTES = 64 * MEGABYTE;

export interface AppendResult {
  eventCount: number;
  timestamp: number;
  /** The stream's default view has a format, so its events can fail to parse. */
  hasFormat: boolean;
}

interface PendingAppend extends PromiseWithResolvers<AppendResult> {
  input: Input;
  createsStream: boolean;
}

/** Group commit: what arrives for a stream during one commit shares the next. */
export class Appender {
  readonly #batchers = new Map<string, Batcher<PendingAppend>>();
  #pendingBytes = 0;

  constructor(
    /** Runs a task on the open catalog, and converts its errors. */
    private readonly withStorage: (task: (storage: Storage) => Promise<void>) => Promise<void>,
  ) {}

  assertCapacity(): void {
    if (this.#pendingBytes > MAX_PENDING_BYTES)
      throw new GatewayError('unavailable', 'Events are arriving faster than they can be stored.');
  }

  /** Resolves once the events of `input` are on disk. If it rejects, none of them is stored. */
  append(streamName: string, input: Input, createsStream = false): Promise<AppendResult> {
    const batcher = this.#batchers.getOrInsertComputed(
      streamName,
      () =>
        new Batcher({
          maxBytes: MAX_GROUP_BYTES,
          processBatch: (appends) => this.#commit(streamName, appends),
          onIdle: () => this.#batchers.delete(streamName),
        }),
    );
    const append = { ...Promise.withResolvers<AppendResult>(), input, createsStream };
    const bytes = estimateInputBytes(input);
    this.#pendingBytes += bytes;
    batcher.add(append, isSpooled(input) ? Infinity : bytes);
    return append.promise.finally(() => (this.#pendingBytes -= bytes));
  }

  async #commit(streamName: string, appends: PendingAppend[]): Promise<void> {
    for (const queue = [appends]; queue.length > 0;) {
      const group = queue.shift()!;
      const attempt = { invalidIndex: -1 };
      try {
        await this.withStorage((storage) => writeGroup(storage, streamName, group, attempt));
      } catch (error) {
        const { invalidIndex } = attempt;
        // A file that cannot be split fails alone.
        for (const append of invalidIndex === -1 ? group : [group[invalidIndex]!]) append.reject(error);
        if (invalidIndex !== -1)
          queue.unshift(
            ...[group.slice(0, invalidIndex), group.slice(invalidIndex + 1)].filter(
              ({ length }) => length > 0,
            ),
          );
      }
    }
  }
}

/** If an input is the cause of a failure, it sets `attempt.invalidIndex`. */
async function writeGroup(
  storage: Storage,
  streamName: string,
  appends: PendingAppend[],
  attempt: { invalidIndex: number },
): Promise<void> {
  const { registry } = storage;
  if (!registry.streams.has(streamName) && appends.some(({ createsStream }) => createsStream))
    await registry.createStream(streamName);
  const stream = registry.getStream(streamName);
  const timestamp = Date.now();
  const eventCounts = appends.map(() => 0);
  async function* splitInputs(): AsyncGenerator<EventRun> {
    const { fileFormat } = stream;
    for (const [index, { input }] of appends.entries()) {
      try {
        for await (const run of splitInput(input, timestamp, fileFormat)) {
          eventCounts[index]! += countRunEvents(run);
          yield run;
        }
      } catch (error) {
        attempt.invalidIndex = index;
        throw error;
      }
    }
  }
  await stream.append(splitInputs());
  storage.followStream(stream);
  const hasFormat = !isPassthroughFormat(stream.getView().format);
  appends.forEach(({ resolve }, index) => resolve({ eventCount: eventCounts[index]!, timestamp, hasFormat }));
}
