import { GatewayError, getErrorMessage, type ErrorCode } from '../lib/errors';
import type { Settings } from './options';
import { createPager, type Pager, type Position, getPositionVariables } from './paging/pager';
import type { HttpClient } from './request/client';
import { type Request, RequestBuilder } from './request/request-builder';
import type { HttpResponse } from './request/transport';
import { type PageContent, PageDecoder } from './rows/decoder';

/** The placeholder values that are constant during a run. */
export interface RunInput {
  /** The values of the message properties that the request references. */
  message: ReadonlyMap<string, unknown>;
  checkpoint: unknown;
}

export interface FetchedPage {
  position: Position;
  request: Request;
  response: HttpResponse;
}

export interface Page extends FetchedPage, PageContent {
  next: Position | undefined;
  /** True if the rows are valid but `next` is not, so the checkpoint must not advance past this page. */
  isNextInvalid?: boolean;
}

/** An error in reading a page. Its message is redacted. */
export class PageError extends GatewayError {
  constructor(
    code: ErrorCode,
    /** The message without the excerpt of the response. */
    readonly summary: string,
    excerpt: string | undefined,
    /** The HTTP status, if there was a response. */
    readonly responseStatus: number | undefined,
  ) {
    super(code, excerpt ? `${summary} Response: ${excerpt}` : summary);
  }
}

/** Reads single pages of one API. */
export class PageReader {
  readonly requestBuilder: RequestBuilder;
  readonly pager: Pager;
  readonly decoder: PageDecoder;
  /** The `performance.now()` of the last warning that a read without paging misses rows. */
  lastWarningTime = -Infinity;

  constructor(
    readonly settings: Settings,
    readonly client: HttpClient,
    decoderOptions?: { exact: boolean },
  ) {
    this.requestBuilder = new RequestBuilder(settings);
    this.decoder = new PageDecoder(settings, decoderOptions);
    this.pager = createPager(settings.paging, this.requestBuilder.initialValues.cursor, (text, base) =>
      this.client.resolveUrl(text, base),
    );
  }

  /** Rejects unless the response has a 2xx status. */
  async fetchPage(
    position: Position,
    { message, checkpoint }: RunInput,
    signal: AbortSignal,
  ): Promise<FetchedPage> {
    const variables = {
      ...getPositionVariables(position),
      checkpoint: checkpoint ?? this.requestBuilder.initialValues.checkpoint,
    };
    let request: Request | undefined;
    let response: HttpResponse;
    try {
      request = this.requestBuilder.build({ variables, message });
      if (position.url !== undefined) request.url = new URL(position.url);
      response = await this.client.send(request, signal);
    } catch (error) {
      signal.throwIfAborted();
      throw this.createPageError({ position, request }, error);
    }
    if (response.status >= 200 && response.status < 300) return { position, request, response };
    let reason = 'the request failed';
    if ([401, 403].includes(response.status) && response.url.origin !== request.trustedOrigin)
      reason = `${response.url.origin} is another origin, so it was sent no headers or secrets`;
    else if (response.status === 401 && this.settings.auth === 'none')
      reason = 'the API requires credentials; set auth (Authentication, in the dialog)';
    throw this.createPageError({ position, request, response }, new GatewayError('upstream_error', reason));
  }

  async decodePage(fetchedPage: FetchedPage): Promise<Page> {
    const { position, response } = fetchedPage;
    try {
      const content = await this.decoder.decodeResponse(response);
      if (response.status === 202 && (content.size === 0 || content.isList === false))
        throw new GatewayError(
          'invalid_input',
          'the request was only accepted, and the response has no rows and no Location header to poll',
        );
      return { ...fetchedPage, ...content, next: this.pager.getNext(position, content, response) };
    } catch (error) {
      throw this.createPageError(fetchedPage, error);
    }
  }

  /** Creates an error that names the page, the request and the status, and quotes the start of the response. */
  createPageError(
    { position, request, response }: Partial<FetchedPage> & { position: Position },
    cause: unknown,
  ): PageError {
    const { redactor } = this.client;
    const details = [
      request && this.client.formatRequest(request),
      response && `status ${response.status}`,
    ].filter(Boolean);
    const location = `Page ${position.page}${details.length > 0 ? ` (${details.join(', ')})` : ''}`;
    const excerpt = response && redactor.formatExcerpt(response.bytes);
    const message = redactor.redact(`${location}: ${getErrorMessage(cause).replace(/\.$/, '')}.`);
    const code =
      cause instanceof GatewayError && cause.code !== 'invalid_input' ? cause.code : 'invalid_page';
    return new PageError(code, message, excerpt, response?.status);
  }
}
