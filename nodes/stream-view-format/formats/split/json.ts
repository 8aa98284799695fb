import { GatewayError } from '../../../lib/errors';
import type { EventHeaders } from '../plugin';
import { type RecordSplitter, createEventSizeError, MAX_EVENT_BYTES } from './batch';

const [LF, SPACE, QUOTE, COMMA, BACKSLASH] = [10, 32, 34, 44, 92];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [91, 93, 123, 125];

/** Returns true if the file is a JSON array or has multi-line values, and false for JSON Lines. */
export function isJsonDocument(sample: string, isDeclared: boolean): boolean {
  if (/^\s*\{[ \t]*[\r\n]\s*["}]/.test(sample)) return true;
  if (!(isDeclared ? /^\s*[[{]/ : /^\s*\[\s*\{\s*"/).test(sample)) return false;
  const start = sample.search(/\S/);
  const end = findValueEnd(Buffer.from(sample, 'latin1'), start);
  const isOneLine = end !== -1 && !/[\r\n]/.test(sample.slice(start, end));
  if (sample[start] === '[') return !isOneLine || sample.slice(end).trim() === '';
  // A truncated first line must not be joined with the valid lines after it.
  return !isOneLine && !/^[^\n]*\n\{/.test(sample.slice(start));
}

/** Emits an event for each item of a top-level array, and for each other top-level value. */
export function createJsonSplitter(headers: EventHeaders): RecordSplitter {
  let isInArray = false;
  return {
    split(bytes, isLast) {
      const spans: number[] = [];
      let offset = 0;
      while (offset < bytes.length) {
        const byte = bytes[offset] ?? 0;
        if (byte <= SPACE || byte === COMMA) {
          offset++;
        } else if (byte === (isInArray ? CLOSE_ARRAY : OPEN_ARRAY)) {
          isInArray = !isInArray;
          offset++;
        } else {
          const valueEnd = findValueEnd(bytes, offset);
          const end = valueEnd === -1 ? bytes.length : valueEnd;
          if (end - offset > MAX_EVENT_BYTES) throw createEventSizeError();
          if (valueEnd === -1 && !isLast) break;
          spans.push(offset, end);
          offset = end;
        }
      }
      if (isLast && isInArray)
        throw new GatewayError('malformed_json', 'Malformed JSON: the file ends before its array is closed.');
      return { batches: [{ headers, bytes, spans }], consumed: offset };
    },
  };
}

/** Returns the end offset of the value at `start`, or -1 if it may be incomplete. The value is not validated. */
function findValueEnd(bytes: Buffer, start: number): number {
  let depth = 0;
  for (let offset = start; offset < bytes.length; offset++) {
    const byte = bytes[offset] ?? 0;
    if (byte === QUOTE) {
      for (offset++; offset < bytes.length && bytes[offset] !== QUOTE && bytes[offset] !== LF; offset++)
        if (bytes[offset] === BACKSLASH) offset++;
    } else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
      depth++;
    } else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) {
      if (depth === 0) return Math.max(offset, start + 1);
      if (--depth === 0) return offset + 1;
    } else if (depth === 0 && (byte === COMMA || byte === LF)) {
      return offset;
    }
  }
  return -1;
}
