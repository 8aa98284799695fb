/** Detects a change of credentials, and whether the new ones read the same account. */
import { scrypt } from 'node:crypto';
import { promisify } from 'node:util';
import { TimeSlicer } from '../../lib/async/time-slicer';
import { parseJson } from '../../lib/json/parse';
import { AUTH_CREDENTIALS, type Secrets, type Settings } from '../options';
import { readPages } from '../paging/read-pages';
import type { PageReader } from '../page-reader';
import { createRequestTemplate, getPairName, JSON_STRING, getPairValue } from '../request/request-template';
import { isCredential } from '../request/selection';
import { createLenientConverter, getRowSchema } from '../rows/row-schema';
import type { DeliveryState } from './state';
import { digestRow } from './watermark';

const JSON_MEMBER = new RegExp(String.raw`(${JSON_STRING})(?:\s*:\s*(${JSON_STRING}|\d+))?`, 'g');

/** The secrets that `SourceIdentity.source` leaves out, as `name=value`. */
function listSecrets(settings: Settings, secrets: Secrets): string[] {
  const { query, headers, body } = createRequestTemplate(settings);
  const pairs = [
    ...headers.filter(({ name }) => isCredential(name, 'header')),
    ...[...query, ...(body?.kind === 'form' ? body.fields : [])].filter((pair) =>
      isCredential(getPairName(pair), 'query'),
    ),
  ];
  const members = body?.kind === 'json' ? [...body.text.matchAll(JSON_MEMBER)] : [];
  return [
    ...AUTH_CREDENTIALS[settings.auth].map((name) => `${name}=${secrets[name] ?? ''}`),
    ...pairs.map((pair) => `${getPairName(pair)}=${getPairValue(pair)}`),
    ...members
      .filter(([, name = '', value]) => value && isCredential(name.slice(1, -1), 'query'))
      .map(([, name, value]) => `${name}=${value}`),
    // It may hold a client certificate.
    ...(settings.tls ? [`tls=${settings.tls}`] : []),
  ].sort();
}

/** The digest is stored, so it uses scrypt: a password must not be recoverable from a checkpoint file. */
export async function digestCredentials(settings: Settings, secrets: Secrets, salt: string): Promise<string> {
  const values = listSecrets(settings, secrets);
  if (values.length === 0) return 'none';
  const key = await promisify<string, string, number, Buffer>(scrypt)(JSON.stringify(values), salt, 16);
  return key.toString('hex');
}

/** Whether the API still returns every row at the stored watermark. No row is sent. */
export async function findBoundaryRows(
  reader: PageReader,
  message: ReadonlyMap<string, unknown>,
  { watermark, schema = getRowSchema(reader.settings) }: DeliveryState,
  signal: AbortSignal,
): Promise<boolean> {
  if (!watermark?.rowDigests.length) return false;
  const toRow = createLenientConverter(schema);
  const missing = new Set(watermark.rowDigests);
  const timeSlicer = new TimeSlicer();
  // An API whose parameter means "after" returns the boundary rows only to a read from the start.
  for (const checkpoint of [parseJson(watermark.value), reader.settings.incremental?.initial]) {
    for await (const { records } of readPages(
      reader,
      reader.pager.first,
      { message, checkpoint },
      signal,
      () => {},
    )) {
      for (const record of records) {
        if (missing.delete(digestRow(record, toRow(record))) && missing.size === 0) return true;
        if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
      }
    }
  }
  return false;
}
