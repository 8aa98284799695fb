import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { getErrorMessage } from '../../lib/errors';
import { MEGABYTE } from '../../lib/limits';
import { Condition } from '../../lib/async/condition';
import { waitWithTimeout } from '../../lib/async/timeout';
import type { Catalog } from '../engine/catalog';
import type { View } from '../engine/view';
import { toSqlName } from '../names';
import { namespaceCodec } from './documents';
import { NAMESPACE_FILE, TablePaths, VERSIONS_DIRECTORY } from './paths';
import { Publication } from './publication';
import { PublisherIdentity } from './publisher-identity';
import type { LakeSettings } from './settings';
import { SharedDirectory } from './shared-directory';
import { TrinoClient } from './trino/client';
import { TrinoRegistry } from './trino/registry';
import { TrinoRunner } from './trino/runner';
import { type LakeTable, reconcileVersions } from './versions';

/** Gives the flow time to declare its views before the first publish cycle. */
const FIRST_CYCLE_DELAY_MS = 1000;
const RETRY_DELAY_MS = 10_000;
/** A replaced version is retained for this many intervals, because queries may still be reading it. */
const GRACE_PERIOD_INTERVALS = 10;
/** The fraction of the engine's memory for one batch. Writing Parquet takes several times the events' size. */
const BATCH_MEMORY_FRACTION = 1 / 32;

/** The state that is discarded when the settings change. */
interface LakeState {
  settings: LakeSettings;
  lastPublishedSequences: WeakMap<View, number>;
  errorMessages: string[];
  directory?: SharedDirectory;
  registry?: TrinoRegistry;
  runner?: TrinoRunner;
}

/** Publishes a catalog's views to the lake at an interval, and registers them in Trino. */
export class Lake {
  readonly #reconfigured = new Condition();
  #state: LakeState | undefined;
  #identity: PublisherIdentity | undefined;

  constructor(private readonly catalog: Catalog) {
    void this.#runPublishLoop();
  }

  get runner(): TrinoRunner | undefined {
    return this.#state?.runner;
  }

  get errorMessage(): string | undefined {
    const { directory, errorMessages, registry } = this.#state ?? {};
    return directory?.isStalled
      ? describeUnreachableLake(directory.root, 'a file system call has not returned.')
      : (errorMessages?.[0] ?? registry?.errorMessage);
  }

  configure(settings: LakeSettings | undefined): void {
    if (isDeepStrictEqual(settings, this.#state?.settings)) return;
    this.#state = settings && { settings, lastPublishedSequences: new WeakMap(), errorMessages: [] };
    if (this.#state && settings?.trino) {
      const client = new TrinoClient(settings.trino, toSqlName(settings.namespace));
      const registry = new TrinoRegistry(client, settings.trino.lakeDir ?? settings.directory);
      this.#state.registry = registry;
      this.#state.runner = new TrinoRunner(client, registry, () => this.catalog.settings.queryTimeoutSeconds);
    }
    this.#reconfigured.notifyAll();
  }

  /** The last published event, by the revision of each view. Later events must not expire. */
  getPublishedSequences(): Map<number, number> {
    return new Map(
      this.catalog.views.map((view) => [
        view.definition.revision,
        this.#state?.lastPublishedSequences.get(view) ?? 0,
      ]),
    );
  }

  async #runPublishLoop(): Promise<void> {
    let state: LakeState | undefined;
    let delayMs = FIRST_CYCLE_DELAY_MS;
    for (;;) {
      if (state === this.#state) await waitWithTimeout(this.#reconfigured.wait(), delayMs);
      if (state !== this.#state) await sleep(FIRST_CYCLE_DELAY_MS);
      state = this.#state;
      const root = state?.settings.directory;
      if (state && root !== undefined)
        state.errorMessages = await this.#runPublishCycle(state, root).catch((error: unknown) => [
          describeUnreachableLake(root, getErrorMessage(error)),
        ]);
      const intervalMs = (state?.settings.intervalSeconds ?? 3600) * 1000;
      delayMs = this.errorMessage === undefined ? intervalMs : Math.min(intervalMs, RETRY_DELAY_MS);
    }
  }

  /** Returns the error messages. An error in one table does not stop the others. */
  async #runPublishCycle(state: LakeState, root: string): Promise<string[]> {
    const identity = (this.#identity ??= await PublisherIdentity.load(this.catalog.storeId));
    const lake = (state.directory ??= new SharedDirectory(root, identity.machineId));
    const { namespace, intervalSeconds } = state.settings;
    const namespaceDirectory = toSqlName(namespace);
    await identity.joinLake(lake);
    await claimNamespaceDirectory(lake, namespace);

    const errorMessages: string[] = [];
    const maxEventBytes = this.catalog.settings.memoryMegabytes * MEGABYTE * BATCH_MEMORY_FRACTION;
    for (const [table, { stream, view }] of this.catalog.tables) {
      const isStale = (): boolean => this.#state !== state || !stream.views.includes(view);
      try {
        if (view.problem) throw view.problem;
        if (isStale()) continue;
        const paths = new TablePaths(namespaceDirectory, table);
        const source = { catalog: this.catalog, stream, view };
        const publication = new Publication(lake, paths, identity, source, maxEventBytes);
        for await (const lastSequence of publication.publishBatches()) {
          state.lastPublishedSequences.set(view, lastSequence);
          if (isStale()) break;
        }
      } catch (error) {
        if (!isStale())
          errorMessages.push(`${table} is not being published to the lake: ${getErrorMessage(error)}`);
      }
    }

    const tables: LakeTable[] = [];
    for (const name of await lake.listEntries(join(namespaceDirectory, VERSIONS_DIRECTORY))) {
      const paths = new TablePaths(namespaceDirectory, name);
      try {
        if (!this.catalog.tables.has(name)) await lake.removeEntry(paths.getManifestFile(identity.machineId));
        const table = await reconcileVersions(lake, paths, intervalSeconds * 1000 * GRACE_PERIOD_INTERVALS);
        if (table) tables.push(table);
        if (table?.versionConflict) errorMessages.push(table.versionConflict);
      } catch (error) {
        errorMessages.push(
          `The versions of ${name} in the lake cannot be updated: ${getErrorMessage(error)}`,
        );
      }
    }
    if (this.#state === state) state.registry?.synchronizeTables(tables);
    return errorMessages;
  }
}

/** Namespaces such as `city-a` and `City_A` map to one directory, and must not mix their rows in it. */
async function claimNamespaceDirectory(lake: SharedDirectory, namespace: string): Promise<void> {
  const directory = toSqlName(namespace);
  await lake.createDirectory(directory);
  const path = join(directory, NAMESPACE_FILE);
  const owner = await lake.readDocument(path, namespaceCodec);
  if (owner === undefined) await lake.writeDocument(path, namespaceCodec, namespace);
  else if (owner !== namespace)
    throw new Error(
      `${path} assigns the directory to namespace "${owner}". Give namespace "${namespace}" a name that differs by more than case, - and _.`,
    );
  await lake.createDirectory(join(directory, VERSIONS_DIRECTORY));
}

function describeUnreachableLake(root: string, cause: string): string {
  return `The lake is unreachable; events are retained locally until it is available. ${root}: ${cause}`;
}
