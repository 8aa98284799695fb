import { type Fields, isRecord } from '../../lib/json/objects';

/** Replaces the rows `{content}` of an http-source with `format: text` by their text, in place. */
export function unwrapTextRows(msg: Fields): Fields {
  if (msg.rowFormat !== 'text') return msg;
  const rows = [msg.payload].flat();
  if (rows.length === 0 || !rows.every(isTextRow)) return msg;
  const texts = rows.map(({ content }) => content);
  // A response of several lines is a file, even if it is the only row of a page.
  const isBatch = Array.isArray(msg.payload) && (texts.length > 1 || !/[\r\n]/.test(texts[0]!));
  msg.payload = isBatch ? texts : texts[0];
  delete msg.rowFormat;
  return msg;
}

function isTextRow(row: unknown): row is { content: string } {
  return isRecord(row) && typeof row.content === 'string' && Object.keys(row).length === 1;
}
