import assert from 'node:assert/strict';
import { runCli } from '../support/cli';
import { startNodeRed } from '../support/node-red';
import { measureRates, createRequestLoad } from './load';
import {
  measureBareRate,
  createCoreEndpoint,
  AUTH_HEADERS,
  measureLoopDelay,
  measureSeconds,
  EXPRESS_SETTINGS,
  AUTH_SETTINGS,
} from './measure';

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const SIZES = {
  small: 10_000 * SCALE,
  medium: 100_000 * SCALE,
  bulk: 200_000 * SCALE,
  large: 1_000_000 * SCALE,
};
const GROUP_ROWS = 10;

const formatCount = (number) => number.toLocaleString('en-US');
const range = (length, make) => Array.from({ length }, (_, index) => make(index));
const formatId = (n) => `k${String(n).padStart(7, '0')}`;
const createRow = (n) => ({
  id: formatId(n),
  mail: `user${n}@example.org`,
  team: `t${Math.floor(n / GROUP_ROWS)}`,
  name: `Person ${n}`,
  age: n % 90,
});
/** Row numbers from all over a store, the same on every run. */
const sampleRowNumbers = (rows, length = 10_000) => range(length, (index) => (index * 104_729) % rows);

function createTable(name, isIndexed, indexed = ['team']) {
  const properties = Object.keys(createRow(0)).map((property) => ({
    name: property,
    type: property === 'age' ? 'Integer' : 'String',
    indexed: isIndexed && indexed.includes(property),
  }));
  return {
    id: `table-${name}`,
    type: 'kps-table',
    name,
    properties,
    key: 'id',
    readKey: isIndexed ? 'mail' : '',
  };
}

const FILL_CONTEXT = `const formatId = ${String(formatId)}, GROUP_ROWS = ${GROUP_ROWS}, createRow = ${String(createRow)};
const rows = new Map();
for (let n = 0; n < ${SIZES.medium}; n++) rows.set(formatId(n), createRow(n));
flow.set('rows', rows);`;
const READ_CONTEXT = `msg.payload = flow.get('rows').get(msg.req.params.id);
if (!msg.payload) msg.statusCode = 404;
return msg;`;
const WRITE_CONTEXT = `const rows = flow.get('rows'), { id } = msg.req.params;
rows.set(id, { ...rows.get(id), ...msg.payload, id });
msg.statusCode = 204;
msg.payload = '';
return msg;`;

function createFlow(bulkTable = createTable('bulk', true)) {
  const createFunctionNode = (id, func) => ({ id, type: 'function', func, outputs: 1, wires: [['sink']] });
  return [
    createTable('medium', false),
    createTable('small', true),
    createTable('large', true),
    bulkTable,
    ...createCoreEndpoint('read', 'get', '/core/:id', READ_CONTEXT, FILL_CONTEXT),
    ...createCoreEndpoint('write', 'put', '/core/:id', WRITE_CONTEXT),
    { id: 'node', type: 'kps-store', table: 'table-medium', wires: [['sink']] },
    createFunctionNode(
      'hand-put',
      `const rows = flow.get('rows'); rows.set(msg.payload.id, { ...rows.get(msg.payload.id), ...msg.payload }); return msg;`,
    ),
    createFunctionNode('hand-get', `msg.payload = { ...flow.get('rows').get(msg.key) }; return msg;`),
    { id: 'sink', type: 'junction' },
  ];
}

async function fillStore(red, alias, headers = {}) {
  for (let first = 0; first < SIZES[alias]; first += 1000) {
    const json = range(1000, (n) => createRow(first + n));
    assert.equal((await red.request(`/api/kps/${alias}`, { json, headers })).status, 201);
  }
}

