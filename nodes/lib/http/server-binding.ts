import type { IncomingMessage, ServerResponse } from 'node:http';
import type { EndpointRouter } from './endpoint-router';

export interface ServerState {
  https: boolean;
  /** The bound port, or 0 while the server is not listening. */
  serverPort: number;
  /** The external base URL of the routes, without a trailing slash. */
  url: string;
  /** The error that prevents the server from listening. */
  problem?: string | undefined;
}

/** An HTTP server that endpoints are mounted on: Node-RED's own, or a `datagate-listener`. */
export interface ServerBinding {
  /** The listener's node id, or `node-red`. */
  readonly id: string;
  readonly router: EndpointRouter;
  /** True for a plain HTTP server on a loopback address, which a web page could reach by DNS rebinding. */
  readonly isLoopback: boolean;
  /**
   * Handles a request that arrived at the editor as if it had been sent to `url` on this server, with all of
   * the server's access checks. Throws a 403 error if one of them cannot be applied.
   */
  forwardRequest(req: IncomingMessage, res: ServerResponse, url: string): void;
  getState(): ServerState;
  /** Calls `onChange` on each state change. Returns a function that unsubscribes. */
  watchState(onChange: () => void): () => void;
}

export function formatLocalUrl(https: boolean, host: string | undefined, port: number): string {
  const hostname =
    !host || host === '0.0.0.0' || host === '::' ? 'localhost' : host.includes(':') ? `[${host}]` : host;
  return `${https ? 'https' : 'http'}://${hostname}:${port}`;
}
