import { execSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { waitForListenerPort } from '../support/gateway';
import { startNodeRed } from '../support/node-red';

const EC = '-newkey ec -pkeyopt ec_paramgen_curve:P-256';
const LOCAL = '-addext subjectAltName=IP:127.0.0.1';
const createIssueCommand = (name, issuer, subject, key, extraArguments = '') =>
  `openssl req -x509 ${key} -nodes -days 2 -keyout ${name}.key -out ${name}.crt -subj "${subject}" ${extraArguments}` +
  (issuer ? ` -CA ${issuer}.crt -CAkey ${issuer}.key` : '');
const createKeytoolCommand = (alias, algorithm, store) =>
  `keytool -genkeypair -alias ${alias} -keyalg ${algorithm} -dname CN=${alias} -ext san=ip:127.0.0.1 -storepass storepass ${store}`;

/** The password and openssl's cipher options, by file name. */
const NON_ASCII_STORES = {
  'pbes2.p12': ['contraseña', ''],
  'astral.p12': ['密码🔑', ''],
  'legacy.p12': ['contraseña', '-keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1'],
  'mixed.p12': ['contraseña', '-certpbe PBE-SHA1-3DES'],
};

const SETUP_COMMANDS = [
  createIssueCommand('root', '', '/CN=Root', EC),
  createIssueCommand('middle', 'root', '/CN=Middle', EC),
  createIssueCommand('server', 'middle', '/CN=server', '-newkey rsa:2048', LOCAL),
  createIssueCommand('broker', 'root', '/O=City/CN=broker', EC),
  createIssueCommand('visitor', 'root', '/O=City/CN=visitor', EC),
  createIssueCommand('outsider', '', '/O=City/CN=broker', EC),
  'cat server.crt middle.crt > chain.crt',
  'openssl pkey -in server.key -aes256 -passout pass:keypass | cat middle.crt - server.crt > server.pem',
  'openssl pkcs12 -export -in server.crt -inkey server.key -certfile middle.crt -passout pass:storepass -out openssl.p12',
  ...Object.entries(NON_ASCII_STORES).map(
    ([name, [password, algorithms]]) =>
      `openssl pkcs12 -export -in chain.crt -inkey server.key -passout pass:${password} ${algorithms} -out ${name}`,
  ),
  createKeytoolCommand('one', 'RSA', '-storetype JKS -keystore two.jks -keypass keypass'),
  createKeytoolCommand('two', 'EC', '-storetype JKS -keystore two.jks -keypass keypass'),
  createKeytoolCommand('three', 'EC', '-keystore keytool.p12'),
  ...['one', 'two'].map(
    (alias) =>
      `keytool -exportcert -rfc -alias ${alias} -keystore two.jks -storepass storepass -file ${alias}.crt`,
  ),
  'keytool -exportcert -rfc -alias three -keystore keytool.p12 -storepass storepass -file three.crt',
  'keytool -importcert -noprompt -file root.crt -storetype JKS -keystore trust.jks -storepass storepass',
  'keytool -importcert -noprompt -file broker.crt -keystore trust.p12 -storepass trustpass',
];

let red;
let deployCount = 0;
const readUserFile = (name) => readFileSync(join(red.userDir, name));

beforeAll(async () => {
  red = await startNodeRed();
  for (const command of SETUP_COMMANDS) execSync(command, { cwd: red.userDir, stdio: 'pipe' });
});
afterAll(() => red.stop());

/** Returns the id of the view that uses the listener. */
async function deploy(listener, ...extraArguments) {
  const id = `view${++deployCount}`;
  const listenerNode = { id: `for-${id}`, type: 'datagate-listener', port: 0, ...listener };
  await red.deploy([
    listenerNode,
    { id, type: 'http-tuple-view', listener: listenerNode.id },
    ...extraArguments,
  ]);
  return id;
}

async function requestOverTls(view, trusted, client?) {
  const port = await waitForListenerPort(red, `for-${view}`);
  const identity = client ? { key: readUserFile(`${client}.key`), cert: readUserFile(`${client}.crt`) } : {};
  return new Promise<any>((resolve, reject) => {
    const options = {
      host: '127.0.0.1',
      port,
      path: '/ports/info',
      agent: false,
      ca: readUserFile(`${trusted}.crt`),
      ...identity,
    };
    get(options, (response) =>
      resolve(text(response).then((body) => ({ status: response.statusCode, body }))),
    ).on('error', reject);
  });
}

const PEM = { keyStore: 'server.pem', credentials: { keyPassword: 'keypass' } };
const JKS = { keyStore: 'two.jks', credentials: { keyStorePassword: 'storepass', keyPassword: 'keypass' } };

test.each([
  ['PEM with an encrypted key and a chain', PEM, 'root'],
  [
    "openssl's PKCS#12 with a chain",
    { keyStore: 'openssl.p12', credentials: { keyStorePassword: 'storepass' } },
    'root',
  ],
  ["keytool's PKCS#12", { keyStore: 'keytool.p12', credentials: { keyPassword: 'storepass' } }, 'three'],
  ...Object.entries(NON_ASCII_STORES).map(([keyStore, [keyStorePassword]]) => [
    `${keyStore}, whose password is ${keyStorePassword}`,
    { keyStore, credentials: { keyStorePassword } },
    'root',
  ]),
  ['the RSA key of a JKS', { ...JKS, certificateAlias: 'ONE' }, 'one'],
  ['the EC key of a JKS', { ...JKS, certificateAlias: 'two' }, 'two'],
])('serves HTTPS from %s', async (_, listener, trusted) => {
  const { status, body } = await requestOverTls(await deploy(listener), trusted);
  expect(status).toBe(200);
  expect(body).toMatch(/"https":(?:true|1)/);
});

test.each([
  ['trust.jks', 'storepass', true],
  ['root.crt', '', true],
  ['trust.p12', 'trustpass', false],
])(
  'with the trust store %s, only trusted clients connect',
  async (trustStore, trustStorePassword, trustsRoot) => {
    const view = await deploy({
      ...PEM,
      trustStore,
      credentials: { ...PEM.credentials, trustStorePassword },
    });
    const canConnect = (client?) =>
      requestOverTls(view, 'root', client).then(
        ({ status }) => status === 200,
        () => false,
      );
    expect(await Promise.all(['broker', 'visitor', 'outsider', undefined].map(canConnect))).toEqual([
      true,
      trustsRoot,
      false,
      false,
    ]);
  },
);

test('takes both stores as Base64 under one password', async () => {
  const [keyStoreData, trustStoreData] = ['openssl.p12', 'trust.jks'].map((name) =>
    readUserFile(name).toString('base64'),
  );
  const view = await deploy({ credentials: { keyStoreData, trustStoreData, keyStorePassword: 'storepass' } });
  expect((await requestOverTls(view, 'root', 'broker')).status).toBe(200);
  await expect(requestOverTls(view, 'root')).rejects.toMatchObject({
    code: 'ERR_SSL_TLSV13_ALERT_CERTIFICATE_REQUIRED',
  });
});

test.each(['CN=broker,O=City', 'CN=bro.*, O=City'])(
  "with core's TLS configuration, %s admits only that subject",
  async (authorizedDn) => {
    const [cert, key, ca] = ['chain.crt', 'server.key', 'root.crt'].map((name) => join(red.userDir, name));
    const view = await deploy(
      { tls: 'core', authorizedDn },
      { id: 'core', type: 'tls-config', cert, key, ca },
    );
    expect((await requestOverTls(view, 'root', 'broker')).status).toBe(200);
    expect(await requestOverTls(view, 'root', 'visitor')).toMatchObject({
      status: 403,
      body: expect.stringContaining('CN=visitor,O=City'),
    });
  },
);

test.each([
  [{ ...JKS, credentials: { keyStorePassword: 'wrong' } }, /Wrong password for the keyStore/],
  [
    { keyStore: 'keytool.p12', credentials: { keyStorePassword: 'wrong' } },
    /Wrong password for the keyStore/,
  ],
  [{ ...JKS, certificateAlias: 'one', credentials: { keyStorePassword: 'storepass' } }, /check keyPassword/],
  [{ keyStore: 'server.pem' }, /check keyPassword/],
  [JKS, /certificateAlias.*(?:one, two|two, one)/],
  [{ keyStore: 'absent.jks' }, /no such file/],
  [{ keyStore: 'settings.js' }, /cannot be read as JKS, PKCS#12 or PEM/],
  [{ ...PEM, authorizedDn: 'CN=broker' }, /needs a trustStore/],
  [{ trustStore: 'root.crt' }, /needs a certificate and its key/],
])('configuration error %# is named in the status, and Node-RED runs on', async (listener, message) => {
  const view = await deploy(listener);
  await expect.poll(() => red.status(view).text).toMatch(message);
  expect((await red.request('/settings')).status).toBe(200);
});
