import { expect, it } from 'vitest';
import { getIds, range, createRestClient, createTable } from '../support';

const EVERY_TYPE = `id java.lang.String, on Boolean, small Byte, count java.lang.Integer, big Long, ratio Double,
  price Decimal, at Timestamp, extra Json, tags java.util.List<java.lang.String>, any List, levels Map<Integer,Long>`;

export function defineObjectTests(fixture) {
  it('creates, merges, reads and deletes by any alias and either prefix', async () => {
    const api = await fixture.open(
      createTable('HR Staff-1', 'id String, name String, age Integer, tags List', {
        aliases: 'staff, people',
      }),
    );
    expect(await api.put('a/b ü', { name: 'Ann', age: 30, tags: [1, 2] })).toMatchObject({
      status: 201,
      text: '',
    });
    expect(await api.put('a/b ü', { id: 'a/b ü', age: null, tags: [3] })).toMatchObject({
      status: 204,
      text: '',
    });
    const routed = await fixture.red.request('/api/router/service/instance-1/api/kps/people/a%2Fb%20%C3%BC');
    expect(routed.json).toEqual({ id: 'a/b ü', name: 'Ann', tags: [3] });
    expect((await api.put('x', { id: 'y' })).status).toBe(400);
    expect((await api.delete('a/b ü')).status).toBe(204);
    expect((await api.delete('a/b ü')).status).toBe(404);
    expect((await api.get('a/b ü')).json.error.code).toBe('not_found');
    expect((await fixture.red.request('/api/kps/nobody/1')).json.error.message).toContain('"nobody"');
  });

  it('keeps every digit and character of every type, and names the property whose value is invalid', async () => {
    const api = await fixture.open(createTable('typed', EVERY_TYPE.replace(/\s+/g, ' ')));
    const text =
      '{"id":"\\u0000é😀","on":true,"small":-128,"count":2147483647,"big":-9223372036854775808,"ratio":1e+21,' +
      '"price":12345678901234567890.10,"at":"2026-03-01T10:00:00.123456+01:00",' +
      '"extra":{"__proto__":{"n":9007199254740993,"d":1.50}},"tags":["\\ud800","a\\nb\\u0000"],"any":[1,"a",null],' +
      '"levels":{"1":9007199254740993}}';
    expect((await api.post(text)).text).toBe(text);
    expect((await api.put('\0é😀', { on: true })).status).toBe(204);
    expect((await api.get('\0é😀')).text).toBe(text);

    const invalidProperties = `"small":128 "count":2147483648 "count":1.5 "count":"17" "big":9223372036854775808 "on":1 "ratio":1e999
      "at":"soon" "tags":[1] "tags":"a" "levels":{"x":1} "unknown":1 "__proto__":1`;
    for (const property of invalidProperties.split(/\s+/)) {
      const response = await api.put('bad', `{${property}}`);
      expect(response.status, property).toBe(400);
      expect(response.json.error.message).toContain(property.split('"')[1]);
    }
    for (const body of ['{"on":', '[]', '3', '']) expect((await api.put('bad', body)).status).toBe(400);
    expect((await api.get('bad')).status).toBe(404);
  });

  it('keeps the type of ids, and values that are falsy', async () => {
    const numbers = await fixture.open(
      createTable('numbers', 'id Long, n Integer, on Boolean, s String'),
      createTable('texts', 'id String, __proto__ String, constructor String indexed'),
    );
    await numbers.put(0, { id: 0, n: 0, on: false, s: '' });
    expect((await numbers.get(0)).json).toEqual({ id: 0, n: 0, on: false, s: '' });
    await numbers.put(0, { id: 0, n: null });
    expect((await numbers.get(0)).json).toEqual({ id: 0, on: false, s: '' });
    const keys = ['-9223372036854775808', '-5', '8', '10', '9007199254740992', '9007199254740993'];
    for (const id of keys.toReversed()) expect((await numbers.put(id, `{"id":${id}}`)).status).toBe(201);
    await numbers.delete(0);
    expect((await numbers.list()).text).toBe(`[${keys.map((id) => `{"id":${id}}`).join()}]`);
    expect((await numbers.put('9223372036854775808', {})).status).toBe(400);

    const texts = createRestClient(fixture.red, 'texts');
    await texts.ready();
    for (const id of ['007', '7', 'by', '__proto__']) await texts.put(id, '{"__proto__":"x"}');
    expect(getIds(await texts.all('__proto__=x'))).toEqual(['007', '7', '__proto__', 'by']);
    expect((await texts.get('by')).text).toBe('{"id":"by","__proto__":"x"}');
    expect((await texts.put('k'.repeat(1024), { constructor: '語'.repeat(100) })).status).toBe(201);
    expect((await texts.put('k'.repeat(1025), {})).json.error.message).toContain('1024 bytes');
    expect((await texts.post('{"id":"\\ud800"}')).status).toBe(400);
  });

  it('generates UUIDs, and integers that are never used twice', async () => {
    const counted = createTable('counted', 'id Integer, v String');
    const uuids = await fixture.open(createTable('uuids', 'id String, v String'), counted);
    const created = await uuids.post({ v: 'a' });
    expect(created.status).toBe(201);
    expect(created.json.id).toMatch(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);
    expect((await fixture.red.request(created.headers.location)).json).toEqual(created.json);
    expect((await uuids.post(created.json)).status).toBe(409);

    const api = createRestClient(fixture.red, 'counted');
    await api.ready();
    expect(getIds((await api.post([{}, {}])).json)).toEqual([1, 2]);
    await api.put(10, {});
    await api.put(2147483647, {});
    expect((await api.post({})).json.id).toBe(11);
    await api.call('?all=true', { method: 'DELETE' });
    await fixture.deploy();
    await fixture.open(counted);
    const responses = await Promise.all(range(20, () => api.post({})));
    expect(new Set(responses.map(({ json }) => json.id))).toEqual(new Set(range(20, (n) => n + 12)));
  });

  it('keeps a composite secondary key unique, and frees it with its row', async () => {
    const api = await fixture.open(
      createTable('names', 'id Integer, first String, last String', { readKey: 'first, last' }),
    );
    await api.put(1, { first: 'a/b', last: 'c' });
    expect((await api.put(2, { first: 'a', last: 'b/c' })).status).toBe(201);
    expect((await api.call('/by/a%2Fb/c')).json.id).toBe(1);
    expect(getIds(await api.all('last=b/c&first=a'))).toEqual([2]);
    expect((await api.call('/by/a')).json.error.message).toContain('by/{first}/{last}');
    expect((await api.put(3, { first: 'a' })).json.error.message).toContain('"last"');
    expect((await api.put(1, { last: null })).status).toBe(400);
    expect((await api.put(3, { first: 'a/b', last: 'c' })).status).toBe(409);

    await api.put(1, { last: 'd' });
    expect((await api.call('/by/a%2Fb/c')).status).toBe(404);
    expect((await api.put(3, { first: 'a/b', last: 'c' })).status).toBe(201);
    expect(
      (
        await api.putAll([
          { id: 1, last: 'c' },
          { id: 3, last: 'd' },
        ])
      ).status,
    ).toBe(200);
    expect((await api.call('/by/a%2Fb/d')).json.id).toBe(3);
    await api.delete(3);
    expect((await api.put(4, { first: 'a/b', last: 'd' })).status).toBe(201);

    const long = 'x'.repeat(5000);
    for (const id of [5, 6]) expect((await api.put(id, { first: long, last: `${id}` })).status).toBe(201);
    expect((await api.call(`/by/${long}/6`)).json.id).toBe(6);
  });

  it('lets exactly one of 50 writers insert a secondary key, and loses no concurrent merge', async () => {
    const properties = range(20, (n) => `p${n} Integer`).join(', ');
    const api = await fixture.open(
      createTable('race', `id Integer, mail String, ${properties}`, { readKey: 'mail' }),
    );
    const responses = await Promise.all(range(50, (id) => api.put(id, { mail: 'one@example.org' })));
    expect(responses.map(({ status }) => status).sort((a, b) => a - b)).toEqual([
      201,
      ...range(49, () => 409),
    ]);
    const id = responses.findIndex(({ status }) => status === 201);
    await Promise.all(range(20, (n) => api.put(id, { [`p${n}`]: n })));
    expect(await api.all()).toEqual([
      { id, mail: 'one@example.org', ...Object.fromEntries(range(20, (n) => [`p${n}`, n])) },
    ]);
  });

  it('stores a batch atomically, without affecting concurrent writes', async () => {
    const api = await fixture.open(
      createTable('batches', 'id Integer, mail String, town String indexed', { readKey: 'mail' }),
    );
    const rows = range(2500, (id) => ({ id, mail: `m${id}`, town: 'Vigo' }));
    const [invalid, duplicateReadKey, duplicateKey, good] = await Promise.all([
      api.post([...rows, { id: 'x' }]),
      api.post([...rows, { id: 2500, mail: 'm7' }]),
      api.post([...rows, rows[3]]),
      api.put(9999, { mail: 'good' }),
    ]);
    expect([invalid.status, duplicateReadKey.status, duplicateKey.status, good.status]).toEqual([
      400, 409, 409, 201,
    ]);
    expect(invalid.json.error.message).toMatch(/Item 2500.*"id"/);
    expect(getIds(await api.all())).toEqual([9999]);
    expect(await api.all('town=Vigo')).toEqual([]);
    expect((await api.post(rows)).json).toEqual(rows);
    expect(await api.all('town=Vigo&limit=1000')).toEqual(rows);
  });

  it('writes only over the version that If-Match names', async () => {
    const api = await fixture.open(createTable('tags', 'id String, n Integer'));
    expect((await api.put('a', { n: 0 }, { 'if-match': '*' })).status).toBe(412);
    const { etag } = (await api.put('a', { n: 0 }, { 'if-none-match': '*' })).headers;
    expect((await api.put('a', { n: 0 }, { 'if-none-match': '*' })).status).toBe(412);
    expect((await api.get('a')).headers.etag).toBe(etag);
    expect((await api.get('a', { 'if-none-match': etag })).status).toBe(304);
    const responses = await Promise.all(range(10, (n) => api.put('a', { n: n + 1 }, { 'if-match': etag })));
    expect(responses.map(({ status }) => status).sort((a, b) => a - b)).toEqual([
      204,
      ...range(9, () => 412),
    ]);
    expect((await api.delete('a', { 'if-match': etag })).status).toBe(412);
    expect((await api.delete('a', { 'if-match': (await api.get('a')).headers.etag })).status).toBe(204);
  });

  it('clears a store only with all=true and no other parameter', async () => {
    const api = await fixture.open(
      createTable('cleared', 'id Integer, mail String, town String indexed', { readKey: 'mail' }),
    );
    await api.post(range(30, (id) => ({ id, mail: `m${id}`, town: 'Vigo' })));
    for (const path of ['', '/', '?all=true&town=Lugo'])
      expect((await api.call(path, { method: 'DELETE' })).status).toBe(400);
    for (const [method, path] of [
      ['DELETE', '/1?town=Lugo'],
      ['PUT', '/1?town=Lugo'],
      ['PUT', '?town=Lugo'],
    ]) {
      expect((await api.call(path, { method, json: {} })).json.error).toMatchObject({
        code: 'unknown_parameter',
        message: expect.stringContaining('"town"'),
      });
    }
    expect((await api.call('?all=true', { method: 'DELETE' })).json).toEqual({ deleted: 30 });
    expect((await api.put(99, { mail: 'm1', town: 'Vigo' })).status).toBe(201);
    expect(getIds(await api.all('town=Vigo'))).toEqual([99]);
    expect((await api.list()).headers['content-range']).toBe('items 0-0/1');
  });
}
