import { expect, test } from 'vitest';
import { DEMO, expectDemoToRun } from '../support/demo';
import { readExample } from '../support/examples';
import { startNodeRed } from '../support/node-red';
import { listRetainedResources, trackTimers } from '../support/resources';

test('after 50 redeploys, deleting the nodes leaves no route, timer, port, listener or process', async () => {
  const red = await startNodeRed();
  try {
    await trackTimers(red);
    const flow = [
      ...readExample(DEMO, red.url),
      { id: 'own', type: 'datagate-listener', port: 0 },
      { id: 'timed', type: 'http-tuple-view', listener: 'own', ports: [{ window: 'tumbling, time(1)' }] },
    ];
    await red.deploy(flow);
    await red.deploy([]);
    const { listeners, expressLayers } = await listRetainedResources(red);

    for (let round = 0; round < 50; round++) await red.deploy(flow);
    await expectDemoToRun(red.url);
    const running = await listRetainedResources(red);
    expect(running).toMatchObject({
      servers: 2,
      children: [expect.any(Number)],
      timers: expect.arrayContaining([expect.any(String)]),
    });

    await red.deploy([]);
    await expect
      // An idle parser thread and its timer end after 30 s.
      .poll(() => listRetainedResources(red), { timeout: 60_000, interval: 250 })
      .toEqual({ timers: [], servers: 1, endpoints: [], children: [], listeners, expressLayers });
    expect((await red.request('/air/ports/input/0/tuples')).status).toBe(404);
  } finally {
    await red.stop();
  }
});
