import { isUtf8 } from 'node:buffer';
import { TextDecoder } from 'node:util';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { getCharset } from '../../lib/text';
import { getEventCharset } from './event';
import type { EventHeaders } from './plugin';
import { createAvroSplitter } from './split/avro';
import { assertSupportedFile, AVRO_MAGIC } from './split/file-types';
import type { RecordSplitter, EventBatch } from './split/batch';
import { isJsonDocument, createJsonSplitter } from './split/json';
import { detectLayout } from '../../lib/csv/layout';
import { createLineSplitter, createTableSplitter } from './split/text';

export { getBodies, type EventBatch, MAX_EVENT_BYTES } from './split/batch';

export interface SplitOptions {
  /** If absent, the kind of file is detected from its content. */
  contentType?: string;
  /** The sender's headers, for every event. */
  headers?: EventHeaders;
  /** The name of the format that will parse the file, if known. It determines how `text/plain` is split. */
  format?: string;
}

type FileKind = 'csv' | 'tsv' | 'json' | 'lines' | 'avro' | 'text';

const KINDS: [RegExp, FileKind][] = [
  [/^(?:(?:text|application)\/(?:x-)?csv|text\/comma-separated-values|application\/vnd\.ms-excel)$/, 'csv'],
  [/^text\/(?:tab-separated-values|tsv)$/, 'tsv'],
  [/^(?:application|text)\/(?:x-)?(?:ndjson|jsonl|json-?lines)$/, 'lines'],
  [/^(?:application|text)\/(?:.+\+)?json$/, 'json'],
  [/^(?:avro\/binary|application\/(?:x-)?avro)$/, 'avro'],
  [/^text\/|^$/, 'text'],
];
/** The formats whose name determines how a file of plain text is split. */
export const FORMAT_KINDS: FileKind[] = ['csv', 'tsv', 'json', 'avro'];
/** The length of the prefix from which a file's layout is detected. */
export const SAMPLE_BYTES = 64 * 1024;
/** The minimum ratio of rows of equal width for plain text to be split as CSV. */
const MIN_TABLE_REGULARITY = 0.8;

/**
 * Splits a file into events as its chunks arrive. The file's layout is stored in each event's headers, so that an
 * event can be parsed alone. Batches refer to the chunks' memory, so callers must not reuse a chunk.
 */
export class FileSplitter {
  readonly #kind: FileKind;
  #headers: EventHeaders;
  #recordSplitter: RecordSplitter | undefined;
  #utf16Decoder: TextDecoder | undefined;
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  #minBytesToSplit = SAMPLE_BYTES;

  /** Throws for a content type that cannot be split. */
  constructor({ contentType, headers, format }: SplitOptions = {}) {
    const mediaType = (contentType ?? '').replace(/;.*/s, '').trim().toLowerCase();
    const kind = KINDS.find(([pattern]) => pattern.test(mediaType))?.[1];
    if (!kind) {
      throw new GatewayError(
        'unsupported_media_type',
        `A file of type ${mediaType} cannot be split into events; send text/plain, text/csv, application/json, application/x-ndjson or avro/binary.`,
      );
    }
    this.#kind =
      (kind === 'text' && FORMAT_KINDS.find((candidate) => candidate === format?.toLowerCase())) || kind;
    this.#headers = { ...headers, ...(contentType ? { 'content.type': contentType } : {}) };
  }

  /** The number of bytes that belong to an incomplete record. */
  get pendingBytes(): number {
    return this.#pendingBytes;
  }

  /**
   * Detects the layout from `sample`, the start of a UTF-8 file without a byte-order mark, and does not consume it.
   * `push` then returns events from its first call, instead of waiting for `SAMPLE_BYTES`.
   */
  detectLayout(sample: Buffer, isComplete: boolean): void {
    this.#recordSplitter = this.#createRecordSplitter(sample, isComplete);
    this.#minBytesToSplit = 0;
  }

  /** Returns the events that `chunk` completes. Throws for a record over 1 MB or a corrupt file. */
  push(chunk: Buffer): EventBatch[] {
    this.#buffer(this.#transcode(chunk, false));
    return this.#pendingBytes < this.#minBytesToSplit ? [] : this.#split(false);
  }

  /** Returns the remaining events. */
  end(): EventBatch[] {
    this.#buffer(this.#transcode(Buffer.alloc(0), true));
    return this.#split(true);
  }

