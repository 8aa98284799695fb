import { GatewayError, getErrorMessage } from '../../lib/errors';
import { hasErrorCode } from '../../lib/fs/errno';

/** DuckDB reports a system error only as text. */
const DISK_FULL_MESSAGE = /no space left|file too large|quota exceeded|not enough space/i;

export function isDiskFull(error: unknown): boolean {
  if (error instanceof GatewayError) return error.code === 'insufficient_storage';
  return hasErrorCode(error, 'ENOSPC', 'EDQUOT', 'EFBIG') || DISK_FULL_MESSAGE.test(getErrorMessage(error));
}

/** A `catch` handler for work that can wait until there is space. */
export function ignoreFullDisk(error: unknown): undefined {
  if (isDiskFull(error)) return undefined;
  throw error;
}

/** Converts an error of the file system or of DuckDB. The message has no path of `catalogDirectory`. */
export function toStorageError(error: unknown, catalogDirectory: string): GatewayError {
  if (error instanceof GatewayError) return error;
  const { code, syscall } = error as NodeJS.ErrnoException;
  const cause = syscall ? `${code} in ${syscall}` : getErrorMessage(error).replaceAll(catalogDirectory, '.');
  if (isDiskFull(error))
    return new GatewayError('insufficient_storage', `The catalog's disk is full (${cause}).`);
  if (hasErrorCode(error, 'EACCES', 'EPERM', 'EROFS', 'ENOTDIR', 'EEXIST'))
    return new GatewayError(
      'storage_unwritable',
      `The catalog's directory cannot be written; check the disk and its permissions (${cause}).`,
    );
  return new GatewayError('storage_failed', `The stream storage failed: ${cause}`);
}
