import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { hasDotSegment } from '../nodes/lib/http/dot-segments';
import { parseJson } from '../nodes/lib/json/parse';
import { writeJson } from '../nodes/lib/json/write';
import { EXIT_CODES, CliError } from './cli-error';
import { logIn } from './login';
import { type Body, sendRequest } from './transport';

export interface GlobalOptions {
  url: string;
  token?: string;
  user?: string;
  adminUrl?: string;
  namespace: string;
  json?: boolean;
}

export interface RequestOptions {
  headers?: Record<string, string>;
  body?: Body;
  /** Sent as exact JSON, in place of `body`. */
  json?: unknown;
}

/** The gateway's REST interface, under the global options of a command. */
export class RestClient {
  readonly options: GlobalOptions;
  #authorizationHeader: Promise<string> | undefined;

  constructor(command: Command) {
    this.options = command.optsWithGlobals<GlobalOptions>();
  }

  /** Resolves to a 2xx response, whose body the caller must read or `resume`. Any other status is a `CliError`. */
  async request(
    method: string,
    path: string,
    { headers, body, json }: RequestOptions = {},
  ): Promise<IncomingMessage> {
    if (hasDotSegment(path))
      throw new CliError(`"." and ".." cannot be names in a URL: ${path}`, EXIT_CODES.usage);
    const url = trimTrailingSlash(this.options.url) + path;
    const contentType = json === undefined ? {} : { 'Content-Type': 'application/json' };
    const allHeaders = { ...(await this.#getAuthorization(url)), ...contentType, ...headers };
    const response = await sendRequest(
      url,
      method,
      allHeaders as Record<string, string>,
      json === undefined ? body : writeJson(json),
    );
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return response;
    throw toCliError(status, path, await text(response));
  }

  /** The response's JSON, with large numbers as `ExactNumber`; undefined for an empty response. */
  async requestJson<T>(method: string, path: string, options?: RequestOptions): Promise<T> {
    const body = await text(await this.request(method, path, options));
    return (body === '' ? undefined : parseJson(body, { trailingZeros: true })) as T;
  }

  async #getAuthorization(url: string): Promise<{ Authorization?: string }> {
    const { token, user, adminUrl = this.options.url } = this.options;
    if (user)
      return {
        Authorization: await (this.#authorizationHeader ??= logIn(user, url, trimTrailingSlash(adminUrl))),
      };
    return token ? { Authorization: `Bearer ${token}` } : {};
  }
}

function trimTrailingSlash(url: string): string {
  return url.replace(/\/$/, '');
}

function toCliError(status: number, path: string, body: string): CliError {
  const isDenied = status === 401 || status === 403;
  let message = `The server responded with ${status} for ${path}.`;
  if (body.startsWith('{"error":{')) message = (JSON.parse(body) as { error: Error }).error.message;
  else if (status === 404) message += ' Is the node deployed, and does --url end in httpNodeRoot?';
  return new CliError(
    status === 401 ? `${message} Use --token or --user.` : message,
    isDenied ? EXIT_CODES.denied : EXIT_CODES.failed,
    status,
  );
}
