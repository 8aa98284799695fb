import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connectToEvents, followEvents } from '../../http-tuple-view/event-client';
import { range } from '../../kps-store/support';
import { waitForListenerPort } from '../../support/gateway';
import {
  startRequest,
  getCaughtMessages,
  expectRejected,
  expectAccepted,
  MB,
  red,
  useNodeRed,
} from './support';

const VIEW = '/view/ports/input/0';

describe('a window', () => {
  useNodeRed();

  const deploy = (port, options = {}) =>
    red.deploy([{ id: 'view', type: 'http-tuple-view', ports: [port], ...options }]);
  const getTotalCount = async () =>
    Number((await red.request(`${VIEW}/tuples?limit=0`)).headers['x-total-count']);
  const fillWindow = async (count, tuple) => {
    for (let from = 0; from < count; from += 50_000)
      await red.send('view', { payload: range(Math.min(50_000, count - from), (n) => tuple(from + n)) });
    await expect.poll(getTotalCount, { timeout: 120_000 }).toBe(count);
  };
  const connectClient = (query = '') =>
    new Promise<any>((resolve, reject) => {
      const request = get(`${red.url}${VIEW}/events${query}`, { agent: false }, resolve).on('error', reject);
      onTestFinished(() => void request.destroy());
    });

  test('holds 1,000,000 tuples', async () => {
    await deploy({ window: 'sliding, time(9999)' });
    await fillWindow(1_000_000, (n) => ({ n }));
    await red.send('view', { payload: { n: 0 } });
    await expect.poll(getCaughtMessages).toEqual([expect.stringMatching(/1000000 tuples.*maxTuples/)]);
    expect((await red.request(`${VIEW}/tuples`)).json).toHaveLength(1_000_000);
  });

  test('holds 100,000 partitions, which ten event clients may follow whole', async () => {
    await deploy({ partitionBy: ['n'] });
    await fillWindow(100_000, (n) => ({ n }));
    await red.send('view', { payload: { n: -1 } });
    await expect.poll(getCaughtMessages).toEqual([expect.stringMatching(/100000 partitions.*maxPartitions/)]);
    const statuses: number[] = [];
    while (statuses.length < 40) statuses.push((await connectClient()).resume().statusCode);
    expect(statuses).toEqual([...Array(10).fill(200), ...Array(30).fill(429)]);
    expect((await connectClient('?partition=7')).statusCode).toBe(200);
  });

  test.each([
    ['1,000,000 tuples', 1_000_000, {}],
    ['100,000 partitions', 100_000, { partitionBy: ['n'] }],
  ])('with %s is persisted and summarized within the heap', async (_, count, port) => {
    const deployPersisted = () => deploy({ window: 'sliding, time(9999)', ...port }, { persist: true });
    await deployPersisted();
    await fillWindow(count, (n) => ({ n }));
    await deployPersisted();
    const { json } = await red.request(`${VIEW}/stats`);
    expect(json.reduce((sum, { attributes }) => sum + attributes.n.sum, 0)).toBe((count * (count - 1)) / 2);
  });

  test('takes no more than the memory budget', async () => {
    await deploy({ window: 'sliding, count(500)' });
    await fillWindow(500, (n) => ({ n }));
    const payload = 'x'.repeat(MB);
    await red.evaluate(({ RED }, large) => {
      const node = RED.nodes.getNode('view');
      // The Catch probe would copy each refused megabyte to the test.
      node.error = () => undefined;
      for (let n = 0; n < 500; n++) node.receive({ payload: large });
    }, payload);
    await expect
      .poll(() => red.status('view').text)
      .toMatch(/\d+ refused: The memory budget of \d+ MB.*max-old-space-size/);
  });

  test('has 1,000 event clients, and takes another when one leaves', async () => {
    await deploy({});
    const clients: any[] = [];
    while (clients.length < 1000) clients.push(...(await Promise.all(range(100, () => connectClient()))));
    expect(clients.filter(({ statusCode }) => statusCode === 200)).toHaveLength(1000);
    await expectRejected(red.request(`${VIEW}/events`), 429, /1000 event clients/);
    clients[0].destroy();
    await expect.poll(async () => (await connectClient()).statusCode).toBe(200);
  });

  test('drops a client that stops reading, having buffered little, while another reads on', async () => {
    await deploy({ window: 'sliding, count(1000)' });
    const [stalled, reading] = await Promise.all([
      connectToEvents(red),
      followEvents(red, '?last=1&attribute=n'),
    ]);
    const buffered = await red.evaluate(async ({ RED }, port) => {
      const socket = process._getActiveHandles().find(({ remotePort }) => remotePort === port);
      const payload = Array.from({ length: 1000 }, (_, n) => ({ n, text: 'x'.repeat(40_000) }));
      RED.nodes.getNode('view').receive({ payload });
      let maxBuffered = 0;
      while (!socket.destroyed) {
        maxBuffered = Math.max(maxBuffered, socket.writableLength);
        await new Promise((resolve) => setTimeout(resolve, 20));
      }
      return maxBuffered;
    }, stalled.socket.localPort);
    expect(buffered).toBeGreaterThan(0);
    expect(buffered).toBeLessThan(1024 * 1024);
    await red.send('view', { payload: { n: 'later' } });
    await expect.poll(reading.getTuples).toEqual([{ n: 'later' }]);
  });

  test('streams a table of 2,000 columns, and asks for a choice past that', async () => {
    await deploy({ window: 'sliding, count(99999)' });
    await fillWindow(6000, (n) => ({ [`k${n % 2000}`]: 1 }));
    const csv = await red.request(`${VIEW}/tuples?format=csv`);
    expect([csv.text.split('\n').length, csv.headers['transfer-encoding']]).toEqual([6002, 'chunked']);
    await red.send('view', { payload: { more: 1 } });
    await expectRejected(red.request(`${VIEW}/tuples?format=csv`), 400, /2000 attributes/);
  });

  test('takes a form of 16 KB', async () => {
    await deploy({});
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    const post = (bytes) =>
      red.request(`${VIEW}/tuples`, { method: 'POST', headers, body: 'x'.repeat(bytes) });
    await expectAccepted(post(16_384));
    await expectRejected(post(16_385), 413, /16384 bytes/);
  });

  test('cuts off readers that take nothing and senders that never finish their headers', async () => {
    await deploy({ window: 'sliding, count(99999)' });
    await fillWindow(40_000, (n) => ({ n, text: 'x'.repeat(1000) }));
    await red.deploy(
      [
        { id: 'view', type: 'http-tuple-view', ports: [{ window: 'sliding, count(99999)' }] },
        { id: 'port', type: 'datagate-listener', port: 0 },
        { id: 'ngsi', type: 'ngsi-listen', listener: 'port' },
      ],
      'nodes',
    );
    const sender = await startRequest(
      await waitForListenerPort(red, 'port'),
      'POST /contentListener HTTP/1.1\r\n',
    );
    const countConnections = () =>
      red.evaluate(({ RED }) => new Promise((done) => RED.server.getConnections((_, count) => done(count))));
    const readers = await Promise.all(
      range(50, () => startRequest(red.port, `GET ${VIEW}/tuples HTTP/1.1\r\nHost: localhost\r\n\r\n`)),
    );
    await expect.poll(countConnections).toBeGreaterThanOrEqual(50);
    expect((await red.request(`${VIEW}/tuples`)).json).toHaveLength(40_000);
    expect(await text(sender)).toMatch(/^HTTP\/1.1 408/);
    await expect.poll(countConnections, { timeout: 150_000, interval: 1000 }).toBeLessThan(5);
    // No final chunk, so the short reply does not look whole.
    expect(await text(readers[0])).not.toMatch(/\r\n0\r\n\r\n$/);
  });
});
