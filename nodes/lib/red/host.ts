import { join, resolve } from 'node:path';
import { GatewayError, toError, getErrorMessage } from '../errors';
import { HTTP_STATUS_BY_CODE } from '../http/error-status';
import { Backlog, type BacklogOptions } from '../flow-control/backlog';
import { destinations } from '../flow-control/destinations';
import { FlowProducer } from '../flow-control/producer';
import type { ServerBinding } from '../http/server-binding';
import type { Endpoint, Route } from '../http/route';
import { NodeMetrics } from '../monitoring/node-metrics';
import type { EndpointOptions } from '../options/endpoint';
import type { Translate } from '../status';
import type { Message, NodeRed, RedNode, Send } from './api';
import { Gateway } from './gateway';
import { StatusReporter } from './status-reporter';

/** The service of each config node, or the error that it failed to start with. */
export const services = new WeakMap<RedNode, unknown>();

type Cleanup = (removed: boolean) => unknown;

/** The statuses of requests that the gateway rejected for access or capacity, rather than for invalid input. */
const REJECTION_STATUSES = new Set([401, 403, 413, 429, 503]);

/** A node's interface to Node-RED. Resources acquired through it are released when the node closes. */
export class Host {
  readonly status: StatusReporter;
  readonly metrics = new NodeMetrics();
  readonly text: Translate = (key, values) => this.RED._(key, values);
  // Rewiring replaces `node.send`, so it is looked up each time.
  readonly send: Send = (messages) => this.node.send(messages);
  readonly #cleanups: Cleanup[] = [];

  constructor(
    readonly RED: NodeRed,
    readonly node: RedNode,
  ) {
    const { id, type, name } = node;
    // A node that failed to start has run its cleanups, but is monitored for as long as it has a status.
    const stopMonitoring = Gateway.getInstance(RED).monitor.addNode({
      id,
      type,
      name: name || id,
      metrics: this.metrics,
      listErrors: () => this.status.listErrors(),
    });
    this.status = new StatusReporter((status) => node.status(status), this.text, stopMonitoring);
  }

  /** Resolves `path` against Node-RED's user directory. */
  resolveUserPath(path: string): string {
    return resolve(this.RED.settings.userDir ?? '.', path);
  }

  /** Returns a path inside the data directory, `<userDir>/datagate`. */
  resolveDataPath(...parts: string[]): string {
    return this.resolveUserPath(join('datagate', ...parts));
  }

  /** Sends `error` to Catch nodes, or logs it if there are none. */
  reportError(error: unknown, msg: Message = {}): void {
    this.node.error(toError(error), msg);
  }

  /** Cleanups run sequentially in reverse order. `removed` means deleted or disabled, not restarted. */
  onClose(cleanup: Cleanup): void {
    this.#cleanups.push(cleanup);
  }

  /** The `service` of one of this package's config nodes. Throws if it is missing or failed to start. */
  getConfigService<T>(id: string, type: string): T {
    const node = this.RED.nodes.getNode(id);
    const service = node?.type === type ? services.get(node) : undefined;
    if (service === undefined)
      throw new GatewayError('invalid_input', `The ${type} is missing or disabled: config node "${id}".`);
    if (service instanceof Error) throw new GatewayError('invalid_input', `${type}: ${service.message}`);
    return service as T;
  }

  createProducer(): FlowProducer {
    const producer = new FlowProducer();
    this.onClose(() => producer.close());
    return producer;
  }

  /** Declares the table or stream that this node writes to; see `Destination`. */
  setDestination(key: string, forward: (msg: Message, send: Send) => void | Promise<void>): void {
    this.metrics.inputKind = 'write';
    destinations.set(this.node, {
      key,
      forward: (msg) =>
        void Promise.try(forward, msg, this.send).catch((error: unknown) => this.reportError(error, msg)),
    });
  }

  createBacklog(options?: BacklogOptions): Backlog {
    const backlog = new Backlog({
      ...options,
      onRejected: ({ message }) => this.status.countRejection(message),
    });
    this.metrics.addGauge('queuedBytes', () => backlog.byteCount);
    this.onClose(() => backlog.close());
    return backlog;
  }

  /** The server that the `listener` option names. */
  getServer({ listener }: Pick<EndpointOptions, 'listener'>): ServerBinding {
    return listener
      ? this.getConfigService<ServerBinding>(listener, 'datagate-listener')
      : Gateway.getInstance(this.RED).mainServer;
  }

  /**
   * Mounts `routes` under the node's `access` and tokens. Call it last, so that requests drain before other
   * cleanups run. Without `onError`, the status counts the responses in `REJECTION_STATUSES`.
   */
  serveRoutes(
    options: EndpointOptions & { name?: string | undefined; externalUrl?: string | undefined },
    routes: Route[],
    onError?: Endpoint['onError'],
  ): void {
    const gateway = Gateway.getInstance(this.RED);
    const server = this.getServer(options);
    if (server === gateway.mainServer) gateway.mainServer.assertReachable(routes);
    const { id, type, credentials } = this.node;
    const guard = gateway.createGuard(server, options.access, {
      ...credentials,
      endpointId: id,
      externalUrls: [options.externalUrl],
    });
    const endpoint: Endpoint = {
      owner: { id, type, name: options.name ?? id },
      routes,
      guard,
      metrics: this.metrics,
      onError: (error, context, isAuthorized) => {
        if (error.code === 'internal') this.node.error(toError(error.cause).stack ?? error);
        if (onError) onError(error, context, isAuthorized);
        else if (REJECTION_STATUSES.has(HTTP_STATUS_BY_CODE[error.code]))
          this.status.countRejection(error.message);
      },
    };
    const unmount = server.router.mount(endpoint);

    if (guard.configurationError) this.node.warn(guard.configurationError);
    this.status.setError('access', guard.configurationError);
    const updateServerStatus = (): void => this.status.setError('listener', server.getState().problem);
    this.onClose(server.watchState(updateServerStatus));
    // Registered last, so that `close` unmounts the paths synchronously.
    this.onClose(unmount);
    updateServerStatus();
  }

  async close(removed: boolean): Promise<void> {
    for (const cleanup of this.#cleanups.splice(0).toReversed()) {
      try {
        await cleanup(removed);
      } catch (error) {
        this.node.error(error instanceof GatewayError ? error : `Closing failed: ${getErrorMessage(error)}`);
      }
    }
  }
}
