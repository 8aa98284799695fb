// The server side of SCRAM-SHA-256 (RFC 5802 and RFC 7677), without channel binding.
import { createHmac, hash, pbkdf2Sync, randomBytes, timingSafeEqual } from 'node:crypto';
import { PostgresError } from './errors';

export const SCRAM_MECHANISM = 'SCRAM-SHA-256';
const ITERATION_COUNT = 4096;
const CLIENT_FIRST_MESSAGE = /^([ny],,)(n=[^,]*,r=([^,]+)(?:,.*)?)$/s;
const CLIENT_FINAL_MESSAGE = /^(c=([^,]+),r=([^,]+)(?:,.*)?),p=([A-Za-z0-9+/]{43}=)$/s;

export interface ScramExchange {
  serverFirstMessage: string;
  /** Returns the server's final message, or undefined if the password is wrong. */
  verifyProof(clientFinalMessage: string): string | undefined;
}

function computeHmac(key: Buffer, text: string): Buffer {
  return createHmac('sha256', key).update(text).digest();
}

function matchMessage(pattern: RegExp, message: string): string[] {
  const match = pattern.exec(message);
  if (!match) throw new PostgresError('protocolViolation', `The ${SCRAM_MECHANISM} message is malformed.`);
  return match.slice(1);
}

export class ScramVerifier {
  readonly #salt = randomBytes(16);
  readonly #storedKey: Buffer;
  readonly #serverKey: Buffer;

  constructor(password: string) {
    // Clients apply SASLprep, whose effect on a password of printable characters is this normalization.
    const saltedPassword = pbkdf2Sync(password.normalize('NFKC'), this.#salt, ITERATION_COUNT, 32, 'sha256');
    this.#storedKey = hash('sha256', computeHmac(saltedPassword, 'Client Key'), 'buffer');
    this.#serverKey = computeHmac(saltedPassword, 'Server Key');
  }

  startExchange(clientFirstMessage: string): ScramExchange {
    const [gs2Header = '', clientFirstBare, clientNonce] = matchMessage(
      CLIENT_FIRST_MESSAGE,
      clientFirstMessage,
    );
    const nonce = clientNonce + randomBytes(18).toString('base64');
    const serverFirstMessage = `r=${nonce},s=${this.#salt.toString('base64')},i=${ITERATION_COUNT}`;
    const verifyProof = (clientFinalMessage: string): string | undefined => {
      const [withoutProof, binding, finalNonce, proof = ''] = matchMessage(
        CLIENT_FINAL_MESSAGE,
        clientFinalMessage,
      );
      if (binding !== btoa(gs2Header) || finalNonce !== nonce) return undefined;
      const authMessage = [clientFirstBare, serverFirstMessage, withoutProof].join();
      const signature = computeHmac(this.#storedKey, authMessage);
      const clientKey = Buffer.from(proof, 'base64').map((byte, index) => byte ^ signature[index]!);
      if (!timingSafeEqual(hash('sha256', clientKey, 'buffer'), this.#storedKey)) return undefined;
      return `v=${computeHmac(this.#serverKey, authMessage).toString('base64')}`;
    };
    return { serverFirstMessage, verifyProof };
  }
}
