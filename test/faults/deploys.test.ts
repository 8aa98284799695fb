import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { listRetainedResources, getRetainedMegabytes, trackTimers } from '../support/resources';
import { MixedWrites, createPipelineFlow } from './pipeline';

const TYPES = ['full', 'flows', 'nodes'];

/** Each round renames the storing nodes, and in turn renames, disables or deletes a window. */
function createFlow(round) {
  const flow = createPipelineFlow({
    note: `round ${round}`,
    viewName: `live${round % 4}`,
    disabled: round % 5 === 1,
  });
  if (round % 7 !== 2) return flow;
  const removeWire = (node) =>
    node.id === 'listen' ? { ...node, wires: [['store', 'history', 'instance']] } : node;
  return flow.filter(({ id }) => id !== 'extra').map(removeWire);
}

test('200 deploys under load refuse and lose nothing, and leave nothing behind', async () => {
  const red = await startNodeRed({ execArgv: ['--expose-gc'], flow: createPipelineFlow() });
  const writes = new MixedWrites(red);
  const samples: any[] = [];
  try {
    await trackTimers(red);
    await red.deploy([]);
    const { listeners, expressLayers } = await listRetainedResources(red);
    await red.deploy(createPipelineFlow());
    await expect.poll(async () => (await red.request('/v3/namespaces/default/streams/log')).status).toBe(200);
    for (let phase = 0; phase < 4; phase++) {
      writes.start();
      for (let round = phase * 50; round < phase * 50 + 50; round++) {
        await red.deploy(createFlow(round), TYPES[round % TYPES.length]);
        await writes.waitForProgress();
      }
      await writes.stop();
      await writes.checkAndClear();
      samples.push({
        megabytes: await getRetainedMegabytes(red),
        files: readdirSync(`/proc/${red.process.pid}/fd`).length,
      });
    }
    expect(writes.rejected).toEqual([]);
    expect(samples[3].megabytes - samples[0].megabytes).toBeLessThan(10);
    expect(samples[3].files - samples[0].files).toBeLessThan(10);
    await red.deploy([]);
    await expect
      // An idle parser thread and its timer end after 30 s.
      .poll(() => listRetainedResources(red), { timeout: 60_000, interval: 250 })
      .toEqual({ timers: [], servers: 1, endpoints: [], children: [], listeners, expressLayers });
  } finally {
    await writes.stop();
    await red.stop();
  }
});
