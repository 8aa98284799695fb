import { expect, it } from 'vitest';
import { getIds, range, createRestClient, createStoreNode, createTable } from '../support';

export function defineTypeChangeTests(fixture) {
  it('adds, widens, removes and restores properties without losing a value', async () => {
    let api = await fixture.open(createTable('grown', 'id Integer, n Byte, town String, price Decimal'));
    await api.post(range(2100, (id) => ({ id, n: id % 100, town: `t${id % 700}` })));
    await api.put(1, '{"price":1.50}');

    api = await fixture.open(createTable('grown', 'id Long, n Long indexed, note String'));
    expect((await api.put(1, { n: 1000, note: 'new' })).status).toBe(204);
    expect((await api.get(1)).json).toEqual({ id: 1, n: 1000, note: 'new' });
    expect(await api.all('filter=t1')).toEqual([]);
    expect(await api.all('n=7')).toHaveLength(21);

    api = await fixture.open(
      createTable('grown', 'id String, n Double, town String indexed, price Decimal, note String'),
    );
    expect((await api.get(1)).text).toBe('{"id":"1","n":1000,"town":"t1","price":1.50,"note":"new"}');
    expect(getIds(await api.all('town=t1'))).toEqual(['1', '1401', '701']);
    expect((await api.list()).headers['content-range']).toBe('items 0-99/2100');
  });

  it('reports the removed properties that have values, before and after the deploy', async () => {
    const api = await fixture.open(createTable('hiding', 'id Integer, pin String, unused String'));
    await api.put(1, { pin: '1234' });
    const trimmed = createTable('hiding', 'id Integer');
    const preview = async () => (await api.call('/type/preview', { json: trimmed })).json;
    expect(await preview()).toMatchObject({ hidden: [], willHide: expect.arrayContaining(['pin']) });
    await fixture.open(trimmed, createStoreNode('hiding', 'hiding'));
    await expect
      .poll(() => fixture.red.status('hiding'))
      .toMatchObject({ fill: 'yellow', text: '1 object · hidden values: pin' });
    expect(await preview()).toMatchObject({ hidden: ['pin'], willHide: [] });
  });

  it('moves the values of a renamed property, once', async () => {
    const api = await fixture.open(
      createTable('renamed', 'code String, title String, n Integer', { key: 'code' }),
    );
    await api.post([{ code: 'a', title: 'A', n: 1 }, { code: 'b' }]);
    const properties = 'id String from:code, name String indexed from:title, title String';
    const renamed = createTable('renamed', `${properties}, n Integer`);
    expect((await api.call('/type/preview', { json: renamed })).json).toMatchObject({
      willHide: [],
      willRename: [
        { from: 'code', to: 'id' },
        { from: 'title', to: 'name' },
      ],
    });
    await fixture.open(renamed);
    expect(await api.all()).toEqual([{ id: 'a', name: 'A', n: 1 }, { id: 'b' }]);

    await api.put('b', { title: 'Dr' });
    await fixture.open(createTable('renamed', `${properties}, n Long`));
    expect(await api.all()).toEqual([
      { id: 'a', name: 'A', n: 1 },
      { id: 'b', title: 'Dr' },
    ]);
    expect(getIds(await api.all('name=A'))).toEqual(['a']);
  });

  it('rejects a rename onto a property that has a value in the same object', async () => {
    const api = await fixture.open(createTable('merged', 'id Integer, a String, b String'));
    await api.put(1, { a: 'x', b: 'y' });
    const preview = await api.call('/type/preview', {
      json: createTable('merged', 'id Integer, b String from:a'),
    });
    expect(preview.json.error).toMatch(/id 1.*both "b"/);
  });

  it('lists and purges hidden values, also while they make the Type incompatible', async () => {
    const api = await fixture.open(createTable('purged', 'id Integer, code String, note String'));
    await api.post([{ id: 1, code: 'x', note: 'n' }, { id: 2 }, { id: 3, code: 'y' }]);
    await fixture.open(createTable('purged', 'id Integer'));
    await fixture.deploy(createTable('purged', 'id Integer, code Integer'));
    await expect.poll(async () => (await api.get(1)).json.error?.code).toBe('incompatible_type');
    const first = await api.call('/hidden/values?limit=1');
    expect(first.json).toEqual([{ id: 1, code: 'x', note: 'n' }]);
    expect((await api.call(`/hidden/values?cursor=${first.headers['x-next-cursor']}`)).json).toEqual([
      { id: 3, code: 'y' },
    ]);

    const purge = (query) => api.call(`/hidden/values?${query}`, { method: 'DELETE' });
    for (const [query, status] of [
      ['', 400],
      ['property=id', 404],
      ['all=true&id=1', 400],
    ])
      expect((await purge(query)).status).toBe(status);
    expect((await purge('property=code')).json).toEqual({ purged: ['code'] });
    expect(await api.all()).toEqual([{ id: 1 }, { id: 2 }, { id: 3 }]);
    expect((await api.call('/hidden/values')).json).toEqual([{ id: 1, note: 'n' }]);

    const [purged, written] = await Promise.all([purge('all=true'), api.get(1)]);
    expect([purged.json, written.json]).toEqual([{ purged: ['note'] }, { id: 1 }]);
    expect((await api.put(4, { code: 4 })).status).toBe(201);
    expect((await api.call('/hidden/values')).json).toEqual([]);
  });

  it("clears a deleted table's objects, which a new table of that name rejects", async () => {
    const api = await fixture.open(createTable('reused', 'id String'));
    await api.post([{ id: 'a' }, { id: 'b' }]);
    await fixture.deploy(createTable('reused', 'id Integer'));
    await expect.poll(async () => (await api.get(1)).json.error?.code).toBe('incompatible_type');
    expect((await api.call('?all=true', { method: 'DELETE' })).json).toEqual({ deleted: 2 });
    expect((await api.post({})).json).toEqual({ id: 1 });
  });

  it('rejects a Type that a row does not match, names the row, and keeps the rows', async () => {
    const original = createTable('kept', 'id String, n Long, code String, town String');
    const text =
      '[{"id":"a","n":1,"code":"7","town":"Vigo"},{"id":"b","n":9007199254740993,"code":"007","town":"Vigo"},{"id":"c"}]';
    await (await fixture.open(original)).post(text);
    const rejectedTypes = [
      [createTable('kept', 'id String, n Integer'), /id "b".*"n"/],
      [createTable('kept', 'id String, n Double'), /id "b".*9007199254740993/],
      [createTable('kept', 'id String, code Integer'), /id "b".*"007" would become 7/],
      [createTable('kept', 'id String, town String', { readKey: 'town' }), /id "b".*secondary key/],
      [createTable('kept', 'id String, code String', { key: 'code' }), /id "c".*"code"/],
    ];
    for (const [changed, expectedMessage] of rejectedTypes) {
      expect(
        (await createRestClient(fixture.red, 'kept').call('/type/preview', { json: changed })).json.error,
      ).toMatch(expectedMessage);
      await fixture.deploy(changed, createStoreNode('user', 'kept'));
      await expect
        .poll(async () => (await createRestClient(fixture.red, 'kept').get('a')).json.error.message)
        .toMatch(expectedMessage);
      await expect.poll(() => fixture.red.status('user').text).toMatch(expectedMessage);
    }
    const api = await fixture.open(original);
    expect((await api.list()).text).toBe(text);
    await api.delete('c');

    await fixture.open(createTable('kept', 'id String, code String', { key: 'code', readKey: 'id' }));
    expect((await api.call('/by/b')).json).toEqual((await api.get('007')).json);
    expect(getIds(await api.all())).toEqual(['b', 'a']);
  });
}
