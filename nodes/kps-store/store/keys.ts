import { hash } from 'node:crypto';
import type { Key, KeyRange } from '../storage/storage';

/** A primary key, encoded so that byte order is value order. */
export type Id = string;

const MAX_UNHASHED_VALUE_LENGTH = 100;

export function encodeUtf8(text: string): Key {
  return Buffer.byteLength(text) === text.length ? text : Buffer.from(text).toString('latin1');
}

/** Returns 16 hexadecimal digits with the sign bit flipped. */
export function encodeInteger(value: number | string): Id {
  if (typeof value === 'number' && value >= 0) return `8${value.toString(16).padStart(15, '0')}`;
  return (BigInt(value) + 2n ** 63n).toString(16).padStart(16, '0');
}

/** The range of keys that start with `prefix`. UTF-8 never contains the byte 255. */
export function getPrefixRange(prefix: Key): KeyRange {
  return { from: prefix, to: `${prefix}\xff` };
}

/** These keys are used only for exact lookups, so a long value can be hashed. */
function encodeOrHash(value: unknown): Key {
  const text = JSON.stringify(value);
  return text.length > MAX_UNHASHED_VALUE_LENGTH ? `#${hash('sha256', text, 'base64')}` : encodeUtf8(text);
}

/**
 * The keys of one generation of a store. Clearing or rewriting the store starts the next generation, which becomes
 * current in one commit.
 */
export class KeySpace {
  readonly prefix: Key;
  /** Followed by an id. */
  readonly rowPrefix: Key;

  constructor(readonly generation: number) {
    this.prefix = `g${generation.toString(16).padStart(8, '0')}`;
    this.rowPrefix = `${this.prefix}r`;
  }

  /** The key whose value is the id, as JSON, of the row with this secondary key. */
  getUniqueKey(parts: unknown[]): Key {
    return `${this.prefix}u${encodeOrHash(parts)}`;
  }

  /** Followed by a sort key, the byte 0 and an id. `position` is that of the property in `Definition.indexes`. */
  getIndexPrefix(position: number): Key {
    return `${this.prefix}i${position}:`;
  }

  /** Followed by the id of each row that was last written at this time, in epoch milliseconds. */
  getExpiryPrefix(writtenAt: number): Key {
    return `${this.prefix}t${encodeInteger(writtenAt)}`;
  }
}

/** Followed by a part number: the changes of one commit, for other processes' watchers. */
export function getChangeLogPrefix(revision: number): Key {
  return `c${encodeInteger(revision)}`;
}
