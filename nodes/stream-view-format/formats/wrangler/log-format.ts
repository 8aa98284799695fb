/** Reads lines by the format string of Apache httpd or nginx. */
import { toIsoFromHttpTime, nullIfHyphen } from '../logs/fields';
import { parseClientFields } from '../logs/client';
import { toColumnName } from '../names';

const COMMON = '%h %l %u %t "%r" %>s %b';
const NAMED_FORMATS = new Map([
  ['common', COMMON],
  ['combined', `${COMMON} "%{Referer}i" "%{User-Agent}i"`],
  ['vhost_combined', `%v:%p ${COMMON} "%{Referer}i" "%{User-Agent}i"`],
]);
/** These fields contain a list such as `192.0.2.7, 198.51.100.4` if the request passed through proxies. */
const ADDRESS_FIELDS = ['remote_host', 'remote_ip', 'remote_addr'];
const ADDRESS_LIST = String.raw`[^\s,]*(?:, ?[^\s,]+)*`;
const APACHE_FIELDS: Record<string, string> = {
  a: 'remote_ip',
  A: 'local_ip',
  b: 'content_length',
  B: 'content_length',
  D: 'microseconds',
  f: 'filename',
  h: 'remote_host',
  H: 'protocol',
  I: 'bytes_received',
  k: 'keepalive_requests',
  l: 'remote_login',
  m: 'method',
  O: 'bytes_sent',
  p: 'port',
  P: 'pid',
  q: 'query',
  r: 'request',
  s: 'status',
  t: 'request_time',
  T: 'seconds',
  u: 'auth_user',
  U: 'path',
  v: 'server_name',
  V: 'server_name',
  X: 'connection_status',
};
const PART = /%%|%[<>]?(?:\{([^}]*)\})?([A-Za-z])|\$\{?(\w+)\}?|\\?"|[^]/g;

export function createLogParser(format: string): (line: string) => [string, string | null][] {
  const parts = Array.from((NAMED_FORMATS.get(format.toLowerCase()) ?? format).matchAll(PART));
  const names: string[] = [];
  const sources = parts.map(([found, argument, letter, variable], index) => {
    if (letter === undefined && variable === undefined) return RegExp.escape(found.slice(-1));
    const name =
      variable ??
      (argument && 'ioCen'.includes(letter ?? '') ? toColumnName(argument) : APACHE_FIELDS[letter ?? '']);
    if (!name) throw new Error(`A log format has no field ${found}.`);
    names.push(name === 'referer' ? 'referrer' : name);
    if (found === '%t') return String.raw`\[([^\]]*)\]`;
    if (letter === 't') return '(.+?)';
    if (letter === 'U') return String.raw`([^\s?"]*)`;
    const next = parts[index + 1]?.[0];
    if (next?.endsWith('"')) return String.raw`([^"\\]*(?:\\.[^"\\]*)*)`;
    if (next === ' ' && (ADDRESS_FIELDS.includes(name) || name.endsWith('forwarded_for')))
      return `(${ADDRESS_LIST})`;
    return next?.length === 1 ? `([^${RegExp.escape(next)}]*)` : '(.*?)';
  });
  if (names.length === 0)
    throw new Error('The log format has no field; write common, combined, or one such as %h %t "%r".');
  const regex = new RegExp(`^${sources.join('')}$`);
  const timeIndex = names.indexOf(format.includes('$') ? 'time_local' : 'request_time');
  const isStandard = /^(?:common|combined)$/i.test(format);
  return (line) => {
    const match =
      regex.exec(line.trimEnd()) ?? (isStandard ? regex.exec(removeVirtualHost(line.trimEnd())) : null);
    if (!match) throw new Error('The line does not have this format.');
    const fields = names.map((name, index): [string, string | null] => {
      const value = match[index + 1];
      return [name, nullIfHyphen(ADDRESS_FIELDS.includes(name) ? value?.split(',')[0] : value)];
    });
    const time = fields[timeIndex]?.[1];
    return time ? [...fields, ['time', toIsoFromHttpTime(time)]] : fields;
  };
}

function removeVirtualHost(line: string): string {
  const timeOffset = line.indexOf(' [');
  const virtualHost =
    timeOffset === -1 ? undefined : parseClientFields(line.slice(0, timeOffset)).virtualHost;
  return virtualHost === undefined ? line : line.slice(virtualHost.length + 1);
}
