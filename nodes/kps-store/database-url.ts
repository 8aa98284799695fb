import { GatewayError } from '../lib/errors';

export const DATABASE_KINDS = ['postgres', 'cassandra'] as const;
export type DatabaseKind = (typeof DATABASE_KINDS)[number];

export interface CassandraAddress {
  /** Each as `host:port`. */
  contactPoints: string[];
  /** The port of the first host, also used for nodes that the URL does not list. */
  port: number;
  keyspace: string;
}

const CASSANDRA_PORT = '9042';
const HOST = String.raw`(?:[\w.-]+|\[[\da-f:.]+\])(?::\d{1,5})?`;
const CASSANDRA_URL = new RegExp(
  String.raw`^(?:cassandra://)?(${HOST}(?:,${HOST})*)(?:/(\w{0,48}))?/?$`,
  'i',
);

// A URL may contain a password, so no error message here includes one.

export function parsePostgresUrl(text: string): URL {
  const url = URL.parse(text.trim());
  if (!url || !/^postgres(?:ql)?:$/.test(url.protocol))
    throw new GatewayError('invalid_option', 'The URL must be like postgres://host:5432/database.');
  // Part of such a password would be parsed as the port or database name, which error messages show.
  if ([url.pathname, url.hash, ...url.searchParams.keys()].some((part) => part.includes('@')))
    throw new GatewayError(
      'invalid_option',
      'A password with / ? or # cannot be in the URL; it has a field of its own.',
    );
  // The driver uses any other value as its TLS options, and throws an uncaught error.
  const ssl = url.searchParams.getAll('ssl').at(-1);
  if (ssl === 'false') url.searchParams.set('ssl', '0');
  else if (ssl && !['true', '1', '0', 'no-verify'].includes(ssl))
    throw new GatewayError(
      'invalid_option',
      'In the URL, ssl must be true or false; use sslmode, or a tls-config.',
    );
  return url;
}

export function parseCassandraUrl(text: string): CassandraAddress {
  const [, hosts, keyspace] = CASSANDRA_URL.exec(text.trim().replace(/,\s+/g, ',')) ?? [];
  if (hosts) {
    const contactPoints = hosts
      .split(',')
      .map((host) => (/:\d+$/.test(host) ? host : `${host}:${CASSANDRA_PORT}`));
    return {
      contactPoints,
      port: Number(contactPoints[0]?.split(':').at(-1)),
      keyspace: keyspace || 'datagate',
    };
  }
  throw new GatewayError(
    'invalid_option',
    'The URL must be like cassandra://host1:9042,host2:9042/keyspace; the user and password have fields of their own.',
  );
}

export function checkDatabaseUrl(kind: DatabaseKind, url: string): void {
  if (kind === 'postgres') parsePostgresUrl(url);
  else parseCassandraUrl(url);
}
