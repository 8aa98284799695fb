// The operations of the REST interface on the definitions of streams and views.
import sortBy from 'lodash/sortBy';
import { GatewayError } from '../../lib/errors';
import { lazy } from '../../lib/lazy';
import type { ViewDefinition } from '../catalog/definitions';
import type { FormatSpec } from '../formats/resolve';
import {
  assertExploreEnabled,
  type EngineSettings,
  type PropertyChanges,
  type ViewRequest,
} from '../protocol';
import type { Declarations } from './declarations';
import type { Storage } from './storage';
import type { Stream } from './stream';

const loadResolver = lazy(() => require('../formats/resolve') as typeof import('../formats/resolve'));

/** How CDAP writes an unlimited time to live. */
const UNLIMITED_TTL = 9_223_372_036_854_775n;

export interface StreamProperties {
  ttl: number | bigint;
  maxMegabytes: number | undefined;
  format: FormatSpec;
  'notification.threshold.mb': number;
  description: string | undefined;
}

export interface ViewDescription {
  id: string | undefined;
  stream: string;
  format: FormatSpec;
}

interface ManagedCatalog {
  readonly settings: EngineSettings;
  readonly declarations: Declarations;
  withStorage<T>(task: (storage: Storage) => T | Promise<T>): Promise<T>;
}

export class CatalogManager {
  constructor(private readonly catalog: ManagedCatalog) {}

  async createStream(name: string, changes: PropertyChanges): Promise<void> {
    await this.catalog.withStorage(({ registry }) => registry.createStream(name, changes));
  }

  getProperties(name: string): Promise<StreamProperties> {
    return this.catalog.withStorage(({ registry }) => {
      const stream = registry.getStream(name);
      const { retention, thresholdMegabytes, description } = stream.definition;
      return {
        ttl: retention.ttlSeconds === Infinity ? UNLIMITED_TTL : retention.ttlSeconds,
        maxMegabytes: retention.maxMegabytes === Infinity ? undefined : retention.maxMegabytes,
        format: loadResolver().toFormatJson(stream.getView().format),
        'notification.threshold.mb': thresholdMegabytes,
        description,
      };
    });
  }

  async setProperties(name: string, changes: PropertyChanges): Promise<void> {
    await this.#changeStream(name, ({ registry }) => registry.setProperties(name, changes));
    this.catalog.declarations.reapply(name);
  }

  truncateStream(name: string): Promise<void> {
    return this.#changeStream(
      name,
      ({ registry }) => {
        const { log } = registry.getStream(name);
        return log.discardBefore(log.lastSequence + 1);
      },
      true,
    );
  }

  deleteStream(name: string): Promise<void> {
    this.#assertNotManagedByFlow(name);
    return this.catalog.withStorage((storage) => storage.deleteStream(name));
  }

  /** Without `streamName`, those of every stream. */
  listViews(streamName?: string): Promise<ViewDescription[]> {
    assertExploreEnabled(this.catalog.settings);
    return this.catalog.withStorage(({ registry }) => {
      const streams =
        streamName === undefined ? [...registry.streams.values()] : [registry.getStream(streamName)];
      const views = streams.flatMap((stream) =>
        stream.definition.views.map((view) => describeView(stream, view)),
      );
      return sortBy(
        views.filter(({ id }) => id !== undefined),
        ['stream', 'id'],
      );
    });
  }

  getView(streamName: string, viewName: string): Promise<ViewDescription> {
    assertExploreEnabled(this.catalog.settings);
    return this.catalog.withStorage(({ registry }) => {
      const stream = registry.getStream(streamName);
      return describeView(stream, stream.getView(viewName));
    });
  }

  /** Resolves true if the view is new. */
  putView(streamName: string, request: ViewRequest): Promise<boolean> {
    this.#assertNotManagedByFlow(streamName, request.name);
    assertExploreEnabled(this.catalog.settings);
    return this.#changeStream(streamName, ({ registry }) => registry.putView(streamName, request));
  }

  deleteView(streamName: string, viewName: string): Promise<void> {
    this.#assertNotManagedByFlow(streamName, viewName);
    assertExploreEnabled(this.catalog.settings);
    return this.#changeStream(streamName, ({ registry }) => registry.deleteView(streamName, viewName));
  }

  #changeStream<T>(
    name: string,
    change: (storage: Storage) => Promise<T>,
    waitsForSpace = false,
  ): Promise<T> {
    return this.catalog.withStorage(async (storage) => {
      const stream = storage.registry.getStream(name);
      const result = await change(storage);
      storage.followStream(stream);
      await storage.reclaimSpace(stream, waitsForSpace ? undefined : 0);
      return result;
    });
  }

  /** Without `viewName`, for any view of the stream. */
  #assertNotManagedByFlow(streamName: string, viewName?: string): void {
    const owned = this.catalog.declarations
      .listOwnedViews(streamName)
      .find(({ name }) => viewName === undefined || name === viewName);
    if (owned)
      throw new GatewayError(
        'managed_by_flow',
        `The view "${owned.name}" belongs to a node of the flow; change or delete it there first.`,
      );
  }
}

function describeView(stream: Stream, { name, format }: ViewDefinition): ViewDescription {
  return { id: name, stream: stream.definition.name, format: loadResolver().toFormatJson(format) };
}
