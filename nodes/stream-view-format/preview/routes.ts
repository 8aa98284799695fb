import { GatewayError } from '../../lib/errors';
import type { Route } from '../../lib/http/route';
import { createValidator } from '../../lib/json/validate';
import { lazy } from '../../lib/lazy';
import { PREVIEW_PATH, type PreviewRequest } from './protocol';

const TIMEOUT_MS = 12_000;

const validateRequest = createValidator<PreviewRequest>({
  type: 'object',
  required: ['format'],
  properties: {
    catalog: { type: 'string' },
    format: { type: 'object', required: ['name'], properties: { name: { type: 'string' } } },
    sample: {
      type: ['string', 'array'],
      items: {
        type: 'object',
        required: ['body'],
        properties: { body: { type: 'string' }, headers: { type: 'object' } },
      },
    },
    split: { type: 'boolean' },
  },
});

const loadHandlers = lazy(() => (require('./handlers') as typeof import('./handlers')).HANDLERS);

/** The dialog's routes. Plugins come only from the directory of a deployed catalog, never from one that a caller names. */
export function createPreviewRoutes(getFormatsDirectory: (catalogId: string | undefined) => string): Route[] {
  return (['formats', 'preview', 'suggest'] as const).map((name) => ({
    method: 'POST',
    path: `/${PREVIEW_PATH}/${name}`,
    // They run patterns and recipes of the caller's choice.
    intent: 'write',
    async handle(call) {
      const request = validateRequest(
        await call.readJson(),
        (reason) => new GatewayError('invalid_input', `Invalid request body: ${reason}.`),
      );
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      try {
        call.sendJson(200, await loadHandlers()[name](request, getFormatsDirectory(request.catalog), signal));
      } catch (error) {
        if (signal.aborted) call.sendJson(200, { problem: 'The format takes too long on this sample.' });
        else if (error instanceof GatewayError) call.sendJson(200, { problem: error.message });
        else throw error;
      }
    },
  }));
}
