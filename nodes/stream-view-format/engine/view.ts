import { availableParallelism } from 'node:os';
import { Semaphore } from '../../lib/async/semaphore';
import { GatewayError } from '../../lib/errors';
import { isPassthroughFormat, type ViewDefinition } from '../catalog/definitions';
import { isDiskFull } from '../catalog/storage-errors';
import { DEFAULT_BLOCK_LIMITS } from '../log/event-block';
import type { StoredBlock } from '../log/log-reader';
import type { SequenceRange } from '../log/segments';
import { runJob } from '../parser-pool/pool';
import type { ViewState, Warning } from '../protocol';
import { listBuffers } from '../row-codec/column-encoder';
import { EVENT_FIELDS, type RowCounts, sumRowCounts, type ViewRows } from '../row-codec/view-rows';
import type { CatalogContext, StreamContext } from './context';
import { formatCreateViews, formatDropExposedViews, formatEventRows, getRowsName } from './view-sql';
import { ViewStore } from './view-store';

/** What failed a format may have passed, such as a machine too busy to start a plugin in time. */
const FAILURE_RETRY_MS = 60_000;
const SEAL_RETRY_MS = 10_000;
/** While the disk is full, a tail may grow to this many times its size. */
const MAX_TAIL_LOAD = 2.5;
const MAX_CELLS_PER_JOB = 1_000_000;
const MIN_FREED_BYTES = 128 * 1024;
const MEGABYTES_PER_JOB = 512;

/** One revision of a view: a typed table that follows its stream's event log. */
export class View {
  readonly isPassthrough: boolean;
  readonly #closing = new AbortController();
  /** Serializes the steps that write: opening, appending a block, sealing and closing. */
  readonly #stepMutex = new Semaphore();
  #store: ViewStore | undefined;
  #opening: Promise<void> | undefined;
  #refresh: Promise<void> | undefined;
  #failure: { error: GatewayError; time: number } | undefined;
  #hasParsed = false;
  #nextSealTime = 0;

  constructor(
    private readonly catalog: CatalogContext,
    private readonly stream: StreamContext,
    private state: ViewState,
  ) {
    this.isPassthrough = isPassthroughFormat(state.definition.format);
  }

  get definition(): ViewDefinition {
    return this.state.definition;
  }

  /** Why the view cannot be brought up to date. */
  get problem(): GatewayError | undefined {
    const { formatError } = this.state;
    if (formatError !== undefined) return this.#createFailure(formatError);
    return this.#failure && performance.now() - this.#failure.time < FAILURE_RETRY_MS
      ? this.#failure.error
      : undefined;
  }

