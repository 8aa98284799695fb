import { GatewayError } from '../../lib/errors';
import { type Fields, isRecord } from '../../lib/json/objects';
import { isEnvReference, readOptions } from '../../lib/options/read';
import { AUTH_CREDENTIALS, options, type Secrets, type Settings } from '../options';
import { getConfiguredOrigin } from '../request/checks';

/** The value that the Node-RED editor has in place of a stored password. */
const STORED_PASSWORD_PLACEHOLDER = '__PWRD__';

/** The options and secrets of a deployed node, which its preview may use. */
export interface DeployedConfig {
  settings: Settings;
  secrets: Secrets;
}

/** Serializes the options that determine which servers receive a secret. */
function getSecretDestination({ url, auth, tokenUrl, proxy, tls }: Settings): string | undefined {
  const origin = getConfiguredOrigin(url);
  const issuer = auth.startsWith('oauth2') ? getConfiguredOrigin(tokenUrl ?? '') : '';
  return origin && JSON.stringify([origin, issuer, proxy, tls]);
}

/**
 * Returns the options and secrets for a preview. Throws if a stored secret or an environment variable
 * would be sent to a destination other than the deployed node's.
 */
export function resolvePreviewConfig(
  config: Fields,
  enteredSecrets: Secrets,
  deployed: DeployedConfig | undefined,
  getEnv: (name: string) => unknown,
): DeployedConfig {
  const storedSecretNames: string[] = [];
  const resolve = (value: unknown, option: string): unknown => {
    if (isRecord(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, child]) => [key, resolve(child, option || key)]),
      );
    const envValue = isEnvReference(value) ? getEnv((value as string).slice(2, -1)) : undefined;
    if (envValue === undefined || envValue === '') return value;
    if (option !== 'url' && option !== 'tokenUrl') storedSecretNames.push(value as string);
    return envValue;
  };
  const settings = readOptions(options, resolve(config, '') as Fields);
  const secrets: Secrets = {};
  for (const name of AUTH_CREDENTIALS[settings.auth]) {
    const value = enteredSecrets[name];
    if (value === undefined || value === '') continue;
    const isStored = value === STORED_PASSWORD_PLACEHOLDER || isEnvReference(value);
    if (isStored) storedSecretNames.push(`the stored ${name}`);
    secrets[name] = isStored ? deployed?.secrets[name] : value;
  }
  const destination = getSecretDestination(settings);
  if (
    storedSecretNames.length > 0 &&
    !(deployed && destination && destination === getSecretDestination(deployed.settings))
  ) {
    const message = `Preview sends ${storedSecretNames[0]} only to the host, and by the proxy and TLS settings, that this node is deployed with. Enter the value, or deploy first.`;
    throw new GatewayError('credential_scope_violation', message);
  }
  return { settings, secrets };
}
