import { appendFile, mkdir, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import type { DatabaseSync } from 'node:sqlite';

const LOCK_FILE = '.lock';
const SQLITE_BUSY = 5;

/** By real path. The map also keeps each connection, and so its lock, from being garbage-collected. */
const locks = new Map<string, Promise<DatabaseSync>>();

/** Creates `directory` and locks it against other processes, also in other containers, until this one exits. */
export async function lockDirectory(directory: string): Promise<void> {
  await mkdir(directory, { recursive: true });
  const path = join(await realpath(directory), LOCK_FILE);
  try {
    await locks.getOrInsertComputed(path, lockFile);
  } catch (error) {
    locks.delete(path);
    throw error;
  }
}

/**
 * SQLite is Node.js's only interface to the operating system's file locks, which a crash cannot leave stale.
 * The file stays empty. Nothing else in this process may open it, because closing it releases a POSIX lock.
 */
async function lockFile(path: string): Promise<DatabaseSync> {
  // SQLite's own error for a file that it cannot create does not name the cause.
  await appendFile(path, '');
  const connection = new (process.getBuiltinModule('node:sqlite').DatabaseSync)(path);
  try {
    connection.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
    return connection;
  } catch (error) {
    connection.close();
    if ((error as { errcode?: number }).errcode !== SQLITE_BUSY) throw error;
    throw new Error('another Node-RED is using this directory; stop it, or use another user directory.');
  }
}
