import { type ChildProcess, fork } from 'node:child_process';
import { join } from 'node:path';
import { GatewayError } from '../../lib/errors';
import { HALT_MARKER, type RpcRequest, type RpcResponse } from '../protocol';

/** Each running statement holds one of these threads; with the usual four, queries would stall the views. */
const POOL_THREADS = '24';
/** glibc would give those threads many heaps, each of which keeps the largest pages that it has held. */
const ALLOCATOR_SETTINGS = { MALLOC_ARENA_MAX: '2' };
const MAX_STDERR_LENGTH = 4000;

export type RpcResult = Exclude<RpcResponse, { failure: unknown }>;

/** The engine ended before it responded. */
export class EngineStoppedError extends GatewayError {
  constructor(reason: string) {
    super(
      'engine_stopped',
      `The SQL engine stopped because ${reason}. It starts again when it is next needed.`,
    );
  }
}

/** One engine process and the requests to it. */
export class EngineConnection {
  /** Resolves with the reason once the process has ended. */
  readonly ended: Promise<EngineStoppedError>;
  readonly #child: ChildProcess;
  readonly #pending = new Map<number, PromiseWithResolvers<RpcResult>>();
  #stoppedError: EngineStoppedError | undefined;

  constructor() {
    const child = (this.#child = fork(join(__dirname, '../engine/main.js'), {
      execArgv: [],
      env: { ...ALLOCATOR_SETTINGS, ...process.env, UV_THREADPOOL_SIZE: POOL_THREADS },
      serialization: 'advanced',
      stdio: ['ignore', 'inherit', 'pipe', 'ipc'],
    }));
    let stderrText = '';
    child.stderr?.on('data', (text: Buffer) => {
      stderrText = (stderrText + text.toString()).slice(-MAX_STDERR_LENGTH);
      if (!text.includes(HALT_MARKER)) process.stderr.write(text);
    });
    child.on('message', (response: RpcResponse) => this.settleRequest(response));
    // A failed start is followed by `close`.
    child.on('error', (error) => (stderrText += `\n${HALT_MARKER}of ${error.message}`));
    this.ended = new Promise((resolve) =>
      child.on('close', (code, signal) => {
        const haltReason = stderrText.split(HALT_MARKER)[1]?.split('\n')[0];
        this.#stoppedError = new EngineStoppedError(
          haltReason ?? `its process ended with ${signal ?? `code ${code}`}`,
        );
        resolve(this.#stoppedError);
        for (const { reject } of this.#pending.values()) reject(this.#stoppedError);
        this.#pending.clear();
      }),
    );
  }

  send(request: RpcRequest): void {
    this.#child.send(request, () => {});
  }

  request(request: RpcRequest & { id: number }): Promise<RpcResult> {
    if (this.#stoppedError) return Promise.reject(this.#stoppedError);
    const pending = Promise.withResolvers<RpcResult>();
    this.send(request);
    this.#pending.set(request.id, pending);
    return pending.promise;
  }

  /** Settles the pending request with the id of `response`, if there is one. */
  settleRequest(response: RpcResponse): void {
    const pending = this.#pending.get(response.id);
    this.#pending.delete(response.id);
    if ('failure' in response)
      pending?.reject(new GatewayError(response.failure.code, response.failure.message));
    else pending?.resolve(response);
  }

  /** The engine holds nothing that must be written first. */
  async kill(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.ended;
  }
}
