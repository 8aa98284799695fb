import { GatewayError } from '../../../lib/errors';
import { parseDuckDbError, redactPaths } from '../failures';

const MAX_MESSAGE_LENGTH = 2000;
/** Errors of the storage, for which the statement is not to blame. */
const STORAGE_ERROR_TYPES = ['FATAL', 'IO', 'Serialization'];
/** DuckDB's advice to change a setting or to load an extension, neither of which a query may do. */
const UNUSABLE_ADVICE =
  /, or SET \w+ ?=.*(?=\.)|\n+(?:(?:Use "?|\* )SET \w+ ?=|Please try installing|INSTALL |LOAD ).*/g;

/** Whether DuckDB may have failed on a view's Parquet file. */
export function mayBeDamagedFile(error: unknown): boolean {
  const { type, message } = parseDuckDbError(error);
  return (
    !(error instanceof GatewayError) &&
    (type === 'IO' || /parquet|thrift|TProtocol|zstd|decompress/i.test(message))
  );
}

/** Converts an error that DuckDB raised for a user's statement into the error for that user. */
export function toQueryError(error: unknown): unknown {
  const { type, message } = parseDuckDbError(error);
  if (error instanceof GatewayError || error instanceof DOMException || STORAGE_ERROR_TYPES.includes(type))
    return error;
  if (type !== 'Out of Memory') {
    const text = redactPaths(message).replace(UNUSABLE_ADVICE, '').trim();
    return new GatewayError('invalid_sql', text.slice(0, MAX_MESSAGE_LENGTH));
  }
  return new GatewayError(
    'query_out_of_memory',
    message.includes('max_temp_directory_size')
      ? 'The query needs more than the 8 GB of disk that queries may spill to.'
      : 'The query needs more memory than the catalog has (option memoryMegabytes).',
  );
}
