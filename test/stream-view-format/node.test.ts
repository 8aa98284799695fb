import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { listChildProcesses } from '../support/resources';
import { CATALOG, client } from './support';

let red, api;
beforeAll(async () => {
  red = await startNodeRed();
  api = client(red);
});
afterAll(() => red.stop());

const CSV = { format: 'csv', schema: 'id long, name string' };
const node = (id, options = {}) => ({
  id,
  type: 'stream-view-format',
  stream: id,
  wires: [[`${id}-out`]],
  ...options,
});
const payloads = (id) => red.received(`${id}-out`).map(({ payload }) => payload);
const getErrors = (id) =>
  red.caught.filter(({ error }) => error.source.id === id).map(({ error }) => error.message);

describe('append', () => {
  it('stores each payload in order and sends its record', async () => {
    await red.deploy([node('a', { view: 'v', ...CSV })]);
    await red.send(
      'a',
      { payload: '9007199254740993,first\n', topic: 't', eventHeaders: { site: 7 } },
      { payload: Buffer.from('name;id\r\nsecond;2\r\nthird;3\r\n') },
      { payload: ['4,fourth', '5,fifth'] },
      { payload: '6,sixth' },
    );
    await expect
      .poll(() => payloads('a'))
      .toEqual([
        { id: '9007199254740993', name: 'first' },
        { id: 2, name: 'second' },
        { id: 3, name: 'third' },
        [
          { id: 4, name: 'fourth' },
          { id: 5, name: 'fifth' },
        ],
        { id: 6, name: 'sixth' },
      ]);
    expect(red.received('a-out')[0].topic).toBe('t');
    expect(await api.values('SELECT name FROM stream_a_view_v')).toEqual([
      'first',
      'second',
      'third',
      'fourth',
      'fifth',
      'sixth',
    ]);
    expect(await api.rows('SELECT _headers, _body FROM events.stream_a LIMIT 1')).toEqual([
      { _headers: { site: '7' }, _body: '9007199254740993,first' },
    ]);
    await expect.poll(() => red.status('a').text).toBe('7 stored');
  });

  it('gives each message of a burst its own headers, records and error', async () => {
    await red.deploy([node('burst', { view: 'v', ...CSV })]);
    const createPayload = (n) => [`${n},one`, [`${n},two`, `${n},three`], [], `x,${n}`][n % 4];
    const messages = Array.from({ length: 2400 }, (_, n) => ({
      n,
      payload: createPayload(n),
      eventHeaders: n % 1100 === 4 ? { n } : undefined,
    }));
    await red.send('burst', ...messages);
    await expect.poll(() => payloads('burst')).toHaveLength(2400);
    const getExpectedRecords = (n) =>
      [
        { id: n, name: 'one' },
        ['two', 'three'].map((name) => ({ id: n, name })),
        [],
        { id: null, name: String(n) },
      ][n % 4];
    expect(red.received('burst-out').map(({ n, payload }) => [n, payload])).toEqual(
      messages.map(({ n }) => [n, getExpectedRecords(n)]),
    );
    await expect
      .poll(() => red.caught.filter(({ error }) => error.source.id === 'burst').map(({ n }) => n))
      .toEqual(messages.map(({ n }) => n).filter((n) => n % 4 === 3));
    expect(
      await api.values(
        `SELECT _headers['n'] || ' ' || _body FROM events.stream_burst WHERE _headers['n'] > ''`,
      ),
    ).toEqual(['4 4,one', '1104 1104,one', '2204 2204,one']);
  });

  it('stores objects as JSON, and a text whole when told not to split', async () => {
    await red.deploy([node('b', { split: false })]);
    await red.send('b', { payload: { n: 2n ** 63n } }, { payload: 'two\nlines' });
    await expect
      .poll(() => payloads('b'))
      .toEqual([{ body: '{"n":9223372036854775808}' }, { body: 'two\nlines' }]);
  });

  it('keeps a large file ahead of the next message', async () => {
    await red.deploy([node('c', { wires: [] })]);
    await red.send('c', { payload: 'a line 😀 of a log\n'.repeat(100_000) }, { payload: 'last' });
    await expect
      .poll(() => api.rows('SELECT body, max(_seq) n FROM events.stream_c GROUP BY 1 ORDER BY 2'))
      .toEqual([
        { body: 'a line 😀 of a log', n: 100_000 },
        { body: 'last', n: 100_001 },
      ]);
  });

  it.each([[[['out']]], [[]]])(
    'keeps an event that does not fit, and tells Catch (wires %j)',
    async (wires) => {
      const id = `d${wires.length}`;
      await red.deploy([node(id, { view: 'v', ...CSV, wires })]);
      await red.send(id, { payload: 'x,y' }, { payload: null });
      await expect
        .poll(() => getErrors(id).sort())
        .toEqual([expect.stringContaining('Field "id"'), expect.stringContaining('empty')]);
      expect(await api.values(`FROM stream_${id}`)).toEqual(['x,y']);
      await expect
        .poll(() => red.status(id))
        .toMatchObject({ fill: 'yellow', text: expect.stringContaining('1 did not fit') });
    },
  );

  it('stores events while its format is wrong, and builds the view once it is right', async () => {
    await red.deploy([node('e', { view: 'v', format: 'cvs' })]);
    await red.send('e', { payload: '1,a' });
    await expect.poll(() => red.status('e').text).toContain('no format "cvs"');
    await expect.poll(() => getErrors('e')).toEqual([expect.stringContaining('no format "cvs"')]);
    await red.deploy([node('e', { view: 'v', ...CSV })]);
    expect(await api.rows('FROM stream_e_view_v')).toEqual([{ id: 1, name: 'a' }]);
  });

  it('skips and counts an NGSI deletion notice', async () => {
    await red.deploy([node('ngsi')]);
    const notice = { id: 'a', type: 'Room', deletedAt: '2026-01-01T00:00:00Z' };
    await red.send('ngsi', { payload: notice, ngsi: { deleted: true } }, { payload: 'reading' });
    await expect.poll(() => red.status('ngsi').text).toBe('1 stored · 1 deletion notices skipped');
    expect(await api.values('FROM stream_ngsi')).toEqual(['reading']);
    expect(payloads('ngsi')).toEqual([{ body: 'reading' }]);
  });

  it('refuses two formats for one view', async () => {
    await red.deploy([
      node('g', { view: 'v', ...CSV }),
      node('g2', { stream: 'g', view: 'v', format: 'clf' }),
    ]);
    await expect.poll(() => red.status('g2').text).toContain('different format');
  });
});

