import { randomBytes } from 'node:crypto';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { createFileAtomically } from '../../lib/fs/atomic-write';
import { ignoreMissingFile } from '../../lib/fs/errno';
import { MEGABYTE } from '../../lib/limits';
import type { ViewDefinition } from '../catalog/definitions';
import { formatChunkName, getViewDirectory } from '../catalog/paths';
import { countEvents } from '../log/event-block';
import type { StoredBlock } from '../log/log-reader';
import { getDiscardedShare, type SequenceRange } from '../log/segments';
import { estimateTableBytes } from '../row-codec/column-encoder';
import { type RowCounts, sumRowCounts, type ViewRows } from '../row-codec/view-rows';
import type { CatalogContext, StreamContext } from './context';
import { closeConnection, type Connection, quoteLiteral } from './database';
import { TableAppender, type UncastableValue } from './table-appender';
import {
  areChunksIntact,
  type Chunk,
  inspectChunkFile,
  MANIFEST_FILE,
  readManifest,
  type ViewManifest,
  writeManifest,
} from './view-manifest';
import {
  COUNT_COLUMNS,
  formatCreateTail,
  formatCreateViews,
  formatDropStoredRows,
  getRowsName,
  getTailName,
  listStoredFields,
} from './view-sql';

/** Just under four of DuckDB's row groups, so that one more block does not start a fifth. */
const MAX_TAIL_ROWS = 475_000;
/** Bounds what is parsed again after a crash of a view that fills slowly. */
const MAX_TAIL_AGE_MS = 10 * 60_000;
/** A smaller chunk is rewritten together with a tail that is not full. */
const MERGED_CHUNK = { maxRows: 245_760, maxBytes: 4 * MEGABYTE };
const PARQUET_OPTIONS =
  'FORMAT parquet, PARQUET_VERSION v2, COMPRESSION zstd, COMPRESSION_LEVEL 1, USE_TMP_FILE false';

/** The rows that are only in memory. */
interface Tail extends SequenceRange {
  lastTimestamp: number;
  counts: RowCounts;
  rowCount: number;
  bytes: number;
  /** A `performance.now()`. */
  startTime: number;
}

/**
 * The rows of one view: Parquet chunks on disk, then a tail in a DuckDB table. A full tail is sealed into a chunk.
 * Nothing is deleted from either in place, so expiry needs no free disk, and a crash loses only the tail.
 * Calls that change the store must not overlap.
 */
export class ViewStore {
  #manifest: ViewManifest;
  #tail: Tail | undefined;
  readonly #directory: string;
  readonly #appender: TableAppender;
  #cachedCounts: { key: string; counts: RowCounts } | undefined;

  private constructor(
    private readonly catalog: CatalogContext,
    private readonly stream: StreamContext,
    private readonly definition: ViewDefinition,
    private readonly connection: Connection,
    /** Aborted once the view's table name may belong to another view. */
    private readonly signal: AbortSignal,
  ) {
    const types = listStoredFields(definition).map(({ type }) => type);
    this.#appender = new TableAppender(connection, 'data', getTailName(definition), types);
    this.#directory = getViewDirectory(stream.directory, definition.revision);
    this.#manifest = this.#createEmptyManifest();
  }

  /** Starts empty if the stored chunks are missing, damaged, or from another log. */
  static async open(
    catalog: CatalogContext,
    stream: StreamContext,
    definition: ViewDefinition,
    signal: AbortSignal,
  ): Promise<ViewStore> {
    const store = new ViewStore(catalog, stream, definition, await catalog.database.connect(), signal);
    try {
      await store.#load();
      return store;
    } catch (error) {
      await closeConnection(store.connection);
      throw error;
    }
  }

  /** The last event whose rows are stored. */
  get lastSequence(): number {
    return (this.#tail ?? this.#manifest).lastSequence;
  }

  get zonedFieldIds(): number[] {
    return this.#manifest.zonedFieldIds;
  }

  get hasTail(): boolean {
    return this.#tail !== undefined;
  }

  /** How full the tail is. At 1 it should be sealed. */
  get tailLoad(): number {
    const { rowCount = 0, bytes = 0 } = this.#tail ?? {};
    return Math.max(
      rowCount / MAX_TAIL_ROWS,
      bytes / Math.min(this.catalog.getTailBudget(), this.stream.maxBytes / 4),
    );
  }

  /** Queries see the rows after `flush`. If it returns any values, it has appended nothing. */
  async append(block: StoredBlock, rows: ViewRows): Promise<UncastableValue[]> {
    const manifest = this.#manifest;
    const zonedFieldIds = [...new Set([...manifest.zonedFieldIds, ...rows.zonedFieldIds])];
    const hasPlaceholders = manifest.hasPlaceholders || rows.rowCount > rows.counts.rows;
    if (zonedFieldIds.length > manifest.zonedFieldIds.length || hasPlaceholders !== manifest.hasPlaceholders)
      await this.#publish({ ...manifest, zonedFieldIds, hasPlaceholders }, false);
    const uncastableValues = await this.#appender.append(rows);
    if (uncastableValues.length > 0) return uncastableValues;
    const tail = this.#tail;
    this.#tail = {
      firstSequence: (tail ?? block).firstSequence,
      lastSequence: block.firstSequence + countEvents(block) - 1,
      lastTimestamp: block.runs.at(-1)!.timestamp,
      counts: sumRowCounts(tail ? [tail.counts, rows.counts] : [rows.counts]),
      rowCount: (tail?.rowCount ?? 0) + rows.rowCount,
      bytes: (tail?.bytes ?? 0) + estimateTableBytes(rows),
      startTime: tail?.startTime ?? performance.now(),
    };
    return [];
  }

