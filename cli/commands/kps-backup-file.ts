import {
  BACKUP_KIND,
  LATEST_BACKUP_FORMAT,
  type StoredBackupHeaderV2,
  validateBackupHeader,
} from '../../nodes/kps-store/backup-header';
import { writeFileAtomically } from '../../nodes/lib/fs/atomic-write';
import { readJsonLines } from '../../nodes/lib/fs/json-lines';
import { CliError } from '../cli-error';

// A backup is JSON Lines: a header, one object a line, and a trailer with the object count.

function formatTrailer(rowCount: number): string {
  return JSON.stringify(['end', rowCount]);
}

/** Writes the file atomically and returns the object count. Each page must consist of complete lines. */
export async function writeBackup(
  path: string,
  layout: Omit<StoredBackupHeaderV2, 'kind' | 'format'>,
  pages: AsyncIterable<{ lines: string; rowCount: number }>,
): Promise<number> {
  let total = 0;
  async function* generateContent(): AsyncGenerator<string> {
    const time = new Date().toISOString();
    const header: StoredBackupHeaderV2 = {
      kind: BACKUP_KIND,
      format: layout.hidden || layout.encrypted ? 2 : 1,
      time,
      ...layout,
    };
    yield `${JSON.stringify(header)}\n`;
    for await (const { lines, rowCount } of pages) {
      total += rowCount;
      yield lines;
    }
    yield `${formatTrailer(total)}\n`;
  }
  await writeFileAtomically(path, generateContent());
  return total;
}

/** Yields the objects as JSON text, in batches. Throws, possibly after yielding, if the backup is incomplete. */
export async function* readBackup(path: string): AsyncGenerator<string[]> {
  let rowCount = 0;
  let hasHeader = false;
  let hasTrailer = false;
  for await (const lines of readJsonLines(path)) {
    if (!hasHeader) checkHeader(path, lines.shift() ?? '');
    hasHeader = true;
    const objects = lines.filter((line) => line.startsWith('{'));
    rowCount += objects.length;
    hasTrailer = lines.at(-1) === formatTrailer(rowCount);
    if (objects.length + Number(hasTrailer) < lines.length) throw createTruncatedError(path);
    yield objects;
  }
  if (!hasTrailer) throw createTruncatedError(path);
}

/** Returns the first line, which `readBackup` validates. */
export async function readBackupHeader(path: string): Promise<string> {
  for await (const [header = ''] of readJsonLines(path)) return header;
  throw createTruncatedError(path);
}

function createTruncatedError(path: string): CliError {
  return new CliError(`${path} is truncated or damaged.`);
}

function checkHeader(path: string, line: string): void {
  const createError = (reason: string): CliError =>
    new CliError(`${path} is not a backup of a store: in its first line, ${reason}.`);
  let document: unknown;
  try {
    document = JSON.parse(line);
  } catch {
    throw createError('the text is not JSON');
  }
  if (validateBackupHeader(document, createError).format > LATEST_BACKUP_FORMAT)
    throw new CliError(`${path} is from a newer version of Datagate; upgrade this one.`);
}