describe('the time to live', () => {
  const FOREVER = Number(9_223_372_036_854_775n);
  const getTtl = async (stream) => (await api.call('GET', `/streams/${stream}`)).json.ttl;
  const putTtl = (stream, ttl) => api.call('PUT', `/streams/${stream}/properties`, { json: { ttl } });
  const expectWarning = (id, text) =>
    expect.poll(() => red.status(id)).toMatchObject({ fill: 'yellow', text: expect.stringContaining(text) });

  it('is the longest of the append nodes, and follows their deploys', async () => {
    const [short, long] = [500, 900].map((ttlSeconds) => node(`f${ttlSeconds}`, { stream: 'f', ttlSeconds }));
    await red.deploy([short, long]);
    expect(await getTtl('f')).toBe(900);
    await expectWarning('f500', 'kept for 900 s');
    await red.deploy([short, long, node('f')], 'nodes');
    expect(await getTtl('f')).toBe(FOREVER);
    await expectWarning('f900', 'kept for ever');
    await red.deploy([short], 'nodes');
    await expect.poll(() => getTtl('f')).toBe(500);
    await expect.poll(() => red.status('f500').fill).toBe('green');
  });

  it('ignores a node that does not append', async () => {
    await red.deploy([node('watched', { operation: 'watch', ttlSeconds: 2 })]);
    expect(await getTtl('watched')).toBe(FOREVER);
    await expectWarning('watched', 'ttlSeconds 2 is not in effect');
  });

  it('stays as REST set it unless a node names a longer one', async () => {
    await red.deploy([node('r', { ttlSeconds: 100 })]);
    expect((await putTtl('r', 99)).status).toBe(409);
    expect((await putTtl('r', 600)).status).toBe(200);
    await expectWarning('r', 'kept for 600 s');
    for (const [ttlSeconds, expected] of [
      [200, 600],
      [700, 700],
      [undefined, 600],
    ]) {
      await red.deploy([node('r', { ttlSeconds })]);
      expect(await getTtl('r')).toBe(expected);
    }
  });
});

it('parses without storing', async () => {
  await red.deploy([node('p', { operation: 'parse', format: 'json', schema: 'b bytes, d decimal(4,2)' })]);
  await red.send('p', { payload: { b: Buffer.from([1]), d: 1.5 } });
  await expect.poll(() => payloads('p')).toEqual([{ b: Buffer.from([1]), d: '1.5' }]);
  expect((await api.call('GET', '/streams/p')).status).toBe(404);
});

