import { basename } from 'node:path/win32';
import { unescape } from 'node:querystring';
import type { HttpResponse } from '../request/transport';
import type { PageContent } from './records';
import { assertObjectCount } from '../../lib/json/parse';

/** Splits a download into SeaTunnel's rows `{data, relativePath, partIndex}`. */
export function splitBinary(response: HttpResponse, chunkBytes: number): PageContent {
  const { bytes } = response;
  const relativePath = getFileName(response);
  const length = Math.ceil(bytes.length / chunkBytes);
  assertObjectCount(length);
  const records = Array.from({ length }, (_, partIndex) => ({
    data: bytes.subarray(partIndex * chunkBytes, (partIndex + 1) * chunkBytes),
    relativePath,
    partIndex,
  }));
  return { records, size: length, document: undefined };
}

/** The server chooses the name and a flow may write to it, so it never contains a directory. */
function getFileName(response: HttpResponse): string {
  const disposition = response.getHeader('content-disposition') ?? '';
  const encoded = /\bfilename\*\s*=\s*utf-8'[^']*'([^\s;]+)/i.exec(disposition)?.[1];
  const [, quoted, token] = /\bfilename\s*=\s*(?:"([^"]*)"|([^\s;]+))/i.exec(disposition) ?? [];
  const name = (encoded && unescape(encoded)) || quoted || token || unescape(response.url.pathname);
  const fileName = basename(name.replace(/\p{Cc}/gu, ''));
  return /^\.*$/.test(fileName) ? 'download' : fileName;
}
