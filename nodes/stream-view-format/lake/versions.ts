// Selects the version of a table that readers see. Every machine derives the same result from the same files,
// so no coordinator is needed.
import { join } from 'node:path';
import sumBy from 'lodash/sumBy';
import type { Field } from '../../lib/schema/types';
import { listZonedFieldIds } from '../row-codec/time-zones';
import type { Warning } from '../protocol';
import { getPartitionColumnName } from './columns';
import {
  currentVersionCodec,
  manifestCodec,
  progressCodec,
  type PublisherManifest,
  type PublishProgress,
} from './documents';
import { type TablePaths, VERSIONS_DIRECTORY } from './paths';
import type { SharedDirectory } from './shared-directory';
import { VERSION_NAME_PATTERN } from './version-name';

/** The current state of a table in the lake. */
export interface LakeTable {
  paths: TablePaths;
  version: string;
  columns: Field[];
  /** The ids of the temporal fields in which any machine has stored a value with a UTC offset. */
  zonedFieldIds: number[];
  partitions: string[];
  /** The versions whose files still exist. */
  storedVersions: string[];
  warnings: Warning[];
  /** Set while a machine publishes to a version that readers do not see. */
  versionConflict: string | undefined;
}

/**
 * Makes a new version current once every machine has published all of its rows in it. A replaced version is
 * deleted after `gracePeriodMs`, unless it has rows that the current one lacks.
 */
export async function reconcileVersions(
  lake: SharedDirectory,
  paths: TablePaths,
  gracePeriodMs: number,
): Promise<LakeTable | undefined> {
  const manifests = await lake.readDocuments(paths.manifestsDirectory, manifestCodec);
  let current = await lake.readDocument(paths.currentVersionFile, currentVersionCodec);
  const candidate = manifests.values().find(({ isComplete }) => isComplete);
  const isUnanimous = manifests
    .values()
    .every(({ version, isComplete }) => isComplete && version === candidate?.version);
  if (candidate && (!current || (isUnanimous && current.version !== candidate.version))) {
    current = { version: candidate.version, columns: candidate.columns, activatedAt: Date.now() };
    await lake.writeDocument(paths.currentVersionFile, currentVersionCodec, current);
  }
  if (!current) return undefined;
  const { version, columns, activatedAt } = current;
  await lake.updateLink(paths.currentVersionLink, join(VERSIONS_DIRECTORY, paths.table, version));

  const progressBySource = await lake.readDocuments(paths.getProgressDirectory(version), progressCodec);
  const storedVersions = (await lake.listEntries(paths.directory)).filter((name) =>
    VERSION_NAME_PATTERN.test(name),
  );
  const messages: string[] = [];
  for (const oldVersion of isUnanimous ? storedVersions.filter((name) => name !== version) : []) {
    const oldProgress = await lake.readDocuments(paths.getProgressDirectory(oldVersion), progressCodec);
    if (!containsAllEvents(progressBySource, oldProgress))
      messages.push(
        `${paths.table} lacks rows whose events were deleted before its view changed. They are in ${paths.getDataDirectory(oldVersion)} in the lake.`,
      );
    else if (Date.now() - activatedAt > gracePeriodMs && !(await isVersionInUse(lake, paths, oldVersion)))
      await lake.removeEntry(paths.getDataDirectory(oldVersion));
  }
  const versionConflict = describeVersionConflict(paths, manifests, version);
  if (versionConflict) messages.push(versionConflict);

  const sources = [...progressBySource.values()];
  const zoneSources = sources.map(({ zones }) => zones);
  const entries = await lake.listEntries(paths.getDataDirectory(version));
  return {
    paths,
    version,
    columns,
    zonedFieldIds: listZonedFieldIds(columns, zoneSources),
    partitions: entries.filter((name) => name.startsWith(`${getPartitionColumnName(columns)}=`)),
    storedVersions,
    warnings: createWarnings(paths.table, sources, messages),
    versionConflict,
  };
}

function containsAllEvents(
  current: Map<string, PublishProgress>,
  old: Map<string, PublishProgress>,
): boolean {
  return old.entries().every(([sourceId, { firstSequence, lastSequence }]) => {
    const progress = current.get(sourceId);
    return (
      progress !== undefined &&
      progress.contiguousFromSequence <= firstSequence &&
      progress.lastSequence >= lastSequence
    );
  });
}

async function isVersionInUse(lake: SharedDirectory, paths: TablePaths, version: string): Promise<boolean> {
  const manifests = await lake.readDocuments(paths.manifestsDirectory, manifestCodec);
  return manifests.values().some((manifest) => manifest.version === version);
}

function describeVersionConflict(
  paths: TablePaths,
  manifests: Map<string, PublisherManifest>,
  currentVersion: string,
): string | undefined {
  const listMachines = (isCurrent: boolean): string =>
    [...manifests]
      .filter(([, { version }]) => (version === currentVersion) === isCurrent)
      .map(([machineId, { hostName }]) => `${hostName} (${machineId})`)
      .join(', ');
  const divergentMachines = listMachines(false);
  if (divergentMachines === '') return undefined;
  const currentMachines = listMachines(true);
  const cause =
    currentMachines === ''
      ? 'not every machine has published the changed view yet'
      : `its view differs from that on ${currentMachines}`;
  return `${paths.table} lacks the newest rows of ${divergentMachines}: ${cause}. Give every machine the same view, or delete a retired machine's file in ${paths.manifestsDirectory} in the lake.`;
}

function createWarnings(table: string, sources: PublishProgress[], messages: string[]): Warning[] {
  const unparsed = sumBy(sources, (source) => source.unparsedCount);
  const partial = sumBy(sources, (source) => source.partialCount);
  const warnings = messages.map((message) => ({ table, count: 0, unparsed: 0, partial: 0, message }));
  if (unparsed + partial === 0) return warnings;
  const message = `Of the events published to ${table}, ${unparsed} gave no row and ${partial} lost a value. For the reasons, query events.${table} on each machine.`;
  return [...warnings, { table, count: unparsed + partial, unparsed, partial, message }];
}
