import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { HEAP_BYTES, MEGABYTE } from '../limits';

/** The limit on response bytes that all clients together have not read yet. */
export const MAX_BUFFERED_BYTES = Math.min(256 * MEGABYTE, HEAP_BYTES / 4);
/** A client that reads nothing of a buffered response for this long is disconnected. */
const STALL_TIMEOUT_MS = 60_000;
/** The stall timeout while the buffered responses exceed `MAX_BUFFERED_BYTES`. */
const OVERLOAD_STALL_TIMEOUT_MS = 2000;
const SWEEP_INTERVAL_MS = 1000;

interface MonitoredResponse {
  /** The complete body, if it is a Buffer. A cached body that several responses share is counted once. */
  body: Buffer | undefined;
  sentByteCount: number;
  lastProgressTime: number;
}

/** Disconnects clients that stop reading, and bounds the memory that unread responses retain. */
export class ResponseMonitor {
  readonly #responses = new Map<ServerResponse, MonitoredResponse>();
  #sweepTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly maxBufferedBytes = MAX_BUFFERED_BYTES,
    private readonly stallTimeoutMs = STALL_TIMEOUT_MS,
  ) {}

  /** Monitors `res` until it closes. */
  add(res: ServerResponse, body?: Buffer): void {
    const sentByteCount = getSentByteCount(res.req.socket);
    this.#responses.set(res, { body, sentByteCount, lastProgressTime: performance.now() });
    res.once('close', () => this.#remove(res));
    this.#sweepTimer ??= setInterval(() => this.#sweep(), SWEEP_INTERVAL_MS).unref();
  }

  /** Whether `body` can be buffered, after disconnecting stalled clients if necessary. A single body always can. */
  reserveCapacity(body: Buffer): boolean {
    const hasCapacity = (): boolean => {
      const bufferedBytes = this.#getBufferedBytes(body);
      return bufferedBytes === 0 || bufferedBytes + body.length <= this.maxBufferedBytes;
    };
    if (hasCapacity()) return true;
    this.#disconnectStalled(OVERLOAD_STALL_TIMEOUT_MS);
    return hasCapacity();
  }

  #sweep(): void {
    const isOverloaded = this.#getBufferedBytes() > this.maxBufferedBytes;
    this.#disconnectStalled(isOverloaded ? OVERLOAD_STALL_TIMEOUT_MS : this.stallTimeoutMs);
  }

  #getBufferedBytes(excludedBody?: Buffer): number {
    const countedBodies = new Set([excludedBody]);
    let byteCount = 0;
    for (const [res, { body }] of this.#responses) {
      if (!body) byteCount += res.writableLength;
      else if (!countedBodies.has(body)) byteCount += body.length;
      countedBodies.add(body);
    }
    return byteCount;
  }

  #disconnectStalled(timeoutMs: number): void {
    const now = performance.now();
    for (const [res, state] of this.#responses) {
      const { socket } = res.req;
      const sentByteCount = getSentByteCount(socket);
      // With an empty buffer the response is waiting for its source, not for the client.
      if (res.writableLength === 0 || sentByteCount !== state.sentByteCount) state.lastProgressTime = now;
      state.sentByteCount = sentByteCount;
      if (now - state.lastProgressTime >= timeoutMs) socket.destroy();
      // A pipelined response that is still queued emits no `close` event.
      if (socket.destroyed) this.#remove(res);
    }
  }

  #remove(res: ServerResponse): void {
    this.#responses.delete(res);
    if (this.#responses.size > 0) return;
    clearInterval(this.#sweepTimer);
    this.#sweepTimer = undefined;
  }
}

/**
 * The bytes that the operating system has accepted. Only the handle shows progress within one large write;
 * `net.Socket` reads `writeQueueSize` for its own timeout.
 */
function getSentByteCount(socket: Socket): number {
  const { _handle: handle } = socket as { _handle?: { bytesWritten: number; writeQueueSize: number } | null };
  return handle ? handle.bytesWritten - handle.writeQueueSize : 0;
}

/** Memory belongs to the process, so all servers share one monitor. */
export const responseMonitor = new ResponseMonitor();
