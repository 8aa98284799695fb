import { setImmediate as yieldToEventLoop, setTimeout as sleep } from 'node:timers/promises';
import { GatewayError } from '../../lib/errors';
import type { RequestContext } from '../../lib/http/request-context';
import { writeJson } from '../../lib/json/write';
import { MEGABYTE } from '../../lib/limits';
import { Condition } from '../../lib/async/condition';
import { waitWithTimeout } from '../../lib/async/timeout';
import type { Port } from '../port';
import { type Partition, getTupleCount, type Tuple } from '../window/partition';
import { getMonotonicMs } from '../window/window';
import { createProjection, type Rewrite } from './layout';
import { createQueryError, parseQuery, type Query, type QueryOptions } from './query';

const MAX_CLIENTS = 1000;
/** Each client costs about 100 bytes for every partition that it follows. */
const MAX_FOLLOWED_PARTITIONS = 1_000_000;
const EVENT_BYTES = MEGABYTE / 4;
const PARTITION_BYTES = 64;
/** Changes within this interval are sent as one event. */
const COALESCE_MS = 20;
/** A client that has not read an event after this time is disconnected. */
const STALL_TIMEOUT_MS = 10_000;

export function createEventsHandler(
  port: Port,
  options: QueryOptions,
): (context: RequestContext) => Promise<void> {
  let clientCount = 0;
  let multiPartitionClientCount = 0;
  return async (context) => {
    if (clientCount >= MAX_CLIENTS) {
      throw new GatewayError('too_many_clients', `This port has ${MAX_CLIENTS} event clients already.`);
    }
    const query = parseQuery(context.query, port, options);
    const multiPartitionIncrement = query.selection.id === undefined ? 1 : 0;
    const { size } = port.window.partitions;
    if (multiPartitionIncrement * multiPartitionClientCount * size >= MAX_FOLLOWED_PARTITIONS) {
      const message = `${multiPartitionClientCount} event clients follow this port's ${size} partitions already; ask for one partition.`;
      throw new GatewayError('too_many_clients', message);
    }
    clientCount++;
    multiPartitionClientCount += multiPartitionIncrement;
    try {
      await sendEvents(context, port, query);
    } finally {
      clientCount--;
      multiPartitionClientCount -= multiPartitionIncrement;
    }
  };
}

/**
 * Sends a `snapshot` event, then `change` events. Each is computed when the socket is writable, so nothing is
 * queued for a slow client.
 */
async function sendEvents(context: RequestContext, { window, codec }: Port, query: Query): Promise<void> {
  if (query.isCsv || query.callback !== undefined || query.offset > 0 || query.limit < Infinity) {
    throw createQueryError(
      '/events does not support "format", "callback", "offset" or "limit"; "last" keeps the newest tuples.',
    );
  }
  const cursor = new ClientCursor(query.last, createProjection(query, codec));
  const changed = new Condition();
  const onChange = (partition: Partition): void => {
    if (!query.selection.includes(partition)) return;
    cursor.markDirty(partition);
    changed.notifyAll();
  };
  for (const partition of query.selection.listPartitions()) cursor.markDirty(partition);
  window.watchers.add(onChange);

  const events = context.startEventStream();
  let isOpen = true;
  void events.closed.then(() => {
    isOpen = false;
    window.watchers.delete(onChange);
    changed.notifyAll();
  });
  events.send('snapshot', `[${cursor.formatNextChanges()}]`);
  while (isOpen) {
    if (!(await waitWithTimeout(events.waitForDrain(), STALL_TIMEOUT_MS))) return events.close();
    if (cursor.isTruncated) {
      await yieldToEventLoop();
    } else {
      if (isOpen && !cursor.isDirty) await changed.wait();
      if (isOpen) await sleep(COALESCE_MS);
    }
    const changes = isOpen ? cursor.formatNextChanges() : '';
    if (changes !== '') events.send('change', `[${changes}]`);
  }
}

/** Tracks the range of sequence numbers that one client has of each partition. */
class ClientCursor {
  readonly #sentRanges = new Map<Partition, { start: number; end: number }>();
  readonly #dirtyPartitions = new Set<Partition>();
  /** Computed once, so that rounding cannot reorder arrival times. */
  readonly #epochOffsetMs = Date.now() - getMonotonicMs();
  /** Whether the last event reached `EVENT_BYTES` with changes left to send. */
  isTruncated = false;
  #remainingBytes = 0;

  constructor(
    private readonly last: number,
    private readonly rewrite: Rewrite | undefined,
  ) {}

  get isDirty(): boolean {
    return this.#dirtyPartitions.size > 0;
  }

  markDirty(partition: Partition): void {
    if (partition.isRemoved && !this.#sentRanges.has(partition)) this.#dirtyPartitions.delete(partition);
    else this.#dirtyPartitions.add(partition);
  }

  /** Returns the elements of the next event's array, comma separated. */
  formatNextChanges(): string {
    let text = '';
    this.#remainingBytes = this.rewrite ? EVENT_BYTES / 4 : EVENT_BYTES;
    for (const partition of this.#dirtyPartitions) {
      if (this.#remainingBytes <= 0) break;
      this.#dirtyPartitions.delete(partition);
      this.#remainingBytes -= PARTITION_BYTES;
      const change = this.#formatChange(partition);
      if (change !== undefined) text += `${text && ','}{"partition":${writeJson(partition.key)},${change}}`;
    }
    this.isTruncated = this.isDirty;
    return text;
  }

  #formatChange(partition: Partition): string | undefined {
    const { snapshot } = partition;
    if (partition.isRemoved) {
      this.#sentRanges.delete(partition);
      return '"removed":true';
    }
    const { evictedCount } = snapshot;
    const snapshotEnd = evictedCount + getTupleCount(snapshot);
    const start = Math.max(evictedCount, snapshotEnd - this.last);
    const sentRange = this.#sentRanges.get(partition) ?? { start, end: start };
    const drop = Math.min(start, sentRange.end) - sentRange.start;

    const texts: string[] = [];
    const arrived: number[] = [];
    let end = Math.max(start, sentRange.end);
    for (; end < snapshotEnd && (this.#remainingBytes > 0 || texts.length === 0); end++) {
      const { json, arrivalTime } = snapshot.tuples[snapshot.startIndex + end - evictedCount] as Tuple;
      texts.push(this.rewrite ? this.rewrite(json) : json);
      arrived.push(this.#epochOffsetMs + arrivalTime);
      this.#remainingBytes -= json.length;
    }
    // Requeue the remainder last, so that one busy partition cannot starve the others.
    if (end < snapshotEnd) this.#dirtyPartitions.add(partition);
    if (drop === 0 && texts.length === 0) return undefined;
    this.#sentRanges.set(partition, { start, end });
    return `"drop":${drop},"tuples":[${texts.join(',')}],"arrived":[${arrived.join(',')}]`;
  }
}
