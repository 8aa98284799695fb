import { randomUUID } from 'node:crypto';
import { type FileHandle, open, readFile, rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import { GatewayError } from '../../lib/errors';
import { formatBytes, MEGABYTE } from '../../lib/limits';
import { SPOOL_DIRECTORY } from '../catalog/paths';
import { isDiskFull } from '../catalog/storage-errors';
import type { Output } from '../protocol';

export const MAX_RESULT_BYTES = 1024 * MEGABYTE;
/** While the disk is full, a result up to this size stays in memory. */
const FULL_DISK_RESULT_BYTES = 32 * MEGABYTE;

export function createResultTooLargeError(limit: number): GatewayError {
  return new GatewayError(
    'result_too_large',
    `The result is larger than ${formatBytes(limit)}; ask for fewer rows.`,
  );
}

/** Buffers a response before any of it is sent, so that a failure is an error response and a slow client blocks nothing. */
export async function bufferOutput(
  produce: (write: (text: string) => Promise<void>) => Promise<void>,
): Promise<Output> {
  const path = resolve(SPOOL_DIRECTORY, `result-${randomUUID()}`);
  let file: FileHandle | undefined;
  let pendingText = '';
  let fileBytes = 0;
  let maxPendingLength = MEGABYTE;
  const flushToFile = async (): Promise<void> => {
    const chunk = Buffer.from(pendingText);
    if (fileBytes + chunk.length > MAX_RESULT_BYTES) throw createResultTooLargeError(MAX_RESULT_BYTES);
    try {
      await (file ??= await open(path, 'wx', 0o600)).appendFile(chunk);
    } catch (error) {
      if (!isDiskFull(error) || fileBytes + chunk.length > FULL_DISK_RESULT_BYTES) throw error;
      pendingText =
        (fileBytes > 0 ? (await readFile(path)).toString('utf8', 0, fileBytes) : '') + pendingText;
      await file?.close();
      await rm(path, { force: true });
      file = undefined;
      fileBytes = 0;
      maxPendingLength = FULL_DISK_RESULT_BYTES;
      return;
    }
    fileBytes += chunk.length;
    pendingText = '';
  };
  try {
    await produce(async (text) => {
      if ((pendingText += text).length > maxPendingLength) await flushToFile();
    });
    if (file) await flushToFile();
    return file ? { path, bytes: fileBytes } : { text: pendingText };
  } catch (error) {
    await file?.close();
    await rm(path, { force: true });
    throw error;
  } finally {
    await file?.close();
  }
}
