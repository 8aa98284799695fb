import { type Fields, getOwn, setOwn } from '../../lib/json/objects';
import { createRowWriter, createWriter, type Writer } from '../../lib/schema/write';
import type { Cipher } from './encryption';
import type { Row, RowType } from './row-type';

/** The stored value of a row: up to three lines, in this order. */
export interface StoredRow {
  /** The values of the Type's properties. An encrypted value is a string of ciphertext. */
  json: string;
  /** The same for removed properties, or empty. */
  hiddenJson: string;
  /** The time of the last write in epoch milliseconds, if the table has `ttlSeconds`. */
  writtenAt: number | undefined;
}

export function parseStoredRow(stored: string): StoredRow {
  if (!stored.includes('\n')) return { json: stored, hiddenJson: '', writtenAt: undefined };
  const [json = '', hiddenJson = '', writtenAt] = stored.split('\n');
  return { json, hiddenJson, writtenAt: writtenAt === undefined ? undefined : Number(writtenAt) };
}

export function formatStoredRow({ json, hiddenJson, writtenAt }: StoredRow): string {
  if (writtenAt !== undefined) return `${json}\n${hiddenJson}\n${writtenAt}`;
  return hiddenJson === '' ? json : `${json}\n${hiddenJson}`;
}

/** Returns one JSON object with the visible and the hidden values, still encrypted. */
export function mergeHiddenValues({ json, hiddenJson }: StoredRow): string {
  return hiddenJson === '' ? json : `${json.slice(0, -1)},${hiddenJson.slice(1)}`;
}

/** Converts between the stored and the plaintext JSON of one Type's rows, and applies its TTL. */
export class RowCodec {
  readonly #encryptedFields: { name: string; write: Writer }[];
  readonly #serializeEncryptedRow: (row: Row) => string;

  /** `cipher` is defined if and only if the Type has encrypted properties. */
  constructor(
    readonly type: RowType,
    private readonly cipher: Cipher | undefined,
  ) {
    const { fields, definition } = type;
    const isEncrypted = (index: number): boolean => definition.properties[index]?.isEncrypted === true;
    this.#encryptedFields = fields
      .filter((_, index) => isEncrypted(index))
      .map((field) => ({ name: field.name, write: createWriter(field.type) }));
    this.#serializeEncryptedRow = createRowWriter(
      fields.map((field, index) =>
        isEncrypted(index) ? { name: field.name, type: { kind: 'string' } } : field,
      ),
    );
  }

  /** Returns the plaintext JSON of a stored value, or undefined if there is none or it has expired. */
  decode(stored: string | undefined): string | undefined {
    if (stored === undefined) return undefined;
    if (!stored.includes('\n')) return this.decrypt(stored);
    const row = parseStoredRow(stored);
    return this.isExpired(row) ? undefined : this.decrypt(row.json);
  }

  isExpired({ writtenAt }: StoredRow): boolean {
    const { ttlSeconds } = this.type.definition;
    return writtenAt !== undefined && ttlSeconds !== undefined && writtenAt + ttlSeconds * 1000 <= Date.now();
  }

  /** `text` is the plaintext JSON of `row`. */
  encrypt(row: Row, text: string): string {
    if (!this.cipher) return text;
    const primaryKey = getOwn(row, this.type.definition.key);
    const encrypted = { ...row };
    for (const { name, write } of this.#encryptedFields) {
      const value = getOwn(row, name);
      if (value !== undefined) setOwn(encrypted, name, this.cipher.encrypt(write(value), primaryKey, name));
    }
    return this.#serializeEncryptedRow(encrypted);
  }

  decrypt(json: string): string {
    const { cipher, type } = this;
    if (!cipher) return json;
    const values = type.parseJson(json) as Fields;
    let text = json;
    for (const { name } of this.#encryptedFields) {
      const ciphertext = getOwn(values, name);
      if (ciphertext === undefined) continue;
      const plaintext = cipher.decrypt(ciphertext, getOwn(values, type.definition.key), name);
      // Every write draws a new IV, so the ciphertext occurs only once in the row.
      text = text.replace(JSON.stringify(ciphertext), () => plaintext);
    }
    return text;
  }
}
