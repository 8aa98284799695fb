import { once } from 'node:events';
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { GatewayError } from '../../nodes/lib/errors';
import { NodeMetrics } from '../../nodes/lib/monitoring/node-metrics';
import { BrokerDouble } from '../ngsi-listen/broker-double';
import { client, writePlugin } from '../stream-view-format/support';
import { createGatewayNodes } from '../support/gateway';
import { startNodeRed } from '../support/node-red';
import { listChildProcesses } from '../support/resources';

let red;
beforeAll(async () => (red = await startNodeRed()));
afterAll(() => red.stop());

const getHealth = () => red.request('/api/datagate/health');
const getSummary = async (id) =>
  (await red.request('/api/datagate/summary')).json.nodes.find((node) => node.id === id);

async function expectFailing(id, cause) {
  await expect.poll(async () => (await getHealth()).status).toBe(503);
  const { status, causes, nodes } = (await getHealth()).json;
  expect(status).toBe('failing');
  expect(causes).toContainEqual(expect.stringMatching(cause));
  expect(nodes).toContainEqual(expect.objectContaining({ id, status: 'failing' }));
}

const expectHealthy = () =>
  expect.poll(async () => (await getHealth()).json).toMatchObject({ status: 'ok', causes: [] });

describe('health', () => {
  test('is served only while a node is deployed', async () => {
    expect((await getHealth()).status).toBe(404);
    await red.deploy([{ id: 'view', type: 'http-tuple-view', name: 'air' }]);
    expect(await getHealth()).toMatchObject({
      status: 200,
      json: {
        status: 'ok',
        nodes: [{ id: 'view', type: 'http-tuple-view', name: 'air', status: 'ok', causes: [] }],
      },
    });
    await red.deploy([]);
    expect((await getHealth()).status).toBe(404);
  });

  test('fails for a node that could not start, until it is corrected', async () => {
    await red.deploy([{ id: 'view', type: 'http-tuple-view', access: 'everyone' }]);
    await expectFailing('view', /"access"/);
    await red.deploy([{ id: 'view', type: 'http-tuple-view' }], 'nodes');
    await expectHealthy();
  });

  test('fails while a store cannot be opened', async () => {
    const createTable = (name) => ({ id: 'table', type: 'kps-table', name, properties: [{ name: 'id' }] });
    const getPath = (name) => join(red.userDir, `datagate/kps/${name}.mdb`);
    mkdirSync(join(red.userDir, 'datagate/kps'), { recursive: true });
    writeFileSync(getPath('damaged'), Buffer.alloc(100_000, 'garbage'));
    await red.deploy([createTable('damaged')]);
    await expectFailing('table', /damaged/);
    renameSync(getPath('damaged'), getPath('moved'));
    await expectHealthy();
  });

  test('fails while the broker is down or cannot deliver', async () => {
    const broker = await new BrokerDouble().start();
    onTestFinished(() => red.deploy([]).then(() => broker.stop()));
    broker.down = true;
    await red.deploy([
      { id: 'ngsi', type: 'ngsi-listen', subscription: { brokerUrl: broker.url, checkSeconds: 0.05 } },
    ]);
    await expectFailing('ngsi', /cannot be reached/);
    broker.down = false;
    await expectHealthy();
    const { notification } = broker.subscriptions[0].body;
    Object.assign(notification, { lastFailure: '2026-01-01T00:00:00Z', lastFailureReason: 'Timeout' });
    await expectFailing('ngsi', /cannot deliver notifications: Timeout/);
    notification.lastSuccess = '2026-01-01T00:00:01Z';
    await expectHealthy();
  });

  test("fails from a source's failed run until its next complete run", async () => {
    let status = 400;
    const api = createServer((_, res) => res.writeHead(status).end('[{"n":1},{"n":"private"},{"n":3}]'));
    await once(api.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => api.close().closeAllConnections());
    const url = `http://127.0.0.1:${(api.address() as any).port}`;
    await red.deploy([
      { id: 'source', type: 'http-source', url, format: 'json', schema: 'n int', wires: [[], []] },
    ]);
    await red.send('source', {});
    await expectFailing('source', /400/);
    expect((await getHealth()).text).not.toContain('private');
    expect((await getSummary('source')).lastCompleteRunTime).toBeUndefined();

    status = 200;
    const startTime = Date.now() / 1000;
    await red.send('source', {});
    await expectHealthy();
    const { records, lastCompleteRunTime } = await getSummary('source');
    expect(records).toMatchObject({ received: 3, rejected: { type_mismatch: 1 } });
    expect(lastCompleteRunTime).toBeGreaterThanOrEqual(startTime);
  });

  test('fails while a full window refuses tuples', async () => {
    const ports = [{ window: 'sliding, time(3600)', schema: 'text rstring' }];
    await red.deploy([{ id: 'view', type: 'http-tuple-view', maxMegabytes: 1, ports }]);
    await red.send('view', { payload: { text: 'x'.repeat(2_000_000) } });
    await expectFailing('view', /Data is being refused/);
    await red.send('view', { payload: { text: 'small' } });
    await expectHealthy();
  });

  test('is not affected by invalid data or unauthorized clients', async () => {
    await red.deploy([
      { id: 'ngsi', type: 'ngsi-listen', access: 'token', credentials: { writeToken: 'secret' } },
    ]);
    await red.request('/contentListener', { json: { id: 'a', type: 'T' } });
    await red.request('/contentListener', { json: {}, headers: { 'x-auth-token': 'secret' } });
    await red.request('/contentListener');
    expect((await getHealth()).status).toBe(200);
    expect((await getSummary('ngsi')).records).toEqual({
      received: 2,
      stored: 0,
      rejected: { invalid_notification: 1 },
      refused: { unauthorized: 1 },
    });
  });

  test('ignores a refusal after 60 s, unless the disk is full', async () => {
    vi.useFakeTimers({ toFake: ['performance'] });
    onTestFinished(() => void vi.useRealTimers());
    const nodes = (['rate_limited', 'insufficient_storage'] as const).map((code) => {
      const metrics = new NodeMetrics();
      metrics.countFailed(new GatewayError(code, code));
      return metrics;
    });
    const countFailures = () =>
      Promise.all(nodes.map(async (metrics) => (await metrics.listFailures()).length));
    vi.advanceTimersByTime(59_999);
    expect(await countFailures()).toEqual([1, 1]);
    vi.advanceTimersByTime(1);
    expect(await countFailures()).toEqual([0, 1]);
  });
});

