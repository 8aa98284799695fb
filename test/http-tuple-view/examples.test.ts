import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readExample } from '../support/examples';
import { ROOT, startNodeRed } from '../support/node-red';

let red;
// The examples run on timers, so they are deployed together.
beforeAll(async () => {
  red = await startNodeRed();
  const fileNames = readdirSync(join(ROOT, 'examples/http-tuple-view'));
  await red.deploy(fileNames.flatMap((name) => readExample(`http-tuple-view/${name}`, red.url)));
});
afterAll(() => red.stop());

const createTupleReader =
  (view, search = '') =>
  async () =>
    (await red.request(`/${view}/ports/input/0/tuples${search}`)).json;

test('the sensors example fills a window for each station', async () => {
  await expect.poll(createTupleReader('stations', '?partition=Retiro')).not.toEqual([]);
  expect(new Set((await createTupleReader('stations')()).map(({ station }) => station)).size).toBe(4);
  expect(red.caught).toEqual([]);
});

test('the machines example averages each closed window', async () => {
  await expect
    .poll(createTupleReader('vibration-averages', '?machine=press&limit=1'))
    .toEqual([{ machine: 'press', mean: expect.closeTo(2.5, -0.1), readings: expect.any(Number) }]);
  expect(red.caught).toEqual([]);
});

test('the fleet example holds one position for each bus', async () => {
  const near = { latitude: expect.closeTo(43.46, 1), longitude: expect.closeTo(-3.82, 1) };
  await expect
    .poll(createTupleReader('fleet'))
    .toMatchObject([1, 2, 3].map((n) => ({ id: `bus-${n}`, ...near })));
  expect(red.caught).toEqual([]);
});

test('the mean alarm example reports the state of each boiler once', async () => {
  await expect.poll(async () => (await createTupleReader('boilers')()).length).toBeGreaterThan(3);
  expect(await createTupleReader('boiler-alarms')()).toEqual([
    { boiler: 'boiler-1', alarm: false },
    { boiler: 'boiler-2', alarm: true },
  ]);
  expect(red.caught).toEqual([]);
});

test('the silence alarm example reports the meter that stopped', async () => {
  await expect
    .poll(createTupleReader('silent-meters'))
    .toContainEqual({ meter: 'meter-2', detected: expect.any(String) });
  expect(red.caught).toEqual([]);
});
