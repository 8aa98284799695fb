// What passes between Node-RED and a catalog's engine process. All of it is plain data.
import { GatewayError } from '../lib/errors';
import type { ViewDefinition } from './catalog/definitions';
import type { Retention } from './catalog/retention';
import type { FormatSpec } from './formats/resolve';
import type { Engine, LakeSettings } from './lake/settings';
import type { SequenceRange } from './log/segments';

/** Starts the line on standard error that tells Node-RED why the engine ended itself. */
export const HALT_MARKER = 'datagate-halt: ';

export interface EngineSettings {
  explore: boolean;
  formatsDir: string;
  queryTimeoutSeconds: number;
  memoryMegabytes: number;
  lake?: LakeSettings | undefined;
}

export function assertExploreEnabled({ explore }: EngineSettings): void {
  if (!explore)
    throw new GatewayError(
      'explore_disabled',
      'Views and queries are turned off: see "explore" in the stream-catalog.',
    );
}

export interface LaunchOptions {
  directory: string;
  storeId: string;
  settings: EngineSettings;
}

export interface ViewState {
  definition: ViewDefinition;
  /** Why its format cannot be used, such as a missing plugin. */
  formatError: string | undefined;
}

/** The range is that of the retained events. */
export interface StreamState extends SequenceRange {
  id: number;
  name: string;
  firstLiveSequence: number;
  /** Left out while it is unchanged. */
  definition?: { maxBytes: number; views: ViewState[] };
}

/** The streams that have changed since the previous update. */
export interface CatalogUpdate {
  streams: StreamState[];
  deletedStreamIds: number[];
}

export interface PropertyChanges {
  restRetention?: Partial<Retention>;
  thresholdMegabytes?: number | undefined;
  description?: string | undefined;
  /** The format of the default view. */
  format?: FormatSpec | undefined;
}

export interface ViewRequest {
  name: string | undefined;
  format: FormatSpec;
  tableName?: string | undefined;
  /** It is complete, so the view's own previous schema is not inherited. */
  fromFlow?: boolean;
}

/** Times are in milliseconds, and `end` is exclusive. */
export interface EventRange {
  start: number;
  end: number;
  limit: number | undefined;
  newestFirst: boolean;
}

export interface MigrationProgress {
  fraction: number;
  /** Set once every event has been verified. */
  storeId?: string;
}

export interface LakeStatus {
  problem: string | undefined;
  /** The last event that is in the lake, by the revision of each view. */
  publishedSequences: Map<number, number>;
}

export interface Query {
  sql: string;
  /** JSON text, so that no digit is lost on the way. */
  params: string;
  engine?: Engine | undefined;
  /** Applies to a CSV result. Default: true. */
  escapeFormulas?: boolean | undefined;
}

export interface Column {
  name: string;
  type: string;
}

export interface Warning {
  table: string;
  /** `unparsed` events gave no row; `partial` ones gave a row that lacks a value. */
  count: number;
  unparsed: number;
  partial: number;
  message: string;
}

export interface ViewCounts {
  table: string;
  format: string;
  rows: number;
  failed: number;
  /** Events that have not reached the view yet. */
  pending: number;
  problem?: string | undefined;
}

/** The counts are those of the default view. */
export interface StreamSummary extends Partial<ViewCounts> {
  name: string;
  events: number;
  views: (ViewCounts & { id: string })[];
}

export interface StreamStats extends StreamSummary {
  /** The earliest and the latest time of arrival. */
  first?: number;
  last?: number;
  bytes: number;
}

/** A complete response body. A large one is a file in the spool directory, which its reader removes. */
export type Output = { text: string } | { path: string; bytes: number };

export type Failure = Pick<GatewayError, 'code' | 'message'>;

export type RpcRequest =
  | { id: 0; launch: LaunchOptions }
  | { settings: EngineSettings }
  | { update: CatalogUpdate }
  | { id: number; method: string; args: unknown[] }
  | { id: number; next: true }
  | { id: number; cancel: true };

/** `more` marks a page of a generator. */
export type RpcResponse = { id: number; value?: unknown; more?: true } | { id: number; failure: Failure };
