import assert from 'node:assert/strict';
import { gzipSync } from 'node:zlib';
import { startNodeRed } from '../support/node-red';
import { measureRates, createRequestLoad } from './load';
import {
  measureBareRate,
  createCoreEndpoint,
  AUTH_HEADERS,
  measureLoopDelay,
  measureSeconds,
  EXPRESS_SETTINGS,
} from './measure';

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const FIWARE = {
  'Fiware-Service': 'hotel',
  'Fiware-ServicePath': '/rooms',
  'Fiware-Correlator': 'c; cbnotif=1',
};
const DIALECTS = {
  v2: {
    headers: { ...FIWARE, 'Ngsiv2-AttrsFormat': 'normalized' },
    envelope: {},
    wrap: (value) => ({ type: 'Number', value, metadata: {} }),
  },
  ld: {
    headers: { 'NGSILD-Tenant': 'hotel', 'Ngsild-Attribute-Format': 'Normalized' },
    envelope: { id: 'urn:ngsi-ld:Notification:1', type: 'Notification' },
    wrap: (value) => ({ type: 'Property', value, observedAt: '2026-05-01T08:00:00.000Z' }),
  },
};
const MAPPINGS = JSON.stringify({
  serviceMappings: [
    {
      servicePathMappings: [
        {
          entityMappings: [
            {
              originalEntityId: 'Room(\\d+)',
              newEntityId: 'Suite$1',
              attributeMappings: [{ originalAttributeName: 'humidity', newAttributeName: 'rh' }],
            },
          ],
        },
      ],
    },
  ],
});

/** What a skilled user writes: one flat record an entity on output 2, and the answer on output 1. */
const BASELINE_FUNCTION = `
const service = msg.req.headers['ngsild-tenant'] || msg.req.headers['fiware-service'] || 'default';
const servicePath = msg.req.headers['fiware-servicepath'] || '/';
const records = msg.payload.data.map((entity) => {
  const payload = { service, servicePath };
  for (const name in entity) payload[name] = name === 'id' || name === 'type' ? entity[name] : entity[name].value;
  return { topic: entity.id, payload };
});
msg.payload = '';
return [msg, records];`;

function createFlow() {
  const createListenNode = (id, options) => ({
    id,
    type: 'ngsi-listen',
    path: id,
    wires: [['sink']],
    ...options,
  });
  const [input, work, output] = createCoreEndpoint('core', 'post', '/core', BASELINE_FUNCTION);
  return [
    createListenNode('flat', { payloadFormat: 'keyValues' }),
    createListenNode('received', {}),
    createListenNode('mapped', { payloadFormat: 'keyValues', nameMappings: MAPPINGS }),
    input,
    { ...work, outputs: 2, wires: [[output.id], ['sink']] },
    output,
    { id: 'sink', type: 'junction' },
  ];
}

function createNotification(dialect, entities) {
  const { headers, envelope, wrap } = DIALECTS[dialect];
  const data = Array.from({ length: entities }, (_, n) => ({
    id: `Room${n}`,
    type: 'Room',
    temperature: wrap(21.5),
    humidity: wrap(40 + (n % 20)),
    co2: wrap(612),
  }));
  return {
    method: 'POST',
    headers,
    body: JSON.stringify({ ...envelope, subscriptionId: '5a2c627dba2ed85c63a4e633', data }),
  };
}

/** Both flows end in one sink, which counts the messages that hold the right value. */
async function startGateway(settings = {}) {
  const red = await startNodeRed({ flow: createFlow(), settings });
  await red.evaluate(({ RED }) => {
    const tally = (globalThis.tally = { right: 0, wrong: 0 });
    RED.nodes.getNode('sink').receive = ({ payload: { co2 } }) =>
      tally[(co2?.value ?? co2) === 612 ? 'right' : 'wrong']++;
  });
  return red;
}

async function takeDeliveredCount(red) {
  const { right, wrong } = await red.evaluate(() => {
    const tally = { ...globalThis.tally };
    globalThis.tally.right = 0;
    return tally;
  });
  assert.equal(wrong, 0);
  return right;
}

function createLoad(red, path, request, entities) {
  const send = createRequestLoad(red.port, [{ ...request, path }], (text) => assert.equal(text, ''));
  return async (ms) => {
    const perSecond = await send(ms);
    const count = await takeDeliveredCount(red);
    assert.ok(
      count >= (perSecond * entities * ms) / 1000 && count % entities === 0,
      `${path} delivered ${count} messages`,
    );
    return perSecond;
  };
}

async function reportRates(report, red, request, entities, rows) {
  const paths = ['/core', ...rows.map(([path]) => path)];
  const [baseline, ...rates] = await measureRates(
    paths.map((path) => createLoad(red, path, request, entities)),
  );
  const bare = await measureBareRate([{ ...request, path: '/' }], '');
  for (const [, work, atLeast] of rows) {
    const ours = rates.shift();
    report({ work, unit: 'requests/s', ours, baseline, against: 'core nodes', bare, atLeast });
  }
}

async function reportBulkTimes(report, red) {
  const entities = Math.round(20_000 * SCALE);
  const { headers, body } = createNotification('v2', entities);
  const post = async (path, content: any = body, extraHeaders = {}) => {
    const options = {
      method: 'POST',
      body: content,
      headers: { ...headers, 'Content-Type': 'application/json', ...extraHeaders },
    };
    assert.equal((await red.request(path, options)).status, 200);
    assert.equal(await takeDeliveredCount(red), entities);
  };
  const work = `Take one notification of ${entities.toLocaleString('en-US')} entities`;
  const baseline = await measureSeconds(() => post('/core'));
  report({
    work,
    unit: 's',
    ours: await measureSeconds(() => post('/flat')),
    baseline,
    against: 'core nodes',
  });
  const gzipped = gzipSync(body);
  report({
    work: 'The same, gzipped',
    unit: 's',
    ours: await measureSeconds(() => post('/flat', gzipped, { 'Content-Encoding': 'gzip' })),
  });
  report({
    work: 'Event-loop delay meanwhile, p99',
    unit: 'ms',
    ours: await measureLoopDelay(red, () => post('/flat')),
    atMost: 50,
  });
}

export default async function (report) {
  const one = createNotification('v2', 1);
  const red = await startGateway();
  try {
    await reportRates(report, red, one, 1, [
      ['/flat', 'Take a one-entity notification, as a flat record', 4],
      ['/received', 'The same, as received', 4],
      ['/mapped', 'The same, with name mappings'],
    ]);
    await reportRates(report, red, createNotification('ld', 1), 1, [
      ['/flat', 'Take a one-entity NGSI-LD notification', 4],
    ]);
    await reportRates(report, red, createNotification('v2', 100), 100, [
      ['/flat', 'Take a 100-entity notification'],
    ]);
    await reportBulkTimes(report, red);
  } finally {
    await red.stop();
  }

  const protectedRed = await startGateway(EXPRESS_SETTINGS);
  try {
    const headers = { ...one.headers, ...AUTH_HEADERS };
    await reportRates(report, protectedRed, { ...one, headers }, 1, [
      ['/flat', 'Take a one-entity notification, through RED.httpNode', 1.3],
    ]);
  } finally {
    await protectedRed.stop();
  }
}
