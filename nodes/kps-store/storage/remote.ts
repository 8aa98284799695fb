import { checkServerIdentity, type ConnectionOptions } from 'node:tls';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { Semaphore } from '../../lib/async/semaphore';
import type { Key } from './storage';

export interface Credentials {
  user?: string | undefined;
  password?: string | undefined;
  tls?: ConnectionOptions | undefined;
}

export const CONNECT_TIMEOUT_MS = 4000;

/** The drivers' messages for a missing user or password. They have no error code. */
const MISSING_CREDENTIALS =
  /client password must be|no PostgreSQL user name|requires authentication, but|Password must not be/;

export function toKeyBuffer(key: Key): Buffer {
  return Buffer.from(key, 'latin1');
}

/**
 * Checks the certificate against `tls.servername` or, without one, against the connected host or one of `hosts`. The
 * PostgreSQL driver ignores `servername`, and the Cassandra driver connects only to IP addresses.
 */
export function withHostnameCheck(tls: ConnectionOptions, hosts: string[] = []): ConnectionOptions {
  return {
    ...tls,
    // The Cassandra driver accepts any certificate by default.
    rejectUnauthorized: tls.rejectUnauthorized ?? true,
    checkServerIdentity(connectedHost, certificate) {
      const names = tls.servername ? [tls.servername] : [...hosts, connectedHost];
      const mismatches = names.map((name) => checkServerIdentity(name, certificate));
      return mismatches.includes(undefined) ? undefined : mismatches[0];
    },
  };
}

class ServerError extends GatewayError {}

/** `server` identifies the database and contains no secret. */
export function toServerError(server: string, error: unknown): GatewayError {
  if (error instanceof GatewayError) return error;
  return new ServerError('unavailable', `${server} is not available: ${formatCause(error)}`, {
    cause: error,
  });
}

export function createUnknownOutcomeError(server: string, error: unknown): GatewayError {
  const message = `${server} did not confirm the write, so all of it or none may be stored: ${formatCause(error)}`;
  return new GatewayError('unavailable', message, { cause: error });
}

/** An aggregate error of several addresses has an empty message or one with a stack trace, so use its first cause. */
function formatCause(error: unknown): string {
  const { errors, innerErrors } = error as { errors?: unknown[]; innerErrors?: object };
  const [first] = Object.values(errors ?? innerErrors ?? []);
  const message = getErrorMessage(first ?? error);
  return MISSING_CREDENTIALS.test(message)
    ? 'it requires a user and password; set them in the kps-database.'
    : message;
}

/** Limits concurrent requests and queues the rest, which both drivers would reject. */
export class RequestQueue {
  readonly #semaphore: Semaphore;
  #responseCount = 0;

  constructor(concurrency: number) {
    this.#semaphore = new Semaphore(concurrency);
  }

  run<T>(request: () => Promise<T>): Promise<T> {
    return this.#semaphore.run(async () => {
      const responseCount = this.#responseCount;
      try {
        const result = await request();
        this.#responseCount++;
        return result;
      } catch (error) {
        // Each queued request would otherwise wait for its own timeout on the same failed server.
        if (error instanceof ServerError && this.#responseCount === responseCount)
          this.#semaphore.rejectPending(error);
        throw error;
      }
    });
  }
}
