import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { createRestClient, createStoreNode, createTable, getIds, range, sendAndReceive } from '../support';

export function defineWriteOptionTests(fixture) {
  it.each(['String', 'Long'])(
    'puts by secondary key if the object has no %s primary key',
    async (keyType) => {
      const name = `tenants_${keyType}`;
      const api = await fixture.open(
        createTable(name, `uid ${keyType}, tenant String, id String, n Integer, m Integer`, {
          key: 'uid',
          readKey: 'tenant,id',
        }),
        createStoreNode(name, name),
      );
      const put = async (payload) => (await sendAndReceive(fixture.red, name, { payload })).payload;
      const [north] = await put([
        { tenant: 'north', id: 'a', n: 1 },
        { tenant: 'south', id: 'a', n: 2 },
        { tenant: 'south', id: 'a', n: 3 },
      ]);
      expect(await put({ tenant: 'north', id: 'a', m: 9 })).toEqual({ ...north, m: 9 });
      const responses = await Promise.all(range(10, () => api.putAll([{ tenant: 'west', id: 'a', n: 4 }])));
      expect(new Set(responses.map(({ json }) => json[0].uid)).size).toBe(1);
      expect(await api.all('sort=tenant&fields=tenant,n')).toEqual([
        { tenant: 'north', n: 1 },
        { tenant: 'south', n: 3 },
        { tenant: 'west', n: 4 },
      ]);
      expect((await api.post({ tenant: 'north', id: 'a' })).json.error.code).toBe('duplicate_secondary_key');
    },
  );

  it('does not replace an object by one with a lower versionProperty', async () => {
    const api = await fixture.open(
      createTable('versioned', 'id String, time Timestamp, n Integer', { versionProperty: 'time' }),
      createStoreNode('versioned', 'versioned'),
    );
    const put = (payload) => sendAndReceive(fixture.red, 'versioned', { payload });
    const current = { id: 'a', time: '2026-03-01T10:00:00Z', n: 1 };
    const late = { id: 'a', time: '2026-03-01T11:00:00+02:00', n: 2 };
    expect(await put(current)).not.toHaveProperty('stale');
    expect(await put(late)).toMatchObject({ stale: true, payload: current });
    expect(await put([{ id: 'b' }, late])).toMatchObject({ stale: true, staleIndexes: [1] });
    for (const response of [await api.put('a', late), await api.putAll([{ id: 'c' }, late])])
      expect([response.status, response.json.error.code]).toEqual([409, 'stale_version']);
    expect(await api.all()).toEqual([current, { id: 'b' }]);
    for (const patch of [{ time: current.time, n: 3 }, { n: 4 }])
      expect((await api.put('a', patch)).status).toBe(204);
    expect((await api.get('a')).json.n).toBe(4);
  });

  it('accepts any version after a stored NaN', async () => {
    const api = await fixture.open(
      createTable('unordered', 'id Integer, n Double', { versionProperty: 'n' }),
    );
    await api.put(1, { n: 'NaN' });
    expect((await api.put(1, { n: 1 })).status).toBe(204);
  });

  it('expires an object ttlSeconds after its last write, and frees its keys', async () => {
    const { red } = fixture;
    const createExpiringTable = (ttlSeconds?) =>
      createTable('expiring', 'id Integer, mail String, n Integer indexed', { readKey: 'mail', ttlSeconds });
    const watch = createStoreNode('expiry', 'expiring', { operation: 'watch' });
    const api = await fixture.open(createExpiringTable());
    await api.post([1, 2].map((id) => ({ id, mail: `m${id}`, n: 1 })));
    await fixture.open(createExpiringTable(3600));
    expect(getIds(await api.all())).toEqual([1, 2]);

    // A write that changes nothing restarts the TTL, so object 2 must expire later than object 1.
    await sleep(5);
    await api.put(2, {});
    await api.put(1, { n: 2 });
    await sleep(5);
    await api.put(2, {});
    await fixture.open(createExpiringTable(1), watch);
    await expect
      .poll(() => red.received('expiry-out').map(({ event, key }) => `${event} ${key}`))
      .toEqual(['expire 1', 'expire 2']);
    expect((await api.list()).headers['content-range']).toBe('items */0');
    expect(await api.all('sort=n')).toEqual([]);
    expect((await api.put(3, { mail: 'm1' })).status).toBe(201);
  });

  it('treats an expired object as absent before it is deleted', async () => {
    await fixture.open(
      createTable('fleeting', 'id Integer, mail String, n Integer', { readKey: 'mail', ttlSeconds: 0.001 }),
    );
    const api = createRestClient(fixture.red, 'fleeting');
    const putAndExpire = async (id, json) => {
      const { status } = await api.put(id, json);
      await sleep(2);
      return status;
    };
    expect(await putAndExpire(1, { mail: 'a', n: 1 })).toBe(201);
    expect([(await api.get(1)).status, (await api.call('/by/a')).status, await api.all()]).toEqual([
      404,
      404,
      [],
    ]);
    expect(await putAndExpire(2, { mail: 'a', n: 1 })).toBe(201);
    expect((await api.putAll([{ id: 2, mail: 'b' }])).json).toEqual([{ id: 2, mail: 'b' }]);
  });
}
