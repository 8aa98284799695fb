import { GatewayError } from '../lib/errors';
import { MAX_DEPTH } from '../lib/limits';

/** Base class of the JSONPath and HOCON parsers. Patterns must be sticky (flag `y`). */
export abstract class Scanner {
  protected offset = 0;
  #depth = 0;

  constructor(protected readonly text: string) {}

  /** Formats the current position for an error message. */
  protected abstract formatLocation(): string;

  protected get isAtEnd(): boolean {
    return this.offset >= this.text.length;
  }

  protected accept(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.offset;
    const match = pattern.exec(this.text) ?? undefined;
    if (match) this.offset = pattern.lastIndex;
    return match;
  }

  protected expect(pattern: RegExp, expected: string): RegExpExecArray {
    const match = this.accept(pattern);
    if (!match) throw this.createSyntaxError(`expected ${expected}`);
    return match;
  }

  protected parseNested<T>(parse: () => T): T {
    if (++this.#depth > MAX_DEPTH)
      throw this.createSyntaxError(`the text is nested more than ${MAX_DEPTH} levels deep`);
    const result = parse();
    this.#depth--;
    return result;
  }

  protected createSyntaxError(reason: string): GatewayError {
    return new GatewayError('invalid_input', `${this.formatLocation()}: ${reason}.`);
  }
}
