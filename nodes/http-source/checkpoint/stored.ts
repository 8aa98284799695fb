/** The checkpoint file format. Property names here are on disk, so they never follow a rename of the working types. */
import { isRecord } from '../../lib/json/objects';
import { createValidator } from '../../lib/json/validate';
import type { RowSchema } from '../rows/row-schema';
import type { Checkpoint, DestinationGroup, Outlier, ResumePoint, Watermark } from './state';

const VERSION = 1;

interface StoredWatermarkV1 {
  value: string;
  order: string;
  rows: string[];
}

interface StoredOutlierV1 {
  order?: string;
  row: string;
}

interface StoredSchemaV1 {
  definition?: unknown;
  dateOrder?: 'dmy' | 'mdy';
  format?: 'csv' | 'xml';
  decimal?: '.' | ',';
}

interface StoredResumePointV1 {
  request: string;
  position: { page: number; offset?: number; cursor?: string; url?: string };
  since?: string;
  schema?: StoredSchemaV1;
  mark?: StoredWatermarkV1;
  outliers?: StoredOutlierV1[];
  rejected: number;
}

interface StoredGroupV1 {
  destinations?: string[];
  mark?: StoredWatermarkV1;
  outliers?: StoredOutlierV1[];
  schema?: StoredSchemaV1;
  rejections?: {
    count: number;
    since?: StoredWatermarkV1;
    earlier: { schema: StoredSchemaV1; until: string }[];
  };
  resumeUrl?: string;
  resume?: StoredResumePointV1;
}

/** The first destination group is at the top level. */
interface StoredCheckpointV1 extends StoredGroupV1 {
  version: typeof VERSION;
  source?: string;
  credentials?: string;
  field?: string;
  others?: StoredGroupV1[];
}

const object = (required: string[], properties: object): object => ({ type: 'object', required, properties });
const array = (items: object): object => ({ type: 'array', items });
const STRING = { type: 'string' };
const INTEGER = { type: 'integer' };
const WATERMARK = object(['value', 'order', 'rows'], { value: STRING, order: STRING, rows: array(STRING) });
const OUTLIERS = array(object(['row'], { order: STRING, row: STRING }));
const SCHEMA = object([], {
  dateOrder: { enum: ['dmy', 'mdy'] },
  format: { enum: ['csv', 'xml'] },
  decimal: { enum: ['.', ','] },
});
const GROUP_PROPERTIES = {
  destinations: array(STRING),
  mark: WATERMARK,
  outliers: OUTLIERS,
  schema: SCHEMA,
  rejections: object(['count', 'earlier'], {
    count: INTEGER,
    since: WATERMARK,
    earlier: array(object(['schema', 'until'], { schema: SCHEMA, until: STRING })),
  }),
  resumeUrl: STRING,
  resume: object(['request', 'position', 'rejected'], {
    request: STRING,
    position: object(['page'], { page: INTEGER, offset: INTEGER, cursor: STRING, url: STRING }),
    since: STRING,
    schema: SCHEMA,
    mark: WATERMARK,
    outliers: OUTLIERS,
    rejected: INTEGER,
  }),
};

const validateCheckpoint = createValidator<StoredCheckpointV1>(
  object(['version'], {
    version: { const: VERSION },
    source: STRING,
    credentials: STRING,
    field: STRING,
    ...GROUP_PROPERTIES,
    others: array(object(['destinations'], GROUP_PROPERTIES)),
  }),
);

export function serializeCheckpoint({ source, credentials, field, groups }: Checkpoint): string {
  const [first, ...others] = groups.map(toStoredGroup);
  const stored: StoredCheckpointV1 = { version: VERSION, source, credentials, field, ...first };
  if (others.length > 0) stored.others = others;
  return JSON.stringify(stored);
}

