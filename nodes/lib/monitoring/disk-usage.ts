import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';

const BLOCK_BYTES = 512;

/** Returns the bytes allocated to the file or directory `path`. Files that cannot be read count as 0. */
export async function getDiskBytes(path: string): Promise<number> {
  try {
    const stats = await stat(path);
    if (!stats.isDirectory()) return stats.blocks * BLOCK_BYTES;
    let byteCount = 0;
    // Sequential, so that a scrape leaves the thread pool to the writes.
    for (const name of await readdir(path)) byteCount += await getDiskBytes(join(path, name));
    return byteCount;
  } catch {
    return 0;
  }
}
