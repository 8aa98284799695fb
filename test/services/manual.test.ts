// Runs the commands of each page against the example that the page names. Needs curl.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { DEMO, expectDemoToRun } from '../support/demo';
import { runDocCommands } from '../support/docs';
import { readExample } from '../support/examples';
import { startNodeRed } from '../support/node-red';

let red;
beforeAll(async () => (red = await startNodeRed()));
afterAll(() => red.stop());

/** Without its debug nodes, an example's wires lead to probes. */
const deploy = (path) => red.deploy(readExample(path, red.url).filter(({ type }) => type !== 'debug'));
const payloads = (id) => red.received(id).map(({ payload }) => payload);

test('README', async () => {
  await deploy(DEMO);
  await expectDemoToRun(red.url);
  expect((await runDocCommands('README.md', red)).join('')).toMatch(
    /"id":"Retiro".*"id":9007199254740993,.*"peak":\d/s,
  );
});

test('ngsi-listen', async () => {
  await deploy('ngsi-listen/01 - Receive notifications from any broker.json');
  expect(await runDocCommands('docs/ngsi-listen.md', red)).toEqual(['OK', '']);
  await expect
    .poll(() => payloads('ngsi1-records').filter(({ id }) => id.startsWith('Room')))
    .toMatchObject([{ id: 'Room1', temperature: 21 }, { id: 'Room2' }]);
});

test('http-source', async () => {
  await deploy('http-source/01 - Copy a paged API into a store.json');
  await red.send('src1-go', {});
  await expect.poll(() => payloads('src1-end')).toMatchObject([{ complete: true }]);
  const [curled, converted] = await runDocCommands('docs/http-source.md', red);
  expect(curled).toContain('{"id":9007199254741001,"amount":12.50,"due":"2024-03-01"}');
  expect(JSON.parse(converted)[1]).toMatchObject({ type: 'http-source', format: 'json' });
});

test('kps-store', async () => {
  await deploy('kps-store/01 - Serve a staff directory as REST.json');
  await expect.poll(() => payloads('kps1-stored')).toHaveLength(1);
  const [calls, csv, backups] = await runDocCommands('docs/kps-store.md', red);
  expect(csv).toBe('id,name\r\ne3,Marta\r\ne2,Luis\r\n');
  expect(calls).toMatch(/^{"id":"e3","name":"Marta".*}\[{"id":"e1"[^{]*}]$/);
  expect(backups).toContain('Restored 3 objects');
});

test('stream-view-format', async () => {
  await deploy('stream-view-format/01 - Query an access log with SQL.json');
  await red.send('svf1-load', {});
  await expect.poll(() => payloads('svf1-records')).toHaveLength(3);
  const [typed, csv] = await runDocCommands('docs/stream-view-format.md', red);
  expect(typed).toContain('"rows":[{"ticker":"ACME","price":12.50}]');
  expect(csv).toBe('status,hits\r\n200,2\r\n404,1\r\n');
});

test('command line', async () => {
  await red.deploy([{ id: 'catalog', type: 'stream-catalog' }]);
  // The page on streams uses the same name.
  await red.request('/v3/namespaces/default/streams/trades', { method: 'DELETE' });
  expect((await runDocCommands('docs/command-line.md', red)).join('')).toContain('ACME       300   12.5');
});

test('http-tuple-view', async () => {
  await deploy('http-tuple-view/01 - Watch sensors live.json');
  await expect
    .poll(async () => (await red.request('/stations/ports/input/0/tuples?partition=Retiro')).json)
    .not.toEqual([]);
  const [all, one, csv, listing] = await runDocCommands('docs/http-tuple-view.md', red);
  expect(new Set(JSON.parse(all).map(({ station }) => station)).size).toBe(4);
  expect(JSON.parse(one)).toEqual([{ station: 'Retiro', no2: expect.any(Number) }]);
  expect(csv).toMatch(/^station,observed,no2\r\nRetiro,/);
  expect(JSON.parse(listing).exposedPorts).toMatchObject([{ operatorName: 'stations', partitionCount: 4 }]);
});