  /** If it throws, rows have been lost and the store must be closed. */
  flush(): void {
    this.#appender.flush();
  }

  /** Writes the tail to a chunk. If it rejects, the tail is still there. `flush` must come first. */
  async seal(): Promise<void> {
    const tail = this.#tail;
    if (!tail) return;
    const newest = this.#manifest.chunks.at(-1);
    const isMerged =
      newest !== undefined &&
      newest.firstSequence >= this.stream.firstSequence &&
      newest.counts.rows < (this.tailLoad < 1 ? MERGED_CHUNK.maxRows : tail.rowCount / 2) &&
      newest.bytes < Math.min(MERGED_CHUNK.maxBytes, this.stream.maxBytes / 16);
    await this.#rewrite(
      { firstSequence: (isMerged ? newest : tail).firstSequence, lastSequence: tail.lastSequence },
      tail,
    );
  }

  get isTailOld(): boolean {
    return performance.now() - (this.#tail?.startTime ?? Infinity) > MAX_TAIL_AGE_MS;
  }

  /** Rewrites the oldest chunk if much of it has been discarded. */
  async trimOldestChunk(): Promise<void> {
    const [oldest] = this.#manifest.chunks;
    const share = oldest ? getDiscardedShare(oldest, this.stream.firstSequence) : 0;
    if (oldest && (share > 0.5 || share * oldest.bytes > this.stream.maxBytes / 16))
      await this.#rewrite(oldest);
  }

  /** Drops the chunks that hold only discarded events. It writes nothing: `#load` skips them too. */
  async dropDiscardedChunks(): Promise<void> {
    const chunks = this.#listRetained(this.#manifest.chunks);
    if (chunks.length < this.#manifest.chunks.length)
      await this.#publish({ ...this.#manifest, chunks }, false);
  }

  /** Counts from the event `firstSequence` on. With `failuresOnly`, `rows` may be too high. `flush` must come first. */
  async countRows(firstSequence: number, failuresOnly = false): Promise<RowCounts> {
    const parts = [...this.#manifest.chunks, ...(this.#tail ? [this.#tail] : [])];
    const [oldest, ...others] = parts.filter(({ lastSequence }) => lastSequence >= firstSequence);
    if (!oldest) return sumRowCounts([]);
    const isExact =
      oldest.firstSequence >= firstSequence ||
      (failuresOnly && oldest.counts.unparsed + oldest.counts.partial === 0);
    const counts = isExact
      ? oldest.counts
      : await this.#queryCounts({ firstSequence, lastSequence: oldest.lastSequence });
    return sumRowCounts([counts, ...others.map((part) => part.counts)]);
  }

  /** Reads every chunk. If one is damaged, it removes the manifest, so that the next store starts empty. */
  async verifyChunks(): Promise<boolean> {
    const isIntact = await this.catalog.readers.track(
      areChunksIntact(this.#listRetained(this.#manifest.chunks), true),
    );
    if (!isIntact) await rm(join(this.#directory, MANIFEST_FILE), { force: true });
    return isIntact;
  }

  /** Discards the tail. The files stay. */
  async close(): Promise<void> {
    this.#appender.close();
    await closeConnection(this.connection);
    await this.catalog.schemaMutex.run(() =>
      this.catalog.database.read(formatDropStoredRows(this.definition)),
    );
  }

  #createEmptyManifest(): ViewManifest {
    const { zonedFieldIds } = this.definition;
    return { lastSequence: 0, lastTimestamp: 0, zonedFieldIds, hasPlaceholders: false, chunks: [] };
  }

  #listRetained(chunks: Chunk[]): Chunk[] {
    return chunks.filter(({ lastSequence }) => lastSequence >= this.stream.firstSequence);
  }

  async #load(): Promise<void> {
    const stored = await readManifest(this.#directory).catch(() => undefined);
    const chunks = this.#listRetained(stored?.chunks ?? []);
    const isUsable = stored && (await this.#matchesLog(stored)) && (await areChunksIntact(chunks, false));
    const manifest = isUsable ? { ...stored, chunks } : this.#createEmptyManifest();
    const usedPaths = new Set(manifest.chunks.map(({ path }) => path));
    if (isUsable) usedPaths.add(join(this.#directory, MANIFEST_FILE));
    for (const name of (await readdir(this.#directory).catch(ignoreMissingFile)) ?? [])
      if (!usedPaths.has(join(this.#directory, name))) await rm(join(this.#directory, name), { force: true });
    await this.#publish(manifest, true);
  }

  /** False if the log was restored to an earlier state, so that the same numbers stand for other events. */
  async #matchesLog({ lastSequence, lastTimestamp }: ViewManifest): Promise<boolean> {
    if (lastSequence > this.stream.lastSequence) return false;
    return ((await this.stream.reader.readTimestamp(lastSequence)) ?? lastTimestamp) === lastTimestamp;
  }

  /** Replaces the parts that `range` covers, among which is `tail` if given, by one chunk of their retained rows. */
  async #rewrite(range: SequenceRange, tail?: Tail): Promise<void> {
    const { lastSequence } = range;
    const firstSequence = Math.max(range.firstSequence, this.stream.firstSequence);
    const chunks = this.#listRetained(this.#manifest.chunks);
    await mkdir(this.#directory, { recursive: true });
    const written =
      firstSequence <= lastSequence ? [await this.#writeChunk({ firstSequence, lastSequence })] : [];
    const manifest = {
      ...this.#manifest,
      ...(tail && { lastSequence, lastTimestamp: tail.lastTimestamp }),
      chunks: [
        ...chunks.filter((chunk) => chunk.lastSequence < range.firstSequence),
        ...written,
        ...chunks.filter((chunk) => chunk.firstSequence > lastSequence),
      ],
    };
    try {
      await writeManifest(this.#directory, manifest);
    } catch (error) {
      for (const { path } of written) await rm(path, { force: true });
      throw error;
    }
    await this.#publish(manifest, tail !== undefined);
  }

  async #writeChunk(range: SequenceRange): Promise<Chunk> {
    const path = join(this.#directory, formatChunkName(range, randomBytes(4).toString('hex')));
    const rows = `FROM ${getRowsName(this.definition)} WHERE seq BETWEEN ${range.firstSequence} AND ${range.lastSequence}`;
    const parts = [...this.#manifest.chunks, ...(this.#tail ? [this.#tail] : [])].filter(
      (part) => part.lastSequence >= range.firstSequence && part.firstSequence <= range.lastSequence,
    );
    const counts =
      parts[0]?.firstSequence === range.firstSequence
        ? sumRowCounts(parts.map((part) => part.counts))
        : await this.#queryCounts(range);
    await createFileAtomically(path, (tempPath) =>
      this.catalog.database.read(`COPY (${rows}) TO ${quoteLiteral(tempPath)} (${PARQUET_OPTIONS})`),
    );
    return { ...range, path, counts, ...(await inspectChunkFile(path)) };
  }

  async #queryCounts({ firstSequence, lastSequence }: SequenceRange): Promise<RowCounts> {
    const key = `${firstSequence} ${lastSequence}`;
    if (this.#cachedCounts?.key === key) return this.#cachedCounts.counts;
    const sql = `SELECT ${COUNT_COLUMNS} FROM ${getRowsName(this.definition)} WHERE seq BETWEEN ${firstSequence} AND ${lastSequence}`;
    const [row = []] = await this.catalog.readers.track(this.catalog.database.read(sql));
    const [rows = 0, unparsed = 0, partial = 0] = row.map(Number);
    this.#cachedCounts = { key, counts: { rows, unparsed, partial } };
    return this.#cachedCounts.counts;
  }

  /** Makes queries see `manifest`, in one transaction. Running queries keep the files and the tail that they saw. */
  async #publish(manifest: ViewManifest, resetsTail: boolean): Promise<void> {
    const { catalog, stream, definition } = this;
    const droppedChunks = this.#manifest.chunks.filter((chunk) => !manifest.chunks.includes(chunk));
    await catalog.schemaMutex.run(async () => {
      this.signal.throwIfAborted();
      if (resetsTail) this.#appender.close();
      const createViews = formatCreateViews({ ...manifest, streamId: stream.id, definition });
      await catalog.database.read(
        `BEGIN; ${resetsTail ? formatCreateTail(definition) : ''}; ${createViews}; COMMIT`,
      );
      this.#manifest = manifest;
      if (resetsTail) this.#tail = undefined;
    });
    if (droppedChunks.length === 0) return;
    // A file that cannot be unlinked now is removed when the store is next opened.
    void catalog.readers
      .waitForCurrent()
      .then(() => Promise.allSettled(droppedChunks.map(({ path }) => rm(path, { force: true }))));
  }
}
