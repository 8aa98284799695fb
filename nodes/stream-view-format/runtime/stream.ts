import { Condition } from '../../lib/async/condition';
import { GatewayError } from '../../lib/errors';
import { MEGABYTE } from '../../lib/limits';
import { isPassthroughFormat, type StreamDefinition, type ViewDefinition } from '../catalog/definitions';
import { DEFAULT_BLOCK_LIMITS, type EventBlock, type EventRun, packRuns } from '../log/event-block';
import { ExpiryCursor } from '../log/expiry';
import { LogReader } from '../log/log-reader';
import { type LogWriter, MAX_SEGMENT_BYTES } from '../log/log-writer';
import { CLOCK_TOLERANCE_MS } from './clock';

/** A stream with a size cap has this many segments when it is full. */
export const SEGMENTS_PER_CAP = 16;

/** A stream in Node-RED: its definition and its event log. */
export class Stream {
  readonly reader: LogReader;
  /** Notified when events are appended, and when the stream is deleted. */
  readonly changed = new Condition();
  /** Why the format of a view is unusable, by its revision. */
  readonly formatErrors = new Map<number, string>();
  /** Counts the changes to the definition and to `formatErrors`. */
  version = 0;
  isDeleted = false;
  readonly #visibilityCursor: ExpiryCursor;
  readonly #deletionCursor: ExpiryCursor;
  #firstLiveSequence = 1;

  constructor(
    public definition: StreamDefinition,
    readonly log: LogWriter,
    /** The first event that must outlive its time to live, because the lake lacks it. */
    private readonly getFirstUnpublished: (stream: Stream) => number,
  ) {
    this.reader = new LogReader(log.directory, log);
    this.#visibilityCursor = new ExpiryCursor(this.reader);
    this.#deletionCursor = new ExpiryCursor(this.reader);
  }

  /** The first event that readers see, as of the last `hideExpired`. */
  get firstLiveSequence(): number {
    return Math.max(this.#firstLiveSequence, this.log.firstSequence);
  }

  get maxBytes(): number {
    return this.definition.retention.maxMegabytes * MEGABYTE;
  }

  /** The views that store rows. */
  get materializedViews(): ViewDefinition[] {
    return this.definition.views.filter(({ format }) => !isPassthroughFormat(format));
  }

  /** The format that says how to split a file, if the stream's views agree on one. */
  get fileFormat(): string | undefined {
    const names = new Set(this.materializedViews.map(({ format }) => format.name));
    return names.size === 1 ? [...names][0] : undefined;
  }

  /** Without a name, the default view. */
  findView(name: string | undefined): ViewDefinition | undefined {
    return this.definition.views.find((view) => view.name === name);
  }

  getView(name?: string): ViewDefinition {
    const view = this.findView(name);
    if (!view)
      throw new GatewayError('not_found', `The stream "${this.definition.name}" has no view "${name}".`);
    return view;
  }

  /** Resolves once all the events are on disk. If it rejects, none is stored. */
  async append(runs: AsyncIterable<EventRun>): Promise<void> {
    this.log.maxSegmentBytes = Math.min(MAX_SEGMENT_BYTES, this.maxBytes / SEGMENTS_PER_CAP);
    await this.log.append(this.#packBlocks(runs));
    this.changed.notifyAll();
  }

  /** Call it before a read. It goes by the system clock and deletes nothing, so a wrong clock does no lasting harm. */
  async hideExpired(): Promise<void> {
    this.#firstLiveSequence = await this.#findFirstLive(this.#visibilityCursor, Date.now());
  }

  /** The first event that may not be deleted at `time`, which is a `DeletionClock`'s. */
  findFirstRetained(time: number): Promise<number> {
    return this.#findFirstLive(this.#deletionCursor, time);
  }

  async #findFirstLive(cursor: ExpiryCursor, time: number): Promise<number> {
    const { ttlSeconds } = this.definition.retention;
    if (ttlSeconds === Infinity) return 1;
    const sequence = await cursor.findFirstLive(time - ttlSeconds * 1000, Date.now() + CLOCK_TOLERANCE_MS);
    return Math.min(sequence, this.getFirstUnpublished(this));
  }

  async *#packBlocks(runs: AsyncIterable<EventRun>): AsyncGenerator<EventBlock> {
    if (this.isDeleted)
      throw new GatewayError('not_found', `The stream "${this.definition.name}" was deleted.`);
    yield* packRuns(runs, {
      ...DEFAULT_BLOCK_LIMITS,
      maxBytes: Math.min(DEFAULT_BLOCK_LIMITS.maxBytes, this.log.maxSegmentBytes),
    });
  }
}
