import { GatewayError } from '../lib/errors';
import { createMessageId } from '../lib/flow-control/message-id';
import { type Fields, isRecord } from '../lib/json/objects';
import type { Settings } from './options';

/** `RED.util.cloneMessage` and `RED.util.getMessageProperty`. */
export interface MessageUtils {
  clone(msg: Fields): Fields;
  get(msg: Fields, path: string): unknown;
}

/** Returns a function that creates a run's messages. Each gets its own copy of the properties of `input`. */
export function createMessageFactory(
  input: Fields,
  { topic, format }: Settings,
  messageUtils: MessageUtils,
): (payload: unknown, receipt?: string) => Fields {
  const {
    payload: parent,
    _msgid,
    parent: _parent,
    receipt: _receipt,
    punct: _punct,
    stop: _stop,
    reset: _reset,
    commit: _commit,
    rowFormat: _rowFormat,
    ...rest
  } = input;
  const base: Fields = {
    _msgid: '',
    payload: null,
    ...rest,
    ...(topic !== undefined && { topic }),
    ...(parent !== undefined && { parent }),
  };
  const isFlat = Object.values(base).every((value) => typeof value !== 'object' || value === null);
  // Adding a property to a copy is far slower than copying one that has it.
  const baseWithReceipt: Fields = { ...base, receipt: '', ...(format === 'text' && { rowFormat: 'text' }) };
  return (payload, receipt) => {
    const template = receipt === undefined ? base : baseWithReceipt;
    const msg = isFlat ? { ...template } : messageUtils.clone(template);
    if (receipt !== undefined) msg.receipt = receipt;
    msg._msgid = createMessageId(receipt);
    msg.payload = payload;
    return msg;
  };
}

/** Returns the values of `paths` in `msg`. Throws if one is missing. */
export function getMessageValues(
  msg: Fields,
  paths: string[],
  messageUtils: MessageUtils,
): Map<string, unknown> {
  const getValue = (path: string): unknown => {
    try {
      return messageUtils.get(msg, path);
    } catch {
      // Node-RED throws if an intermediate property is missing.
      return undefined;
    }
  };
  return new Map(
    paths.map((path) => {
      const value = getValue(path);
      if (value === undefined || value === null)
        throw new GatewayError(
          'invalid_input',
          `The request uses {{msg.${path}}}, but the message has no such value.`,
        );
      return [path, value];
    }),
  );
}

/** Returns a message for each record of an array payload if `paths` refer to a record's fields; otherwise `[msg]`. */
export function splitBatch(msg: Fields, paths: string[]): Fields[] {
  const { payload } = msg;
  const usesRecordFields = paths.some((path) => /^payload(?:\.(?!length$)\D|\[["'])/.test(path));
  if (!usesRecordFields || !Array.isArray(payload) || !payload.every(isRecord)) return [msg];
  return payload.map((record) => ({ ...msg, payload: record }));
}
