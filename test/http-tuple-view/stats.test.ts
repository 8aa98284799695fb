import * as fc from 'fast-check';
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { options } from '../../nodes/http-tuple-view/options';
import { TupleView } from '../../nodes/http-tuple-view/view';
import { memoryBudget } from '../../nodes/lib/flow-control/memory-budget';
import { readOptions } from '../../nodes/lib/options/read';
import { startNodeRed } from '../support/node-red';
import { createFixture, createViewNode } from './helpers';

const STATS = '/view/ports/input/0/stats';

function createView(settings) {
  const sent: any[] = [];
  const sender = { send: (msg) => sent.push(msg), clone: structuredClone };
  const view = new TupleView(readOptions(options, createViewNode(settings)), sender);
  const [port] = view.ports;
  const listStats = () =>
    Array.from(port.window.partitions, (partition) =>
      port.snapshotStats.compute(partition, partition.snapshot).summarize(partition.key),
    );
  return { view, port, sent, listStats };
}

/** The expected statistics of tuples whose `v` is in hundredths. */
function computeExpected({ key, snapshot: { tuples, startIndex, endIndex } }) {
  const rows = tuples.slice(startIndex, endIndex).map(({ json }) => JSON.parse(json));
  const values = rows.map(({ v }) => v).filter((v) => typeof v === 'number');
  const hundredths = values.reduce((sum, v) => sum + Math.round(v * 100), 0);
  const { length: count } = values;
  const v = {
    count,
    sum: hundredths / 100,
    min: Math.min(...values),
    max: Math.max(...values),
    mean: hundredths / (100 * count),
  };
  return { partition: key, count: rows.length, attributes: count > 0 ? { v } : {} };
}

describe('incremental statistics', () => {
  test.each([
    'sliding, count(40)',
    'sliding, count(40), count(7)',
    'sliding, delta(t, 60)',
    'sliding, count(30), tupleCount(50)',
    'tumbling, count(25)',
  ])('equal those computed from scratch, for %s', async (window) => {
    const value = fc.oneof(
      { weight: 9, arbitrary: fc.integer({ min: -99_999, max: 99_999 }).map((n) => n / 100) },
      fc.constantFrom(null, 'text', undefined),
    );
    const step = fc.record({
      k: fc.constantFrom('a', 'b'),
      v: value,
      gap: fc.constantFrom(1, 1, 1, 1, 1, 1, 1, 9),
      isRead: fc.nat(9),
    });
    const property = fc.property(fc.array(step, { minLength: 150, maxLength: 200 }), (steps) => {
      const { view, port, sent, listStats } = createView({
        window,
        partitionKey: 'k',
        emit: true,
        emitFormat: 'stats',
      });
      const emitted = new Map();
      let time = 0;
      for (const { k, v, gap, isRead } of steps) {
        void view.receive({ payload: { k, v, t: String((time += gap)) } });
        for (const { partition, payload } of sent.splice(0)) emitted.set(partition, payload);
        if (isRead > 1) continue;
        const expected = Array.from(port.window.partitions, computeExpected);
        expect(listStats()).toEqual(expected);
        for (const stats of expected.filter(({ count }) => count > 0))
          expect(emitted.get(stats.partition[0])).toEqual(stats);
      }
      void view.close();
      expect(memoryBudget.usedBytes.window).toBe(0);
    });
    await fc.assert(property, { seed: 3, numRuns: 8 });
  });

  test.each([100, 20_000])('parse one tuple for each input into a window of %i', async (size) => {
    const { view, sent, listStats } = createView({
      window: `sliding, count(${size})`,
      emit: true,
      emitFormat: 'stats',
    });
    await view.receive({ payload: Array.from({ length: size }, (_, v) => ({ v })) });
    listStats();
    using parse = vi.spyOn(JSON, 'parse');
    for (let v = size; v < size + 200; v++) void view.receive({ payload: { v } });
    expect(parse).toHaveBeenCalledTimes(200);
    expect(listStats()).toEqual([sent.at(-1).payload]);
    expect(parse).toHaveBeenCalledTimes(200 + Math.min(200, size));
    expect(sent.at(-1).payload.attributes.v).toMatchObject({
      count: size,
      min: 200,
      mean: 200 + (size - 1) / 2,
    });
    await view.close();
  });

  test('do not drift after a large value has left', async () => {
    const { view, sent } = createView({ window: 'sliding, count(20)', emit: true, emitFormat: 'stats' });
    for (const v of [...Array(20).fill(0.1), 1e300, Math.PI, ...Array(20).fill(0.1)])
      void view.receive({ payload: { v } });
    expect(sent.at(21).payload.attributes.v).toMatchObject({ sum: 1e300, mean: 5e298 });
    expect(sent.at(-1).payload.attributes.v).toEqual({ count: 20, sum: 2, min: 0.1, max: 0.1, mean: 0.1 });
    await view.close();
  });

  test('stay correct, and retain nothing, when the memory budget is nearly used up', async () => {
    const { view, listStats } = createView({ window: 'sliding, count(20000)' });
    await view.receive({ payload: Array.from({ length: 20_000 }, (_, v) => ({ v })) });
    const usedBytes = memoryBudget.usedBytes.window;
    using _ = vi.spyOn(memoryBudget, 'getAvailableBytes').mockReturnValue(1_000_000);
    for (const min of [0, 1]) {
      expect(listStats()[0].attributes.v).toMatchObject({ count: 20_000, min, max: min + 19_999 });
      expect(memoryBudget.usedBytes.window - usedBytes).toBeLessThan(100);
      void view.receive({ payload: { v: 20_000 } });
    }
    await view.close();
  });
});

