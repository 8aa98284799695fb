import { GatewayError } from '../../lib/errors';
import type { ViewOptions } from '../options';
import type { Port } from '../port';
import { toPartitionId } from '../tuples/partition-key';
import type { Partition } from '../window/partition';

export type QueryOptions = Pick<ViewOptions, 'namedPartitionQuery' | 'forceEmpty'>;

/** The partitions that a request selects. */
export interface Selection {
  /** Set if every key is specified, so that at most this partition matches. */
  id?: string;
  includes(partition: Partition): boolean;
  listPartitions(): Iterable<Partition>;
}

/** The parsed query parameters of a request to a port. */
export interface Query {
  selection: Selection;
  attributes: string[];
  suppressed: string[];
  isCsv: boolean;
  escapeFormulas: boolean;
  callback: string | undefined;
  offset: number;
  limit: number;
  /** For events: how many of each partition's newest tuples to follow. */
  last: number;
}

/** An identifier or property path, which cannot contain executable code. */
const CALLBACK_PATTERN = /^[A-Za-z_$][\w$]*(?:\.[A-Za-z_$][\w$]*|\[\d+\])*$/;
const MAX_CALLBACK_LENGTH = 200;
const EMPTY_SELECTION: Selection = { includes: () => false, listPartitions: () => [] };

export function parseQuery(params: URLSearchParams, port: Port, options: QueryOptions): Query {
  // With `namedPartitionQuery`, a key shadows the parameter of the same name.
  const getValues = (name: string): string[] =>
    options.namedPartitionQuery && port.config.keys.includes(name) ? [] : params.getAll(name);
  const parseCount = (name: string, defaultValue: number): number => {
    const [text] = getValues(name);
    if (text === undefined) return defaultValue;
    if (!/^\d{1,15}$/.test(text))
      throw createQueryError(`"${name}" must be a whole number from 0 up, not "${text}".`);
    return Number(text);
  };

  const format = getValues('format')[0]?.toLowerCase() ?? 'json';
  if (format !== 'json' && format !== 'csv')
    throw createQueryError(`"format" must be json or csv, not "${format}".`);
  const [escapeFormulas = 'true'] = getValues('escapeFormulas');
  if (escapeFormulas !== 'true' && escapeFormulas !== 'false')
    throw createQueryError(`"escapeFormulas" must be true or false, not "${escapeFormulas}".`);
  const [callback] = getValues('callback');
  if (callback !== undefined && (callback.length > MAX_CALLBACK_LENGTH || !CALLBACK_PATTERN.test(callback))) {
    throw createQueryError('"callback" must be the name of a JavaScript function, such as show or app.show.');
  }
  if (callback !== undefined && format === 'csv')
    throw createQueryError('"callback" cannot wrap format=csv.');
  return {
    selection: selectPartitions(port, getRequestedKey(params, port, options), options),
    attributes: [...new Set(getValues('attribute'))],
    suppressed: getValues('suppress'),
    isCsv: format === 'csv',
    escapeFormulas: escapeFormulas === 'true',
    callback,
    offset: parseCount('offset', 0),
    limit: parseCount('limit', Infinity),
    last: parseCount('last', Infinity),
  };
}

/** The requested value of each key attribute, or null where any value matches. */
function getRequestedKey(
  params: URLSearchParams,
  { config: { keys } }: Port,
  options: QueryOptions,
): (string | null)[] {
  if (options.namedPartitionQuery) return keys.map((key) => params.get(key));
  const values = params.getAll('partition');
  if (keys.length > 0 && values.length > 0 && values.length !== keys.length) {
    throw createQueryError(
      `Give one "partition" value for each key, in this order: ${keys.join(', ')}. The URL has ${values.length}.`,
    );
  }
  return keys.map((_, index) => values[index] ?? null);
}

function selectPartitions(
  { window, codec }: Port,
  requestedKey: (string | null)[],
  { forceEmpty }: QueryOptions,
): Selection {
  const { partitions } = window;
  if (requestedKey.every((text) => text === null)) {
    return forceEmpty && requestedKey.length > 0
      ? EMPTY_SELECTION
      : { includes: () => true, listPartitions: () => partitions };
  }
  const keyTexts = requestedKey.map((text, index) =>
    text === null ? null : codec.parseKeyParameter(text, index),
  );
  if (keyTexts.every((text) => text !== null)) {
    const id = toPartitionId(keyTexts);
    const findPartition = (): Partition[] =>
      [partitions.get(id)].filter((partition) => partition !== undefined);
    return { id, includes: (partition) => partition.id === id, listPartitions: findPartition };
  }
  const includes = ({ key }: Partition): boolean =>
    keyTexts.every((text, index) => text === null || text === codec.formatKeyValue(key[index], index));
  return { includes, listPartitions: () => [...partitions].filter(includes) };
}

export function createQueryError(message: string): GatewayError {
  return new GatewayError('invalid_query', message);
}
