import type { EndpointOptions } from '../options/endpoint';
import { type ServerInfo, listServers, getBrowserUrl } from './api';
import type { Form } from './form';
import { createCopyBox } from './widgets';

/** The example request that a dialog shows. */
export interface SampleRequest {
  /** Relative to the server's root, with a leading slash. */
  path: string;
  /** Makes it a POST of this JSON. */
  json?: unknown;
  headers?: Record<string, string>;
  /** By default, a POST writes. */
  intent?: 'read' | 'write';
}

function quoteForShell(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function getBaseUrl(servers: ServerInfo[], listenerId: string | undefined): string {
  const deployed = servers.find(({ id }) => id === (listenerId || 'node-red'));
  const listener = listenerId ? RED.nodes.node(listenerId) : undefined;
  if (deployed?.serverPort && !listener?.changed) return getBrowserUrl(deployed);
  if (!listener) return location.origin + (RED.settings.httpNodeRoot || '').replace(/\/$/, '');
  const scheme = listener.tls || listener.keyStore ? 'https' : 'http';
  return `${scheme}://${location.hostname}:${(listener.port as string | number | undefined) ?? 8080}`;
}

/** Returns the curl arguments that satisfy the endpoint's `access`. */
function getAuthArguments(
  { access, listener }: Partial<EndpointOptions>,
  isWrite: boolean,
  httpNodeAuth: boolean,
): string[] {
  const usesBasic = httpNodeAuth && (!listener || access === 'node-red');
  const needsToken = access === 'token' || (access === 'public' && isWrite);
  // Basic authentication uses the Authorization header, so the token needs another.
  if (usesBasic) return ['-u "$LOGIN"', ...(needsToken ? ['-H "X-Auth-Token: $TOKEN"'] : [])];
  return needsToken || (access === 'node-red' && RED.settings.user)
    ? ['-H "Authorization: Bearer $TOKEN"']
    : [];
}

function formatCurlCommand(url: string, { json, headers }: SampleRequest, credentials: string[]): string {
  const allHeaders = { ...(json === undefined ? {} : { 'Content-Type': 'application/json' }), ...headers };
  return [
    `curl ${quoteForShell(url)}`,
    ...credentials,
    ...Object.entries(allHeaders).map(([name, value]) => `-H ${quoteForShell(`${name}: ${value}`)}`),
    ...(json === undefined ? [] : [`-d ${quoteForShell(JSON.stringify(json))}`]),
  ].join(' ');
}

/** Adds rows with the endpoint's URL and a curl command, updated as the fields change. */
export function addUrlRows<V extends EndpointOptions>(
  form: Form<V>,
  getSample: (values: Partial<V>) => SampleRequest,
): void {
  const address = createCopyBox();
  const command = createCopyBox();
  let servers: ServerInfo[] = [];
  const update = (): void => {
    const { values } = form;
    const request = getSample(values);
    const url = getBaseUrl(servers, values.listener) + request.path;
    address.show(url);
    const isWrite = request.intent ? request.intent === 'write' : request.json !== undefined;
    command.show(
      formatCurlCommand(url, request, getAuthArguments(values, isWrite, servers[0]?.httpNodeAuth ?? false)),
    );
  };
  form.addRow('endpointUrl', address.element.attr('data-copy', 'url'), { icon: 'link' });
  form.addRow('endpointCurl', command.element.attr('data-copy', 'curl'), { icon: 'terminal' });
  form.onChange(update);
  // If the request fails, the URL derived from the editor's own remains.
  void listServers()
    .catch(() => [])
    .then((deployed) => {
      servers = deployed;
      update();
    });
}

/** Adds a collapsed section for `endpointOptions` and `endpointCredentials`. The callback adds further rows. */
export function addAccessSection<V extends EndpointOptions>(
  form: Form<V>,
  addRows?: (form: Form<V>) => void,
): void {
  form.addSection('access', (sectionForm) => {
    const section = sectionForm as unknown as Form<EndpointOptions>;
    const hint = $('<div class="datagate-hint">');
    section.addField('access', { icon: 'shield' });
    section.element.find('[data-option=access] .datagate-control').append(hint);
    section.onChange(({ access = '' }) =>
      hint.text(/^[a-z-]+$/.test(access) ? section.text(`option.access.meaning.${access}`) : ''),
    );
    section.addConditional(
      ({ access }) => access === 'token',
      (rows) => rows.addCredential('readToken'),
    );
    section.addConditional(
      ({ access }) => access === 'token' || access === 'public',
      (rows) => rows.addCredential('writeToken'),
    );
    section.addField('listener', { icon: 'plug' });
    addRows?.(sectionForm);
  });
}
