import { createValidator } from '../lib/json/validate';

export const BACKUP_KIND = 'datagate-kps-backup';
/** Format 2 adds `hidden` and `encrypted`. A backup that needs neither is written as format 1. */
export const LATEST_BACKUP_FORMAT = 2;

/** The first line of a backup. Its keys are the format: never rename one. */
export interface StoredBackupHeaderV2 {
  kind: typeof BACKUP_KIND;
  format: number;
  store?: string;
  time?: string;
  /** The Java type name of each property of the Type. */
  properties?: Record<string, string>;
  /** The same for removed properties, whose values the objects include. */
  hidden?: Record<string, string> | undefined;
  /** The key id of each property whose values are ciphertext. */
  encrypted?: Record<string, string> | undefined;
  /** The primary key, to which the ciphertext is bound. */
  key?: string;
}

const STRING_MAP = { type: 'object', additionalProperties: { type: 'string' } };

export const validateBackupHeader = createValidator<StoredBackupHeaderV2>({
  type: 'object',
  required: ['kind', 'format'],
  properties: {
    kind: { const: BACKUP_KIND },
    format: { type: 'integer', minimum: 1 },
    store: { type: 'string' },
    time: { type: 'string' },
    properties: STRING_MAP,
    hidden: STRING_MAP,
    encrypted: STRING_MAP,
    key: { type: 'string' },
  },
});
