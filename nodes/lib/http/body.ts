import type { IncomingMessage } from 'node:http';
import type { Readable, Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip, createZstdDecompress } from 'node:zlib';
import { GatewayError, getErrorMessage } from '../errors';
import { formatBytes } from '../limits';
import { BodyBuffer, SMALL_BODY_BYTES } from './body-buffer';

const DECOMPRESSORS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
  ['zstd', createZstdDecompress],
]);

/** Returns undefined if `encoding` is absent or `identity`. */
export function createDecompressor(encoding: string | undefined): Transform | undefined {
  const name = encoding?.trim().toLowerCase();
  if (!name || name === 'identity') return undefined;
  const create = DECOMPRESSORS.get(name);
  if (create) return create();
  throw new GatewayError(
    'unsupported_encoding',
    `Content-Encoding "${name}" is not gzip, deflate, br or zstd.`,
  );
}

function createSizeError(maxBytes: number): GatewayError {
  return new GatewayError('too_large', `The body is larger than the limit of ${formatBytes(maxBytes)}.`);
}

function createTruncationError(): GatewayError {
  return new GatewayError('incomplete_body', 'The connection closed before the whole body had arrived.');
}

/** Yields the decompressed body. Returning early leaves the connection open for an error response. */
export async function* streamBody(req: IncomingMessage, maxBytes: number): AsyncGenerator<Buffer> {
  if (req.readableEnded) {
    const body = getParsedBody(req);
    if (body.length > maxBytes) throw createSizeError(maxBytes);
    yield body;
    return;
  }
  if (Number(req.headers['content-length']) > maxBytes) throw createSizeError(maxBytes);
  if (req.destroyed) throw createTruncationError();
  const decompressor = createDecompressor(req.headers['content-encoding']);
  if (decompressor) req.once('error', () => decompressor.destroy(createTruncationError())).pipe(decompressor);
  const source: Readable = decompressor ?? req;
  let byteCount = 0;
  try {
    for await (const chunk of source.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      if ((byteCount += chunk.length) > maxBytes) throw createSizeError(maxBytes);
      yield chunk;
    }
  } catch (error) {
    if (error instanceof GatewayError) throw error;
    throw decompressor
      ? new GatewayError('invalid_input', `The body cannot be decompressed: ${getErrorMessage(error)}.`)
      : createTruncationError();
  } finally {
    req.unpipe().resume();
    decompressor?.destroy();
  }
}

export function readBody(req: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const { 'content-encoding': encoding, 'content-length': length } = req.headers;
  if (
    encoding === undefined &&
    Number(length) <= Math.min(maxBytes, SMALL_BODY_BYTES) &&
    !req.readableEnded &&
    !req.destroyed
  ) {
    return readSmallBody(req);
  }
  return readStreamedBody(req, maxBytes);
}

async function readStreamedBody(req: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const body = new BodyBuffer(maxBytes);
  try {
    for await (const chunk of streamBody(req, maxBytes)) body.append(chunk);
    return body.bytes;
  } finally {
    body.release();
  }
}

/** The fast path for a small, uncompressed body of known length: events cost far less than an iterator. */
function readSmallBody(req: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const body = new BodyBuffer(SMALL_BODY_BYTES);
    req.on('data', (chunk: Buffer) => body.append(chunk));
    req.on('end', () => resolve(body.bytes));
    req.on('error', () => reject(createTruncationError()));
  });
}

/** Re-serializes a body that a host application has parsed. Throws if a number may have been rounded. */
function getParsedBody(req: IncomingMessage): Buffer {
  const { body } = req as { body?: unknown };
  if (Buffer.isBuffer(body) || typeof body === 'string') return Buffer.from(body);
  const rejectBody = (): never => {
    const message = 'The host application parsed this body and may have changed it; mount Node-RED first.';
    throw new GatewayError('body_consumed', message);
  };
  if (!/json/i.test(req.headers['content-type'] ?? '')) rejectBody();
  const rejectUnsafeIntegers = (_key: string, value: unknown): unknown =>
    typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER ? rejectBody() : value;
  return Buffer.from(JSON.stringify(body, rejectUnsafeIntegers) ?? '');
}
