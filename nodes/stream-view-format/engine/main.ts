// The engine: the process that builds one catalog's views and runs its SQL. Its working directory is the catalog's.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { TEMP_DIRECTORY } from '../catalog/paths';
import type { LaunchOptions, RpcRequest, RpcResponse } from '../protocol';
import { halt, haltIfFatal, redactPaths, toFailure } from './failures';
import type { Service } from './service';

type Outcome = { value?: unknown; more?: true };

let service: Service;
const cursors = new Map<number, { pages: AsyncGenerator; cancellation: AbortController }>();

process.title = 'datagate-engine';
// Ctrl-C reaches the whole process group, and Node-RED still has views to save.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
process.on('disconnect', () => halt('Node-RED has ended'));
process.on('uncaughtException', (error) =>
  halt(`of an internal error: ${redactPaths(getErrorMessage(error))}`),
);
process.on('message', (request: RpcRequest) => {
  if ('launch' in request) respond(0, launch(request.launch));
  else if ('settings' in request) service.configure(request.settings);
  else if ('update' in request) service.update(request.update);
  else if ('method' in request) respond(request.id, callMethod(request.id, request.method, request.args));
  else if ('next' in request) respond(request.id, readNextPage(request.id));
  else cancelCursor(request.id);
});

async function launch(options: LaunchOptions): Promise<Outcome> {
  const { memoryMegabytes } = options.settings;
  new Worker(join(__dirname, 'watchdog.js'), { workerData: { parentPid: process.ppid, memoryMegabytes } });
  process.chdir(options.directory);
  rmSync(TEMP_DIRECTORY, { recursive: true, force: true });
  try {
    mkdirSync(TEMP_DIRECTORY);
  } catch {
    // On a full disk, queries that do not spill still run.
  }
  service = await loadService().create(options);
  return {};
}

/** Loaded late, so that a platform without DuckDB's binary gets an error response and not a crash. */
function loadService(): typeof Service {
  try {
    return (require('./service') as typeof import('./service')).Service;
  } catch (error) {
    const [cause] = getErrorMessage(error).split('\n');
    throw new GatewayError(
      'engine_unavailable',
      `DuckDB cannot be loaded on ${process.platform}-${process.arch}: ${cause}`,
    );
  }
}

async function callMethod(id: number, method: string, args: unknown[]): Promise<Outcome> {
  const cancellation = new AbortController();
  const result = (service[method as keyof Service] as (...values: unknown[]) => unknown)(
    ...args,
    cancellation.signal,
  );
  if (!(Symbol.asyncIterator in Object(result))) return { value: await result };
  cursors.set(id, { pages: result as AsyncGenerator, cancellation });
  return readNextPage(id);
}

async function readNextPage(id: number): Promise<Outcome> {
  let hasMore = false;
  try {
    const step = await cursors.get(id)?.pages.next();
    hasMore = step?.done === false;
    return hasMore ? { value: step?.value, more: true } : {};
  } finally {
    if (!hasMore) cursors.delete(id);
  }
}

function cancelCursor(id: number): void {
  cursors.get(id)?.cancellation.abort();
  cursors.get(id)?.pages.return(undefined).catch(haltIfFatal);
  cursors.delete(id);
}

function respond(id: number, outcome: Promise<Outcome>): void {
  const send = (response: RpcResponse): unknown => process.send?.(response);
  outcome.then(
    (result) => send({ id, ...result }),
    (error: unknown) => {
      if (id !== 0) haltIfFatal(error);
      send({ id, failure: toFailure(error) });
    },
  );
}
