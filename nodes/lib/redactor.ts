const EXCERPT_LENGTH = 200;
/** Large enough to contain any secret that starts inside the excerpt. */
const SEARCHED_BYTES = 32 * 1024;
/** Bounds the memory used by renewed tokens. The oldest, which have expired, are evicted. */
const MAX_ENCODING_COUNT = 256;

export const SECRET_NAME = /auth|token|key|secret|pass|cookie|signature/i;

/** Removes secrets from error messages, because a server may echo its request. */
export class Redactor {
  readonly #encodings = new Set<string>();

  add(secret: string | undefined): void {
    if (!secret) return;
    const json = JSON.stringify(secret).slice(1, -1);
    const form = new URLSearchParams({ '': secret }).toString().slice(1);
    for (const encoding of [secret, encodeURIComponent(secret), form, json, json.replaceAll('/', '\\/')]) {
      this.#encodings.delete(encoding);
      this.#encodings.add(encoding);
    }
    for (const oldest of this.#encodings)
      if (this.#encodings.size > MAX_ENCODING_COUNT) this.#encodings.delete(oldest);
  }

  redact(text: string): string {
    const longestFirst = [...this.#encodings].sort((a, b) => b.length - a.length);
    return longestFirst.reduce((redacted, secret) => redacted.replaceAll(secret, '***'), text);
  }

  /** Returns the redacted start of a response body, on one line. */
  formatExcerpt(bytes: Buffer): string {
    const text = this.redact(bytes.toString('utf8', 0, SEARCHED_BYTES))
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim();
    return text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH)}…` : text;
  }
}
