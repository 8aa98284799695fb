import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { createStoreNode, createTable, range } from '../kps-store/nodes';
import { startNodeRed } from '../support/node-red';
import { measureRates, createRequestLoad } from './load';
import { measureLoopDelay, measureSeconds } from './measure';

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const SIZES = { small: 10_000 * SCALE, large: 1_000_000 * SCALE };
const WRITE_ROWS = 50_000 * SCALE;
const UNINDEXED_ROWS = 100_000 * SCALE;
const BATCH_ROWS = 1000;
const PAGE_ROWS = 100;
const EPOCH = Date.UTC(2026, 0, 1);

const formatCount = (count) => count.toLocaleString('en-US');
/** Each row has its own time, in the reverse of key order, and one of 10 prices. */
const createReading = (id) => ({ id, time: new Date(EPOCH - id * 1000).toISOString(), price: id % 10 });

async function writeRows(red, alias, rowCount, createRow, method = 'POST') {
  for (let first = 0; first < rowCount; first += BATCH_ROWS) {
    const json = range(Math.min(BATCH_ROWS, rowCount - first), (index) => createRow(first + index));
    assert.ok((await red.request(`/api/kps/${alias}`, { method, json })).status < 300);
  }
}

async function benchmarkIndexes(report, red) {
  await red.deploy(
    Object.keys(SIZES).map((name) =>
      createTable(name, 'id Integer, time Timestamp indexed, price Decimal indexed'),
    ),
  );
  for (const [alias, rowCount] of Object.entries(SIZES)) await writeRows(red, alias, rowCount, createReading);
  const getTime = (id) => createReading(id).time;
  const queries: any = [
    [
      'Indexed range of 100 rows',
      (id) => `time[lte]=${getTime(id)}&time[gt]=${getTime(id + PAGE_ROWS)}`,
      (id) => id,
    ],
    [
      'First 100 rows of an open indexed range, sorted',
      (id) => `time[lte]=${getTime(id)}&sort=-time`,
      (id) => id,
    ],
    ['First 100 rows by an index with many ties, descending', () => 'sort=-price', () => 9],
  ];
  for (const [name, createQuery, getFirstId] of queries) {
    const createLoad = (alias) => {
      const ids = range(2000, (index) => (index * 104_729) % (SIZES[alias] - PAGE_ROWS));
      const requests = ids.map((id) => ({ path: `/api/kps/${alias}?${createQuery(id)}`, id }));
      return createRequestLoad(red.port, requests, (text, { id }) => {
        const rows = JSON.parse(text);
        assert.deepEqual([rows.length, rows[0]], [PAGE_ROWS, createReading(getFirstId(id))]);
      });
    };
    const [baseline, ours] = (await measureRates([createLoad('small'), createLoad('large')], 0.4)).map(
      (rate) => 1e6 / rate,
    );
    const work = `${name}, of ${formatCount(SIZES.large)}`;
    report({ work, unit: 'µs', ours, baseline, against: `of ${formatCount(SIZES.small)}`, atMost: 1.5 });
  }

  const getMegabytes = () => statSync(join(red.userDir, 'datagate/kps/large.mdb')).size / 2 ** 20;
  const baseline = getMegabytes();
  const ours = await measureSeconds(() => red.request('/api/kps/large?all=true', { method: 'DELETE' }));
  report({ work: `Clear ${formatCount(SIZES.large)} rows`, unit: 's', ours });
  report({
    work: 'File size after the clear',
    unit: 'MB',
    ours: getMegabytes(),
    baseline,
    against: 'before',
  });
}

async function benchmarkScans(report, red) {
  await red.deploy([createTable('scanned', 'id Integer, time Timestamp, price Decimal')]);
  await writeRows(red, 'scanned', UNINDEXED_ROWS, createReading);
  const list = (query) => red.request(`/api/kps/scanned?${query}`);
  const jobs = {
    [`Sort ${formatCount(UNINDEXED_ROWS)} rows without an index`]: async () =>
      assert.deepEqual((await list('sort=price,time&limit=1')).json, [createReading(UNINDEXED_ROWS - 10)]),
    'Export them as CSV': async () =>
      assert.equal((await list('format=csv')).text.split('\n').length, UNINDEXED_ROWS + 2),
  };
  for (const [work, job] of Object.entries(jobs)) {
    let ours;
    const delay = await measureLoopDelay(red, async () => (ours = await measureSeconds(job)));
    report({ work, unit: 's', ours });
    report({ work: 'Event-loop delay meanwhile, p99', unit: 'ms', ours: delay, atMost: 50 });
  }
}