it('runs its own statement, or else that of the message', async () => {
  await red.deploy([
    node('q', { operation: 'query' }),
    node('fixed', { operation: 'query', sql: 'SELECT 1 WHERE false' }),
  ]);
  await api.fill('numbers', ['9007199254740993,a', 'x,b']);
  await api.view('numbers', 'v', 'csv', CSV.schema);
  await red.send(
    'q',
    { sql: 'DROP VIEW stream_numbers' },
    { sql: 'SELECT id, 1.50 d FROM stream_numbers_view_v WHERE name = $n', params: { n: 'a' } },
  );
  await red.send('fixed', { sql: 'SELECT 2' });
  await expect
    .poll(() => [payloads('q'), payloads('fixed')])
    .toEqual([[[{ id: '9007199254740993', d: '1.50' }]], [[]]]);
  const [msg] = red.received('q-out');
  expect(msg).toMatchObject({
    columns: [{ name: 'id', type: 'BIGINT' }, { name: 'd' }],
    warnings: [{ count: 1 }],
  });
  expect(msg).not.toHaveProperty('sql');
  expect(getErrors('q')).toEqual([expect.stringContaining('Only SELECT')]);
});

it('watches new records from any writer, also after the engine has died', async () => {
  await red.deploy([CATALOG]);
  await api.fill('w', ['0,old']);
  await api.view('w', 'v', 'csv', CSV.schema);
  await red.deploy([node('w', { operation: 'watch', view: 'v' }), node('writer', { stream: 'w' })]);
  await api.send('w', '1,rest');
  await expect.poll(() => payloads('w')).toHaveLength(1);
  await api.rows('SELECT 1');
  process.kill(listChildProcesses(red)[0], 'SIGKILL');
  await red.send('writer', { payload: '2,node' });
  await expect.poll(() => payloads('w').map(({ name }) => name)).toEqual(['rest', 'node']);
});

describe('the catalog', () => {
  it('gives way to a configured one and comes back, while its user runs on', async () => {
    const user = node('u');
    const guarded = { ...CATALOG, id: 'guarded', access: 'token', credentials: { readToken: 'secret' } };
    const status = async () => (await api.call('GET', '/streams/u')).status;
    await red.deploy([user]);
    expect(await status()).toBe(200);
    await expect.poll(async () => (await api.query('SELECT 1')).status).toBe(200);
    const engines = listChildProcesses(red);
    await red.deploy([user, guarded], 'nodes');
    expect(await status()).toBe(401);
    await red.deploy([user, { ...guarded, memoryMegabytes: 'lots' }], 'nodes');
    expect(await status()).toBe(404);
    await red.deploy([user], 'nodes');
    expect(await status()).toBe(200);
    expect(listChildProcesses(red)).toEqual(engines);
  });

  it('keeps streams but no views or queries without explore', async () => {
    await red.deploy([{ ...CATALOG, explore: false }]);
    await api.fill('quiet', ['a']);
    expect((await api.query('SELECT 1')).status).toBe(403);
    expect((await api.call('GET', '/streams/quiet/views')).status).toBe(403);
  });

  it('keeps namespaces apart, and leaves no process or route once unused', async () => {
    await red.deploy([{ ...CATALOG, namespace: 'other' }, node('o', { catalog: 'catalog' })]);
    expect((await client(red, 'other').call('GET', '/streams')).json).toMatchObject([
      { name: 'o', events: 0 },
    ]);
    expect((await api.call('GET', '/streams')).status).toBe(404);
    await red.deploy([]);
    await expect.poll(() => listChildProcesses(red)).toEqual([]);
  });

  it('needs no engine to parse, to append without a view, or to watch', async () => {
    const options = { stream: 'light', ...CSV };
    await red.deploy([
      node('parser', { ...options, operation: 'parse' }),
      node('watcher', { ...options, operation: 'watch' }),
      node('light'),
    ]);
    await api.call('GET', '/streams/light');
    for (const id of ['parser', 'light']) await red.send(id, { payload: '1,a' });
    await expect
      .poll(() => [payloads('parser'), payloads('watcher')])
      .toEqual(Array(2).fill([{ id: 1, name: 'a' }]));
    expect(listChildProcesses(red)).toEqual([]);
  });
});
