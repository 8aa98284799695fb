import type { Settings } from '../options';
import {
  type Body,
  type RequestTemplate,
  getPairName,
  type Pair,
  JSON_STRING,
  getPairValue,
} from './request-template';

/** Only unambiguous names: `key`, `token` and `author` may select rows. */
const CREDENTIAL =
  /(?:(?:api|app|access|auth|subscription|secret)[-_]?key|(?:api|access|auth|private|session|security|[cx]srf)[-_]?token|^(?:x-|api_?|app_?|client_?)?(?:secret|password|signature))$/i;
const CREDENTIAL_HEADER = /(?:^|-)(?:auth|authorization|token|cookie)$/i;
const NON_SELECTING_HEADER =
  /^(?:user-agent|accept-encoding|cache-control|connection|(?:x-)?(?:date|timestamp))$|(?:^|-)(?:nonce|traceparent|idempotency-key|session|(?:request|correlation|trace|session)-?id)$/i;
const PAGE_SIZE = /^(?:limit|per_?page|page[-_[]?size\]?|max_?results)$/i;

export function isCredential(name: string, location: 'header' | 'query'): boolean {
  return CREDENTIAL.test(name) || (location === 'header' && CREDENTIAL_HEADER.test(name));
}

/**
 * Returns the parts of a request that may select rows, in canonical form. A part is included when in doubt,
 * because reading rows twice is safer than skipping them. The result is hashed into checkpoints.
 */
export function getRowSelection(
  { address, query, headers, body }: RequestTemplate,
  { paging }: Settings,
): RequestTemplate {
  const readsToEnd = paging !== undefined && !paging.lastPage && !paging.batchSize;
  const selectsRows = (name: string): boolean =>
    !isCredential(name, 'query') && !(readsToEnd && PAGE_SIZE.test(name));
  return {
    address: address.replace(/^https?:\/\//i, ''),
    query: filterPairs(selectsRows, query),
    headers: filterPairs(
      (name) => !isCredential(name, 'header') && !NON_SELECTING_HEADER.test(name),
      headers,
    ),
    body: body && filterBody(selectsRows, body),
  };
}

function filterPairs(selectsRows: (name: string) => boolean, pairs: Pair[]): Pair[] {
  return pairs
    .map((pair) => ({ name: getPairName(pair), value: getPairValue(pair) }))
    .filter(({ name }) => selectsRows(name))
    .sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
}

const PROPERTY_OR_SPACE = new RegExp(
  String.raw`(${JSON_STRING})(?:\s*:\s*(${JSON_STRING}|\d+|\{\{[^{}"]+\}\}))?|\s+`,
  'g',
);

function filterBody(selectsRows: (name: string) => boolean, body: Body): Body {
  if (body.kind === 'form') return { kind: 'form', fields: filterPairs(selectsRows, body.fields) };
  if (body.kind !== 'json') return body;
  const text = body.text.replace(PROPERTY_OR_SPACE, (_, key?: string, value?: string) =>
    key === undefined || value === undefined
      ? (key ?? '')
      : `${key}:${selectsRows(key.slice(1, -1)) ? value : ''}`,
  );
  return { kind: 'json', text };
}