async function benchmarkWriteOptions(report, red) {
  const properties = 'id Integer, mail String, version Integer, pin String';
  const options = { readKey: 'mail' };
  await red.deploy([
    createTable('plain', properties, options),
    createTable('secondary', properties, options),
    createTable('versioned', properties, { ...options, versionProperty: 'version' }),
    createTable('expiring', properties, { ...options, ttlSeconds: 3600 }),
    createTable('encrypted', `${properties} encrypted`, {
      ...options,
      credentials: { encryptionKey: 'bench' },
    }),
    createStoreNode('mirror', 'plain', { operation: 'mirror', wires: [['sink']] }),
    { id: 'sink', type: 'junction' },
  ]);
  const measureUpdates = async (alias) => {
    const createRow = (version) => (id) => ({
      id: alias === 'secondary' ? undefined : id,
      mail: `m${id}`,
      version,
      pin: `${id}`,
    });
    await writeRows(red, alias, WRITE_ROWS, createRow(1));
    const duration = await measureSeconds(() => writeRows(red, alias, WRITE_ROWS, createRow(2), 'PUT'));
    const { json, headers } = await red.request(`/api/kps/${alias}?limit=1`);
    assert.deepEqual([json[0].version, headers['content-range']], [2, `items 0-0/${WRITE_ROWS}`]);
    return WRITE_ROWS / duration;
  };
  const baseline = await measureUpdates('plain');
  const rows = {
    secondary: 'by secondary key',
    versioned: 'with versionProperty',
    expiring: 'with ttlSeconds',
    encrypted: 'with an encrypted property',
  };
  for (const [alias, feature] of Object.entries(rows)) {
    const work = `Update in batches of ${formatCount(BATCH_ROWS)}, ${feature}`;
    report({ work, unit: 'rows/s', ours: await measureUpdates(alias), baseline, against: 'without' });
  }

  const keptCount = WRITE_ROWS * 0.9;
  const duration = await measureSeconds(async () =>
    assert.equal(await runMirror(red, keptCount), WRITE_ROWS - keptCount),
  );
  const work = `Mirror ${formatCount(keptCount)} rows, and delete the other tenth`;
  report({ work, unit: 'rows/s', ours: keptCount / duration, baseline, against: 'update by REST' });
}

/** Sends a run of `rowCount` rows to the mirror node, and returns the number of objects that it deleted. */
function runMirror(red, rowCount) {
  return red.evaluate(
    async ({ RED }, { rowCount, batchRows }) => {
      const node = RED.nodes.getNode('mirror');
      const batches = Array.from(
        { length: Math.ceil(rowCount / batchRows) },
        (_, index) => index * batchRows,
      );
      let output;
      for (const first of [...batches, undefined]) {
        const { promise, resolve } = Promise.withResolvers();
        RED.nodes.getNode('sink').receive = resolve;
        if (first === undefined) node.receive({ punct: true, payload: { complete: true, rows: rowCount } });
        else {
          const ids = Array.from(
            { length: Math.min(batchRows, rowCount - first) },
            (_, index) => first + index,
          );
          node.receive({ payload: ids.map((id) => ({ id, mail: `m${id}`, version: 3 })) });
        }
        output = await promise;
      }
      return output.deleted;
    },
    { rowCount, batchRows: BATCH_ROWS },
  );
}

async function benchmarkStartup(report, red) {
  const aliases = range(
    200,
    (index) => `t_${String.fromCharCode(97 + (index % 26), 97 + Math.floor(index / 26))}`,
  );
  const tables = aliases.map((alias) => createTable(alias, 'id Integer'));
  const openTables = async () => {
    await red.deploy(tables);
    const responses = await Promise.all(aliases.map((alias) => red.request(`/api/kps/${alias}`)));
    return responses.filter(({ status }) => status !== 200).length;
  };
  while ((await openTables()) > 0);
  await red.deploy([]);
  let rejectedCount;
  const ours = await measureSeconds(async () => (rejectedCount = await openTables()));
  report({
    work: `Open 200 tables and read each (${rejectedCount} requests rejected)`,
    unit: 's',
    ours,
    atMost: 2,
  });
}

export default async function (report) {
  const red = await startNodeRed();
  try {
    for (const benchmark of [benchmarkScans, benchmarkWriteOptions, benchmarkIndexes, benchmarkStartup])
      await benchmark(report, red);
  } finally {
    await red.stop();
  }
}