  /** The number of the last event that the view holds. */
  get lastSequence(): number {
    if (this.isPassthrough) return this.stream.lastSequence;
    return Math.max(this.#store?.lastSequence ?? 0, this.stream.firstSequence - 1);
  }

  get zonedFieldIds(): number[] {
    return (this.#store ?? this.definition).zonedFieldIds;
  }

  get isOpen(): boolean {
    return !this.#closing.signal.aborted && (this.isPassthrough || this.#store !== undefined);
  }

  get hasTail(): boolean {
    return this.#store?.hasTail === true;
  }

  get isRefreshing(): boolean {
    return this.#refresh !== undefined;
  }

  /** Takes a new state of the same revision, and lets a failed format try again. */
  update(state = this.state): void {
    // The lake caches a hash of the format's files by the identity of the definition.
    const hasMoved = state.definition.format.directory !== this.definition.format.directory;
    this.state = hasMoved ? state : { ...state, definition: this.definition };
    this.#failure = undefined;
  }

  /** Resolves once the view's SQL views exist, or it is closed. */
  open(): Promise<void> {
    return (this.#opening ??= this.#stepMutex
      .run(() => this.#createTables())
      .catch((error: unknown) => {
        this.#opening = undefined;
        if (!this.#closing.signal.aborted) throw error;
      }));
  }

  /** Brings the view up to date in the background. Whoever next needs the view meets any failure again. */
  follow(): void {
    if (!this.isPassthrough) this.#advanceTo(this.stream.lastSequence).catch(() => {});
  }

  /** Resolves once queries can see the event `target` in the view, or it is closed. */
  async catchUp(target = this.stream.lastSequence): Promise<void> {
    await this.#advanceTo(target);
    this.#flush();
  }

  /** The SQL for the stored rows of `range`, with the columns of `EVENT_FIELDS` and then `c0`, `c1` and so on. */
  formatRows({ firstSequence, lastSequence }: SequenceRange): string {
    if (this.isPassthrough) return formatEventRows(this.stream.id, firstSequence, lastSequence);
    return `(FROM ${getRowsName(this.definition)} WHERE seq BETWEEN ${firstSequence} AND ${lastSequence})`;
  }

  /** Counts what the view has made so far of the events from `firstSequence` on. */
  async countRows(firstSequence: number): Promise<RowCounts> {
    if (this.isPassthrough)
      return { rows: this.stream.lastSequence + 1 - firstSequence, unparsed: 0, partial: 0 };
    await this.open();
    this.#flush();
    return this.#store?.countRows(firstSequence) ?? sumRowCounts([]);
  }

  /** Call it after `catchUp`. */
  async getWarning(firstSequence: number): Promise<Warning | undefined> {
    this.#flush();
    const { unparsed = 0, partial = 0 } = (await this.#store?.countRows(firstSequence, true)) ?? {};
    if (unparsed + partial === 0) return undefined;
    const { table } = this.definition;
    const effects = [unparsed > 0 && `${unparsed} gave no row`, partial > 0 && `${partial} lost a value`];
    const message = `Of the events in ${table}, ${effects.filter(Boolean).join(' and ')}. For the reasons: SELECT _body, _error FROM events.${table} WHERE _error IS NOT NULL`;
    return { table, count: unparsed + partial, unparsed, partial, message };
  }

  /** Resolves once no new query can use a chunk of discarded events. */
  dropDiscardedChunks(): Promise<void> {
    return this.#runStep((store) => store.dropDiscardedChunks());
  }

  async runMaintenance(): Promise<void> {
    await this.dropDiscardedChunks();
    await this.#runStep((store) => store.trimOldestChunk());
    if (this.#store?.isTailOld) await this.save();
  }

  /** Writes the rows that are only in memory, so that they need not be parsed again. */
  save(): Promise<void> {
    return this.#runStep((store) => {
      this.#flush();
      return store.seal();
    });
  }

  /** Checks the view's files after a failed read. Returns true if they were damaged, and are now being rebuilt. */
  async repair(): Promise<boolean> {
    const store = this.#store;
    if (!store || (await store.verifyChunks())) return false;
    this.#discardStore(store);
    this.follow();
    return true;
  }

  /** Frees the table name for a view that is opened later, and resolves once the view uses no file. */
  async close(): Promise<void> {
    const { schemaMutex, database } = this.catalog;
    this.#closing.abort();
    await schemaMutex.run(() => database.read(formatDropExposedViews(this.definition)));
    await this.#runStep((store) => {
      this.#store = undefined;
      return store.close();
    });
  }

  async #createTables(): Promise<void> {
    const { catalog, stream, definition } = this;
    const { signal } = this.#closing;
    signal.throwIfAborted();
    if (!this.isPassthrough) {
      this.#store = await ViewStore.open(catalog, stream, definition, signal);
      this.#hasParsed = this.#store.lastSequence > 0;
      return;
    }
    const layout = { streamId: stream.id, definition, chunks: [], zonedFieldIds: [], hasPlaceholders: false };
    await catalog.schemaMutex.run(() =>
      signal.aborted ? undefined : catalog.database.read(formatCreateViews(layout)),
    );
  }

  /** Does nothing unless the view has an open store. */
  #runStep(step: (store: ViewStore) => Promise<void>): Promise<void> {
    return this.#stepMutex.run(() => this.#store && step(this.#store));
  }

