import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { CATEGORY, COLORS } from '../../nodes/lib/editor/palette.mts';
import type { Entry } from './entries.mts';

const BUNDLE = `resources/${JSON.parse(readFileSync('package.json', 'utf8')).name}/editor.js`;

/** The keys of a dialog's definition. The flow library's scorecard can read only an object literal. */
const DEFINITION_KEYS =
  'defaults credentials color icon inputs outputs paletteLabel outputLabels label labelStyle onadd oneditprepare oneditsave';

function getEditorSourcePath({ directory, type, isPlugin }: Entry): string {
  return `./${directory.replaceAll('\\', '/')}${isPlugin ? '' : '/editor'}/${type}.ts`;
}

/** Bundles every `editor/<type>.ts` and the sidebar with lib/editor, and writes the small HTML file that Node-RED loads for each. */
export function buildEditor(entries: Entry[]): void {
  const entriesWithEditor = entries.filter((entry) => existsSync(getEditorSourcePath(entry)));
  bundleEditor(entriesWithEditor);
  for (const entry of entriesWithEditor) {
    mkdirSync(entry.outputDirectory, { recursive: true });
    const html = `<script src="${BUNDLE}"></script>\n${formatRegistration(entry)}\n`;
    writeFileSync(join(entry.outputDirectory, `${entry.baseName}.html`), html);
  }
}

/** Each HTML file names the bundle, as they load in any order; only the first to load runs it. */
function bundleEditor(entries: Entry[]): void {
  const loaders = entries.map(
    (entry) => `'${entry.type}': () => require('${getEditorSourcePath(entry)}').default('${entry.type}')`,
  );
  const contents = `
    window.datagateEditor = { ${loaders.join(', ')} };
    $('<link rel="stylesheet">').attr('href', document.currentScript.src.replace(/js$/, 'css')).appendTo('head');`;
  buildSync({
    stdin: { contents, resolveDir: '.' },
    outfile: 'resources/editor.js',
    banner: { js: 'if (!window.datagateEditor)' },
    inject: ['nodes/lib/editor/browser-buffer.ts'],
    bundle: true,
    minify: true,
    target: ['es2022', 'chrome110', 'firefox115', 'safari16'],
  });
}

function formatRegistration({ type, isPlugin }: Entry): string {
  if (isPlugin) return `<script type="text/javascript">window.datagateEditor["${type}"]();</script>`;
  const properties = DEFINITION_KEYS.split(' ').map((key) => `${key}: definition.${key}`);
  return `<script type="text/html" data-template-name="${type}"></script>
<script type="text/javascript">
  (function (definition) {
    RED.nodes.registerType("${type}", { category: "${COLORS[type] ? CATEGORY : 'config'}", ${properties.join(', ')} });
  })(window.datagateEditor["${type}"]());
</script>`;
}
