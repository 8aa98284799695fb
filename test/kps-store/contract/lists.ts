import { expect, it } from 'vitest';
import { getIds, range, createTable } from '../support';

export function defineListTests(fixture) {
  it('pages by Range, limit and cursor, and returns a cursor whenever a list is truncated', async () => {
    const api = await fixture.open(createTable('paged', 'id Integer, town String indexed, limit Integer'));
    expect((await api.list()).headers['content-range']).toBe('items */0');
    const rows = range(1250, (id) => ({ id, town: id % 5 === 0 ? 'Lugo' : 'Vigo', limit: id % 2 }));
    await api.post(rows);

    const first = await api.list();
    expect([first.json.length, first.headers['content-range']]).toEqual([100, 'items 0-99/1250']);
    expect((await api.list(`cursor=${first.headers['x-next-cursor']}`)).json[0].id).toBe(100);
    const part = await api.list('filter=lugo', { range: 'items=10-19' });
    expect([part.json[0].id, part.headers['content-range']]).toEqual([50, 'items 10-19/250']);
    const capped = await api.list('filter=go', { range: 'items=0-5000' });
    expect(capped.headers).toMatchObject({
      'content-range': 'items 0-999/*',
      'x-next-cursor': expect.any(String),
    });
    expect((await api.list('limit=1250')).headers).not.toHaveProperty('x-next-cursor');
    expect(await api.all('limit=333')).toEqual(rows);
    expect(getIds(await api.all('town=Lugo&where.limit=1&limit=7'))).toEqual(range(125, (n) => n * 10 + 5));
    for (const query of ['limit=0', 'limit=10001', 'cursor=nonsense', 'twon=Lugo', 'id=x', 'town=a&town=b']) {
      expect((await api.list(query)).status, query).toBe(400);
    }
  });

  it('searches the values of every property, case-insensitively and literally', async () => {
    const api = await fixture.open(
      createTable('searched', 'id Integer, name String, tags List, levels Map, price Decimal'),
    );
    await api.post(`[{"id":1,"name":"ÁLVARO \\"Al\\" (a.b)"},{"id":2,"tags":["Rojo"],"price":1.50},
      {"id":3,"levels":{"rojo":9007199254740993}},{"id":4,"name":"aXb"}]`);
    const find = async (text) => getIds(await api.all(`filter=${encodeURIComponent(text)}`));
    expect(await find('álvaro "al')).toEqual([1]);
    expect(await find('a.b')).toEqual([1]);
    expect(await find('ROJO')).toEqual([2, 3]);
    expect(await find('740993')).toEqual([3]);
    expect(await find('name')).toEqual([]);
    expect(getIds(await api.all('price=1.5'))).toEqual([2]);
    expect(getIds(await api.all('tags=["Rojo"]'))).toEqual([2]);
    expect(await api.all('name=axb')).toEqual([]);
  });

  it('iterates each remaining row exactly once during inserts and deletes', async () => {
    const api = await fixture.open(createTable('walked', 'id Integer, n Integer'));
    await api.post(range(40, (n) => ({ id: n * 10 })));
    const step = (kind, headers?) => fixture.red.request(`/api/kps/iterator/${kind}/walked/7`, { headers });
    const seen: number[] = [];
    for (let batch = (await step('start')).json; batch.length > 0; batch = (await step('next')).json) {
      seen.push(...getIds(batch));
      await api.delete(seen.at(-1));
      await api.put(-seen.length, {});
      await api.put(0, { n: seen.length });
      expect((await step('start', { authorization: 'Bearer another' })).status).toBe(200);
    }
    expect(seen).toEqual(range(40, (n) => n * 10));
    expect((await step('next')).json).toEqual([]);

    const start = await step('start');
    const next = () =>
      fixture.red.request(`/api/kps/iterator/next/walked/2?cursor=${start.headers['x-next-cursor']}`);
    expect(getIds((await next()).json)).toEqual([10, 20]);
    expect(getIds((await next()).json)).toEqual([10, 20]);
  });

  it('requires a cursor for a next that cannot be tied to one start', async () => {
    const api = await fixture.open(createTable('shared_iterator', 'id Integer'));
    await api.post(range(30, (id) => ({ id })));
    const iterate = (step, cursor = '') =>
      fixture.red.request(`/api/kps/iterator/${step}/shared_iterator/10?cursor=${cursor}`);
    const expectCursorError = async () =>
      expect((await iterate('next')).json.error).toEqual({
        code: 'cursor_required',
        message: expect.stringContaining('"cursor"'),
      });
    await expectCursorError();

    const starts = [await iterate('start'), await iterate('start')];
    await expectCursorError();
    await expectCursorError();
    for (const { headers } of starts)
      expect((await iterate('next', headers['x-next-cursor'])).json[0]).toEqual({ id: 10 });

    // A client that passes cursors does not affect one that starts later.
    await iterate('next', (await iterate('start')).headers['x-next-cursor']);
    await iterate('start');
    expect((await iterate('next')).json[0]).toEqual({ id: 10 });
  });

  it('ends a page of large objects early, with a cursor', async () => {
    const api = await fixture.open(createTable('large', 'id Integer, text String'));
    const text = 'x'.repeat(3_000_000);
    for (const first of [0, 4])
      expect((await api.post(range(4, (n) => ({ id: first + n, text })))).status).toBe(201);
    expect(getIds((await api.list()).json)).toEqual([0, 1, 2, 3, 4, 5]);
    expect((await api.all()).map((row) => row.text === text)).toEqual(range(8, () => true));
  });
}
