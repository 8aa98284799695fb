import { GatewayError } from '../../lib/errors';

const HEADER = /^([\w!#$%&'*+.^`|~-]+)\s*:([\t\x20-\x7e]*)$/;
/** Headers that describe the body or its caching, which the `headers` option cannot override. */
const RESERVED_HEADER =
  /^(?:cache-control|connection|content-(?:encoding|length|type)|etag|trailer|transfer-encoding)$/;

/** Parses `Name:value` lines. A value may contain colons, and the last line with a name takes precedence. */
export function parseHeaders(lines: readonly string[] = []): Record<string, string> {
  const entries = lines.map((line): [string, string] => {
    const [, name, value = ''] = HEADER.exec(line.trim()) ?? [];
    if (name === undefined) {
      throw new GatewayError(
        'invalid_input',
        `${JSON.stringify(line)} is not a header; write Name:value, in ASCII and on one line.`,
      );
    }
    return [name.toLowerCase(), value.trim()];
  });
  return Object.fromEntries(entries.filter(([name]) => !RESERVED_HEADER.test(name)));
}
