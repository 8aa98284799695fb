import { escapeRoutePath } from '../lib/http/paths';
import { unknown, choice, integer, number, text, type Values } from '../lib/options/declare';
import { endpointCredentials, endpointOptions } from '../lib/options/endpoint';
import { compileNamePattern } from './mapping/java-pattern';
import { parseNameMappings } from './mapping/rules';
import { encodeForOrion } from './subscription/orion-encoding';
import { validateServicePath, subscriptionOption } from './subscription/options';

export const options = {
  name: text(),
  path: text({ default: 'contentListener', check: escapeRoutePath }),
  defaultService: text({ default: 'default' }),
  defaultServicePath: text({ default: '/', check: validateServicePath }),
  payloadFormat: choice(['received', 'keyValues'], { default: 'received' }),
  nameMappings: unknown({ check: parseNameMappings }),
  headerPattern: text({ check: (pattern: string) => compileNamePattern(pattern) }),
  returnCode: integer({ default: 200, minimum: 200, maximum: 599 }),
  maxBytesPerSecond: number({ exclusiveMinimum: 0 }),
  maxUnconfirmedSeconds: number({ default: 60, exclusiveMinimum: 0, maximum: 86_400 }),
  subscription: subscriptionOption,
  ...endpointOptions,
};

export type Settings = Values<typeof options>;

export const credentials = { ...endpointCredentials, brokerToken: 'password' } as const;

/** Returns the percent-encoded base path. */
export function getUrlPath({ path }: Pick<Settings, 'path'>): string {
  return `/${path.split('/').filter(Boolean).map(encodeForOrion).join('/')}`;
}
