import type { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { ServerOptions } from 'node:https';
import { GatewayError, getErrorMessage } from '../lib/errors';
import { type KeyStore, readKeyStore } from './key-stores';
import type { ListenerOptions, ListenerSecrets } from './options';

/** The part of core's `tls-config` that a server can use. */
export type CoreTls = Pick<ServerOptions, 'key' | 'cert' | 'ca' | 'passphrase'>;

/** Returns the HTTPS server's options, or undefined for plain HTTP. Store paths must be absolute. */
export function createTlsOptions(
  options: ListenerOptions,
  secrets: ListenerSecrets,
  core: CoreTls | undefined,
): ServerOptions | undefined {
  const { keyPassword, keyStorePassword = keyPassword ?? '' } = secrets;
  // Stores given as data share one password, unless the trust store has its own.
  const { trustStorePassword = secrets.trustStoreData ? keyStorePassword : '' } = secrets;
  const keyStore = loadStore('keyStore', options.keyStore, secrets.keyStoreData, keyStorePassword);
  const trustStore = loadStore('trustStore', options.trustStore, secrets.trustStoreData, trustStorePassword);
  if (keyStore && core)
    throw new GatewayError('invalid_input', 'Set either a TLS configuration or a key store, not both.');
  if (trustStore?.certificates.length === 0)
    throw new GatewayError('invalid_input', 'The trustStore holds no certificate.');

  const identity = keyStore
    ? selectIdentity(keyStore, options.certificateAlias, keyPassword ?? keyStorePassword)
    : core;
  const ca = trustStore?.certificates.map(String) ?? core?.ca;
  if (options.authorizedDn !== undefined && options.authorizedDn !== '.*' && !ca) {
    throw new GatewayError(
      'invalid_input',
      'authorizedDn checks client certificates, so it needs a trustStore or a CA certificate.',
    );
  }
  if (!identity?.key) {
    if (core || ca || options.certificateAlias)
      throw new GatewayError('invalid_input', 'HTTPS needs a certificate and its key.');
    return undefined;
  }
  const clientAuthOptions = ca ? { ca, requestCert: true, rejectUnauthorized: true } : {};
  return { key: identity.key, cert: identity.cert, passphrase: identity.passphrase, ...clientAuthOptions };
}

function loadStore(
  name: string,
  path: string | undefined,
  data: string | undefined,
  password: string,
): KeyStore | undefined {
  if (path && data) throw new GatewayError('invalid_input', `Set either ${name} or ${name}Data, not both.`);
  if (!path && !data) return undefined;
  try {
    return readKeyStore(path ? readFileSync(path) : Buffer.from(data ?? '', 'base64'), password);
  } catch (error) {
    if (/password/i.test(getErrorMessage(error)))
      throw new GatewayError('invalid_input', `Wrong password for the ${name}; check ${name}Password.`);
    throw new GatewayError(
      'invalid_input',
      `The ${name} cannot be read as JKS, PKCS#12 or PEM: ${getErrorMessage(error)}`,
    );
  }
}

function selectIdentity(
  { keys: keyEntries, certificates }: KeyStore,
  alias: string | undefined,
  password: string,
): CoreTls {
  if (keyEntries.length === 0) throw new GatewayError('invalid_input', 'The keyStore holds no private key.');
  const matchingKeys = keyEntries.filter(
    (key) => !alias || !key.alias || key.alias.toLowerCase() === alias.toLowerCase(),
  );
  const [selectedKey] = matchingKeys;
  if (!selectedKey || matchingKeys.length > 1) {
    throw new GatewayError(
      'invalid_input',
      `Set certificateAlias to one key of the keyStore: ${keyEntries.map((key) => key.alias).join(', ')}.`,
    );
  }
  let key;
  try {
    key = selectedKey.open(password);
  } catch {
    throw new GatewayError('invalid_input', 'Wrong password for the private key; check keyPassword.');
  }
  const leaf = certificates.find((certificate) => certificate.checkPrivateKey(key));
  if (!leaf)
    throw new GatewayError('invalid_input', 'The keyStore holds no certificate for its private key.');
  return {
    key: key.export({ type: 'pkcs8', format: 'pem' }),
    cert: buildCertificateChain(leaf, certificates).join(''),
  };
}

function buildCertificateChain(leaf: X509Certificate, certificates: X509Certificate[]): X509Certificate[] {
  const others = certificates.filter(({ fingerprint256 }) => fingerprint256 !== leaf.fingerprint256);
  const issuer = others.find((candidate) => leaf.checkIssued(candidate));
  return issuer ? [leaf, ...buildCertificateChain(issuer, others)] : [leaf];
}
