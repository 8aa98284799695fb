import { hash } from 'node:crypto';
import { getOwn } from '../../lib/json/objects';
import { writeJson } from '../../lib/json/write';
import type { IncrementalSettings, Secrets, Settings } from '../options';
import type { RequestBuilder } from '../request/request-builder';

export function digestJson(value: unknown): string {
  return hash('sha256', writeJson(value), 'hex').slice(0, 32);
}

/** Identifies a node's checkpoints. The digests are stored: changing how one is computed discards checkpoints. */
export class SourceIdentity {
  /** Changes with any option that may select other rows, which the watermark would hide. */
  readonly source: string;
  /** Changes with any option that may make a saved position refer to another page. */
  readonly request: string;

  constructor(
    settings: Settings,
    secrets: Secrets,
    private readonly plan: RequestBuilder,
  ) {
    const { url, method, params, body, contentField, jsonField = {}, paging, incremental } = settings;
    const pageOrder = [paging?.type, paging?.field, paging?.start];
    const pageRange = paging && [...pageOrder, paging.cursorPath, paging.lastPage, paging.batchSize];
    const rowPath = contentField ?? getOwn(jsonField, incremental?.field ?? '') ?? jsonField;
    this.source = digestJson([
      method,
      toStoredSelection(plan.selection),
      rowPath,
      pageRange,
      getAccount(settings, secrets),
    ]);
    this.request = digestJson([
      url,
      method,
      params,
      body,
      contentField,
      settings.jsonField,
      pageOrder,
      incremental && toStoredIncremental(incremental),
    ]);
  }

  /** Returns the file name, without its extension, for a run's message values. */
  getFileKey(message: ReadonlyMap<string, unknown>): string {
    const values = this.plan.subjectPaths.toSorted().map((path) => [path, message.get(path)]);
    return values.length === 0 ? 'checkpoint' : digestJson(values);
  }
}

interface StoredPairV1 {
  name: string;
  value: string | undefined;
}

/** Property names, their order and the `kind` strings are hashed. */
interface StoredSelectionV1 {
  address: string;
  query: StoredPairV1[];
  headers: StoredPairV1[];
  body:
    { kind: 'form'; fields: StoredPairV1[] } | { kind: 'json' | 'xml' | 'text'; text: string } | undefined;
}

function toStoredSelection({
  address,
  query,
  headers,
  body,
}: RequestBuilder['selection']): StoredSelectionV1 {
  const toStoredPairs = (pairs: typeof query): StoredPairV1[] =>
    pairs.map(({ name, value }) => ({ name, value }));
  return {
    address,
    query: toStoredPairs(query),
    headers: toStoredPairs(headers),
    body:
      body?.kind === 'form'
        ? { kind: body.kind, fields: toStoredPairs(body.fields) }
        : body && { kind: body.kind, text: body.text },
  };
}

/** Property names and their order are hashed. */
interface StoredIncrementalV1 {
  name: string | undefined;
  field: string | undefined;
  param: string | undefined;
  initial: string | undefined;
  resumePath: string | undefined;
}

function toStoredIncremental({
  name,
  field,
  param,
  initial,
  resumePath,
}: IncrementalSettings): StoredIncrementalV1 {
  return { name, field, param, initial, resumePath };
}

/** Identifies the account without its secret. A user name with no password is itself a secret. */
function getAccount({ auth, tokenUrl, scope, audience }: Settings, secrets: Secrets): unknown[] {
  if (auth.startsWith('oauth2')) return [auth, secrets.clientId, tokenUrl, scope, audience];
  return auth === 'basic' && secrets.password ? [auth, secrets.username] : [auth];
}
