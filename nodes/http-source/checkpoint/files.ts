import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Semaphore } from '../../lib/async/semaphore';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { createFileAtomically, syncDirectory } from '../../lib/fs/atomic-write';
import { lockDirectory } from '../../lib/fs/directory-lock';
import { ignoreMissingFile } from '../../lib/fs/errno';
import type { Checkpoint } from './state';
import { parseCheckpoint } from './stored';

/** The directory of one checkpoint name, with a file for each key. Operations run in the order of their calls. */
export class CheckpointFiles {
  readonly #mutex = new Semaphore();

  constructor(private readonly directory: string) {}

  read(key: string): Promise<Checkpoint | undefined> {
    const path = join(this.directory, `${key}.json`);
    return this.#runExclusively(`The checkpoint ${path} cannot be read`, () =>
      readFile(path, 'utf8').then(parseCheckpoint, ignoreMissingFile),
    );
  }

  /** Resolves once `text` is on disk. Only the owner may read it, because a saved URL can contain a token. */
  write(key: string, text: string): Promise<void> {
    const path = join(this.directory, `${key}.json`);
    return this.#runExclusively(`The checkpoint ${path} cannot be written`, async () => {
      const createdPath = await mkdir(this.directory, { recursive: true });
      await createFileAtomically(path, (tempPath) => writeFile(tempPath, text, { mode: 0o600 }));
      if (createdPath) await syncDirectory(dirname(this.directory));
    });
  }

  removeAll(): Promise<void> {
    return this.#runExclusively(`The checkpoint ${this.directory} cannot be removed`, () =>
      rm(this.directory, { recursive: true, force: true }),
    );
  }

  #runExclusively<T>(errorPrefix: string, operation: () => Promise<T>): Promise<T> {
    return this.#mutex
      .run(() => lockDirectory(dirname(this.directory)).then(operation))
      .catch((error: unknown) => {
        throw new GatewayError('unavailable', `${errorPrefix}: ${getErrorMessage(error)}`);
      });
  }
}
