import { exec } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { CLI } from './cli';
import { ROOT, createTempDirectory } from './node-red';

const DEFAULT_URL = 'http://127.0.0.1:1880';

/**
 * Runs, in order, each `sh` block of a page that calls curl on the default address or `npx datagate`,
 * against `red`. Rejects if a command fails or gets an error status; resolves to each block's output.
 * A block marked `sh skip` is only for reading, such as a stream of events that never ends.
 */
export async function runDocCommands(page, red) {
  const blocks = [...readFileSync(join(ROOT, page), 'utf8').matchAll(/^```sh\n(.*?)^```/gms)].map(
    ([, code]) => code,
  );
  const runnable = blocks.filter(
    (code) => (code.includes('curl ') && code.includes(DEFAULT_URL)) || code.includes('npx datagate '),
  );
  if (runnable.length === 0) throw new Error(`${page} has no command to run.`);
  const cwd = createTempDirectory();
  const outputs: string[] = [];
  try {
    for (const code of runnable) {
      const script = code
        .replaceAll(DEFAULT_URL, red.url)
        .replaceAll('curl ', 'curl -sS --fail-with-body --noproxy 127.0.0.1 --max-time 60 ')
        .replaceAll('npx datagate ', `"${process.execPath}" "${CLI}" `);
      const env = { ...process.env, DATAGATE_URL: red.url };
      const { stdout } = await promisify(exec)(`set -e\n${script}`, { cwd, env }).catch((error) => {
        throw new Error(`${page}:\n${code}${error.stderr}${error.stdout}`);
      });
      outputs.push(stdout);
    }
  } finally {
    rmSync(cwd, { recursive: true });
  }
  return outputs;
}
