import { GatewayError, getErrorMessage } from '../../lib/errors';
import { lazy } from '../../lib/lazy';
import type { HttpResponse } from '../request/transport';

const loadLinkHeader = lazy(() => require('http-link-header') as typeof import('http-link-header'));

/** Group 1 is a target or a quoted string. The rest is valid in RFC 8288 but misread by http-link-header: a parameter with no value, or an empty list element. */
const UNSUPPORTED_SYNTAX = /(<[^<>]*>|"(?:[^"\\]|\\.)*"?)|;\s*[^\s=;,"]+\s*(?=[;,]|$)|,(?=\s*(?:,|$))/g;

/** Returns the target of the `rel="next"` link whose context is the response itself. Throws if the `Link` header is malformed. */
export function getNextLink({ getHeader, url }: Pick<HttpResponse, 'getHeader' | 'url'>): string | undefined {
  const text = getHeader('link')?.replace(UNSUPPORTED_SYNTAX, '$1').replace(/^\s*,/, '');
  if (!text) return undefined;
  try {
    const links = loadLinkHeader().parse(text).rel('next');
    return links.find(({ anchor = '' }) => URL.parse(anchor, url.href)?.href === url.href)?.uri;
  } catch (error) {
    throw new GatewayError('invalid_input', `the Link header is malformed: ${getErrorMessage(error)}`);
  }
}
