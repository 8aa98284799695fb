// A catalog's lake and Trino options. The dialog imports this file.
import { GatewayError } from '../../lib/errors';
import { number, text, type Values } from '../../lib/options/declare';
import { toSqlName } from '../names';

export const ENGINES = ['duckdb', 'trino'] as const;
export type Engine = (typeof ENGINES)[number];

/** The suffix of the Trino schema that contains a namespace's external tables. */
export const FILES_SCHEMA_SUFFIX = '__files';

export const lakeOptions = {
  lakeDir: text(),
  lakeIntervalSeconds: number({ default: 60, minimum: 0.1, maximum: 86_400 }),
  trinoUrl: text({ check: validateTrinoUrl }),
  trinoCatalog: text({ default: 'hive', check: validateTrinoCatalog }),
  /** The lake's path or URL on Trino's machines. Defaults to `lakeDir`. */
  trinoLakeDir: text(),
};

export const trinoCredentials = {
  trinoUser: 'text',
  trinoPassword: 'password',
  trinoToken: 'password',
} as const;

export type TrinoCredentials = { [K in keyof typeof trinoCredentials]?: string | undefined };

export interface TrinoSettings extends TrinoCredentials {
  url: string;
  catalog: string;
  lakeDir: string | undefined;
}

export interface LakeSettings {
  namespace: string;
  /** Absolute. Without it, the catalog only queries what other machines publish. */
  directory: string | undefined;
  intervalSeconds: number;
  trino: TrinoSettings | undefined;
}

export function toLakeSettings(
  options: Values<typeof lakeOptions> & { namespace: string },
  { trinoUser, trinoPassword, trinoToken }: TrinoCredentials,
  resolveUserPath: (path: string) => string,
): LakeSettings | undefined {
  const { namespace, lakeDir, lakeIntervalSeconds, trinoUrl: url, trinoCatalog, trinoLakeDir } = options;
  if (lakeDir === undefined && url === undefined) return undefined;
  if (toSqlName(namespace).endsWith(FILES_SCHEMA_SUFFIX))
    throw new GatewayError(
      'invalid_option',
      `Namespace "${namespace}" must not end in ${FILES_SCHEMA_SUFFIX} when "lakeDir" or "trinoUrl" is set.`,
    );
  const directory = lakeDir === undefined ? undefined : resolveUserPath(lakeDir);
  const trino = { catalog: trinoCatalog, lakeDir: trinoLakeDir, trinoUser, trinoPassword, trinoToken };
  return {
    namespace,
    directory,
    intervalSeconds: lakeIntervalSeconds,
    trino: url === undefined ? undefined : { ...trino, url },
  };
}

function validateTrinoUrl(url: string): void {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
    throw new GatewayError(
      'invalid_input',
      'Expected an HTTP or HTTPS URL, such as https://trino.example.org:8443.',
    );
  const { username, password } = new URL(url);
  if (username || password)
    throw new GatewayError(
      'invalid_input',
      "Put Trino's user and password in their own fields, not in the URL.",
    );
}

function validateTrinoCatalog(name: string): void {
  if (!/^[a-z0-9_-]+$/.test(name))
    throw new GatewayError(
      'invalid_input',
      'A Trino catalog name may contain only lower-case letters, digits, - and _.',
    );
}
