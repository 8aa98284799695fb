import { expect, it } from 'vitest';
import { sendAndReceive, getIds, range, createStoreNode, createTable } from '../support';

export function defineMessageTests(fixture) {
  it('runs every operation, with exact numbers in message form', async () => {
    const { red } = fixture;
    const people = createTable('people', 'id Long, mail String, price Decimal, ratio Double, more Json', {
      readKey: 'mail',
    });
    const api = await fixture.open(
      people,
      createStoreNode('node', 'people'),
      createStoreNode('lax', 'people', { extra: 'ignore', limit: 1 }),
    );
    const row = {
      id: '9007199254740993',
      mail: 'a@b',
      price: '1.50',
      ratio: 1e20,
      more: { n: '9007199254740993' },
    };
    const stored = await sendAndReceive(red, 'node', {
      topic: 't',
      payload: { ...row, id: 9007199254740993n, more: { n: 9007199254740993n } },
    });
    expect(stored).toMatchObject({ topic: 't', payload: row });
    expect((await api.get(row.id)).text).toContain('"id":9007199254740993,"mail":"a@b","price":1.50');

    const got = await sendAndReceive(red, 'node', { operation: 'get', key: row.id });
    expect(got.payload).toEqual(row);
    expect(got).not.toHaveProperty('operation');
    expect((await sendAndReceive(red, 'node', { operation: 'get', readKey: 'a@b' })).payload).toEqual(row);
    expect((await sendAndReceive(red, 'node', { operation: 'get', readKey: ['c@d'] })).payload).toBeNull();
    expect((await sendAndReceive(red, 'node', { operation: 'create', payload: row })).error.code).toBe(
      'duplicate_key',
    );
    expect(
      (await sendAndReceive(red, 'node', { payload: { id: 2, mail: 'c@d', age: 3 } })).error.message,
    ).toMatch(/"age".*"extra"/);
    expect(
      (await sendAndReceive(red, 'lax', { payload: [{ id: '2', mail: 'c@d', age: 3 }] })).payload,
    ).toEqual([{ id: 2, mail: 'c@d' }]);
    expect((await sendAndReceive(red, 'node', { key: 2, payload: { ratio: 1 } })).payload).toEqual({
      id: 2,
      mail: 'c@d',
      ratio: 1,
    });

    expect((await sendAndReceive(red, 'node', { operation: 'search', payload: 'A@' })).payload).toEqual([
      row,
    ]);
    expect(
      getIds((await sendAndReceive(red, 'node', { operation: 'search', payload: { price: null } })).payload),
    ).toEqual([2]);
    expect(await sendAndReceive(red, 'lax', { operation: 'search', payload: '@' })).toMatchObject({
      truncated: true,
      payload: [{ id: 2 }],
    });
    expect((await sendAndReceive(red, 'node', { operation: 'delete', key: row.id })).payload).toEqual(row);
    expect((await sendAndReceive(red, 'node', { operation: 'delete', key: row.id })).payload).toBeNull();
    expect((await sendAndReceive(red, 'node', { operation: 'delete' })).error.message).toContain('msg.key');
    expect((await sendAndReceive(red, 'node', { operation: 'drop' })).error.message).toContain('put, create');
  });

  it('applies a burst in order, skips an invalid object, and reads its own writes', async () => {
    const { red } = fixture;
    const api = await fixture.open(
      createTable('burst', 'id Integer, n Integer'),
      createStoreNode('burst', 'burst', { batchSize: 40 }),
    );
    const puts = range(3000, (n) => ({ payload: { id: n % 100, n: n === 1500 ? 'bad' : n } }));
    await red.send('burst', ...puts, { operation: 'get', key: 99 });
    await expect.poll(() => red.received('burst-out').length).toBe(3000);
    expect(red.received('burst-out').at(-1)).toMatchObject({ key: 99, payload: { n: 2999 } });
    expect(red.caught.at(-1).error.message).toContain('Field "n"');
    const rows = range(100, (id) => ({ id, n: 2900 + id }));
    expect(await api.all()).toEqual(rows);
    await expect.poll(() => red.status('burst').text).toBe('100 objects');

    await red.send('burst', { operation: 'iterate' });
    await expect.poll(() => red.received('burst-out').at(-1).complete).toBe(true);
    const batches = red.received('burst-out').slice(3000);
    expect(batches.map(({ payload }) => payload)).toEqual([
      rows.slice(0, 40),
      rows.slice(40, 80),
      rows.slice(80),
    ]);
  });

  it('watches each change from any writer, and no write that failed or changed nothing', async () => {
    const { red } = fixture;
    const api = await fixture.open(
      createTable('watched', 'id String, n Integer'),
      createStoreNode('watch', 'watched', { operation: 'watch' }),
      createStoreNode('writer', 'watched'),
    );
    await api.put('a', { n: 1 });
    await api.put('a', { n: 1 });
    await api.post([{ id: 'b' }, { id: 'a' }]);
    await sendAndReceive(red, 'writer', { payload: { id: 'a', n: 2 } });
    await api.delete('a');
    await api.call('?all=true', { method: 'DELETE' });
    await expect
      .poll(() => red.received('watch-out').map(({ event, key, payload }) => [event, key, payload]))
      .toEqual([
        ['create', 'a', { id: 'a', n: 1 }],
        ['update', 'a', { id: 'a', n: 2 }],
        ['delete', 'a', { id: 'a', n: 2 }],
        ['clear', null, null],
      ]);
  });

  it('fills selectors from several stores, by the secondary key where there is one', async () => {
    const { red } = fixture;
    const select = (id, template) => ({
      ...createStoreNode(id, 'a', { operation: 'select', template }),
      table: '',
    });
    await fixture.open(
      createTable('a', 'id String, v String'),
      createTable('b', 'id String, v String, big Map<String,Long>'),
      createTable('c', 'id Integer, first String, last Integer', { readKey: 'first,last' }),
      ...['a', 'b', 'c'].map((name) => createStoreNode(`to-${name}`, name)),
      select(
        'many',
        `\${kps.a["1"].v} \${kps.b[msg.payload.id].v} \${kps.b['1'].big} \${kps.c[who][7].id} \${kps.c[who]["x"].id} \${other}`,
      ),
      select('whole', '${kps.a[msg.payload.id].v}'),
    );
    await sendAndReceive(red, 'to-a', { payload: { id: '1', v: '${kps.b["1"].v}' } });
    await sendAndReceive(red, 'to-b', { payload: { id: '1', v: 'bee', big: { n: '9007199254740993' } } });
    await sendAndReceive(red, 'to-c', { payload: { id: 5, first: 'Ann', last: 7 } });
    const filled = await sendAndReceive(red, 'many', { payload: { id: 1 }, who: 'Ann' });
    expect(filled.payload).toBe('${kps.b["1"].v} bee {"n":9007199254740993} 5 [invalid field] ${other}');
    expect((await sendAndReceive(red, 'whole', { payload: { id: 2 } })).payload).toBe('[invalid field]');
  });
}
