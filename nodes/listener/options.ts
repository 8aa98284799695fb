import { integer, reference, text, type Values } from '../lib/options/declare';

/** The pattern must match the whole name. */
export function compileDnPattern(source: string): RegExp {
  return new RegExp(`^(?:${new RegExp(source).source})$`);
}

export const listenerOptions = {
  name: text(),
  port: integer({ default: 8080, minimum: 0, maximum: 65_535 }),
  host: text(),
  tls: reference('tls-config'),
  keyStore: text(),
  certificateAlias: text(),
  trustStore: text(),
  authorizedDn: text({ check: compileDnPattern }),
};

export type ListenerOptions = Values<typeof listenerOptions>;

export const listenerCredentials = {
  keyPassword: 'password',
  keyStorePassword: 'password',
  trustStorePassword: 'password',
  keyStoreData: 'password',
  trustStoreData: 'password',
} as const;

export type ListenerSecrets = { [Name in keyof typeof listenerCredentials]?: string };
