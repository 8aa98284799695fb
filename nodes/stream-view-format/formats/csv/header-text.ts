import { decodeText } from '../../../lib/text';
import { getEventCharset } from '../event';
import type { EventHeaders } from '../plugin';
import { TABLE_HEADERS } from './headers';

/** Returns the text of the candidate header row of an event's file. `charset` is the view's setting. */
export function getHeaderText(headers: EventHeaders, charset: string | undefined): string | undefined {
  const base64 = headers[TABLE_HEADERS.headerBytes];
  const effectiveCharset = getEventCharset(headers, charset);
  return base64 && effectiveCharset
    ? decodeText(Buffer.from(base64, 'base64'), effectiveCharset)
    : headers[TABLE_HEADERS.header];
}
