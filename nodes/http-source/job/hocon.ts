import { ExactNumber } from '../../lib/json/exact-number';
import { type Fields, getOwn, isRecord, setOwn } from '../../lib/json/objects';
import { PLACEHOLDER } from '../request/checks';
import { Scanner } from '../scanner';

/** An object with its entries in source order. Duplicate keys, such as two `Http` sources, are not merged. */
export class HoconObject {
  constructor(readonly entries: [string, unknown][]) {}
}

export interface HoconDocument {
  root: HoconObject;
  /** The `include` lines and the substitutions that were ignored. */
  skipped: string[];
}

/** Parses HOCON or JSON. It opens no file or URL, and leaves each `${…}` as text. */
export function parseHocon(text: string): HoconDocument {
  return new HoconParser(text.replace(/\r\n?/g, '\n')).parseDocument();
}

/** Converts to plain objects. A duplicate key replaces the earlier value, or is merged with it if both are objects. */
export function toData(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toData);
  if (!(value instanceof HoconObject)) return value;
  const record: Fields = {};
  for (const [key, child] of value.entries) mergeInto(record, key, toData(child));
  return record;
}

function mergeInto(record: Fields, key: string, value: unknown): void {
  const previous = getOwn(record, key);
  if (!isRecord(previous) || !isRecord(value)) return setOwn(record, key, value);
  for (const [name, child] of Object.entries(value)) mergeInto(previous, name, child);
}

