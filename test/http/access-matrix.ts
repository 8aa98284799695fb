import { request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { expect } from 'vitest';
import { listServerBindings, createGatewayNodes, waitForListenerPort } from '../support/gateway';
import { startNodeRed } from '../support/node-red';

export const account = `{ user: 'ann', pass: '${hashSync('secret', 4)}' }`;
const loginMiddleware = `(req, res, next) => (req.get('x-login') === 'yes' ? next() : res.status(401).send('no'))`;
const adminAuth = `adminAuth: { type: 'credentials', users: [], tokens: async (token) =>
  ({ 'admin-reader': { username: 'r', permissions: 'read' }, 'admin-owner': { username: 'o', permissions: '*' } })[token] ?? null }`;
const withDefaultUser = (user) => adminAuth.replace('users: [],', `users: [], default: ${user},`);

const CLIENTS = {
  stranger: {},
  guesser: { authorization: 'Bearer wrong', 'x-auth-token': 'wrong' },
  impostor: { authorization: `Basic ${btoa('bob:secret')}` },
  reader: { 'x-auth-token': 'read-token' },
  writer: { 'x-auth-token': 'write-token' },
  adminReader: { authorization: 'Bearer admin-reader' },
  adminOwner: { authorization: 'Bearer admin-owner' },
  member: { authorization: `Basic ${btoa('ann:secret')}`, 'x-login': 'yes' },
  memberWriter: {
    authorization: `Basic ${btoa('ann:secret')}`,
    'x-login': 'yes',
    'x-auth-token': 'write-token',
  },
};
const ALL = Object.keys(CLIENTS);
const AUTHENTICATED = ['member', 'memberWriter'];
const allowReadAndWrite = (callers) => ({ read: callers, write: callers });
const ADMINS = { read: ['adminReader', 'adminOwner'], write: ['adminOwner'] };
const WRITERS = ['writer', 'memberWriter'];
const BY_ACCESS = {
  token: { read: ['reader', ...WRITERS], write: WRITERS },
  public: { read: ALL, write: WRITERS },
  open: allowReadAndWrite(ALL),
};

/**
 * The clients that pass, by Node-RED configuration. `front`: the middleware in front of Node-RED's server.
 * `inherited`: access `node-red`. `editor`: the admin app. `signedIn`: editor users, who skip `access` on
 * `/datagate/through`.
 */
export const PROTECTIONS = {
  none: { settings: '', inherited: allowReadAndWrite(ALL) },
  adminAuth: { settings: adminAuth, inherited: ADMINS, signedIn: ADMINS, editor: ADMINS.read },
  'adminAuth, through Express': {
    settings: `${adminAuth}, datagate: { direct: false }`,
    inherited: ADMINS,
    signedIn: ADMINS,
    editor: ADMINS.read,
  },
  'adminAuth with a default user': {
    settings: withDefaultUser(`{ permissions: 'read' }`),
    inherited: { read: ALL, write: ADMINS.write },
    signedIn: ADMINS,
  },
  'adminAuth with a default function': {
    settings: withDefaultUser(`async () => ({ username: 'guest', permissions: '*' })`),
    inherited: { read: ALL, write: ALL.filter((name) => name !== 'adminReader') },
    signedIn: ADMINS,
  },
  'adminAuth with no editor': {
    settings: `${adminAuth}, httpAdminRoot: false`,
    inherited: allowReadAndWrite([]),
    hasEditorApi: false,
  },
  httpNodeAuth: {
    settings: `httpNodeAuth: ${account}, disableEditor: true`,
    front: AUTHENTICATED,
    inherited: allowReadAndWrite(AUTHENTICATED),
  },
  'httpNodeAuth as middleware': {
    settings: `httpNodeAuth: [${loginMiddleware}]`,
    front: AUTHENTICATED,
    inherited: allowReadAndWrite(AUTHENTICATED),
  },
  httpNodeMiddleware: {
    settings: `httpNodeMiddleware: ${loginMiddleware}`,
    front: AUTHENTICATED,
    inherited: allowReadAndWrite(AUTHENTICATED),
  },
  httpAdminAuth: {
    settings: `httpAdminAuth: ${account}`,
    front: AUTHENTICATED,
    editor: AUTHENTICATED,
    signedIn: allowReadAndWrite(AUTHENTICATED),
    inherited: allowReadAndWrite([]),
  },
  httpAdminMiddleware: {
    settings: `httpAdminMiddleware: ${loginMiddleware}`,
    front: AUTHENTICATED,
    editor: AUTHENTICATED,
    inherited: allowReadAndWrite([]),
  },
  'a host application': {
    settings: '',
    launcher: join(__dirname, '../support/host-application.js'),
    front: AUTHENTICATED,
    inherited: allowReadAndWrite(AUTHENTICATED),
    inheritedOnListener: allowReadAndWrite([]),
    editor: AUTHENTICATED,
  },
};

function getStatusCode(port, { method, path }, headers) {
  return new Promise<number>((resolve, reject) => {
    const url = path.replace(/:\w+|\*/g, 'x');
    const request = httpRequest({ host: '127.0.0.1', port, method, path: url, headers }, (response) => {
      resolve(response.statusCode ?? 0);
      if (response.headers['content-type'] === 'text/event-stream') response.destroy();
      else response.resume();
    });
    request.on('error', reject).end();
  });
}

/** Requests every route as every client, directly and through the editor API, and checks who is rejected. */
export async function expectAccessMatrix(protectionName) {
  const protection = PROTECTIONS[protectionName];
  const { settings, launcher, inherited, inheritedOnListener = inherited, hasEditorApi = true } = protection;
  const { front = ALL, editor = ALL, signedIn = allowReadAndWrite([]) } = protection;
  const red = await startNodeRed({ settings: `{ ${settings} }`, launcher });
  const mismatches: string[] = [];
  async function checkRoute(label, port, route, isAllowed) {
    const requests = Object.entries(CLIENTS).map(async ([client, headers]) => {
      const status = await getStatusCode(port, route, headers);
      if ((status === 401 || status === 403) === isAllowed(client) || status === 500)
        mismatches.push(`${label} ${client} ${route.method} ${route.path}: ${status}`);
    });
    await Promise.all(requests);
  }
  try {
    for (const access of ['node-red', 'token', 'public', 'open']) {
      const endpoint = { access, credentials: { readToken: 'read-token', writeToken: 'write-token' } };
      await red.deploy([
        { id: 'own', type: 'datagate-listener', port: 0 },
        ...createGatewayNodes(endpoint),
        ...createGatewayNodes({ ...endpoint, listener: 'own' }, '_own'),
      ]);
      await waitForListenerPort(red, 'own');
      for (const { id, serverPort, routes } of await listServerBindings(red)) {
        expect(routes.length).toBeGreaterThan(30);
        const rule = BY_ACCESS[access] ?? (id === 'own' ? inheritedOnListener : inherited);
        const passes = (intent, client, routeRule = rule) =>
          (routeRule[intent] ?? ALL).includes(client) && (id === 'own' || front.includes(client));
        for (const route of routes) {
          // The monitoring routes always have access node-red.
          const routeRule = route.path.startsWith('/api/datagate/') ? inherited : rule;
          await checkRoute(`${access} ${id}`, serverPort, route, (client) =>
            passes(route.intent, client, routeRule),
          );
        }
        for (const intent of hasEditorApi ? ['read', 'write'] : []) {
          const route = routes.find(
            (candidate) => candidate.intent === intent && candidate.path.includes('things'),
          );
          const throughRoute = { ...route, path: `/datagate/through/${id}${route.path}` };
          await checkRoute(access, red.port, throughRoute, (client) =>
            signedIn.read.includes(client)
              ? signedIn[intent].includes(client)
              : editor.includes(client) && passes(intent, client),
          );
        }
      }
    }
  } finally {
    await red.stop();
  }
  expect(mismatches.slice(0, 20)).toEqual([]);
}

/** The configurations that `npm test` checks. The services tests check the others. */
export const COMMON_PROTECTIONS = ['adminAuth with a default user', 'httpNodeAuth'];
