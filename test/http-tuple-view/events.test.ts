import { createInterface } from 'node:readline';
import * as fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { connectToEvents, EVENTS, followEvents } from './event-client';
import { toMessages, TUPLES, createViewNode } from './helpers';

let red;
beforeAll(async () => (red = await startNodeRed()));
afterAll(() => red.stop());

const connect = (search?) => connectToEvents(red, search);
const follow = (search?) => followEvents(red, search);

test('sends the snapshot, then only what changed', async () => {
  await red.deploy([createViewNode({ window: 'sliding, count(2)', partitionKey: 'k' })]);
  await red.send('view', ...toMessages({ k: 'a', n: 1 }, { k: 'a', n: 2n ** 60n }));
  const response = await connect();
  let text = '';
  response.on('data', (chunk) => (text += String(chunk).replace(/\b1\d{12}\b/g, 'T')));
  await red.send('view', { payload: { k: 'a', n: 3 } });
  expect(response.headers['content-type']).toBe('text/event-stream');
  await expect
    .poll(() => text)
    .toBe(
      'event: snapshot\ndata: [{"partition":["a"],"drop":0,"tuples":[{"k":"a","n":1},{"k":"a","n":1152921504606846976}],"arrived":[T,T]}]\n\n' +
        'event: change\ndata: [{"partition":["a"],"drop":1,"tuples":[{"k":"a","n":3}],"arrived":[T]}]\n\n',
    );
});

test.each([
  'sliding, count(3)',
  'sliding, count(4), count(3), partitionCount(2)',
  'sliding, count(5), tupleCount(6)',
  'tumbling, count(2)',
  'tumbling, punct()',
])("keeps a client's copy equal to /tuples, for %s", async (window) => {
  await red.deploy([createViewNode({ window, partitionKey: 'k' })]);
  const searches = ['', '?partition=1&suppress=k'];
  const clients = await Promise.all(searches.map(follow));
  const sortByKey = (tuples) => tuples.toSorted((a, b) => (a.k ?? 0) - (b.k ?? 0));
  let n = 0;
  for (const burst of await fc.sample(fc.array(fc.nat(20), { minLength: 3 }), { seed: 3, numRuns: 12 })) {
    const toMessage = (choice) =>
      choice === 0 ? { reset: true } : choice < 4 ? { punct: true } : { payload: { k: choice % 3, n: n++ } };
    await red.send('view', ...burst.map(toMessage));
    for (const [index, client] of clients.entries()) {
      const { json } = await red.request(TUPLES + searches[index]);
      await expect.poll(() => sortByKey(client.getTuples())).toEqual(sortByKey(json));
    }
  }
});

test('splits a large snapshot into events, and follows only the last tuples if asked', async () => {
  await red.deploy([createViewNode({ window: 'sliding, count(2000)' })]);
  const rows = Array.from({ length: 2001 }, (_, n) => ({ n, text: 'x'.repeat(500) }));
  await red.send('view', { payload: rows.slice(0, -1) });
  const [all, newest] = await Promise.all([follow(), follow('?last=2&attribute=n')]);
  await red.send('view', { payload: rows.at(-1) });
  await expect.poll(() => all.getTuples().at(-1)?.n).toBe(2000);
  expect(all.getTuples()).toEqual(rows.slice(1));
  expect(all.eventNames.slice(0, 3)).toEqual(['snapshot', 'change', 'change']);
  await expect.poll(newest.getTuples).toEqual([{ n: 1999 }, { n: 2000 }]);
});

test('refuses what events cannot do, and ends them on a deploy', async () => {
  await red.deploy([createViewNode()]);
  expect((await red.request(`${EVENTS}?limit=5`)).json.error.message).toMatch(/"last" keeps the newest/);
  const { response } = await follow();
  await red.deploy([]);
  await expect.poll(() => response.complete).toBe(true);
});

test('does not starve a small partition while a large one is being sent', async () => {
  await red.deploy([createViewNode({ window: 'sliding, count(1900)', partitionKey: 'k' })]);
  const large = Array.from({ length: 1900 }, () => ({ k: 'large', text: 'x'.repeat(1000) }));
  await red.send('view', ...toMessages(large, { k: 'small' }));
  const sizes: number[] = [];
  for await (const line of createInterface({ input: await connect() })) {
    if (line.startsWith('data: ')) sizes.push(line.length);
    if (line.includes('"small"')) break;
  }
  expect(sizes).toHaveLength(2);
  expect(Math.max(...sizes)).toBeLessThan(300_000);
});
