// Needs util-linux's unshare.
import { execFile } from 'node:child_process';
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { lockDirectory } from '../../nodes/lib/fs/directory-lock';
import { ROOT } from '../support/node-red';

const SCRIPT = `require('./dist/nodes/lib/fs/directory-lock').lockDirectory(process.argv[1])
  .then(() => console.log('locked'), (error) => console.log(error.message))`;

/** Runs a process with network and PID namespaces of its own, as in a container. */
async function lockFromContainer(directory) {
  const args = ['-rnpf', process.execPath, '-e', SCRIPT, directory];
  return (await promisify(execFile)('unshare', args, { cwd: ROOT })).stdout;
}

test('a lock ends with its process, and excludes a process in another container', async () => {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'datagate-'));
  expect(await lockFromContainer(directory.path)).toBe('locked\n');
  await lockDirectory(directory.path);
  await lockDirectory(`${directory.path}/.`);
  expect(await lockFromContainer(directory.path)).toContain('another Node-RED is using this directory');
});
