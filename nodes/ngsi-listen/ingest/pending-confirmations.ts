import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { GatewayError } from '../../lib/errors';
import { formatBytes, MEGABYTE } from '../../lib/limits';

const MAX_PENDING_COUNT = 10_000;
const MAX_PENDING_BYTES = 64 * MEGABYTE;

/** An unparsed notification. The parsed form can be twenty times larger. */
export interface RawNotification {
  text: string;
  headers: IncomingHttpHeaders;
  timestamp: number;
}

interface PendingEntry {
  notification: RawNotification;
  bytes: number;
  timer: NodeJS.Timeout;
}

/** Notifications that wait for their sender to confirm them. */
export class PendingConfirmations {
  readonly #entries = new Map<string, PendingEntry>();
  #totalBytes = 0;
  onExpired: (() => void) | undefined;

  add(notification: RawNotification, bytes: number, timeoutSeconds: number): string {
    if (this.#entries.size >= MAX_PENDING_COUNT || this.#totalBytes + bytes > MAX_PENDING_BYTES) {
      const limit = `${MAX_PENDING_COUNT} notifications or ${formatBytes(MAX_PENDING_BYTES)}`;
      throw new GatewayError('too_many_pending_confirmations', `At most ${limit} may wait to be confirmed.`);
    }
    const id = randomUUID();
    const timer = setTimeout(() => {
      this.remove(id);
      this.onExpired?.();
    }, timeoutSeconds * 1000).unref();
    this.#entries.set(id, { notification, bytes, timer });
    this.#totalBytes += bytes;
    return id;
  }

  remove(id: string): RawNotification {
    const entry = this.#entries.get(id);
    if (!entry)
      throw new GatewayError(
        'not_found',
        `Hold "${id}" was not found: it was already confirmed or has expired.`,
      );
    clearTimeout(entry.timer);
    this.#entries.delete(id);
    this.#totalBytes -= entry.bytes;
    return entry.notification;
  }
}
