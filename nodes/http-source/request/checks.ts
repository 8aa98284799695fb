import { GatewayError } from '../../lib/errors';

/** `{{msg.path}}`, also in the core nodes' forms `{{path}}` and `{{{path}}}`, or `${name}`. */
export const PLACEHOLDER = /\{\{\{([^{}]+)\}\}\}|\{\{(?!\s*")([^{}]+)\}\}|\$\{([^\s{}]+)\}/g;

export function parseUrl(text: string, base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:')
    throw new GatewayError('invalid_input', 'a URL must be absolute and start with http:// or https://');
  if (url.username || url.password)
    throw new GatewayError(
      'invalid_input',
      'a URL must not contain credentials; set auth to "basic", which stores them encrypted',
    );
  return url;
}

export function checkUrl(template: string): void {
  if (!template.trim().startsWith('{{')) parseUrl(template.replace(PLACEHOLDER, '1'));
}

/** Returns the origin that may receive credentials, or undefined if it depends on a placeholder. */
export function getConfiguredOrigin(template: string): string | undefined {
  const [start = ''] = /^\s*https?:[/\\]*[^/\\?#]*/i.exec(template) ?? [];
  return start === '' || start.includes('{') ? undefined : parseUrl(start).origin;
}

export function checkHeaderName(name: string): void {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name))
    throw new GatewayError('invalid_input', `"${name}" is not a valid header name.`);
}
