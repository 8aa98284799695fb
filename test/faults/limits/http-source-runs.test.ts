import { rmSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Checkpoints } from '../../../nodes/http-source/checkpoint/checkpoints';
import { options } from '../../../nodes/http-source/options';
import { PageReader } from '../../../nodes/http-source/page-reader';
import { HttpClient } from '../../../nodes/http-source/request/client';
import { RefreshTokenStore } from '../../../nodes/http-source/request/refresh-token-store';
import { readOptions } from '../../../nodes/lib/options/read';
import { useGateway } from '../../http-source/support';
import { createTempDirectory } from '../../support/node-red';

// The heap that Node-RED is given on a Raspberry Pi.
const gateway = useGateway({ execArgv: ['--max-old-space-size=256'] });
const PATIENT = { timeout: 600_000 };

describe('waiting runs', () => {
  const errors = () => gateway.red.caught.splice(0).map(({ error }) => error.message);
  const deployStalled = () =>
    gateway.deploy({ url: '/{{msg.payload.id}}', timeoutSeconds: 900 }, () => undefined);
  const sendBatch = (length) =>
    gateway.red.evaluate(({ RED }, length) => {
      RED.nodes.getNode('src').receive({ payload: Array.from({ length }, (_, id) => ({ id })) });
    }, length);
  const expectRefusal = async (cause) => {
    await expect.poll(() => gateway.red.caught.length, PATIENT).toBe(1);
    expect(errors()).toEqual([expect.stringMatching(cause)]);
  };

  test('are taken up to 100,000, and again after a stop', async () => {
    const { red, api } = gateway;
    await deployStalled();
    await sendBatch(99_999);
    await sendBatch(2);
    await expectRefusal(/99999 do already/);
    await red.send('src', { payload: { id: 'last' } }, { payload: { id: 'one more' } });
    await expectRefusal(/100000 do already/);
    await expect.poll(() => api.requests.length).toBe(1);

    expect((await gateway.run({ stop: true })).errors).toEqual([]);
    api.handler = () => [1];
    expect((await gateway.run({ payload: { id: 'next' } })).rows).toEqual([1]);
  });

  test.each([100_001, 500_000])('are refused as a whole in a batch of %i', async (length) => {
    await deployStalled();
    await sendBatch(length);
    await expectRefusal(`asks for ${length}; send smaller batches`);
    gateway.api.handler = () => [1];
    const { requests } = await gateway.run({ payload: { id: 'next' } });
    expect(requests.map(({ path }) => path)).toEqual(['/next']);
  });
});

// Without Node-RED, where every run would wait for its page to settle.
test('the latest 10,000 runs can be committed, and the rows of an older one are read again', async () => {
  const url = 'http://127.0.0.1/{{msg.id}}';
  const settings = readOptions(options, { url, incremental: { field: 'at' }, commit: 'manual' });
  const root = createTempDirectory();
  onTestFinished(() => rmSync(root, { recursive: true }));
  const client = new HttpClient(settings, {}, { tls: undefined, proxy: {} }, new RefreshTokenStore(root));
  const reader = new PageReader(settings, client);
  const checkpoints = new Checkpoints(root, 'many', reader, {}, () => {});
  const begin = (id) =>
    checkpoints.beginRun(new Map([['id', id]]), ['default'], new AbortController().signal);
  const runs: string[] = [];
  const runUntil = async (count) => {
    while (runs.length < count) {
      const progress = await begin(runs.length);
      const [pass] = progress.passes;
      pass.selectRecipients({ at: 7 }, { at: 7 });
      pass.addPage(pass.takePageResult(), undefined, undefined);
      progress.scheduleSave();
      await progress.end();
      runs.push(progress.id);
    }
  };
  const sinceAfterCommit = async (id) => (
    await checkpoints.commit(runs[id]),
    (await begin(id)).passes[0].since
  );

  await runUntil(10_000);
  expect(await sinceAfterCommit(0)).toBe(7);
  await runUntil(30_000);
  expect([await sinceAfterCommit(1), await sinceAfterCommit(19_999)]).toEqual([undefined, undefined]);
  expect(await sinceAfterCommit(20_000)).toBe(7);
});

test('a read that never ends fails after its 100,000th page', async () => {
  const { red, api } = gateway;
  await gateway.deploy({ paging: { type: 'page' }, parallelism: 16, wires: [[], ['end']] }, ({ query }) => {
    api.requests.length = 0;
    return [query.page];
  });
  await red.send('src', {});
  await expect
    .poll(() => red.received('end')[0]?.payload, PATIENT)
    .toEqual({ complete: false, rows: 100_000, rejected: 0, pages: 100_000 });
  await expect.poll(() => red.caught[0]?.error.message).toMatch(/maxPages \(100000\)/);
});
