import { GatewayError } from '../../../lib/errors';
import { MEGABYTE } from '../../../lib/limits';
import type { EventHeaders } from '../plugin';

export const MAX_EVENT_BYTES = MEGABYTE;

/** Consecutive events that share their headers. Event `i` is `bytes` from `spans[2i]` up to `spans[2i + 1]`. */
export interface EventBatch {
  headers: EventHeaders;
  bytes: Buffer;
  spans: number[];
}

/** Splits one kind of file into events. */
export interface RecordSplitter {
  /** Returns the complete records in `bytes`, or all with `isLast`. The next call repeats the bytes after `consumed`. */
  split(bytes: Buffer, isLast: boolean): { batches: EventBatch[]; consumed: number };
}

export function getBodies({ bytes, spans }: EventBatch): Buffer[] {
  return Array.from({ length: spans.length / 2 }, (_, i) => bytes.subarray(spans[2 * i], spans[2 * i + 1]));
}

export function createEventSizeError(): GatewayError {
  return new GatewayError(
    'event_too_large',
    'A record of the file is larger than 1 MB, the limit for one event.',
  );
}
