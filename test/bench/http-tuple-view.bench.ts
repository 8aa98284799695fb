import assert from 'node:assert/strict';
import { createViewNode } from '../http-tuple-view/helpers';
import { startNodeRed } from '../support/node-red';
import { measureRates, createRequestLoad, measureRequestRate } from './load';
import {
  createCoreEndpoint,
  withBareServer,
  AUTH_HEADERS,
  measureLoopDelay,
  measureMedians,
  measureSeconds,
  EXPRESS_SETTINGS,
} from './measure';

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const MILLION = Math.round(1_000_000 * SCALE);
const MANY = Math.round(100_000 * SCALE);
const PORT = '/view/ports/input/0';
const TUPLES = `${PORT}/tuples`;
const CORE = 'core nodes';
const formatCount = (number) => number.toLocaleString('en-US');

/** Runs inside Node-RED. It defines `bench.reading`, and `bench.feed`, which resolves to messages a second. */
function installFeeder({ RED }) {
  const reading = (n, keys = 1) => ({
    id: `sensor-${n % keys}`,
    n,
    time: '2026-03-09T09:00:00.000Z',
    no2: (n % 900) / 10,
    temperature: (n % 300) / 10,
    ok: true,
  });
  const yieldToEventLoop = () => new Promise(setImmediate);
  const feed = async (id, from, total, keys, batch = 1) => {
    const node = RED.nodes.getNode(id);
    const start = performance.now();
    for (let n = from; n < from + total; n += batch) {
      const payload =
        batch === 1 ? reading(n, keys) : Array.from({ length: batch }, (_, i) => reading(n + i, keys));
      node.receive({ payload });
      if (n % 1000 === 0) await yieldToEventLoop();
    }
    await yieldToEventLoop();
    return (1000 * total) / (performance.now() - start);
  };
  globalThis.bench = { reading, feed };
}

const feed = (red, ...args) => red.evaluate((_, list) => globalThis.bench.feed(...list), args);

/** The usual hand-built window: an array a key in flow context. */
function createCoreWindow(size) {
  const keep = `const rows = flow.get(msg.payload.id) ?? []; rows.push(msg.payload);
    if (rows.length > ${size}) rows.shift(); flow.set(msg.payload.id, rows);`;
  return [
    { id: 'keep', type: 'function', func: keep, outputs: 0 },
    ...createCoreEndpoint('core', 'get', '/core', "msg.payload = flow.get('sensor-0'); return msg;"),
    ...createCoreEndpoint(
      'some',
      'get',
      '/some',
      "msg.payload = flow.get('sensor-0').map(({ n, no2 }) => ({ n, no2 })); return msg;",
    ),
  ];
}

async function fillWindows(red, size, options = {}, keys = 1) {
  await red.deploy([
    createViewNode({ window: `sliding, count(${size})`, ...options }),
    ...createCoreWindow(size),
  ]);
  for (const id of ['view', 'keep']) await feed(red, id, 0, size * keys, keys);
}

const createRowVerifier = (size) => (text) => {
  const rows = JSON.parse(text);
  assert.equal(rows.length, size);
  assert.equal(rows.at(-1).n - rows[0].n, size - 1);
};

/** Sends a tuple a millisecond to one node while `work` runs. */
async function whileFeeding(red, id, from, work) {
  await red.evaluate(
    ({ RED }, [target, first]) => {
      const start = performance.now();
      let sent = 0;
      globalThis.bench.timer = setInterval(() => {
        while (sent < performance.now() - start)
          RED.nodes.getNode(target).receive({ payload: globalThis.bench.reading(first + sent++) });
      }, 1);
    },
    [id, from],
  );
  const result = await work();
  await red.evaluate(() => clearInterval(globalThis.bench.timer));
  return result;
}

async function measureReads(
  report,
  red,
  { headers = {}, suffix = '', goal = undefined as number | undefined } = {},
) {
  const rate = (path, size) => measureRequestRate(red.port, [{ path, headers }], createRowVerifier(size));
  const compare = async (paths, size) => {
    const [ours, baseline] = await measureRates(
      paths.map((path) => createRequestLoad(red.port, [{ path, headers }], createRowVerifier(size))),
    );
    return { ours, baseline };
  };
  const row = (work, figures) => report({ work: work + suffix, unit: 'req/s', against: CORE, ...figures });
  for (const [size, atLeast] of [
    [100, 8],
    [1000, 16],
  ]) {
    await fillWindows(red, size);
    const figures = await compare([TUPLES, '/core'], size);
    row(`Read a ${formatCount(size)}-row window`, { ...figures, atLeast: goal ?? atLeast });
  }
  if (!goal) {
    row('Read two attributes of a 1,000-row window', {
      ...(await compare([`${TUPLES}?attribute=n&attribute=no2`, '/some'], 1000)),
      atLeast: 2,
    });
  }
  row('Read a 1,000-row window taking 1,000 tuples a second', {
    ours: await whileFeeding(red, 'view', 1000, () => rate(TUPLES, 1000)),
    baseline: await whileFeeding(red, 'keep', 1000, () => rate('/core', 1000)),
    atLeast: goal ?? 6,
  });
}

