import { getCharset, decodeText } from '../../lib/text';
import type { EventHeaders, StreamEvent } from './plugin';

/** The event that a parser receives. It converts between `body` and `text` on first access. */
export class LazyEvent implements StreamEvent {
  #body: Buffer | undefined;
  #text: string | undefined;
  readonly #charset: string | undefined;

  /** A string `body` represents its UTF-8 bytes. */
  constructor(
    body: Buffer | string,
    readonly headers: EventHeaders,
    readonly timestamp: number,
    charset: string | undefined,
  ) {
    this.#charset = charset;
    if (typeof body !== 'string') this.#body = body;
    else if (charset === undefined && body.charCodeAt(0) !== 0xfeff) this.#text = body;
    else this.#body = Buffer.from(body);
  }

  get body(): Buffer {
    return (this.#body ??= Buffer.from(this.#text ?? ''));
  }

  get text(): string {
    return (this.#text ??= decodeText(this.body, this.#charset));
  }
}

/** The event's headers take precedence over the view's `setting`. Returns undefined for UTF-8. */
export function getEventCharset(headers: EventHeaders, setting: string | undefined): string | undefined {
  const charset = headers.charset ?? getCharset(headers['content.type']) ?? setting;
  return /^utf-?8$/i.test(charset ?? '') ? undefined : charset;
}
