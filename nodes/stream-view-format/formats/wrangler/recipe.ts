/** Reads a recipe's directives. Each directive takes its own arguments, because an unquoted one has no delimiter. */

const QUOTED = String.raw`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`;
const SPACE = String.raw`[^\S\n]*`;
const SEPARATOR = String.raw`(?:[^\S\n]|,)*`;
const BARE_WORD = String.raw`(?!\/\/|#)[^\s,;'"{}]+`;
const BETWEEN_DIRECTIVES = /(?:[\s;]+|(?:\/\/|#).*)*/y;
const END_OF_DIRECTIVE = new RegExp(String.raw`${SEPARATOR}(?=$|[;\n#]|\/\/)`, 'y');
const WORD = new RegExp(`${SEPARATOR}(${BARE_WORD})`, 'y');
const COLUMN = new RegExp(String.raw`${SEPARATOR}(?::(${QUOTED}|[^\s,;'"]+)|(${BARE_WORD}))`, 'y');
const QUOTED_TEXT = new RegExp(`${SEPARATOR}(${QUOTED})(?!['"])`, 'y');
const EXPRESSION = new RegExp(String.raw`${SEPARATOR}exp:\s*\{((?:${QUOTED}|[^}'"])*)\}`, 'y');
const INTEGER = new RegExp(String.raw`${SEPARATOR}(\d+)(?![^\s,;])`, 'y');
/** One unquoted word. A semicolon is a delimiter only before the header argument; otherwise it ends the directive. */
const BARE_DELIMITER = new RegExp(
  String.raw`${SPACE}(?!(?:true|false)\b|\/\/|['"])([^\s;]+|;(?= +(?:true|false)\b))`,
  'iy',
);

/** Unescapes only quotes, because most string arguments are regular expressions. */
function unquote(value: string): string {
  const quote = value.charAt(0);
  if (quote !== '"' && quote !== "'") return value;
  return value.slice(1, -1).replace(/\\(.)/g, (escape, character) => (character === quote ? quote : escape));
}

const ESCAPES: Record<string, string> = { t: '\t', n: '\n', r: '\r', '\\': '\\' };

/** Resolves escapes such as `\t` in an argument that is not a regular expression. */
export function unescapeText(text: string): string {
  return text.replace(/\\(?:u([\da-fA-F]{4})|([tnr\\]))/g, (_, code: string | undefined, letter: string) =>
    code ? String.fromCharCode(parseInt(code, 16)) : (ESCAPES[letter] ?? ''),
  );
}

export class RecipeReader {
  readonly #recipe: string;
  /** Matches up to the end of the line, a comment, or a semicolon that is last or precedes a directive. */
  readonly #remainder: RegExp;
  #offset = 0;

  constructor(recipe: string, directiveNames: string[]) {
    this.#recipe = recipe;
    const nextDirective = String.raw`(?:${directiveNames.join('|')})(?![^\s;])`;
    const end = String.raw`${SPACE}(?:$|\n|;${SPACE}(?:$|\n|\/\/\s|#\s|${nextDirective}))|[^\S\n]+\/\/(?:\s|$)`;
    this.#remainder = new RegExp(String.raw`[^\S\n]+(?!${end}|\/\/\s)(\S[^\n]*?)(?=${end})`, 'iy');
  }

  /** Returns the next directive's name in lower case, or undefined at the end of the recipe. */
  nextDirective(): string | undefined {
    this.#take(BETWEEN_DIRECTIVES);
    if (this.#offset === this.#recipe.length) return undefined;
    return this.#take(WORD)?.toLowerCase() ?? '';
  }

  /** The colon is optional. */
  takeColumn(): string {
    return unquote(this.#take(COLUMN) ?? this.#throwMissing('a column, such as :body'));
  }

  /** Takes all remaining arguments. */
  takeColumns(): string[] {
    const names = [this.takeColumn()];
    while (this.#take(END_OF_DIRECTIVE) === undefined) names.push(this.takeColumn());
    return names;
  }

  /** Takes a quoted string, or else the remainder of the directive. */
  takeOptionalText(): string | undefined {
    const text = this.#take(QUOTED_TEXT) ?? this.#take(this.#remainder);
    if (text && /^['"]/.test(text) && (text.length === 1 || text.at(-1) !== text[0]))
      throw new Error(`There is an unclosed quote at: ${text.slice(0, 40)}`);
    return text && unquote(text);
  }

  takeText(): string {
    return this.takeOptionalText() ?? this.#throwMissing('a text argument');
  }

  /** Takes a quoted string or one word, if there is one. */
  takeDelimiter(): string | undefined {
    const text = this.#take(QUOTED_TEXT) ?? this.#take(BARE_DELIMITER);
    return text && unquote(text);
  }

  /** Takes `exp:{…}`, or else the remainder of the directive. */
  takeExpression(): string {
    const source = this.#take(EXPRESSION) ?? this.#take(this.#remainder);
    if (source?.startsWith('exp:'))
      throw new Error(`There is an unclosed quote or brace at: ${source.slice(0, 40)}`);
    return source ?? this.#throwMissing('an expression, such as exp:{a > 1}');
  }

  takeWord(): string | undefined {
    return this.#take(WORD);
  }

  /** Takes `option` if it is the next word. */
  skipOption(option: string): void {
    this.#take(new RegExp(String.raw`${SPACE}${RegExp.escape(option)}(?=\s)`, 'y'));
  }

  takeChoice<T extends string>(choices: readonly T[], fallback?: T): T {
    const word = this.#take(WORD) ?? this.#take(QUOTED_TEXT);
    const choice = word === undefined ? fallback : unquote(word).toLowerCase();
    return (
      choices.find((candidate) => candidate === choice) ?? this.#throwMissing(`one of ${choices.join(', ')}`)
    );
  }

  takeBoolean(fallback: boolean): boolean {
    return this.takeChoice(['true', 'false'], fallback ? 'true' : 'false') === 'true';
  }

  /** Takes zero or more positive integers. */
  takeIntegers(): number[] {
    const integers: number[] = [];
    for (let digits; (digits = this.#take(INTEGER)) !== undefined;) {
      if (!/^[1-9]\d{0,6}$/.test(digits)) this.#throwMissing(`a positive integer, not "${digits}"`);
      integers.push(Number(digits));
    }
    return integers;
  }

  expectEnd(): void {
    if (this.#take(END_OF_DIRECTIVE) === undefined)
      throw new Error(`Unexpected argument "${this.#take(COLUMN) ?? this.#take(/\s*(.{1,40})/y)}".`);
  }

  /** Consumes a match of the sticky `pattern`, and returns its first group that took part. */
  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#offset;
    const match = pattern.exec(this.#recipe);
    if (!match) return undefined;
    this.#offset = pattern.lastIndex;
    return match[1] ?? match[2] ?? '';
  }

  #throwMissing(expected: string): never {
    throw new Error(`Expected ${expected}.`);
  }
}
