import { execSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startApi } from '../http-source/api';
import { useGateway } from '../http-source/support';
import { createTempDirectory } from '../support/node-red';

const gateway = useGateway();
const directory = createTempDirectory();
const readPem = (name) => readFileSync(join(directory, name), 'utf8');
let api;

beforeAll(async () => {
  for (const name of ['server', 'client']) {
    const files = `-keyout ${name}.key -out ${name}.crt`;
    execSync(
      `openssl req -x509 -newkey rsa:2048 -nodes -days 2 ${files} -subj /CN=${name} -addext subjectAltName=IP:127.0.0.1`,
      { cwd: directory, stdio: 'pipe' },
    );
  }
  const tls = {
    key: readPem('server.key'),
    cert: readPem('server.crt'),
    ca: readPem('client.crt'),
    requestCert: true,
    rejectUnauthorized: false,
  };
  api = await startApi((_, res) => [{ client: res.socket.getPeerCertificate().subject?.CN ?? null }], tls);
});
afterAll(async () => {
  await api.close();
  rmSync(directory, { recursive: true });
});

async function readWithTls(tls?) {
  await gateway.deploy(
    { url: api.url, tls: tls && 'tls' },
    undefined,
    tls ? [{ id: 'tls', type: 'tls-config', cert: '', key: '', ca: '', ...tls }] : [],
  );
  return gateway.run();
}

test('rejects a certificate that it cannot verify, without a retry', async () => {
  const { errors } = await readWithTls();
  expect(errors).toEqual([expect.stringMatching(/self.signed certificate/)]);
  expect(errors[0]).not.toMatch(/after \d+ /);
});

test("uses the CA and client certificate of core's tls-config", async () => {
  const credentials = {
    cadata: readPem('server.crt'),
    certdata: readPem('client.crt'),
    keydata: readPem('client.key'),
  };
  expect((await readWithTls({ verifyservercert: true, credentials })).rows).toEqual([{ client: 'client' }]);
});

test('checks the server name that tls-config gives, unless verifying is turned off', async () => {
  const tls = { servername: 'other.test', credentials: { cadata: readPem('server.crt') } };
  expect((await readWithTls({ ...tls, verifyservercert: true })).errors[0]).toMatch(/other\.test/);
  expect((await readWithTls({ ...tls, verifyservercert: false })).end).toMatchObject({
    complete: true,
    rows: 1,
  });
});

test("tunnels HTTPS through core's proxy node with its credentials", async () => {
  const proxy = await startApi();
  onTestFinished(() => proxy.close());
  const credentials: string[] = [];
  proxy.server.on('connect', (req, client) => {
    credentials.push(atob(req.headers['proxy-authorization']!.slice(6)));
    const target = connect(Number(new URL(api.url).port), '127.0.0.1', () =>
      client.write('HTTP/1.1 200 OK\r\n\r\n'),
    );
    target
      .on('error', () => {})
      .pipe(client.on('error', () => {}))
      .pipe(target);
    onTestFinished(() => void client.destroy());
  });
  await gateway.deploy({ url: api.url, tls: 'ca-only', proxy: 'proxy' }, undefined, [
    {
      id: 'ca-only',
      type: 'tls-config',
      cert: '',
      key: '',
      ca: '',
      verifyservercert: true,
      credentials: { cadata: readPem('server.crt') },
    },
    { id: 'proxy', type: 'http proxy', url: proxy.url, credentials: { username: 'me', password: '100%:@' } },
  ]);
  expect([(await gateway.run()).rows, credentials]).toEqual([[{ client: null }], ['me:100%:@']]);
});
