import { join } from 'node:path';
import { waitWithTimeout } from '../../lib/async/timeout';
import { deploys } from '../../lib/flow-control/deploys';
import type { Retention } from '../catalog/retention';
import { ignoreFullDisk } from '../catalog/storage-errors';
import { toSqlName } from '../names';
import type { CatalogUpdate, EngineSettings, StreamState } from '../protocol';
import { CatalogFiles } from './catalog-files';
import type { CatalogStatus } from './catalog-status';
import { DeletionClock } from './clock';
import { EngineProcess } from './engine-process';
import { SpaceReclaimer } from './space-reclaimer';
import type { Stream } from './stream';
import { StreamRegistry } from './stream-registry';

const MAINTENANCE_INTERVAL_MS = 5000;
const SAVE_TIMEOUT_MS = 2000;
const LAKE_POLL_MS = 500;
/** A catalog that is being replaced is briefly without its lake settings. */
const LAKE_RELEASE_DELAY_MS = 60_000;
/** Appended events reach the views after this time or this count, unless a query asks sooner. */
const FOLLOW_DELAY_MS = 250;
const FOLLOW_EVENT_COUNT = 4096;
/** A deletion responds once its files are gone, unless a running query holds them for longer than this. */
const UNLINK_TIMEOUT_MS = 1000;

export interface StorageDependencies {
  directory: string;
  getSettings: () => EngineSettings;
  getNodeRetentions: (streamName: string) => Retention[];
  /** Resolves once the flow's declarations have been applied. */
  waitForDeclarations(): Promise<void>;
  status: CatalogStatus;
}

