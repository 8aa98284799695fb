import { TextDecoder } from 'node:util';
import { GatewayError, getErrorMessage } from './errors';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Decodes `bytes` as `charset` (default UTF-8) and drops a byte-order mark. Throws on an invalid sequence. */
export function decodeText(bytes: Uint8Array, charset?: string): string {
  try {
    if (!charset || /^utf-?8$/i.test(charset)) return utf8.decode(bytes);
    return new TextDecoder(charset, { fatal: true }).decode(bytes);
  } catch (error) {
    throw new GatewayError(
      'invalid_charset',
      `${getErrorMessage(error)}; declare the charset that the text is in.`,
    );
  }
}

export function getCharset(contentType: string | undefined): string | undefined {
  return /charset="?([\w.:-]+)/i.exec(contentType ?? '')?.[1];
}
