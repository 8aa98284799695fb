import type { ServerResponse } from 'node:http';
import { MEGABYTE } from '../limits';

/** A client is disconnected when its unread bytes exceed the largest event by this much. */
const MAX_LAG_BYTES = 4 * MEGABYTE;
/** Prevents proxies from closing an idle stream. */
const HEARTBEAT_INTERVAL_MS = 15_000;

/** Server-sent events to one client. */
export class EventStream {
  /** Resolves when the connection closes, for any reason. */
  readonly closed: Promise<void>;
  #maxEventBytes = 0;

  constructor(private readonly res: ServerResponse) {
    const heartbeat = setInterval(() => this.#write(':\n\n'), HEARTBEAT_INTERVAL_MS);
    const responseClosed = res.closed
      ? Promise.resolve()
      : new Promise<void>((resolve) => res.once('close', resolve));
    this.closed = responseClosed.then(() => clearInterval(heartbeat));
    res.flushHeaders();
  }

  /** `json` must not contain a line break. */
  send(event: string, json: string): void {
    this.#write(`event: ${event}\ndata: ${json}\n\n`);
  }

  /** Resolves when the write buffer has drained or the connection has closed. */
  waitForDrain(): Promise<void> {
    const { res } = this;
    if (!res.writableNeedDrain) return Promise.resolve();
    return new Promise((resolve) => {
      const onDrain = (): void => {
        res.off('drain', onDrain).off('close', onDrain);
        resolve();
      };
      res.on('drain', onDrain).on('close', onDrain);
    });
  }

  close(): void {
    // `end` would never finish if the client has stopped reading.
    if (this.res.writableLength > 0) this.res.destroy();
    else this.res.end();
  }

  #write(text: string): void {
    const { res } = this;
    if (res.destroyed || res.writableEnded) return;
    this.#maxEventBytes = Math.max(this.#maxEventBytes, Buffer.byteLength(text));
    if (res.writableLength > this.#maxEventBytes + MAX_LAG_BYTES) res.destroy();
    else res.write(text);
  }
}
