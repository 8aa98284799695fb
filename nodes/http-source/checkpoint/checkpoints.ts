import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { GatewayError } from '../../lib/errors';
import { lazy } from '../../lib/lazy';
import type { Secrets } from '../options';
import type { PageReader } from '../page-reader';
import { digestCredentials, findBoundaryRows } from './credentials';
import { DeferredWrites } from './deferred-writes';
import { CheckpointFiles } from './files';
import { digestJson, SourceIdentity } from './identity';
import { type Barrier, Progress } from './progress';
import type { Checkpoint, DestinationGroup } from './state';
import { parseCheckpoint, serializeCheckpoint } from './stored';

/** Past this count the oldest uncommitted run is dropped, and its rows are read again. */
const MAX_UNCOMMITTED_RUNS = 10_000;

const directoriesInUse = new Set<string>();

/** Differs for different names on any file system, and cannot escape its parent directory. */
function toDirectoryName(name: string): string {
  if (/^[a-z0-9][a-z0-9_-]{0,63}$/.test(name)) return name;
  return `${name.replace(/\W+/g, '_').slice(0, 40)}.${digestJson(name).slice(0, 12)}`;
}

/** A node's durable checkpoints: one, or one for each set of message values that its request uses. */
export class Checkpoints {
  readonly #directory: string;
  readonly #files: CheckpointFiles;
  readonly #identity: SourceIdentity;
  readonly #getCredentialsDigest: () => Promise<string>;
  /** By run id. */
  readonly #uncommitted = new Map<string, { key: string; text: string }>();
  /** By key. */
  readonly #deferred = new Map<string, DeferredWrites>();
  #hasWarned = false;

  constructor(
    rootDirectory: string,
    name: string,
    private readonly reader: PageReader,
    secrets: Secrets,
    private readonly warn: (text: string) => void,
  ) {
    const { paging, incremental } = reader.settings;
    if (
      incremental?.resumePath !== undefined &&
      paging &&
      paging.type !== 'nextUrl' &&
      paging.type !== 'link'
    )
      throw new GatewayError(
        'invalid_option',
        `incremental.resumePath needs paging.type nextUrl or link, not ${paging.type}.`,
      );
    this.#directory = join(rootDirectory, toDirectoryName(name));
    if (directoriesInUse.has(this.#directory))
      throw new GatewayError(
        'conflict',
        `Another http-source uses the checkpoint "${name}"; give each its own incremental.name.`,
      );
    directoriesInUse.add(this.#directory);
    this.#files = new CheckpointFiles(this.#directory);
    this.#identity = new SourceIdentity(reader.settings, secrets, reader.requestBuilder);
    this.#getCredentialsDigest = lazy(() =>
      digestCredentials(reader.settings, secrets, this.#identity.source),
    );
  }

  /** Opens the checkpoint for a run whose rows go to `destinations`. After a credential change it reads the API. */
  async beginRun(
    message: ReadonlyMap<string, unknown>,
    destinations: string[],
    signal: AbortSignal,
  ): Promise<Progress> {
    const { settings } = this.reader;
    const { source, request } = this.#identity;
    const header = {
      source,
      credentials: await this.#getCredentialsDigest(),
      field: settings.incremental?.field,
    };
    const key = this.#identity.getFileKey(message);
    let deferred = this.#deferred.get(key);
    const found = deferred?.latest ? parseCheckpoint(deferred.latest) : await this.#files.read(key);
    const stored = found && (await this.#isUsable(found, header, message, signal)) ? found : undefined;

    const runId = randomUUID();
    const save = (groups: DestinationGroup[], barrier: Barrier | undefined): Promise<void> | void => {
      const text = serializeCheckpoint({ ...header, groups });
      if (text === lastText || deferred?.isDiscarded) return;
      lastText = text;
      if (settings.commit === 'manual') return this.#addUncommitted(runId, key, text);
      if (!barrier && !this.#deferred.has(key)) return this.#files.write(key, text);
      deferred = this.#deferred.getOrInsertComputed(key, () => this.#createDeferredWrites(key));
      deferred.add(text, barrier);
    };
    const progress = new Progress(runId, stored?.groups ?? [], destinations, settings, request, save);
    let lastText = serializeCheckpoint({ ...header, groups: progress.getGroups() });
    // Bound to this source and these credentials at once, because a run that finds no new row saves nothing.
    if (stored && stored.credentials !== header.credentials) await this.#files.write(key, lastText);
    return progress;
  }

  /** Stores the state that the run `runId` reached; without `runId`, that of every run so far. */
  async commit(runId: unknown): Promise<void> {
    const run = typeof runId === 'string' ? this.#uncommitted.get(runId) : undefined;
    if (runId !== undefined && !run) return;
    const latestByKey = new Map<string, string>();
    for (const [id, { key, text }] of this.#uncommitted) {
      if (run && key !== run.key) continue;
      latestByKey.set(key, text);
      // This run covers the earlier ones, which must not move the checkpoint back.
      this.#uncommitted.delete(id);
      if (id === runId) break;
    }
    await Promise.all(Array.from(latestByKey, ([key, text]) => this.#files.write(key, text)));
  }

  reset(): Promise<void> {
    this.#uncommitted.clear();
    for (const deferred of this.#deferred.values()) deferred.isDiscarded = true;
    this.#deferred.clear();
    return this.#files.removeAll();
  }

  /** Call after the source has closed, which resolves every barrier. */
  async close(): Promise<void> {
    await Promise.all(Array.from(this.#deferred.values(), ({ drained }) => drained));
    directoriesInUse.delete(this.#directory);
  }

  /** An unusable checkpoint stays on disk until this source has one to save. */
  async #isUsable(
    { source, credentials, field, groups }: Checkpoint,
    current: Omit<Checkpoint, 'groups'>,
    message: ReadonlyMap<string, unknown>,
    signal: AbortSignal,
  ): Promise<boolean> {
    if (source !== undefined && source !== current.source) {
      this.#warnOnce(
        'The checkpoint was saved for another request or login, so the source is read from its start.',
      );
      return false;
    }
    if (field !== current.field) return false;
    if (credentials === undefined || credentials === current.credentials) return true;
    const state = groups.find((group) => group.state.watermark)?.state;
    if (state && (await findBoundaryRows(this.reader, message, state, signal))) return true;
    this.#warnOnce(
      'The credentials changed and the rows at the checkpoint were not returned, so the source is read from its start.',
    );
    return false;
  }

  #warnOnce(text: string): void {
    if (!this.#hasWarned) this.warn(text);
    this.#hasWarned = true;
  }

  #createDeferredWrites(key: string): DeferredWrites {
    return new DeferredWrites(
      (text) => this.#files.write(key, text),
      (failure) => {
        this.#deferred.delete(key);
        if (failure)
          this.warn(`The checkpoint did not advance, so rows will be read again: ${failure.message}`);
      },
    );
  }

  #addUncommitted(runId: string, key: string, text: string): void {
    this.#uncommitted.set(runId, { key, text });
    const [oldestId = ''] = this.#uncommitted.keys();
    if (this.#uncommitted.size > MAX_UNCOMMITTED_RUNS) this.#uncommitted.delete(oldestId);
  }
}
