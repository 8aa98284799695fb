import { GatewayError } from '../errors';
import { hasDotSegment } from '../http/dot-segments';
import { parseJson } from '../json/parse';
import { writeJson } from '../json/write';
import { sharedText } from './strings';

export interface ApiRequest {
  method?: string;
  /** Serialized without losing digits. A string is sent as it is. */
  json?: unknown;
  headers?: Record<string, string>;
}

export interface ApiResponse {
  text: string;
  /** A number whose digits a double would change becomes an `ExactNumber`. */
  json<T>(): T;
  header(name: string): string | null;
}

const CREDENTIAL_HEADERS = Symbol.for('datagate.credentialHeaders');

/**
 * The headers that carry the endpoint credentials typed into the sidebar. They are kept on the global object,
 * because every dialog has its own bundle, and are lost when the page is reloaded.
 */
export function getCredentialHeaders(): Record<string, string> {
  return ((globalThis as { [CREDENTIAL_HEADERS]?: Record<string, string> })[CREDENTIAL_HEADERS] ??= {});
}

/** Requests `<httpAdminRoot>/datagate/<path>` with the editor's login. Rejects with the server's error. */
export function request(path: string, { json, method, headers = {} }: ApiRequest = {}): Promise<ApiResponse> {
  const body = { contentType: 'application/json', data: typeof json === 'string' ? json : writeJson(json) };
  return new Promise((resolve, reject) => {
    if (hasDotSegment(path)) throw new Error(sharedText('dialog.dotSegment'));
    // The editor adds its token only to jQuery requests with a relative URL.
    void $.ajax({
      url: `datagate/${path.replace(/^\//, '')}`,
      method: method ?? (json === undefined ? 'GET' : 'POST'),
      headers: { Accept: 'application/json', ...getCredentialHeaders(), ...headers },
      dataType: 'text',
      ...(json === undefined ? {} : body),
      success: (text = '', _status, xhr) =>
        resolve({
          text,
          json: <T>() => parseJson(text, { trailingZeros: true }) as T,
          header: (name) => xhr.getResponseHeader(name),
        }),
      error: (xhr) => reject(toRequestError(xhr)),
    });
  });
}

export async function requestJson<T>(path: string, options?: ApiRequest): Promise<T> {
  return (await request(path, options)).json();
}

function toRequestError({ status, responseText }: JQuery.jqXHR): GatewayError {
  try {
    const { code, message } = JSON.parse(responseText).error;
    return new GatewayError(code, message);
  } catch {
    return new GatewayError(
      status === 401 ? 'unauthorized' : 'upstream_unreachable',
      sharedText('dialog.noAnswer', { status }),
    );
  }
}

export interface Endpoint {
  id: string;
  type: string;
  name: string;
  /** Absent for a signed-in editor user, who needs none of the endpoint's own credentials. */
  credentials?: { needsLogin: boolean; needsToken: boolean; tokenLevel?: 'none' | 'read' | 'write' };
  routes: { method: string; path: string; intent: 'read' | 'write' }[];
}

export interface ServerInfo {
  /** A listener's id, or `node-red`. */
  id: string;
  url: string;
  serverPort: number;
  /** Whether Node-RED has that setting. */
  httpNodeAuth: boolean;
  endpoints: Endpoint[];
}

/** Lists the servers and their deployed endpoints. */
export async function listServers(): Promise<ServerInfo[]> {
  return (await requestJson<{ servers: ServerInfo[] }>('endpoints')).servers;
}

/** Returns the path at which `request` reaches a public route of a server. */
export function getProxyPath(serverId: string | undefined, path: string): string {
  return `through/${encodeURIComponent(serverId || 'node-red')}${path}`;
}

/** Returns a server's URL as this browser reaches it, because the server reports a loopback host. */
export function getBrowserUrl({ id, url }: Pick<ServerInfo, 'id' | 'url'>): string {
  const loopbackOrigin = /^(https?:\/\/)(?:localhost|127\.0\.0\.1|\[::1\])(:\d+)/;
  return url.replace(loopbackOrigin, id === 'node-red' ? location.origin : `$1${location.hostname}$2`);
}
