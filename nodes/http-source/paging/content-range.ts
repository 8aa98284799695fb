import type { HttpResponse } from '../request/transport';

/** A `Content-Range` such as `items 0-9/25`. PostgREST omits the unit. `total` is undefined for `*`. */
export interface ContentRange {
  first: number;
  last: number;
  total: number | undefined;
}

export function getContentRange({ getHeader }: Pick<HttpResponse, 'getHeader'>): ContentRange | undefined {
  const match = /^(?:[\w-]+[ =])?(\d+)-(\d+)\/(?:(\d+)|\*)$/.exec(getHeader('content-range') ?? '');
  if (!match) return undefined;
  const [, first, last, total] = match;
  return { first: Number(first), last: Number(last), total: total === undefined ? undefined : Number(total) };
}

/** True if the status is 206 and `Content-Range` does not show that the response reaches the last item. */
export function isPartialResponse(response: HttpResponse): boolean {
  if (response.status !== 206) return false;
  const { last = 0, total = Infinity } = getContentRange(response) ?? {};
  return last + 1 < total;
}
