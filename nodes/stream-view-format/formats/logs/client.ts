/** The fields of an access log line that precede its time. */
import { isIP } from 'node:net';

export interface ClientFields {
  virtualHost: string | undefined;
  /** The client. In a list of addresses it is the first, and the others are proxies. */
  host: string;
  /** The whole list, if the line has one in place of the host. */
  forwardedFor: string | undefined;
  login: string;
  user: string;
}

/**
 * Parses `[virtual-host] host[, proxy…] login user`, where `user` may contain spaces. Throws if `text` has other
 * fields, rather than shifting them.
 */
export function parseClientFields(text: string): ClientFields {
  const words = text.trim().split(/(?<!,) +/);
  const virtualHost = words.length > 3 && isVirtualHost(words[0]!, words[1]!) ? words.shift() : undefined;
  const [addresses = '', login = '', ...userWords] = words;
  const hasExtraFields =
    userWords.length > 1 && (login !== '-' || userWords.some((word) => word === '-' || isAddress(word)));
  if (userWords.length === 0 || hasExtraFields || isAddress(login))
    throw new Error(
      `Expected "host login user" before the time, not "${text.slice(0, 200)}"; for another log format, use parse-as-log or grok.`,
    );
  const [host = ''] = addresses.split(',');
  return {
    virtualHost,
    host,
    forwardedFor: host === addresses ? undefined : addresses,
    login,
    user: userWords.join(' '),
  };
}

function isVirtualHost(first: string, second: string): boolean {
  return (
    !isAddress(first) &&
    (/^[^,]+:\d+$/.test(first) ? second !== '-' || !isAddress(first.replace(/:\d+$/, '')) : isAddress(second))
  );
}

function isAddress(word: string): boolean {
  return word.split(',').some((part) => isIP(part.trim()) !== 0);
}
