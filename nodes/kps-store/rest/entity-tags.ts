import { hash } from 'node:crypto';
import { GatewayError } from '../../lib/errors';
import type { RequestContext } from '../../lib/http/request-context';
import type { Precondition } from '../store/edit';

export function computeEntityTag(text: string): string {
  return `"${hash('sha1', text, 'base64url')}"`;
}

/** Whether an `If-Match` or `If-None-Match` header lists `tag` or `*`. */
export function isTagListed(header: string, tag: string): boolean {
  return header.split(',').some((item) => item.trim() === '*' || item.trim() === tag);
}

/** Converts the `If-Match` and `If-None-Match` headers of a write to a check of the stored object. */
export function parsePrecondition(context: RequestContext): Precondition | undefined {
  const match = context.getHeader('if-match');
  const noneMatch = context.getHeader('if-none-match');
  if (match === undefined && noneMatch === undefined) return undefined;
  return (text) => {
    const isListed = (header: string): boolean =>
      text !== undefined && isTagListed(header, computeEntityTag(text));
    if (match !== undefined && !isListed(match))
      throw new GatewayError(
        'precondition_failed',
        'If-Match failed: the object was changed or deleted; read it again.',
      );
    if (noneMatch !== undefined && isListed(noneMatch))
      throw new GatewayError('precondition_failed', 'If-None-Match failed: the object exists already.');
  };
}
