import { type ErrorCode, GatewayError, getErrorMessage } from '../../lib/errors';

export const SQL_STATES = {
  warning: '01000',
  protocolViolation: '08P01',
  featureNotSupported: '0A000',
  dataException: '22000',
  invalidParameterValue: '22023',
  invalidTextRepresentation: '22P02',
  invalidBinaryRepresentation: '22P03',
  readOnlyTransaction: '25006',
  unknownStatement: '26000',
  invalidAuthorization: '28000',
  invalidPassword: '28P01',
  unknownCursor: '34000',
  unknownDatabase: '3D000',
  invalidStatement: '42000',
  insufficientPrivilege: '42501',
  syntaxError: '42601',
  unknownColumn: '42703',
  unknownObject: '42704',
  unknownFunction: '42883',
  unknownTable: '42P01',
  duplicateCursor: '42P03',
  duplicateStatement: '42P05',
  insufficientResources: '53000',
  outOfMemory: '53200',
  tooManyConnections: '53300',
  limitExceeded: '54000',
  queryCanceled: '57014',
  adminShutdown: '57P01',
  idleSessionTimeout: '57P05',
  systemError: '58000',
  internalError: 'XX000',
};

export type ErrorCondition = keyof typeof SQL_STATES;

/** An error that is sent to the client as an ErrorResponse. */
export class PostgresError extends Error {
  constructor(
    readonly condition: ErrorCondition,
    message: string,
  ) {
    super(message);
  }
}

const CONDITIONS_BY_CODE: Partial<Record<ErrorCode, ErrorCondition>> = {
  explore_disabled: 'insufficientPrivilege',
  invalid_parameters: 'invalidParameterValue',
  query_out_of_memory: 'outOfMemory',
  query_timeout: 'queryCanceled',
  result_too_large: 'limitExceeded',
  sql_not_allowed: 'insufficientPrivilege',
  too_large: 'limitExceeded',
  too_many_queries: 'insufficientResources',
  unknown_table: 'unknownTable',
};

/** DuckDB reports the class of an error only in its message. */
const CONDITIONS_BY_DUCKDB_MESSAGE: [RegExp, ErrorCondition][] = [
  [/^Parser Error/, 'syntaxError'],
  [/^Binder Error: .*\bcolumn\b.*(?:not found|named)/, 'unknownColumn'],
  [/^Catalog Error: \w+ Function|^Binder Error: No function/, 'unknownFunction'],
  [/^(?:Binder|Catalog) Error/, 'invalidStatement'],
  [/^Conversion Error/, 'invalidTextRepresentation'],
];

export function toPostgresError(error: unknown): PostgresError {
  if (error instanceof PostgresError) return error;
  if (!(error instanceof GatewayError)) return new PostgresError('internalError', getErrorMessage(error));
  const { code, message } = error;
  const condition =
    code === 'invalid_sql'
      ? (CONDITIONS_BY_DUCKDB_MESSAGE.find(([pattern]) => pattern.test(message))?.[1] ?? 'dataException')
      : (CONDITIONS_BY_CODE[code] ?? 'systemError');
  return new PostgresError(condition, message);
}
