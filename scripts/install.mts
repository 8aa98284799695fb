// Runs before any dependency is installed, so it imports only built-in modules.
import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter } from 'node:path';

interface Manifest {
  version: string;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
}

const readJson = <T,>(path: string): T => JSON.parse(readFileSync(path, 'utf8'));
const { packages } = readJson<{ packages: Record<string, Manifest> }>('package-lock.json');
const { dependencies, devDependencies } = packages['']!;

function isLockedVersionInstalled(name: string): boolean {
  const manifestPath = `node_modules/${name}/package.json`;
  const lockedVersion = packages[`node_modules/${name}`]?.version;
  return existsSync(manifestPath) && readJson<Manifest>(manifestPath).version === lockedVersion;
}

if (!Object.keys({ ...dependencies, ...devDependencies }).every(isLockedVersionInstalled)) {
  console.log('Installing dependencies…');
  // Node-RED depends on npm. That copy, in node_modules/.bin, would delete itself during `npm ci`.
  const PATH = process.env.PATH?.split(delimiter)
    .filter((directory) => !directory.endsWith('.bin'))
    .join(delimiter);
  execSync('npm ci --include=dev --ignore-scripts --loglevel=error', {
    stdio: 'inherit',
    env: { ...process.env, PATH },
  });
}
