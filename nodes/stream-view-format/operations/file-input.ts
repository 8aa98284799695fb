/** Makes every output mode of Node-RED's `file in` node produce the events that an upload of the file would. */
import { GatewayError, toError } from '../../lib/errors';
import { failReceipt } from '../../lib/flow-control/backlog';
import { type Fields, isRecord } from '../../lib/json/objects';
import { assertSupportedFile, getContentTypeByExtension } from '../formats/split/file-types';
import { FORMAT_KINDS, type SplitOptions } from '../formats/splitter';
import type { OperationContext, InputHandler } from './context';
import { MultipartFile } from './multipart-file';
import { readPayload, readEventHeaders, PreparedPayload } from './payloads';

/** A file whose last part never arrives is flushed after this long without a part. */
const IDLE_TIMEOUT_MS = 60_000;
/** Past this number of incomplete files, the oldest is forgotten. */
const MAX_OPEN_FILES = 1000;

interface Parts {
  id: unknown;
  index: number;
  count?: number;
}

interface OpenFile {
  file: MultipartFile;
  partsId: unknown;
  filename: string;
  idleTimer: NodeJS.Timeout;
}

/** Wraps the handler of `append` or `parse`. A message without `msg.filename` passes through unchanged. */
export function withFileInput(context: OperationContext, handle: InputHandler): InputHandler {
  if (!context.options.split) return handle;
  const input = new FileInput(context, handle);
  return (msg, send) => {
    try {
      return input.handleMessage(msg, send);
    } catch (error) {
      failReceipt(msg.receipt, toError(error));
      throw error;
    }
  };
}

class FileInput {
  readonly #openFiles = new Map<string, OpenFile>();

  constructor(
    private readonly context: OperationContext,
    private readonly handle: InputHandler,
  ) {
    context.onClose(() => Promise.all([...this.#openFiles.keys()].map((key) => this.#close(key))));
  }

  handleMessage(msg: Fields, send: (msg: Fields) => void): Promise<void> | void {
    const { payload, filename, parts } = msg;
    const isChunk = isRecord(parts) && parts.type === 'buffer' && parts.ch === '' && parts.len === undefined;
    if (isChunk && payload === undefined) return this.#endChunks(msg, send);
    if (typeof filename !== 'string' || msg.punct) return this.handle(msg, send);
    if (Buffer.isBuffer(payload))
      return isChunk
        ? this.#addPart(msg, send, filename, Buffer.from(payload))
        : this.#addFile(msg, send, filename);
    if (typeof payload !== 'string') return this.handle(msg, send);

    const isLine = isRecord(parts) && parts.type === 'string' && parts.ch === '\n';
    const result = isLine
      ? this.#addPart(msg, send, filename, Buffer.from(`${payload.replace(/^\ufeff/, '')}\n`))
      : this.#addFile(msg, send, filename);
    return payload.includes('\ufffd') ? reportReplacementCharacter(result, filename) : result;
  }

  #addFile(msg: Fields, send: (msg: Fields) => void, filename: string): Promise<void> | void {
    const { payload } = msg;
    assertSupportedFile(typeof payload === 'string' ? Buffer.from(payload.slice(0, 8)) : (payload as Buffer));
    const content = readPayload(payload, true, this.context.options.format);
    const { contentType, headers } = this.#getSplitOptions(msg, filename);
    if ('file' in content) content.contentType ??= contentType;
    return this.handle({ ...msg, payload: new PreparedPayload(content, headers) }, send);
  }

  /** If a file's size is a multiple of the chunk size, `file in` ends it with a message that has only `parts`. */
  #endChunks(msg: Fields, send: (msg: Fields) => void): Promise<void> | void {
    const { id, index } = msg.parts as Parts;
    const open = this.#openFiles
      .values()
      .find(({ partsId, file }) => partsId === id && file.nextIndex === index);
    return open && this.#addPart(msg, send, open.filename, Buffer.alloc(0));
  }

  #addPart(msg: Fields, send: (msg: Fields) => void, filename: string, bytes: Buffer): Promise<void> {
    const { id, index, count = Infinity } = msg.parts as Parts;
    // Files that were read for one message have the same `parts.id`.
    const key = `${String(id)} ${filename}`;
    if (index === 0) void this.#close(key);
    const open = this.#openFiles.get(key) ?? this.#open(key, msg, filename);
    const isLast = index >= count - 1;
    if (isLast) {
      clearTimeout(open.idleTimer);
      this.#openFiles.delete(key);
    } else {
      open.idleTimer.refresh();
    }
    return open.file.add({ msg, send, index, isLast, bytes });
  }

  #open(key: string, msg: Fields, filename: string): OpenFile {
    if (this.#openFiles.size >= MAX_OPEN_FILES) void this.#close(this.#openFiles.keys().next().value!);
    const file = new MultipartFile(
      filename,
      typeof msg.payload === 'string',
      this.#getSplitOptions(msg, filename),
      this.handle,
    );
    const idleTimer = setTimeout(() => void this.#flush(open), IDLE_TIMEOUT_MS).unref();
    const open = { file, partsId: (msg.parts as Parts).id, filename, idleTimer };
    this.#openFiles.set(key, open);
    return open;
  }

  async #close(key: string): Promise<void> {
    const open = this.#openFiles.get(key);
    if (!open) return;
    this.#openFiles.delete(key);
    clearTimeout(open.idleTimer);
    await this.#flush(open);
  }

  #flush({ file, filename }: OpenFile): Promise<void> {
    return file.flush().catch((error: unknown) => this.context.reportError(toError(error), { filename }));
  }

  /** The content type in `msg.eventHeaders` takes precedence over the node's format, and that over the extension. */
  #getSplitOptions(msg: Fields, filename: string): SplitOptions & { headers: Record<string, string> } {
    const format = this.context.options.format.toLowerCase();
    const headers = readEventHeaders(msg);
    // A string is already decoded, so the view's `charset` must not apply to it.
    if (typeof msg.payload === 'string') headers.charset = 'utf-8';
    const detectedType = FORMAT_KINDS.some((kind) => kind === format)
      ? undefined
      : getContentTypeByExtension(filename);
    return { contentType: headers['content.type'] ?? detectedType, headers, format };
  }
}

/** `file in` replaces the bytes that it cannot decode, including a character that spans two of its chunks. */
async function reportReplacementCharacter(handled: Promise<void> | void, filename: string): Promise<void> {
  await handled;
  throw new GatewayError(
    'invalid_charset',
    `The text of "${filename}" has the replacement character U+FFFD, so it was decoded incorrectly before this node. Let "file in" output Buffers, and set charset if the file is not UTF-8.`,
  );
}
