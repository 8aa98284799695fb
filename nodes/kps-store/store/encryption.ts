import { createCipheriv, createDecipheriv, randomBytes, scrypt } from 'node:crypto';
import { promisify } from 'node:util';
import { GatewayError } from '../../lib/errors';

// The algorithm, the key derivation and these sizes are part of the stored format.
const ALGORITHM = 'aes-256-gcm';
const KEY_BYTES = 32;
const SALT_BYTES = 16;
const CHECK_BYTES = 12;
const IV_BYTES = 12;
const TAG_BYTES = 16;

/** `<salt>.<check>` in Base64URL. It identifies a derived key, so that a wrong passphrase is detected, and is not secret. */
export type KeyId = string;

/** Encrypts values under one derived key. A ciphertext is bound to its object's primary key and its property's name. */
export class Cipher {
  readonly #key: Buffer;

  constructor(
    key: Buffer,
    readonly keyId: KeyId,
    /** False if the key is derived from `previousEncryptionKey`. */
    readonly isCurrent: boolean,
  ) {
    this.#key = key;
  }

  /** Returns the Base64 of the IV, the ciphertext and the authentication tag. */
  encrypt(json: string, primaryKey: unknown, propertyName: string): string {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(ALGORITHM, this.#key, iv).setAAD(
      createAssociatedData(primaryKey, propertyName),
    );
    return Buffer.concat([iv, cipher.update(json), cipher.final(), cipher.getAuthTag()]).toString('base64');
  }

  decrypt(ciphertext: unknown, primaryKey: unknown, propertyName: string): string {
    try {
      const bytes = Buffer.from(ciphertext as string, 'base64');
      const decipher = createDecipheriv(ALGORITHM, this.#key, bytes.subarray(0, IV_BYTES), {
        authTagLength: TAG_BYTES,
      })
        .setAAD(createAssociatedData(primaryKey, propertyName))
        .setAuthTag(bytes.subarray(-TAG_BYTES));
      return Buffer.concat([
        decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)),
        decipher.final(),
      ]).toString();
    } catch {
      throw new GatewayError(
        'decryption_failed',
        `The encrypted value of "${propertyName}" in the object with key ${String(primaryKey)} was altered, or belongs to another object.`,
      );
    }
  }
}

export interface EncryptionCredentials {
  encryptionKey?: string | undefined;
  previousEncryptionKey?: string | undefined;
}

/** Derives ciphers from a table's credentials. */
export class Keyring {
  readonly #credentials: EncryptionCredentials;
  readonly #ciphers = new Map<KeyId, Promise<Cipher | undefined>>();

  constructor({ encryptionKey, previousEncryptionKey }: EncryptionCredentials) {
    this.#credentials = { encryptionKey, previousEncryptionKey };
  }

  /** Returns undefined if neither credential matches `keyId`. */
  findCipher(keyId: KeyId): Promise<Cipher | undefined> {
    return this.#ciphers.getOrInsertComputed(keyId, async () => {
      const { encryptionKey, previousEncryptionKey } = this.#credentials;
      const salt = Buffer.from(keyId.split('.')[0] ?? '', 'base64url');
      for (const passphrase of [encryptionKey, previousEncryptionKey]) {
        const cipher = passphrase && (await deriveCipher(passphrase, salt, passphrase === encryptionKey));
        if (cipher && cipher.keyId === keyId) return cipher;
      }
      return undefined;
    });
  }

  async getCipher(keyId: KeyId): Promise<Cipher> {
    const cipher = await this.findCipher(keyId);
    if (cipher) return cipher;
    throw this.#createKeyError();
  }

  /** Returns the cipher for new values: that of `keyId` if it is from `encryptionKey`, else one with a new salt. */
  async getCurrentCipher(keyId: KeyId | undefined): Promise<Cipher> {
    const { encryptionKey } = this.#credentials;
    if (!encryptionKey) throw this.#createKeyError();
    const existing = keyId && (await this.findCipher(keyId));
    if (existing && existing.isCurrent) return existing;
    const cipher = await deriveCipher(encryptionKey, randomBytes(SALT_BYTES), true);
    this.#ciphers.set(cipher.keyId, Promise.resolve(cipher));
    return cipher;
  }

  #createKeyError(): GatewayError {
    const cause = this.#credentials.encryptionKey
      ? 'is not the key that the values were encrypted with. To change the key, set "previousEncryptionKey" to the old one'
      : 'is missing, and encrypted properties need it';
    return new GatewayError(
      'invalid_encryption_key',
      `The credential "encryptionKey" ${cause}. No object was changed.`,
    );
  }
}

async function deriveCipher(passphrase: string, salt: Buffer, isCurrent: boolean): Promise<Cipher> {
  const bytes = (await promisify(scrypt)(passphrase.normalize(), salt, KEY_BYTES + CHECK_BYTES)) as Buffer;
  const keyId = `${salt.toString('base64url')}.${bytes.toString('base64url', KEY_BYTES)}`;
  return new Cipher(bytes.subarray(0, KEY_BYTES), keyId, isCurrent);
}

function createAssociatedData(primaryKey: unknown, propertyName: string): Buffer {
  return Buffer.from(JSON.stringify([String(primaryKey), propertyName]));
}