  #buffer(bytes: Buffer): void {
    if (bytes.length > 0) this.#pending.push(bytes);
    this.#pendingBytes += bytes.length;
  }

  #split(isLast: boolean): EventBatch[] {
    let bytes = (this.#pending.length === 1 && this.#pending[0]) || Buffer.concat(this.#pending);
    if (!this.#recordSplitter) {
      bytes = this.#stripByteOrderMark(bytes, isLast);
      this.#recordSplitter = this.#createRecordSplitter(bytes, isLast);
    }
    const { batches, consumed } = this.#recordSplitter.split(bytes, isLast);
    this.#pending = [];
    this.#pendingBytes = 0;
    this.#buffer(bytes.subarray(consumed));
    // Doubling the threshold keeps the time linear when a long record arrives in small chunks.
    this.#minBytesToSplit = 2 * this.#pendingBytes;
    return batches.filter(({ spans }) => spans.length > 0);
  }

  /** Also transcodes UTF-16 to UTF-8, because its line ends are not single bytes. */
  #stripByteOrderMark(bytes: Buffer, isLast: boolean): Buffer {
    if (this.#kind === 'avro') return bytes;
    const start = bytes.toString('hex', 0, 3);
    const bomCharset = start.startsWith('fffe')
      ? 'utf-16le'
      : start.startsWith('feff')
        ? 'utf-16be'
        : undefined;
    const decoder = createDecoder(bomCharset ?? getCharset(this.#headers['content.type']));
    const isUtf16 = decoder.encoding.startsWith('utf-16');
    if (!isUtf16 && start !== 'efbbbf') return bytes;
    this.#headers = { ...this.#headers, charset: 'utf-8' };
    if (!isUtf16) return bytes.subarray(3);
    this.#utf16Decoder = decoder;
    return this.#transcode(bytes, isLast);
  }

  #transcode(bytes: Buffer, isLast: boolean): Buffer {
    try {
      return this.#utf16Decoder ? Buffer.from(this.#utf16Decoder.decode(bytes, { stream: !isLast })) : bytes;
    } catch (error) {
      throw new GatewayError('invalid_charset', getErrorMessage(error));
    }
  }

  #createRecordSplitter(bytes: Buffer, isLast: boolean): RecordSplitter {
    const kind = this.#kind;
    const headers = this.#headers;
    assertSupportedFile(bytes);
    const sample = bytes.toString('latin1', 0, SAMPLE_BYTES);
    if (kind === 'avro' || sample.startsWith(AVRO_MAGIC)) return createAvroSplitter(headers);
    if (kind === 'json' || kind === 'lines' || (kind === 'text' && /^\s*(?:\{|\[\s*\{)/.test(sample)))
      return isJsonDocument(sample, kind === 'json')
        ? createJsonSplitter(headers)
        : createLineSplitter(headers);
    const layout = detectLayout(
      decodeSample(bytes, headers),
      isLast && bytes.length <= SAMPLE_BYTES,
      kind === 'tsv' ? '\t' : ',',
    );
    if (kind === 'text' && layout.regularity < MIN_TABLE_REGULARITY) return createLineSplitter(headers);
    return createTableSplitter(headers, layout, kind !== 'text');
  }
}

/** Only for detecting the layout. A view's `charset` is not known yet, so invalid UTF-8 is read as windows-1252. */
function decodeSample(bytes: Buffer, headers: EventHeaders): string {
  const sample = bytes.subarray(0, SAMPLE_BYTES);
  const completeLines = sample.subarray(0, Math.max(sample.lastIndexOf('\n'), sample.lastIndexOf('\r'), 0));
  return new TextDecoder(getEventCharset(headers, isUtf8(completeLines) ? undefined : 'windows-1252')).decode(
    sample,
  );
}

function createDecoder(charset: string | undefined): TextDecoder {
  try {
    return new TextDecoder(charset, { fatal: true });
  } catch {
    throw new GatewayError(
      'invalid_charset',
      `There is no charset "${charset}"; use a name such as UTF-8 or windows-1252.`,
    );
  }
}

/** Splits a file that is already in memory. */
export function splitFile(bytes: Buffer, options?: SplitOptions): EventBatch[] {
  const splitter = new FileSplitter(options);
  return [...splitter.push(bytes), ...splitter.end()];
}
