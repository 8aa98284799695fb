import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { GatewayError } from '../../lib/errors';
import { MEGABYTE } from '../../lib/limits';
import { SPOOL_DIRECTORY } from '../catalog/paths';
import { toStorageError } from '../catalog/storage-errors';
import type { Upload } from './inputs';

/** A larger upload waits in a file, so that Node-RED does not hold it in memory. */
export const MAX_INLINE_BYTES = MEGABYTE;
/** Bounds the disk space that requests can take before they are validated. */
const MAX_UPLOADS = 16;

/** Temporary files. With an upload complete in one, a slow sender does not block its stream's other writers. */
export class Spool {
  readonly #directory: string;
  readonly #namePrefix = randomUUID();
  #fileCount = 0;
  #uploadCount = 0;

  constructor(private readonly catalogDirectory: string) {
    this.#directory = join(catalogDirectory, SPOOL_DIRECTORY);
  }

  /** Removes what an earlier process left. The catalog's directory must be locked. */
  async removeStaleFiles(): Promise<void> {
    for (const name of await readdir(this.#directory))
      if (!name.startsWith(this.#namePrefix)) await rm(join(this.#directory, name), { force: true });
  }

  /** The file exists while `task` runs. */
  async withFile<T>(chunks: AsyncIterable<Buffer | string>, task: (path: string) => Promise<T>): Promise<T> {
    const path = join(this.#directory, `${this.#namePrefix}-${++this.#fileCount}`);
    try {
      await pipeline(chunks, createWriteStream(path, { mode: 0o600, highWaterMark: MEGABYTE })).catch(
        (error: NodeJS.ErrnoException) => {
          throw error.syscall ? toStorageError(error, this.catalogDirectory) : error;
        },
      );
      return await task(path);
    } finally {
      await rm(path, { force: true });
    }
  }

  /** Gives `task` the content in memory if it is small, and otherwise in a file. */
  async withUpload<T>(
    chunks: AsyncGenerator<Buffer>,
    task: (content: Upload['content']) => Promise<T>,
  ): Promise<T> {
    const firstChunks: Buffer[] = [];
    for (let bytes = 0; bytes <= MAX_INLINE_BYTES;) {
      const { done, value } = await chunks.next();
      if (done) return task(Buffer.concat(firstChunks));
      firstChunks.push(value);
      bytes += value.length;
    }
    async function* readAllChunks(): AsyncGenerator<Buffer> {
      yield* firstChunks;
      yield* chunks;
    }
    if (this.#uploadCount >= MAX_UPLOADS)
      throw new GatewayError('too_many_uploads', `${MAX_UPLOADS} large uploads are under way; try again.`);
    this.#uploadCount++;
    return this.withFile(readAllChunks(), (path) => task({ path })).finally(() => this.#uploadCount--);
  }
}