/** Throws if `text` is corrupt or has a newer format version. */
export function parseCheckpoint(text: string): Checkpoint {
  let document: unknown;
  try {
    document = JSON.parse(text);
  } catch {
    throw createFormatError('it is corrupt (invalid JSON)');
  }
  if (isRecord(document) && Number(document.version) > VERSION)
    throw createFormatError(`a newer Datagate wrote it (format version ${Number(document.version)})`);
  const stored = validateCheckpoint(document, (reason) => createFormatError(`it is corrupt (${reason})`));
  const { source, credentials, field, others = [] } = stored;
  return { source, credentials, field, groups: [stored, ...others].map(fromStoredGroup) };
}

function createFormatError(reason: string): Error {
  return new Error(`${reason}. The file is unchanged; send msg.reset to read from the start.`);
}

function toStoredGroup({ destinations, state }: DestinationGroup): StoredGroupV1 {
  const { watermark, outliers, schema, rejections, resumeUrl, resume } = state;
  return {
    destinations,
    mark: toStoredWatermark(watermark),
    outliers: toStoredOutliers(outliers),
    schema: schema && toStoredSchema(schema),
    rejections: rejections && {
      count: rejections.count,
      since: toStoredWatermark(rejections.since),
      earlier: rejections.earlierSchemas.map((entry) => ({
        schema: toStoredSchema(entry.schema),
        until: entry.until,
      })),
    },
    resumeUrl,
    resume: resume && toStoredResumePoint(resume),
  };
}

function fromStoredGroup({
  destinations,
  mark,
  outliers,
  schema,
  rejections,
  resumeUrl,
  resume,
}: StoredGroupV1): DestinationGroup {
  const state = {
    watermark: fromStoredWatermark(mark),
    outliers: fromStoredOutliers(outliers),
    schema: schema && fromStoredSchema(schema),
    rejections: rejections && {
      count: rejections.count,
      since: fromStoredWatermark(rejections.since),
      earlierSchemas: rejections.earlier.map((entry) => ({
        schema: fromStoredSchema(entry.schema),
        until: entry.until,
      })),
    },
    resumeUrl,
    resume: resume && fromStoredResumePoint(resume),
  };
  return { destinations, state };
}

function toStoredResumePoint({ request, position, since, schema, result }: ResumePoint): StoredResumePointV1 {
  const { page, offset, cursor, url } = position;
  return {
    request,
    position: { page, offset, cursor, url },
    since,
    schema: schema && toStoredSchema(schema),
    mark: toStoredWatermark(result.watermark),
    outliers: toStoredOutliers(result.outliers),
    rejected: result.rejectedCount,
  };
}

function fromStoredResumePoint(stored: StoredResumePointV1): ResumePoint {
  const { page, offset, cursor, url } = stored.position;
  return {
    request: stored.request,
    position: { page, offset, cursor, url },
    since: stored.since,
    schema: stored.schema && fromStoredSchema(stored.schema),
    result: {
      watermark: fromStoredWatermark(stored.mark),
      outliers: fromStoredOutliers(stored.outliers),
      rejectedCount: stored.rejected,
    },
  };
}

function toStoredWatermark(watermark: Watermark | undefined): StoredWatermarkV1 | undefined {
  return watermark && { value: watermark.value, order: watermark.sortValue, rows: watermark.rowDigests };
}

function fromStoredWatermark(stored: StoredWatermarkV1 | undefined): Watermark | undefined {
  return stored && { value: stored.value, sortValue: stored.order, rowDigests: stored.rows };
}

function toStoredOutliers(outliers: Outlier[]): StoredOutlierV1[] | undefined {
  if (outliers.length === 0) return undefined;
  return outliers.map(({ sortValue, rowDigest }) => ({ order: sortValue, row: rowDigest }));
}

function fromStoredOutliers(stored: StoredOutlierV1[] = []): Outlier[] {
  return stored.map(({ order, row }) => ({ sortValue: order, rowDigest: row }));
}

function toStoredSchema({ definition, dateOrder, format, decimal }: RowSchema): StoredSchemaV1 {
  return { definition, dateOrder, format, decimal };
}

function fromStoredSchema({ definition, dateOrder, format, decimal }: StoredSchemaV1): RowSchema {
  return { definition, dateOrder, format, decimal };
}
