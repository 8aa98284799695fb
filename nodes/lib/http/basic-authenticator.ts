import { hash, timingSafeEqual } from 'node:crypto';
import { Semaphore } from '../async/semaphore';
import { GatewayError } from '../errors';
import { lazy } from '../lazy';

const loadBcrypt = lazy(() => require('bcryptjs') as typeof import('bcryptjs'));

/** Verifying a password blocks the event loop for about 13 ms. */
const MAX_CHECKS_PER_SECOND = 5;
const MD5_LENGTH = 32;

export function hashSecret(secret: string): Buffer {
  return hash('sha256', secret, 'buffer');
}

/** Checks Basic credentials against `httpNodeAuth`, where Node-RED's launcher has not done so. */
export class BasicAuthenticator {
  #acceptedHash: Buffer | undefined;
  readonly #mutex = new Semaphore();
  #currentSecond = 0;
  #checkCount = 0;

  constructor(private readonly account: { user: string; pass: string }) {}

  async authenticate(authorization: string | undefined): Promise<boolean> {
    const password = this.#extractPassword(authorization);
    if (password === undefined) return false;
    if (this.#isAccepted(password)) return true;
    // Serialized, so that a burst of valid requests is verified once.
    return this.#mutex.run(() => this.#isAccepted(password) || this.#verifyPassword(password));
  }

  /** Whether `authenticate` has already accepted these credentials. */
  isCached(authorization: string | undefined): boolean {
    const password = this.#extractPassword(authorization);
    return password !== undefined && this.#isAccepted(password);
  }

  #extractPassword(authorization: string | undefined): string | undefined {
    const encoded = /^Basic +(\S+)$/i.exec(authorization ?? '')?.[1];
    const credentials = Buffer.from(encoded ?? '', 'base64').toString();
    return credentials.startsWith(`${this.account.user}:`)
      ? credentials.slice(this.account.user.length + 1)
      : undefined;
  }

  #isAccepted(password: string): boolean {
    return this.#acceptedHash !== undefined && timingSafeEqual(this.#acceptedHash, hashSecret(password));
  }

  async #verifyPassword(password: string): Promise<boolean> {
    const second = Math.floor(performance.now() / 1000);
    this.#checkCount = second === this.#currentSecond ? this.#checkCount + 1 : 1;
    this.#currentSecond = second;
    if (this.#checkCount > MAX_CHECKS_PER_SECOND) {
      throw new GatewayError(
        'too_many_logins',
        `More than ${MAX_CHECKS_PER_SECOND} unverified passwords per second; retry in 1 s.`,
      );
    }
    const { pass } = this.account;
    const isValid =
      pass.length === MD5_LENGTH
        ? hash('md5', password) === pass
        : await loadBcrypt().compare(password, pass);
    if (isValid) this.#acceptedHash = hashSecret(password);
    return isValid;
  }
}
