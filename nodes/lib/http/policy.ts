export const ACCESS_MODES = ['node-red', 'token', 'public', 'open'] as const;
export type Access = (typeof ACCESS_MODES)[number];

/** Selects the access rule of a route. A `page` is a static file without data, and needs no authorization. */
export type Intent = 'read' | 'write' | 'page';

/** Node-RED's own server, reached directly or through `RED.httpNode`, or a `datagate-listener`. */
export type ServerKind = 'server' | 'listener';

/** The authentication features that Node-RED's settings enable. */
export interface SecuritySettings {
  httpNodeAuth: boolean;
  httpNodeMiddleware: boolean;
  adminAuth: boolean;
  /** The launcher applies `httpAdminAuth`, so every admin request has passed a login. */
  httpAdminAuth: boolean;
  /** `httpAdminAuth` or `httpAdminMiddleware`. */
  adminMiddleware: boolean;
  /** `httpAdminRoot: false`, under which Node-RED checks no admin token. */
  adminOff: boolean;
  requireHttps: boolean;
  /** Node-RED runs inside a host application, whose authentication is not visible in the settings. */
  embedded: boolean;
}

/** `loopback-host` is `anyone` with a check of the `Host` header, which defeats DNS rebinding. */
export type AccessRule = 'anyone' | 'loopback-host' | 'nobody' | 'token' | 'admin-token' | 'node-auth';

export interface AccessPolicy {
  read: AccessRule;
  write: AccessRule;
  /** Cross-origin requests are allowed from any origin. */
  anyOrigin: boolean;
  /** The guard must run `httpNodeMiddleware`. On Node-RED's server it has already run. */
  runMiddleware: boolean;
}

/** `isLoopback` is true for a plain HTTP server that is bound to a loopback address. */
export function createPolicy(
  security: SecuritySettings,
  serverKind: ServerKind,
  access: Access,
  isLoopback = false,
): AccessPolicy {
  const runMiddleware = access === 'node-red' && serverKind === 'listener' && security.httpNodeMiddleware;
  const isBehindLogin =
    runMiddleware ||
    (serverKind === 'server' && (security.httpNodeAuth || security.httpNodeMiddleware || security.embedded));
  const baseRule =
    access === 'node-red' ? getInheritedRule(security, serverKind) : access === 'open' ? 'anyone' : 'token';
  const rule = baseRule === 'anyone' && isLoopback && !isBehindLogin ? 'loopback-host' : baseRule;
  return {
    read: access === 'public' ? 'anyone' : rule,
    write: rule,
    anyOrigin: access === 'public',
    runMiddleware,
  };
}

/** The rule for the routes below `<httpAdminRoot>/datagate`. */
export function getEditorRule(
  { adminAuth, httpAdminAuth, embedded }: SecuritySettings,
  isLoopback: boolean,
): AccessRule {
  if (adminAuth) return 'admin-token';
  return isLoopback && !httpAdminAuth && !embedded ? 'loopback-host' : 'anyone';
}

function getInheritedRule(security: SecuritySettings, serverKind: ServerKind): AccessRule {
  if (security.embedded && serverKind === 'listener') return 'nobody';
  // Only the launcher puts httpNodeAuth in front of Node-RED's server.
  if (security.httpNodeAuth) return serverKind === 'server' && !security.embedded ? 'anyone' : 'node-auth';
  if (security.adminMiddleware) return 'nobody';
  if (security.adminAuth) return security.adminOff ? 'nobody' : 'admin-token';
  return 'anyone';
}

/** `logged-in` means only requests with an `httpNodeAuth` password that was verified before. */
export type DirectDispatchMode = 'all' | 'logged-in' | 'none';

/** Which requests can bypass Express, because no user middleware applies to them. */
export function getDirectDispatchMode(security: SecuritySettings): DirectDispatchMode {
  const { embedded, httpNodeAuth, httpNodeMiddleware, adminMiddleware, requireHttps } = security;
  if (embedded || httpNodeMiddleware || adminMiddleware || requireHttps) return 'none';
  return httpNodeAuth ? 'logged-in' : 'all';
}
