/** Recognizes a file's type from its name or its first bytes. */
import { extname } from 'node:path';
import { GatewayError } from '../../../lib/errors';

export const AVRO_MAGIC = 'Obj\x01';

const CONTENT_TYPES = new Map([
  ['.csv', 'text/csv'],
  ['.tsv', 'text/tab-separated-values'],
  ['.json', 'application/json'],
  ['.jsonl', 'application/x-ndjson'],
  ['.ndjson', 'application/x-ndjson'],
  ['.avro', 'avro/binary'],
]);

export function getContentTypeByExtension(path: string): string | undefined {
  return CONTENT_TYPES.get(extname(path).toLowerCase());
}

/** Each pattern matches a file's first bytes in hexadecimal. */
const UNSUPPORTED_SIGNATURES: [RegExp, string][] = [
  // Decoded as UTF-8, gzip's second byte becomes a replacement character.
  [/^1f(?:8b|efbfbd)08/, 'is compressed with gzip; decompress it or, over HTTP, send Content-Encoding: gzip'],
  [
    /^504b0[357]0[468]/,
    'is a compressed zip archive or an .xlsx workbook; extract the file, or save the sheet as CSV',
  ],
  [
    /^(?:28b52ffd|425a683.314159|fd377a585a|377abcaf271c|04224d18)/,
    'is compressed with zstd, bzip2, xz, 7z or LZ4; decompress it',
  ],
  [/^d0cf11e0a1b11ae1/, 'is an .xls workbook; save the sheet as CSV'],
  [/^5041523115/, 'is Parquet; convert it to CSV, JSON or Avro'],
  [
    /^(?:(?:[2-7].00)(?:(?!00)..00){3}|(?:00[2-7].)(?:00(?!00)..){3})/,
    'is UTF-16 without a byte-order mark; declare charset=utf-16le or utf-16be in its content type',
  ],
];

/** Recognizes the start of a compressed or binary file, which would be split into meaningless lines. */
export function getUnsupportedReason(bytes: Buffer): string | undefined {
  const start = bytes.toString('hex', 0, 8);
  return UNSUPPORTED_SIGNATURES.find(([signature]) => signature.test(start))?.[1];
}

export function assertSupportedFile(bytes: Buffer): void {
  const reason = getUnsupportedReason(bytes);
  if (reason) throw new GatewayError('unsupported_media_type', `The file ${reason}.`);
}
