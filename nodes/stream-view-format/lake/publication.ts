import { stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { MEGABYTE } from '../../lib/limits';
import { listZonedFieldIds } from '../row-codec/time-zones';
import { getPartitionColumnName } from './columns';
import { manifestCodec, progressCodec, type PublishProgress } from './documents';
import {
  type Batch,
  clearStagingDirectory,
  createStagingPath,
  findNextBatch,
  type PublishedView,
  writeParquet,
} from './parquet';
import type { TablePaths } from './paths';
import { type PublisherIdentity, REGISTRATION_PATH } from './publisher-identity';
import type { SharedDirectory } from './shared-directory';
import { getVersionName } from './version-name';

/** New rows are merged into the last Parquet file while it is smaller than this. */
const TARGET_FILE_BYTES = 8 * MEGABYTE;

type FileState = Pick<PublishProgress, 'lastFileNumber' | 'openFile'>;

/**
 * Publishes one view's new rows to the lake.
 *
 * Each batch replaces exactly one Parquet file by a rename and then records its progress. The file's name is
 * derived from the progress before the batch, so a batch that a crash interrupted is repeated over the same
 * file. A published row is therefore never missing and never duplicated.
 */
export class Publication {
  readonly #version: string;
  readonly #sourceId: string;

  constructor(
    private readonly lake: SharedDirectory,
    private readonly paths: TablePaths,
    private readonly identity: PublisherIdentity,
    private readonly source: PublishedView,
    /** The maximum size of the events in a batch or in an open file, which bounds memory use. */
    private readonly maxEventBytes: number,
  ) {
    this.#version = getVersionName(source.view.definition.format);
    this.#sourceId = `${identity.machineId}-${identity.databaseId}-${source.stream.id}`;
  }

  /** Yields the sequence number of the last published event, at the start and after each batch. */
  async *publishBatches(): AsyncGenerator<number> {
    const { lake, paths, source } = this;
    const manifest = await lake.readDocument(paths.getManifestFile(this.identity.machineId), manifestCodec);
    const isManifestCurrent = manifest?.version === this.#version;
    await lake.createDirectory(paths.directory);
    await lake.createDirectory(paths.manifestsDirectory);
    // The manifest is written first, so that no other machine deletes this version as unused.
    if (!isManifestCurrent) await this.#writeManifest(false);
    await lake.createDirectory(paths.getDataDirectory(this.#version));
    await lake.createDirectory(paths.getProgressDirectory(this.#version));

    const progressFile = join(paths.getProgressDirectory(this.#version), `${this.#sourceId}.json`);
    let progress = await lake.readDocument(progressFile, progressCodec);
    if (progress) await this.#assertSameEventLog(progress);
    yield progress?.lastSequence ?? 0;

    const endSequence = source.stream.lastSequence;
    await source.view.catchUp(endSequence);
    for (;;) {
      const batch = await findNextBatch(source, progress?.lastSequence ?? 0, endSequence, this.maxEventBytes);
      if (!batch) break;
      progress = await this.#publishBatch(batch, progress);
      await lake.writeDocument(progressFile, progressCodec, progress);
      yield progress.lastSequence;
    }
    if (!isManifestCurrent || !manifest.isComplete) await this.#writeManifest(true);
  }

  #writeManifest(isComplete: boolean): Promise<void> {
    return this.lake.writeDocument(this.paths.getManifestFile(this.identity.machineId), manifestCodec, {
      hostName: hostname(),
      version: this.#version,
      columns: this.source.view.definition.format.columns,
      isComplete,
    });
  }

  /** A catalog that was copied or restored reuses the sequence numbers of published events. */
  async #assertSameEventLog({ lastSequence, lastTimestamp }: PublishProgress): Promise<void> {
    const { stream } = this.source;
    const isKnown = lastSequence <= stream.lastSequence;
    if (!isKnown || ((await stream.reader.readTimestamp(lastSequence)) ?? lastTimestamp) !== lastTimestamp)
      throw new Error(
        `event ${lastSequence} in the lake is not this catalog's, so the catalog was copied or restored. Delete ${REGISTRATION_PATH} and restart to publish all of its events as a new machine.`,
      );
  }

  async #publishBatch(batch: Batch, previous: PublishProgress | undefined): Promise<PublishProgress> {
    const { definition, zonedFieldIds } = this.source.view;
    const fileState = { lastFileNumber: previous?.lastFileNumber ?? 0, openFile: previous?.openFile };
    const isContiguous = previous?.lastSequence === batch.firstSequence - 1;
    const zones = { zoned: zonedFieldIds, nestedZones: true } as const;
    const zoneSources = previous ? [previous.zones, zones] : [zones];
    return {
      firstSequence: previous?.firstSequence ?? batch.firstSequence,
      contiguousFromSequence: isContiguous ? previous.contiguousFromSequence : batch.firstSequence,
      lastSequence: batch.lastSequence,
      lastTimestamp: batch.lastTimestamp,
      ...(batch.rowCount === 0
        ? fileState
        : await this.#uploadBatch(batch, fileState).finally(clearStagingDirectory)),
      unparsedCount: (previous?.unparsedCount ?? 0) + batch.unparsedCount,
      partialCount: (previous?.partialCount ?? 0) + batch.partialCount,
      zones: { zoned: listZonedFieldIds(definition.format.columns, zoneSources), nestedZones: true },
    };
  }

  async #uploadBatch(batch: Batch, { lastFileNumber, openFile }: FileState): Promise<FileState> {
    const { lake, source } = this;
    const isMerge = openFile?.day === batch.day;
    const fileNumber = isMerge ? lastFileNumber : lastFileNumber + 1;
    const eventBytes = batch.eventBytes + (isMerge ? openFile.eventBytes : 0);
    const path = join(
      this.paths.getDataDirectory(this.#version),
      `${getPartitionColumnName(source.view.definition.format.columns)}=${batch.day}`,
      // The name includes the version, so a reader that follows the table's link cannot mix two versions.
      `${this.#sourceId}-${this.#version}-${String(fileNumber).padStart(6, '0')}.parquet`,
    );
    await clearStagingDirectory();
    const downloadPath = createStagingPath();
    const basePath = isMerge && (await lake.downloadFile(path, downloadPath)) ? downloadPath : undefined;
    const outputPath = await writeParquet(source, batch, basePath).catch((error: Error) => {
      error.message = error.message.replaceAll(downloadPath, join(lake.root, path));
      throw error;
    });
    await lake.createDirectory(dirname(path));
    await lake.uploadFile(outputPath, path);
    const isOpen = eventBytes < this.maxEventBytes && (await stat(outputPath)).size < TARGET_FILE_BYTES;
    return { lastFileNumber: fileNumber, openFile: isOpen ? { day: batch.day, eventBytes } : undefined };
  }
}