  #flush(): void {
    const store = this.#store;
    try {
      store?.flush();
    } catch (error) {
      this.#discardStore(store!);
      throw error;
    }
  }

  /** The next use opens the store again from its files. */
  #discardStore(store: ViewStore): void {
    if (this.#store !== store) return;
    this.#store = this.#opening = undefined;
    this.#stepMutex.run(() => store.close()).catch(() => {});
  }

  async #advanceTo(target: number): Promise<void> {
    while (!this.#closing.signal.aborted) {
      if (this.problem) throw this.problem;
      await this.open();
      if (this.lastSequence >= target) return;
      await (this.#refresh ??= this.#refreshRows().finally(() => (this.#refresh = undefined)));
    }
  }

  /** Takes the view to the present end of the log. ParseResult, parsing and appending overlap. */
  async #refreshRows(): Promise<void> {
    const store = this.#store;
    if (!store) return;
    const cancellation = new AbortController();
    const signal = AbortSignal.any([this.#closing.signal, cancellation.signal]);
    const maxJobs = Math.min(
      availableParallelism(),
      3,
      Math.ceil(this.catalog.settings.memoryMegabytes / MEGABYTES_PER_JOB),
    );
    const maxEvents = Math.min(
      DEFAULT_BLOCK_LIMITS.maxEvents,
      Math.ceil(MAX_CELLS_PER_JOB / this.definition.format.columns.length),
    );
    const jobs: Promise<{ block: StoredBlock; rows: ViewRows }>[] = [];
    try {
      const limits = { ...DEFAULT_BLOCK_LIMITS, maxEvents };
      for await (const block of this.stream.reader.readBlocks(this.lastSequence + 1, undefined, limits)) {
        const parsed = jobs.length >= (this.#hasParsed ? maxJobs : 1) ? await jobs.shift() : undefined;
        jobs.push(this.#parse(block, signal).then((rows) => ({ block, rows })));
        jobs.at(-1)!.catch(() => {});
        if (parsed) await this.#append(store, parsed.block, parsed.rows, signal);
      }
      for (const job of jobs) await job.then(({ block, rows }) => this.#append(store, block, rows, signal));
    } catch (error) {
      cancellation.abort();
      if (this.#closing.signal.aborted || this.#store !== store) return;
      if (!(error instanceof GatewayError)) this.#discardStore(store);
      if (!(error instanceof GatewayError) || error.code !== 'format_failed') throw error;
      this.#failure = { error: this.#createFailure(error.message), time: performance.now() };
    }
  }

  async #parse(
    block: StoredBlock,
    signal: AbortSignal,
    knownErrors?: Map<number, string>,
  ): Promise<ViewRows> {
    const job = { format: this.definition.format, block, output: 'viewRows', knownErrors } as const;
    const rows = await runJob(job, { signal, hasParsedBefore: this.#hasParsed });
    this.#hasParsed ||= rows.counts.rows > 0;
    return rows;
  }

  /** An event with a value that SQL cannot hold fails alone. */
  async #append(
    store: ViewStore,
    block: StoredBlock,
    parsedRows: ViewRows,
    signal: AbortSignal,
  ): Promise<void> {
    const knownErrors = new Map<number, string>();
    for (let rows = parsedRows; ; rows = await this.#parse(block, signal, knownErrors)) {
      const uncastableValues = await this.#stepMutex.run(() => {
        if (this.#store !== store) throw new Error('The store has been closed.');
        return store.append(block, rows);
      });
      freeBuffers(listBuffers(rows));
      if (uncastableValues.length === 0) break;
      for (const { rowKey, columnIndex, text } of uncastableValues) {
        const { name } = this.definition.format.columns[columnIndex - EVENT_FIELDS.length]!;
        knownErrors.set(
          Number(rowKey) - block.firstSequence,
          `Field "${name}": SQL cannot hold the value ${text}.`,
        );
      }
    }
    // A small block may share its buffer.
    if (block.bytes.length > MIN_FREED_BYTES) freeBuffers([block.bytes.buffer as ArrayBuffer]);
    if (store.tailLoad < (performance.now() < this.#nextSealTime ? MAX_TAIL_LOAD : 1)) return;
    await this.save().catch((error: unknown) => {
      if (!isDiskFull(error) || store.tailLoad >= MAX_TAIL_LOAD) throw error;
      this.#nextSealTime = performance.now() + SEAL_RETRY_MS;
    });
  }

  #createFailure(reason: string): GatewayError {
    return new GatewayError('view_failed', `${this.definition.table} cannot be read. ${reason}`);
  }
}

/** Left to the garbage collector, the buffers of a bulk load would cause a full collection every few blocks. */
function freeBuffers(buffers: ArrayBuffer[]): void {
  for (const buffer of buffers) buffer.transfer(0);
}
