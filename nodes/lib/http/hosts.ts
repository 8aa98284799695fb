const LOOPBACK_HOST = /^(?:(?:[\w-]+\.)*localhost\.?|127(?:\.\d{1,3}){3}|::1|\[::1\])(?::\d*)?$/i;

/** Whether `host`, a host name or address with an optional port, refers to the loopback interface. */
export function isLoopbackHost(host: string | undefined): boolean {
  return host !== undefined && LOOPBACK_HOST.test(host);
}

/** Whether the `Host` header value `host` has the host name of one of `urls`. Ports are ignored. */
export function matchesUrlHost(host: string, urls: readonly (string | undefined)[]): boolean {
  const hostname = host.replace(/:\d*$/, '').toLowerCase();
  return urls.some((url) => url !== undefined && URL.parse(url)?.hostname === hostname);
}
