import { mkdtempDisposable, readdir, readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeFileAtomically } from '../../nodes/lib/fs/atomic-write';

test('a failed write leaves the previous content and no temporary file', async () => {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'datagate-'));
  const path = join(directory.path, 'data');
  await writeFileAtomically(path, 'previous');
  function* generateChunks() {
    yield 'partial';
    throw new Error('source failed');
  }
  await expect(writeFileAtomically(path, generateChunks())).rejects.toThrow('source failed');
  expect(await readFile(path, 'utf8')).toBe('previous');
  expect(await readdir(directory.path)).toEqual(['data']);
});

test('a write removes the temporary file that a crash left', async () => {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'datagate-'));
  await writeFile(join(directory.path, '.data.tmp'), 'partial');
  await writeFileAtomically(join(directory.path, 'data'), 'complete');
  expect(await readdir(directory.path)).toEqual(['data']);
});
