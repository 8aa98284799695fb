// Opens a catalog's directory, and writes its definitions.
import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { GatewayError } from '../../lib/errors';
import { syncDirectory, writeFileAtomically } from '../../lib/fs/atomic-write';
import { ignoreMissingFile } from '../../lib/fs/errno';
import type { StreamDefinition } from '../catalog/definitions';
import {
  CATALOG_FILE,
  FORMAT_1_FILE,
  getStreamDirectory,
  SPOOL_DIRECTORY,
  STREAM_FILE,
  STREAMS_DIRECTORY,
} from '../catalog/paths';
import { isDiskFull } from '../catalog/storage-errors';
import {
  createCorruptFileError,
  FORMAT_VERSION,
  parseCatalogFile,
  parseStreamDefinition,
  serializeStreamDefinition,
  type StoredCatalogV2,
} from '../catalog/stored-definitions';
import { listLogFiles } from '../log/segments';

/** Takes up space that is released when a definition must be changed on a full disk. */
const RESERVE_FILE = 'reserve';
const RESERVE_BYTES = 128 * 1024;
/** The name of a deleted stream's definition, and then the suffix of its directory, until the files are gone. */
const DELETED = 'deleted';

export class CatalogFiles {
  /** Names the catalog in a lake. */
  storeId = '';

  constructor(readonly directory: string) {}

  /** `migrate` converts a format 1 file and resolves with its store id. A damaged or newer file is left as it is. */
  async open(migrate: () => Promise<string>): Promise<StreamDefinition[]> {
    const json = await readFile(this.#resolve(CATALOG_FILE), 'utf8').catch(ignoreMissingFile);
    const format1 = await stat(this.#resolve(FORMAT_1_FILE)).catch(ignoreMissingFile);
    const migratedFrom = format1 && `${format1.size} ${format1.mtimeMs}`;
    let stored: StoredCatalogV2;
    if (json === undefined) {
      if (!format1) this.#assertEmpty();
      stored = {
        format: FORMAT_VERSION,
        storeId: format1 ? await migrate() : randomBytes(4).toString('hex'),
        migratedFrom,
      };
      await writeFileAtomically(this.#resolve(CATALOG_FILE), JSON.stringify(stored));
    } else stored = parseCatalogFile(json);
    if (format1) await this.#removeFormat1(stored.migratedFrom === migratedFrom);
    this.storeId = stored.storeId;

    for (const name of [STREAMS_DIRECTORY, SPOOL_DIRECTORY])
      await mkdir(this.#resolve(name), { recursive: true });
    await syncDirectory(this.directory);
    const definitions: StreamDefinition[] = [];
    for (const entry of await readdir(this.#resolve(STREAMS_DIRECTORY), { withFileTypes: true })) {
      const definition = entry.isDirectory() && (await this.#readStream(join(STREAMS_DIRECTORY, entry.name)));
      if (definition) definitions.push(definition);
    }
    return definitions;
  }

  async writeStream(definition: StreamDefinition): Promise<void> {
    const directory = getStreamDirectory(this.directory, definition.id);
    const write = async (): Promise<void> => {
      if (await mkdir(directory, { recursive: true })) await syncDirectory(this.#resolve(STREAMS_DIRECTORY));
      await writeFileAtomically(join(directory, STREAM_FILE), serializeStreamDefinition(definition));
    };
    await write().catch(async (error: unknown) => {
      if (!isDiskFull(error)) throw error;
      await rm(this.#resolve(RESERVE_FILE), { force: true });
      await write();
    });
  }

  /** Durably deletes the stream, but leaves its files to the queries that are reading them. */
  async markDeleted(streamDirectory: string): Promise<void> {
    await rename(join(streamDirectory, STREAM_FILE), join(streamDirectory, DELETED));
    await syncDirectory(streamDirectory);
  }

  async removeStream(streamDirectory: string): Promise<void> {
    // A crash must not leave segments with neither a definition nor the mark.
    const path = this.#resolve(STREAMS_DIRECTORY, `${randomUUID()}.${DELETED}`);
    await rename(streamDirectory, path);
    await rm(path, { recursive: true, force: true });
  }

  async restoreReserve(): Promise<void> {
    const path = this.#resolve(RESERVE_FILE);
    if ((await stat(path).catch(ignoreMissingFile))?.size !== RESERVE_BYTES)
      await writeFile(path, randomBytes(RESERVE_BYTES));
  }

  #resolve(...names: string[]): string {
    return join(this.directory, ...names);
  }

  #assertEmpty(): void {
    if (existsSync(this.#resolve(`${FORMAT_1_FILE}.wal`)))
      throw createCorruptFileError(FORMAT_1_FILE, 'its write-ahead log is there, but the file is missing');
    if (existsSync(this.#resolve(STREAMS_DIRECTORY)))
      throw createCorruptFileError(CATALOG_FILE, 'the streams are there, but the file is missing');
  }

  async #removeFormat1(wasMigrated: boolean): Promise<void> {
    if (!wasMigrated)
      throw new GatewayError(
        'storage_corrupt',
        `The catalog's directory has both ${CATALOG_FILE} and a ${FORMAT_1_FILE} that was not migrated to it. Move ${FORMAT_1_FILE} away; or, to migrate it instead, move away ${CATALOG_FILE} and ${STREAMS_DIRECTORY}.`,
      );
    for (const suffix of ['.tmp', '.wal', ''])
      await rm(this.#resolve(FORMAT_1_FILE + suffix), { recursive: true, force: true });
  }

  /** Removes the directory of a stream whose creation or deletion was interrupted. */
  async #readStream(relativePath: string): Promise<StreamDefinition | undefined> {
    const directory = this.#resolve(relativePath);
    const fileName = join(relativePath, STREAM_FILE);
    const json = await readFile(this.#resolve(fileName), 'utf8').catch(ignoreMissingFile);
    if (json !== undefined) {
      const definition = parseStreamDefinition(json, fileName);
      if (getStreamDirectory(this.directory, definition.id) === directory) return definition;
      throw createCorruptFileError(fileName, `its directory must be named ${definition.id}`);
    }
    const isDeleted = directory.endsWith(DELETED) || existsSync(join(directory, DELETED));
    if (!isDeleted && (await listLogFiles(directory)).segments.length > 0)
      throw createCorruptFileError(fileName, 'the events are there, but the file is missing');
    await this.removeStream(directory);
    return undefined;
  }
}
