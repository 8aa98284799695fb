// Needs curl.
import { execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectDemoToRun } from '../support/demo';
import { ROOT, createTempDirectory } from '../support/node-red';
import { findFreePort } from '../support/ports';

test('the demo runs, and the commands that it prints answer with live data', async () => {
  const [port, userDir] = [await findFreePort(), createTempDirectory()];
  const args = ['scripts/demo.mts', '--port', String(port), '--user-dir', userDir];
  const demo = spawn(process.execPath, args, { cwd: ROOT });
  let output = '';
  demo.stdout.on('data', (text) => (output += text));
  try {
    await expect.poll(() => output, { timeout: 60_000 }).toContain('Try:');
    await expectDemoToRun(`http://127.0.0.1:${port}`);
    const responses = output
      .match(/curl .*/g)
      ?.map((command) => execSync(`${command} -sS --noproxy 127.0.0.1`).toString());
    expect(responses).toEqual(
      ['"no2":', '"temperature":', '"bikes":', '"peak":'].map((key) => expect.stringContaining(key)),
    );
    expect(output).not.toContain('[error]');
  } finally {
    demo.kill();
    await once(demo, 'exit');
    rmSync(userDir, { recursive: true });
  }
});
