// Validates untrusted SQL and converts it to the text that is sent to Trino.
import { GatewayError } from '../../../lib/errors';
import { ExactNumber } from '../../../lib/json/exact-number';
import { isRecord } from '../../../lib/json/objects';
import { writeJson } from '../../../lib/json/write';
import { quoteLiteral, resolveParameters } from '../../sql-text';

/** A comment, string or quoted identifier, terminated or not; a parameter; a word; any other character. */
const TOKEN = /--[^\r\n]*|\/\*[^]*?(?:\*\/|$)|'[^']*(?:''[^']*)*'?|"[^"]*(?:""[^"]*)*"?|\$\w+|\w+|[^]/g;
/** In Trino's grammar these tokens start a query, and a query cannot contain a statement that writes. */
const QUERY_START_TOKENS = new Set(['select', 'with', 'values', 'table', '(']);
const METADATA_STATEMENT = /^(?:show tables|(?:describe|show columns from) (?:\w+|"\w+"))$/;

interface TrinoStatement {
  sql: string;
  /** False for SHOW TABLES and DESCRIBE, which cannot name anything outside the namespace. */
  isQuery: boolean;
  /** Every token, unquoted and in lower case. */
  identifiers: Set<string>;
}

/** Checks that `sql` is one read-only statement, removes its comments and inlines `paramsJson` as literals. */
export function prepareStatement(sql: string, paramsJson: string): TrinoStatement {
  const tokens = (sql.match(TOKEN) ?? []).map(replaceComment);
  tokens.length = tokens.findLastIndex((token) => token !== ';' && token.trim() !== '') + 1;
  const words = tokens.filter((token) => token.trim() !== '').map((token) => token.toLowerCase());
  const isQuery = !METADATA_STATEMENT.test(words.join(' '));
  if (isQuery) assertReadOnlyQuery(words);
  const identifiers = new Set(words.map((word) => word.replaceAll('"', '')));
  return { sql: inlineParameters(tokens, paramsJson), isQuery, identifiers };
}

function replaceComment(token: string): string {
  if (token.startsWith('/*') && (token.length < 4 || !token.endsWith('*/')))
    throw new GatewayError('invalid_sql', 'The statement has an unterminated /* comment.');
  return /^(?:--|\/\*)/.test(token) ? ' ' : token;
}

function assertReadOnlyQuery(words: string[]): void {
  const [first = '', second = '', third] = words;
  if (words.includes(';')) throw createRejectionError('Send exactly one statement');
  if (!QUERY_START_TOKENS.has(first))
    throw createRejectionError('Only SELECT, SHOW TABLES and DESCRIBE can be run on Trino');
  // A table function can pass any statement to another database.
  if (words.some((word, index) => word === 'table' && words[index + 1] === '('))
    throw createRejectionError('Table functions are not allowed on Trino');
  if (words.some((word) => word.startsWith('"$') || word === '`'))
    throw createRejectionError('Hidden columns such as "$path" are not allowed on Trino');
  if (first === 'with' && ['function', 'session'].includes(second) && third !== 'as' && third !== '(')
    throw createRejectionError(`WITH ${second.toUpperCase()} is not allowed on Trino`);
}

export function createRejectionError(reason: string): GatewayError {
  return new GatewayError('sql_not_allowed', `${reason}.`);
}

function inlineParameters(tokens: string[], paramsJson: string): string {
  let placeholderCount = 0;
  const names = tokens.map((token) =>
    token === '?' ? String(++placeholderCount) : /^\$(\w+)/.exec(token)?.[1],
  );
  const values = resolveParameters(
    paramsJson,
    names.filter((name) => name !== undefined),
  );
  // The spaces prevent a literal from merging with an adjacent token, as in X'00' or --1.
  return tokens
    .map((token, index) => (names[index] ? ` ${formatLiteral(values.get(names[index]))} ` : token))
    .join('');
}

function formatLiteral(value: unknown): string {
  if (typeof value === 'string') return quoteLiteral(value);
  if (Array.isArray(value)) return `ARRAY[${value.map(formatLiteral).join()}]`;
  if (isRecord(value)) return quoteLiteral(writeJson(value));
  // A bare integer literal must fit in 64 bits.
  if (value instanceof ExactNumber && /^-?\d{19,}$/.test(String(value))) return `DECIMAL '${String(value)}'`;
  return typeof value === 'number' && !Number.isSafeInteger(value) ? value.toExponential() : writeJson(value);
}
