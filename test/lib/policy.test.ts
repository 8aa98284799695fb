import { expect, test } from 'vitest';
import { getDirectDispatchMode, createPolicy } from '../../nodes/lib/http/policy';

const FLAGS = [
  'httpNodeAuth',
  'httpNodeMiddleware',
  'adminAuth',
  'adminMiddleware',
  'adminOff',
  'requireHttps',
  'embedded',
];
const protections: any[] = Array.from({ length: 2 ** FLAGS.length }, (_, bits) =>
  Object.fromEntries(FLAGS.map((name, index) => [name, Boolean(bits & (1 << index))])),
);
const combinations = protections.flatMap((protection) =>
  ['server', 'listener'].map((way) => [protection, way]),
);
const createFlags = (...names) => Object.fromEntries(FLAGS.map((name) => [name, names.includes(name)]));

test('token, public and open mean the same under every protection and way in', () => {
  for (const [protection, way] of combinations) {
    expect(createPolicy(protection, way, 'token')).toMatchObject({
      read: 'token',
      write: 'token',
      anyOrigin: false,
    });
    expect(createPolicy(protection, way, 'public')).toMatchObject({
      read: 'anyone',
      write: 'token',
      anyOrigin: true,
    });
    expect(createPolicy(protection, way, 'open')).toMatchObject({
      read: 'anyone',
      write: 'anyone',
      anyOrigin: false,
    });
  }
});

test('node-red lets an unchecked caller in only where nothing is protected, or the launcher has checked', () => {
  for (const [protection, way] of combinations) {
    const { read, write, anyOrigin, runMiddleware } = createPolicy(protection, way, 'node-red');
    const checkedByLauncher = protection.httpNodeAuth && way === 'server' && !protection.embedded;
    const guarded = protection.httpNodeAuth || protection.adminAuth || protection.adminMiddleware;
    const behindHost = protection.embedded && way === 'listener';
    expect(read === 'anyone').toBe(checkedByLauncher || !(guarded || behindHost));
    expect([write, anyOrigin]).toEqual([read, false]);
    expect(runMiddleware).toBe(protection.httpNodeMiddleware && way === 'listener');
  }
});

test.each([
  [['adminAuth'], 'server', 'admin-token'],
  [['adminAuth'], 'listener', 'admin-token'],
  [['adminAuth', 'httpNodeAuth'], 'listener', 'node-auth'],
  [['httpNodeAuth', 'embedded'], 'server', 'node-auth'],
  [['adminAuth', 'adminOff'], 'server', 'nobody'],
  [['adminAuth', 'adminMiddleware'], 'server', 'nobody'],
  [['httpNodeAuth', 'embedded'], 'listener', 'nobody'],
])('node-red under %o on the %s admits %s', (names, way, rule) => {
  expect(createPolicy(createFlags(...names), way, 'node-red').read).toBe(rule);
});

test('the direct way is taken only when no middleware must see the request', () => {
  const harmless = [[], ['adminAuth'], ['adminOff'], ['adminAuth', 'adminOff']];
  const letting = (callers) =>
    protections.filter((protection) => getDirectDispatchMode(protection) === callers);
  expect(letting('all')).toEqual(harmless.map((names) => createFlags(...names)));
  expect(letting('logged-in')).toEqual(harmless.map((names) => createFlags('httpNodeAuth', ...names)));
});
