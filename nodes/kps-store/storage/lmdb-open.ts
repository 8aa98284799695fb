import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Batcher } from '../../lib/async/batcher';
import { GatewayError, getErrorMessage } from '../../lib/errors';
import { createFileAtomically } from '../../lib/fs/atomic-write';
import { lockDirectory } from '../../lib/fs/directory-lock';
import type { FileTask } from './lmdb-check';
import { type LmdbFile, loadLmdb, openFile } from './lmdb-file';

interface PendingTask extends FileTask {
  settle(errorMessage: string): void;
}

/** Bounds the length of the child's command line. */
const MAX_TASK_PATH_BYTES = 16_000;

const pendingTasks = new Batcher<PendingTask>({ maxBytes: MAX_TASK_PATH_BYTES, processBatch: runTasks });

/** Locks the file's directory, creates or checks the file in a child process, and opens it. */
export async function openStoreFile(path: string): Promise<LmdbFile> {
  try {
    loadLmdb();
  } catch (error) {
    const [cause] = getErrorMessage(error).split('\n');
    throw new GatewayError(
      'unavailable',
      `LMDB does not load here (${cause}); reinstall with optional dependencies, or use a database.`,
    );
  }
  try {
    await lockDirectory(dirname(path));
    await (existsSync(path) ? runInChildProcess({ action: 'check', path }) : replaceStoreFile(path));
    return openFile(path);
  } catch (error) {
    throw new GatewayError('unavailable', `Cannot open ${path}: ${getErrorMessage(error)}`, { cause: error });
  }
}

/**
 * Atomically creates or replaces the file at `path`, so that a crash never leaves an empty file, which would count as
 * damaged. `fill` writes the entries of the new file, and must then close the old one.
 */
export function replaceStoreFile(path: string, fill?: (file: LmdbFile) => Promise<void>): Promise<void> {
  return createFileAtomically(path, async (tempPath) => {
    try {
      await runInChildProcess({ action: 'create', path: tempPath });
      if (!fill) return;
      const file = openFile(tempPath);
      await fill(file).finally(() => file.close());
      // The lock file describes the transactions of the old file.
      await rm(`${path}-lock`, { force: true });
    } finally {
      await rm(`${tempPath}-lock`, { force: true });
    }
  });
}

function runInChildProcess(task: FileTask): Promise<void> {
  return new Promise((resolve, reject) => {
    const settle = (errorMessage: string): void =>
      errorMessage ? reject(new Error(errorMessage)) : resolve();
    pendingTasks.add({ ...task, settle }, task.path.length);
  });
}

/** Runs the tasks in one child process. If it crashes, the task without a result fails and the rest run in another. */
async function runTasks(tasks: PendingTask[]): Promise<void> {
  const args = [join(__dirname, 'lmdb-check.js'), JSON.stringify(tasks)];
  const env = { ...process.env, NODE_OPTIONS: '', ELECTRON_RUN_AS_NODE: '1' };
  await new Promise<void>((resolve) => {
    execFile(process.execPath, args, { env }, (error, stdout) => {
      for (const line of stdout.split('\n').slice(0, -1)) tasks.shift()?.settle(line);
      const crashMessage = `it is damaged, or its disk is full (the check ended with ${error?.signal}). It was not modified.`;
      tasks.shift()?.settle(error?.signal ? crashMessage : getErrorMessage(error));
      resolve();
    });
  });
  if (tasks.length > 0) await runTasks(tasks);
}
