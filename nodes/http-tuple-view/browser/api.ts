import { parseJson } from '../../lib/json/parse';
import type { PortInfo } from '../http/port-info';

/** `X-Auth-Token` is used where `Authorization` is needed for Basic authentication. */
export type AuthHeaders = Record<string, string>;

const STORAGE_KEY = 'datagate-viewer-credential';

export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly requiresAdminLogin: boolean,
  ) {
    super(message);
  }
}

export function getAuthHeaders(): AuthHeaders | undefined {
  return (JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? 'null') as AuthHeaders | null) ?? undefined;
}

/** Stores the headers for the lifetime of the tab. */
export function saveAuthHeaders(headers: AuthHeaders | undefined): void {
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(headers ?? null));
}

/** Resolves `path` against the page's parent directory, which preserves `httpNodeRoot` and proxy prefixes. */
export function resolveUrl(path: string): string {
  return new URL(`..${path}`, location.href).href;
}

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const response = await fetch(resolveUrl(path), { headers: getAuthHeaders(), ...init });
  if (response.ok) return response;
  const body = (await response.json().catch(() => undefined)) as { error?: { message?: string } } | undefined;
  const requiresAdminLogin = response.headers.get('www-authenticate')?.includes('realm="Node-RED"') === true;
  throw new HttpError(response.status, body?.error?.message ?? `HTTP ${response.status}`, requiresAdminLogin);
}

export async function listViews(headers = getAuthHeaders()): Promise<PortInfo[]> {
  const response = await request('/ports/info', { headers });
  return ((await response.json()) as { exposedPorts: PortInfo[] }).exposedPorts;
}

/** Reads server-sent events until they end. `EventSource` could send no token. */
export async function readEvents(
  path: string,
  signal: AbortSignal,
  onEvent: (name: string, data: unknown) => void,
): Promise<void> {
  const { body } = await request(path, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let pending = '';
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const events = (pending + chunk.value).split('\n\n');
    pending = events.pop() ?? '';
    for (const event of events) {
      const [, name, data] = /^event: (\w+)\ndata: (.*)$/s.exec(event) ?? [];
      if (name && data) onEvent(name, parseJson(data, { trailingZeros: true }));
    }
  }
}
