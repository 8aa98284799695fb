import { lazy } from '../lazy';

/**
 * Loading undici replaces the global `fetch` dispatcher unless one exists. Accessing `Response` first makes
 * Node.js install its own. Always pass an explicit dispatcher.
 */
export const loadUndici = lazy(() => {
  Reflect.get(globalThis, 'Response');
  return require('undici') as typeof import('undici');
});
