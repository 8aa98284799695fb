import { afterAll, beforeAll, expect, it } from 'vitest';
import { sendAndReceive, range } from '../kps-store/support';
import { startNodeRed } from '../support/node-red';
import { CATALOG, client, writePlugin } from './support';

let red, api;
beforeAll(async () => {
  const append = { id: 'append', type: 'stream-view-format', stream: 'sent', wires: [['append-out']] };
  red = await startNodeRed({ flow: [CATALOG, append] });
  api = client(red);
});
afterAll(() => red.stop());

it('takes names of 100 characters', async () => {
  const name = 'n'.repeat(100);
  await api.fill(name, ['1']);
  await api.view(name, name, 'csv', 'n int');
  expect(await api.values(`FROM stream_${name}_view_${name}`)).toEqual([1]);
  await expect(api.create('n'.repeat(10_000))).rejects.toThrow(/^400.*1 to 100/);
  await expect(api.view(name, `${name}n`, 'csv', 'n int')).rejects.toThrow(/^400.*1 to 100/);
});

it('takes a message of 1 MB with 16,384 characters of headers, and stores no larger one', async () => {
  const send = (bytes, characters) =>
    sendAndReceive(red, 'append', {
      payload: 'é'.repeat(bytes / 2),
      eventHeaders: { k: 'x'.repeat(characters - '{"k":""}'.length) },
    });
  expect((await send(2 ** 20, 16_384)).error).toBeUndefined();
  expect((await send(2 ** 23, 10)).error.message).toContain('1 MB');
  expect((await send(2, 2 ** 22)).error.message).toContain('16384 characters');
  expect(await api.rows("SELECT strlen(body) b, length(_headers['k']) h FROM events.stream_sent")).toEqual([
    { b: 2 ** 20, h: 16_376 },
  ]);
});

it('gives a view 1,000 columns', async () => {
  const schema = (count) => range(count, (n) => `c${n} int`).join();
  await api.fill('wide', [range(1000, (n) => n).join()]);
  await api.view('wide', 'v', 'csv', schema(1000));
  expect((await api.rows('FROM stream_wide_view_v')).map(Object.values)).toEqual([range(1000, (n) => n)]);
  for (const count of [1001, 50_000])
    await expect(api.view('wide', 'w', 'csv', schema(count))).rejects.toThrow(/^400.*(1000 columns|10,?000)/);
});

it('keeps a decimal of 38 digits', async () => {
  await api.fill('digits', ['9'.repeat(38), '9'.repeat(39)]);
  await api.view('digits', 'v', 'csv', 'd decimal(38,0)');
  const { text, json } = await api.query('FROM stream_digits_view_v WHERE d IS NOT NULL');
  expect(text).toContain(`[{"d":${'9'.repeat(38)}}]`);
  expect(json.warnings).toMatchObject([{ count: 1 }]);
  await expect(api.view('digits', 'w', 'csv', 'd decimal(1000,0)')).rejects.toThrow(/^400.*38 digits/);
});

it('keeps the view of a format that crashes on its first four events', async () => {
  const parse = "({ text }) => (text === 'bad' ? process.exit(1) : { value: text })";
  writePlugin(red, 'shaky', `exports.create = () => ({ parse: ${parse} });`);
  await api.fill('shaky', ['bad', 'bad', 'bad', 'bad', 'good']);
  await api.view('shaky', 'v', 'shaky');
  expect(await api.values('FROM stream_shaky_view_v')).toEqual(['good']);
});

it.each(['text', '[text]', 'text::BLOB'])(
  'gives every row of a result whose %s fills many pages',
  async (value) => {
    const texts = "SELECT i, repeat('x', 100000) || i AS text FROM range(200) t(i)";
    const rows = await api.rows(`SELECT i, ${value} AS v FROM (${texts})`);
    const getSuffix = (v) => (value.endsWith('BLOB') ? atob(v) : String(v)).slice(100_000);
    expect(rows.map(({ i, v }) => [i, getSuffix(v)])).toEqual(range(200, (n) => [n, String(n)]));
  },
);
