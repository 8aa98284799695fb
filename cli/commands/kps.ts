import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import { isAlias } from '../../nodes/kps-store/definition';
import type { BackupLayout } from '../../nodes/kps-store/rest/backup';
import { getErrorMessage } from '../../nodes/lib/errors';
import { MEGABYTE } from '../../nodes/lib/limits';
import { RestClient } from '../client';
import { EXIT_CODES, CliError } from '../cli-error';
import { printResult } from '../output';
import { ProgressBar } from '../progress-bar';
import { readBackup, readBackupHeader, writeBackup } from './kps-backup-file';

const JSON_LINES = 'application/x-ndjson';
const BACKUP_PATH = '/backup/objects';
const HIDDEN_PATH = '/hidden/values';
const EXTENSION = '.jsonl';
const BATCH_ROWS = 2000;
const BATCH_BYTES = MEGABYTE;

interface Schema {
  aliases: { alias: string; identity: string }[];
}

export function addKpsCommands(program: Command): void {
  const kps = program.command('kps').description('back up, restore, clear or purge keyed stores');

  kps
    .command('backup [alias] [file]')
    .description(`write a store's objects to a file (by default ALIAS${EXTENSION})`)
    .option('--all <directory>', 'every store, a file each')
    .action(async (alias: string | undefined, file: string | undefined, { all }, command: Command) => {
      const client = new RestClient(command);
      assertAliasOrAll(alias, all);
      if (alias !== undefined) return backUpStore(client, alias, file ?? alias + EXTENSION);
      const schema = await client.requestJson<Schema>('GET', '/api/kps');
      await mkdir(all, { recursive: true });
      const firstAliases = new Map(schema.aliases.toReversed().map((entry) => [entry.identity, entry.alias]));
      for (const entry of firstAliases.values())
        await backUpStore(client, entry, join(all, entry + EXTENSION));
    });

  kps
    .command('restore [alias] [file]')
    .description('fill an empty store, on any kind of storage, from a backup')
    .option('--all <directory>', 'every backup in the directory, by its file name')
    .option('--merge', 'merge into the objects that are in the store')
    .action(async (alias: string | undefined, file: string | undefined, { all, merge }, command: Command) => {
      const client = new RestClient(command);
      assertAliasOrAll(alias, all);
      if (alias !== undefined) return restoreStore(client, alias, file ?? alias + EXTENSION, merge);
      const names = (await readdir(all)).filter((name) => name.endsWith(EXTENSION));
      if (names.length === 0) throw new CliError(`${all} has no ${EXTENSION} file.`);
      for (const name of names)
        await restoreStore(client, name.slice(0, -EXTENSION.length), join(all, name), merge);
    });

  kps
    .command('clear <alias>')
    .description('delete every object of a store')
    .option('--yes', 'do not ask first on a terminal')
    .action(async (alias: string, { yes }, command: Command) => {
      const client = new RestClient(command);
      if (!yes && process.stdin.isTTY) {
        // A store that rejects its Type has no count, but can be cleared.
        const count = await getRowCount(client, alias).then(
          (rowCount) => `${rowCount} `,
          () => '',
        );
        await confirm(`Delete all ${count}objects of ${alias}?`);
      }
      const { deleted } = await client.requestJson<{ deleted: number }>(
        'DELETE',
        `${getStorePath(alias)}?all=true`,
      );
      printResult(
        client.options,
        { alias, rows: deleted },
        () => `Deleted ${deleted} objects from ${alias}.`,
      );
    });

  kps
    .command('hidden <alias>')
    .description('print the values of removed properties, an object a line')
    .action(async (alias: string, _options, command: Command) => {
      for await (const { lines } of readPages(new RestClient(command), getStorePath(alias) + HIDDEN_PATH))
        process.stdout.write(lines);
    });

  kps
    .command('purge <alias> [properties...]')
    .description('delete the values of removed properties (by default, of all)')
    .option('--yes', 'do not ask first on a terminal')
    .action(async (alias: string, names: string[], { yes }, command: Command) => {
      const client = new RestClient(command);
      const query =
        names.length > 0 ? names.map((name) => `property=${encodeURIComponent(name)}`).join('&') : 'all=true';
      const path = `${getStorePath(alias)}${HIDDEN_PATH}?${query}`;
      if (!yes && process.stdin.isTTY)
        await confirm(
          `Delete the hidden values of ${names.join(', ') || 'every removed property'} in ${alias}?`,
        );
      const { purged } = await client.requestJson<{ purged: string[] }>('DELETE', path);
      printResult(
        client.options,
        { alias, purged },
        () => `Purged from ${alias}: ${purged.join(', ') || 'nothing'}.`,
      );
    });
}

