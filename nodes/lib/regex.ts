/** Translates the regular expressions that users write for Logstash or Java to JavaScript. */
import { GatewayError, getErrorMessage } from './errors';
import { lazy } from './lazy';

const loadOniguruma = lazy(() => require('oniguruma-to-es') as typeof import('oniguruma-to-es'));

export interface RegexOptions {
  /** Oniguruma's flags: `i`, `x`, and `m` for a dot that matches line breaks. */
  flags?: string;
  global?: boolean;
  /** Unnamed groups capture even if the pattern has named groups. */
  numbered?: boolean;
  /** The pattern must match the entire input. */
  fullMatch?: boolean;
}

/** Compiles an Oniguruma pattern. `\d` and `\s` match only ASCII, as in Ruby and Java. */
export function compileRegex(
  pattern: string,
  { flags = '', global, numbered, fullMatch }: RegexOptions = {},
): RegExp {
  const options = { flags: `${flags}DS`, global, rules: { captureGroup: numbered } };
  try {
    // Compiled alone first, so that an unbalanced parenthesis cannot close the enclosing group.
    const regex = loadOniguruma().toRegExp(pattern, options);
    return fullMatch ? loadOniguruma().toRegExp(String.raw`\A(?:${pattern})\z`, options) : regex;
  } catch (error) {
    // V8's message quotes the translated pattern before the reason.
    const reason = getErrorMessage(error).replace(/^Invalid regular expression: .*: /s, '');
    throw new GatewayError('invalid_format', `The pattern is not a valid regular expression: ${reason}.`);
  }
}

const JAVA_SYNTAX = /\\Q(.*?)(?:\\E|$)|\\([pP])\{(\w+)\}|\(\?([is-]+)(?=[:)])|(\{\d+\})\?|\\[dDsSwW]-|\\./gs;
/** In Java these match only ASCII. */
const POSIX_RANGES = new Map(
  Object.entries({
    Lower: 'a-z',
    Upper: 'A-Z',
    Alpha: 'a-zA-Z',
    Digit: '0-9',
    Alnum: 'a-zA-Z0-9',
    XDigit: '0-9a-fA-F',
    Space: '\\s',
    Punct: '!-/:-@\\[-`{-~',
  }),
);
const JAVA_CLASSES = new Map([
  ['\\h', String.raw`[\t\p{Zs}]`],
  ['\\H', String.raw`[^\t\p{Zs}]`],
  ['\\v', String.raw`[\n-\r\u0085\u2028\u2029]`],
  ['\\V', String.raw`[^\n-\r\u0085\u2028\u2029]`],
]);

/** Compiles a Java pattern that must match the entire input, by rewriting the syntax that differs in Oniguruma. */
export function compileJavaRegex(pattern: string, flags = ''): RegExp {
  const rewritten = pattern.replace(JAVA_SYNTAX, (token, ...groups: (string | undefined)[]) => {
    const [literal, classLetter, className, inlineFlags, exactCount] = groups;
    if (literal !== undefined) return literal.replace(/[ -/:-@[-`{-~]/g, '\\$&');
    const range = POSIX_RANGES.get(className ?? '');
    if (range) return `[${classLetter === 'P' ? '^' : ''}${range}]`;
    if (inlineFlags) return `(?${inlineFlags.replace('s', 'm')}`;
    return exactCount ?? JAVA_CLASSES.get(token) ?? token.replace(/(?<=\w)-$/, '\\-');
  });
  // The flag W restricts `\w` and `\b` to ASCII.
  return compileRegex(rewritten, { flags: `${flags}W`, numbered: true, fullMatch: true });
}

/** Unlike `String.split`, omits the separator's groups from the result. `separator` must be global. */
export function splitByRegex(text: string, separator: RegExp): string[] {
  const parts: string[] = [];
  let start = 0;
  for (const { index, 0: match } of text.matchAll(separator)) {
    if (match === '' && (index === start || index === text.length)) continue;
    parts.push(text.slice(start, index));
    start = index + match.length;
  }
  return [...parts, text.slice(start)];
}
