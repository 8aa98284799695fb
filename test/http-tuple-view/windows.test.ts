import * as fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { GatewayError } from '../../nodes/lib/errors';
import { options } from '../../nodes/http-tuple-view/options';
import { TupleView } from '../../nodes/http-tuple-view/view';
import { parseWindow, formatWindow } from '../../nodes/http-tuple-view/window/spec';
import { readOptions } from '../../nodes/lib/options/read';
import { createViewNode } from './helpers';
import { NaiveWindow } from './naive-window';

beforeEach(() => vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => vi.useRealTimers());

function createView(settings) {
  const sent: any[] = [];
  const sender = { send: (msg) => sent.push(msg), clone: structuredClone };
  const view = new TupleView(readOptions(options, createViewNode(settings)), sender);
  const { window } = view.ports[0];
  const listTuples = () =>
    [...window.partitions].flatMap(({ snapshot: { tuples, startIndex, endIndex } }) =>
      tuples.slice(startIndex, endIndex).map(({ json }) => JSON.parse(json)),
    );
  return { view, window, listTuples, sent, receive: (msg) => void view.receive(msg) };
}

// `A1` has the key A, `@` sets the clock in seconds, and brackets hold what clients must see.
test.each([
  ['tumbling, count(3)', '1 2 [] 3 [1,2,3] 4 5 [1,2,3] 6 [4,5,6] 7 final [4,5,6]'],
  ['tumbling, time(10)', '@1 a @4 b @9 [] @10 [a,b] @20 []'],
  ['tumbling, time(10)', 'a @10 [a] b final @60 [a]'],
  ['tumbling, time(2)', '@0.5 a b @3 [a,b] @5 []'],
  ['tumbling, time(2)', '@101 a @101.999 [] @102 [a]'],
  ['tumbling, time(10), partitioned', '@3 A1 @7 B1 @12 [] @13 [A1] @17 [A1,B1] @23 [B1]'],
  ['tumbling, delta(x, 5)', '0 3 5 [] 6 [0,3,5] 11 [0,3,5] 12 [6,11]'],
  ['tumbling, punct()', 'a b [] mark [a,b] mark []'],
  ['tumbling, punct(), partitioned', 'A1 B1 mark [A1,B1] B2 mark [B2]'],
  ['tumbling, count(2)', 'a mark [] b [a,b]'],
  ['sliding, count(3), count(2)', '1 [] 2 [1,2] 3 [1,2] 4 [2,3,4]'],
  ['sliding, count(2), time(5)', '@1 a @2 b @3 c @4 [] @5 [b,c] @10 [b,c]'],
  ['sliding, time(10), count(1)', 'a @6 b [a,b] @60 [a,b] @61 c [c]'],
  ['sliding, time(10), time(4)', '@1 a @4 [a] @8 [a] @12 []'],
  ['sliding, time(10)', 'a @6 b @10 [a,b] @10.001 [b] @60 []'],
  ['sliding, time(3000000)', 'a @2999999 [a] @3000001 []'],
  ['sliding, delta(x, 5)', '0 3 5 [0,3,5] 6 [3,5,6] 20 [20]'],
  ['sliding, delta(x, 5)', '10 2 12 [10,2,12]'],
  ['sliding, count(3), delta(x, 2)', '0 1 2 [] 3 [0,1,2] 5 [0,1,2] 6 [2,3,5]'],
  ['sliding, count(3), delta(x, 2), partitioned', 'A0 B10 [] A3 [A0] B12 [A0]'],
  ['sliding, count(1), partitionCount(2)', 'A1 B1 A2 C1 [A2,C1]'],
  ['sliding, count(5), tupleCount(3)', 'A1 A2 B1 B2 [B1,B2]'],
  ['sliding, count(5), tupleCount(2)', 'A1 A2 A3 [] A4 [A4]'],
  ['sliding, count(1), partitionAge(10)', 'A1 @8 B1 @15 [B1] @25 []'],
  ['tumbling, count(2), partitionCount(2)', 'A1 A2 B1 B2 [A1,A2,B1,B2] C1 []'],
  ['sliding, time(10), time(1), partitioned', 'A1 B0 @4 B4 @8 B8 @10 [A1,B0,B4,B8] @12 [B4,B8]'],
  ['sliding, count(3), count(2)', '1 2 3 reset [] 4 [] 5 [4,5]'],
])('%s: %s', (window, script) => {
  const { receive, listTuples } = createView({
    window,
    partitionKey: parseWindow(window).partitioned ? 'k' : undefined,
  });
  const signals = { mark: { punct: true }, final: { punct: 'final' }, reset: { reset: true } };
  for (const step of script.split(' ')) {
    if (step.startsWith('@')) vi.advanceTimersByTime(Math.round(step.slice(1) * 1000 - performance.now()));
    else if (step.startsWith('['))
      expect(
        `[${listTuples()
          .map(({ name }) => name)
          .join()}]`,
      ).toBe(step);
    else receive(signals[step] ?? { payload: { name: step, k: step[0], x: Number(/\d*$/.exec(step)![0]) } });
  }
});

