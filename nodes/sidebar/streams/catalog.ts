import { type Column, type ServerInfo, requestJson, getProxyPath } from '../../lib/editor';
import type { Fields } from '../../lib/json/objects';

export interface QueryResponse {
  columns: Column[];
  rows: Fields[];
  warnings: { message: string }[];
}

/** A view's SQL table. `pending` events have not reached it yet. */
export interface ViewStats {
  table: string;
  format: string;
  rows: number;
  failed: number;
  pending: number;
  problem?: string;
}

/** With the counts of its default view, unless the catalog has views turned off. */
export interface StreamStats extends Partial<ViewStats> {
  name: string;
  events: number;
  views: ViewStats[];
}

export interface FormatListing {
  name: string;
  description?: string;
}

const QUERY_ROUTE = /^\/v3\/namespaces\/([^/:]+)\/query$/;

/** Returns a client for each namespace on `server`. */
export function listCatalogs(server: ServerInfo): CatalogClient[] {
  return server.endpoints.flatMap(({ id, routes }) => {
    const [namespace] = routes.flatMap(({ path }) => QUERY_ROUTE.exec(path)?.[1] ?? []);
    return namespace ? new CatalogClient(namespace, server, Boolean(RED.nodes.node(id)?.trinoUrl)) : [];
  });
}

/** One namespace's REST routes. */
export class CatalogClient {
  readonly path: string;

  constructor(
    readonly namespace: string,
    readonly server: ServerInfo,
    readonly hasTrino: boolean,
  ) {
    this.path = getProxyPath(server.id, `/v3/namespaces/${namespace}`);
  }

  async fetchStreams(): Promise<StreamStats[]> {
    const streams = await requestJson<{ name: string }[]>(`${this.path}/streams`);
    return Promise.all(
      streams.map(({ name }) => requestJson<StreamStats>(`${this.path}/streams/${name}/stats`)),
    );
  }

  fetchFormats(): Promise<FormatListing[]> {
    return requestJson(getProxyPath(this.server.id, '/v3/formats'));
  }

  runQuery(query: string, engine: string): Promise<QueryResponse> {
    return requestJson(`${this.path}/query`, { json: { query, engine } });
  }
}