async function benchmarkKeyAccess(report, red, headers, suffix, goals) {
  const reads = (root) =>
    sampleRowNumbers(SIZES.medium).map((n) => ({ path: `${root}/${formatId(n)}`, headers, n }));
  const verifyRow = (text, { n }) => assert.deepEqual(JSON.parse(text), createRow(n));
  // No request is sent twice in a row with the same value, as a write that changes nothing needs no commit.
  const writes = (root) =>
    [1, 2].flatMap((pass) =>
      sampleRowNumbers(SIZES.medium, 50_000).map((n, index) => ({
        method: 'PUT',
        path: `${root}/${formatId(n)}`,
        headers,
        body: JSON.stringify({ ...createRow(n), age: pass * 100_000 + index }),
      })),
    );
  const verifyEmpty = (text) => assert.equal(text, '');
  const rows: any = [
    [`Read one of ${formatCount(SIZES.medium)} keys by REST`, reads, verifyRow, JSON.stringify(createRow(0))],
    ['Write a key by REST, on disk before the answer', writes, verifyEmpty, ''],
  ];
  for (const [index, [work, requests, verify, response]] of rows.entries()) {
    const [ours, baseline] = await measureRates(
      ['/api/kps/medium', '/core'].map((root) => createRequestLoad(red.port, requests(root), verify)),
    );
    report({
      work: work + suffix,
      unit: 'requests/s',
      ours,
      baseline,
      against: 'core nodes, memory context',
      bare: suffix ? undefined : await measureBareRate(requests(''), response),
      atLeast: goals[index],
    });
  }
  assert.ok((await red.request(`/api/kps/medium/${formatId(0)}`, { headers })).json.age >= 100_000);
}

/** Rows a second through a node, with at most 5,000 in flight, as a source under backpressure sends them. */
function measureMessageRate(red, id, operation, batch, age) {
  const job = { id, operation, batch, age, rows: SIZES.medium };
  return red.evaluate(async ({ RED }, { id, operation, batch, age, rows }) => {
    const node = RED.nodes.getNode(id);
    const start = performance.now();
    let [sent, receivedCount] = [0, 0];
    await new Promise<void>((resolve, reject) => {
      const send = () => {
        const payload = Array.from({ length: batch }, () => ({
          id: `k${String(sent++).padStart(7, '0')}`,
          age,
        }));
        node.receive(
          operation === 'get'
            ? { operation, key: payload[0].id }
            : { payload: batch > 1 ? payload : payload[0] },
        );
      };
      RED.nodes.getNode('sink').receive = ({ payload }) => {
        if ((batch > 1 ? payload[0] : payload).age !== age) reject(new Error(JSON.stringify(payload)));
        if ((receivedCount += batch) === rows) resolve();
        else if (sent < rows) send();
      };
      while (sent < 5000) send();
    });
    return (rows / (performance.now() - start)) * 1000;
  }, job);
}

async function benchmarkMessages(report, red) {
  for (const [operation, work] of [
    ['put', 'Put, a message a row, on disk before it goes on'],
    ['get', 'Get, a message a key'],
  ]) {
    const [ours, baseline] = [
      await measureMessageRate(red, 'node', operation, 1, 1),
      await measureMessageRate(red, `hand-${operation}`, operation, 1, 1),
    ];
    report({ work, unit: 'rows/s', ours, baseline, against: 'function node, memory context' });
  }
  report({
    work: 'Put, 1,000 rows a message',
    unit: 'rows/s',
    ours: await measureMessageRate(red, 'node', 'put', 1000, 2),
  });
}

