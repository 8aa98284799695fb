import { afterAll, beforeAll, expect, it } from 'vitest';
import { readExample } from '../support/examples';
import { startNodeRed } from '../support/node-red';

let red;
beforeAll(async () => {
  red = await startNodeRed();
});
afterAll(() => red.stop());

function deployExample(title) {
  const nodes = readExample(`stream-view-format/${title}.json`, red.url);
  return red.deploy(nodes.map((node) => (node.type === 'debug' ? { ...node, type: 'probe' } : node)));
}

const payloads = (id) => red.received(id).map(({ payload }) => payload);

it('the first example totals its log', async () => {
  await deployExample('01 - Query an access log with SQL');
  await red.send('svf1-load', {});
  await expect.poll(() => payloads('svf1-records')).toHaveLength(3);
  await red.send('svf1-count', {});
  await expect
    .poll(() => payloads('svf1-rows'))
    .toEqual([
      [
        { status: 200, hits: 2, bytes: 25_600 },
        { status: 404, hits: 1, bytes: 312 },
      ],
    ]);
});

it('the spreadsheet example reads its good rows and explains the bad one', async () => {
  await deployExample('02 - Load a spreadsheet and find its bad rows');
  await red.send('svf2-load', {});
  await expect.poll(() => red.received('svf2-unfit')).toHaveLength(1);
  expect(payloads('svf2-records').map(Object.values)).toEqual([
    ['A1', '2024-02-03', '12.5'],
    ['A2', '2024-02-03', null],
    ['A3', '2024-02-03', '7.25'],
  ]);
  await red.send('svf2-ask', {});
  await expect
    .poll(() => payloads('svf2-rows'))
    .toEqual([[{ _body: 'A2;03.02.2024;faulty', _error: expect.stringContaining('kwh') }]]);
});

it('the watching example answers a reading that was posted', async () => {
  await deployExample('03 - React to events posted over HTTP');
  await red.send('svf3-post', {});
  await expect.poll(() => payloads('svf3-rows')).toEqual([[{ pump: 'P1', readings: 1, highest: 8.5 }]]);
});
