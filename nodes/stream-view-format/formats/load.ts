import { realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, sep } from 'node:path';
import { getErrorMessage } from '../../lib/errors';
import { BUILT_IN_FORMATS } from './builtin';
import type { PositionalParser } from './builtin/format';
import type { FormatPlugin, Parser } from './plugin';
import { createFormatError } from './settings';
import type { ResolvedFormat } from './resolve';

/** Runs a plugin's code, so call it only on a worker thread with a timeout. */
export function createParser({
  name,
  directory,
  settings,
  schema,
}: ResolvedFormat): Parser | PositionalParser {
  const builtIn = BUILT_IN_FORMATS.get(name);
  if (builtIn) return builtIn.create(settings, schema);
  try {
    const plugin = requireUncached(realpathSync(directory ?? ''));
    if (typeof plugin?.create !== 'function')
      throw new Error('index.js must export create(settings, schema).');
    const parser = plugin.create({ ...settings }, structuredClone(schema)) as Partial<Parser> | undefined;
    if (typeof parser?.parse !== 'function')
      throw new Error('create must return an object with parse(event).');
    return parser as Parser;
  } catch (error) {
    throw createFormatError(
      `The format "${name}" failed to start: ${getErrorMessage(error).split('\nRequire stack')[0]}`,
    );
  }
}

function requireUncached(directory: string): Partial<FormatPlugin> | undefined {
  const entry = join(directory, 'index.js');
  const load = createRequire(entry);
  for (const path of Object.keys(load.cache)) if (path.startsWith(directory + sep)) delete load.cache[path];
  const exported = load(entry) as (Partial<FormatPlugin> & { default?: FormatPlugin }) | undefined;
  return exported?.create ? exported : exported?.default;
}
