// DLT_PYTHON names a Python that has `dlt[duckdb]`; without one, `python3` is tried, and else that row has no baseline.
import assert from 'node:assert/strict';
import { execFile, fork } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Agent } from 'undici';
import { createTempDirectory, startNodeRed } from '../support/node-red';
import { measureLoopDelay, measureMedians, measureSeconds } from './measure';

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const SCHEMA =
  'id bigint, name string, city string, level double, price decimal(10,2), active boolean, updated timestamp';
const PROPERTIES = Object.entries({
  id: 'Long',
  name: 'String',
  city: 'String',
  level: 'Double',
  price: 'Decimal',
  active: 'Boolean',
  updated: 'Timestamp',
});
const PAGE = 1000;

const sumTo = (total) => (total * (total + 1)) / 2;

function source(url, more = {}) {
  return {
    id: 'start',
    type: 'http-source',
    url,
    schema: SCHEMA,
    contentField: '$.data',
    paging: { type: 'page' },
    wires: [['sink'], ['end']],
    ...more,
  };
}

/** The core flow: `http request`, and a function that asks for the next page and then sends this one's rows. */
function coreLoop(url, emit) {
  const rows =
    emit === 'row'
      ? 'for (const payload of data) node.send([null, { payload }], false);'
      : 'node.send([null, { payload: data }], false);';
  const func = `const data = msg.payload?.data;
    if (data?.length === 0) return null;
    node.send([{ page: (msg.page ?? 0) + 1 }, null], false);
    if (data) { ${rows} }`;
  const request = {
    type: 'http request',
    method: 'GET',
    ret: 'obj',
    persist: true,
    url: `${url}&page={{page}}`,
  };
  return [
    { id: `core-${emit}`, type: 'function', func, outputs: 2, wires: [[`request-${emit}`], ['sink']] },
    { ...request, id: `request-${emit}`, wires: [[`core-${emit}`]] },
  ];
}

/** The seconds from a message to the node `id` until the last row reaches a sink that only adds up ids. */
async function timeRows(red, id, total) {
  const { sum, elapsed } = await red.evaluate(
    ({ RED }, [first, total]) =>
      new Promise((done) => {
        const [sink, start] = [RED.nodes.getNode('sink'), performance.now()];
        let [count, sum] = [0, 0];
        sink.removeAllListeners('input');
        sink.on('input', ({ payload }) => {
          for (const { id } of Array.isArray(payload) ? payload : [payload])
            [count, sum] = [count + 1, sum + id];
          // The pause lets the run read its last, empty page.
          if (count === total) setTimeout(done, 100, { sum, elapsed: (performance.now() - start) / 1000 });
        });
        RED.nodes.getNode(first).receive({});
      }),
    [id, total],
  );
  assert.deepEqual([sum, red.caught], [sumTo(total), []]);
  return elapsed;
}

/** undici and JSON.parse, with nothing else. */
async function bareRead(url, total) {
  const { origin, pathname, search } = new URL(url);
  const agent = new Agent();
  let sum = 0;
  const elapsed = await measureSeconds(async () => {
    for (let page = 1, count = 0; count < total; page++) {
      const { body } = await agent.request({
        origin,
        path: `${pathname}${search}&page=${page}`,
        method: 'GET',
      });
      for (const { id } of JSON.parse(await body.text()).data) [count, sum] = [count + 1, sum + id];
    }
  });
  await agent.close();
  assert.equal(sum, sumTo(total));
  return elapsed;
}

/** Runs the source to its end message. */
async function sync(red, total) {
  const end = await red.evaluate(
    ({ RED }) =>
      new Promise((done) => {
        RED.nodes.getNode('end').on('input', ({ payload }) => done(payload));
        RED.nodes.getNode('start').receive({});
      }),
  );
  assert.deepEqual([end.complete, end.rows, red.caught], [true, total, []]);
}