/** An open catalog: its streams, the engine that follows them, and their maintenance. */
export class Storage {
  readonly engine: EngineProcess;
  engineCrashCount = 0;
  registry!: StreamRegistry;
  readonly #files: CatalogFiles;
  #clock!: DeletionClock;
  readonly #reclaimers = new WeakMap<Stream, SpaceReclaimer>();
  /** The newest segment of each stream when its size was last checked. */
  readonly #capCheckedSegments = new WeakMap<Stream, number | undefined>();
  readonly #timers: NodeJS.Timeout[] = [];
  #followTimer: NodeJS.Timeout | undefined;
  /** What the running engine has been told, by stream id. */
  #sent = {
    generation: 0,
    streams: new Map<number, Omit<StreamState, 'definition'> & { version: number }>(),
  };
  /** The last event that is in the lake, by the revision of each view. */
  #publishedSequences = new Map<number, number>();
  #lakeConfiguredTime = -Infinity;
  #isPollingLake = false;

  constructor(private readonly dependencies: StorageDependencies) {
    const { directory, getSettings, status } = dependencies;
    this.#files = new CatalogFiles(directory);
    this.engine = new EngineProcess({
      getLaunchOptions: () => ({ directory, storeId: this.#files.storeId, settings: getSettings() }),
      takeUpdate: (generation) => this.#takeUpdate(generation),
      onLaunch: (error) => status.showProblem('engine', error),
      onCrash: (error) => {
        this.engineCrashCount++;
        status.logError(error.message);
      },
    });
  }

  /** The directory must be locked. `signal` abandons a migration. Call `close` whether or not it succeeds. */
  async open(signal: AbortSignal): Promise<void> {
    const { directory, getSettings, getNodeRetentions } = this.dependencies;
    const definitions = await this.#files.open(() => this.#migrate(signal));
    this.#clock = await DeletionClock.open(join(directory, 'clock'));
    const registry = new StreamRegistry({
      files: this.#files,
      clock: this.#clock,
      getFormatsDir: () => getSettings().formatsDir,
      getNodeRetentions,
      getFirstUnpublished: (stream) => this.#getFirstUnpublished(stream),
    });
    for (const definition of definitions) await registry.load(definition);
    await this.#files.restoreReserve().catch(ignoreFullDisk);
    this.registry = registry;
    this.#timers.push(
      setInterval(() => void this.#runMaintenance(), MAINTENANCE_INTERVAL_MS).unref(),
      setInterval(() => void this.#pollLake(), LAKE_POLL_MS).unref(),
    );
  }

  /** Writes the views' rows that are only in memory, and compacts the logs. Nothing is lost without it. */
  async save(): Promise<void> {
    const steps = [
      this.engine.callIfRunning('saveViews'),
      ...this.#streams.map((stream) => this.#getReclaimer(stream).close()),
    ];
    await waitWithTimeout(Promise.allSettled(steps), SAVE_TIMEOUT_MS);
  }

  async close(): Promise<void> {
    for (const timer of this.#timers) clearInterval(timer);
    clearTimeout(this.#followTimer);
    await this.engine.close();
    await Promise.allSettled(this.#streams.map((stream) => this.#getReclaimer(stream).close()));
  }

  /** Brings what readers see up to date. With `sql`, only the formats of the views that it may name are checked. */
  async prepareRead(sql?: string): Promise<void> {
    const text = sql?.toLowerCase();
    for (const stream of this.#streams) {
      for (const view of stream.definition.views) {
        const names = [view.table, view.name && toSqlName(view.name)];
        if (
          text === undefined ||
          view.format.directory === undefined ||
          names.some((name) => name && text.includes(name))
        )
          await this.registry.refreshFormat(stream, view);
      }
      // A damaged log fails only the reads of its own stream.
      await stream
        .hideExpired()
        .catch((error: unknown) => this.dependencies.status.showProblem('maintenance', error));
    }
  }

  /** Call it after an append to `stream`, and after a change to its views. */
  followStream(stream: Stream): void {
    const { log, definition, maxBytes } = stream;
    if (
      maxBytes !== Infinity &&
      log.segments.at(-1)?.firstSequence !== this.#capCheckedSegments.get(stream)
    ) {
      this.#capCheckedSegments.set(stream, log.segments.at(-1)?.firstSequence);
      void this.#reclaim(stream).catch(() => {});
    }
    if (!this.settings.explore || stream.materializedViews.length === 0) return;
    const sentSequence = this.#sent.streams.get(definition.id)?.lastSequence ?? Infinity;
    if (log.lastSequence - sentSequence >= FOLLOW_EVENT_COUNT) this.#synchronizeEngine();
    else this.#followTimer ??= setTimeout(() => this.#synchronizeEngine(), FOLLOW_DELAY_MS);
  }

  async deleteStream(name: string): Promise<void> {
    const stream = await this.registry.deleteStream(name);
    const removeFiles = async (): Promise<void> => {
      await this.#getReclaimer(stream).close();
      await this.#waitForReaders();
      await this.#files.removeStream(stream.log.directory);
    };
    await waitWithTimeout(removeFiles(), UNLINK_TIMEOUT_MS);
  }

  /** Call it after a change that may have made files needless. The maintenance meets any failure again. */
  async reclaimSpace(stream: Stream, timeoutMs = UNLINK_TIMEOUT_MS): Promise<void> {
    await waitWithTimeout(this.#getReclaimer(stream).run(), timeoutMs);
  }

  get settings(): EngineSettings {
    return this.dependencies.getSettings();
  }

  get #streams(): Stream[] {
    return [...((this.registry as StreamRegistry | undefined)?.streams.values() ?? [])];
  }

  async #migrate(signal: AbortSignal): Promise<string> {
    const { status } = this.dependencies;
    let storeId: string | undefined;
    status.showMigration(0);
    for await (const progress of this.engine.callStreaming('migrate', [], signal)) {
      status.showMigration(progress.fraction);
      storeId = progress.storeId;
    }
    signal.throwIfAborted();
    // The next engine is launched with the store id.
    this.engine.stop();
    return storeId!;
  }

  #synchronizeEngine(): void {
    clearTimeout(this.#followTimer);
    this.#followTimer = undefined;
    // A failure to launch is shown in the status.
    this.engine.call('synchronize').catch(() => {});
  }

  #takeUpdate(generation: number): CatalogUpdate | undefined {
    const previous = this.#sent.generation === generation ? this.#sent.streams : undefined;
    this.#sent = { generation, streams: new Map() };
    const streams: StreamState[] = [];
    for (const stream of this.#streams) {
      const { definition, log, version, firstLiveSequence, maxBytes, formatErrors } = stream;
      const { id, name } = definition;
      const state = {
        id,
        name,
        firstSequence: log.firstSequence,
        firstLiveSequence,
        lastSequence: log.lastSequence,
      };
      const sent = previous?.get(id);
      this.#sent.streams.set(id, { ...state, version });
      if (sent?.version !== version) {
        const views = definition.views.map((view) => ({
          definition: view,
          formatError: formatErrors.get(view.revision),
        }));
        streams.push({ ...state, definition: { maxBytes, views } });
      } else if (
        sent.firstSequence !== state.firstSequence ||
        sent.firstLiveSequence !== firstLiveSequence ||
        sent.lastSequence !== state.lastSequence
      )
        streams.push(state);
    }
    const deletedStreamIds = [...(previous?.keys() ?? [])].filter((id) => !this.#sent.streams.has(id));
    return streams.length + deletedStreamIds.length > 0 ? { streams, deletedStreamIds } : undefined;
  }

  #waitForReaders(): Promise<void> {
    return this.engine.callIfRunning('waitForReaders');
  }

  #getReclaimer(stream: Stream): SpaceReclaimer {
    return this.#reclaimers.getOrInsertComputed(
      stream,
      () => new SpaceReclaimer(stream, this.#clock, () => this.#waitForReaders()),
    );
  }

  async #reclaim(stream: Stream): Promise<void> {
    const reclaimer = this.#getReclaimer(stream);
    if (!reclaimer.isQueued) await reclaimer.run();
  }

  /** Deletes expired events and notices changed plugins, whether or not anyone is reading. */
  async #runMaintenance(): Promise<void> {
    if (deploys.isActive) return;
    await this.dependencies.waitForDeclarations();
    const results = await Promise.allSettled([
      ...this.#streams.map((stream) => this.#reclaim(stream)),
      this.prepareRead(),
      this.#clock.save(),
      this.#files.restoreReserve().catch(ignoreFullDisk),
      this.settings.lake ? undefined : this.engine.stopIfIdle(),
    ]);
    this.dependencies.status.showProblem(
      'maintenance',
      results.find((result) => result.status === 'rejected')?.reason,
    );
  }

  /** The engine publishes to the lake, so with a lake it runs all the time. */
  async #pollLake(): Promise<void> {
    if (!this.settings.lake) return this.dependencies.status.showProblem('lake', undefined);
    if (this.#isPollingLake) return;
    this.#isPollingLake = true;
    try {
      await this.dependencies.waitForDeclarations();
      await this.prepareRead();
      const { problem, publishedSequences } = await this.engine.call('getLakeStatus');
      this.#publishedSequences = publishedSequences;
      this.dependencies.status.showProblem('lake', problem);
    } catch {
      // An engine that cannot respond has a problem of its own in the status.
    } finally {
      this.#isPollingLake = false;
    }
  }

  #getFirstUnpublished({ definition }: Stream): number {
    if (this.settings.lake?.directory !== undefined) this.#lakeConfiguredTime = performance.now();
    if (performance.now() - this.#lakeConfiguredTime > LAKE_RELEASE_DELAY_MS) return Infinity;
    return (
      Math.min(...definition.views.map(({ revision }) => this.#publishedSequences.get(revision) ?? 0)) + 1
    );
  }
}
