import { describe, expect, test } from 'vitest';
import {
  sendAndReceive,
  range,
  createRestClient,
  createStoreNode,
  createTable,
} from '../../kps-store/support';
import { COUNT, expectRejected, expectAccepted, createJsonArray, MB, red, useNodeRed } from './support';

async function open(name, properties = 'id String, v Json') {
  await red.deploy([createTable(name, properties), createStoreNode('store', name)]);
  const api = createRestClient(red, name);
  await api.ready();
  return api;
}

describe('a keyed store', () => {
  useNodeRed();

  test('accepts a key of 1,024 bytes', async () => {
    const api = await open('keys');
    await expectAccepted(api.post({ id: 'é'.repeat(512) }));
    for (const id of [`${'é'.repeat(512)}x`, 'x'.repeat(8 * MB)])
      await expectRejected(api.post({ id }), 400, /1,?024/);
  });

  test('accepts a batch of 100,000, and returns as many in a search', async () => {
    const api = await open('batches', 'id Integer, v Integer');
    await expectAccepted(api.post(range(100_000, (id) => ({ id, v: 1 }))));
    await expectRejected(api.post(range(100_001, (id) => ({ id }))), 413, /100000 objects/);
    const search = () => sendAndReceive(red, 'store', { operation: 'search', payload: { v: 1 } });
    expect((await search()).payload).toHaveLength(100_000);
    await api.post({ id: -1, v: 1 });
    expect((await search()).error.message).toMatch(/100000 objects.*iterate/);
  });

  test('keeps an object within 16 MB, a page too, and a search within the heap', async () => {
    const api = await open('large', 'id String, v String, w String');
    const large = 'x'.repeat(15 * MB);
    for (let id = 0; id < 20; id++) await expectAccepted(api.put(id, { v: large }));
    await expectRejected(api.put(0, { w: large }), 413, /16 MB/);
    const page = await api.list();
    expect([page.json.length, page.headers['x-next-cursor']]).toEqual([2, expect.any(String)]);
    const { error } = await sendAndReceive(red, 'store', { operation: 'search', payload: { w: null } });
    expect(error.message).toMatch(/MB.*iterate/);
  });

  test('accepts a search text of 1,000 characters', async () => {
    await open('texts', 'id String');
    const search = (length) =>
      sendAndReceive(red, 'store', { operation: 'search', payload: 'x'.repeat(length) });
    expect((await search(1000)).payload).toEqual([]);
    expect((await search(1001)).error.message).toMatch(/1,?000 characters/);
  });

  test('stores or rejects very long numbers', async () => {
    const api = await open('numbers', 'id String, d Decimal, n Long, f Double, v Json');
    const digits = '7'.repeat(8 * MB);
    for (const name of ['d', 'v']) {
      await expectAccepted(api.put(name, `{"${name}":${digits}}`));
      expect((await api.get(name)).text.includes(digits)).toBe(true);
    }
    for (const name of ['n', 'f']) await expectRejected(api.put('a', `{"${name}":${digits}}`), 400, /range/);
    await expectRejected(api.put('a', '{"d":1e999999999}'), 400, /range/);
  });

  test('rejects more objects than fit the heap, also as JSON Lines', async () => {
    const api = await open('parts');
    await expectRejected(api.put('a', `{"v":${createJsonArray('{}', 15 * MB)}}`), 413, /max-old-space-size/);
    const lines = (body) =>
      api.call('', { method: 'POST', body, headers: { 'content-type': 'application/x-ndjson' } });
    await expectRejected(lines('{}\n'.repeat(5 * MB)), 413, /./);
    const line = (id) => `{"id":"${id}","v":${createJsonArray('{}', MB)}}\n`;
    await expectRejected(lines(range(15, line).join('')), 413, /max-old-space-size/);
  });
});

describe('a keyed store on a large heap', () => {
  useNodeRed(4096);

  test('returns 256 MB in a search', async () => {
    const count = { id: 'count', type: 'function', func: COUNT, wires: [['store-out']] };
    await red.deploy([
      createTable('wide', 'id Integer, v String, w String'),
      createStoreNode('store', 'wide', { wires: [['count']] }),
      count,
    ]);
    const api = createRestClient(red, 'wide');
    await api.ready();
    const search = () => sendAndReceive(red, 'store', { operation: 'search', payload: { w: null } });
    const v = 'x'.repeat(15 * MB);
    for (let id = 0; id < 17; id++) await expectAccepted(api.put(id, { v }));
    expect((await search()).payload).toBe(17);
    for (let id = 17; id < 34; id++) await expectAccepted(api.put(id, { v }));
    expect((await search()).error.message).toMatch(/256 MB.*iterate/);
  });
});