async function withNodeRed(flow, work) {
  const red = await startNodeRed({ flow });
  try {
    return await work(red);
  } finally {
    await red.stop();
  }
}

async function messages(report, createUrl) {
  await withNodeRed([], async (red) => {
    const against = 'http request loop, untyped';
    for (const total of [1000, 100_000 * SCALE]) {
      const url = createUrl(total, Math.min(PAGE, total / 10));
      const large = total > 1000;
      const rows = `${total.toLocaleString('en-US')} typed rows`;
      await red.deploy(
        ['row', 'page'].flatMap((emit) => [source(url, { id: emit, emit }), ...coreLoop(url, emit)]),
      );
      const [bare, byRow, coreByRow, paged, corePaged] = await measureMedians(15, [
        () => bareRead(url, total),
        ...['row', 'core-row', 'page', 'core-page'].map((id) => () => timeRows(red, id, total)),
      ]);
      const common = { unit: 'rows/s', against, bare: total / bare };
      report({
        ...common,
        work: `${rows}, a message a row`,
        ours: total / byRow,
        baseline: total / coreByRow,
        atLeast: (large && 1.2) || undefined,
      });
      report({
        ...common,
        work: `${rows}, a message a page`,
        ours: total / paged,
        baseline: total / corePaged,
      });
      if (large)
        report({
          work: `${rows}, a message a page: time`,
          unit: 'ms',
          ours: paged * 1000,
          baseline: bare * 1000,
          against: 'bare undici and JSON.parse',
          atMost: 2,
        });
    }

    const slow = `${createUrl(2000, 10)}&latency=20`;
    await red.deploy([source(slow, { parallelism: 8 }), ...coreLoop(slow, 'row')]);
    const [ours] = await measureMedians(3, [async () => 200 / (await timeRows(red, 'start', 2000))]);
    const baseline = 200 / (await timeRows(red, 'core-row', 2000));
    report({
      work: '200 pages at 20 ms latency, parallelism 8',
      unit: 'pages/s',
      ours,
      baseline,
      against,
      bare: 8 / 0.02,
      atLeast: 6,
    });

    const total = 300_000 * SCALE;
    await red.deploy([
      source(`${createUrl(total, total)}&page=1`, { paging: undefined, wires: [[], ['end']] }),
    ]);
    const work = `Event-loop delay (p99), one page of ${total.toLocaleString('en-US')} rows`;
    report({ work, unit: 'ms', ours: await measureLoopDelay(red, () => sync(red, total)), atMost: 50 });
  });
}

/** A sync into a fresh store, in a fresh Node-RED. */
function intoStore(url, total) {
  const properties = PROPERTIES.map(([name, type]) => ({ name, type }));
  const flow = [
    source(url, { incremental: { name: 'bench' } }),
    { id: 'table', type: 'kps-table', name: 'readings', properties },
    { id: 'sink', type: 'kps-store', table: 'table' },
  ];
  return withNodeRed(flow, async (red) => {
    await red.evaluate(({ require }) => {
      // The store's file is mapped into memory. The system drops those pages at will, so they are counted apart where it can tell.
      const status = () => require('node:fs').readFileSync('/proc/self/status', 'utf8');
      const own = () =>
        process.platform === 'linux'
          ? Number(/RssAnon:\s*(\d+)/.exec(status())![1]) * 1024
          : process.memoryUsage.rss();
      globalThis.peak = 0;
      setInterval(() => (globalThis.peak = Math.max(globalThis.peak, own())), 20).unref();
    });
    let elapsed;
    const delay = await measureLoopDelay(
      red,
      async () => (elapsed = await measureSeconds(() => sync(red, total))),
    );
    const [own, resident] = await red.evaluate(() => [
      globalThis.peak / 2 ** 20,
      process.resourceUsage().maxRSS / 1024,
    ]);
    assert.equal((await red.request(`/api/kps/readings/${total}`)).json.name, `sensor-${total}`);
    return { rate: total / elapsed, delay, own, resident };
  });
}