describe('/stats', () => {
  let red;
  beforeAll(async () => (red = await startNodeRed()));
  afterAll(() => red.stop());
  beforeEach(() => void (red.received('out').length = 0));

  async function deployWithTuples(settings, payload) {
    await red.deploy([createViewNode(settings)]);
    await red.send('view', { payload });
  }

  test('lists each partition, and takes the partition parameters', async () => {
    await deployWithTuples({ partitionKey: 'c,e', namedPartitionQuery: true }, createFixture());
    expect((await red.request(STATS)).json).toHaveLength(8);
    expect((await red.request(`${STATS}?c=3&e=false&attribute=i`)).json).toEqual([
      { partition: [3, false], count: 2, attributes: { i: { count: 2, sum: 18, min: 3, max: 15, mean: 9 } } },
    ]);
    expect((await red.request(`${STATS}?c=9`)).text).toBe('[]\n');
    expect((await red.request(`${STATS}?limit=1`)).json.error.message).toContain('"limit"');
  });

  test('has one empty element before the first snapshot of an unpartitioned window', async () => {
    await deployWithTuples({ window: 'tumbling, count(2)' }, { v: 1 });
    expect((await red.request(STATS)).json).toEqual([{ partition: [], count: 0, attributes: {} }]);
  });

  test.each([
    [undefined, [101_321, 101_326], '"sum":202647,"min":101321,"max":101326,"mean":101323.5'],
    [undefined, [0.1, 0.2], '"sum":0.3,"min":0.1,"max":0.2,"mean":0.15'],
    [undefined, [1 / 3, 1e-9 / 7], `"sum":${Number('0.33333333347619044285714285')},"min":${1e-9 / 7}`],
    [
      undefined,
      [
        { type: 'Property', value: -3 },
        { type: 'Number', value: 4 },
      ],
      '"sum":1,"min":-3,"max":4,"mean":0.5',
    ],
    [
      'v long',
      ['9007199254740993', '9007199254740992'],
      '"sum":18014398509481985,"min":9007199254740992,"max":9007199254740993,"mean":9007199254740992.5',
    ],
    [
      'v decimal',
      ['12345678901234567890.10', '-0.20'],
      '"sum":12345678901234567889.9,"min":-0.2,"max":12345678901234567890.10,"mean":6172839450617283944.95',
    ],
  ])('is exact for schema %s and values %j', async (schema, values, expected) => {
    await deployWithTuples(
      { schema },
      values.map((v) => ({ v })),
    );
    expect((await red.request(STATS)).text).toContain(`"v":{"count":2,${expected}`);
  });

  test('is sent by emitFormat stats, with digits that a double would change as strings', async () => {
    const settings = {
      partitionKey: 'k',
      schema: 'k string, v long',
      emit: true,
      emitFormat: 'stats',
      wires: [['out']],
    };
    await deployWithTuples(settings, [
      { k: 'a', v: '9007199254740993' },
      { k: 'a', v: 1 },
    ]);
    const v = { count: 2, sum: '9007199254740994', min: 1, max: '9007199254740993', mean: 4503599627370497 };
    await expect
      .poll(() => red.received('out'))
      .toMatchObject([{ partition: 'a', payload: { partition: ['a'], count: 2, attributes: { v } } }]);
  });

  test.each([
    [2000, undefined],
    [2001, true],
  ])('marks %i numeric attributes as incomplete: %s', async (length, incomplete) => {
    await deployWithTuples({}, Object.fromEntries(Array.from({ length }, (_, n) => [`k${n}`, n])));
    const [stats] = (await red.request(STATS)).json;
    expect([Object.keys(stats.attributes).length, stats.incomplete]).toEqual([2000, incomplete]);
  });

  test('answers concurrent requests about a large window', async () => {
    await deployWithTuples(
      { window: 'sliding, count(30000)' },
      Array.from({ length: 30_000 }, (_, v) => ({ v })),
    );
    await expect.poll(() => red.status('view').text).toBe('30000 tuples');
    const responses = await Promise.all([1, 2, 3].map(() => red.request(STATS)));
    for (const { json } of responses)
      expect(json[0].attributes.v).toMatchObject({ count: 30_000, mean: 14_999.5 });
  });

  test('requires the access of its node', async () => {
    await deployWithTuples({ access: 'token', credentials: { readToken: 'r' } }, { v: 1 });
    expect((await red.request(STATS)).status).toBe(401);
  });
});
