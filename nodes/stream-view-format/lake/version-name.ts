import { createHash, type Hash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type StoredFieldV1, toStoredFields } from '../../lib/schema/stored';
import type { ResolvedFormat } from '../formats/resolve';

export const VERSION_NAME_PATTERN = /^v[0-9a-f]{12}$/;

/** The JSON value that is hashed. Any change to it makes every machine republish every table. */
type StoredVersionInputV1 = [
  formatName: string,
  schema: StoredFieldV1[],
  columns: StoredFieldV1[],
  sortedSettings: [name: string, value: string | undefined][],
];

const versionNames = new WeakMap<ResolvedFormat, string>();

/**
 * Returns the name of a view's version in the lake. Unlike `format.fingerprint`, it is the same in every
 * release and on every machine that has the same flow and plugin.
 */
export function getVersionName(format: ResolvedFormat): string {
  return versionNames.getOrInsertComputed(format, () => {
    const input: StoredVersionInputV1 = [
      format.name,
      toStoredFields(format.schema),
      toStoredFields(format.columns),
      Object.keys(format.settings)
        .sort()
        .map((name) => [name, format.settings[name]]),
    ];
    const hash = createHash('sha256').update(JSON.stringify(input));
    if (format.directory !== undefined) hashDirectory(hash, format.directory);
    return `v${hash.digest('hex').slice(0, 12)}`;
  });
}

function hashDirectory(hash: Hash, directory: string): void {
  for (const name of readdirSync(directory).sort()) {
    if (name.startsWith('.') || name === 'node_modules') continue;
    const path = join(directory, name);
    hash.update(`${name}\0`);
    if (statSync(path).isDirectory()) hashDirectory(hash, path);
    else hash.update(readFileSync(path));
  }
}