async function store(report, createUrl) {
  const [few, many] = [100_000 * SCALE, 1_000_000 * SCALE];
  const [small, large] = [
    await intoStore(createUrl(few, PAGE), few),
    await intoStore(createUrl(many, PAGE), many),
  ];
  const work = `${many.toLocaleString('en-US')} rows into kps-store`;
  const against = 'a tenth of the rows';
  report({ work, unit: 'rows/s', ours: large.rate, baseline: small.rate, against });
  report({
    work: `${work}: peak memory`,
    unit: 'MB',
    ours: large.own,
    baseline: small.own,
    against,
    atMost: 1.3,
  });
  report({
    work: `${work}: peak memory with mapped files`,
    unit: 'MB',
    ours: large.resident,
    baseline: small.resident,
    against,
  });
  report({ work: `${work}: event-loop delay (p99)`, unit: 'ms', ours: large.delay, atMost: 50 });
}

/** The seconds that dlt takes, or undefined where it is not installed. */
async function dltSeconds(url, total) {
  const env = { ...process.env, RUNTIME__DLTHUB_TELEMETRY: 'false' };
  const python = (...args) => promisify(execFile)(process.env.DLT_PYTHON ?? 'python3', args, { env });
  if (!process.env.DLT_PYTHON && !(await python('-c', 'import dlt, duckdb').catch(() => false)))
    return undefined;
  const directory = createTempDirectory();
  try {
    Object.assign(env, { DLT_DATA_DIR: directory });
    const result = JSON.parse((await python(join(__dirname, 'dlt_rest.py'), url, directory)).stdout);
    assert.deepEqual([result.count, result.sum], [total, sumTo(total)]);
    return result.seconds;
  } finally {
    rmSync(directory, { recursive: true });
  }
}

async function stream(report, createUrl) {
  const total = 1_000_000 * SCALE;
  const url = createUrl(total, PAGE);
  const sink = {
    id: 'sink',
    type: 'stream-view-format',
    stream: 'readings',
    view: 'typed',
    format: 'json',
    schema: SCHEMA,
  };
  let elapsed;
  const delay = await withNodeRed([source(url, { emit: 'page' }), sink], (red) =>
    measureLoopDelay(red, async () => {
      elapsed = await measureSeconds(async () => {
        await sync(red, total);
        const query = 'SELECT count(*) AS count, sum(id) AS sum FROM stream_readings_view_typed';
        const { json } = await red.request('/v3/namespaces/default/query', { json: { query } });
        assert.deepEqual(json.rows ?? json, [{ count: total, sum: sumTo(total) }]);
      });
    }),
  );
  const dlt = await dltSeconds(url, total);
  const work = `${total.toLocaleString('en-US')} rows from an API into a stream, ready to query`;
  const comparison = dlt && { baseline: total / dlt, against: "dlt's REST source into DuckDB", atLeast: 3 };
  report({ work, unit: 'rows/s', ours: total / elapsed, ...comparison });
  report({ work: `${work}: event-loop delay (p99)`, unit: 'ms', ours: delay, atMost: 50 });
}

export default async function (report) {
  const api = fork(join(__dirname, 'paged-api.mjs'), { execArgv: [] });
  const [port] = await once(api, 'message');
  const createUrl = (total, size) => `http://127.0.0.1:${port}/rows?total=${total}&size=${size}`;
  try {
    // BENCH_PART picks one of them.
    for (const [name, part] of Object.entries({ messages, store, stream })) {
      if ((process.env.BENCH_PART ?? name) !== name) continue;
      // No contestant should pay for rendering the pages.
      if (part !== messages) await bareRead(createUrl(1_000_000 * SCALE, PAGE), 1_000_000 * SCALE);
      await part(report, createUrl);
    }
  } finally {
    api.kill();
  }
}
