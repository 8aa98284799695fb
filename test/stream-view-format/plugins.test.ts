import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { CATALOG, client, createPluginSource, createPluginView, writePlugin } from './support';

let red, api;
beforeAll(async () => {
  red = await startNodeRed({ flow: [CATALOG] });
  api = client(red);
});
afterAll(() => red.stop());

it('rebuilds a view when its plugin changes, and reports it while the plugin is gone', async () => {
  const table = await createPluginView(red, 'changing', createPluginSource('return { value: text };'), [
    'a b',
  ]);
  expect(await api.values(`FROM ${table}`)).toEqual(['a b']);
  rmSync(join(red.userDir, 'datagate/formats/changing'), { recursive: true });
  expect((await api.query(`FROM ${table}`)).json.error.code).toBe('view_failed');
  writePlugin(red, 'changing', createPluginSource('return text.split(" ").map((word) => ({ word }));'), {
    schema: 'word string',
  });
  expect(await api.rows(`SELECT _seq, word FROM events.${table}`)).toEqual([
    { _seq: 1, word: 'a' },
    { _seq: 1, word: 'b' },
  ]);
});

it('parses each event once', async () => {
  const table = await createPluginView(
    red,
    'once',
    createPluginSource('return { value: String(Math.random()) };'),
    ['1', '2'],
  );
  const before = await api.values(`FROM ${table}`);
  await api.send('once', '3');
  await api.view('once', 'v', 'once');
  expect(await api.values(`FROM ${table}`)).toEqual([...before, expect.any(String)]);
});

it('keeps a view whose replacement does not start', async () => {
  const table = await createPluginView(red, 'kept', createPluginSource('return { value: text };'), ['a']);
  writePlugin(red, 'faulty', 'throw new Error("no licence file");');
  await expect(api.view('kept', 'v', 'faulty')).rejects.toThrow(/400.*no licence file/);
  expect(await api.values(`FROM ${table}`)).toEqual(['a']);
});
