import { cpSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';

/** A node's `browser/` directory is a page that it serves: `main.ts` is bundled, and HTML and images are copied. */
export function buildPages(): void {
  for (const node of readdirSync('nodes')) {
    const directory = join('nodes', node, 'browser');
    if (!existsSync(directory)) continue;
    const outdir = join('dist', directory);
    cpSync(directory, outdir, { recursive: true, filter: (path) => !/\.(?:ts|css)$/.test(path) });
    buildSync({
      entryPoints: [join(directory, 'main.ts')],
      outdir,
      bundle: true,
      minify: true,
      inject: ['nodes/lib/editor/browser-buffer.ts'],
      target: ['es2022', 'chrome117', 'firefox121', 'safari17'],
    });
  }
}
