import { GatewayError } from '../lib/errors';
import { escapeRoutePath } from '../lib/http/paths';
import { choice, unknown, boolean, group, integer, list, text, type Values } from '../lib/options/declare';
import { endpointOptions } from '../lib/options/endpoint';
import { parseSchema } from '../lib/schema/parse';
import { parseHeaders } from './http/headers';
import { DEFAULT_WINDOW, parseWindow } from './window/spec';

const portOptions = {
  name: text(),
  window: text({ default: DEFAULT_WINDOW, check: parseWindow }),
  partitionBy: list(text()),
  schema: unknown({ check: parseSchema }),
};

export const options = {
  name: text({ default: 'view', check: escapeRoutePath }),
  ports: list(group(portOptions), { default: [{ window: DEFAULT_WINDOW }] }),
  partitionKey: list(text()),
  namedPartitionQuery: boolean(),
  forceEmpty: boolean(),
  headers: list(text(), { check: parseHeaders }),
  context: text({ check: escapeRoutePath }),
  contextResourceBase: text(),
  topicAttribute: text(),
  persist: boolean(),
  emit: boolean(),
  emitFormat: choice(['tuples', 'stats'], { default: 'tuples' }),
  emitEvictions: boolean(),
  maxTuples: integer({ default: 1_000_000, minimum: 1 }),
  maxPartitions: integer({ default: 100_000, minimum: 1 }),
  maxMegabytes: integer({ default: 512, minimum: 1 }),
  ...endpointOptions,
};

export type ViewOptions = Values<typeof options>;
export type PortOptions = Values<typeof portOptions>;

/** The unescaped path prefix of the port at `index`. */
export function getPortPath({ context = '', name = '' }: Partial<ViewOptions>, index: number): string {
  return `${context}/${name}/ports/input/${index}`;
}

export function toUrlPath(path: string): string {
  return `/${path.split('/').filter(Boolean).map(encodeURIComponent).join('/')}`;
}

export function assertContextIsSet({ context, contextResourceBase }: ViewOptions): void {
  if (contextResourceBase !== undefined && context === undefined) {
    throw new GatewayError('invalid_option', 'contextResourceBase needs a context to be served under.');
  }
}
