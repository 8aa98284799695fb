import { LRUCache } from 'lru-cache';
import { writeJson } from '../../lib/json/write';
import type { ResultPage } from '../engine/postgres/result-pages';
import type { Query } from '../protocol';
import type { Catalog } from '../runtime/catalog';
import { type ErrorCondition, PostgresError, toPostgresError } from './errors';
import { createParameter, type Parameter } from './parameters';
import type { SessionSettings } from './settings';
import { hasWriteKeyword } from './statements';
import { type CatalogSource, listSourceRows } from './system-catalog';
import { flattenTokens, formatTokens, getParameterNumber, type Token } from './tokens';
import { getParameterName, type ParameterFormatter, translateQuery } from './translate';
import { getType, type PostgresColumn, type PostgresTable, TYPES_BY_OID } from './types';

const MAX_PARAMETERS = 10_000;
const UNKNOWN_TYPE_OID = 705;
const TYPE_ERROR_CONDITIONS: ErrorCondition[] = ['invalidStatement', 'unknownFunction', 'dataException'];
/** The number of parameters of a statement that may each take a round trip to the engine. */
const MAX_TYPE_PROBES = 16;
/** Short, because a changed view changes the types. */
const INFERRED_TYPES_TTL_MS = 10_000;

export interface BoundQuery {
  tokens: Token[];
  parameters: Parameter[];
  formatCodes: readonly number[];
  describedColumns: PostgresColumn[] | undefined;
}

/** Translates statements and runs them on a catalog's engine, through the same guard and limits as HTTP. */
export class QueryExecutor {
  readonly #inferredTypes = new LRUCache<string, number[]>({
    max: 1000,
    maxSize: 1_000_000,
    sizeCalculation: (_oids, key) => key.length,
    ttl: INFERRED_TYPES_TTL_MS,
  });

  constructor(
    private readonly catalog: Catalog,
    private readonly kpsAliases: readonly string[],
  ) {}

  async *runQuery(
    bound: BoundQuery,
    settings: SessionSettings,
    signal: AbortSignal,
  ): AsyncGenerator<ResultPage> {
    const { tokens, parameters, formatCodes, describedColumns } = bound;
    try {
      const query = await this.#createQuery(tokens, parameters, settings, (sources) =>
        this.#listTables(sources),
      );
      const keyed = await this.catalog.prepareQuery(query);
      for await (const page of this.catalog.engine.callStreaming(
        'queryPostgres',
        [query, keyed, formatCodes],
        signal,
      )) {
        if (describedColumns) assertSameTypes(page.columns, describedColumns);
        yield page;
      }
    } catch (error) {
      throw toStatementError(error, tokens);
    }
  }

  async describeColumns(
    tokens: Token[],
    parameterOids: number[],
    settings: SessionSettings,
  ): Promise<PostgresColumn[]> {
    return (await this.#describeQuery(tokens, createNullParameters(parameterOids), settings)).columns;
  }

  /**
   * Returns the type of every parameter, inferring those that the client left open as PostgreSQL does. Bound as
   * text instead, `1.234` would be rounded to the type of the column with which it is compared.
   */
  async inferParameterTypes(
    tokens: Token[],
    declaredOids: number[],
    settings: SessionSettings,
  ): Promise<number[]> {
    const allTokens = flattenTokens(tokens);
    const count = allTokens.reduce(
      (max, token) => Math.max(max, getParameterNumber(token)),
      declaredOids.length,
    );
    if (count > MAX_PARAMETERS)
      throw new PostgresError('limitExceeded', `A statement has at most ${MAX_PARAMETERS} parameters.`);
    const oids = Array.from({ length: count }, (_, index) =>
      declaredOids[index] === UNKNOWN_TYPE_OID ? 0 : (declaredOids[index] ?? 0),
    );
    if (!oids.includes(0)) return oids;
    const cacheKey = `${oids.join()} ${formatTokens(tokens)}`;
    const cachedOids = this.#inferredTypes.get(cacheKey);
    if (cachedOids) return cachedOids;

    /** Infers the open types, or only that at `onlyIndex`, since DuckDB gives up at the first that it cannot resolve. */
    const probeTypes = async (onlyIndex?: number): Promise<void> => {
      const arrayIndexes = new Set<number>();
      const formatParameter: ParameterFormatter = (index, isArrayOperand) => {
        if (oids[index] !== 0) return undefined;
        if (index !== (onlyIndex ?? index)) return 'NULL';
        if (isArrayOperand) arrayIndexes.add(index);
        return `$${getParameterName(index)}`;
      };
      const { parameterOids } = await this.#describeQuery(
        tokens,
        createNullParameters(oids),
        settings,
        formatParameter,
      );
      for (const index of oids.keys()) {
        const oid = parameterOids[getParameterName(index)];
        if (oid) oids[index] ||= arrayIndexes.has(index) ? TYPES_BY_OID.get(oid)!.arrayOid : oid;
      }
    };
    await probeTypes().catch(ignoreTypeError);
    for (const index of oids
      .keys()
      .filter((candidate) => oids[candidate] === 0)
      .take(MAX_TYPE_PROBES))
      await probeTypes(index).catch(ignoreTypeError);
    const inferredOids = oids.map((oid, index) => oid || guessParameterType(allTokens, index + 1));
    this.#inferredTypes.set(cacheKey, inferredOids);
    return inferredOids;
  }

  async #describeQuery(
    tokens: Token[],
    parameters: Parameter[],
    settings: SessionSettings,
    formatParameter?: ParameterFormatter,
  ): Promise<{ columns: PostgresColumn[]; parameterOids: Record<string, number> }> {
    try {
      const query = await this.#createQuery(tokens, parameters, settings, async () => [], formatParameter);
      return await this.catalog.call('describePostgresQuery', query, await this.catalog.prepareQuery(query));
    } catch (error) {
      throw toStatementError(error, tokens);
    }
  }

  async #createQuery(
    tokens: Token[],
    parameters: Parameter[],
    settings: SessionSettings,
    listTables: (sources: CatalogSource[]) => Promise<PostgresTable[]>,
    formatParameter?: ParameterFormatter,
  ): Promise<Query> {
    const { sql, sources } = translateQuery(tokens, parameters, settings, formatParameter);
    const tables = sources.length > 0 ? await listTables(sources) : [];
    const values = [
      ...parameters.map(({ value }, index) => [getParameterName(index), value]),
      ...sources.map((source) => [source, JSON.stringify(listSourceRows(source, tables, settings))]),
    ];
    return { sql, params: writeJson(Object.fromEntries(values)) };
  }

  async #listTables(sources: CatalogSource[]): Promise<PostgresTable[]> {
    // A store's column types depend on its values, so they are known only once it has been copied to the engine.
    if (sources.includes('columns'))
      for (const alias of this.kpsAliases)
        await this.catalog.prepareQuery({ sql: `FROM kps."${alias}"`, params: '[]' }).catch(() => {});
    return this.catalog.call('listPostgresTables', this.kpsAliases);
  }
}

