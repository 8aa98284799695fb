import { GatewayError } from '../../lib/errors';
import { getOwn } from '../../lib/json/objects';
import { MAX_KEY_BYTES, MAX_SORT_FIELDS } from '../limits';
import type { Key } from '../storage/storage';
import type { Id } from '../store/keys';
import type { Row, RowType } from '../store/row-type';
import { ABSENT_SORT_KEY, encodeIndexedValue, isOrdered } from '../store/sort-key';

export interface SortField {
  name: string;
  isDescending: boolean;
}

/** Rows are ordered by these fields, absent values last, and then by ascending primary key. */
export type Order = SortField[];

/** A row's sort key for each field of an order, then its id. */
export type Position = Key[];

/** The position after which a list continues. The row there need not exist any more. */
export interface Cursor {
  order: Order;
  position: Position;
}

const SORTED_CURSOR_PREFIX = 'o1:';

/** Parses names such as `-age` and `name`. */
export function parseOrder(type: RowType, names: string[]): Order {
  if (names.length > MAX_SORT_FIELDS)
    throw new GatewayError(
      'invalid_query',
      `"sort" can have at most ${MAX_SORT_FIELDS} properties, not ${names.length}.`,
    );
  const order = names.map((text) => {
    const name = text.replace(/^[-+]/, '');
    // A cursor contains the values of its last row, so it would reveal an encrypted one.
    if (!isOrdered(type.getPropertyType(name)) || type.isEncrypted(name))
      throw new GatewayError(
        'invalid_query',
        `Cannot sort by "${name}": it is encrypted, or is a List, Map or Json.`,
      );
    return { name, isDescending: text.startsWith('-') };
  });
  // The primary key is unique, so later fields have no effect, and ascending it is the implicit last field.
  const keyIndex = order.findIndex(({ name }) => name === type.definition.key);
  return keyIndex === -1 ? order : order.slice(0, keyIndex + Number(order[keyIndex]?.isDescending));
}

export function getPosition(type: RowType, order: Order, id: Id, row: Row): Position {
  const sortKeys = order.map(({ name }) =>
    name === type.definition.key ? id : encodeIndexedValue(type.getPropertyType(name), getOwn(row, name)),
  );
  return [...sortKeys, id];
}

export function comparePositions(order: Order, a: Position, b: Position): number {
  for (let index = 0; index < a.length; index++) {
    const left = a[index] as Key;
    const right = b[index] as Key;
    if (left === right) continue;
    const isReversed =
      order[index]?.isDescending === true && left !== ABSENT_SORT_KEY && right !== ABSENT_SORT_KEY;
    return left < right === isReversed ? 1 : -1;
  }
  return 0;
}

/** Encodes the prefix, each sort key as `<length>:<bytes>`, and the id. */
export function formatCursor(type: RowType, { order, position }: Cursor): string {
  const sortKeys = order.map((_, index) => `${position[index]?.length}:${position[index]}`);
  return Buffer.from(getCursorPrefix(type, order) + sortKeys.join('') + position.at(-1), 'latin1').toString(
    'base64url',
  );
}

/** `orders` are those in which the query may have been listed. */
export function parseCursor(type: RowType, orders: Order[], text: string): Cursor {
  const bytes = Buffer.from(text, 'base64url').toString('latin1');
  for (const order of orders) {
    const prefix = getCursorPrefix(type, order);
    if (!bytes.startsWith(prefix)) continue;
    let rest = bytes.slice(prefix.length);
    const position = order.map(() => {
      const start = rest.indexOf(':') + 1;
      const sortKey = rest.slice(start, start + Number.parseInt(rest));
      rest = rest.slice(start + sortKey.length);
      return sortKey;
    });
    position.push(rest);
    if (position.every((key) => key.length <= MAX_KEY_BYTES)) return { order, position };
  }
  throw new GatewayError(
    'invalid_cursor',
    'The cursor is not valid for this store and sort order; pass the X-Next-Cursor header unchanged.',
  );
}

/** Identifies the key type and the order, so that a cursor is rejected after either changes. */
function getCursorPrefix(type: RowType, order: Order): string {
  const keyPrefix = type.maxIntegerKey === undefined ? 's1:' : 'n1:';
  if (order.length === 0) return keyPrefix;
  const fields = order.map(
    ({ name, isDescending }) => `${isDescending ? '-' : ''}${name}/${type.getPropertyType(name).kind}`,
  );
  return `${SORTED_CURSOR_PREFIX}${fields.join()}:${keyPrefix}`;
}
