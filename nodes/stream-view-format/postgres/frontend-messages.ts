// Parses the messages that a client sends, in version 3 of the PostgreSQL protocol.
import { isUtf8 } from 'node:buffer';
import { PostgresError } from './errors';

const SSL_REQUEST_CODE = 80_877_103;
const GSS_REQUEST_CODE = 80_877_104;
const CANCEL_REQUEST_CODE = 80_877_102;

/** Reads the fields of a message body. Every read is checked against the body's length. */
export class FieldReader {
  #offset = 0;

  constructor(private readonly body: Buffer) {}

  get isAtEnd(): boolean {
    return this.#offset === this.body.length;
  }

  readBytes(length: number): Buffer {
    if (length < 0 || length > this.body.length - this.#offset)
      throw new PostgresError('protocolViolation', `A field of ${length} bytes exceeds its message.`);
    return this.body.subarray(this.#offset, (this.#offset += length));
  }

  readUint16(): number {
    return this.readBytes(2).readUInt16BE();
  }

  readInt32(): number {
    return this.readBytes(4).readInt32BE();
  }

  readString(): string {
    const end = this.body.indexOf(0, this.#offset);
    if (end === -1)
      throw new PostgresError('protocolViolation', 'A string in the message has no terminator.');
    return decodeUtf8(this.readBytes(end + 1 - this.#offset).subarray(0, -1));
  }

  /** Reads a value with a length prefix, in which -1 stands for NULL. */
  readValue(): Buffer | null {
    const length = this.readInt32();
    return length === -1 ? null : this.readBytes(length);
  }

  readList<T>(readItem: () => T): T[] {
    return Array.from({ length: this.readUint16() }, readItem);
  }

  /** Returns `result` if the whole body has been read. */
  finish<const T>(result: T): T {
    if (this.isAtEnd) return result;
    throw new PostgresError('protocolViolation', 'The message has bytes after its last field.');
  }
}

export function decodeUtf8(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  throw new PostgresError(
    'invalidTextRepresentation',
    'The text is not valid UTF-8; set client_encoding to UTF8.',
  );
}

export type StartupMessage =
  | { type: 'sslRequest' | 'gssRequest' }
  | { type: 'cancelRequest'; cancelKey: Buffer }
  | { type: 'startup'; minorVersion: number; parameters: Map<string, string> };

export function parseStartupMessage(body: Buffer): StartupMessage {
  const fields = new FieldReader(body);
  const code = fields.readInt32();
  if (code === SSL_REQUEST_CODE) return fields.finish({ type: 'sslRequest' });
  if (code === GSS_REQUEST_CODE) return fields.finish({ type: 'gssRequest' });
  if (code === CANCEL_REQUEST_CODE)
    return fields.finish({ type: 'cancelRequest', cancelKey: fields.readBytes(8) });
  if (code >>> 16 !== 3)
    throw new PostgresError(
      'featureNotSupported',
      `Protocol version ${code >>> 16} is not supported; use version 3.`,
    );
  const parameters = new Map<string, string>();
  for (let name; (name = fields.readString()) !== '';) parameters.set(name, fields.readString());
  return fields.finish({ type: 'startup', minorVersion: code & 0xffff, parameters });
}

export interface BindMessage {
  type: 'bind';
  portalName: string;
  statementName: string;
  parameterFormats: number[];
  values: (Buffer | null)[];
  resultFormats: number[];
}

export type FrontendMessage =
  | { type: 'query'; sql: string }
  | { type: 'parse'; name: string; sql: string; parameterOids: number[] }
  | BindMessage
  | { type: 'describe' | 'close'; isPortal: boolean; name: string }
  | { type: 'execute'; portalName: string; maxRows: number }
  | { type: 'flush' | 'sync' | 'terminate' };

/** Parses a message that follows authentication. `tag` is its first byte, and `body` follows its length. */
export function parseMessage(tag: string, body: Buffer): FrontendMessage {
  const fields = new FieldReader(body);
  switch (tag) {
    case 'Q':
      return fields.finish({ type: 'query', sql: fields.readString() });
    case 'P':
      return fields.finish({
        type: 'parse',
        name: fields.readString(),
        sql: fields.readString(),
        parameterOids: fields.readList(() => fields.readInt32()),
      });
    case 'B':
      return fields.finish({
        type: 'bind',
        portalName: fields.readString(),
        statementName: fields.readString(),
        parameterFormats: readFormatCodes(fields),
        values: fields.readList(() => fields.readValue()),
        resultFormats: readFormatCodes(fields),
      });
    case 'D':
    case 'C': {
      const target = fields.readBytes(1).toString('latin1');
      if (target !== 'S' && target !== 'P')
        throw new PostgresError('protocolViolation', `The target of message "${tag}" must be S or P.`);
      return fields.finish({
        type: tag === 'D' ? 'describe' : 'close',
        isPortal: target === 'P',
        name: fields.readString(),
      });
    }
    case 'E':
      return fields.finish({ type: 'execute', portalName: fields.readString(), maxRows: fields.readInt32() });
    case 'H':
      return fields.finish({ type: 'flush' });
    case 'S':
      return fields.finish({ type: 'sync' });
    case 'X':
      return fields.finish({ type: 'terminate' });
    default:
      throw new PostgresError('protocolViolation', `Message type ${tag.charCodeAt(0)} is not supported.`);
  }
}

function readFormatCodes(fields: FieldReader): number[] {
  const codes = fields.readList(() => fields.readUint16());
  if (codes.every((code) => code <= 1)) return codes;
  throw new PostgresError('protocolViolation', 'A format code must be 0 (text) or 1 (binary).');
}
