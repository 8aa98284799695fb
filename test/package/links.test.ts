import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/node-red';

test('every link between pages leads somewhere', () => {
  const docs = readdirSync(join(ROOT, 'docs')).filter((name) => name.endsWith('.md'));
  const targets = ['README.md', ...docs.map((name) => `docs/${name}`)].flatMap((page) =>
    Array.from(readFileSync(join(ROOT, page), 'utf8').matchAll(/\]\((?!https?:|#)([^)#]+)/g), ([, target]) =>
      join(dirname(page), decodeURI(target)),
    ),
  );
  expect(targets).toContain(join('docs', 'security.md'));
  expect(targets.filter((target) => !existsSync(join(ROOT, target)))).toEqual([]);
});
