import { setTimeout as sleep } from 'node:timers/promises';
import { getBackoffMs } from '../../lib/async/backoff';
import { waitWithTimeout } from '../../lib/async/timeout';
import { GatewayError } from '../../lib/errors';
import type { Service } from '../engine/service';
import type { CatalogUpdate, EngineSettings, LaunchOptions } from '../protocol';
import { EngineConnection, EngineStoppedError } from './engine-connection';

const RESTART_BACKOFF = { initialMs: 100, maxMs: 5000 };
/** After an engine has run this long, its successor starts without delay. */
const HEALTHY_MS = 10_000;
const SAVE_TIMEOUT_MS = 5000;
const IDLE_TIMEOUT_MS = 5 * 60_000;

type Method = keyof Service;
type StreamingMethod = { [M in Method]: ReturnType<Service[M]> extends AsyncGenerator ? M : never }[Method];
export type UnaryMethod = Exclude<Method, StreamingMethod>;
export type UnaryResult<M extends UnaryMethod> = Promise<Awaited<ReturnType<Service[M]>>>;
type WithoutSignal<A> = A extends [...infer Rest, AbortSignal] ? Rest : never;
type Page<M extends StreamingMethod> = ReturnType<Service[M]> extends AsyncGenerator<infer T> ? T : never;

export interface EngineDependencies {
  getLaunchOptions(): LaunchOptions;
  /** What has changed since the previous call for this `generation`. It precedes every request. */
  takeUpdate(generation: number): CatalogUpdate | undefined;
  onCrash(error: EngineStoppedError): void;
  /** Called after each launch, with the reason if it failed. */
  onLaunch(error: GatewayError | undefined): void;
}

/** Starts a catalog's engine when it is called, and stops it when it is idle. */
export class EngineProcess {
  /** Counts the engines that have been launched. */
  generation = 0;
  #current: { connection: EngineConnection; memoryMegabytes: number } | undefined;
  #launching: Promise<EngineConnection> | undefined;
  #stopping: Promise<void> | undefined;
  #isClosed = false;
  #failureCount = 0;
  #requestCount = 0;
  #activeCallCount = 0;
  #lastCallTime = 0;

  constructor(private readonly dependencies: EngineDependencies) {}

  configure(settings: EngineSettings): void {
    if (!this.#current) return;
    // DuckDB's settings are locked once it is open.
    if (settings.memoryMegabytes === this.#current.memoryMegabytes)
      this.#current.connection.send({ settings });
    else this.stop();
  }

  async call<M extends UnaryMethod>(method: M, ...args: Parameters<Service[M]>): UnaryResult<M> {
    this.#activeCallCount++;
    try {
      return await this.#request(this.#current?.connection ?? (await this.#connect()), method, args);
    } finally {
      this.#endCall();
    }
  }

  /** Neither starts the engine nor keeps it running. Returns undefined if it is not running, or stops meanwhile. */
  async callIfRunning<M extends UnaryMethod>(
    method: M,
    ...args: Parameters<Service[M]>
  ): Promise<Awaited<ReturnType<Service[M]>> | undefined> {
    await this.#stopping;
    return (
      this.#current && this.#request<M>(this.#current.connection, method, args).catch(ignoreStoppedEngine)
    );
  }

  /** The engine works one page ahead of the caller. `signal` ends the pages without an error. */
  async *callStreaming<M extends StreamingMethod>(
    method: M,
    args: WithoutSignal<Parameters<Service[M]>>,
    signal?: AbortSignal,
  ): AsyncGenerator<Page<M>> {
    const connection = await this.#connect();
    const id = ++this.#requestCount;
    const abandon = (): void => connection.settleRequest({ id });
    let isFinished = false;
    this.#activeCallCount++;
    signal?.addEventListener('abort', abandon);
    try {
      if (signal?.aborted) return;
      this.#sendUpdate(connection);
      for (let response = await connection.request({ id, method, args }); !signal?.aborted;) {
        isFinished = !response.more;
        if (isFinished) return;
        const next = connection.request({ id, next: true });
        next.catch(() => {});
        yield response.value as Page<M>;
        response = await next;
      }
    } finally {
      signal?.removeEventListener('abort', abandon);
      abandon();
      if (!isFinished) connection.send({ id, cancel: true });
      this.#endCall();
    }
  }

  async stopIfIdle(): Promise<void> {
    const isIdle = (): boolean =>
      this.#activeCallCount === 0 && performance.now() - this.#lastCallTime > IDLE_TIMEOUT_MS;
    if (isIdle() && (await this.callIfRunning('isBuildingViews')) === false && isIdle()) this.stop();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#launching?.catch(() => {});
    this.stop();
    await this.#stopping;
  }

  #endCall(): void {
    this.#activeCallCount--;
    this.#lastCallTime = performance.now();
  }

  async #request<M extends UnaryMethod>(
    connection: EngineConnection,
    method: M,
    args: unknown[],
  ): UnaryResult<M> {
    this.#sendUpdate(connection);
    return (await connection.request({ id: ++this.#requestCount, method, args })).value as Awaited<
      UnaryResult<M>
    >;
  }

  #sendUpdate(connection: EngineConnection): void {
    const update = this.dependencies.takeUpdate(this.generation);
    if (update) connection.send({ update });
  }

  /** A call that arrives meanwhile waits for the next engine. */
  stop(): void {
    const connection = this.#current?.connection;
    if (!connection) return;
    const saved = this.#request(connection, 'saveViews', []);
    this.#current = undefined;
    this.#stopping = waitWithTimeout(saved, SAVE_TIMEOUT_MS).then(() => connection.kill());
  }

  async #connect(): Promise<EngineConnection> {
    while (!this.#current)
      await (this.#launching ??= this.#launch().finally(() => (this.#launching = undefined)));
    return this.#current.connection;
  }

  async #launch(): Promise<EngineConnection> {
    await this.#stopping;
    if (this.#failureCount > 1) await sleep(getBackoffMs(this.#failureCount - 1, RESTART_BACKOFF));
    if (this.#isClosed) throw new GatewayError('unavailable', 'The stream catalog is closed.');
    const launch = this.dependencies.getLaunchOptions();
    const connection = new EngineConnection();
    const startTime = performance.now();
    void connection.ended.then((error) => {
      if (this.#current?.connection !== connection) return;
      this.#current = undefined;
      this.#failureCount = performance.now() - startTime > HEALTHY_MS ? 1 : this.#failureCount + 1;
      this.dependencies.onCrash(error);
    });
    try {
      await connection.request({ id: 0, launch });
    } catch (error) {
      await connection.kill();
      this.#failureCount++;
      this.dependencies.onLaunch(error as GatewayError);
      throw error;
    }
    this.generation++;
    this.#current = { connection, memoryMegabytes: launch.settings.memoryMegabytes };
    this.dependencies.onLaunch(undefined);
    this.configure(this.dependencies.getLaunchOptions().settings);
    return connection;
  }
}

function ignoreStoppedEngine(error: unknown): undefined {
  if (error instanceof EngineStoppedError) return undefined;
  throw error;
}
