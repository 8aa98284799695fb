/** Node-RED's `proxyOptions` setting, and the values of an `http proxy` node if one is chosen. */
export interface ProxySettings {
  options?: { mode?: string; lowerCaseOnly?: boolean; favourUpperCase?: boolean; excludeNpm?: boolean };
  node?: { url?: string; noproxy?: string[]; credentials?: { username?: string; password?: string } };
}

/** Returns the proxy URL, with credentials, that the core `http request` node would use for `url`. */
export function selectProxy(
  url: URL,
  { options = {}, node }: ProxySettings,
  env = process.env,
): URL | undefined {
  const scheme = url.protocol.slice(0, -1);
  const isLegacyMode = (env.NR_PROXY_MODE ?? options.mode) === 'legacy';
  const getNameVariants = (name: string): string[] => {
    if (options.lowerCaseOnly) return [name];
    return isLegacyMode || options.favourUpperCase ? [name.toUpperCase(), name] : [name, name.toUpperCase()];
  };
  const readVariable = (...names: string[]): string | undefined =>
    names
      .filter((name) => !(options.excludeNpm && name.startsWith('npm_')))
      .flatMap(getNameVariants)
      .map((name) => env[name])
      .find(Boolean);

  const names = [`npm_config_${scheme}_proxy`, `${scheme}_proxy`, 'npm_config_proxy', 'all_proxy'];
  const address = node ? node.url : readVariable(...(isLegacyMode ? ['http_proxy'] : names));
  const noProxy = node ? node.noproxy?.join(',') : readVariable('npm_config_no_proxy', 'no_proxy');
  const noProxyEntries = (noProxy ?? '').toLowerCase().split(/[,\s]/).filter(Boolean);
  if (
    !address ||
    noProxyEntries.some((entry) =>
      isLegacyMode ? url.href.includes(entry) : matchesNoProxyEntry(entry, url),
    )
  )
    return undefined;

  const proxy = new URL(address.includes('://') ? address : `${scheme}://${address}`);
  const { username, password } = node?.credentials ?? {};
  if (username || password) {
    proxy.username = encodeURIComponent(username ?? '');
    proxy.password = encodeURIComponent(password ?? '');
  }
  return proxy;
}

function matchesNoProxyEntry(entry: string, { hostname, port, protocol }: URL): boolean {
  const [, host = entry, entryPort] = /^(.+):(\d+)$/.exec(entry) ?? [];
  if (entryPort && entryPort !== (port || (protocol === 'https:' ? '443' : '80'))) return false;
  return /^[.*]/.test(host) ? hostname.endsWith(host.replace(/^\*/, '')) : hostname === host;
}
