import { GatewayError, getErrorMessage } from '../lib/errors';
import { parseSchema } from '../lib/schema/parse';
import { type Field, formatType } from '../lib/schema/types';
import type { PortOptions, ViewOptions } from './options';
import { DEFAULT_WINDOW, parseWindow, type WindowSpec } from './window/spec';

/** One port's options, parsed and checked against each other. */
export interface PortConfig {
  name: string;
  window: WindowSpec;
  keys: string[];
  /** Undefined when the attributes are inferred. */
  fields: Field[] | undefined;
  topicAttribute: string | undefined;
}

const DELTA_KINDS = ['integer', 'float', 'decimal', 'timestamp', 'json'];

export function resolvePorts({
  ports,
  partitionKey,
  topicAttribute,
}: Pick<ViewOptions, 'ports' | 'partitionKey' | 'topicAttribute'>): PortConfig[] {
  const portOptions: Partial<PortOptions>[] = ports.length > 0 ? ports : [{}];
  return portOptions.map((port, index) => {
    try {
      return { ...resolvePort(port, partitionKey), name: port.name ?? `port${index}`, topicAttribute };
    } catch (error) {
      throw createPortError(`Port ${index}: ${getErrorMessage(error)}`);
    }
  });
}

function resolvePort(
  port: Partial<PortOptions>,
  partitionKey?: string[],
): Omit<PortConfig, 'name' | 'topicAttribute'> {
  const portKeys = splitNames(port.partitionBy);
  const sharedKeys = splitNames(partitionKey);
  if (portKeys.length > 0 && sharedKeys.length > 0)
    throw createPortError('Set partitionBy or partitionKey, not both.');
  const keys = [...portKeys, ...sharedKeys];
  const duplicateKey = keys.find((key, index) => keys.indexOf(key) < index);
  if (duplicateKey !== undefined)
    throw createPortError(`The partition key "${duplicateKey}" is given twice.`);

  const window = parseWindow(port.window ?? DEFAULT_WINDOW);
  if (window.partitioned && keys.length === 0) {
    throw createPortError('The window is partitioned; name its key in partitionBy or partitionKey.');
  }
  const fields = port.schema === undefined ? undefined : parseSchema(port.schema);
  if (fields) assertAttributesInSchema(fields, keys, window);
  return { window: { ...window, partitioned: keys.length > 0 }, keys, fields };
}

/** Each item may itself be a comma list. */
function splitNames(items: string[] = []): string[] {
  return items.flatMap((item) => item.split(',').map((name) => name.trim())).filter((name) => name !== '');
}

function assertAttributesInSchema(fields: Field[], keys: string[], { eviction, trigger }: WindowSpec): void {
  const getField = (name: string, role: string): Field => {
    const field = fields.find((candidate) => candidate.name === name);
    if (!field) throw createPortError(`The ${role} "${name}" is not in the schema.`);
    return field;
  };
  for (const key of keys) getField(key, 'partition key');
  for (const policy of [eviction, trigger]) {
    if (policy?.kind !== 'delta') continue;
    const { name, type } = getField(policy.attribute, 'delta attribute');
    if (!DELTA_KINDS.includes(type.kind)) {
      throw createPortError(
        `The delta attribute "${name}" must be a number or timestamp, not ${formatType(type)}.`,
      );
    }
  }
}

function createPortError(message: string): GatewayError {
  return new GatewayError('invalid_option', message);
}
