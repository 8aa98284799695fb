import { GatewayError } from '../../lib/errors';
import { type Fields, isRecord } from '../../lib/json/objects';
import { writeJson } from '../../lib/json/write';
import { MAX_EVENT_BYTES } from '../formats/split/batch';
import { AVRO_MAGIC } from '../formats/split/file-types';
import type { Body } from '../log/event-block';

const MAX_HEADER_CHARACTERS = 16_384;

/** A copy of a message's payload: event bodies, or a file that has not been split yet. */
export type PayloadContent = { bodies: Body[] } | { file: Body; contentType?: string };

/** Replaces `msg.payload` in a message whose content and event headers have already been determined. */
export class PreparedPayload {
  constructor(
    readonly content: PayloadContent,
    readonly headers: Record<string, string>,
  ) {}
}

export function readPayload(payload: unknown, split: boolean, format: string): PayloadContent {
  if (payload instanceof PreparedPayload) return payload.content;
  if (Array.isArray(payload))
    return { bodies: Array.from(payload, (item) => validateEventSize(toBody(item))) };
  const body = toBody(payload);
  if (!split || (typeof payload !== 'string' && !Buffer.isBuffer(body)))
    return { bodies: [validateEventSize(body)] };
  if (typeof body !== 'string') {
    if (isAvroContainer(body)) return { file: body, contentType: 'avro/binary' };
    if (!isSplittable(body, format)) return { bodies: [validateEventSize(body)] };
  }
  if (body.length > MAX_EVENT_BYTES) return { file: body };
  const line = stripLineEnd(body);
  return line.includes('\n') || line.includes('\r') ? { file: body } : { bodies: [validateEventSize(line)] };
}

function toBody(value: unknown): Body {
  if (value === undefined || value === null)
    throw new GatewayError(
      'invalid_input',
      'msg.payload is empty; expected a string, a Buffer or an object.',
    );
  if (typeof value === 'string') return value;
  return Buffer.isBuffer(value) ? Buffer.from(value) : writeJson(value);
}

function isAvroContainer(bytes: Buffer): boolean {
  return bytes.toString('latin1', 0, AVRO_MAGIC.length) === AVRO_MAGIC;
}

/** Returns false if `bytes` starts a bare Avro record or other binary data, in which a line end is data. */
export function isSplittable(bytes: Buffer, format: string): boolean {
  return isAvroContainer(bytes) || (format.toLowerCase() !== 'avro' && !isBinary(bytes));
}

/** Binary data has control characters other than white space and ANSI escapes, and no UTF-16 byte-order mark. */
function isBinary(bytes: Buffer): boolean {
  const start = bytes.toString('latin1', 0, 4096);
  // oxlint-disable-next-line no-control-regex
  return !/^(?:\xff\xfe|\xfe\xff)/.test(start) && /[\0-\x08\x0e-\x19]/.test(start);
}

function stripLineEnd(body: Body): Body {
  const end = typeof body === 'string' ? body.slice(-2) : body.subarray(-2).toString('latin1');
  const length = body.length - (end === '\r\n' ? 2 : end.endsWith('\n') ? 1 : 0);
  return typeof body === 'string' ? body.slice(0, length) : body.subarray(0, length);
}

export function readEventHeaders({ payload, eventHeaders }: Fields): Record<string, string> {
  if (payload instanceof PreparedPayload) return payload.headers;
  if (eventHeaders === undefined || eventHeaders === null) return {};
  if (!isRecord(eventHeaders))
    throw new GatewayError('invalid_input', 'msg.eventHeaders must be an object of names and values.');
  const entries = Object.entries(eventHeaders).filter(([, value]) => value !== undefined && value !== null);
  const headers = Object.fromEntries(
    entries.map(([name, value]) => [name, typeof value === 'string' ? value : writeJson(value)]),
  );
  if (JSON.stringify(headers).length > MAX_HEADER_CHARACTERS)
    throw new GatewayError(
      'invalid_input',
      `msg.eventHeaders has more than ${MAX_HEADER_CHARACTERS} characters.`,
    );
  return headers;
}

function validateEventSize(body: Body): Body {
  if (body.length * 3 <= MAX_EVENT_BYTES || Buffer.byteLength(body) <= MAX_EVENT_BYTES) return body;
  throw new GatewayError('event_too_large', 'The event is larger than the limit of 1 MB.');
}
