import { lstat, open, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { hasErrorCode } from './errno';

/**
 * Calls `create` with a temporary path, then syncs the result and renames it to `path`. After a crash or a
 * rejection, `path` has either its previous content or the complete new content. Calls with the same `tempPath`
 * must not overlap. The default is constant, so that a retry replaces the temporary file that a crash left.
 */
export async function createFileAtomically(
  path: string,
  create: (tempPath: string) => Promise<unknown>,
  tempPath = join(dirname(path), `.${basename(path)}.tmp`),
): Promise<void> {
  await rm(tempPath, { force: true });
  try {
    await create(tempPath);
    // A symbolic link has no content to sync.
    if ((await lstat(tempPath)).isFile()) await syncPath(tempPath, 'r+');
    await rename(tempPath, path);
  } catch (error) {
    await rm(tempPath, { force: true });
    throw error;
  }
  await syncDirectory(dirname(path));
}

/** `createFileAtomically` for text, bytes, or an iterable of them. */
export function writeFileAtomically(
  path: string,
  content: Parameters<typeof writeFile>[1],
  tempPath?: string,
): Promise<void> {
  return createFileAtomically(path, (target) => writeFile(target, content), tempPath);
}

/** Makes the directory's entries durable. Windows and some network file systems neither support nor need it. */
export async function syncDirectory(directory: string): Promise<void> {
  await syncPath(directory, 'r').catch((error: unknown) => {
    if (!hasErrorCode(error, 'EPERM', 'EISDIR', 'EINVAL', 'ENOTSUP')) throw error;
  });
}

async function syncPath(path: string, flags: string): Promise<void> {
  await using handle = await open(path, flags);
  await handle.sync();
}
