import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { startNodeRed } from '../../support/node-red';
import { getRetainedMegabytes } from '../../support/resources';

test('30 clients that never read a 15 MB list retain bounded memory and are disconnected', async () => {
  const properties = ['id', 'text'].map((name) => ({ name, type: 'String' }));
  const red = await startNodeRed({
    execArgv: ['--max-old-space-size=256', '--expose-gc'],
    flow: [{ id: 'table', type: 'kps-table', name: 'things', key: 'id', properties }],
  });
  const countConnections = () =>
    red.evaluate(
      ({ RED }) => new Promise((resolve) => RED.server.getConnections((_, count) => resolve(count))),
    );
  try {
    for (let index = 0; index < 30; index++) {
      const json = { text: 'x'.repeat(500_000) };
      expect((await red.request(`/api/kps/things/${index}`, { method: 'PUT', json })).status).toBe(201);
    }
    const baselineMegabytes = await getRetainedMegabytes(red);
    for (let index = 0; index < 30; index++) {
      const client = connect(red.port, '127.0.0.1').on('error', () => undefined);
      client.write('GET /api/kps/things HTTP/1.1\r\nHost: localhost\r\n\r\n');
      await once(client, 'readable');
    }
    await expect.poll(() => getRetainedMegabytes(red)).toBeLessThan(baselineMegabytes + 120);
    await expect
      .poll(async () => (await red.request('/api/kps/things')).text.length)
      .toBeGreaterThan(15_000_000);

    const stalledClient = connect(red.port, '127.0.0.1').on('error', () => undefined);
    stalledClient.write('GET /api/kps/things HTTP/1.1\r\nHost: localhost\r\n\r\n');
    await once(stalledClient, 'readable');
    await expect.poll(countConnections, { timeout: 120_000, interval: 1000 }).toBe(0);
  } finally {
    await red.stop();
  }
});
