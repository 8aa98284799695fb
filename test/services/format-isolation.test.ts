import { afterAll, beforeAll, expect, it } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { listChildProcesses } from '../support/resources';
import {
  CATALOG,
  client,
  createPluginSource,
  createPluginView,
  writePlugin,
} from '../stream-view-format/support';

let red, api;
beforeAll(async () => {
  red = await startNodeRed({ flow: [CATALOG] });
  api = client(red);
});
afterAll(() => red.stop());

it('fails only the event on which a plugin exhausts memory', async () => {
  const source = createPluginSource(`
    const retained = [];
    while (text === 'heap') retained.push(new Array(100000).fill(1.5));
    while (text === 'buffers') retained.push(Buffer.alloc(1 << 20, 1));
    return { value: text };`);
  await api.rows('SELECT 1');
  const engines = listChildProcesses(red);
  const table = await createPluginView(red, 'leaking', source, ['heap', 'buffers', 'a']);
  expect((await api.query(`FROM ${table}`)).json).toMatchObject({
    rows: [{ value: 'a' }],
    warnings: [{ unparsed: 2 }],
  });
  expect(listChildProcesses(red)).toEqual(engines);
});

it.concurrent('fails only the event on which a plugin hangs, exits or throws', async () => {
  const source = createPluginSource(`
    while (text === 'hang');
    if (text === 'exit') process.exit(1);
    if (text === 'throw') throw new Error('no good');
    return { value: text };`);
  const table = await createPluginView(red, 'unreliable', source, ['a', 'hang', 'exit', 'throw', 'b']);
  expect(await api.values(`FROM ${table}`)).toEqual(['a', 'b']);
  expect(await api.values(`SELECT _error FROM events.${table}`)).toEqual([
    null,
    expect.stringContaining('longer than 2 s'),
    expect.stringContaining('ended its thread'),
    'no good',
    null,
  ]);
});

it.concurrent('fails only the view of a plugin that reads nothing', async () => {
  const table = await createPluginView(red, 'crashing', createPluginSource('process.exit(1);'), []);
  await api.upload('crashing', 'line\n'.repeat(1000));
  expect((await api.query(`FROM ${table}`)).json.error.message).toContain('each of its first 5 events');
  expect(await api.values('SELECT count(*) FROM stream_crashing')).toEqual([1000]);
});

it.concurrent('lets a view be changed while its pattern backtracks', async () => {
  await api.create('slow');
  await api.upload('slow', `a b c d e end\n${`${'word '.repeat(2000)}\n`.repeat(100)}`);
  writePlugin(
    red,
    'costly',
    createPluginSource('return /^(.*?) (.*?) (.*?) (.*?) (.*?) end$/.test(text) ? { value: text } : null;'),
  );
  await api.view('slow', 'v', 'costly');
  const waiting = api.values('SELECT count(*) FROM stream_slow_view_v');
  expect(await api.values('SELECT count(*) FROM stream_slow')).toEqual([101]);
  await api.view('slow', 'v', 'csv');
  expect(await waiting).toEqual([101]);
});

it.concurrent('keeps the snapshot of a running query when its stream is deleted', async () => {
  await api.create('busy');
  await api.upload('busy', '1\n'.repeat(20_000));
  await api.view('busy', 'v', 'csv', 'n int');
  const sum = 'SELECT sum(n) FROM stream_busy_view_v, range(3000) t(i) WHERE hash(i + n) > 0 OR i = 0';
  const running = api.query(sum);
  // Queries are taken in order, so the first has its snapshot when this one has its answer.
  await api.rows('FROM stream_busy_view_v LIMIT 1');
  await api.call('DELETE', '/streams/busy');
  expect((await running).json.rows).toEqual([{ 'sum(n)': 60_000_000 }]);
});
