import { writeSync } from 'node:fs';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { toStorageError } from '../catalog/storage-errors';
import { type Failure, HALT_MARKER } from '../protocol';

/** Splits an error of DuckDB into its type, such as `Out of Memory`, and its message without the client's prefix. */
export function parseDuckDbError(error: unknown): { type: string; message: string } {
  const message = getErrorMessage(error).replace(/^(?:Fail(?:ed|ure) [\w ]+: )+/, '');
  return { type: /^([\w ]+?) Error: /.exec(message)?.[1] ?? '', message };
}

/** Clients must not see a path of the host. */
export function redactPaths(message: string): string {
  return message.replaceAll(process.cwd(), '.');
}

export function toFailure(error: unknown): Failure {
  const { code, message } = toStorageError(error, process.cwd());
  return { code, message };
}

/** Ends the engine at once, from any thread. `process.exit` would wait for a running query. */
export function halt(reason: string): void {
  try {
    writeSync(2, `\n${HALT_MARKER}${reason}\n`);
  } finally {
    process.kill(process.pid, 'SIGKILL');
  }
}

/** After a fatal error DuckDB rejects every statement. */
export function haltIfFatal(error: unknown): void {
  const { type, message } = parseDuckDbError(error);
  if (type === 'FATAL' && !(error instanceof GatewayError))
    halt(`DuckDB failed: ${redactPaths(message).replaceAll('\n', ' ')}`);
}
