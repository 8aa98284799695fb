// Encodes the messages that the server sends. DataRow messages come from the engine already encoded.
import { type ErrorCondition, SQL_STATES } from './errors';
import { isBinaryFormat, type PostgresColumn, TYPES_BY_OID } from './types';

export function encodeInt32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeInt32BE(value);
  return bytes;
}

export function encodeInt16(value: number): Buffer {
  return Buffer.of(value >> 8, value);
}

/** A NUL inside `text` would end the field early and corrupt the message. */
function encodeString(text: string): Buffer {
  return Buffer.from(`${text.replaceAll('\0', '\uFFFD')}\0`);
}

function encodeMessage(tag: string, fields: Buffer[] = []): Buffer {
  const body = Buffer.concat(fields);
  return Buffer.concat([Buffer.from(tag), encodeInt32(body.length + 4), body]);
}

export const AUTHENTICATION_OK = encodeMessage('R', [encodeInt32(0)]);
export const PARSE_COMPLETE = encodeMessage('1');
export const BIND_COMPLETE = encodeMessage('2');
export const CLOSE_COMPLETE = encodeMessage('3');
export const NO_DATA = encodeMessage('n');
export const EMPTY_QUERY = encodeMessage('I');
export const PORTAL_SUSPENDED = encodeMessage('s');

const SASL_STEP_CODES = { mechanisms: 10, challenge: 11, final: 12 };

export function encodeSaslStep(step: keyof typeof SASL_STEP_CODES, data: string): Buffer {
  return encodeMessage('R', [encodeInt32(SASL_STEP_CODES[step]), Buffer.from(data)]);
}

/** Tells a client that asked for more that the server speaks protocol 3.0, without `unknownOptions`. */
export function encodeProtocolNegotiation(unknownOptions: string[]): Buffer {
  return encodeMessage('v', [
    encodeInt32(3 << 16),
    encodeInt32(unknownOptions.length),
    ...unknownOptions.map(encodeString),
  ]);
}

export function encodeParameterStatus(name: string, value: string): Buffer {
  return encodeMessage('S', [encodeString(name), encodeString(value)]);
}

export function encodeBackendKeyData(cancelKey: Buffer): Buffer {
  return encodeMessage('K', [cancelKey]);
}

export function encodeReadyForQuery(isInTransaction: boolean): Buffer {
  return encodeMessage('Z', [Buffer.from(isInTransaction ? 'T' : 'I')]);
}

export function encodeCommandComplete(tag: string): Buffer {
  return encodeMessage('C', [encodeString(tag)]);
}

export function encodeParameterDescription(typeOids: number[]): Buffer {
  return encodeMessage('t', [encodeInt16(typeOids.length), ...typeOids.map(encodeInt32)]);
}

export function encodeRowDescription(columns: PostgresColumn[], formatCodes: readonly number[]): Buffer {
  const fields = columns.flatMap(({ name, typeOid, typeModifier }, index) => [
    encodeString(name),
    // The source table's OID and the column's number in it, both unknown.
    Buffer.alloc(6),
    encodeInt32(typeOid),
    encodeInt16(TYPES_BY_OID.get(typeOid)!.size),
    encodeInt32(typeModifier),
    encodeInt16(Number(isBinaryFormat(formatCodes, index))),
  ]);
  return encodeMessage('T', [encodeInt16(columns.length), ...fields]);
}

/** Encodes a NoticeResponse for the severity `WARNING`, and otherwise an ErrorResponse. */
export function encodeDiagnostic(
  severity: 'WARNING' | 'ERROR' | 'FATAL',
  condition: ErrorCondition,
  message: string,
): Buffer {
  const fields = [`S${severity}`, `V${severity}`, `C${SQL_STATES[condition]}`, `M${message}`, ''];
  return encodeMessage(severity === 'WARNING' ? 'N' : 'E', fields.map(encodeString));
}
