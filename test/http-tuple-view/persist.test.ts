import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { options } from '../../nodes/http-tuple-view/options';
import { TupleView } from '../../nodes/http-tuple-view/view';
import { readOptions } from '../../nodes/lib/options/read';
import { createTempDirectory, startNodeRed } from '../support/node-red';
import { createViewNode, toMessages, TUPLES } from './helpers';

describe('with a simulated clock', () => {
  let directory, sent, warnings, saveResults;
  beforeEach(() => {
    vi.useFakeTimers({
      toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'performance', 'Date'],
    });
    directory = createTempDirectory();
    sent = [];
    warnings = [];
    saveResults = [];
  });
  afterEach(() => {
    vi.useRealTimers();
    rmSync(directory, { recursive: true });
  });

  async function openView(settings, path = directory) {
    const view = new TupleView(readOptions(options, createViewNode(settings)), {
      send: (msg) => sent.push(msg),
      clone: structuredClone,
    });
    view.startPersistence(path, {
      onWarning: (text) => warnings.push(text),
      onSaved: (error) => saveResults.push(error),
    });
    await view.restoring;
    return view;
  }

  const listTuples = (view) =>
    [...view.ports[0].window.partitions].flatMap(({ snapshot: { tuples, startIndex, endIndex } }) =>
      tuples.slice(startIndex, endIndex).map(({ json }) => JSON.parse(json)),
    );
  const getFilePath = () => join(directory, readdirSync(directory)[0]);

  test.each([
    'sliding, count(4)',
    'sliding, count(4), count(3)',
    'sliding, count(2), count(5)',
    'sliding, time(5)',
    'sliding, time(5), time(2)',
    'sliding, delta(x, 2.5), delta(x, 1.5)',
    'sliding, count(3), partitionCount(2)',
    'sliding, count(3), tupleCount(5)',
    'sliding, count(3), partitionAge(3)',
    'tumbling, count(3)',
    'tumbling, time(4)',
    'tumbling, delta(x, 2.5)',
  ])('%s behaves as if it had never been restarted', async (window) => {
    const settings = { window, partitionKey: 'k', emit: true, emitEvictions: true };
    const run = async (restarts) => {
      let view = await openView(settings, join(directory, String(restarts)));
      const history: unknown[] = [];
      for (const [index, k] of 'abaacbbbcaabacccab'.split('').entries()) {
        void view.receive({ payload: { k, x: index * 0.7 } });
        if (restarts && index % 4 === 2) {
          await view.close();
          view = await openView(settings, join(directory, String(restarts)));
        }
        await vi.advanceTimersByTimeAsync(index % 3 === 0 ? 1250 : 0);
        history.push(
          listTuples(view),
          sent.splice(0).toSorted((a, b) => a.partition.localeCompare(b.partition)),
        );
      }
      await view.close();
      return history;
    };
    expect(await run(true)).toEqual(await run(false));
    expect(warnings).toEqual([]);
  });

  async function reopenAfter(settings, downtimeMs, fill) {
    const view = await openView(settings);
    await fill(view);
    await view.close();
    sent.length = 0;
    vi.advanceTimersByTime(downtimeMs);
    const reopened = await openView(settings);
    const tuples = listTuples(reopened);
    await reopened.close();
    return tuples;
  }

  test('tuples expire by their original arrival time', async () => {
    const tuples = await reopenAfter({ window: 'sliding, time(10)' }, 5000, (view) => {
      view.receive({ payload: { n: 1 } });
      vi.advanceTimersByTime(6000);
      view.receive({ payload: { n: 2 } });
    });
    expect(tuples).toEqual([{ n: 2 }]);
  });

  test.each([
    ['tumbling, time(10)', [{ payload: [{ k: 'a' }] }, { payload: [] }]],
    ['sliding, time(300), time(1)', [{ payload: [] }]],
    ['sliding, count(1), partitionAge(60)', [{ evicted: true, partition: 'a' }]],
  ])('after an hour of downtime, %s emits %j', async (window, expected) => {
    const settings = { window, partitionKey: 'k', emit: true, emitEvictions: true };
    expect(await reopenAfter(settings, 3_600_000, (view) => view.receive({ payload: { k: 'a' } }))).toEqual(
      [],
    );
    expect(sent).toMatchObject(expected);
  });

  test('restored tuples are emitted in message form', async () => {
    const settings = {
      window: 'tumbling, punct()',
      partitionKey: 'k',
      schema: 'k blob, n long, d decimal, f double, jsonString string',
      emit: true,
    };
    const k = Buffer.from('k');
    await reopenAfter(settings, 0, (view) =>
      view.receive({ payload: { k, n: 2n ** 60n, d: '1.50', f: NaN, jsonString: '[1]' } }),
    );
    const view = await openView(settings);
    void view.receive({ punct: true });
    expect(sent).toMatchObject([
      { partition: k, payload: [{ k, n: '1152921504606846976', d: '1.50', f: NaN, jsonString: [1] }] },
    ]);
    await view.close();
  });

  test('a window is saved once a minute, and only if it has changed', async () => {
    const view = await openView({});
    void view.receive({ payload: { n: 1 } });
    await vi.advanceTimersByTimeAsync(59_999);
    expect(readdirSync(directory)).toEqual([]);
    await vi.advanceTimersByTimeAsync(1);
    await vi.waitFor(() => expect(saveResults).toEqual([undefined]), 20_000);
    await vi.advanceTimersByTimeAsync(180_000);
    await view.close();
    expect(saveResults).toEqual([undefined]);
  });

  test('a failed save is reported', async () => {
    const view = await openView({}, join(directory, 'blocked'));
    writeFileSync(join(directory, 'blocked'), '');
    void view.receive({ payload: { n: 1 } });
    await view.close();
    expect(saveResults).toEqual([expect.stringMatching(/^Cannot save the window of port "port0".*EEXIST/)]);
  });

  test.each([{ window: 'sliding, count(5)' }, { partitionKey: 'n' }, { schema: 'n int' }])(
    'the changed definition %j starts empty, with a warning',
    async (settings) => {
      await reopenAfter({}, 0, (view) => view.receive({ payload: { n: 1 } }));
      const view = await openView(settings);
      expect([listTuples(view), warnings]).toEqual([
        [],
        [expect.stringMatching(/starts empty: its window.* changed/)],
      ]);
      await view.close();
    },
  );

  test.each([
    ['empty', () => Buffer.alloc(0)],
    ['truncated', (bytes) => bytes.subarray(0, -4)],
    ['corrupted', (bytes) => Buffer.from(bytes).fill(7, bytes.length >> 1, (bytes.length >> 1) + 2)],
    ['newer', (bytes) => gzipSync(gunzipSync(bytes).toString().replace('"version":1', '"version":2'))],
  ])('a file that is %s is kept aside, and the window starts empty', async (_, damage) => {
    await reopenAfter({ window: 'sliding, count(9999)' }, 0, (view) =>
      view.receive({ payload: Array.from({ length: 5000 }, (_, n) => ({ n })) }),
    );
    const path = getFilePath();
    const damaged = damage(readFileSync(path));
    writeFileSync(path, damaged);
    const view = await openView({ window: 'sliding, count(9999)' });
    expect(warnings).toEqual([expect.stringContaining(`starts empty: cannot load ${path}.unreadable`)]);
    void view.receive({ payload: { n: 'new' } });
    expect([listTuples(view), view.ports[0].window.snapshotTupleCount]).toEqual([[{ n: 'new' }], 1]);
    await view.close();
    expect(readFileSync(`${path}.unreadable`).equals(damaged)).toBe(true);
  });
});

