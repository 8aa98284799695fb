// Runs the examples in the five original systems' descriptions, which are in `specs` beside the cases directory.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startNodeRed } from '../support/node-red';

const NODE_TYPES = ['stream-view-format', 'kps-store', 'ngsi-listen', 'http-source', 'http-tuple-view'];

export default async function (cases, check) {
  const red = await startNodeRed();
  try {
    for (const type of NODE_TYPES) {
      const text = readFileSync(join(cases, '../specs', `${type}.txt`), 'utf8');
      await require(`./specifications/${type}`).default(red, text, (name, assertions) =>
        check(`${type}: ${name}`, assertions),
      );
    }
  } finally {
    await red.stop();
  }
}
