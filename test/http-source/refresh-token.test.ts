import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { createResponse, startApi } from './api';
import { useGateway } from './support';

const gateway = useGateway();
const getTokenDirectory = () => join(gateway.red.userDir, 'datagate', 'oauth2');
let issuer, config, generation;

/** Rotates the refresh token on every request, and accepts only the latest. Access tokens expire at once. */
function rotateToken({ body }) {
  const form = new URLSearchParams(body);
  if (form.get('grant_type') !== 'refresh_token' || form.get('refresh_token') !== `refresh-${generation}`)
    return createResponse(400, { error: 'invalid_grant', error_description: form.get('refresh_token') });
  generation++;
  return { access_token: `access-${generation}`, refresh_token: `refresh-${generation}`, expires_in: 0.0001 };
}

const requireLatestToken = ({ headers }) =>
  headers.authorization === `Bearer access-${generation}` ? [generation] : createResponse(401);

beforeEach(async () => {
  generation = 0;
  issuer = await startApi(rotateToken);
  const credentials = { clientId: 'me', clientSecret: 'client-secret', refreshToken: 'refresh-0' };
  config = { auth: 'oauth2Refresh', tokenUrl: `${issuer.url}/token`, credentials };
});
afterEach(async () => {
  await issuer.close();
  rmSync(getTokenDirectory(), { recursive: true, force: true });
});

test('retains a rotated token, encrypted, across runs and a killed process', async () => {
  expect((await gateway.read(config, requireLatestToken)).rows).toEqual([1]);
  expect((await gateway.run()).rows).toEqual([2]);
  const [name, ...otherNames] = readdirSync(getTokenDirectory());
  const { ciphertext, ...metadata } = JSON.parse(readFileSync(join(getTokenDirectory(), name!), 'utf8'));
  expect([otherNames, Object.keys(metadata)]).toEqual([[], ['version', 'iv', 'tag']]);
  expect(atob(ciphertext)).not.toContain('refresh');
  await gateway.red.kill();
  await gateway.red.start();
  expect((await gateway.run()).rows).toEqual([3]);
  expect(issuer.requests.map(({ headers }) => atob(headers.authorization.slice(6)))).toEqual(
    Array(3).fill('me:client-secret'),
  );
});

test('shares the token with a preview before the deploy, and with a concurrent copy of the node', async () => {
  gateway.api.handler = () => ({ id: 1 });
  const { credentials, ...options } = config;
  const json = { config: { ...options, url: gateway.api.url }, credentials };
  expect((await gateway.red.request('/datagate/http-source/preview', { json })).status).toBe(200);
  const copy = {
    ...config,
    id: 'copy',
    type: 'http-source',
    url: gateway.api.url,
    wires: [[], ['copy-end']],
  };
  await gateway.deploy(config, () => [1], [copy]);
  const [{ end }] = await Promise.all([gateway.run(), gateway.red.send('copy', {})]);
  await expect.poll(() => gateway.red.received('copy-end')[0]?.payload).toMatchObject({ complete: true });
  expect([end.complete, generation, issuer.requests.length]).toEqual([true, 3, 3]);
});

test('stores the token of a refresh that is pending during a deploy', async () => {
  const release = Promise.withResolvers<void>();
  issuer.handler = async (request) => {
    const response = rotateToken(request);
    await release.promise;
    return response;
  };
  await gateway.deploy(config, requireLatestToken);
  await gateway.red.send('src', {});
  await expect.poll(() => generation).toBe(1);
  gateway.red.log = '';
  const deployment = gateway.deploy({ ...config, name: 'changed' }, requireLatestToken);
  await expect.poll(() => gateway.red.log).toMatch(/Stopping/);
  release.resolve();
  await deployment;
  expect((await gateway.run()).rows).toEqual([2]);
});

test('uses the entered token again if the issuer does not rotate it, with no secret for a public client', async () => {
  issuer.handler = () => ({ access_token: 'access-0', expires_in: 0.0001 });
  await gateway.read(
    { ...config, credentials: { ...config.credentials, clientSecret: '' } },
    requireLatestToken,
  );
  expect((await gateway.run()).rows).toEqual([0]);
  expect(issuer.requests.map(({ body, headers }) => [body, headers.authorization])).toEqual(
    Array(2).fill(['grant_type=refresh_token&refresh_token=refresh-0&client_id=me', undefined]),
  );
});

test('reports a revoked token without its value, and starts again from a newly entered one', async () => {
  await gateway.read(config, requireLatestToken);
  generation = 7;
  expect((await gateway.run()).errors).toEqual([
    expect.stringMatching(/invalid_grant.*"\*\*\*".*enter a new refreshToken/),
  ]);
  const credentials = { ...config.credentials, refreshToken: 'refresh-7' };
  expect((await gateway.read({ ...config, credentials }, requireLatestToken)).rows).toEqual([8]);
});

test('reports a corrupt token file, and does not overwrite it', async () => {
  await gateway.read(config, requireLatestToken);
  const path = join(getTokenDirectory(), readdirSync(getTokenDirectory())[0]!);
  writeFileSync(path, '{"version":2}');
  expect((await gateway.run()).errors).toEqual([expect.stringContaining(`${path} cannot be read`)]);
  expect([readFileSync(path, 'utf8'), generation]).toEqual(['{"version":2}', 1]);
});

test('fails the run if a rotated token cannot be saved, and continues from it afterwards', async () => {
  issuer.handler = (request) => {
    mkdirSync(dirname(getTokenDirectory()), { recursive: true });
    if (generation === 0) writeFileSync(getTokenDirectory(), '');
    return rotateToken(request);
  };
  expect((await gateway.read(config, requireLatestToken)).errors).toEqual([
    expect.stringMatching(/cannot be saved/),
  ]);
  rmSync(getTokenDirectory());
  expect((await gateway.run()).rows).toEqual([2]);
});
