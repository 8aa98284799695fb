/** The tokens that often start a log line: a grok pattern name, a field name and a regular expression. */
const TOKEN_KINDS: [string, string, RegExp][] = [
  ['TIMESTAMP_ISO8601', 'time', /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?/],
  ['HTTPDATE', 'time', /^\d\d\/[A-Z][a-z]{2}\/\d{4}:\d\d:\d\d:\d\d [+-]\d{4}/],
  ['DATESTAMP', 'time', /^\d\d?[./]\d\d?[./]\d{4} \d\d:\d\d:\d\d/],
  ['LOGLEVEL', 'level', /^(?:trace|debug|info|notice|warn(?:ing)?|error|critical|fatal|severe)/i],
  ['IP', 'address', /^\d{1,3}(?:\.\d{1,3}){3}/],
  ['NUMBER', 'value', /^-?\d+(?:\.\d+)?/],
  ['NOTSPACE', 'source', /^[^\s[\]]+(?=\])/],
];
const MAX_TOKENS = 12;

const CAPTURE = TOKEN_KINDS.map(([name, field]) => String.raw`%\{${name}:${field}\d*\}`).join('|');
const GUESSED_PATTERN = new RegExp(
  String.raw`^\^(?:(?:\\s\+)?(?:\\\[)?(?:${CAPTURE})(?:\\\])?)+(?:\\s\*%\{GREEDYDATA:message\})?$`,
);

/** Returns true if `guessPattern` could have returned `pattern`, which a new suggestion may therefore replace. */
export function isGuessedPattern(pattern: string): boolean {
  return GUESSED_PATTERN.test(pattern);
}

/** Returns a grok pattern for the tokens that start most of `lines`, with the remainder as `message`. */
export function guessPattern(lines: readonly string[]): string | undefined {
  const counts = new Map<string, number>();
  let pattern = '^';
  let remainders = lines;
  for (let tokenCount = 0; tokenCount < MAX_TOKENS; tokenCount++) {
    const token = findNextToken(remainders, Math.ceil(lines.length * 0.7));
    if (!token) break;
    const count = (counts.get(token.field) ?? 0) + 1;
    counts.set(token.field, count);
    const capture = `%{${token.name}:${token.field}${count > 1 ? count : ''}}`;
    pattern +=
      (tokenCount > 0 ? String.raw`\s+` : '') + (token.isBracketed ? String.raw`\[${capture}\]` : capture);
    remainders = token.remainders;
  }
  if (counts.size === 0) return undefined;
  return remainders.some((remainder) => remainder !== '')
    ? String.raw`${pattern}\s*%{GREEDYDATA:message}`
    : pattern;
}

interface Token {
  name: string;
  field: string;
  isBracketed: boolean;
  /** The text after the token, in each line that has it. */
  remainders: string[];
}

function findNextToken(lines: readonly string[], minLineCount: number): Token | undefined {
  for (const [name, field, start] of TOKEN_KINDS) {
    for (const isBracketed of [false, true]) {
      const remainders = lines.flatMap((line) => {
        const inner = isBracketed ? /^\[(.*)/s.exec(line)?.[1] : line;
        const length = start.exec(inner ?? '')?.[0].length;
        const after = isBracketed ? /^\](?:\s+|$)(.*)/s : /^(?:\s+|$)(.*)/s;
        return (length === undefined ? undefined : after.exec(inner?.slice(length) ?? '')?.[1]) ?? [];
      });
      if (remainders.length >= minLineCount) return { name, field, isBracketed, remainders };
    }
  }
  return undefined;
}