function assertAliasOrAll(alias: string | undefined, all: string | undefined): void {
  if ((alias === undefined) === (all === undefined))
    throw new CliError('Give either an alias or --all DIRECTORY.', EXIT_CODES.usage);
}

function getStorePath(alias: string): string {
  if (!isAlias(alias))
    throw new CliError(`Invalid alias "${alias}": an alias has only letters and _.`, EXIT_CODES.usage);
  return `/api/kps/${alias}`;
}

async function getRowCount(client: RestClient, alias: string): Promise<number> {
  const response = await client.request('GET', `${getStorePath(alias)}?limit=1`);
  return Number(response.resume().headers['content-range']?.split('/')[1]);
}

async function confirm(question: string): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${question} [y/N] `).finally(() => terminal.close());
  if (!/^y(?:es)?$/i.test(answer.trim())) throw new CliError('Nothing was deleted.');
}

async function* readPages(
  client: RestClient,
  path: string,
  progress?: ProgressBar,
): AsyncGenerator<{ lines: string; rowCount: number }> {
  for (let cursor: string | undefined = ''; cursor !== undefined;) {
    const response = await client.request('GET', `${path}?limit=${BATCH_ROWS * 2}&cursor=${cursor}`, {
      headers: { Accept: JSON_LINES },
    });
    const lines = (await buffer(response)).toString();
    const rowCount = lines.split('\n').length - 1;
    progress?.advance(rowCount);
    yield { lines, rowCount };
    cursor = response.headers['x-next-cursor'] as string | undefined;
  }
}

async function backUpStore(client: RestClient, alias: string, file: string): Promise<void> {
  const progress = new ProgressBar(`Backing up ${alias}`, 'rows', await getRowCount(client, alias));
  const layout = await client.requestJson<BackupLayout>('GET', `${getStorePath(alias)}/backup/layout`);
  // The plain list needs only read access, but it omits hidden values and decrypts encrypted ones.
  const listPath = getStorePath(alias) + (layout.hidden || layout.encrypted ? BACKUP_PATH : '');
  const rows = await writeBackup(file, layout, readPages(client, listPath, progress)).finally(() =>
    progress.finish(),
  );
  printResult(client.options, { alias, file, rows }, () => `Wrote ${rows} objects of ${alias} to ${file}.`);
}

async function restoreStore(client: RestClient, alias: string, file: string, merge = false): Promise<void> {
  const path = getStorePath(alias) + BACKUP_PATH;
  // Validate the whole file first, so that a damaged one changes nothing.
  let total = 0;
  for await (const objects of readBackup(file)) total += objects.length;
  const existingCount = await getRowCount(client, alias);
  if (existingCount > 0 && !merge) {
    throw new CliError(
      `${alias} has ${existingCount} objects; run "datagate kps clear ${alias}" first, or add --merge.`,
    );
  }

  const header = await readBackupHeader(file);
  const progress = new ProgressBar(`Restoring ${alias}`, 'rows', total);
  let rows = 0;
  try {
    for await (const batch of toBatches(readBackup(file))) {
      const options = { headers: { 'Content-Type': JSON_LINES }, body: [header, ...batch].join('\n') };
      await buffer(await client.request(merge ? 'PUT' : 'POST', path, options));
      rows += batch.length;
      progress.advance(batch.length);
    }
  } catch (error) {
    const message = `${getErrorMessage(error)} ${rows} of ${total} objects were restored; fix the cause, then run again with --merge.`;
    throw new CliError(message, error instanceof CliError ? error.exitCode : EXIT_CODES.failed);
  } finally {
    progress.finish();
  }
  printResult(
    client.options,
    { alias, file, rows },
    () => `Restored ${rows} objects to ${alias} from ${file}.`,
  );
}

async function* toBatches(source: AsyncIterable<string[]>): AsyncGenerator<string[]> {
  let batch: string[] = [];
  let bytes = 0;
  for await (const objects of source) {
    for (const object of objects) {
      if (batch.length === BATCH_ROWS || (bytes > 0 && bytes + object.length > BATCH_BYTES)) {
        yield batch;
        batch = [];
        bytes = 0;
      }
      batch.push(object);
      bytes += object.length;
    }
  }
  if (batch.length > 0) yield batch;
}