describe('in Node-RED', () => {
  let red;
  beforeAll(async () => (red = await startNodeRed()));
  afterAll(() => red.stop());

  test('a window holds the same bytes after a deploy and after a restart', async () => {
    const flow = [createViewNode({ persist: true, window: 'sliding, count(9999)', partitionKey: 'k' })];
    await red.deploy(flow);
    const batch = Array.from({ length: 5000 }, (_, n) => ({ k: n % 3, text: 'é\u2028"\n😀' }));
    await red.send('view', ...toMessages({ k: 'z', n: 2n ** 60n }, batch));
    await expect.poll(() => red.status('view').text).toMatch(/^5001 tuples/);
    const read = () =>
      Promise.all([TUPLES, '/view/ports/input/0/info'].map(async (path) => (await red.request(path)).text));
    const expected = await read();
    await red.deploy(flow);
    expect(await read()).toEqual(expected);

    await red.deploy(flow);
    await red.send('view', { payload: { k: 'z', n: 'during the restore' } });
    await red.kill('SIGTERM');
    await red.start();
    expect((await red.request(`${TUPLES}?partition=z&attribute=n`)).text).toBe(
      '[{"n":1152921504606846976},{"n":"during the restore"}]\n',
    );
    expect(red.log).not.toMatch(/\[(?:warn|error)\] \[http-tuple-view/);
  });

  test('a second node with the same name neither starts nor overwrites the file', async () => {
    const first = createViewNode({ persist: true, name: 'shared' });
    const listener = { id: 'listener', type: 'datagate-listener', host: '127.0.0.1', port: 0 };
    await red.deploy([
      listener,
      first,
      { ...first, id: 'samePath' },
      { ...first, id: 'otherServer', listener: 'listener' },
    ]);
    await red.send('view', { payload: { n: 1 } });
    await expect.poll(() => red.status('otherServer').text).toMatch(/"persist".*rename one/);
    await red.deploy([{ ...first, id: 'newId' }]);
    expect((await red.request('/shared/ports/input/0/tuples')).json).toEqual([{ n: 1 }]);
  });

  test('a changed definition is logged, and a node without persist writes nothing', async () => {
    await red.deploy([createViewNode({ persist: true })]);
    expect((await red.request(TUPLES)).json).toEqual([]);
    await expect.poll(() => red.log).toMatch(/\[warn\].*starts empty/);
    await red.deploy([createViewNode({ name: 'transient' })]);
    await red.send('view', { payload: { n: 1 } });
    await red.deploy([]);
    expect(readdirSync(join(red.userDir, 'datagate/windows')).sort()).toEqual([
      expect.stringMatching(/^shared-0\./),
      expect.stringMatching(/^view-0\.\w{12}\.jsonl\.gz$/),
    ]);
  });
});
