import type { Position } from '../paging/pager';
import type { RowSchema } from '../rows/row-schema';

/** What one source has delivered for one set of message values. */
export interface Checkpoint {
  /** `SourceIdentity.source`. A checkpoint without one belongs to the first source that opens it. */
  source?: string | undefined;
  /** A salted digest of the secrets with which the rows were read. */
  credentials?: string | undefined;
  /** The `incremental.field` of the watermarks. */
  field?: string | undefined;
  /** Most recently used first. */
  groups: DestinationGroup[];
}

/** Destinations that have received the same rows. */
export interface DestinationGroup {
  /** Keys from `Dispatcher.destinations`. Undefined stands for whichever are wired now. */
  destinations?: string[] | undefined;
  state: DeliveryState;
}

/** All but `resume` is as of the last complete run. */
export interface DeliveryState {
  watermark?: Watermark | undefined;
  outliers: Outlier[];
  /** The schema under which the row digests were computed. Undefined stands for the current one. */
  schema?: RowSchema | undefined;
  rejections?: Rejections | undefined;
  /** The URL at `incremental.resumePath`, from which the next run starts. */
  resumeUrl?: string | undefined;
  resume?: ResumePoint | undefined;
}

/** The highest value of the incremental field, and the rows that have it. */
export interface Watermark {
  /** JSON text of the value as the API wrote it, which is how it is sent back. */
  value: string;
  /** The value after conversion to its column's type, which is how it is compared. */
  sortValue: string;
  /** A digest of each delivered or rejected row with this value. */
  rowDigests: string[];
}

/**
 * A row that the watermark does not account for: it is dated in the future, was rejected without a usable value, or
 * was delivered and is rejected by a later schema.
 */
export interface Outlier {
  sortValue: string | undefined;
  rowDigest: string;
}

/** Rejected rows that are read again when the schema changes. */
export interface Rejections {
  count: number;
  /** The watermark, without digests, before the first of them was read. Undefined means from the start. */
  since: Watermark | undefined;
  /** The schemas before `DeliveryState.schema` that also rejected rows, each with the last sort value that it saw. */
  earlierSchemas: { schema: RowSchema; until: string }[];
}

/** What some consecutive pages of a run have delivered. */
export interface RunResult {
  watermark: Watermark | undefined;
  outliers: Outlier[];
  rejectedCount: number;
}

/** Where an interrupted run continues. */
export interface ResumePoint {
  /** `SourceIdentity.request`. */
  request: string;
  position: Position;
  /** JSON text of the checkpoint value that the run sends. Undefined stands for the watermark's. */
  since: string | undefined;
  schema: RowSchema | undefined;
  /** Of the pages before `position`. */
  result: RunResult;
}