const WHITESPACE_OR_COMMENT = /\s+|(?:#|\/\/).*/y;
const QUOTED = /"(?:[^"\\\n]|\\.)*"/y;
const TRIPLE_QUOTED = /"""([^]*?"*)"""/y;
const INLINE_WHITESPACE = /[^\S\n]+/y;
const BARE_KEY = /(?:[^\s"{}[\]:=,#+/]|\/(?!\/))+/y;
const INCLUDE = /include[^\S\n]+(?:\w+\(\s*){0,2}"[^"\n]*"(?:\s*\)){0,2}/y;
/** HOCON ignores a field with this value if the variable is unset, and no variable is set here. */
const OPTIONAL_SUBSTITUTION = /\$\{\?[^{}\n]*\}(?=[^\S\n]*(?:[\n,}#]|\/\/|$))/y;
/** A substitution that is concatenated with a following object or array. */
const LEADING_SUBSTITUTION = /(\$\{[^{}\n]*\})[^\S\n]*(?=[{[])/y;
const SUBSTITUTION = /\$\{[^{}\n]*\}/y;
const NEXT_FIELD = /(?:[\w.-]+|"[^"\n]*")[^\S\n]*(?:=|:\s)/y;
/** More permissive than HOCON, so that an unquoted URL or JSONPath is accepted. */
const BARE_TEXT = /\$\{[^{}\n]*\}|:\/\/|[^\s"{}[\],#/$:]+|\[[\d*]+\]|[$:]|\/(?!\/)/y;
const BARE_TYPE = /decimal\([\d ,]*\)|(?:map|array)<[\w ,<>()]{0,200}>/iy;
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;

class HoconParser extends Scanner {
  readonly #skipped: string[] = [];

  protected formatLocation(): string {
    return `Line ${this.text.slice(0, this.offset).split('\n').length} of the job`;
  }

  parseDocument(): HoconDocument {
    this.#skipWhitespace();
    const root = this.#parseObject(this.accept(/\{/y) ? /\}/y : /$/y);
    this.#skipWhitespace();
    if (!this.isAtEnd) throw this.createSyntaxError('expected the end');
    return { root, skipped: this.#skipped };
  }

  #skipWhitespace(): void {
    while (this.accept(WHITESPACE_OR_COMMENT));
  }

  #parseUntil(end: RegExp, closingToken: string, parseItem: () => void): void {
    for (this.#skipWhitespace(); !this.accept(end); this.#skipWhitespace()) {
      if (this.isAtEnd) throw this.createSyntaxError(`expected "${closingToken}"`);
      if (!this.accept(/,/y)) parseItem();
    }
  }

  #parseObject(end: RegExp): HoconObject {
    const entries: [string, unknown][] = [];
    const valuesByKey = new Map<string, unknown>();
    this.#parseUntil(end, '}', () => {
      const include = this.accept(INCLUDE);
      if (include) return void this.#skipped.push(include[0]);
      const key = this.#parseKey();
      const separator = this.#parseSeparator(key);
      const previous = valuesByKey.get(key);
      const optional = previous !== undefined && this.accept(OPTIONAL_SUBSTITUTION);
      if (optional) return void this.#skipped.push(`${key} = ${optional[0]}`);
      const value = this.#parseValue();
      if (separator === '+=' && Array.isArray(previous)) return void previous.push(value);
      valuesByKey.set(key, separator === '+=' ? [value] : value);
      entries.push([key, valuesByKey.get(key)]);
    });
    return new HoconObject(entries);
  }

  /** A dot does not nest the key, because SeaTunnel allows dots in parameter and column names. */
  #parseKey(): string {
    const key = this.#parseJoinedText(() => this.#parseQuoted() ?? this.accept(BARE_KEY)?.[0]);
    if (key === undefined) throw this.createSyntaxError('expected a name');
    return key;
  }

  #parseSeparator(key: string): string {
    const afterKey = this.offset;
    this.#skipWhitespace();
    const separator = this.accept(/[=:]|\+=|(?=\{)/y)?.[0];
    if (separator === undefined) {
      this.offset = afterKey;
      throw this.createSyntaxError(`expected "=" or "{" after "${key.slice(0, 60)}"`);
    }
    this.#skipWhitespace();
    return separator;
  }

  #parseValue(): unknown {
    const leading = this.accept(LEADING_SUBSTITUTION)?.[1];
    if (leading) this.#skipped.push(leading);
    if (this.text[this.offset] === '{')
      return new HoconObject(this.#parseConcatenation(/\{/y, () => this.#parseObject(/\}/y).entries));
    if (this.text[this.offset] !== '[') return this.#parseUnescapedJson() ?? this.#parseScalar();
    return this.#parseConcatenation(/\[/y, () => {
      const items: unknown[] = [];
      this.#parseUntil(/\]/y, ']', () => items.push(this.#parseValue()));
      return items;
    });
  }

  /** Adjacent objects, or adjacent arrays, on one line are concatenated. */
  #parseConcatenation<T>(openingToken: RegExp, read: () => T[]): T[] {
    const parts: T[][] = [];
    for (; ; this.accept(INLINE_WHITESPACE)) {
      const substitution = this.accept(SUBSTITUTION);
      if (substitution) this.#skipped.push(substitution[0]);
      else if (this.accept(openingToken)) parts.push(this.parseNested(read));
      else return parts.flat();
    }
  }

  /** SeaTunnel's own examples write `body="{"id":1}"`, with the inner quotes unescaped. */
  #parseUnescapedJson(): string | undefined {
    const start = this.offset;
    const inner = this.accept(/"((?:\[ *)?\{ *"[\p{L}\w$@].{0,4000}[}\]])"/uy)?.[1];
    try {
      if (inner) JSON.parse(inner.replace(PLACEHOLDER, '1'));
      return inner;
    } catch {
      this.offset = start;
      return undefined;
    }
  }

  /** Concatenates the parts on one line, including the spaces between them. */
  #parseJoinedText(read: (isAfterWhitespace: boolean) => string | undefined): string | undefined {
    let text: string | undefined;
    for (let whitespace = ''; ; whitespace = this.accept(INLINE_WHITESPACE)?.[0] ?? '') {
      const part = read(whitespace !== '');
      if (part === undefined) return text;
      text = (text ?? '') + whitespace + part;
    }
  }

  #parseScalar(): unknown {
    const start = this.offset;
    const text = this.#parseJoinedText((isAfterWhitespace) => {
      const field = isAfterWhitespace && this.accept(NEXT_FIELD);
      if (field) throw this.createSyntaxError(`expected a comma or a new line before "${field[0].trim()}"`);
      return this.#parseQuoted() ?? (this.accept(BARE_TYPE) ?? this.accept(BARE_TEXT))?.[0];
    });
    if (text === undefined) throw this.createSyntaxError('expected a value');
    const rawText = this.text.slice(start, this.offset).trim();
    if (NUMBER.test(rawText)) return new ExactNumber(rawText);
    return /^(?:true|false|null)$/.test(rawText) ? JSON.parse(rawText) : text;
  }

  #parseQuoted(): string | undefined {
    if (this.text[this.offset] !== '"') return undefined;
    if (this.text.startsWith('"""', this.offset)) return this.expect(TRIPLE_QUOTED, 'closing quotes')[1];
    const [token] = this.expect(QUOTED, 'a closing quote');
    try {
      return JSON.parse(token.replaceAll('\t', '\\t')) as string;
    } catch {
      throw this.createSyntaxError('a backslash in quoted text must be doubled');
    }
  }
}
