import { randomBytes } from 'node:crypto';

const PREFIX = randomBytes(5).toString('hex');
let counter = 0;

/**
 * Creates a `_msgid`, more cheaply than Node-RED does. It includes the receipt, because a function node that returns
 * a new object retains only the id. The counter is hexadecimal, because V8 would cache decimal strings.
 */
export function createMessageId(receiptId: string | undefined): string {
  const id = PREFIX + (++counter).toString(16);
  return receiptId === undefined ? id : `${id}@${receiptId}`;
}

export function getReceiptId(messageId: unknown): string | undefined {
  return typeof messageId === 'string' && messageId.startsWith(PREFIX) ? messageId.split('@')[1] : undefined;
}
