import { GatewayError } from '../../lib/errors';
import type { RequestContext } from '../../lib/http/request-context';
import type { Route } from '../../lib/http/route';
import type { Fields } from '../../lib/json/objects';
import { createValidator } from '../../lib/json/validate';
import { convertJob } from '../job/convert';
import { type MessageUtils, getMessageValues } from '../messages';
import type { Secrets, Settings } from '../options';
import { PageReader } from '../page-reader';
import type { HttpClient } from '../request/client';
import { createPreview } from './preview';
import type { ImportResult } from './result';
import { type DeployedConfig, resolvePreviewConfig } from './secrets';

const PREVIEW_TIMEOUT_SECONDS = 30;

export interface EditorRouteDependencies {
  deployed: ReadonlyMap<string, DeployedConfig>;
  createClient(settings: Settings, secrets: Secrets): HttpClient;
  getEnv(nodeId: string, name: string): unknown;
  messageUtils: MessageUtils;
}

export function createEditorRoutes(deps: EditorRouteDependencies): Route[] {
  return [
    {
      method: 'POST',
      path: '/http-source/preview',
      intent: 'write',
      // A preview sends arbitrary requests, which otherwise requires a deploy.
      permission: 'flows.write',
      handle: (ctx) => handlePreview(ctx, deps),
    },
    { method: 'POST', path: '/http-source/import', intent: 'read', handle: handleImport },
  ];
}

interface PreviewBody {
  id?: string;
  config: Fields;
  credentials?: Secrets;
  message?: Fields;
}

const validatePreviewBody = createValidator<PreviewBody>({
  type: 'object',
  required: ['config'],
  properties: {
    id: { type: 'string' },
    config: { type: 'object' },
    credentials: { type: 'object', additionalProperties: { type: 'string' } },
    message: { type: 'object' },
  },
});

const validateImportBody = createValidator<{ job: string }>({
  type: 'object',
  required: ['job'],
  properties: { job: { type: 'string' } },
});

function createBodyError(reason: string): Error {
  return new GatewayError('invalid_input', `Invalid request body: ${reason}.`);
}

async function handlePreview(ctx: RequestContext, deps: EditorRouteDependencies): Promise<void> {
  const body = validatePreviewBody(await ctx.readJson(), createBodyError);
  const { id: nodeId = '', config, credentials = {}, message = {} } = body;
  const getEnv = (name: string): unknown => deps.getEnv(nodeId, name);
  const { settings, secrets } = resolvePreviewConfig(config, credentials, deps.deployed.get(nodeId), getEnv);
  const timeoutSeconds = Math.min(settings.timeoutSeconds, PREVIEW_TIMEOUT_SECONDS);
  const reader = new PageReader(
    settings,
    deps.createClient({ ...settings, retries: 0, timeoutSeconds }, secrets),
  );
  const abortController = new AbortController();
  ctx.res.once('close', () =>
    abortController.abort(new GatewayError('invalid_input', 'The dialog was closed.')),
  );
  try {
    const values = getMessageValues(message, reader.requestBuilder.messagePaths, deps.messageUtils);
    ctx.sendJson(200, await createPreview(reader, values, abortController.signal));
  } finally {
    reader.client.close();
  }
}

async function handleImport(ctx: RequestContext): Promise<void> {
  const { job } = validateImportBody(await ctx.readJson(), createBodyError);
  const { sources, notes } = convertJob(job);
  if (sources.length > 1)
    notes.unshift(
      `This is the first of the job's ${sources.length} Http sources; "datagate convert" gives them all.`,
    );
  const result: ImportResult = { config: {}, credentials: {}, ...sources[0], notes };
  ctx.sendJson(200, result);
}
