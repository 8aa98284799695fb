import { statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { GatewayError } from '../../lib/errors';
import type { RequestContext } from '../../lib/http/request-context';
import { type Intent, type Route, createSharedRoute } from '../../lib/http/route';
import { createStaticHandler } from '../../lib/http/static-files';
import { lazy } from '../../lib/lazy';

const VIEWER_PATH = '/streamsx.inet.resources';
/** The pages of IBM Streams' operator, which redirect to the viewer. */
const ORIGINAL_PAGES = ['dojo/viewall.html', 'dojo/autotable.html', 'openlayers/simplemap.html'];
const CONTENT_SECURITY_POLICY =
  "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'";

interface StaticDirectory {
  /** If several nodes serve one path, the lowest value takes precedence. */
  startOrder: number;
  serve(context: RequestContext): Promise<void>;
}

let directoryCount = 0;

/** The path from `httpNodeRoot` to Node-RED's admin API, or undefined if that has no login. */
export function getAdminPath(settings: {
  adminAuth?: unknown;
  httpNodeRoot?: string | false;
  httpAdminRoot?: string | false;
}): string | undefined {
  const { adminAuth, httpNodeRoot, httpAdminRoot } = settings;
  if (!adminAuth || httpAdminRoot === false) return undefined;
  return posix.relative(`/${httpNodeRoot || ''}`, `/${httpAdminRoot ?? ''}`) || '.';
}

/** Tells the viewer where to revoke a Node-RED login. It needs read access, as `httpAdminRoot` may be private. */
export function createSessionRoute(adminPath: string | undefined): Route {
  const revokePath = adminPath && `/${adminPath}/auth/revoke`;
  return createSharedRoute(
    { method: 'GET', path: `${VIEWER_PATH}/session`, intent: 'read' },
    undefined,
    (context) => context.send(200, JSON.stringify({ revokePath })),
  );
}

export function createViewerRoutes(): Route[] {
  const getFileHandler = lazy(() => createStaticHandler(join(__dirname, '../browser')));
  return createDirectoryRoutes(VIEWER_PATH, 'page', async (context) => {
    context.headers['Content-Security-Policy'] = CONTENT_SECURITY_POLICY;
    if (!ORIGINAL_PAGES.includes(context.getParam('*'))) return getFileHandler()(context);
    const view = context.query.get('json');
    redirect(context, view === null ? '../' : `../#view=${encodeURIComponent(view)}`);
  });
}

/** The files may contain data, so reading them requires the node's `access`. */
export function createContextRoutes(path: string, directory: string): Route[] {
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
    throw new GatewayError(
      'invalid_option',
      `Option "contextResourceBase": ${directory} is not a directory.`,
    );
  }
  return createDirectoryRoutes(path, 'read', createStaticHandler(directory));
}

function createDirectoryRoutes(path: string, intent: Intent, serve: StaticDirectory['serve']): Route[] {
  const directory = { startOrder: directoryCount++, serve };
  const handle = (context: RequestContext, directories: StaticDirectory[]): void | Promise<void> => {
    const [requestPath = '', search] = context.url.split(/\?(.*)/);
    // Without a trailing slash, the page's relative links would resolve against the parent directory.
    if (context.getParam('*') === '' && !requestPath.endsWith('/')) {
      return redirect(
        context,
        `.${requestPath.slice(requestPath.lastIndexOf('/'))}/${search ? `?${search}` : ''}`,
      );
    }
    return directories
      .reduce((first, candidate) => (candidate.startOrder < first.startOrder ? candidate : first))
      .serve(context);
  };
  return [path, `${path}/*`].map((candidate) =>
    createSharedRoute({ method: 'GET', path: candidate, intent }, directory, handle),
  );
}

function redirect(context: RequestContext, location: string): void {
  context.headers.Location = location;
  context.send(302);
}
