import { randomBytes } from 'node:crypto';
import { resolve } from 'node:path';
import { markerCodec, registrationCodec } from './documents';
import { MARKER_FILE } from './paths';
import { SharedDirectory } from './shared-directory';

/** In the catalog's directory, which is the engine's working directory. */
const REGISTRATION_FILE = 'lake.json';

export const REGISTRATION_PATH = resolve(REGISTRATION_FILE);

/** Identifies this catalog among those that publish to a lake. */
export class PublisherIdentity {
  private constructor(
    readonly machineId: string,
    /** Distinguishes this database from a deleted one at the same path, whose events had the same sequence numbers. */
    readonly databaseId: string,
    private readonly catalogDirectory: SharedDirectory,
    private registeredLakeDirectory: string | undefined,
  ) {}

  static async load(databaseId: string): Promise<PublisherIdentity> {
    const catalogDirectory = new SharedDirectory(process.cwd(), 'engine');
    const registration = await catalogDirectory.readDocument(REGISTRATION_FILE, registrationCodec);
    const machineId = registration?.machineId ?? randomBytes(6).toString('hex');
    if (!registration)
      await catalogDirectory.writeDocument(REGISTRATION_FILE, registrationCodec, { machineId });
    return new PublisherIdentity(machineId, databaseId, catalogDirectory, registration?.lakeDirectory);
  }

  /** An unmounted share looks like an empty directory, so the lake is created only on the first call for a path. */
  async joinLake(lake: SharedDirectory): Promise<void> {
    const isRegistered = this.registeredLakeDirectory === lake.root;
    if (!(await lake.readDocument(MARKER_FILE, markerCodec))) {
      if (isRegistered)
        throw new Error(
          `${MARKER_FILE} is missing. Mount the directory or, if it was emptied on purpose, delete ${REGISTRATION_PATH} and restart.`,
        );
      await lake.createRoot();
      await lake.writeDocument(MARKER_FILE, markerCodec, {});
    }
    if (isRegistered) return;
    await this.catalogDirectory.writeDocument(REGISTRATION_FILE, registrationCodec, {
      machineId: this.machineId,
      lakeDirectory: lake.root,
    });
    this.registeredLakeDirectory = lake.root;
  }
}
