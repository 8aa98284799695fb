/** Lists formats by reading files. No plugin's code runs here. */
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { getErrorMessage } from '../../lib/errors';
import { parseMessageJson } from '../../lib/json/parse';
import { createValidator } from '../../lib/json/validate';
import { decodeText } from '../../lib/text';
import { BUILT_IN_FORMATS, BUILT_IN_REVISION } from './builtin';
import type { Field, FormatManifest } from './plugin';
import { parseViewSchema, toSchemaJson } from './schema';
import { normalizeSettings } from './settings';

export interface FormatInfo {
  /** In lower case. */
  name: string;
  description: string;
  /** The format's own columns, if it has any. */
  schema?: Field[];
  /** The help text of each of the format's settings. */
  settings: Record<string, string>;
  /** Changes whenever the format's code may have. */
  fingerprint: string;
  /** The directory of a plugin. */
  directory?: string;
  /** The error message if the format cannot be used. */
  problem?: string;
}

const validateManifest = createValidator<FormatManifest>({
  type: 'object',
  required: ['name', 'description'],
  properties: {
    name: { type: 'string', pattern: String.raw`^[\w.-]+$` },
    description: { type: 'string', pattern: String.raw`\S` },
    schema: { type: ['string', 'object', 'null'] },
    settings: { type: ['object', 'null'] },
  },
});

/** The built-in formats, then the plugins in order of directory name. `formatsDir` need not exist. */
export function listFormats(formatsDir?: string): FormatInfo[] {
  const formats = Array.from(BUILT_IN_FORMATS.values(), getBuiltInInfo);
  if (formatsDir === undefined || !isDirectory(formatsDir)) return formats;
  for (const entry of readdirSync(formatsDir).sort()) {
    const directory = join(formatsDir, entry);
    if (entry.startsWith('.') || entry === 'node_modules' || !isDirectory(directory)) continue;
    const format = readPluginInfo(directory, entry);
    if (formats.some(({ name }) => name === format.name))
      format.problem = `The plugin directory "${entry}" uses the name "${format.name}", which another format has; change "name" in its format.json.`;
    formats.push(format);
  }
  return formats;
}

/** Names ignore case. A built-in format is found without touching the disk. */
export function findFormat(name: string, formatsDir?: string): FormatInfo | undefined {
  const lowerCaseName = name.trim().toLowerCase();
  const builtIn = BUILT_IN_FORMATS.get(lowerCaseName);
  return builtIn
    ? getBuiltInInfo(builtIn)
    : listFormats(formatsDir).find((format) => format.name === lowerCaseName);
}

/** The format in its REST representation. */
export function describeFormat({
  name,
  description,
  schema,
  settings,
  directory,
  problem,
}: FormatInfo): object {
  return {
    name,
    description,
    builtIn: directory === undefined,
    schema: schema && toSchemaJson(schema),
    settings,
    problem,
  };
}

function getBuiltInInfo(manifest: FormatManifest): FormatInfo {
  return toFormatInfo(manifest, `built-in ${BUILT_IN_REVISION}`);
}

function toFormatInfo(
  { name, description, schema, settings }: FormatManifest,
  fingerprint: string,
): FormatInfo {
  return {
    name: name.toLowerCase(),
    description,
    ...(schema ? { schema: parseViewSchema(schema) } : {}),
    settings: normalizeSettings(settings),
    fingerprint,
  };
}

function readPluginInfo(directory: string, entry: string): FormatInfo {
  const info: FormatInfo = {
    name: entry.toLowerCase(),
    description: '',
    settings: {},
    fingerprint: '',
    directory,
  };
  try {
    info.fingerprint = createHash('sha256')
      .update(listFileVersions(directory).join('\n'))
      .digest('hex')
      .slice(0, 32);
    if (!existsSync(join(directory, 'format.json'))) throw new Error('format.json is missing.');
    const manifest = validateManifest(
      parseMessageJson(decodeText(readFileSync(join(directory, 'format.json')))),
      (reason) => new Error(`in format.json, ${reason}.`),
    );
    info.name = manifest.name.toLowerCase();
    info.description = manifest.description;
    if (!existsSync(join(directory, 'index.js'))) throw new Error('index.js is missing.');
    return { ...info, ...toFormatInfo(manifest, info.fingerprint) };
  } catch (error) {
    return {
      ...info,
      problem: `The plugin in the directory "${entry}" is invalid: ${getErrorMessage(error)}`,
    };
  }
}

/** Lists each file's name, size and time. node_modules is too large to scan, so its lock file represents it. */
function listFileVersions(directory: string): string[] {
  return readdirSync(directory, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith('.') && name !== 'node_modules')
    .flatMap((entry) => {
      const path = join(directory, entry.name);
      if (entry.isDirectory()) return listFileVersions(path).map((version) => `${entry.name}/${version}`);
      const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
      return [`${entry.name} ${stats?.size} ${stats?.mtimeNs}`];
    })
    .sort();
}

function isDirectory(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
}
