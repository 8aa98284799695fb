import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { COLORS } from '../../nodes/lib/editor/palette';
import { ROOT, startNodeRed } from '../support/node-red';

const readFile = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const { name: PACKAGE, 'node-red': declared } = JSON.parse(readFile('package.json'));
const LANGUAGES = readdirSync(join(ROOT, 'locales'));
const DIRECTORIES = readdirSync(join(ROOT, 'nodes')).filter((name) => !name.includes('.'));
const NODES = Object.keys(declared.nodes);
const ENTRIES = Object.entries<string>({ ...declared.nodes, ...declared.plugins });

const TRANSLATION =
  /(?:(?<!\.)\btext|(?:form|host|section|this)\.#?text|sharedText|translate|\.addTip)\(\s*'([\w.-]+)'/g;

function flatten(catalog, prefix = ''): [string, string][] {
  return Object.entries(catalog).flatMap(([key, value]) =>
    typeof value === 'string' ? [[prefix + key, value]] : flatten(value, `${prefix}${key}.`),
  );
}

const listStrings = (language, name) => flatten(JSON.parse(readFile('locales', language, `${name}.json`)));

test.each(['common', ...ENTRIES.map(([type]) => type)])(
  '%s has the same keys and placeholders in every language',
  (name) => {
    const shapes = LANGUAGES.map((language) =>
      Object.fromEntries(
        listStrings(language, name).map(([key, text]) => [key, text.match(/__\w+?__/g)?.sort() ?? []]),
      ),
    );
    expect(shapes.length).toBeGreaterThan(1);
    for (const shape of shapes) expect(shape).toEqual(shapes[0]);
  },
);

// Keys that are worked out as a dialog opens are checked in the browser, where a missing one is an error.
test.each(DIRECTORIES)('every key that nodes/%s spells out exists', (directory) => {
  const entries = ENTRIES.filter(([, file]) => relative('dist/nodes', dirname(file)) === directory);
  const shared = listStrings('en-US', 'common').flatMap(([key]) => [key, `common.${key}`]);
  const keys = [...shared, ...entries.flatMap(([type]) => listStrings('en-US', type).map(([key]) => key))];
  // A plural has a suffix, and a status or the viewer's string is asked for without its group.
  const knownKeys = new Set(
    keys.flatMap((key) => [key, key.replace(/_other$/, ''), key.replace(/^(?:status|viewer)\./, '')]),
  );
  const files = readdirSync(join(ROOT, 'nodes', directory), { recursive: true }).map(String);
  const source = files
    .filter((file) => file.endsWith('.ts'))
    .map((file) => readFile('nodes', directory, file))
    .join('');
  const usedKeys = Array.from(source.matchAll(TRANSLATION), ([, key]) => key);
  expect(usedKeys).not.toEqual([]);
  expect(usedKeys.filter((key) => !knownKeys.has(key))).toEqual([]);
});

describe('as Node-RED serves it', () => {
  let red;
  beforeAll(async () => void (red = await startNodeRed()));
  afterAll(() => red.stop());

  test.each(NODES)('%s has a dialog, and help and strings in every language', async (type) => {
    const summaries = new Set();
    for (const language of LANGUAGES) {
      const headers = { accept: 'text/html', 'accept-language': language };
      const { text } = await red.request(`/nodes/${PACKAGE}/${type}`, { headers });
      expect(text).toContain(`RED.nodes.registerType("${type}", {`);
      const help = text.split(`data-help-name="${type}">`)[1];
      expect(help).toMatch(/^\s*<p>/);
      summaries.add(help.split('</p>')[0]);
      const { json } = await red.request(`/nodes/${PACKAGE}/${type}/messages?lng=${language}`);
      // Node-RED renames the keys of plurals, so the texts are compared.
      const served = new Set(flatten(json).map(([, string]) => string));
      expect(listStrings(language, type).filter(([, string]) => !served.has(string))).toEqual([]);
    }
    expect(summaries.size).toBe(LANGUAGES.length);
  });

  test('each node of the palette has an icon of its own', async () => {
    const icons = await Promise.all(
      Object.keys(COLORS).map((type) => red.request(`/icons/${PACKAGE}/${type}.svg`)),
    );
    expect(icons.map(({ text }) => text)).toEqual(
      Object.keys(COLORS).map((type) => readFile('icons', `${type}.svg`)),
    );
    expect(new Set(icons.map(({ text }) => text)).size).toBe(5);
  });
});
