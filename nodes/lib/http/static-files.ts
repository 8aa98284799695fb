import { realpath } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { GatewayError } from '../errors';
import type { RequestContext } from './request-context';
import { loadExpress, type Handler } from './middleware';
import { responseMonitor } from './response-monitor';

/** Creates a handler for a route that ends in `/*`. It follows no symbolic link out of `directory`. */
export function createStaticHandler(directory: string): (context: RequestContext) => Promise<void> {
  const serveStatic = loadExpress().static(directory, { redirect: false }) as unknown as Handler;
  return async (context) => {
    const { req, res } = context;
    const name = context.getParam('*');
    const notFoundError = new GatewayError('not_found', `File "${name}" was not found.`);
    const file = name === '' || context.url.replace(/\?.*/, '').endsWith('/') ? `${name}/index.html` : name;
    const [root, target] = await Promise.all([realpath(directory), realpath(join(directory, file))]).catch(
      () => [],
    );
    if (!root || !target?.startsWith(root + sep)) throw notFoundError;

    for (const [header, value] of Object.entries(context.headers)) res.setHeader(header, value);
    req.url = `/${file.split('/').filter(Boolean).map(encodeURIComponent).join('/')}`;
    responseMonitor.add(res);
    await new Promise((resolve, reject) => {
      if (res.closed) resolve(undefined);
      res.once('close', resolve);
      serveStatic(req, res, () => reject(notFoundError));
    });
  };
}
