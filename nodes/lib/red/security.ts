import type { IncomingMessage, ServerResponse } from 'node:http';
import { basename } from 'node:path';
import { BasicAuthenticator } from '../http/basic-authenticator';
import type { RequestContext } from '../http/request-context';
import type { Authenticators } from '../http/guard';
import { isLoopbackHost } from '../http/hosts';
import { createMiddlewareCheck } from '../http/middleware';
import type { SecuritySettings } from '../http/policy';
import type { NodeRed, Settings } from './api';

export function readSecuritySettings(settings: Settings): SecuritySettings {
  // A false positive would bypass a host application's authentication, so both conditions are required.
  const isLaunched = basename(require.main?.filename ?? '') === 'red.js' && Boolean(settings.settingsFile);
  return {
    httpNodeAuth: isSet(settings.httpNodeAuth),
    httpNodeMiddleware: isSet(settings.httpNodeMiddleware),
    adminAuth: isSet(settings.adminAuth),
    httpAdminAuth: isLaunched && isSet(settings.httpAdminAuth),
    adminMiddleware: isSet(settings.httpAdminAuth) || isSet(settings.httpAdminMiddleware),
    adminOff: settings.httpAdminRoot === false,
    requireHttps: Boolean(settings.requireHttps),
    embedded: !isLaunched,
  };
}

export function isLoopbackServer({ uiHost, https }: Settings): boolean {
  return !https && isLoopbackHost(uiHost);
}

function isSet(setting: unknown): boolean {
  return Array.isArray(setting) ? setting.length > 0 : Boolean(setting);
}

export function createAuthenticators(RED: NodeRed): Authenticators {
  const { httpNodeAuth, httpNodeMiddleware } = RED.settings;
  const isMiddleware = typeof httpNodeAuth === 'function' || Array.isArray(httpNodeAuth);
  const nodeAuth = isMiddleware
    ? createMiddlewareCheck(httpNodeAuth)
    : new BasicAuthenticator(httpNodeAuth as { user: string; pass: string });
  return {
    hasAdminPermission: async (context, permission) =>
      (await getAdminUser(RED, context, permission)) !== undefined,
    async isSignedIn(context, permission) {
      const user = await getAdminUser(RED, context, permission);
      if (!user || user.anonymous) return false;
      // A function in `adminAuth.default` may return a user without the `anonymous` flag.
      const defaultUser = await getAdminUser(RED, context, permission, { withCredentials: false });
      return !defaultUser || defaultUser.username !== user.username;
    },
    nodeAuth: isSet(httpNodeAuth) ? nodeAuth : undefined,
    nodeMiddleware: isSet(httpNodeMiddleware) ? createMiddlewareCheck(httpNodeMiddleware) : undefined,
  };
}

interface AdminUser {
  username?: string;
  anonymous?: boolean;
}

/**
 * Resolves to the request's `adminAuth` user if it has `permission`. Node-RED's middleware gets stub request
 * and response objects, because it needs Express's properties and would respond without a JSON error.
 */
function getAdminUser(
  RED: NodeRed,
  context: RequestContext,
  permission: string,
  { withCredentials = true } = {},
): Promise<AdminUser | undefined> {
  return new Promise((resolve) => {
    const { method, url, socket } = context.req;
    // `needsPermission` would check Origin against `httpAdminCors`. The dispatcher has applied `httpNodeCors`.
    const headers = withCredentials ? { ...context.req.headers, origin: undefined } : {};
    const token = withCredentials && context.query.get('access_token');
    const query = token ? { access_token: token } : {};
    const req = { headers, method, url, originalUrl: url, socket, ip: socket.remoteAddress, query };
    const res = { setHeader: () => res, status: () => res, end: () => resolve(undefined) };
    RED.auth.needsPermission(permission)(
      req as unknown as IncomingMessage,
      res as unknown as ServerResponse,
      // It also calls back, with no user, when its token store fails.
      (error) => resolve(error ? undefined : (req as { user?: AdminUser }).user),
    );
  });
}
