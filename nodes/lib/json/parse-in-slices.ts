import { randomUUID } from 'node:crypto';
import { GatewayError } from '../errors';
import { type Fields, setOwn } from './objects';
import { assertFitsInHeap, findStringEnd, createDepthError } from './parse';
import { MAX_DEPTH } from '../limits';
import { TimeSlicer } from '../async/time-slicer';

/** About two milliseconds of parsing. */
const SLICE_LENGTH = 128 * 1024;
const [QUOTE, COMMA, OPEN_BRACE, CLOSE_BRACE, LOWER_CASE_BIT] = [34, 44, 123, 125, 32];

/** An array or object that is still open. */
interface OpenContainer {
  isArray: boolean;
  /** The offset of its first unparsed character. */
  pendingOffset: number;
  /** Set once some of it has been parsed. */
  value?: unknown[] | Fields;
}

/**
 * Returns the same as `parse(text)`, but yields to the event loop. It splits `text` at commas and closes the
 * brackets of each slice, so `parse` still validates every character.
 */
export async function parseInSlices(
  text: string,
  parse: (text: string) => unknown,
  sliceLength = SLICE_LENGTH,
): Promise<unknown> {
  if (text.length <= 4 * sliceLength) return parse(text);
  // Only a parser that preserves trailing zeros allocates an object for a short number.
  assertFitsInHeap(text, typeof parse('1.0') !== 'number');
  const sliceParser = new SliceParser(text, parse, sliceLength);
  const timeSlicer = new TimeSlicer();
  try {
    while (sliceParser.parseNextSlice())
      if (timeSlicer.shouldYield(Infinity)) await timeSlicer.yieldToEventLoop();
    return sliceParser.finish();
  } catch (error) {
    // The error's position is relative to a slice, so omit it.
    throw error instanceof GatewayError && error.code === 'malformed_json' ? createMalformedError() : error;
  }
}

function createMalformedError(): GatewayError {
  return new GatewayError('malformed_json', 'Malformed JSON');
}

class SliceParser {
  /** Represents a value that is parsed in another slice. It is random, so no document contains it. */
  readonly #placeholder = randomUUID();
  readonly #document: unknown[] = [];
  readonly #containers: OpenContainer[] = [{ isArray: true, pendingOffset: 0 }];
  #offset = 0;

  constructor(
    private readonly text: string,
    private readonly parse: (text: string) => unknown,
    private readonly sliceLength: number,
  ) {}

  /** Parses up to the next slice boundary. Returns false at the end of the text. */
  parseNextSlice(): boolean {
    const { text } = this;
    const containers = this.#containers;
    const sliceEnd = this.#offset + this.sliceLength;
    for (let offset = this.#offset; offset < text.length; offset++) {
      const code = text.charCodeAt(offset);
      if (code === QUOTE) {
        offset = findStringEnd(text, offset);
      } else if (code === COMMA && offset >= sliceEnd) {
        this.#splitAt(offset);
        this.#offset = offset + 1;
        return true;
      } else if ((code | LOWER_CASE_BIT) === OPEN_BRACE) {
        if (containers.push({ isArray: code !== OPEN_BRACE, pendingOffset: offset + 1 }) > MAX_DEPTH + 1)
          throw createDepthError();
      } else if ((code | LOWER_CASE_BIT) === CLOSE_BRACE) {
        const [container, outer] = [containers.pop(), containers.at(-1)];
        if (!container || !outer || container.isArray === (code === CLOSE_BRACE))
          throw createMalformedError();
        if (!container.value) continue;
        this.#parseInto(container, container.value, offset);
        outer.pendingOffset = offset + 1;
      }
    }
    return false;
  }

  finish(): unknown {
    const [root, unclosed] = this.#containers;
    if (root && !unclosed) this.#parseInto(root, this.#document, this.text.length);
    if (unclosed || this.#document.length !== 1) throw createMalformedError();
    return this.#document[0];
  }

  /** Parses the pending text of each open container, up to its open child or to `commaOffset`. */
  #splitAt(commaOffset: number): void {
    let value: unknown[] | Fields = this.#document;
    for (const [depth, container] of this.#containers.entries()) {
      const inner = this.#containers[depth + 1];
      const innerValue = inner?.value ?? (inner?.isArray ? [] : {});
      if (!inner) this.#parseInto(container, value, commaOffset);
      else if (!inner.value) this.#parseInto(container, value, inner.pendingOffset - 1, innerValue);
      container.value = value;
      value = innerValue;
      if (!inner) container.pendingOffset = commaOffset;
    }
  }

  #parseInto(container: OpenContainer, target: unknown[] | Fields, endOffset: number, inner?: unknown): void {
    const placeholder = `"${this.#placeholder}"`;
    const resumed = container.value !== undefined;
    const slice = this.text.slice(container.pendingOffset, endOffset) + (inner ? placeholder : '');
    if (!resumed && !/\S/.test(slice)) throw createMalformedError();
    if (Array.isArray(target)) {
      const items = this.parse(`[${resumed ? placeholder : ''}${slice}]`) as unknown[];
      for (const item of resumed ? items.slice(1) : items)
        target.push(item === this.#placeholder ? inner : item);
      return;
    }
    for (const [key, child] of Object.entries(
      this.parse(`{${resumed ? `${placeholder}:null` : ''}${slice}}`) as Fields,
    )) {
      if (key !== this.#placeholder) setOwn(target, key, child === this.#placeholder ? inner : child);
    }
  }
}