test('metrics count the records and latencies of every kind of node', async () => {
  await red.deploy(createGatewayNodes());
  const entity = { id: 'a', type: 'T' };
  await red.request('/notify', { json: [entity, entity, entity] });
  await red.request('/api/kps/things/a', { method: 'PUT', json: { n: 1 } });
  await red.request('/api/kps/things', { json: [{ id: 'b' }, { id: 'c' }] });
  await red.request('/api/kps/things/a', { method: 'PUT', json: { n: 'private' } });
  await red.request('/api/kps/things/missing');
  await red.send('store', { payload: [{ id: 'd' }, { id: 'e' }] }, { payload: { id: 'f', n: 'private' } });
  await red.send('live', { payload: { n: 1 } }, { payload: { n: 2 } });
  await red.send('stream', { payload: 'line' });

  const labels = (id, type) => `node_id="${id}",node_type="${type}"`;
  const expected = {
    [`records_received_total{${labels('listen', 'ngsi-listen')}}`]: 3,
    [`records_received_total{${labels('table', 'kps-table')}}`]: 4,
    [`records_stored_total{${labels('table', 'kps-table')}}`]: 3,
    [`records_rejected_total{${labels('table', 'kps-table')},code="type_mismatch"}`]: 1,
    [`request_duration_seconds_count{${labels('table', 'kps-table')}}`]: 4,
    [`request_duration_seconds_bucket{${labels('table', 'kps-table')},le="+Inf"}`]: 4,
    [`commit_duration_seconds_count{${labels('table', 'kps-table')}}`]: 2,
    [`records_stored_total{${labels('store', 'kps-store')}}`]: 2,
    [`records_rejected_total{${labels('store', 'kps-store')},code="type_mismatch"}`]: 1,
    [`queued_bytes{${labels('store', 'kps-store')}}`]: 0,
    [`records_stored_total{${labels('live', 'http-tuple-view')}}`]: 2,
    [`records_stored_total{${labels('stream', 'stream-view-format')}}`]: 1,
    [`node_healthy{${labels('table', 'kps-table')}}`]: 1,
  };
  async function scrape() {
    const lines = (await red.request('/api/datagate/metrics')).text.matchAll(/^datagate_(.+) (\S+)$/gm);
    return Object.fromEntries(Array.from<any, any>(lines, ([, name, value]) => [name, Number(value)]));
  }
  await expect.poll(scrape).toMatchObject(expected);
  const samples = await scrape();
  expect(samples[`disk_bytes{${labels('table', 'kps-table')}}`]).toBeGreaterThan(4096);
  expect(samples.memory_budget_bytes).toBeGreaterThan(samples['memory_used_bytes{category="window"}']);
  expect(Object.keys(samples).join()).not.toContain('private');
});

test('the default catalog reports its streams, a broken view and an engine crash', async () => {
  await red.deploy([{ id: 'stream', type: 'stream-view-format', stream: 'log', wires: [[]] }]);
  const api = client(red);
  const source = 'exports.create = () => ({ parse: ({ text }) => ({ value: text }) });';
  const query = 'FROM stream_lines_view_v';
  writePlugin(red, 'plain', source);
  await api.create('lines');
  await red.request('/v3/namespaces/default/streams/lines', { method: 'POST', body: 'a' });
  await red.request('/v3/namespaces/default/streams/lines/batch', { method: 'POST', body: 'b\nc\n' });
  await api.view('lines', 'v', 'plain');
  expect(await api.values(query)).toEqual(['a', 'b', 'c']);
  const summary = await getSummary('default-catalog');
  expect(summary).toMatchObject({ records: { stored: 3 }, engineRestartCount: 0, viewLagEvents: 0 });
  expect(Math.min(summary.diskBytes, summary.meanLatencyMs.query)).toBeGreaterThan(0);

  rmSync(join(red.userDir, 'datagate/formats/plain'), { recursive: true });
  await api.query(query);
  await expectFailing('default-catalog', /View stream_lines_view_v is broken/);
  writePlugin(red, 'plain', source);
  await api.query(query);
  await expectHealthy();

  for (const pid of listChildProcesses(red)) process.kill(pid, 'SIGKILL');
  await expect.poll(async () => (await getSummary('default-catalog')).engineRestartCount).toBe(1);
  expect(listChildProcesses(red)).toEqual([]);
  await red.deploy([]);
  await expect.poll(async () => (await getHealth()).status).toBe(404);
});
