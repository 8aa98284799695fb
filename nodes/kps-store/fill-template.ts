import { GatewayError } from '../lib/errors';
import { deploys } from '../lib/flow-control/deploys';
import type { Fields } from '../lib/json/objects';
import { getPropertyPath } from '../lib/json/property-path';
import { writeJson } from '../lib/json/write';
import { lazy } from '../lib/lazy';
import { TypeMismatchError } from '../lib/schema/type-mismatch';
import type { Type } from '../lib/schema/types';
import { createWriter } from '../lib/schema/write';
import { stores } from './registry';
import type { Selector } from './selector';
import type { Store } from './store/store';

const MISSING_VALUE_TEXT = '[invalid field]';
const JSON_TYPE: Type = { kind: 'json' };

// `msg.req` and similar are class instances, which `getPropertyPath` does not read.
const getAtPath = lazy(() => require('lodash/get') as typeof import('lodash/get'));

/** A selector's result is never evaluated as a selector. */
export async function fillTemplate(segments: (string | Selector)[], msg: Fields): Promise<string> {
  const texts = segments.map(async (segment) =>
    typeof segment === 'string' ? segment : evaluateSelector(segment, msg),
  );
  return (await Promise.all(texts)).join('');
}

async function evaluateSelector(selector: Selector, msg: Fields): Promise<string> {
  if ('path' in selector) return formatValue(getAtPath()(msg, selector.path), JSON_TYPE);
  const { alias, parts, properties } = selector;
  const keyParts = parts.map((part) => ('value' in part ? part.value : getAtPath()(msg, part.path)));
  if (!stores.has(alias)) await deploys.waitUntilEnded();
  const store = stores.get(alias);
  if (!store) throw new GatewayError('invalid_selector', `No table has the alias "${alias}".`);
  const text = await findRow(store, keyParts);
  if (text === undefined || properties.length === 0) return text ?? MISSING_VALUE_TEXT;

  const type = properties.reduce(getChildType, { kind: 'record', fields: store.type.fields });
  return formatValue(getPropertyPath(store.type.parseRow(text), properties), type);
}

/** Finds a row by the secondary key if the table has one, else by the primary key. */
async function findRow(store: Store, keyParts: unknown[]): Promise<string | undefined> {
  const { key, readKey } = store.table.definition;
  const names = readKey.length > 0 ? readKey : [key];
  if (keyParts.length !== names.length) {
    throw new GatewayError(
      'invalid_selector',
      `A selector of "${store.table.name}" needs one [value] for each of: ${names.join(', ')}.`,
    );
  }
  await store.flushWrites();
  try {
    if (keyParts.some((part) => part === undefined || part === null)) return undefined;
    if (readKey.length > 0) return await store.getByReadKey(keyParts);
    return await store.get(store.type.encodeId(store.type.convertKey(keyParts[0])));
  } catch (error) {
    // No row can have a key that is invalid for its type.
    if (error instanceof TypeMismatchError || (error as { code?: string }).code === 'invalid_key')
      return undefined;
    throw error;
  }
}

function getChildType(type: Type, name: string): Type {
  if (type.kind === 'record') return type.fields.find((field) => field.name === name)?.type ?? JSON_TYPE;
  if (type.kind === 'array') return type.items;
  return type.kind === 'map' ? type.values : JSON_TYPE;
}

function formatValue(value: unknown, type: Type): string {
  if (value === undefined || value === null) return MISSING_VALUE_TEXT;
  if (typeof value === 'string') return value;
  return typeof value === 'object' ? createWriter(type)(value) : writeJson(value);
}
