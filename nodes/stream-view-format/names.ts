import { GatewayError } from '../lib/errors';

const NAME_PATTERN = /^[A-Za-z0-9_-]{1,100}$/;

/** Returns `name` if it is valid, and so safe in a URL path, a file path and SQL. Otherwise throws. */
export function validateName(kind: 'namespace' | 'stream' | 'view' | 'table', name: string): string {
  if (NAME_PATTERN.test(name)) return name;
  const quotedName = JSON.stringify(name.slice(0, 120));
  throw new GatewayError(
    'invalid_name',
    `Invalid ${kind} name ${quotedName}: use 1 to 100 ASCII letters, digits, - and _.`,
  );
}

/** The SQL name of a view; without `view`, of the stream's default view. */
export function getTableName(stream: string, view?: string): string {
  return toSqlName(view === undefined ? `stream_${stream}` : `stream_${stream}_view_${view}`);
}

export function toSqlName(name: string): string {
  return name.toLowerCase().replaceAll('-', '_');
}
