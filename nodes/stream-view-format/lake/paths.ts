// The layout of a lake. Every path is relative to the lake's root directory.
import { join } from 'node:path';

/** Its presence distinguishes a lake from an empty mount point. */
export const MARKER_FILE = '_datagate.json';
/** In a namespace's directory. Spark and pandas skip names that start with an underscore. */
export const VERSIONS_DIRECTORY = '_versions';
/** In a namespace's directory. */
export const NAMESPACE_FILE = '_namespace.json';

export class TablePaths {
  readonly directory: string;
  readonly currentVersionFile: string;
  readonly manifestsDirectory: string;
  readonly currentVersionLink: string;

  constructor(
    namespaceDirectory: string,
    readonly table: string,
  ) {
    this.directory = join(namespaceDirectory, VERSIONS_DIRECTORY, table);
    this.currentVersionFile = join(this.directory, 'current.json');
    this.manifestsDirectory = join(this.directory, 'machines');
    this.currentVersionLink = join(namespaceDirectory, table);
  }

  getManifestFile(machineId: string): string {
    return join(this.manifestsDirectory, `${machineId}.json`);
  }

  getDataDirectory(version: string): string {
    return join(this.directory, version);
  }

  getProgressDirectory(version: string): string {
    return join(this.directory, version, '_progress');
  }
}
