import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { copyMessageCatalogs, copyIcon } from './build/assets.mts';
import { buildEditor } from './build/editor.mts';
import { entries } from './build/entries.mts';
import { buildPages } from './build/pages.mts';

for (const output of ['dist', 'resources']) rmSync(output, { recursive: true, force: true });

const tsc = fileURLToPath(new URL('bin/tsc', import.meta.resolve('typescript/package.json')));
execFileSync(process.execPath, [tsc, '-p', '.'], { stdio: 'inherit' });

for (const entry of entries) {
  copyMessageCatalogs(entry);
  copyIcon(entry);
}
buildEditor(entries);
buildPages();
