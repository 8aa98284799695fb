// Translates what PostgreSQL clients write and DuckDB lacks. The rest of a statement passes through unchanged.
import { quoteIdentifier } from '../row-codec/sql-types';
import { MAX_SQL_LENGTH, quoteLiteral } from '../sql-text';
import { PostgresError } from './errors';
import { escapeBlob, type Parameter, parseArrayText, parseByteaText } from './parameters';
import type { SessionSettings } from './settings';
import { type CatalogSource, createCatalogCtes, isSystemRelation } from './system-catalog';
import { SESSION_KEYWORDS, SYSTEM_FUNCTIONS } from './system-functions';
import { getKeyword, getParameterNumber, getStringValue, type Token } from './tokens';

/**
 * Returns the SQL for the parameter at `index`, or undefined for a cast to its type. With `isArrayOperand`, the
 * result replaces the whole of `ANY($1)`, so that DuckDB infers the type of an element.
 */
export type ParameterFormatter = (index: number, isArrayOperand: boolean) => string | undefined;

/** Types that DuckDB lacks, or that would round values there: its bare `numeric` has three decimal places. */
const TYPE_NAMES = new Map([
  ['numeric', 'DECIMAL(38,12)'],
  ['decimal', 'DECIMAL(38,12)'],
  ['float', 'DOUBLE'],
  ['jsonb', 'JSON'],
  ['regclass', 'BIGINT'],
  ...['name', 'regtype', 'regproc', 'regnamespace', 'regrole'].map((name) => [name, 'VARCHAR'] as const),
]);
const SCHEMA_NAME = /^(?:public|pg_catalog|information_schema|events|latest|rollups|kps)$/;
const CLAUSE_KEYWORDS = new Set(['select', 'from', 'where', 'group', 'having', 'order', 'limit', 'union']);
const KEYWORD_AFTER_TABLE =
  /^(?:where|group|having|order|limit|offset|union|except|intersect|with|on|using|join|left|right|full|inner|cross)$/;
/** In FROM, PostgreSQL gives the one column of such a function the name of its alias. */
const SINGLE_COLUMN_FUNCTIONS = new Set(['generate_series', 'unnest', 'string_to_array']);

/**
 * Returns DuckDB SQL, and the catalog data that it reads. The rows of each of `sources` must be bound, as JSON
 * text, to the parameter of the same name.
 */
export function translateQuery(
  tokens: Token[],
  parameters: Parameter[],
  settings: SessionSettings,
  formatParameter?: ParameterFormatter,
): { sql: string; sources: CatalogSource[] } {
  const translator = new Translator(parameters, settings, formatParameter);
  const sql = translator.translateTokens(tokens).trim();
  const { ctes, sources } = createCatalogCtes(translator.relations);
  if (ctes.length === 0) return { sql, sources };
  const [prefix] = /^with\b\s*(?:recursive\b)?/i.exec(sql) ?? [];
  return {
    sql: prefix ? `${prefix} ${ctes.join()}, ${sql.slice(prefix.length)}` : `WITH ${ctes.join()} ${sql}`,
    sources,
  };
}

/** Parameters are named, because translation can drop one and DuckDB allows no gap among numbered ones. */
export function getParameterName(index: number): string {
  return `p${index + 1}`;
}

/** The SQL that replaces `length` tokens. */
type Replacement = [sql: string, length: number];

class Translator {
  /** The system relations that the statement reads. */
  readonly relations = new Set<string>();

  constructor(
    private readonly parameters: Parameter[],
    private readonly settings: SessionSettings,
    private readonly formatParameter: ParameterFormatter | undefined,
  ) {}

