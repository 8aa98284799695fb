// Migrates a catalog of format 1, which is one DuckDB file, to event logs. Its views are then rebuilt from them.
import { randomBytes } from 'node:crypto';
import { mkdir, readdir, rm, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type DuckDBBlobValue, DuckDBInstance } from '@duckdb/node-api';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { syncDirectory, writeFileAtomically } from '../../lib/fs/atomic-write';
import { ignoreMissingFile } from '../../lib/fs/errno';
import { MEGABYTE } from '../../lib/limits';
import type { StreamDefinition } from '../catalog/definitions';
import {
  FORMAT_1_FILE,
  getStreamDirectory,
  measureFiles,
  STREAM_FILE,
  STREAMS_DIRECTORY,
} from '../catalog/paths';
import { isDiskFull } from '../catalog/storage-errors';
import {
  createCorruptFileError,
  createNewerFormatError,
  parseStreamDefinitionV1,
  serializeStreamDefinition,
} from '../catalog/stored-definitions';
import type { EventHeaders } from '../formats/plugin';
import {
  type Body,
  countEvents,
  type EventBlock,
  type EventRun,
  packRuns,
  sliceRuns,
} from '../log/event-block';
import { LogReader } from '../log/log-reader';
import { LogWriter } from '../log/log-writer';
import type { SequenceRange } from '../log/segments';
import type { MigrationProgress } from '../protocol';
import { type Connection, NO_EXTENSIONS } from './database';
import { parseDuckDbError, redactPaths } from './failures';
import { splitChunk } from './sql/pages';

const LOCKED_MESSAGE = /Could not set lock|already open in|used by another process/i;
const UNREADABLE_ERROR_TYPES = [
  'IO',
  'Serialization',
  'Catalog',
  'Invalid Input',
  'INTERNAL',
  'FATAL',
  'Data Corruption',
];

interface SourceStream extends SequenceRange {
  definition: StreamDefinition;
}

/**
 * Copies each stream's events and then reads them back, yielding the progress. The last item has `storeId`, and means
 * that every event is verified. The old file is only read. After a crash it continues from the end of each log.
 */
export async function* migrateFormat1(bufferBytes: number): AsyncGenerator<MigrationProgress> {
  let instance: DuckDBInstance | undefined;
  let connection: Connection | undefined;
  try {
    const options = {
      ...NO_EXTENSIONS,
      access_mode: 'READ_ONLY',
      memory_limit: `${bufferBytes}B`,
      threads: '1',
    };
    instance = await DuckDBInstance.create(FORMAT_1_FILE, options);
    connection = await instance.connect();
    yield* migrateStreams(connection);
  } catch (error) {
    if (isDiskFull(error)) await rm(STREAMS_DIRECTORY, { recursive: true, force: true });
    throw toMigrationError(error);
  } finally {
    connection?.closeSync();
    instance?.closeSync();
  }
}

function toMigrationError(error: unknown): unknown {
  if (error instanceof GatewayError) return error;
  const [detail = ''] = redactPaths(getErrorMessage(error)).split('\n');
  if (isDiskFull(error)) return createSpaceError('the disk filled up');
  if (LOCKED_MESSAGE.test(detail))
    return new GatewayError(
      'storage_locked',
      `${FORMAT_1_FILE} is in use by another process; stop it, or use another user directory.`,
    );
  if (/newer version|version number/i.test(detail)) return createNewerFormatError(FORMAT_1_FILE);
  return UNREADABLE_ERROR_TYPES.includes(parseDuckDbError(error).type)
    ? createCorruptFileError(FORMAT_1_FILE, detail)
    : error;
}

function createSpaceError(reason: string): GatewayError {
  return new GatewayError(
    'insufficient_storage',
    `${FORMAT_1_FILE} cannot be migrated to this release's format: ${reason}. It is unchanged; free some space.`,
  );
}

async function* migrateStreams(connection: Connection): AsyncGenerator<MigrationProgress> {
  const readColumn = async (sql: string): Promise<unknown[]> =>
    (await (await connection.run(sql)).getRows()).flat();
  if ((await readColumn('SELECT version FROM meta.format'))[0] !== 1)
    throw createNewerFormatError(FORMAT_1_FILE);
  const streams: SourceStream[] = [];
  for (const json of await readColumn('SELECT definition FROM meta.streams ORDER BY id')) {
    const { definition, firstSequence } = parseStreamDefinitionV1(String(json), FORMAT_1_FILE);
    const [last] = await readColumn(`SELECT max(seq) FROM data.e${definition.id}`);
    streams.push({ definition, firstSequence, lastSequence: Number(last ?? firstSequence - 1) });
  }
  const [usedBytes] = await readColumn('SELECT used_blocks * block_size FROM pragma_database_size()');
  await assertFreeSpace(Number(usedBytes));

  const directories = streams.map(({ definition }) => getStreamDirectory('.', definition.id));
  for (const name of (await readdir(STREAMS_DIRECTORY).catch(ignoreMissingFile)) ?? [])
    if (!directories.includes(join(STREAMS_DIRECTORY, name)))
      await rm(join(STREAMS_DIRECTORY, name), { recursive: true });

  // Each event is copied, then verified.
  const stepCount =
    2 * streams.reduce((sum, stream) => sum + stream.lastSequence + 1 - stream.firstSequence, 0);
  let doneCount = 0;
  for (const stream of streams) {
    for await (const count of migrateStream(connection, stream))
      yield { fraction: (doneCount + count) / stepCount };
    doneCount += 2 * (stream.lastSequence + 1 - stream.firstSequence);
  }
  if (streams.length > 0) await syncDirectory(STREAMS_DIRECTORY);
  const [hasLake] = await readColumn(
    "SELECT true FROM duckdb_tables() WHERE schema_name = 'meta' AND table_name = 'lake'",
  );
  const [storeId] = hasLake ? await readColumn('SELECT store FROM meta.lake') : [];
  yield { fraction: 1, storeId: typeof storeId === 'string' ? storeId : randomBytes(4).toString('hex') };
}

