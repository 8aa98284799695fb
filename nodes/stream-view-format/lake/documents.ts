// The JSON documents of a lake. Each has a stored type, which is the file format, and a working type.
import type { SchemaObject } from 'ajv';
import { createValidator, type Validator } from '../../lib/json/validate';
import {
  fromStoredFields,
  STORED_FIELDS_REFERENCE,
  STORED_TYPE_DEFINITIONS,
  type StoredFieldV1,
  toStoredFields,
} from '../../lib/schema/stored';
import type { Field } from '../../lib/schema/types';
import type { SeenZones } from '../row-codec/time-zones';
import { VERSION_NAME_PATTERN } from './version-name';

export interface DocumentCodec<T> {
  encode(value: T): object;
  decode: Validator<T>;
}

function createCodec<T, Stored extends object>(
  schema: { required: (keyof Stored)[]; properties: Record<keyof Stored, SchemaObject> },
  encode: (value: T) => Stored,
  decode: (stored: Stored) => T,
): DocumentCodec<T> {
  const validate = createValidator<Stored>({ type: 'object', $defs: STORED_TYPE_DEFINITIONS, ...schema });
  return { encode, decode: (document, createError) => decode(validate(document, createError)) };
}

const STRING = { type: 'string' };
const INTEGER = { type: 'integer' };
const VERSION = { type: 'string', pattern: VERSION_NAME_PATTERN.source };

/** The marker file has no property but the format version. */
export const markerCodec = createCodec<object, object>(
  { required: [], properties: {} },
  () => ({}),
  () => ({}),
);

interface StoredNamespaceV1 {
  namespace: string;
}

/** The exact name of the namespace that owns a directory of the lake. */
export const namespaceCodec = createCodec<string, StoredNamespaceV1>(
  { required: ['namespace'], properties: { namespace: STRING } },
  (namespace) => ({ namespace }),
  (stored) => stored.namespace,
);

/** Stored in the catalog's own directory, not in the lake. */
export interface Registration {
  machineId: string;
  /** The root directory of the lake that this machine last published to. */
  lakeDirectory?: string | undefined;
}

interface StoredRegistrationV1 {
  machine: string;
  joined?: string | undefined;
}

export const registrationCodec = createCodec<Registration, StoredRegistrationV1>(
  { required: ['machine'], properties: { machine: { ...STRING, pattern: '^[\\w-]+$' }, joined: STRING } },
  (registration) => ({ machine: registration.machineId, joined: registration.lakeDirectory }),
  (stored) => ({ machineId: stored.machine, lakeDirectory: stored.joined }),
);

/** The version of a table that readers see. */
export interface CurrentVersion {
  version: string;
  columns: Field[];
  /** When it became current, in milliseconds since the epoch. */
  activatedAt: number;
}

interface StoredCurrentVersionV1 {
  version: string;
  columns: StoredFieldV1[];
  since: number;
}

export const currentVersionCodec = createCodec<CurrentVersion, StoredCurrentVersionV1>(
  {
    required: ['version', 'columns', 'since'],
    properties: { version: VERSION, columns: STORED_FIELDS_REFERENCE, since: INTEGER },
  },
  (current) => ({
    version: current.version,
    columns: toStoredFields(current.columns),
    since: current.activatedAt,
  }),
  (stored) => ({
    version: stored.version,
    columns: fromStoredFields(stored.columns),
    activatedAt: stored.since,
  }),
);

/** The version of a table that one machine publishes. */
export interface PublisherManifest {
  hostName: string;
  version: string;
  columns: Field[];
  /** True once the machine has caught up with its stream in this version. */
  isComplete: boolean;
}

interface StoredManifestV1 {
  host: string;
  version: string;
  columns: StoredFieldV1[];
  complete: boolean;
}

export const manifestCodec = createCodec<PublisherManifest, StoredManifestV1>(
  {
    required: ['host', 'version', 'columns', 'complete'],
    properties: {
      host: STRING,
      version: VERSION,
      columns: STORED_FIELDS_REFERENCE,
      complete: { type: 'boolean' },
    },
  },
  (manifest) => ({
    host: manifest.hostName,
    version: manifest.version,
    columns: toStoredFields(manifest.columns),
    complete: manifest.isComplete,
  }),
  (stored) => ({
    hostName: stored.host,
    version: stored.version,
    columns: fromStoredFields(stored.columns),
    isComplete: stored.complete,
  }),
);

/** How much of one machine's stream has been published in one version. */
export interface PublishProgress {
  firstSequence: number;
  /** Every event from this sequence number to `lastSequence` was published. */
  contiguousFromSequence: number;
  lastSequence: number;
  lastTimestamp: number;
  lastFileNumber: number;
  /** The partition of the last file and the size of its events, while more rows can be merged into it. */
  openFile?: { day: string; eventBytes: number } | undefined;
  unparsedCount: number;
  partialCount: number;
  zones: SeenZones;
}

interface StoredProgressV1 {
  first: number;
  unbrokenFrom: number;
  last: number;
  lastTime: number;
  file: number;
  open?: { day: string; bytes: number } | undefined;
  unparsed: number;
  partial: number;
  zoned: number[];
  nestedZones?: true | undefined;
}

export const progressCodec = createCodec<PublishProgress, StoredProgressV1>(
  {
    required: ['first', 'unbrokenFrom', 'last', 'lastTime', 'file', 'unparsed', 'partial', 'zoned'],
    properties: {
      first: INTEGER,
      unbrokenFrom: INTEGER,
      last: INTEGER,
      lastTime: INTEGER,
      file: INTEGER,
      open: { type: 'object', required: ['day', 'bytes'], properties: { day: STRING, bytes: INTEGER } },
      unparsed: INTEGER,
      partial: INTEGER,
      zoned: { type: 'array', items: INTEGER },
      nestedZones: { const: true },
    },
  },
  (progress) => ({
    first: progress.firstSequence,
    unbrokenFrom: progress.contiguousFromSequence,
    last: progress.lastSequence,
    lastTime: progress.lastTimestamp,
    file: progress.lastFileNumber,
    open: progress.openFile && { day: progress.openFile.day, bytes: progress.openFile.eventBytes },
    unparsed: progress.unparsedCount,
    partial: progress.partialCount,
    zoned: progress.zones.zoned,
    nestedZones: progress.zones.nestedZones,
  }),
  (stored) => ({
    firstSequence: stored.first,
    contiguousFromSequence: stored.unbrokenFrom,
    lastSequence: stored.last,
    lastTimestamp: stored.lastTime,
    lastFileNumber: stored.file,
    openFile: stored.open && { day: stored.open.day, eventBytes: stored.open.bytes },
    unparsedCount: stored.unparsed,
    partialCount: stored.partial,
    zones: { zoned: stored.zoned, ...(stored.nestedZones && { nestedZones: true }) },
  }),
);
