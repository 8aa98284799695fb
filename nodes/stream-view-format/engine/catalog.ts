import { Semaphore } from '../../lib/async/semaphore';
import { GatewayError } from '../../lib/errors';
import { getStreamDirectory } from '../catalog/paths';
import { LogReader } from '../log/log-reader';
import type { SequenceRange } from '../log/segments';
import type { CatalogUpdate, EngineSettings, StreamState } from '../protocol';
import type { CatalogContext, StreamContext } from './context';
import type { Database } from './database';
import { registerEventFunctions } from './event-functions';
import { ReaderTracker } from './reader-tracker';
import { View } from './view';

/** The share of DuckDB's memory for the tails of all views. */
const TAIL_SHARE = 0.25;

/** A stream as Node-RED last described it. */
export class Stream implements StreamContext {
  readonly directory: string;
  readonly reader: LogReader;
  firstSequence = 1;
  /** The first event that has not expired. It moves back if the clock does. */
  firstLiveSequence = 1;
  lastSequence = 0;
  maxBytes = Infinity;
  views: View[] = [];

  constructor(
    readonly id: number,
    readonly name: string,
  ) {
    this.directory = getStreamDirectory('.', id);
    this.reader = new LogReader(this.directory, this);
  }

  get liveRange(): SequenceRange {
    return { firstSequence: this.firstLiveSequence, lastSequence: this.lastSequence };
  }
}

export interface Table {
  stream: Stream;
  view: View;
}

/** The engine's copy of a catalog. Node-RED owns the definitions and the logs, and sends each change. */
export class Catalog implements CatalogContext {
  readonly schemaMutex = new Semaphore();
  readonly readers = new ReaderTracker();
  readonly streams = new Map<number, Stream>();
  /** Every view with its stream, by table name. */
  tables = new Map<string, Table>();
  /** It also holds the readers of deleted streams, for as long as a query may use them. */
  readonly #logReaders = new Map<number, LogReader>();

  private constructor(
    readonly database: Database,
    /** Names the catalog in a lake. */
    readonly storeId: string,
    public settings: EngineSettings,
  ) {}

  static async create(database: Database, storeId: string, settings: EngineSettings): Promise<Catalog> {
    const catalog = new Catalog(database, storeId, settings);
    registerEventFunctions(await database.connect(), (streamId) => catalog.#logReaders.get(streamId)!);
    return catalog;
  }

  get views(): View[] {
    return Array.from(this.tables.values(), ({ view }) => view);
  }

  getStream(name: string): Stream {
    const stream = this.streams.values().find((candidate) => candidate.name === name);
    if (!stream) throw new GatewayError('not_found', `There is no stream "${name}".`);
    return stream;
  }

  /** Resolves once every table exists in DuckDB. */
  async openViews(): Promise<void> {
    await Promise.allSettled(this.views.map((view) => view.open()));
  }

  getTailBudget(): number {
    const tailCount = this.views.filter(({ hasTail }) => hasTail).length;
    return (this.database.bufferBytes * TAIL_SHARE) / Math.max(tailCount, 1);
  }

  update({ streams, deletedStreamIds }: CatalogUpdate): void {
    for (const id of deletedStreamIds) {
      this.streams
        .get(id)
        ?.views.splice(0)
        .forEach((view) => this.#closeView(view));
      this.streams.delete(id);
      void this.readers.waitForCurrent().then(() => this.#logReaders.delete(id));
    }
    const updated = streams.map((state) => this.#updateStream(state));
    if (deletedStreamIds.length > 0 || streams.some(({ definition }) => definition)) {
      this.tables = new Map(
        this.streams
          .values()
          .flatMap((stream) =>
            stream.views.map((view) => [view.definition.table, { stream, view }] as const),
          ),
      );
    }
    if (this.settings.explore) for (const { views } of updated) for (const view of views) view.follow();
  }

  /** Runs the engine's own query over rows of `stream`. */
  read(stream: Stream, sql: string): ReturnType<Database['read']> {
    return this.readers.track(stream.reader.loadIndex().then(() => this.database.read(sql)));
  }

  #updateStream({ id, name, definition, ...positions }: StreamState): Stream {
    const stream = this.streams.getOrInsertComputed(id, () => new Stream(id, name));
    this.#logReaders.set(id, stream.reader);
    // A truncation removes the events on which a format failed.
    if (positions.firstSequence > Math.max(stream.firstSequence, stream.lastSequence))
      for (const view of stream.views) view.update();
    Object.assign(stream, positions);
    if (!definition) return stream;
    const previous = new Map(stream.views.map((view) => [view.definition.revision, view]));
    stream.maxBytes = definition.maxBytes;
    stream.views = definition.views.map((state) => {
      const view = previous.get(state.definition.revision) ?? new View(this, stream, state);
      previous.delete(state.definition.revision);
      view.update(state);
      return view;
    });
    for (const view of previous.values()) this.#closeView(view);
    return stream;
  }

  #closeView(view: View): void {
    this.readers.track(view.close()).catch(() => {});
  }
}
