// Runs the city gateway example in Node-RED. Options: --port N, --user-dir DIRECTORY.
import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const EXAMPLE = 'examples/demo/01 - Run a city gateway.json';

const { values } = parseArgs({
  options: { port: { type: 'string', default: '1880' }, 'user-dir': { type: 'string', default: '.demo' } },
});
const userDir = resolve(values['user-dir']);
const url = `http://127.0.0.1:${values.port}`;
const flow = readFileSync(EXAMPLE, 'utf8').replaceAll('http://127.0.0.1:1880', url);

/** Preserves an existing flow and its data, so that edits persist across restarts. */
function prepareUserDirectory(): void {
  const link = join(userDir, 'node_modules/@datagate/node-red-datagate');
  mkdirSync(dirname(link), { recursive: true });
  rmSync(link, { force: true });
  symlinkSync(resolve('.'), link, 'junction');
  const settings = {
    uiHost: '127.0.0.1',
    uiPort: Number(values.port),
    flowFile: `flows-${values.port}.json`,
    telemetry: { enabled: false, updateNotification: false },
    editorTheme: { tours: false },
  };
  writeFileSync(join(userDir, 'settings.js'), `module.exports = ${JSON.stringify(settings, null, 2)};\n`);
  if (!existsSync(join(userDir, settings.flowFile))) writeFileSync(join(userDir, settings.flowFile), flow);
}

/** The commands come from the flow's own comment, so the two always agree. */
function printUsage(): void {
  const comments = (JSON.parse(flow) as { info?: string }[]).map(({ info }) => info).join('\n');
  console.log(`
Datagate is running. Its flow and data are in ${userDir}; Ctrl+C stops it.

  Editor     ${url}/
  Live view  ${url}/streamsx.inet.resources/

Try:

${comments
  .match(/curl .*/g)
  ?.map((command) => `  ${command}`)
  .join('\n')}
`);
}

prepareUserDirectory();
const launcher = fileURLToPath(import.meta.resolve('node-red/red.js'));
const nodeRed = spawn(process.execPath, [launcher, '--userDir', userDir], {
  stdio: ['ignore', 'pipe', 'inherit'],
});
nodeRed.stdout.setEncoding('utf8').on('data', (text: string) => {
  process.stdout.write(text);
  // By then the sensors have sent their first readings.
  if (text.includes(`${url}/`)) setTimeout(printUsage, 2000).unref();
});
nodeRed.on('exit', (code) => (process.exitCode = code ?? 1));
for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => nodeRed.kill(signal));
