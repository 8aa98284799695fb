import { Condition } from '../../lib/async/condition';
import { Semaphore } from '../../lib/async/semaphore';
import { GatewayError } from '../../lib/errors';
import type { StreamDefinition, ViewDefinition } from '../catalog/definitions';
import { getStreamDirectory } from '../catalog/paths';
import { resolveRetention, type Retention, RETENTION_LIMITS } from '../catalog/retention';
import { serializeStreamDefinition } from '../catalog/stored-definitions';
import type { FormatSpec, ResolvedFormat } from '../formats/resolve';
import { LogWriter } from '../log/log-writer';
import { validateName, toSqlName, getTableName } from '../names';
import type { PropertyChanges, ViewRequest } from '../protocol';
import type { CatalogFiles } from './catalog-files';
import type { DeletionClock } from './clock';
import { Stream } from './stream';
import { createId, defineView, inheritSchema, resolveStorableFormat } from './view-definitions';

const DEFAULT_THRESHOLD_MEGABYTES = 1024;

export interface RegistryDependencies {
  files: CatalogFiles;
  clock: DeletionClock;
  getFormatsDir(): string;
  /** The options of the stream's append nodes. */
  getNodeRetentions(streamName: string): Retention[];
  getFirstUnpublished: (stream: Stream) => number;
}

/** The streams of an open catalog. Every change to a definition goes through it, and is on disk when it resolves. */
export class StreamRegistry {
  readonly streams = new Map<string, Stream>();
  readonly streamCreated = new Condition();
  readonly #mutex = new Semaphore();
  /** The built-in formats that have been compared with this release's. They cannot change while it runs. */
  readonly #verifiedFormats = new WeakSet<ResolvedFormat>();

  constructor(private readonly dependencies: RegistryDependencies) {}

  async load(definition: StreamDefinition): Promise<Stream> {
    const { files, getFirstUnpublished } = this.dependencies;
    const log = await LogWriter.open(getStreamDirectory(files.directory, definition.id));
    const stream = new Stream(definition, log, getFirstUnpublished);
    this.streams.set(definition.name, stream);
    return stream;
  }

  getStream(name: string): Stream {
    const stream = this.streams.get(name);
    if (!stream) throw new GatewayError('not_found', `There is no stream "${name}".`);
    return stream;
  }

