import { afterAll, beforeAll, expect, it } from 'vitest';
import { killUnderLoad } from '../../kps-store/kill-under-load';
import {
  sendAndReceive,
  getIds,
  range,
  createRestClient,
  StoreFixture,
  createStoreNode,
  createTable,
} from '../../kps-store/support';
import { runCli } from '../../support/cli';
import { startNodeRed } from '../../support/node-red';

/** What a database that several processes share must do. `getService` returns the running server. */
export function defineSharedDatabaseTests(getService) {
  const [one, two] = [new StoreFixture(), new StoreFixture()];
  const openBoth = (...nodes: [unknown, ...unknown[]]) =>
    Promise.all([one.open(...nodes), two.open(...nodes)]);
  beforeAll(async () => {
    for (const fixture of [one, two])
      Object.assign(fixture, { database: getService().node, red: await startNodeRed() });
  });
  afterAll(() => Promise.all([one.red?.stop(), two.red?.stop()]));

  it("lets two processes see each other's writes, and only one insert a secondary key", async () => {
    const apis = await openBoth(
      createTable('both', 'id Integer, mail String, a Integer, b Integer', { readKey: 'mail' }),
      createStoreNode('watch', 'both', { operation: 'watch' }),
    );
    for (let round = 0; round < 5; round++) {
      const responses = await Promise.all(
        range(50, (n) => apis[n % 2].put(round * 50 + n, { mail: `m${round}` })),
      );
      expect(responses.map(({ status }) => status).sort((a, b) => a - b)).toEqual([
        201,
        ...range(49, () => 409),
      ]);
      const id = round * 50 + responses.findIndex(({ status }) => status === 201);
      await Promise.all([apis[0].put(id, { a: 1 }), apis[1].put(id, { b: 2 })]);
      for (const api of apis)
        expect((await api.call(`/by/m${round}`)).json).toEqual({ id, mail: `m${round}`, a: 1, b: 2 });
    }
    const generated = await Promise.all(range(40, (n) => apis[n % 2].post({ mail: `g${n}` })));
    expect(new Set(generated.map(({ json }) => json.id)).size).toBe(40);

    const listEvents = ({ red }) => red.received('watch-out').map(({ event, payload }) => [event, payload]);
    await expect.poll(() => [listEvents(one).length, listEvents(two).length]).toEqual([55, 55]);
    expect(listEvents(one)).toEqual(listEvents(two));
    await apis[0].call('?all=true', { method: 'DELETE' });
    expect(await apis[1].all()).toEqual([]);
  });

  it('stops a process whose Type another has changed, until it has the same', async () => {
    const [first, second] = await openBoth(createTable('skew', 'id Integer, town String'));
    await second.put(1, { town: 'Vigo' });
    const changed = createTable('skew', 'id Integer, town String indexed');
    await one.open(changed);
    expect((await second.put(2, { town: 'Vigo' })).json.error.code).toBe('type_changed');
    expect((await second.get(1)).json.error.code).toBe('type_changed');
    await two.open(changed);
    await second.put(2, { town: 'Vigo' });
    expect(getIds(await first.all('town=Vigo'))).toEqual([1, 2]);
  });

  it('restores a backup of an embedded store, and vice versa', async () => {
    const moved = createTable('moved', 'id Long, price Decimal, town String indexed');
    const text = '[{"id":1,"price":1.50,"town":"Vigo"},{"id":9007199254740993}]';
    const api = await one.open(moved);
    await two.red.deploy([moved]);
    await createRestClient(two.red, 'moved').ready();
    await createRestClient(two.red, 'moved').post(text);
    const runKps = async ({ red }, ...args) => {
      expect(await runCli(['--url', red.url, 'kps', ...args], { cwd: one.red.userDir })).toMatchObject({
        code: 0,
      });
    };
    await runKps(two, 'backup', 'moved', 'a.jsonl');
    await runKps(one, 'restore', 'moved', 'a.jsonl');
    expect((await api.list()).text).toBe(text);
    await runKps(one, 'backup', 'moved', 'b.jsonl');
    await runKps(two, 'clear', 'moved', '--yes');
    await runKps(two, 'restore', 'moved', 'b.jsonl');
    expect((await createRestClient(two.red, 'moved').list()).text).toBe(text);
  });

  it('loses nothing acknowledged, and leaves no partial batch, when Node-RED is killed', async () => {
    await killUnderLoad(one, 6);
  });

  it('responds 503 and sets the status while the database is down, then recovers', async () => {
    const nodes = [createTable('outage', 'id Integer'), createStoreNode('node', 'outage')] as const;
    const api = await one.open(...nodes);
    await api.put(1, {});
    await getService().crash();
    await two.deploy(...nodes);
    for (const { red } of [one, two]) {
      await expect
        .poll(() => red.status('node'))
        .toMatchObject({ fill: 'red', text: expect.stringContaining('not available') });
      for (const response of [
        await createRestClient(red, 'outage').get(1),
        await createRestClient(red, 'outage').put(2, {}),
      ])
        expect(response.status).toBe(503);
      expect((await sendAndReceive(red, 'node', { payload: { id: 3 } })).error.code).toBe('unavailable');
    }
    await getService().restart();
    for (const { red } of [one, two]) {
      await expect
        .poll(() => red.status('node'), { timeout: 60_000 })
        .toMatchObject({ fill: 'green', text: '1 object' });
      expect(getIds(await createRestClient(red, 'outage').all())).toEqual([1]);
    }
    expect((await api.put(2, {})).status).toBe(201);
  });
}