async function measureAgainstBareServer(report, red) {
  for (const size of [100, 1000]) {
    await fillWindows(red, size);
    const createLoad = (port) => createRequestLoad(port, [{ path: TUPLES }], createRowVerifier(size));
    const [ours, baseline] = await withBareServer((await red.request(TUPLES)).text, (port) =>
      measureRates([red.port, port].map(createLoad)),
    );
    const work = `Read a ${formatCount(size)}-row window, alternating with a bare server`;
    report({ work, unit: 'req/s', ours, baseline, against: 'bare server', atLeast: 0.85 });
  }
}

/** The best of three runs, once the window is full and each insert also evicts. */
async function measureInsertRate(red, id, from, total, keys) {
  const rates: number[] = [];
  for (const run of [0, 1, 2]) rates.push(await feed(red, id, from + run * total, total, keys));
  return Math.max(...rates);
}

async function measureInserts(report, red) {
  for (const [size, keys, atLeast] of [
    [100, 10, 1],
    [MANY, 2, 10],
  ]) {
    await fillWindows(red, size, { partitionKey: 'id' }, keys);
    const total = size > 100 ? MANY / 10 : MANY;
    const ours = await measureInsertRate(red, 'view', size * keys, total, keys);
    const baseline = await measureInsertRate(red, 'keep', size * keys, total, keys);
    const [last] = (await red.request(`${TUPLES}?partition=sensor-0&offset=${size - 1}`)).json;
    assert.equal(last.n, size * keys + 3 * total - keys);
    const work = `Insert into a partitioned window of ${formatCount(size)} rows a key`;
    report({ work, unit: 'msg/s', ours, baseline, against: 'function node', atLeast });
  }
}

async function measurePartitionReads(report, red) {
  const rates: number[] = [];
  for (const keys of [10, MANY]) {
    await red.deploy([createViewNode({ window: 'sliding, count(5)', partitionKey: 'id' })]);
    await feed(red, 'view', 0, 5 * keys, keys, 10);
    // The same number of partitions is asked for in both, spread over all that there are.
    const ids = Array.from({ length: 10 }, (_, index) => `sensor-${(index * keys) / 10}`);
    const requests = ids.map((id) => ({ id, path: `${TUPLES}?partition=${id}` }));
    const verify = (text, { id }) => assert.equal(JSON.parse(text)[4].id, id);
    rates.push(await whileFeeding(red, 'view', 0, () => measureRequestRate(red.port, requests, verify)));
  }
  const allIds = Array.from({ length: MANY }, (_, index) => `sensor-${index}`);
  const scattered = await measureRequestRate(
    red.port,
    allIds.map((id) => ({ id, path: `${TUPLES}?partition=${id}` })),
    (text, { id }) => assert.equal(JSON.parse(text)[4].id, id),
  );
  const common = { unit: 'req/s', baseline: rates[0], against: 'among 10' };
  report({ ...common, work: `Read one partition among ${formatCount(MANY)}`, ours: rates[1], atLeast: 0.8 });
  report({
    ...common,
    work: `Read each of ${formatCount(MANY)} partitions in turn, none cached`,
    ours: scattered,
  });
}

/** Counts one character in a response, up to `maxCount`, without buffering it. */
async function countOccurrences(url, character, maxCount = Infinity) {
  let count = 0;
  for await (const chunk of (await fetch(url)).body!) {
    const bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    for (let offset = bytes.indexOf(character); offset !== -1; offset = bytes.indexOf(character, offset + 1))
      count++;
    if (count >= maxCount) break;
  }
  return count;
}

async function measureBulk(report, red, work, job) {
  let elapsedSeconds = 0;
  const delay = await measureLoopDelay(red, async () => (elapsedSeconds = await measureSeconds(job)));
  report({ work, unit: 'rows/s', ours: MILLION / elapsedSeconds });
  report({ work: '… event-loop delay meanwhile, 99th percentile', unit: 'ms', ours: delay, atMost: 50 });
}

