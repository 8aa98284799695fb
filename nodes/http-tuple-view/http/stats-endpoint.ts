import { Semaphore } from '../../lib/async/semaphore';
import { TimeSlicer } from '../../lib/async/time-slicer';
import type { RequestContext } from '../../lib/http/request-context';
import { writeJson } from '../../lib/json/write';
import { MEGABYTE } from '../../lib/limits';
import type { Port } from '../port';
import type { Partition } from '../window/partition';
import { createQueryError, parseQuery, type Query, type QueryOptions } from './query';

const CHUNK_BYTES = MEGABYTE / 16;
const MAX_BUFFERED_PARTITIONS = 100;

/** Serves `/stats` for one port. */
export class StatsEndpoint {
  readonly #mutex = new Semaphore(1);

  constructor(
    private readonly port: Port,
    private readonly options: QueryOptions,
  ) {}

  async respond(context: RequestContext): Promise<void> {
    const query = parseQuery(context.query, this.port, this.options);
    if (
      query.isCsv ||
      query.callback !== undefined ||
      query.offset > 0 ||
      Math.min(query.limit, query.last) < Infinity
    ) {
      throw createQueryError(
        '/stats covers whole snapshots; it does not support "format", "callback", "offset", "limit" or "last".',
      );
    }
    context.headers['Cache-Control'] = 'no-store';
    // A copy, because partitions that arrive during the response could keep it from ending.
    const partitions = Array.from(query.selection.listPartitions());
    const chunks = this.#formatChunks(partitions, query);
    if (partitions.length > MAX_BUFFERED_PARTITIONS) return context.sendStream(200, chunks);
    context.send(200, (await Array.fromAsync(chunks)).join(''));
  }

  async *#formatChunks(partitions: Partition[], { attributes, suppressed }: Query): AsyncGenerator<string> {
    const includes = (name: string): boolean =>
      (attributes.length === 0 || attributes.includes(name)) && !suppressed.includes(name);
    const timeSlicer = new TimeSlicer();
    let chunk = '[';
    let separator = '';
    for (const partition of partitions) {
      const summary = await this.#mutex.run(async () => {
        if (partition.isRemoved) return undefined;
        const stats = await this.port.snapshotStats.computeInSlices(
          partition,
          partition.snapshot,
          timeSlicer,
        );
        return stats.summarize(partition.key, includes);
      });
      if (!summary) continue;
      chunk += separator + writeJson(summary);
      separator = ',';
      if (chunk.length < CHUNK_BYTES) continue;
      yield chunk;
      chunk = '';
    }
    yield `${chunk}]\n`;
  }
}
