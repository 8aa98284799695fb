import type { Socket } from 'node:net';
import { type SecureContext, TLSSocket } from 'node:tls';
import { Condition } from '../../lib/async/condition';
import { waitWithTimeout } from '../../lib/async/timeout';
import { encodeDiagnostic } from './backend-messages';
import { PostgresError } from './errors';

const FLUSH_THRESHOLD_BYTES = 65_536;
/** How long a closing connection may take to deliver its last message. */
const CLOSE_TIMEOUT_MS = 1000;

export class ConnectionClosedError extends Error {}

/** A client's socket, with message framing, buffered writes and backpressure in both directions. */
export class Connection {
  readonly #closeController = new AbortController();
  readonly #socketChanged = new Condition();
  #socket: Socket;
  #pendingMessages: Buffer[] = [];
  #pendingBytes = 0;

  constructor(
    socket: Socket,
    private readonly writeTimeoutMs: number,
  ) {
    this.#socket = this.#attach(socket);
  }

  get closeSignal(): AbortSignal {
    return this.#closeController.signal;
  }

  get isEncrypted(): boolean {
    return this.#socket instanceof TLSSocket;
  }

  /** Reads a length and the body that follows it. A length over `maxBytes` is rejected before any body is buffered. */
  async readFrame(maxBytes: number): Promise<Buffer> {
    const length = (await this.#readBytes(4)).readUInt32BE() - 4;
    if (length < 0) throw new PostgresError('protocolViolation', 'A message length must be at least 4.');
    if (length > maxBytes)
      throw new PostgresError(
        'protocolViolation',
        `A message of ${length} bytes exceeds the limit of ${maxBytes}.`,
      );
    return length === 0 ? Buffer.alloc(0) : this.#readBytes(length);
  }

  async readMessage(maxBytes: number): Promise<{ tag: string; body: Buffer }> {
    const tag = (await this.#readBytes(1)).toString('latin1');
    return { tag, body: await this.readFrame(maxBytes) };
  }

  /** Queues messages until the next flush. */
  send(...messages: Buffer[]): void {
    this.#pendingMessages.push(...messages);
    for (const { length } of messages) this.#pendingBytes += length;
  }

  async flushIfFull(): Promise<void> {
    if (this.#pendingBytes >= FLUSH_THRESHOLD_BYTES) await this.flush();
  }

  /** Resolves once the socket can take more. A client that reads nothing for `writeTimeoutMs` is disconnected. */
  async flush(): Promise<void> {
    this.#writePending();
    if (!this.#socket.writableNeedDrain) return;
    const waitForDrain = async (): Promise<void> => {
      while (this.#socket.writableNeedDrain) await this.#socketChanged.wait();
    };
    if (!(await waitWithTimeout(waitForDrain(), this.writeTimeoutMs))) this.#socket.destroy();
    if (this.#socket.destroyed) throw new ConnectionClosedError();
  }

  /** Accepts an SSLRequest. */
  startTls(secureContext: SecureContext): void {
    // Bytes sent before the handshake would otherwise be processed as if they had been encrypted.
    if (this.#socket.readableLength > 0)
      throw new PostgresError('protocolViolation', 'Unencrypted data followed the SSLRequest.');
    this.#socket.removeAllListeners('readable').write('S');
    this.#socket = this.#attach(new TLSSocket(this.#socket, { isServer: true, secureContext }));
  }

  close(error?: PostgresError): void {
    if (this.closeSignal.aborted) return;
    if (error) this.send(encodeDiagnostic('FATAL', error.condition, error.message));
    this.#writePending();
    this.#markClosed();
    // Unread input is discarded, since closing with it would reset the connection and lose the error.
    this.#socket.removeAllListeners('readable').end().resume();
    setTimeout(() => this.#socket.destroy(), CLOSE_TIMEOUT_MS).unref();
  }

  #attach(socket: Socket): Socket {
    const notifyChange = (): void => this.#socketChanged.notifyAll();
    return socket
      .on('readable', notifyChange)
      .on('drain', notifyChange)
      .on('error', () => socket.destroy())
      .on('close', () => this.#markClosed());
  }

  #markClosed(): void {
    this.#closeController.abort(new ConnectionClosedError());
    this.#socketChanged.notifyAll();
  }

  #writePending(): void {
    this.closeSignal.throwIfAborted();
    if (this.#pendingBytes > 0) this.#socket.write(Buffer.concat(this.#pendingMessages));
    this.#pendingMessages = [];
    this.#pendingBytes = 0;
  }

  async #readBytes(length: number): Promise<Buffer> {
    for (;;) {
      this.closeSignal.throwIfAborted();
      const bytes = this.#socket.read(length) as Buffer | null;
      if (bytes?.length === length) return bytes;
      // A stream returns fewer bytes only at its end.
      if (bytes) throw new ConnectionClosedError();
      await this.#socketChanged.wait();
    }
  }
}
