import { GatewayError } from '../../lib/errors';
import type { Secrets, Settings } from '../options';
import { checkHeaderName, getConfiguredOrigin } from './checks';
import { OAuth2Authenticator, type OAuth2Dependencies } from './oauth2';
import { type Request, validateHeaderValue } from './request-builder';

export interface Authenticator {
  /** Returns the request with its credentials. Called only for requests to the configured origin. */
  authorize(request: Request): Request | Promise<Request>;
  /** Called with an authorized request that got status 401. If defined, that request is sent once more. */
  invalidateToken?(rejectedRequest: Request): void;
  /** Resolves when no token request is pending. */
  waitUntilIdle?(): Promise<unknown>;
}

export function createAuthenticator(
  settings: Settings,
  secrets: Secrets,
  deps: OAuth2Dependencies,
): Authenticator {
  const { redactor } = deps;
  const { auth, apiKeyName, apiKeyIn, url } = settings;
  if (auth === 'none') return { authorize: (request) => request };
  if (getConfiguredOrigin(url) === undefined)
    throw new GatewayError(
      'invalid_input',
      `With auth "${auth}", the host must be written in the URL, not taken from a message.`,
    );
  const requireSecret = (name: keyof Secrets): string => {
    const secret = secrets[name];
    if (secret === undefined)
      throw new GatewayError('invalid_input', `Authentication "${auth}" needs the credential "${name}".`);
    return secret;
  };

  if (auth === 'oauth2') {
    const client = { id: requireSecret('clientId'), secret: requireSecret('clientSecret') };
    return new OAuth2Authenticator(settings, client, deps);
  }
  if (auth === 'oauth2Refresh') {
    // A public client has no secret.
    const client = {
      id: requireSecret('clientId'),
      secret: secrets.clientSecret,
      refreshToken: requireSecret('refreshToken').trim(),
    };
    return new OAuth2Authenticator(settings, client, deps);
  }
  if (auth === 'basic') {
    const { username = '', password = '' } = secrets;
    const encoded = Buffer.from(`${username}:${password}`).toString('base64');
    // Some APIs take their key as the user name, with no password.
    redactor.add(password || requireSecret('username'));
    redactor.add(encoded);
    return createHeaderAuthenticator('authorization', `Basic ${encoded}`);
  }
  const secret = requireSecret(auth === 'bearer' ? 'token' : 'apiKey').trim();
  redactor.add(secret);
  if (auth === 'bearer') return createHeaderAuthenticator('authorization', `Bearer ${secret}`);
  return (apiKeyIn === 'header' ? createHeaderAuthenticator : createQueryAuthenticator)(apiKeyName, secret);
}

function createHeaderAuthenticator(name: string, value: string): Authenticator {
  checkHeaderName(name);
  const header = { [name.toLowerCase()]: validateHeaderValue(name, value) };
  return { authorize: (request) => ({ ...request, headers: { ...request.headers, ...header } }) };
}

function createQueryAuthenticator(name: string, value: string): Authenticator {
  return {
    authorize(request) {
      const url = new URL(request.url);
      url.search += `${url.search ? '&' : ''}${encodeURIComponent(name)}=${encodeURIComponent(value)}`;
      return { ...request, url };
    },
  };
}
