import { request as requestHttp, type IncomingMessage } from 'node:http';
import { request as requestHttps } from 'node:https';
import type { Readable } from 'node:stream';
import { EXIT_CODES, CliError } from './cli-error';

export type Body = string | Buffer | Readable;

/** Sends one HTTP request, with no timeout because an upload or a query may take long. */
export function sendRequest(
  url: string,
  method: string,
  headers: Record<string, string> = {},
  body?: Body,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    if (!/^https?:\/\//.test(url))
      throw new CliError(`"${url}" must start with http:// or https://.`, EXIT_CODES.usage);
    const request = (url.startsWith('https') ? requestHttps : requestHttp)(url, { method, headers }, resolve);
    request.on('error', (error: NodeJS.ErrnoException) => {
      const advice = 'Is Node-RED running, and is --url right?';
      reject(
        new CliError(
          `No response from ${new URL(url).origin}: ${error.code ?? error.message}. ${advice}`,
          EXIT_CODES.unreachable,
        ),
      );
    });
    if (body === undefined || typeof body === 'string' || Buffer.isBuffer(body))
      return void request.end(body);
    // Destroying the connection prevents the server from storing a partial upload as complete.
    body.on('error', (error) => {
      reject(error);
      request.destroy();
    });
    request.on('response', (response) => {
      if (!request.writableEnded) response.once('end', () => request.destroy());
    });
    body.pipe(request);
  });
}