  /** Leaves a stream that exists as it is. */
  createStream(name: string, changes: PropertyChanges = {}): Promise<Stream> {
    return this.#mutex.run(async () => {
      const existing = this.streams.get(validateName('stream', name));
      if (existing) return existing;
      const {
        restRetention = {},
        thresholdMegabytes = DEFAULT_THRESHOLD_MEGABYTES,
        description,
        format = { name: 'text' },
      } = changes;
      const views = [await this.#defineNewView(undefined, getTableName(name), format)];
      const retention = resolveRetention(restRetention, this.dependencies.getNodeRetentions(name));
      const definition = {
        id: createId(),
        name,
        retention,
        restRetention,
        thresholdMegabytes,
        description,
        views,
      };
      await this.dependencies.files.writeStream(definition);
      const stream = await this.load(definition);
      this.streamCreated.notifyAll();
      return stream;
    });
  }

  /** The caller removes its files once no query reads them. */
  deleteStream(name: string): Promise<Stream> {
    return this.#mutex.run(async () => {
      const stream = this.getStream(name);
      await this.dependencies.files.markDeleted(stream.log.directory);
      this.streams.delete(name);
      stream.isDeleted = true;
      stream.changed.notifyAll();
      return stream;
    });
  }

  /** Also applies the present options of the stream's append nodes. */
  setProperties(name: string, changes: PropertyChanges): Promise<void> {
    return this.#mutex.run(async () => {
      const stream = this.getStream(name);
      const current = stream.definition;
      const restRetention = { ...current.restRetention, ...changes.restRetention };
      const retention = resolveRetention(restRetention, this.dependencies.getNodeRetentions(name));
      for (const limit of RETENTION_LIMITS) {
        if ((changes.restRetention?.[limit] ?? retention[limit]) !== retention[limit])
          throw new GatewayError(
            'managed_by_flow',
            `An append node of "${name}" has ${limit} ${retention[limit]}; to lower that limit, change the node.`,
          );
      }
      const {
        thresholdMegabytes = current.thresholdMegabytes,
        description = current.description,
        format,
      } = changes;
      const views = format
        ? await this.#applyViewRequest(stream, { name: undefined, format })
        : current.views;
      // A longer time to live must not bring back what has expired.
      if (retention.ttlSeconds > current.retention.ttlSeconds)
        await stream.log.discardBefore(await stream.findFirstRetained(this.dependencies.clock.now()));
      await this.#update(stream, { retention, restRetention, thresholdMegabytes, description, views });
    });
  }

  /** Resolves true if the view is new. A view whose format stays the same keeps its rows. */
  putView(name: string, request: ViewRequest): Promise<boolean> {
    return this.#mutex.run(async () => {
      const stream = this.getStream(name);
      const isNew = !stream.findView(request.name);
      await this.#update(stream, { views: await this.#applyViewRequest(stream, request) });
      return isNew;
    });
  }

  deleteView(name: string, viewName: string): Promise<void> {
    return this.#mutex.run(() => {
      const stream = this.getStream(name);
      const view = stream.getView(viewName);
      return this.#update(stream, { views: stream.definition.views.filter((other) => other !== view) });
    });
  }

  /** Gives the view a new revision if its format's code has changed, and records an error while that code is unusable. */
  async refreshFormat(stream: Stream, view: ViewDefinition): Promise<void> {
    if (this.#verifiedFormats.has(view.format)) return;
    let format = view.format;
    let formatError: string | undefined;
    try {
      format = resolveStorableFormat(view.spec, this.dependencies.getFormatsDir());
    } catch (error) {
      if (!(error instanceof GatewayError)) throw error;
      formatError = error.message;
    }
    if (formatError !== stream.formatErrors.get(view.revision)) stream.version++;
    if (formatError === undefined) stream.formatErrors.delete(view.revision);
    else stream.formatErrors.set(view.revision, formatError);
    const isSame = format.fingerprint === view.format.fingerprint;
    if (isSame && format.directory === view.format.directory) {
      if (format.directory === undefined) this.#verifiedFormats.add(view.format);
      return;
    }
    // If only the user directory has moved, the rows stay.
    const refreshed = isSame
      ? { ...view, format }
      : { ...view, format, revision: createId(), zonedFieldIds: [] };
    await this.#mutex.run(async () => {
      const { views } = stream.definition;
      if (!stream.isDeleted && views.includes(view))
        await this.#update(stream, { views: views.with(views.indexOf(view), refreshed) });
    });
  }

  async #update(stream: Stream, changes: Partial<StreamDefinition>): Promise<void> {
    const definition = { ...stream.definition, ...changes };
    if (serializeStreamDefinition(definition) !== serializeStreamDefinition(stream.definition))
      await this.dependencies.files.writeStream(definition);
    stream.definition = definition;
    stream.version++;
  }

  /** Returns the stream's views after the request. */
  async #applyViewRequest(stream: Stream, request: ViewRequest): Promise<ViewDefinition[]> {
    const { name, tableName, fromFlow } = request;
    const { views } = stream.definition;
    const old = stream.findView(name);
    const others = views.filter((view) => view !== old);
    const standardTable = getTableName(stream.definition.name, name && validateName('view', name));
    const table =
      tableName === undefined ? (old?.table ?? standardTable) : toSqlName(validateName('table', tableName));
    if (old && table !== old.table)
      throw new GatewayError(
        'invalid_input',
        `A view keeps its table name, ${old.table}; delete the view to choose another.`,
      );
    const spec = inheritSchema(request.format, fromFlow ? others : views);
    if (!old) return [...others, await this.#defineNewView(name, table, spec)];
    const format = resolveStorableFormat(spec, this.dependencies.getFormatsDir());
    return format.fingerprint === old.format.fingerprint
      ? views
      : [...others, await defineView({ name, table, spec, format })];
  }

  #defineNewView(name: string | undefined, table: string, spec: FormatSpec): Promise<ViewDefinition> {
    for (const { definition } of this.streams.values()) {
      const view = definition.views.find((candidate) => candidate.table === table);
      if (!view) continue;
      const owner = `${view.name === undefined ? '' : `the view "${view.name}" of `}the stream "${definition.name}"`;
      throw new GatewayError(
        'duplicate_name',
        `The table name ${table} belongs to ${owner}; choose another name.`,
      );
    }
    return defineView({
      name,
      table,
      spec,
      format: resolveStorableFormat(spec, this.dependencies.getFormatsDir()),
    });
  }
}