async function benchmarkScaling(report, red) {
  const cursorAfter = (n) => Buffer.from(`s1:${formatId(n)}`).toString('base64url');
  const reads: any = [
    ['key', (alias, n) => `${alias}/${formatId(n)}`, (n) => createRow(n)],
    ['secondary key', (alias, n) => `${alias}/by/${createRow(n).mail}`, (n) => createRow(n)],
    [
      'index, 10 rows',
      (alias, n) => `${alias}?team=${createRow(n).team}`,
      (n) => range(GROUP_ROWS, (more) => createRow(n - (n % GROUP_ROWS) + more)),
    ],
    [
      'iterator, the next 100 rows',
      (alias, n) => `iterator/next/${alias}/100?cursor=${cursorAfter(n)}`,
      (n) => range(100, (more) => createRow(n + 1 + more)),
    ],
  ];
  for (const [accessPath, getPath, expected] of reads) {
    const load = (alias) => {
      const requests = sampleRowNumbers(SIZES[alias] - 101).map((n) => ({
        path: `/api/kps/${getPath(alias, n)}`,
        n,
      }));
      const verify = (text, { n }) => assert.deepEqual(JSON.parse(text), expected(n));
      return createRequestLoad(red.port, requests, verify);
    };
    const [baseline, ours] = (await measureRates([load('small'), load('large')], 0.4)).map(
      (rate) => 1e6 / rate,
    );
    report({
      work: `Read by ${accessPath}, of ${formatCount(SIZES.large)}`,
      unit: 'µs',
      ours,
      baseline,
      against: `of ${formatCount(SIZES.small)}`,
      atMost: 1.5,
    });
  }
}

async function reportDuration(report, red, work, job) {
  let ours;
  const delay = await measureLoopDelay(red, async () => (ours = await measureSeconds(job)));
  report({ work, unit: 's', ours });
  report({ work: 'Event-loop delay meanwhile, p99', unit: 'ms', ours: delay, atMost: 50 });
}

async function benchmarkBulkOperations(report, red) {
  await fillStore(red, 'bulk');
  const rows = `${formatCount(SIZES.bulk)} rows`;
  const runKps = async (...args) => {
    const { stdout, stderr } = await runCli(['--url', red.url, '--json', 'kps', ...args], {
      cwd: red.userDir,
    });
    assert.equal(JSON.parse(stdout || '{}').rows, SIZES.bulk, stderr);
  };
  const last = createRow(SIZES.bulk - 1);
  await reportDuration(report, red, `Search the text of ${rows}`, async () => {
    assert.deepEqual((await red.request(`/api/kps/bulk?filter=${last.mail.toUpperCase()}`)).json, [last]);
  });
  await reportDuration(report, red, `Back up ${rows} by the command line`, () => runKps('backup', 'bulk'));
  await reportDuration(report, red, 'Clear and restore them', () =>
    runKps('clear', 'bulk').then(() => runKps('restore', 'bulk')),
  );
  await reportDuration(report, red, 'Change their Type and rebuild their indexes', async () => {
    await red.deploy(createFlow(createTable('bulk', true, ['name'])), 'nodes');
    let response;
    do response = await red.request(`/api/kps/bulk?name=${last.name}`);
    while (response.json.error?.message.includes('still'));
    assert.deepEqual(response.json, [last]);
  });
}

export default async function (report) {
  const red = await startNodeRed({ flow: createFlow() });
  try {
    await fillStore(red, 'medium');
    await benchmarkKeyAccess(report, red, {}, '', [5, 3]);
    await benchmarkMessages(report, red);
    await fillStore(red, 'small');
    await reportDuration(
      report,
      red,
      `Load ${formatCount(SIZES.large)} rows by REST, with a secondary key and an index`,
      () => fillStore(red, 'large'),
    );
    await benchmarkScaling(report, red);
    await benchmarkBulkOperations(report, red);
  } finally {
    await red.stop();
  }

  for (const [settings, suffix] of [
    [AUTH_SETTINGS, ', under httpNodeAuth'],
    [EXPRESS_SETTINGS, ', through RED.httpNode'],
  ]) {
    const guarded = await startNodeRed({ flow: createFlow(), settings });
    try {
      await fillStore(guarded, 'medium', AUTH_HEADERS);
      await benchmarkKeyAccess(report, guarded, AUTH_HEADERS, suffix, [1.3, 1.3]);
    } finally {
      await guarded.stop();
    }
  }
}
