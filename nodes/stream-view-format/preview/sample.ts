import { isUtf8 } from 'node:buffer';
import { GatewayError } from '../../lib/errors';
import { getEventCharset } from '../formats/event';
import { normalizeSettings } from '../formats/settings';
import type { EventHeaders } from '../formats/plugin';
import { getBodies, splitFile } from '../formats/splitter';
import type { StoredEvent, PreviewRequest } from './protocol';

export interface SampleEvent {
  body: Buffer;
  headers: EventHeaders;
}

const MAX_SAMPLE_CHARACTERS = 256 * 1024;

/** Splits the sample as the node would for `format`, or returns its stored events. */
export function getSampleEvents(
  { sample = '', split }: PreviewRequest,
  format: string | undefined,
): SampleEvent[] {
  if (JSON.stringify(sample).length > MAX_SAMPLE_CHARACTERS)
    throw new GatewayError('too_large', 'The sample is larger than 256 KB; a few lines are enough.');
  if (Array.isArray(sample)) return sample.map(toSampleEvent);
  const bytes = restoreBytes(sample, false);
  // The browser has decoded pasted text, so the `charset` setting applies only to escaped bytes.
  const headers: EventHeaders = isUtf8(bytes) ? { charset: 'utf-8' } : {};
  if (split === false && sample !== '') return [{ body: bytes, headers }];
  // Typed text is never an Avro container file.
  const batches = splitFile(bytes, { headers, format: format === 'avro' ? undefined : format });
  return batches.flatMap((batch) => getBodies(batch).map((body) => ({ body, headers: batch.headers })));
}

function toSampleEvent(event: StoredEvent): SampleEvent {
  const headers = normalizeSettings(event.headers);
  return { body: restoreBytes(event.body, headers.schema !== undefined), headers };
}

/** A query shows a body that is not UTF-8 with `\xHH` escapes. In a body that is UTF-8, `\x41` is ordinary text. */
function restoreBytes(text: string, isAvro: boolean): Buffer {
  const escaped = Buffer.from(text);
  const unescaped = escaped
    .toString('latin1')
    .replace(/\\x([\dA-F]{2})/g, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
  const bytes = Buffer.from(unescaped, 'latin1');
  return isAvro || !isUtf8(bytes) ? bytes : escaped;
}

/** Decodes an event for display and for suggestions. Invalid bytes become replacement characters. */
export function decodeSampleEvent({ body, headers }: SampleEvent, charset: string | undefined): string {
  return new TextDecoder(getEventCharset(headers, charset)).decode(body);
}
