// Splits SQL into statements and tokens. It serves translation only: the engine's guard parses the final text.
import { MAX_SQL_LENGTH } from '../sql-text';
import { PostgresError } from './errors';

const MAX_NESTING_DEPTH = 200;

export interface Token {
  /** For a parenthesized group, `(`. */
  text: string;
  /** The whitespace before the token. A comment counts as one space. */
  space: string;
  /** An identifier or keyword: in lower case if it is unquoted, and otherwise without its quotes. */
  name?: string | undefined;
  /** The content of a parenthesized group. */
  children?: Token[];
}

const TOKEN_PATTERN = new RegExp(
  [
    /(?<space>\s+)/,
    /(?<comment>--[^\r\n]*|\/\*)/,
    /[eE]'[^'\\]*(?:(?:\\[^]|'')[^'\\]*)*'?|'[^']*(?:''[^']*)*'?/,
    /(?<dollarTag>\$(?:[A-Za-z_]\w*)?\$)[^]*?(?:\k<dollarTag>|$)/,
    /"(?<quotedName>[^"]*(?:""[^"]*)*)"?/,
    /(?<word>[A-Za-z_\x80-\uffff][\w$\x80-\uffff]*)/,
    /\$?\d+|::|[^]/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'y',
);

/** Returns the tokens of each non-empty statement in `sql`. */
export function splitStatements(sql: string): Token[][] {
  if (sql.length > MAX_SQL_LENGTH)
    throw new PostgresError(
      'limitExceeded',
      `The SQL has ${sql.length} characters; the limit is ${MAX_SQL_LENGTH}.`,
    );
  const statements: Token[][] = [[]];
  const openGroups: Token[][] = [];
  let pendingSpace = '';
  for (let offset = 0; offset < sql.length;) {
    TOKEN_PATTERN.lastIndex = offset;
    const match = TOKEN_PATTERN.exec(sql)!;
    const [text] = match;
    const { space, comment, quotedName, word } = match.groups!;
    offset = comment === '/*' ? findCommentEnd(sql, offset) : offset + text.length;
    if (space ?? comment) {
      pendingSpace += space ?? ' ';
      continue;
    }
    const token: Token = {
      text,
      space: pendingSpace,
      name: word?.toLowerCase() ?? quotedName?.replaceAll('""', '"'),
    };
    pendingSpace = '';
    if (text === ')') {
      if (!openGroups.pop()) throw new PostgresError('syntaxError', 'The statement has an unmatched ")".');
    } else if (text === ';' && openGroups.length === 0) statements.push([]);
    else (openGroups.at(-1) ?? statements.at(-1)!).push(token);
    if (text === '(' && openGroups.push((token.children = [])) > MAX_NESTING_DEPTH)
      throw new PostgresError(
        'limitExceeded',
        `Parentheses are nested more than ${MAX_NESTING_DEPTH} levels deep.`,
      );
  }
  if (openGroups.length > 0) throw new PostgresError('syntaxError', 'The statement has an unmatched "(".');
  return statements.filter((tokens) => tokens.length > 0);
}

/** Block comments nest. */
function findCommentEnd(sql: string, start: number): number {
  let depth = 0;
  for (const { 0: delimiter, index } of sql.slice(start).matchAll(/\/\*|\*\//g))
    if ((depth += delimiter === '/*' ? 1 : -1) === 0) return start + index + 2;
  throw new PostgresError('syntaxError', 'The statement has an unterminated /* comment.');
}

export function formatTokens(tokens: readonly Token[]): string {
  return tokens
    .map(({ space, text, children }) => space + (children ? `(${formatTokens(children)})` : text))
    .join('');
}

/** Returns every token, including those in groups. */
export function flattenTokens(tokens: readonly Token[]): Token[] {
  const flattened: Token[] = [];
  const visit = (token: Token): void => {
    flattened.push(token);
    token.children?.forEach(visit);
  };
  tokens.forEach(visit);
  return flattened;
}

/** Returns an unquoted word in lower case. */
export function getKeyword(token: Token | undefined): string | undefined {
  return token?.text.startsWith('"') ? undefined : token?.name;
}

/** Returns the value of a standard string literal. */
export function getStringValue(token: Token | undefined): string | undefined {
  return /^'[^]*'$/.test(token?.text ?? '') ? token!.text.slice(1, -1).replaceAll("''", "'") : undefined;
}

/** Returns `n` for the parameter `$n`, and 0 for any other token. */
export function getParameterNumber(token: Token | undefined): number {
  return Number(/^\$(\d+)$/.exec(token?.text ?? '')?.[1] ?? 0);
}