  translateTokens(qualifiedTokens: Token[]): string {
    const tokens = this.#removeQualifiers(qualifiedTokens);
    let sql = '';
    let clause: string | undefined;
    for (let index = 0; index < tokens.length;) {
      const token = tokens[index]!;
      const keyword = getKeyword(token) ?? '';
      // FROM also occurs in `extract(epoch FROM t)` and `IS DISTINCT FROM`.
      const isClauseStart =
        keyword === 'select' || (clause !== undefined && getKeyword(tokens[index - 1]) !== 'distinct');
      if (isClauseStart && CLAUSE_KEYWORDS.has(keyword)) clause = keyword;
      const [replacement, length] = this.#translateAt(tokens, index, clause) ?? [
        this.#translateToken(token),
        1,
      ];
      sql += token.space + replacement;
      index += length;
      // Nested functions that repeat an argument grow exponentially.
      if (sql.length > MAX_SQL_LENGTH)
        throw new PostgresError('limitExceeded', `The translated SQL exceeds ${MAX_SQL_LENGTH} characters.`);
    }
    return sql;
  }

  /** Removes the database name and the schemas that DuckDB does not have under the same name. */
  #removeQualifiers(tokens: Token[]): Token[] {
    const result: Token[] = [];
    let space: string | undefined;
    for (let index = 0; index < tokens.length; index++) {
      const token = tokens[index]!;
      const member = tokens[index + 1]?.text === '.' ? tokens[index + 2]?.name : undefined;
      const isInformationSchema =
        token.name === 'information_schema' && isSystemRelation(`information_schema.${member}`);
      const isFunction = token.name === 'information_schema' && SYSTEM_FUNCTIONS.has(member ?? '');
      const isDatabase =
        token.name === this.settings.database &&
        tokens[index + 3]?.text === '.' &&
        SCHEMA_NAME.test(member ?? '');
      if (
        member !== undefined &&
        (isInformationSchema ||
          isFunction ||
          isDatabase ||
          token.name === 'pg_catalog' ||
          token.name === 'public')
      ) {
        if (isInformationSchema) this.relations.add(`information_schema.${member}`);
        space ??= token.space;
        index++;
        continue;
      }
      result.push(space === undefined ? token : { ...token, space: `${space} ` });
      space = undefined;
    }
    return result;
  }

  #translateToken(token: Token): string {
    if (token.children) return `(${this.translateTokens(token.children)})`;
    if (getParameterNumber(token) > 0) return this.#translateParameter(token);
    if (token.name !== undefined && isSystemRelation(token.name)) this.relations.add(token.name);
    return token.text;
  }

  #translateParameter(token: Token): string {
    const index = getParameterNumber(token) - 1;
    const parameter = this.parameters[index];
    if (!parameter) throw new PostgresError('syntaxError', `There is no parameter ${token.text}.`);
    // Uncast, a string takes the type that its context needs, as a literal does.
    const placeholder = `$${getParameterName(index)}`;
    const sql =
      parameter.duckDbType === 'VARCHAR' ? placeholder : `CAST(${placeholder} AS ${parameter.duckDbType})`;
    return this.formatParameter?.(index, false) ?? sql;
  }

  #translateAt(tokens: Token[], index: number, clause: string | undefined): Replacement | undefined {
    const token = tokens[index]!;
    const previous = tokens[index - 1];
    const next = tokens[index + 1];
    const keyword = getKeyword(token);
    if (next?.text === '::') {
      const sql = this.#translateLiteralCast(token, tokens[index + 2]?.name, tokens[index + 3]?.text === '[');
      if (sql) return [sql, 1];
    }
    if (previous?.text === '::' && !next?.children) return [translateTypeName(token), 1];
    if (keyword === 'collate' && /^(?:default|C|POSIX)$/.test(next?.name ?? '')) return ['', 2];
    if (keyword === undefined || previous?.text === '.' || getKeyword(previous) === 'as') return undefined;

    const isListItem = previous?.text === ',' || getKeyword(previous) === clause;
    const nameColumn = (sql: string, length: number): Replacement => {
      const following = tokens[index + length];
      const hasNoAlias =
        !following || following.text === ',' || CLAUSE_KEYWORDS.has(getKeyword(following) ?? '');
      return [
        clause === 'select' && isListItem && hasNoAlias ? `${sql} AS ${quoteIdentifier(keyword)}` : sql,
        length,
      ];
    };
    if (!next?.children)
      return SESSION_KEYWORDS.has(keyword) ? nameColumn(this.#translateFunction(keyword, [])!, 1) : undefined;
    if (
      clause === 'from' &&
      (isListItem || getKeyword(previous) === 'join') &&
      SINGLE_COLUMN_FUNCTIONS.has(keyword)
    )
      return this.#translateTableFunction(keyword, next.children, tokens.slice(index + 2, index + 5));
    const syntax = this.#translateSyntax(keyword, next.children);
    if (syntax !== undefined) return [syntax, 2];
    const call = this.#translateFunction(keyword, next.children);
    return call === undefined ? undefined : nameColumn(call, 2);
  }

  /** Translates a literal whose text form differs in DuckDB. The cast itself stays. */
  #translateLiteralCast(operand: Token, typeName: string | undefined, isArray: boolean): string | undefined {
    const text = getStringValue(operand);
    if (typeName === 'regclass' && (text !== undefined || getParameterNumber(operand) > 0))
      return this.#lookUpRelation([operand]);
    if (text === undefined) return undefined;
    if (isArray) return translateArrayLiteral(text);
    return typeName === 'bytea' ? quoteLiteral(escapeBlob(parseByteaText(text))) : undefined;
  }

  /** Translates constructs that look like a function call. */
  #translateSyntax(keyword: string, children: Token[]): string | undefined {
    const last = children.at(-1);
    switch (keyword) {
      case 'operator':
        return ` ${children
          .slice(children.findIndex(({ text }) => text === '.') + 1)
          .map(({ text }) => text)
          .join('')} `;
      case 'json_build_object':
        return `json_object(${this.translateTokens(children)})`;
      case 'any':
      case 'all': {
        if (!last || children.length > 1) return undefined;
        const parameterNumber = getParameterNumber(last);
        const elementSql =
          parameterNumber > 0 ? this.formatParameter?.(parameterNumber - 1, true) : undefined;
        if (elementSql) return `(${elementSql})`;
        const array = translateArrayLiteral(getStringValue(last) ?? '');
        return array && `${keyword}(${array})`;
      }
      case 'cast': {
        const asIndex = children.findLastIndex((token) => getKeyword(token) === 'as');
        const [typeName, ...modifiers] = this.#removeQualifiers(children.slice(asIndex + 1));
        if (asIndex < 1 || !typeName || modifiers.length > 0) return undefined;
        const operand = children.slice(0, asIndex);
        if (typeName.name === 'regclass') return this.#lookUpRelation(operand);
        return `CAST(${this.translateTokens(operand)} AS ${translateTypeName(typeName)})`;
      }
      default:
        return undefined;
    }
  }

  /** `following` are the tokens after the call. */
  #translateTableFunction(name: string, children: Token[], following: Token[]): Replacement | undefined {
    const aliasIndex = Number(getKeyword(following[0]) === 'as');
    const alias = following[aliasIndex];
    const isKeyword = KEYWORD_AFTER_TABLE.test(getKeyword(alias) ?? '');
    if (alias?.name === undefined || isKeyword || following[aliasIndex + 1]?.children) return undefined;
    const call = `${name}(${this.translateTokens(children)})`;
    return [
      `${name === 'string_to_array' ? `(SELECT ${call})` : call} AS ${alias.text}(${alias.text})`,
      3 + aliasIndex,
    ];
  }

  #translateFunction(name: string, children: Token[]): string | undefined {
    const systemFunction = SYSTEM_FUNCTIONS.get(name);
    if (!systemFunction) return undefined;
    const args: Token[][] = [[]];
    let bracketDepth = 0;
    for (const token of children) {
      bracketDepth += Number(token.text === '[') - Number(token.text === ']');
      if (token.text === ',' && bracketDepth === 0) args.push([]);
      else args.at(-1)!.push(token);
    }
    return systemFunction({
      getArgument: (index) => (args[index]?.length ? `(${this.translateTokens(args[index])})` : 'NULL'),
      getLiteral: (index) => (args[index]?.length === 1 ? getStringValue(args[index][0]) : undefined),
      requireRelation: (relation) => this.relations.add(relation),
      settings: this.settings,
    });
  }

  #lookUpRelation(operand: Token[]): string {
    return this.#translateFunction('to_regclass', operand)!;
  }
}

function translateTypeName(token: Token): string {
  return token.text === '"char"' ? 'VARCHAR' : (TYPE_NAMES.get(getKeyword(token) ?? '') ?? token.text);
}

function translateArrayLiteral(text: string): string | undefined {
  const items = parseArrayText(text);
  return items && `[${items.map((item) => (item === null ? 'NULL' : quoteLiteral(item))).join()}]`;
}
