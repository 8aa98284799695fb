// The engine's DuckDB can access only its temporary directory, so Parquet files are staged there and then copied.
import { randomUUID } from 'node:crypto';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import clamp from 'lodash/clamp';
import { MEGABYTE } from '../../lib/limits';
import { TEMP_DIRECTORY } from '../catalog/paths';
import type { Catalog, Table } from '../engine/catalog';
import { COUNT_COLUMNS } from '../engine/view-sql';
import { sliceRuns } from '../log/event-block';
import { quoteIdentifier, toSqlType } from '../row-codec/sql-types';
import { toParquetExpression, toParquetFields } from './columns';

const STAGING_PREFIX = 'lake-';
const MAX_BATCH_EVENTS = 1_000_000;

/** DuckDB buffers a whole row group in memory. */
const ROW_GROUP_BYTES = 8 * MEGABYTE;
const MIN_ROW_GROUP_SIZE = 2048;
const MAX_ROW_GROUP_SIZE = 122_880;

export interface PublishedView extends Table {
  catalog: Catalog;
}

/** Consecutive events that arrived on one UTC day, with the view's counts for them. */
export interface Batch {
  firstSequence: number;
  lastSequence: number;
  lastTimestamp: number;
  day: string;
  eventBytes: number;
  rowCount: number;
  unparsedCount: number;
  partialCount: number;
}

/** Removes the files of an earlier batch, including those left by a crash. */
export async function clearStagingDirectory(): Promise<void> {
  await mkdir(TEMP_DIRECTORY, { recursive: true });
  for (const name of await readdir(TEMP_DIRECTORY))
    if (name.startsWith(STAGING_PREFIX)) await rm(join(TEMP_DIRECTORY, name));
}

/** Paths are never reused, because DuckDB caches file contents by path. */
export function createStagingPath(): string {
  return `${TEMP_DIRECTORY}/${STAGING_PREFIX}${randomUUID()}.parquet`;
}

/** Returns the events after `afterSequence`, up to `endSequence`, the end of their day or `maxEventBytes`. */
export async function findNextBatch(
  { catalog, stream, view }: PublishedView,
  afterSequence: number,
  endSequence: number,
  maxEventBytes: number,
): Promise<Batch | undefined> {
  const range = await findBatchRange(stream, afterSequence, endSequence, maxEventBytes);
  if (!range) return undefined;
  const [counts = []] = view.isPassthrough
    ? [[range.lastSequence - range.firstSequence + 1]]
    : await catalog.read(stream, `SELECT ${COUNT_COLUMNS} FROM ${view.formatRows(range)}`);
  const [rowCount = 0, unparsedCount = 0, partialCount = 0] = counts.map(Number);
  return { ...range, rowCount, unparsedCount, partialCount };
}

type BatchRange = Omit<Batch, 'rowCount' | 'unparsedCount' | 'partialCount'>;

async function findBatchRange(
  { reader }: Table['stream'],
  afterSequence: number,
  endSequence: number,
  maxEventBytes: number,
): Promise<BatchRange | undefined> {
  let range: BatchRange | undefined;
  for await (const block of reader.readBlocks(afterSequence + 1, endSequence)) {
    // The stream was truncated concurrently.
    if (range && block.firstSequence !== range.lastSequence + 1) break;
    for (const { timestamp, spans } of sliceRuns(block)) {
      const day = new Date(timestamp).toISOString().slice(0, 10);
      range ??= {
        firstSequence: block.firstSequence,
        lastSequence: block.firstSequence - 1,
        lastTimestamp: 0,
        day,
        eventBytes: 0,
      };
      for (let index = 0; index < spans.length; index += 2) {
        const eventCount = range.lastSequence + 1 - range.firstSequence;
        const eventBytes = range.eventBytes + spans[index + 1]! - spans[index]!;
        if (
          day !== range.day ||
          eventCount === MAX_BATCH_EVENTS ||
          (eventBytes > maxEventBytes && eventCount > 0)
        )
          return range;
        range.lastSequence++;
        range.lastTimestamp = timestamp;
        range.eventBytes = eventBytes;
      }
    }
  }
  return range;
}

/** Writes the rows of `basePath` that precede the batch, then the batch's rows. Returns the new file's path. */
export async function writeParquet(
  { catalog, stream, view }: PublishedView,
  { firstSequence, lastSequence, eventBytes, rowCount }: Batch,
  basePath: string | undefined,
): Promise<string> {
  const columns = toParquetFields(view.definition.format.columns).map(
    ({ name, type }, index) =>
      `${toParquetExpression(`(c${index}::${toSqlType(type)})`, type)} AS ${quoteIdentifier(name)}`,
  );
  const selectBatchRows = `SELECT ${columns.join()}, seq AS _seq, make_timestamp(ts * 1000) AS _ts
    FROM ${view.formatRows({ firstSequence, lastSequence })} WHERE is_placeholder IS NULL`;
  // After a crash, the base file may already contain rows of this batch.
  const selectBaseRows =
    basePath && `SELECT * FROM read_parquet('${basePath}') WHERE _seq < ${firstSequence} UNION ALL`;
  const rowGroupSize = clamp(
    Math.round((ROW_GROUP_BYTES * rowCount) / Math.max(eventBytes, 1)),
    MIN_ROW_GROUP_SIZE,
    MAX_ROW_GROUP_SIZE,
  );
  const outputPath = createStagingPath();
  await catalog.read(
    stream,
    `COPY (${selectBaseRows ?? ''} (${selectBatchRows})) TO '${outputPath}'
      (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE ${rowGroupSize})`,
  );
  return outputPath;
}
