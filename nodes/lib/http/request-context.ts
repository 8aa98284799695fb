import type { IncomingMessage, ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { GatewayError } from '../errors';
import { HTTP_STATUS_BY_CODE } from './error-status';
import { parseJson, type ParseOptions } from '../json/parse';
import { writeJson } from '../json/write';
import { formatBytes, MAX_BODY_BYTES, MEGABYTE } from '../limits';
import { getCharset, decodeText } from '../text';
import type { NodeMetrics } from '../monitoring/node-metrics';
import { readBody, streamBody } from './body';
import { EventStream } from './event-stream';
import { MAX_BUFFERED_BYTES, responseMonitor } from './response-monitor';

export const JSON_TYPE = 'application/json; charset=utf-8';
/** A response body up to this size is sent even when the buffer limit is reached. */
const SMALL_RESPONSE_BYTES = MEGABYTE / 4;

/** A request and its response, independent of the server that received it. */
export class RequestContext {
  /** Response headers. Use canonical capitalization, such as `Content-Type`, so that no name is sent twice. */
  readonly headers: Record<string, string | number> = { 'X-Content-Type-Options': 'nosniff' };
  /** Set by `startEventStream`. */
  eventStream: EventStream | undefined;
  /** Set for a route that writes. Its response reports a completed change, so it is never replaced by a 503. */
  isWrite = false;
  /** The metrics of the node that handles the request. */
  metrics: NodeMetrics | undefined;
  /** A handler sets this to the number of records that it stores. They are counted if the request succeeds. */
  storedCount: number | undefined;
  /** A handler sets this if the request is a SQL query. */
  isQuery = false;
  readonly #startTime = performance.now();
  #query: URLSearchParams | undefined;

  constructor(
    readonly req: IncomingMessage,
    readonly res: ServerResponse,
    /** The path and query string, relative to `basePath`. */
    readonly url: string,
    /** The URL prefix of this server's routes, without a trailing slash. */
    readonly basePath: string,
    readonly params: Record<string, string | undefined>,
  ) {}

  get query(): URLSearchParams {
    const start = this.url.indexOf('?');
    return (this.#query ??= new URLSearchParams(start === -1 ? '' : this.url.slice(start + 1)));
  }

  /** Returns a decoded path parameter. The wildcard's match is named `*`. */
  getParam(name: string): string {
    return this.params[name] ?? '';
  }

  /** `name` is in lower case. */
  getHeader(name: string): string | undefined {
    const value = this.req.headers[name];
    return Array.isArray(value) ? value.join(', ') : value;
  }

  readBytes(maxBytes = MAX_BODY_BYTES): Promise<Buffer> {
    return readBody(this.req, maxBytes);
  }

  readStream(maxBytes: number): AsyncGenerator<Buffer> {
    return streamBody(this.req, maxBytes);
  }

  async readText(): Promise<string> {
    return this.decodeBody(await this.readBytes());
  }

  /** The result can contain `ExactNumber` values: convert it before putting it in a message. */
  async readJson(options?: ParseOptions): Promise<unknown> {
    return parseJson(this.decodeBody(await this.readBytes()), options);
  }

  decodeBody(bytes: Buffer): string {
    return decodeText(bytes, getCharset(this.req.headers['content-type']));
  }

  /** Always sends `Content-Length` with exactly that capitalization, which Orion-LD requires. */
  send(status: number, body: string | Buffer = '', contentType = JSON_TYPE): void {
    // A user's middleware, such as a timeout, may have responded already.
    if (this.res.headersSent) return;
    const { headers, res } = this;
    // A pending string would be retained twice: on the heap, and encoded in the socket's buffer.
    const largeBody =
      body.length > SMALL_RESPONSE_BYTES ? (typeof body === 'string' ? Buffer.from(body) : body) : undefined;
    if (largeBody && !responseMonitor.reserveCapacity(largeBody) && !this.isWrite && status < 300) {
      for (const name of ['ETag', 'Content-Encoding', 'Content-Disposition']) delete headers[name];
      const maxBytes = formatBytes(MAX_BUFFERED_BYTES);
      throw new GatewayError(
        'unavailable',
        `The responses that clients have not read yet exceed the limit of ${maxBytes}; retry the request.`,
      );
    }
    if (body.length > 0) headers['Content-Type'] = contentType;
    if (status !== 204 && status !== 304) headers['Content-Length'] = Buffer.byteLength(largeBody ?? body);
    res.writeHead(status, headers).end(largeBody ?? body);
    if (res.writableLength > 0) responseMonitor.add(res, largeBody);
    this.#recordResponse(status);
  }

  sendJson(status: number, value: unknown): void {
    this.send(status, writeJson(value));
  }

  /**
   * Streams with backpressure. If `chunks` throws, the connection is destroyed, so that the truncation is
   * detectable.
   */
  async sendStream(
    status: number,
    chunks: Iterable<string | Buffer> | AsyncIterable<string | Buffer>,
    contentType = JSON_TYPE,
  ): Promise<void> {
    const { res } = this;
    res.writeHead(status, { ...this.headers, 'Content-Type': contentType });
    responseMonitor.add(res);
    try {
      await pipeline(chunks, res);
      this.#recordResponse(status);
    } catch (error) {
      const isClientClosed = (error as NodeJS.ErrnoException).code === 'ERR_STREAM_PREMATURE_CLOSE';
      if (!isClientClosed) throw error;
    }
  }

  /** Starts server-sent events. The handler should then await `closed`, so that a closing node ends them. */
  startEventStream(): EventStream {
    const streamHeaders = {
      'Content-Type': 'text/event-stream',
      'Cache-Control': 'no-store',
      'X-Accel-Buffering': 'no',
    };
    this.res.writeHead(200, { ...this.headers, ...streamHeaders });
    responseMonitor.add(this.res);
    this.eventStream = new EventStream(this.res);
    if (this.req.method === 'HEAD') this.eventStream.close();
    return this.eventStream;
  }

  sendError(error: GatewayError): void {
    const { code, message } = error;
    const status = HTTP_STATUS_BY_CODE[code];
    if (this.isWrite && this.req.method !== 'GET') this.metrics?.countFailed(error);
    if (this.res.writableEnded) return;
    if (this.res.headersSent) {
      this.res.destroy();
      return;
    }
    if (status === 429 || status === 503) this.headers['Retry-After'] ??= 1;
    this.sendJson(status, { error: { code, message } });
  }

  #recordResponse(status: number): void {
    const { metrics, storedCount } = this;
    if (!metrics) return;
    const durationMs = performance.now() - this.#startTime;
    metrics.latencies.request.observe(durationMs);
    if (this.isQuery) metrics.latencies.query.observe(durationMs);
    if (storedCount === undefined || status >= 300) return;
    metrics.latencies.commit.observe(durationMs);
    metrics.countAccepted(storedCount, true);
  }
}
