// Classifies a statement as a query for the engine or as a command that the session handles itself.
import { quoteIdentifier } from '../row-codec/sql-types';
import { quoteLiteral } from '../sql-text';
import { PostgresError } from './errors';
import { flattenTokens, getKeyword, getStringValue, splitStatements, type Token } from './tokens';

export interface QueryStatement {
  kind: 'query';
  tokens: Token[];
}

export type Statement =
  | QueryStatement
  | { kind: 'empty' }
  | { kind: 'transaction'; tag: string; isInTransaction?: boolean; isolationLevel?: string | undefined }
  | { kind: 'set'; name: string; value: string }
  | { kind: 'reset' | 'deallocate' | 'close'; name: string }
  | { kind: 'discard' }
  | { kind: 'declare'; name: string; isHeld: boolean; tokens: Token[] }
  | { kind: 'fetch'; name: string; rowCount: number };

const WRITE_KEYWORDS = new Set(
  `insert update delete merge truncate into copy create alter drop grant revoke comment lock vacuum reindex cluster refresh`.split(
    ' ',
  ),
);

/** The multi-word names in SET and SHOW. */
const SETTING_ALIASES = new Map(
  Object.entries({
    'time zone': 'timezone',
    'transaction isolation level': 'transaction_isolation',
    names: 'client_encoding',
    schema: 'search_path',
  }),
);

export function parseStatements(sql: string): Statement[] {
  return splitStatements(sql).map(classifyStatement);
}

/** Used only to choose the SQLSTATE of a statement that the engine's guard has rejected. */
export function hasWriteKeyword(tokens: readonly Token[]): boolean {
  return flattenTokens(tokens).some((token) => WRITE_KEYWORDS.has(getKeyword(token) ?? ''));
}

function classifyStatement(tokens: Token[]): Statement {
  const command = getKeyword(tokens[0]);
  const getArguments = (): string => formatWords(tokens.slice(1));
  const name = tokens.at(-1)!.name ?? '';
  switch (command) {
    case 'begin':
    case 'start':
      return {
        kind: 'transaction',
        tag: 'BEGIN',
        isInTransaction: true,
        isolationLevel: findIsolationLevel(getArguments()),
      };
    case 'commit':
    case 'end':
      return { kind: 'transaction', tag: 'COMMIT', isInTransaction: false };
    case 'rollback':
    case 'abort':
      return { kind: 'transaction', tag: 'ROLLBACK', isInTransaction: /\bto\b/.test(getArguments()) };
    case 'savepoint':
    case 'release':
    case 'unlisten':
      return { kind: 'transaction', tag: command.toUpperCase() };
    case 'set':
      return parseSet(getArguments().replace(/^(?:session|local) /, ''));
    case 'reset':
      return { kind: command, name: SETTING_ALIASES.get(getArguments()) ?? getArguments() };
    case 'deallocate':
    case 'close':
      return { kind: command, name };
    case 'discard':
      return name === 'all' ? { kind: command } : { kind: 'transaction', tag: 'DISCARD' };
    case 'declare':
      return parseDeclare(tokens);
    case 'fetch':
      return { kind: command, name, rowCount: parseFetchCount(formatWords(tokens.slice(1, -1))) };
    case 'show':
      return {
        kind: 'query',
        tokens: name === 'tables' ? tokens : splitStatements(translateShow(getArguments()))[0]!,
      };
    default:
      return { kind: 'query', tokens };
  }
}

/** Joins tokens with single spaces, without quotes and with keywords in lower case. */
function formatWords(tokens: Token[]): string {
  return tokens
    .map((token) => getStringValue(token) ?? token.name ?? token.text)
    .join(' ')
    .replaceAll(' . ', '.');
}

function findIsolationLevel(text: string): string | undefined {
  return /serializable|repeatable read/.exec(text)?.[0];
}

function parseSet(text: string): Statement {
  if (/^(?:transaction|characteristics) /.test(text))
    return { kind: 'transaction', tag: 'SET', isolationLevel: findIsolationLevel(text) };
  const [, target = '', value = ''] = /^(time zone|\S+) (?:= |to )?(.*)$/s.exec(text) ?? [];
  if (target === '') throw new PostgresError('syntaxError', 'SET needs a parameter name and a value.');
  const name = SETTING_ALIASES.get(target) ?? target.toLowerCase();
  return value === 'default' ? { kind: 'reset', name } : { kind: 'set', name, value };
}

function translateShow(text: string): string {
  if (text === 'all') return 'SELECT name, setting FROM pg_settings ORDER BY name';
  const name = SETTING_ALIASES.get(text) ?? text;
  return `SELECT current_setting(${quoteLiteral(name)}) AS ${quoteIdentifier(name)}`;
}

function parseDeclare(tokens: Token[]): Statement {
  const forIndex = tokens.findIndex((token) => getKeyword(token) === 'for');
  const options = formatWords(tokens.slice(2, forIndex));
  if (forIndex === -1 || !/^(?:insensitive )?(?:no scroll )?cursor(?: with(?:out)? hold)?$/.test(options))
    throw new PostgresError(
      'featureNotSupported',
      'Only DECLARE name [NO SCROLL] CURSOR [WITH HOLD] FOR query is supported.',
    );
  return {
    kind: 'declare',
    name: tokens[1]!.name ?? '',
    isHeld: options.endsWith('with hold'),
    tokens: tokens.slice(forIndex + 1),
  };
}

function parseFetchCount(text: string): number {
  const match = /^(?:next|forward)? ?([1-9]\d*|all)? ?(?:from|in)?$/.exec(text);
  if (!match)
    throw new PostgresError(
      'featureNotSupported',
      'Only FETCH [FORWARD] [count | ALL] FROM cursor is supported.',
    );
  return match[1] === 'all' ? Infinity : Number(match[1] ?? 1);
}
