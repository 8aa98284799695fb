import {
  copyFile,
  mkdir,
  readdir,
  readFile,
  readlink,
  rename,
  rm,
  symlink,
  writeFile,
} from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { createFileAtomically, syncDirectory } from '../../lib/fs/atomic-write';
import { hasErrorCode, ignoreMissingFile } from '../../lib/fs/errno';
import { createValidator } from '../../lib/json/validate';
import type { DocumentCodec } from './documents';

/** Raise it with any change to the lake's files that an older release would misread. */
const FORMAT_VERSION = 1;
const IO_STALL_TIMEOUT_MS = 30_000;

const validateEnvelope = createValidator<{ format: number }>({
  type: 'object',
  required: ['format'],
  properties: { format: { type: 'integer' } },
});

/**
 * A directory that several machines read and write concurrently. Paths are relative to `root`. Every write is
 * atomic, and durable when its promise resolves.
 */
export class SharedDirectory {
  #operationStartedAt: number | undefined;

  /** `writerId` is part of the names of temporary files, so that those of two machines never collide. */
  constructor(
    readonly root: string,
    private readonly writerId: string,
  ) {}

  /** A call to a network mount whose server is down may never return. */
  get isStalled(): boolean {
    return Date.now() - (this.#operationStartedAt ?? Infinity) > IO_STALL_TIMEOUT_MS;
  }

  /** Does not create the parent: if that has been removed, the caller must not continue. */
  createDirectory(path: string): Promise<void> {
    return this.#runOperation(path, (fullPath) =>
      mkdir(fullPath).then(
        () => syncDirectory(dirname(fullPath)),
        (error: unknown) => (hasErrorCode(error, 'EEXIST') ? undefined : Promise.reject(error)),
      ),
    );
  }

  createRoot(): Promise<unknown> {
    return this.#runOperation('', (fullPath) => mkdir(fullPath, { recursive: true }));
  }

  /** Returns sorted names, without temporary files. A missing directory is empty. */
  async listEntries(path: string): Promise<string[]> {
    const names = await this.#runOperation(path, (fullPath) => readdir(fullPath).catch(ignoreMissingFile));
    return (names ?? []).filter((name) => !name.startsWith('.')).sort();
  }

  /** Returns undefined if the file does not exist. */
  async readDocument<T>(path: string, codec: DocumentCodec<T>): Promise<T | undefined> {
    const text = await this.#runOperation(path, (fullPath) =>
      readFile(fullPath, 'utf8').catch(ignoreMissingFile),
    );
    if (text === undefined) return undefined;
    const createError = (reason: string): Error =>
      new Error(`${join(this.root, path)} is damaged: ${reason}. Restore it from a backup.`);
    let document: unknown;
    try {
      document = JSON.parse(text);
    } catch {
      throw createError('it is not valid JSON');
    }
    const { format } = validateEnvelope(document, createError);
    if (format > FORMAT_VERSION)
      throw new Error(
        `${join(this.root, path)} has format ${format} of a newer release; upgrade this package.`,
      );
    return codec.decode(document, createError);
  }

  /** Returns the documents in a directory, keyed by file name without `.json`. */
  async readDocuments<T>(path: string, codec: DocumentCodec<T>): Promise<Map<string, T>> {
    const documents = new Map<string, T>();
    for (const name of await this.listEntries(path)) {
      const document = name.endsWith('.json') && (await this.readDocument(join(path, name), codec));
      if (document) documents.set(basename(name, '.json'), document);
    }
    return documents;
  }

  writeDocument<T>(path: string, codec: DocumentCodec<T>, value: T): Promise<void> {
    const text = `${JSON.stringify({ format: FORMAT_VERSION, ...codec.encode(value) })}\n`;
    return this.#replaceAtomically(path, (tempPath) => writeFile(tempPath, text));
  }

  uploadFile(localPath: string, path: string): Promise<void> {
    return this.#replaceAtomically(path, (tempPath) => copyFile(localPath, tempPath));
  }

  /** Returns false if `path` does not exist. */
  async downloadFile(path: string, localPath: string): Promise<boolean> {
    const isCopied = await this.#runOperation(path, (fullPath) =>
      copyFile(fullPath, localPath).then(() => true, ignoreMissingFile),
    );
    return isCopied ?? false;
  }

  /** Points a symbolic link at `target` atomically. Does nothing on a file system without symbolic links. */
  async updateLink(path: string, target: string): Promise<void> {
    const currentTarget = await this.#runOperation(path, (fullPath) =>
      readlink(fullPath).catch(ignoreMissingFile),
    );
    if (currentTarget === target) return;
    try {
      await this.#replaceAtomically(path, (tempPath) => symlink(target, tempPath, 'dir'));
    } catch (error) {
      if (!hasErrorCode(error, 'EPERM', 'ENOTSUP', 'ENOSYS')) throw error;
    }
  }

  /** Renames `path` first, so that no reader sees a partly deleted directory. */
  removeEntry(path: string): Promise<void> {
    return this.#runOperation(path, async (fullPath) => {
      const tempPath = this.#getTempPath(fullPath);
      await rm(tempPath, { recursive: true, force: true });
      await rename(fullPath, tempPath).catch(ignoreMissingFile);
      await rm(tempPath, { recursive: true, force: true });
    });
  }

  #replaceAtomically(path: string, createFile: (tempPath: string) => Promise<void>): Promise<void> {
    return this.#runOperation(path, (fullPath) =>
      createFileAtomically(fullPath, createFile, this.#getTempPath(fullPath)),
    );
  }

  /** Parquet readers skip dot files. The name is deterministic, so a retry overwrites what a crash left. */
  #getTempPath(fullPath: string): string {
    return join(dirname(fullPath), `.${basename(fullPath)}.${this.writerId}.draft`);
  }

  async #runOperation<T>(path: string, operation: (fullPath: string) => Promise<T>): Promise<T> {
    this.#operationStartedAt = Date.now();
    try {
      return await operation(join(this.root, path));
    } finally {
      this.#operationStartedAt = undefined;
    }
  }
}
