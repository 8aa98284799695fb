// The entry point of a child process. LMDB maps its file into memory, so a damaged file crashes the process that
// reads it. The argument is a JSON array of tasks. It prints a line for each: the error message, or nothing.
import { statSync, writeSync } from 'node:fs';
import { getErrorMessage } from '../../lib/errors';
import { loadLmdb, openFile } from './lmdb-file';

export interface FileTask {
  action: 'create' | 'check';
  path: string;
}

interface Statistics {
  pageSize: number;
  lastPageNumber: number;
  entryCount: number;
}

/** Returns what is damaged, if anything is. */
async function findDamage(path: string): Promise<string | undefined> {
  const { size } = statSync(path);
  if (size === 0) return 'empty';
  const file = openFile(path);
  try {
    const { pageSize, lastPageNumber, entryCount } = file.getStats() as Statistics;
    // Free pages at the end may never have been written, so a short file is damaged only if a used page is missing.
    if (size < (lastPageNumber + 1) * pageSize) {
      if (size % pageSize !== 0) return 'truncated';
      file.getRange({ start: '\0' }).forEach(() => undefined);
      file.transactionSync(() => {
        file.putSync('trial', '');
        return loadLmdb().ABORT;
      });
    }
    return file.getKeysCount({ start: '\0' }) === entryCount ? undefined : 'entries are missing';
  } finally {
    await file.close();
  }
}

async function runTask({ action, path }: FileTask): Promise<string> {
  let damage: string | undefined;
  try {
    if (action === 'create') await openFile(path).close();
    else damage = await findDamage(path);
  } catch (error) {
    damage = getErrorMessage(error).replaceAll('\n', ' ');
    if (!/MDB_(?:INVALID|CORRUPTED|PAGE_NOTFOUND)/.test(damage)) return damage;
  }
  return damage === undefined ? '' : `it is damaged (${damage}). It was not modified.`;
}

async function runTasks(tasks: FileTask[]): Promise<void> {
  for (const task of tasks) writeSync(process.stdout.fd, `${await runTask(task)}\n`);
}

void runTasks(JSON.parse(process.argv[2] ?? '[]'));
