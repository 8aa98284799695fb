import { LRUCache } from 'lru-cache';
import { AUTHENTICATION_OK, encodeSaslStep } from './backend-messages';
import type { Connection } from './connection';
import { PostgresError } from './errors';
import { FieldReader } from './frontend-messages';
import { SCRAM_MECHANISM, ScramVerifier } from './scram';

/** The limit on every message of a client that has not authenticated. */
export const MAX_STARTUP_MESSAGE_BYTES = 10_000;
const MAX_FAILED_LOGINS = 10;
const FAILED_LOGIN_WINDOW_MS = 60_000;

/** Checks a client's password, and limits the failed logins from each address. */
export class Authenticator {
  readonly #verifier: ScramVerifier;
  readonly #failureCounts = new LRUCache<string, number>({
    max: 10_000,
    ttl: FAILED_LOGIN_WINDOW_MS,
    noUpdateTTL: true,
  });

  constructor(password: string) {
    this.#verifier = new ScramVerifier(password);
  }

  async authenticate(connection: Connection, address: string): Promise<void> {
    const initialResponse = new FieldReader(
      await exchangeMessage(connection, 'mechanisms', `${SCRAM_MECHANISM}\0\0`),
    );
    if (initialResponse.readString() !== SCRAM_MECHANISM)
      throw new PostgresError('protocolViolation', `The SASL mechanism must be ${SCRAM_MECHANISM}.`);
    const exchange = this.#verifier.startExchange(String(initialResponse.readValue()));
    const clientFinalMessage = await exchangeMessage(connection, 'challenge', exchange.serverFirstMessage);

    // Checked with no await before the count is updated, so that parallel attempts cannot pass the limit.
    const failureCount = this.#failureCounts.get(address) ?? 0;
    if (failureCount >= MAX_FAILED_LOGINS)
      throw new PostgresError(
        'invalidAuthorization',
        `${MAX_FAILED_LOGINS} logins from ${address} failed; try again in a minute.`,
      );
    const serverFinalMessage = exchange.verifyProof(clientFinalMessage.toString());
    if (serverFinalMessage === undefined) {
      this.#failureCounts.set(address, failureCount + 1);
      throw new PostgresError(
        'invalidPassword',
        'Password authentication failed; use the postgresPassword of the stream-catalog.',
      );
    }
    connection.send(encodeSaslStep('final', serverFinalMessage), AUTHENTICATION_OK);
  }
}

async function exchangeMessage(
  connection: Connection,
  step: 'mechanisms' | 'challenge',
  data: string,
): Promise<Buffer> {
  connection.send(encodeSaslStep(step, data));
  await connection.flush();
  const { tag, body } = await connection.readMessage(MAX_STARTUP_MESSAGE_BYTES);
  if (tag !== 'p') throw new PostgresError('protocolViolation', 'Expected a SASL response.');
  return body;
}