test.each([
  ['0.3', [0.1, 0.4], 0.4000001],
  ['1', [9007199254740992n, '9007199254740993'], 9007199254740994n],
  ['0.01', ['12345678901234567890.10', '12345678901234567890.11'], '12345678901234567890.111'],
  ['1e3', [-500, 5e2], 501],
  ['60', [new Date(0), '1970-01-01T01:01:00+01:00'], '1970-01-01T00:01:00.000000001Z'],
  ['0.5', ['1969-12-31 23:59:59.75', '1970-01-01T00:00:00.25'], '1970-01-01T00:00:00.251'],
])('a delta of %s is exact', (distance, within, beyond) => {
  const { receive, listTuples } = createView({ window: `sliding, delta(x, ${distance})` });
  receive({ payload: within.map((x, i) => ({ x, i })) });
  expect(listTuples().map(({ i }) => i)).toEqual([0, 1]);
  receive({ payload: { x: beyond, i: 2 } });
  expect(listTuples().map(({ i }) => i)).toEqual([1, 2]);
});

const size = fc.integer({ min: 1, max: 4 });
const policy = fc.oneof(
  fc.record({ kind: fc.constant('count'), size }),
  fc.record({ kind: fc.constant('time'), seconds: size }),
  fc.record({
    kind: fc.constant('delta'),
    attribute: fc.constantFrom('x', 'y'),
    distance: fc.nat(4).map(String),
  }),
);
const partitioning = fc.oneof(
  fc.record({ partitioned: fc.boolean() }),
  fc.record({
    partitioned: fc.constant(true),
    partitionEviction: fc.oneof(
      fc.record({ kind: fc.constantFrom('partitionCount', 'tupleCount'), size }),
      fc.record({ kind: fc.constant('partitionAge'), seconds: size }),
    ),
  }),
);
const anyWindow = fc
  .tuple(
    fc.oneof(
      fc.record({
        type: fc.constant('tumbling'),
        eviction: fc.oneof(policy, fc.constant({ kind: 'punct' })),
      }),
      fc.record({ type: fc.constant('sliding'), eviction: policy }),
      fc.record({ type: fc.constant('sliding'), eviction: policy, trigger: policy }),
    ),
    partitioning,
  )
  .map(([window, partitions]): any => ({ ...window, ...partitions }));

test('agrees with a naive model over random policies, keys and clocks', async () => {
  const tuple = fc.record({ k: fc.constantFrom('a', 'b', 'c', 'd'), x: fc.nat(12), y: fc.nat(12) });
  const step = fc.oneof(
    { weight: 12, arbitrary: fc.record({ payload: tuple }) },
    { weight: 6, arbitrary: fc.record({ wait: fc.constantFrom(1, 250, 999, 1000, 2000, 5000) }) },
    { weight: 2, arbitrary: fc.constant({ punct: true }) },
    { weight: 1, arbitrary: fc.constant({ reset: true }) },
  );
  const steps = fc.array(step, { maxLength: 50, size: 'max' });
  const property = fc.property(anyWindow, steps, fc.boolean(), (spec, script: any[], emit) => {
    const real = createView({
      window: formatWindow(spec),
      partitionKey: spec.partitioned ? 'k' : undefined,
      emit,
    });
    const model = new NaiveWindow(spec);
    for (const [i, { payload, wait, punct, reset }] of script.entries()) {
      if (wait) {
        vi.advanceTimersByTime(wait);
        model.advanceClock(wait);
      } else {
        const msg = { payload: payload && { ...payload, i }, punct, reset };
        real.receive(msg);
        model.receive(msg);
      }
      const expected = model.listSnapshotTuples();
      expect(JSON.stringify(real.listTuples())).toBe(JSON.stringify(expected));
      expect([real.window.snapshotTupleCount, real.window.partitions.retainedTuples]).toEqual([
        expected.length,
        model.countRetainedTuples(),
      ]);
    }
    void real.view.close();
    expect(vi.getTimerCount()).toBe(0);
  });
  await fc.assert(property, { seed: 3, numRuns: 500 });
});

test('gives the same result when its timers are late', () => {
  const { window, listTuples, view } = createView({ window: 'sliding, time(3), time(2)' });
  const insert = (name, now) => window.insert(view.ports[0].codec.encode({ name }), now);
  insert('a', 500);
  insert('b', 1500);
  insert('c', 4700);
  expect(listTuples()).toEqual([{ name: 'b' }]);
});

