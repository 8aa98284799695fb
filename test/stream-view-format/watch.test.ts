import { expect, it, onTestFinished } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { client } from './support';

it('sends the records of a large event in order, over many turns of the event loop', async () => {
  const count = 100_000;
  const format = { format: 'json', schema: 'n int' };
  const red = await startNodeRed({
    flow: [
      { id: 'watch', type: 'stream-view-format', operation: 'watch', ...format, wires: [['end']] },
      { id: 'end', type: 'change', rules: [] },
    ],
  });
  onTestFinished(() => red.stop());
  await red.evaluate(({ RED }) => {
    const seen = (globalThis.seen = { records: 0, inOrder: true, mostInATurn: 0 });
    let inThisTurn = 0;
    RED.nodes.getNode('end').on('input', ({ payload }) => {
      if (payload.n === -1) return;
      if (inThisTurn === 0) setImmediate(() => (inThisTurn = 0));
      seen.mostInATurn = Math.max(seen.mostInATurn, ++inThisTurn);
      if (payload.n !== seen.records++ % 100) seen.inOrder = false;
    });
  });
  const [api, seen] = [client(red), () => red.evaluate(() => globalThis.seen)];
  // Once one event has been seen, the node is watching.
  await expect.poll(() => api.send('events', '{"n":-1}').then(() => red.status('watch').text)).toMatch(/\d/);
  await api.send('events', JSON.stringify(Array.from({ length: count }, (_, n) => ({ n: n % 100 }))));
  await expect.poll(seen, { timeout: 60_000 }).toMatchObject({ records: count, inOrder: true });
  expect((await seen()).mostInATurn).toBeLessThan(count / 2);
});