async function measureMillionRows(report, red) {
  const rates: number[] = [];
  for (const size of [100, MILLION]) {
    await red.deploy([createViewNode({ window: `sliding, count(${size})` })]);
    const load = () => feed(red, 'view', 0, MILLION, 1, 1000);
    await (size === 100
      ? load()
      : measureBulk(report, red, `Insert ${formatCount(MILLION)} rows in batches of 1,000`, load));
    rates.push(await measureInsertRate(red, 'view', MILLION, MANY * 2, 1));
  }
  const work = `Insert into a window of ${formatCount(MILLION)} rows`;
  report({ work, unit: 'msg/s', ours: rates[1], baseline: rates[0], against: 'of 100', atLeast: 0.7 });

  const read = (path, character, expected) => async () =>
    assert.equal(await countOccurrences(red.url + path, character, expected), expected);
  await measureBulk(report, red, `Read ${formatCount(MILLION)} rows as JSON`, read(TUPLES, 123, MILLION));
  await measureBulk(
    report,
    red,
    `Read ${formatCount(MILLION)} rows as CSV`,
    read(`${TUPLES}?format=csv`, 10, MILLION + 1),
  );
  const [jsonSeconds, csvSeconds] = await measureMedians(3, [
    () => measureSeconds(read(TUPLES, 123, MILLION)),
    () => measureSeconds(read(`${TUPLES}?format=csv`, 10, MILLION + 1)),
  ]);
  report({
    work: `The time to read ${formatCount(MILLION)} rows as CSV`,
    unit: 's',
    ours: csvSeconds,
    baseline: jsonSeconds,
    against: 'as JSON',
    atMost: 2,
  });
  // Each tuple has one Z, in its time.
  await measureBulk(
    report,
    red,
    `Read ${formatCount(MILLION)} rows as events`,
    read(`${PORT}/events`, 90, MILLION),
  );
}

async function measureStats(report, red) {
  const insertRates: number[] = [];
  const readRates: number[] = [];
  for (const size of [100, MANY]) {
    await red.deploy([
      createViewNode({ window: `sliding, count(${size})`, emit: true, emitFormat: 'stats' }),
    ]);
    await feed(red, 'view', 0, size, 1, 100);
    const total = Math.round(MANY / 5);
    insertRates.push(await measureInsertRate(red, 'view', size, total, 1));
    const verify = (text) => {
      const { count, min, max, mean } = JSON.parse(text)[0].attributes.n;
      assert.deepEqual([count, max - min, mean], [size, size - 1, (min + max) / 2]);
    };
    verify((await red.request(`${PORT}/stats`)).text);
    const readStats = () => measureRequestRate(red.port, [{ path: `${PORT}/stats` }], verify);
    readRates.push(await whileFeeding(red, 'view', size + 3 * total, readStats));
  }
  const reportRates = (work, unit, [baseline, ours]: number[]) =>
    report({ work, unit, ours, baseline, against: 'of 100', atLeast: 0.7 });
  reportRates(`Insert and emit the statistics of ${formatCount(MANY)} rows`, 'msg/s', insertRates);
  reportRates(
    `Read the statistics of ${formatCount(MANY)} rows taking 1,000 tuples a second`,
    'req/s',
    readRates,
  );
}

async function measurePersistence(report, red) {
  const flow = [createViewNode({ window: `sliding, count(${MILLION})`, persist: true })];
  await red.deploy(flow);
  await red.request(TUPLES);
  await feed(red, 'view', 0, MILLION, 1, 1000);
  const restore = async () => {
    await red.deploy(flow);
    assert.equal((await red.request(`${TUPLES}?offset=${MILLION - 1}`)).json[0].n, MILLION - 1);
  };
  for (const [verb, job] of [
    ['Save', () => red.deploy([])],
    ['Restore', restore],
  ] as const) {
    await measureBulk(report, red, `${verb} a persisted window of ${formatCount(MILLION)} rows`, job);
  }
}

async function withNodeRed(settings, work) {
  const red = await startNodeRed({ settings });
  try {
    await red.evaluate(installFeeder);
    await work(red);
  } finally {
    await red.stop();
  }
}

/** `BENCH_PARTS` is a regular expression that selects among these names. */
const PARTS = {
  reads: [{}, measureReads],
  express: [
    EXPRESS_SETTINGS,
    (report, red) =>
      measureReads(report, red, { headers: AUTH_HEADERS, suffix: ', through RED.httpNode', goal: 1.3 }),
  ],
  bare: [{}, measureAgainstBareServer],
  inserts: [{}, measureInserts],
  partitions: [{}, measurePartitionReads],
  million: [{}, measureMillionRows],
  stats: [{}, measureStats],
  persist: [{}, measurePersistence],
} as const;

export default async function (report) {
  for (const [name, [settings, measure]] of Object.entries(PARTS)) {
    if (new RegExp(process.env.BENCH_PARTS ?? '').test(name))
      await withNodeRed(settings, (red) => measure(report, red));
  }
}