/** The logs take about as much space as the old file uses, since that also holds the views. */
async function assertFreeSpace(usedBytes: number): Promise<void> {
  const { bavail, bsize } = await statfs('.');
  const neededBytes = usedBytes - (await measureFiles(STREAMS_DIRECTORY));
  const toMegabytes = (bytes: number): string => `${(bytes / MEGABYTE).toFixed(1)} MB`;
  if (bavail * bsize < neededBytes)
    throw createSpaceError(
      `that needs ${toMegabytes(neededBytes)} of free disk, and there is ${toMegabytes(bavail * bsize)}`,
    );
}

/** Yields the number of events copied plus the number verified. */
async function* migrateStream(connection: Connection, stream: SourceStream): AsyncGenerator<number> {
  const { definition, firstSequence, lastSequence } = stream;
  const directory = getStreamDirectory('.', definition.id);
  for (let attempt = 1; ; attempt++) {
    await mkdir(directory, { recursive: true });
    const log = await LogWriter.open(directory);
    await log.discardBefore(firstSequence);
    for await (const block of packRuns(readSourceRuns(connection, stream, log.lastSequence + 1))) {
      await log.append([block]);
      yield log.lastSequence + 1 - firstSequence;
    }
    await log.close();

    let isEqual = log.firstSequence === firstSequence && log.lastSequence === lastSequence;
    let sequence = firstSequence;
    const reader = new LogReader(directory, log);
    for await (const block of packRuns(readSourceRuns(connection, stream, firstSequence))) {
      const end = sequence + countEvents(block);
      isEqual &&= areEventsEqual([block], await Array.fromAsync(reader.readBlocks(sequence, end - 1)));
      sequence = end;
      yield lastSequence + 1 + sequence - 2 * firstSequence;
    }
    if (isEqual && sequence === lastSequence + 1) break;
    // The earlier release may have changed the file since an interrupted attempt.
    await rm(directory, { recursive: true });
    if (attempt > 1)
      throw new Error(
        `the migrated events of the stream "${definition.name}" differ from ${FORMAT_1_FILE}, which is unchanged.`,
      );
  }
  await writeFileAtomically(join(directory, STREAM_FILE), serializeStreamDefinition(definition));
}

async function* readSourceRuns(
  connection: Connection,
  { definition }: SourceStream,
  first: number,
): AsyncGenerator<EventRun> {
  // A scan keeps the order of insertion.
  const result = await connection.stream(
    `SELECT seq::DOUBLE, ts::DOUBLE, headers, body, bytes FROM data.e${definition.id} WHERE seq >= ${first}`,
  );
  let expectedSequence = first;
  let headersJson: unknown;
  let headers: EventHeaders = {};
  for await (const chunk of result) {
    for (const page of splitChunk(chunk)) {
      const runs: (EventRun & { bodies: Body[] })[] = [];
      for (const [sequence, timestamp, json, text, blob] of page) {
        if (sequence !== expectedSequence++)
          throw createCorruptFileError(
            FORMAT_1_FILE,
            `the stream "${definition.name}" lacks event ${expectedSequence - 1}`,
          );
        if (json !== headersJson) headers = JSON.parse((headersJson = json) as string) as EventHeaders;
        if (runs.at(-1)?.headers !== headers || runs.at(-1)?.timestamp !== timestamp)
          runs.push({ headers, timestamp: timestamp as number, bodies: [] });
        runs.at(-1)!.bodies.push((text as string | null) ?? Buffer.from((blob as DuckDBBlobValue).bytes));
      }
      yield* runs;
    }
  }
}

/** Compares the bodies, times and headers, however the events are divided into blocks and runs. */
function areEventsEqual(...sides: [EventBlock[], EventBlock[]]): boolean {
  const [source, copy] = sides.map((blocks) => {
    const events: string[] = [];
    for (const run of blocks.flatMap((block) => sliceRuns(block).toArray())) {
      const metadata = `${run.timestamp} ${JSON.stringify(run.headers)}`;
      for (let index = 0; index < run.spans.length; index += 2)
        events.push(metadata, `${run.spans[index + 1]! - run.spans[index]!}`);
    }
    return { events, bytes: Buffer.concat(blocks.map(({ bytes }) => bytes)) };
  });
  return source!.bytes.equals(copy!.bytes) && isDeepStrictEqual(source!.events, copy!.events);
}
