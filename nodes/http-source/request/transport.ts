import type { ConnectionOptions } from 'node:tls';
import { createInflateRaw } from 'node:zlib';
import attempt from 'lodash/attempt';
import type { Dispatcher } from 'undici';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { createDecompressor } from '../../lib/http/body';
import { loadUndici } from '../../lib/http/undici';
import { type Fields, isRecord } from '../../lib/json/objects';
import { formatBytes } from '../../lib/limits';
import type { Request } from './request-builder';
import { selectProxy, type ProxySettings } from './proxy';

const MAX_CONTENT_CODINGS = 5;

export interface NetworkOptions {
  tls: ConnectionOptions | undefined;
  proxy: ProxySettings;
}

export interface HttpResponse {
  url: URL;
  status: number;
  /** `name` is in lower case. */
  getHeader: (name: string) => string | undefined;
  bytes: Buffer;
  /** True if the server may have processed an earlier attempt of this request. */
  wasResent?: boolean;
}

/** Returns an empty object for any other body. A parser's error message would quote the body, which may be secret. */
export function parseJsonObject(bytes: Buffer): Fields {
  const value = attempt((): unknown => JSON.parse(bytes.toString()));
  return isRecord(value) ? value : {};
}

/** Sends single requests over the node's own connections, with a timeout and a limit on the response size. */
export class Transport {
  readonly #dispatchers = new Map<string, Dispatcher>();

  constructor(
    private readonly network: NetworkOptions,
    private readonly timeoutSeconds: number,
    private readonly maxBytes: number,
  ) {}

  async send(
    { url, method, headers, body, trustedOrigin }: Request,
    signal: AbortSignal,
  ): Promise<HttpResponse> {
    signal.throwIfAborted();
    const dispatcher = this.#getDispatcher(url, url.origin === trustedOrigin);
    const controller = new AbortController();
    const abort = (): void => controller.abort(signal.reason);
    const onTimeout = (): void =>
      controller.abort(new Error(`no complete response within timeoutSeconds (${this.timeoutSeconds} s)`));
    const timer = setTimeout(onTimeout, this.timeoutSeconds * 1000);
    signal.addEventListener('abort', abort);
    try {
      const path = url.pathname + url.search;
      const pendingResponse = dispatcher.request({
        origin: url.origin,
        path,
        method,
        headers,
        body,
        signal: controller.signal,
        headersTimeout: 0,
        bodyTimeout: 0,
      });
      // undici ignores an abort until it has connected.
      const response = await new Promise<Dispatcher.ResponseData>((resolve, reject) => {
        controller.signal.addEventListener('abort', () => reject(controller.signal.reason));
        pendingResponse.then(resolve, reject);
      });
      const getHeader = (name: string): string | undefined =>
        [response.headers[name] ?? []].flat().join(', ') || undefined;
      if (Number(getHeader('content-length')) > this.maxBytes) {
        response.body.on('error', () => {}).destroy();
        throw this.#createSizeError();
      }
      const encoded = await this.#readChunks(response.body);
      const bytes = await this.#decodeBody(encoded, getHeader('content-encoding')).catch((error: unknown) => {
        // Error pages from proxies are often mislabelled, and only their status decides on a retry.
        if (response.statusCode >= 300) return encoded;
        throw error;
      });
      return { url, status: response.statusCode, getHeader, bytes };
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
    }
  }

  close(): void {
    for (const dispatcher of this.#dispatchers.values()) dispatcher.destroy().catch(() => {});
    this.#dispatchers.clear();
  }

  #getDispatcher(url: URL, isTrustedOrigin: boolean): Dispatcher {
    const proxy = selectProxy(url, this.network.proxy);
    const key = `${isTrustedOrigin} ${proxy?.href}`;
    let dispatcher = this.#dispatchers.get(key);
    if (!dispatcher) {
      const { tls = {} } = this.network;
      // Other origins are verified against the same CAs, but do not get the client certificate.
      const { key: _key, cert: _cert, pfx: _pfx, servername: _name, ...trustOptions } = tls;
      // HTTP/2, undici's default, rejects the connection-specific headers that the `headers` option allows.
      const connectOptions = {
        ...(isTrustedOrigin ? tls : trustOptions),
        allowH2: false,
        timeout: this.timeoutSeconds * 1000,
      } as object;
      const { Agent, ProxyAgent } = loadUndici();
      const proxyCredentials =
        proxy &&
        (proxy.username || proxy.password) &&
        decodeURIComponent(`${proxy.username}:${proxy.password}`);
      const token = proxyCredentials
        ? { token: `Basic ${Buffer.from(proxyCredentials).toString('base64')}` }
        : {};
      dispatcher = proxy
        ? new ProxyAgent({ uri: proxy.href, requestTls: connectOptions, ...token })
        : new Agent({ connect: connectOptions });
      this.#dispatchers.set(key, dispatcher);
    }
    return dispatcher;
  }

  async #readChunks(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
    const parts: Buffer[] = [];
    let size = 0;
    for await (const chunk of chunks) {
      if ((size += chunk.length) > this.maxBytes) throw this.#createSizeError();
      parts.push(chunk);
    }
    return (parts.length === 1 && parts[0]) || Buffer.concat(parts, size);
  }

  /** Reverses the codings in `contentEncoding`, last first. */
  async #decodeBody(encoded: Buffer, contentEncoding = ''): Promise<Buffer> {
    const codings = contentEncoding.split(',').map((coding) => coding.trim().toLowerCase());
    if (codings.length > MAX_CONTENT_CODINGS)
      throw new GatewayError(
        'invalid_input',
        `Content-Encoding has ${codings.length} codings; the limit is ${MAX_CONTENT_CODINGS}`,
      );
    let bytes = encoded;
    for (const coding of codings.toReversed()) {
      if (bytes.length === 0) break;
      const decompressor =
        coding === 'deflate' && isRawDeflate(bytes) ? createInflateRaw() : createDecompressor(coding);
      if (!decompressor) continue;
      bytes = await this.#readChunks(decompressor.end(bytes)).catch((error: unknown) => {
        if (error instanceof GatewayError) throw error;
        throw new GatewayError(
          'invalid_input',
          `the response cannot be decompressed as ${coding}: ${getErrorMessage(error)}`,
        );
      });
    }
    return bytes;
  }

  #createSizeError(): Error {
    return new GatewayError(
      'too_large',
      `the response is larger than ${formatBytes(this.maxBytes)}; request smaller pages or raise maxReplyMegabytes`,
    );
  }
}

/** True unless `bytes` starts with a zlib header (RFC 1950) or a gzip header. */
function isRawDeflate([first = 0, second = 0]: Buffer): boolean {
  const hasZlibHeader = (first & 0x0f) === 8 && (first * 256 + second) % 31 === 0;
  return !hasZlibHeader && !(first === 0x1f && second === 0x8b);
}