describe('limits', () => {
  const createKeyedMessage = (...keys) => ({ payload: keys.map((k) => ({ k })) });

  test.each([
    [{ window: 'sliding, time(9)', maxTuples: 2 }, /2 tuples; keep a smaller window, or raise maxTuples/],
    [{ window: 'tumbling, count(1)', partitionKey: 'k', maxTuples: 2 }, /raise maxTuples/],
    [{ partitionKey: 'k', maxPartitions: 2 }, /2 partitions; add partitionAge .* or raise maxPartitions/],
  ])('%j refuses more, and keeps what it has', (settings, remedy) => {
    const { receive, listTuples } = createView(settings);
    receive(createKeyedMessage('a', 'b'));
    expect(() => receive(createKeyedMessage('c'))).toThrow(remedy);
    expect(listTuples()).toEqual(createKeyedMessage('a', 'b').payload);
  });

  test.each([
    { window: 'sliding, count(2)' },
    { window: 'tumbling, count(2)' },
    { window: 'sliding, delta(k, 1)' },
    { window: 'tumbling, delta(k, 1)' },
    { window: 'sliding, count(1), partitionCount(2)', partitionKey: 'k' },
    { window: 'sliding, count(1), tupleCount(2)', partitionKey: 'k' },
  ])('%j keeps sliding at exactly the limit', (settings) => {
    const { receive, listTuples } = createView({ ...settings, maxTuples: 2, maxPartitions: 2 });
    receive(createKeyedMessage(1, 2, 3, 4, 5, 6, 7));
    expect(listTuples().at(-1).k).toBeGreaterThanOrEqual(6);
  });

  test('count bytes, and release them as tuples expire', () => {
    const { receive, listTuples } = createView({ window: 'sliding, time(1)', maxMegabytes: 1 });
    const large = { payload: 'x'.repeat(600_000) };
    receive(large);
    expect(() => receive(large)).toThrow(/1 MB.*raise maxMegabytes/);
    vi.advanceTimersByTime(1001);
    receive(large);
    expect(listTuples()).toHaveLength(1);
  });

  test.each([
    { window: 'sliding, count(3)' },
    { window: 'sliding, delta(n, 2)' },
    { window: 'tumbling, count(3)' },
    { window: 'sliding, count(1), partitionCount(3)', partitionBy: ['n'] },
    { window: 'sliding, count(1), tupleCount(3)', partitionBy: ['n'] },
  ])('%j applies the byte limit to a large tuple that replaces a small one', (settings) => {
    const { receive } = createView({ ...settings, maxMegabytes: 1 });
    const insert = (n, size) => receive({ payload: { n, text: 'x'.repeat(size) } });
    for (const n of [1, 2, 3]) insert(n, 1);
    insert(4, 600_000);
    expect(() => insert(5, 600_000)).toThrow(/1 MB.*raise maxMegabytes/);
    for (let n = 5; n < 8; n++) insert(n, 1);
    for (let n = 10; n < 20; n++) insert(n, n < 13 ? 1 : 349_000);
  });
});

describe('window text', () => {
  test.each([
    [' Sliding ,COUNT( 10u ),time(1.5fl) ;', 'sliding, count(10), time(1.5)'],
    ['tumbling,\n punct', 'tumbling, punct()'],
    ['sliding, count(1e3), partitionage(.5)', 'sliding, count(1000), partitioned, partitionAge(0.5)'],
  ])('%j is parsed despite its case, spacing and suffixes', (text, expected) =>
    expect(formatWindow(parseWindow(text))).toBe(expected),
  );

  test.each([
    ['count(3)', /starts with "sliding" or "tumbling"/],
    ['sliding', /needs an eviction policy/],
    ['sliding, count(0)', /whole number from 1/],
    ['sliding, count(1,000)', /without separators/],
    ['sliding, time(5m)', /number of seconds/],
    ['sliding, delta(5)', /needs an attribute and a distance/],
    ['sliding, punct()', /Only a tumbling/],
    ['tumbling, count(1), time(1)', /no trigger/],
    ['sliding, count(1), count(1), count(1)', /at most one trigger/],
    ['sliding, count(1) time(1)', /count\(1\) time\(1\)/],
    ['sliding, partitioned, count(1)', /before "partitioned"/],
    ['sliding, count(1), tupleCount(1), partitionAge(1)', /cannot follow/],
  ])('%j is rejected with the cause', (text, expectedError) =>
    expect(() => parseWindow(text)).toThrow(expectedError),
  );

  test('round-trips through formatWindow and parseWindow', async () => {
    const property = fc.property(anyWindow, (spec) => {
      expect(parseWindow(formatWindow(spec))).toEqual(spec);
    });
    await fc.assert(property, { seed: 3 });
  });

  test('gives a working window or a clear error, whatever is typed into it', async () => {
    const insertion = fc.oneof(
      fc.string({ maxLength: 4 }),
      fc.constantFrom(',', '(', ')', 'e99', '.', '9'.repeat(500)),
    );
    const property = fc.property(
      anyWindow,
      fc.nat(60),
      fc.nat(3),
      insertion,
      (spec, offset, deletedLength, insertedText) => {
        const text = formatWindow(spec);
        try {
          void createView({
            window: text.slice(0, offset) + insertedText + text.slice(offset + deletedLength),
            partitionKey: 'k',
          }).view.close();
        } catch (error) {
          expect(error).toBeInstanceOf(GatewayError);
          expect(String(error)).toMatch(/^Option "ports\[0]\.window"/);
        }
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 3000 });
  });
});
