import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { ROOT } from './node-red';

export const CLI = join(ROOT, 'dist/cli/main.js');

/** Runs the built `datagate` command, and resolves to `{code, stdout, stderr}`. */
export function runCli(args, { input = '', env = {}, cwd }: any = {}): Promise<any> {
  return new Promise((resolve) => {
    const options = {
      env: { ...process.env, NODE_COMPILE_CACHE: join(ROOT, '.cache/compile'), ...env },
      cwd,
      maxBuffer: Infinity,
    };
    const child = execFile(process.execPath, [CLI, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
    child.stdin?.on('error', () => undefined).end(input);
  });
}
