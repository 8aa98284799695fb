import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { createTempDirectory, startNodeRed } from '../support/node-red';
import { client, getCatalogDirectory, whileDiskIsStalled } from '../stream-view-format/support';

const STORE = { id: 'store', type: 'stream-view-format', stream: 's', wires: [['out']] };

/** `prepare` fills the user directory, and may give options for Node-RED. */
async function startInTempDirectory(flow, prepare: any = () => {}) {
  const userDir = createTempDirectory();
  const directory = getCatalogDirectory(userDir);
  const red = await startNodeRed({ flow, userDir, ...prepare({ userDir, directory }) });
  onTestFinished(async () => {
    await red.stop();
    rmSync(userDir, { recursive: true, maxRetries: 5 });
  });
  return { red, api: client(red), directory };
}

const createRandomText = (bytes) => randomBytes(bytes / 2).toString('hex');

it('fails the writes that the disk has no space for, and keeps exactly the others', async () => {
  const { red, api, directory } = await startInTempDirectory([STORE], ({ userDir }) => {
    // A limit on the size of a file stands in for a full disk.
    const execPath = join(userDir, 'node');
    writeFileSync(execPath, `#!/bin/sh\nulimit -f 4096\nexec "${process.execPath}" "$@"\n`, { mode: 0o755 });
    return { execPath };
  });
  const batch = await api.call('POST', '/streams/s/batch', {
    body: `${createRandomText(1000)}\n`.repeat(5000),
  });
  expect([batch.status, batch.json.error.code]).toEqual([507, 'insufficient_storage']);
  expect(readdirSync(join(directory, 'spool'))).toEqual([]);

  const responses: any[] = [];
  for (let n = 0; n < 9; n++)
    responses.push(await api.call('POST', '/streams/s', { body: n + createRandomText(900_000) }));
  expect([responses[0].status, responses[8].status]).toEqual([200, 507]);
  expect(responses[8].json.error.message).toContain('disk');
  await red.send('store', { payload: createRandomText(900_000) });
  await expect.poll(() => red.caught[0]?.error.message).toContain('disk');
  expect(red.received('out')).toEqual([]);

  await api.send('s', 'small');
  const expected = [...responses.flatMap(({ status }, n) => (status === 200 ? [`${n}`] : [])), 's'];
  expect(await api.values('SELECT body[1] FROM stream_s')).toEqual(expected);
  await red.kill();
  await red.start();
  expect(await api.values('SELECT body[1] FROM stream_s')).toEqual(expected);
});

it('reports that its directory cannot be created, and starts once it can', async () => {
  const { red, api } = await startInTempDirectory([STORE], ({ userDir }) =>
    writeFileSync(join(userDir, 'datagate'), ''),
  );
  const { status, json } = await api.call('POST', '/streams/s', { body: 'refused' });
  expect([status, json.error.code]).toEqual([503, 'storage_unwritable']);
  expect(json.error.message).not.toContain(red.userDir);
  await expect.poll(() => red.status('store').text).toContain('cannot be written');

  rmSync(join(red.userDir, 'datagate'));
  await expect.poll(async () => (await api.call('GET', '/streams/s')).status, { timeout: 60_000 }).toBe(200);
  await api.send('s', 'kept');
  expect(await api.values('FROM stream_s')).toEqual(['kept']);
});

describe('with a working disk', () => {
  let red, api;
  beforeAll(async () => {
    red = await startNodeRed({ flow: [{ ...STORE, stream: 'fed', wires: [] }] });
    api = client(red);
  });
  afterAll(() => red.stop());

  it('stores nothing of a large batch that fails near its end', async () => {
    await api.fill('s', ['before']);
    const body = 'a line\n'.repeat(300_000) + 'x'.repeat(1_100_000);
    expect((await api.call('POST', '/streams/s/batch', { body })).status).toBe(413);
    // It fills exactly two frames.
    await api.upload('s', 'after\n'.repeat(32_768));
    expect(
      await api.rows('SELECT body, count(*) n, max(_seq) seq FROM events.stream_s GROUP BY 1 ORDER BY 2'),
    ).toEqual([
      { body: 'before', n: 1, seq: 1 },
      { body: 'after', n: 32_768, seq: 32_769 },
    ]);
  });

  it('rejects requests while too much waits for the disk, and stores all that it accepted', async () => {
    await api.create('waiting');
    const post = () => api.call('POST', '/streams/waiting', { body: 'x'.repeat(1_000_000) });
    const posts = await whileDiskIsStalled(red, async () => {
      const sent: Promise<any>[] = [];
      let rejection;
      // Only a rejection can be answered now.
      while (!rejection && sent.length < 200) {
        sent.push(post().then((response) => (rejection ??= response) && response));
        await red.request('/v3/formats');
      }
      expect(rejection?.json.error.message).toContain('faster than they can be stored');
      return sent;
    });
    const acceptedCount = (await Promise.all(posts)).filter(({ status }) => status === 200).length;
    expect(acceptedCount).toBeGreaterThan(64);
    expect((await post()).status).toBe(200);
    expect(await api.values('SELECT count(*) FROM stream_waiting')).toEqual([acceptedCount + 1]);
  });

  it('pauses its producer until the disk has caught up', async () => {
    await api.call('GET', '/streams');
    const producerModule = join(__dirname, '../../dist/nodes/lib/flow-control/producer.js');
    const sent = await whileDiskIsStalled(red, () =>
      red.evaluate(async ({ RED, require }, path) => {
        const producer = ((globalThis as any).producer = new (require(path).FlowProducer)());
        let count = 0;
        for (; !producer.isCongested && count < 1000; count++) {
          RED.nodes.getNode('store').receive(producer.tagForRedelivery({ payload: 'x'.repeat(100_000) }));
          await new Promise(setImmediate);
        }
        return count;
      }, producerModule),
    );
    expect(sent).toBeLessThan(100);
    await red.evaluate(() => (globalThis as any).producer.waitForCapacity());
    await expect.poll(() => api.values('SELECT count(*) FROM stream_fed')).toEqual([sent]);
  });
});
