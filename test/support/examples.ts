import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './node-red';

/** The nodes of a shipped example, addressing the Node-RED at `url` instead of the default port. */
export function readExample(path, url) {
  return JSON.parse(
    readFileSync(join(ROOT, 'examples', path), 'utf8').replaceAll('http://127.0.0.1:1880', url),
  );
}
