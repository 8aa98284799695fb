import { TextDecoder } from 'node:util';
import { TABLE_HEADERS } from '../csv/headers';
import { getEventCharset } from '../event';
import type { EventHeaders } from '../plugin';
import { createEventSizeError, type EventBatch, MAX_EVENT_BYTES, type RecordSplitter } from './batch';
import { findRecords, type Quoting } from '../../../lib/csv/records';
import type { TableLayout } from '../../../lib/csv/layout';

function findEvents(bytes: Buffer, isLast: boolean, quoting?: Quoting): ReturnType<typeof findRecords> {
  const { spans, consumed } = findRecords(bytes.toString('latin1'), isLast, quoting, MAX_EVENT_BYTES);
  if (bytes.length - consumed > MAX_EVENT_BYTES) throw createEventSizeError();
  for (let index = 0; index < spans.length; index += 2)
    if (spans[index + 1]! - spans[index]! > MAX_EVENT_BYTES) throw createEventSizeError();
  return { spans, consumed };
}

export function createLineSplitter(headers: EventHeaders): RecordSplitter {
  return {
    split(bytes, isLast) {
      const { spans, consumed } = findEvents(bytes, isLast);
      return { batches: [{ headers, bytes, spans }], consumed };
    },
  };
}

/** Title and header rows become events too, because only a view can decide whether they are data. */
export function createTableSplitter(
  fileHeaders: EventHeaders,
  layout: TableLayout,
  isDeclared: boolean,
): RecordSplitter {
  const quoting = { delimiter: layout.delimiter ?? ',', cellCount: isDeclared ? undefined : layout.width };
  let headers: EventHeaders | undefined;
  return {
    split(bytes, isLast) {
      const { spans, consumed } = findEvents(bytes, isLast, quoting);
      if (headers) return { batches: [{ headers, bytes, spans }], consumed };
      if (!isLast && spans.length <= 2 * layout.titleCount) return { batches: [], consumed: 0 };

      const titles = spans.splice(0, 2 * layout.titleCount);
      const header = spans.splice(0, 2);
      const row = bytes.subarray(header[0] ?? 0, header[1] ?? 0);
      const text = new TextDecoder(getEventCharset(fileHeaders, undefined)).decode(row);
      const layoutHeaders = {
        [TABLE_HEADERS.header]: text,
        [TABLE_HEADERS.headerBytes]: text.includes('\ufffd') ? row.toString('base64') : undefined,
        [TABLE_HEADERS.subheaders]:
          layout.subheaders.filter((record) => !record.includes('\n')).join('\n') || undefined,
        [TABLE_HEADERS.units]: layout.unitsRow,
        [TABLE_HEADERS.currencies]: layout.currencies.some(Boolean) ? layout.currencies.join() : undefined,
        [TABLE_HEADERS.delimiter]: layout.delimiter,
        [TABLE_HEADERS.decimal]: layout.decimal,
        [TABLE_HEADERS.dateOrder]: layout.dateOrder,
      };
      const definedHeaders = Object.entries(layoutHeaders).filter(
        (entry): entry is [string, string] => entry[1] !== undefined,
      );
      headers = { ...Object.fromEntries(definedHeaders), ...fileHeaders };
      const batches: EventBatch[] = [
        { headers: { ...headers, [TABLE_HEADERS.role]: 'title' }, bytes, spans: titles },
        {
          headers: {
            ...headers,
            [TABLE_HEADERS.role]: 'header',
            ...(layout.isHeaderLikely && { [TABLE_HEADERS.isHeaderLikely]: 'true' }),
          },
          bytes,
          spans: header,
        },
        { headers, bytes, spans },
      ];
      return { batches, consumed };
    },
  };
}
