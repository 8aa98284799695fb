/** The form in which a resolved format is stored. It must not change when `ResolvedFormat` does. */
import type { SchemaObject } from 'ajv';
import {
  fromStoredFields,
  STORED_FIELDS_REFERENCE,
  type StoredFieldV1,
  toStoredFields,
} from '../../lib/schema/stored';
import type { ResolvedFormat } from './resolve';

export interface StoredFormatV1 {
  name: string;
  settings: Record<string, string>;
  schema: StoredFieldV1[];
  columns: StoredFieldV1[];
  onError: 'null' | 'skip' | 'text';
  dateOrder?: 'dmy' | 'mdy' | undefined;
  folder?: string | undefined;
  fingerprint: string;
}

/** The enclosing JSON Schema must have `STORED_TYPE_DEFINITIONS` as its `$defs`. */
export const STORED_FORMAT_SCHEMA: SchemaObject = {
  type: 'object',
  required: ['name', 'settings', 'schema', 'columns', 'onError', 'fingerprint'],
  properties: {
    name: { type: 'string' },
    settings: { type: 'object', additionalProperties: { type: 'string' } },
    schema: STORED_FIELDS_REFERENCE,
    columns: STORED_FIELDS_REFERENCE,
    onError: { enum: ['null', 'skip', 'text'] },
    dateOrder: { enum: ['dmy', 'mdy'] },
    folder: { type: 'string' },
    fingerprint: { type: 'string' },
  },
};

export function toStoredFormat(format: ResolvedFormat): StoredFormatV1 {
  return {
    name: format.name,
    settings: format.settings,
    schema: toStoredFields(format.schema),
    columns: toStoredFields(format.columns),
    onError: format.onError,
    dateOrder: format.dateOrder,
    folder: format.directory,
    fingerprint: format.fingerprint,
  };
}

export function fromStoredFormat(stored: StoredFormatV1): ResolvedFormat {
  return {
    name: stored.name,
    settings: stored.settings,
    schema: fromStoredFields(stored.schema),
    columns: fromStoredFields(stored.columns),
    onError: stored.onError,
    dateOrder: stored.dateOrder,
    directory: stored.folder,
    fingerprint: stored.fingerprint,
  };
}
