/** A fixture is a Brotli-compressed JSON object of a user directory's files and symbolic links, by path. */
import { mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib';

/** Replaces the user directory in JSON files: `lake.json` contains the lake's absolute path. */
const USER_DIRECTORY = '<userDir>';

export function packArchive(archivePath, userDir, directories) {
  const entries = directories.flatMap((directory) => listEntries(join(userDir, directory)));
  const files = entries.map((entry) => {
    const path = join(entry.parentPath, entry.name);
    return [relative(userDir, path), packEntry(entry, path, userDir)];
  });
  writeFileSync(archivePath, brotliCompressSync(JSON.stringify(Object.fromEntries(files))));
}

export function unpackArchive(archivePath, userDir) {
  const files = JSON.parse(brotliDecompressSync(readFileSync(archivePath)).toString());
  for (const [name, { link, text, base64 }] of Object.entries<any>(files)) {
    const path = join(userDir, name);
    mkdirSync(dirname(path), { recursive: true });
    if (link) symlinkSync(link, path);
    else writeFileSync(path, text?.replaceAll(USER_DIRECTORY, userDir) ?? Buffer.from(base64, 'base64'));
  }
}

/** Does not follow symbolic links, and omits sockets and LMDB's lock files. */
function listEntries(directory) {
  return readdirSync(directory, { withFileTypes: true }).flatMap((entry) => {
    if (entry.isDirectory()) return listEntries(join(directory, entry.name));
    return entry.isSocket() || entry.name.endsWith('-lock') ? [] : [entry];
  });
}

function packEntry(entry, path, userDir) {
  if (entry.isSymbolicLink()) return { link: readlinkSync(path) };
  const content = readFileSync(path);
  if (/\.jsonl?$/.test(path)) return { text: content.toString().replaceAll(userDir, USER_DIRECTORY) };
  if (content.includes(userDir)) throw new Error(`${path} contains the path of the user directory.`);
  return { base64: content.toString('base64') };
}
