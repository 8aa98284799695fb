import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Semaphore } from '../../lib/async/semaphore';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { writeFileAtomically } from '../../lib/fs/atomic-write';
import { ignoreMissingFile } from '../../lib/fs/errno';
import { createValidator } from '../../lib/json/validate';

const CIPHER = 'aes-256-gcm';

/** All strings are Base64. */
interface StoredRefreshTokenV1 {
  version: 1;
  iv: string;
  ciphertext: string;
  tag: string;
}

const validateStoredToken = createValidator<StoredRefreshTokenV1>({
  type: 'object',
  required: ['version', 'iv', 'ciphertext', 'tag'],
  properties: {
    version: { enum: [1] },
    iv: { type: 'string' },
    ciphertext: { type: 'string' },
    tag: { type: 'string' },
  },
});

/** Identifies a series of rotated refresh tokens by the one that the user entered. */
export interface Grant {
  issuerOrigin: string;
  clientId: string;
  initialToken: string;
}

/** By file path, so that nodes and previews with the same grant share its state. */
const grantStates = new Map<string, { mutex: Semaphore; unsavedToken?: string | undefined }>();

/**
 * Stores the latest refresh token of each grant. Node-RED writes credentials to disk only on a deploy, so they
 * cannot hold it. The file's name and key are derived from the initial token, which is in those credentials.
 */
export class RefreshTokenStore {
  constructor(private readonly directory: string) {}

  /**
   * Calls `refresh` with the grant's latest token, and stores the `refreshToken` in its result before resolving.
   * Calls for one grant are serialized, because an issuer may revoke a grant whose token is used twice.
   */
  rotate<T extends { refreshToken: string | undefined }>(
    grant: Grant,
    refresh: (token: string) => Promise<T>,
  ): Promise<T> {
    const material = Buffer.from(
      hkdfSync(
        'sha256',
        grant.initialToken,
        `${grant.issuerOrigin} ${grant.clientId}`,
        'datagate refresh token',
        48,
      ),
    );
    const key = material.subarray(0, 32);
    const path = join(this.directory, `${material.toString('hex', 32)}.json`);
    const state = grantStates.getOrInsertComputed(path, () => ({ mutex: new Semaphore(1) }));
    return state.mutex.run(async () => {
      const token = state.unsavedToken ?? (await readToken(path, key)) ?? grant.initialToken;
      const result = await refresh(token);
      if (result.refreshToken && result.refreshToken !== token) state.unsavedToken = result.refreshToken;
      if (state.unsavedToken !== undefined) await writeToken(path, key, state.unsavedToken);
      state.unsavedToken = undefined;
      return result;
    });
  }
}

async function readToken(path: string, key: Buffer): Promise<string | undefined> {
  try {
    const text = await readFile(path, 'utf8').catch(ignoreMissingFile);
    if (text === undefined) return undefined;
    const { iv, ciphertext, tag } = validateStoredToken(JSON.parse(text), (reason) => new Error(reason));
    const decipher = createDecipheriv(CIPHER, key, Buffer.from(iv, 'base64')).setAuthTag(
      Buffer.from(tag, 'base64'),
    );
    return decipher.update(ciphertext, 'base64', 'utf8') + decipher.final('utf8');
  } catch (error) {
    throw new GatewayError(
      'storage_corrupt',
      `the rotated refresh token in ${path} cannot be read (${getErrorMessage(error)}); enter a new refreshToken`,
    );
  }
}

async function writeToken(path: string, key: Buffer, token: string): Promise<void> {
  const iv = randomBytes(12);
  const cipher = createCipheriv(CIPHER, key, iv);
  const ciphertext = Buffer.concat([cipher.update(token), cipher.final()]).toString('base64');
  const stored: StoredRefreshTokenV1 = {
    version: 1,
    iv: iv.toString('base64'),
    ciphertext,
    tag: cipher.getAuthTag().toString('base64'),
  };
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFileAtomically(path, JSON.stringify(stored));
  } catch (error) {
    throw new GatewayError(
      'storage_unwritable',
      `the rotated refresh token cannot be saved, so a restart would lose it: ${getErrorMessage(error)}`,
    );
  }
}
