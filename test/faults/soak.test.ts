import { expect, test } from 'vitest';
import { DEMO, expectDemoToRun } from '../support/demo';
import { readExample } from '../support/examples';
import { startNodeRed } from '../support/node-red';
import { listChildProcesses, getRetainedMegabytes, getResidentMegabytes } from '../support/resources';

const MINUTES = 10;
const CLIENTS = 16;

test('ten minutes of the demo at full load end with level memory', async () => {
  const red = await startNodeRed({ execArgv: ['--expose-gc'] });
  // With a day to live, the stream would only grow, and DuckDB would cache it up to its limit.
  const flow = readExample(DEMO, red.url).map((node) =>
    node.ttlSeconds ? { ...node, ttlSeconds: 30 } : node,
  );
  let sent = 0;
  const createReading = () => ({
    id: `S${++sent % 100}`,
    type: 'Air',
    no2: sent % 90,
    dateObserved: new Date().toISOString(),
  });
  const query = 'select id, max(no2) from stream_city_view_air group by id';
  const calls = [
    () => red.request('/city/notify', { json: { data: Array.from({ length: 10 }, createReading) } }),
    () => red.request('/air/ports/input/0/tuples?partition=S1'),
    () => red.request('/api/kps/sensors/Retiro'),
  ];
  const statuses = new Set();
  const samples: any[] = [];
  try {
    await red.deploy(flow);
    await expectDemoToRun(red.url);
    for (let minute = 0; minute < MINUTES; minute++) {
      const end = Date.now() + 60_000;
      const runClient = async (_, index) => {
        const call =
          index === 0
            ? () => red.request('/v3/namespaces/default/query', { json: { query } })
            : calls[index % calls.length];
        while (Date.now() < end) statuses.add((await call()).status);
      };
      await Promise.all(Array.from({ length: CLIENTS }, runClient));
      const [own, engine] = [red.process.pid, ...listChildProcesses(red)].map(getResidentMegabytes);
      samples.push({ entities: sent, live: await getRetainedMegabytes(red), own, engine });
    }
  } finally {
    await red.stop();
  }
  console.table(samples);
  expect([...statuses]).toEqual([200]);
  expect(red.caught).toEqual([]);
  for (const measure of ['live', 'own', 'engine']) {
    const getPeak = (from, to) => Math.max(...samples.slice(from, to).map((sample) => sample[measure]));
    expect(getPeak(7, 10) / getPeak(1, 5), measure).toBeLessThan(1.25);
  }
});
