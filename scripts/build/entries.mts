import { readFileSync } from 'node:fs';
import { basename, dirname, relative } from 'node:path';

/** A node or plugin that Node-RED loads. */
export interface Entry {
  /** Also the name of its message catalog, help, icon and dialog files. */
  type: string;
  /** Its source directory, such as `nodes/kps-store`. */
  directory: string;
  /** The directory of the compiled file, beside which Node-RED looks for everything else. */
  outputDirectory: string;
  /** The compiled file's name without its extension. */
  baseName: string;
  /** An editor plugin, which has no runtime part. */
  isPlugin: boolean;
}

const declared = JSON.parse(readFileSync('package.json', 'utf8'))['node-red'];

export const entries: Entry[] = Object.entries<string>({ ...declared.nodes, ...declared.plugins }).map(
  ([type, file]) => ({
    type,
    directory: relative('dist', dirname(file)),
    outputDirectory: dirname(file),
    baseName: basename(file).replace(/\.\w+$/, ''),
    isPlugin: type in declared.plugins,
  }),
);
