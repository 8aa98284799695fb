import type { Fields } from '../../lib/json/objects';
import type { Secrets } from '../options';
import { getConfiguredOrigin } from '../request/checks';
import { isCredential } from '../request/selection';
import type { Paging } from './request';

/** A value with a placeholder is not extracted: credentials are not templates, and Node-RED expands `${…}` and `$(…)` in them. */
const PLACEHOLDER_START = /\{\{|\$[{(]/;

interface Secret {
  location: 'header' | 'query';
  name: string;
  value: string;
  /** The headers or parameters that contain it. */
  pairs: Fields;
}

function findSecrets(location: Secret['location'], pairs: unknown = {}): Secret[] {
  return Object.entries(pairs as Record<string, string>)
    .filter(([name, value]) => isCredential(name, location) && value.trim() && !PLACEHOLDER_START.test(value))
    .map(([name, value]) => ({ location, name, value, pairs: pairs as Fields }));
}

/** Moves the job's Authorization header or API key from `config` to credentials, which are not exported with flows. */
export function extractCredentials(config: Fields, paging: Paging | undefined): Secrets {
  if (getConfiguredOrigin(String(config.url)) === undefined) return {};
  const secrets = [...findSecrets('header', config.headers), ...findSecrets('query', config.params)].filter(
    ({ name }) => name.toLowerCase() !== paging?.field.toLowerCase(),
  );
  const authorization = secrets.find(({ name }) => name.toLowerCase() === 'authorization');
  const secret = authorization ?? secrets[0];
  if (!secret) return {};
  delete secret.pairs[secret.name];

  const [, scheme = '', token = ''] = /^(basic|bearer) +(\S+)$/i.exec(authorization?.value ?? '') ?? [];
  const auth = scheme.toLowerCase();
  const decoded = auth === 'basic' ? Buffer.from(token, 'base64').toString() : '';
  const [, username, password] = /^([^:\uFFFD]+):([^\uFFFD]*)$/.exec(decoded) ?? [];
  if (auth === 'bearer' || (username !== undefined && !PLACEHOLDER_START.test(decoded))) {
    config.auth = auth;
    return auth === 'bearer' ? { token } : { username, password };
  }
  Object.assign(config, { auth: 'apiKey', apiKeyName: secret.name, apiKeyIn: secret.location });
  return { apiKey: secret.value };
}
