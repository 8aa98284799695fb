import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { listChildProcesses, isRunning } from '../support/resources';
import { MixedWrites, createPipelineFlow } from './pipeline';

const VIEWS = '/v3/namespaces/default/streams/log/views';

test.each(['Node-RED', 'the DuckDB child'])(
  '100 kills of %s under mixed writes lose nothing acknowledged',
  async (target) => {
    const red = await startNodeRed({ flow: createPipelineFlow() });
    const writes = new MixedWrites(red);
    try {
      for (let round = 0; round < 100; round++) {
        writes.start();
        await writes.waitForProgress();
        const view = await red.request(`${VIEWS}/r${round}`, {
          method: 'PUT',
          json: { format: { name: 'text' } },
        });
        expect(view.status).toBe(201);
        // The engine starts on demand.
        await expect.poll(async () => (await red.request('/v3/namespaces/default/streams')).status).toBe(200);
        await sleep((round * 37) % 150);

        const children = listChildProcesses(red);
        expect(children).toHaveLength(1);
        if (target === 'Node-RED') await red.kill();
        else process.kill(children[0], 'SIGKILL');
        await writes.stop();
        await expect.poll(() => children.filter(isRunning)).toEqual([]);
        if (target === 'Node-RED') await red.start();

        await writes.checkAndClear();
        expect((await red.request(`${VIEWS}/r${round}`, { method: 'DELETE' })).status).toBe(200);
      }
    } finally {
      await writes.stop();
      await red.stop();
    }
  },
);
