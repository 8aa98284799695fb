import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import type { pkcs12 } from 'node-forge';
import { lazy } from '../lib/lazy';

const loadJks = lazy(() => require('jks-js') as typeof import('jks-js'));
const loadForge = lazy(() => require('node-forge') as typeof import('node-forge'));

/** The contents of a JKS, PKCS#12 or PEM file. Only the selected key is decrypted. */
export interface KeyStore {
  keys: { alias: string | undefined; open(password: string): KeyObject }[];
  certificates: X509Certificate[];
}

const JKS_MAGIC = Buffer.from('feedfeed', 'hex');

export function readKeyStore(bytes: Buffer, password: string): KeyStore {
  if (bytes.subarray(0, JKS_MAGIC.length).equals(JKS_MAGIC)) return readJks(bytes, password);
  return bytes.includes('-----BEGIN ') ? readPem(bytes.toString()) : readPkcs12(bytes, password);
}

function readJks(bytes: Buffer, password: string): KeyStore {
  const store: KeyStore = { keys: [], certificates: [] };
  for (const entry of loadJks().parseJks(bytes, password)) {
    const chain = 'chain' in entry ? entry.chain : [entry.cert];
    store.certificates.push(...chain.map(({ value }) => new X509Certificate(value)));
    if (!('chain' in entry)) continue;
    const open = (secret: string): KeyObject =>
      createPrivateKey(loadJks().decrypt(entry.protectedPrivateKey, secret));
    store.keys.push({ alias: entry.alias, open });
  }
  return store;
}

function readPem(text: string): KeyStore {
  const blocks = text.match(/-----BEGIN [A-Z0-9 ]+-----[^]+?-----END [A-Z0-9 ]+-----/g) ?? [];
  return {
    keys: blocks
      .filter((block) => block.includes('PRIVATE KEY-----'))
      .map((key) => ({ alias: undefined, open: (passphrase) => createPrivateKey({ key, passphrase }) })),
    certificates: blocks
      .filter((block) => block.includes('CERTIFICATE-----'))
      .map((pem) => new X509Certificate(pem)),
  };
}

/** Node.js reads PKCS#12 too, but cannot pick an alias or read a store that holds only certificates. */
function readPkcs12(bytes: Buffer, password: string): KeyStore {
  const { asn1, pki } = loadForge();
  const file = withUtf8Pbes2(() =>
    loadForge().pkcs12.pkcs12FromAsn1(asn1.fromDer(bytes.toString('binary')), password),
  );
  const bags = file.safeContents.flatMap(({ safeBags }) => safeBags);
  const toDer = (value: pkcs12.Bag['asn1']): Buffer => Buffer.from(asn1.toDer(value).getBytes(), 'binary');
  // The library decodes RSA, and leaves any other algorithm as ASN.1.
  return {
    keys: bags
      .filter(({ type }) => type !== pki.oids.certBag)
      .map(({ key, asn1: info, attributes }) => ({
        alias: attributes.friendlyName?.[0],
        open: () =>
          createPrivateKey(
            key ? pki.privateKeyToPem(key) : { key: toDer(info), format: 'der', type: 'pkcs8' },
          ),
      })),
    certificates: bags
      .filter(({ type }) => type === pki.oids.certBag)
      .map(({ cert, asn1: value }) => new X509Certificate(toDer(cert ? pki.certificateToAsn1(cert) : value))),
  };
}

type CipherFactory = (oid: string, parameters: unknown, password: string, ...rest: unknown[]) => unknown;

/**
 * PKCS#12 encodes its password as UTF-16 for the MAC and legacy ciphers, and as UTF-8 for PBES2. node-forge
 * takes one password and passes it to PBES2 as Latin-1, so that step is replaced while `decode` runs.
 */
function withUtf8Pbes2<T>(decode: () => T): T {
  const { pbe } = loadForge().pki as unknown as { pbe: { getCipherForPBES2: CipherFactory } };
  const original = pbe.getCipherForPBES2;
  pbe.getCipherForPBES2 = (oid, parameters, password, ...rest) =>
    original(oid, parameters, Buffer.from(password).toString('binary'), ...rest);
  try {
    return decode();
  } finally {
    pbe.getCipherForPBES2 = original;
  }
}
