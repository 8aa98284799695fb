import { createHash } from 'node:crypto';
import { rename } from 'node:fs/promises';
import { Semaphore } from '../../lib/async/semaphore';
import { TimeSlicer } from '../../lib/async/time-slicer';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { hasErrorCode } from '../../lib/fs/errno';
import type { Port } from '../port';
import { DefinitionChangedError, loadWindow, saveWindow } from './window-state';

const SAVE_INTERVAL_MS = 60_000;

export interface PersistenceReporter {
  /** The window could not be restored. */
  onWarning(message: string): void;
  /** Called after each save, with undefined if it succeeded. */
  onSaved(errorMessage: string | undefined): void;
}

/** By path. The mutex outlives its persister, because a slow save can outlast Node-RED's close timeout. */
const files = new Map<string, { mutex: Semaphore; isInUse: boolean }>();

/** The file name for a port's URL path. The hash separates paths that differ only in case or punctuation. */
export function getWindowFileName(urlPath: string): string {
  const label = urlPath.replace('/ports/input', '').replace(/\W+/g, '-').slice(1, 60);
  return `${label}.${createHash('sha256').update(urlPath).digest('hex').slice(0, 12)}.jsonl.gz`;
}

/** Restores one port's window from a file, and saves it on close and once a minute while it changes. */
export class WindowPersister {
  readonly #file: { mutex: Semaphore; isInUse: boolean };
  #savedRevision = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly port: Port,
    private readonly path: string,
    private readonly reporter: PersistenceReporter,
  ) {
    this.#file = files.getOrInsertComputed(path, () => ({ mutex: new Semaphore(1), isInUse: false }));
    if (this.#file.isInUse) {
      throw new GatewayError(
        'invalid_option',
        'Option "persist": another node with the same name and context is persisted; rename one.',
      );
    }
    this.#file.isInUse = true;
  }

  /** Never rejects. Nothing may insert into the window until it resolves. */
  async restore(): Promise<void> {
    const { port } = this;
    port.window.stopTimers();
    await this.#file.mutex.run(() =>
      loadWindow(this.path, port).catch((error) => this.#handleLoadError(error)),
    );
    this.#savedRevision = port.window.revision;
    this.#timer = setInterval(() => {
      if (this.#file.mutex.pendingCount === 0) void this.#save();
    }, SAVE_INTERVAL_MS).unref();
  }

  /** Applies the time that passed since the save. It can emit messages. */
  async resume(): Promise<void> {
    const timeSlicer = new TimeSlicer();
    for (const partition of this.port.window.partitions) {
      await this.port.resumePartition(partition, timeSlicer);
      if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
    }
  }

  /** Call it once the window has stopped changing. */
  close(): Promise<void> {
    clearInterval(this.#timer);
    this.#file.isInUse = false;
    return this.#save();
  }

  async #handleLoadError(error: unknown): Promise<void> {
    const { port, path, reporter } = this;
    port.reset();
    if (hasErrorCode(error, 'ENOENT')) return;
    const prefix = `The window of port "${port.config.name}" starts empty`;
    if (error instanceof DefinitionChangedError) {
      return reporter.onWarning(`${prefix}: its window, partition key or schema changed since it was saved.`);
    }
    // The next save would overwrite it.
    const keptPath = await rename(path, `${path}.unreadable`).then(
      () => `${path}.unreadable`,
      () => path,
    );
    reporter.onWarning(`${prefix}: cannot load ${keptPath}: ${getErrorMessage(error)}`);
  }

  #save(): Promise<void> {
    const { port, path, reporter } = this;
    return this.#file.mutex.run(async () => {
      const { revision } = port.window;
      if (revision === this.#savedRevision) return;
      try {
        await saveWindow(path, port);
        this.#savedRevision = revision;
        reporter.onSaved(undefined);
      } catch (error) {
        reporter.onSaved(
          `Cannot save the window of port "${port.config.name}" to ${path}: ${getErrorMessage(error)}`,
        );
      }
    });
  }
}
