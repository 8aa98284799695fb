import type { IncomingMessage, ServerResponse } from 'node:http';
import { lazy } from '../lazy';

export type Next = (error?: unknown) => void;
export type Handler = (req: IncomingMessage, res: ServerResponse, next: Next) => void;

export const loadExpress = lazy(() => require('express') as typeof import('express'));

/** Resolves to true if the middleware calls `next`, and to false if it sends a response. */
export type MiddlewareCheck = (req: IncomingMessage, res: ServerResponse) => Promise<boolean>;

/** Runs a user's middleware in an Express app, which provides the request methods that it expects. */
export function createMiddlewareCheck(middleware: unknown): MiddlewareCheck {
  const getApp = lazy(
    () =>
      loadExpress()()
        .disable('x-powered-by')
        .use(middleware as Handler) as unknown as Handler,
  );
  return (req, res) =>
    new Promise((resolve, reject) => {
      res.once('close', () => resolve(false));
      getApp()(req, res, (error) => (error ? reject(error) : resolve(true)));
    });
}