/** Such an error may be due to the probe's NULLs. If it is not, it recurs when the statement is run. */
function ignoreTypeError(error: PostgresError): void {
  if (!TYPE_ERROR_CONDITIONS.includes(error.condition)) throw error;
}

function createNullParameters(typeOids: number[]): Parameter[] {
  return typeOids.map((oid) => createParameter(TYPES_BY_OID.get(oid) ?? getType('text'), null));
}

/** For a parameter whose type DuckDB cannot infer: a number next to an arithmetic operator, and otherwise text. */
function guessParameterType(tokens: Token[], parameterNumber: number): number {
  const isArithmeticOperand = tokens.some(
    (token, index) =>
      getParameterNumber(token) === parameterNumber &&
      [tokens[index - 1], tokens[index + 1]].some((neighbor) => /^[-+*/%]$/.test(neighbor?.text ?? '')),
  );
  return getType(isArithmeticOperand ? 'numeric' : 'text').oid;
}

/** The message is PostgreSQL's own, by which drivers know to prepare the statement again. */
function assertSameTypes(actual: PostgresColumn[], expected: PostgresColumn[]): void {
  if (
    actual.length !== expected.length ||
    actual.some(({ typeOid }, index) => typeOid !== expected[index]!.typeOid)
  )
    throw new PostgresError('featureNotSupported', 'cached plan must not change result type');
}

function toStatementError(cause: unknown, tokens: Token[]): PostgresError {
  const error = toPostgresError(cause);
  // DuckDB cannot parse every statement that writes in PostgreSQL, such as GRANT.
  const isWrite =
    (error.condition === 'insufficientPrivilege' && hasWriteKeyword(tokens)) ||
    (error.condition === 'syntaxError' && hasWriteKeyword(tokens.slice(0, 1)));
  return isWrite
    ? new PostgresError('readOnlyTransaction', 'This server is read-only; only queries can be run.')
    : error;
}
