import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { createRestClient, createStoreNode, createTable, getIds, range, sendAndReceive } from '../support';

const LONG_TEXT = 'x'.repeat(600);
/** Each property's values in ascending order. The values in one array are equal. */
const VALUES = {
  s: [[''], ['\0'], ['\x01'], ['a'], ['a\0'], ['ab'], [LONG_TEXT], ['\uffff'], ['😀']],
  n: [['-9007199254740993'], [-1], [0], [9], [10], ['9007199254740993']],
  f: [['-Infinity'], [-2.5], [-1e-300], [0], [1e-300], [10], ['Infinity']],
  d: [
    ['-10.5'],
    ['-9.55'],
    ['-9.5', '-9.50'],
    ['0', '0.0'],
    ['0.05'],
    ['9.99'],
    ['10'],
    ['12345678901234567890.1'],
  ],
  t: [
    ['1969-12-31T23:59:59.5Z'],
    ['2026-03-01T10:00:00+02:00', '2026-03-01T08:00:00.000Z'],
    ['2026-03-01T08:00:00.000000001Z'],
    ['2026-03-01T09:00:00', '2026-03-01T08:00:00-01:00'],
  ],
};
const NAMES = Object.keys(VALUES);
const PROPERTIES = ['s String', 'n Long', 'f Double', 'd Decimal', 't Timestamp'];

const getRank = (name, value) =>
  name === 'id' ? value : VALUES[name].findIndex((group) => group.includes(value));
const createValueArbitrary = (name) =>
  name === 'id' ? fc.integer({ min: -1, max: 60 }) : fc.constantFrom(...VALUES[name].flat());
const conditionArbitrary = fc.constantFrom('id', ...NAMES).chain((name) =>
  fc.record({
    name: fc.constant(name),
    operator: fc.constantFrom(
      'eq',
      'ne',
      'gt',
      'gte',
      'lt',
      'lte',
      'in',
      ...(name === 's' ? ['prefix'] : []),
    ),
    values: fc.array(createValueArbitrary(name), { minLength: 2, maxLength: 2 }),
  }),
);
const queryArbitrary = fc.record({
  conditions: fc.uniqueArray(conditionArbitrary, {
    maxLength: 2,
    selector: ({ name, operator }) => name + operator,
  }),
  sort: fc.uniqueArray(fc.tuple(fc.constantFrom('', '-'), fc.constantFrom('id', ...NAMES)), {
    maxLength: 2,
    selector: ([, name]) => name,
  }),
  limit: fc.constantFrom(7, 25),
});

function matchesCondition(row, { name, operator, values }) {
  if (row[name] === undefined) return operator === 'ne';
  if (operator === 'prefix') return row[name].startsWith(values[0]);
  const [first, second] = values.map((value) => getRank(name, row[name]) - getRank(name, value));
  const results = {
    eq: first === 0,
    ne: first !== 0,
    gt: first > 0,
    gte: first >= 0,
    lt: first < 0,
    lte: first <= 0,
  };
  return operator === 'in' ? first === 0 || second === 0 : results[operator];
}

function compareRows(sort, a, b) {
  for (const [sign, name] of sort) {
    const absentOrder = Number(a[name] === undefined) - Number(b[name] === undefined);
    const order = absentOrder || (getRank(name, a[name]) - getRank(name, b[name])) * (sign ? -1 : 1);
    if (order !== 0) return order;
  }
  return a.id - b.id;
}

export function defineQueryTests(fixture) {
  it('agrees with a model on conditions and sort order, with and without indexes', async () => {
    const { red } = fixture;
    await fixture.open(
      createTable('scanned', `id Integer, ${PROPERTIES.join(', ')}`),
      createTable('sorted', `id Integer, ${PROPERTIES.join(' indexed, ')} indexed`),
      ...['scanned', 'sorted'].map((name) => createStoreNode(name, name)),
    );
    const rowArbitrary = fc.record(
      Object.fromEntries(
        NAMES.map((name) => [name, fc.option(createValueArbitrary(name), { nil: undefined })]),
      ),
    );
    const samples = await fc.sample(rowArbitrary, { seed: 1, numRuns: 120 });
    const [oldRows, rows] = [0, 60].map((offset) => range(60, (id) => ({ ...samples[offset + id], id })));
    for (const node of ['scanned', 'sorted']) {
      for (const payload of [oldRows, rows])
        expect(await sendAndReceive(red, node, { operation: 'mirror', payload })).not.toHaveProperty('error');
    }
    const checkQuery = async ({ conditions, sort, limit }) => {
      const parameters = new URLSearchParams({
        limit,
        fields: 'id',
        sort: sort.map((field) => field.join('')).join(),
      });
      for (const { name, operator, values } of conditions) {
        for (const value of operator === 'in' ? values : values.slice(0, 1))
          parameters.append(`${name}[${operator}]`, value);
      }
      const expected = rows
        .filter((row) => conditions.every((condition) => matchesCondition(row, condition)))
        .toSorted((a, b) => compareRows(sort, a, b));
      for (const alias of ['scanned', 'sorted'])
        expect(getIds(await createRestClient(red, alias).all(String(parameters))), alias).toEqual(
          getIds(expected),
        );
    };
    await fc.assert(fc.property(queryArbitrary, checkQuery), {
      seed: 22,
      numRuns: Number(process.env.QUERY_RUNS ?? 60),
    });
  });

  it('continues a sorted list correctly while objects are added and deleted', async () => {
    const api = await fixture.open(createTable('ranked', 'id Integer, age Integer indexed, n Integer'));
    for (const sort of ['-age', '-n', '-age,-n']) {
      await api.call('?all=true', { method: 'DELETE' });
      await api.post(range(30, (id) => ({ id, age: -Math.floor(id / 4), n: -id })));
      const seenIds: number[] = [];
      for (let cursor = ''; cursor !== undefined;) {
        const page = await api.list(`sort=${sort}&limit=7&cursor=${cursor}`);
        seenIds.push(...getIds(page.json));
        cursor = page.headers['x-next-cursor'];
        await api.delete(seenIds.at(-1));
        await api.put(100 + seenIds.length, { age: 1, n: 1 });
      }
      expect(seenIds, sort).toEqual(range(30, (id) => id));
    }
    const { headers } = await api.list('sort=age&limit=1');
    for (const query of ['sort=-age', 'sort=n', ''])
      expect((await api.list(`${query}&cursor=${headers['x-next-cursor']}`)).json.error.code).toBe(
        'invalid_cursor',
      );
  });

  it('lists an index range of 1,000 objects in key order, and a larger one in index order', async () => {
    const api = await fixture.open(createTable('ranged', 'id Integer, n Integer indexed'));
    await api.post(range(1100, (id) => ({ id, n: 1100 - id })));
    expect(getIds(await api.all('n[lte]=1000&limit=400'))).toEqual(range(1000, (index) => 100 + index));
    expect(getIds(await api.all('n[lte]=1001&limit=400'))).toEqual(range(1001, (index) => 1099 - index));
    expect(getIds(await api.all('n[lte]=1001&limit=400&sort=id'))).toEqual(
      range(1001, (index) => 99 + index),
    );
  });

  it('compares all of a long indexed string, and excludes NaN from ranges', async () => {
    const api = await fixture.open(createTable('lengthy', 'id Integer, s String indexed, f Double indexed'));
    await api.post(['c', 'a', 'b'].map((suffix, id) => ({ id, s: LONG_TEXT + suffix, f: id ? id : 'NaN' })));
    for (const [operator, expectedIds] of Object.entries({ eq: [2], gt: [0], lt: [1], prefix: [2] }))
      expect(getIds(await api.all(`s[${operator}]=${LONG_TEXT}b`)), operator).toEqual(expectedIds);
    expect(getIds(await api.all('f[gt]=0'))).toEqual([1, 2]);
  });

  it('selects fields, and writes CSV with exact numbers and escaped formulas', async () => {
    const api = await fixture.open(
      createTable('exported', 'id Long, name String, price Decimal, tags List<Long>, time Timestamp'),
    );
    await api.post(`[{"id":9007199254740993,"name":"=1+1","price":-1.50,"tags":[1,9007199254740993]},
      {"id":1,"name":"a \\"b\\"","time":"2026-03-01T10:00:00+01:00"}]`);
    expect((await api.list('fields=price,id&price[lt]=0')).text).toBe(
      '[{"price":-1.50,"id":9007199254740993}]',
    );
    expect((await api.list('fields=id&time=2026-03-01T11:00:00+02:00')).json).toEqual([{ id: 1 }]);
    const csv = await api.list('format=csv&sort=-id&fields=id,name,price,tags');
    expect(csv.headers['content-type']).toContain('text/csv');
    expect(csv.text).toBe(
      `id,name,price,tags\r\n9007199254740993,'=1+1,-1.50,"[1,9007199254740993]"\r\n1,"a ""b""",,\r\n`,
    );
    expect((await api.list('format=csv&escapeFormulas=false&fields=name&id[gt]=1')).text).toBe(
      'name\r\n=1+1\r\n',
    );

    await api.post(range(200, (index) => ({ id: index + 2 })));
    expect((await api.list('format=csv')).text.split('\r\n')).toHaveLength(204);
    const page = await api.list('format=csv&fields=id&limit=2');
    expect([page.text, page.headers['x-next-cursor']]).toEqual(['id\r\n1\r\n2\r\n', expect.any(String)]);
    const invalidQueries = {
      'sort=tags': '"tags"',
      'sort=nobody': '"nobody"',
      'fields=nobody': '"nobody"',
      'format=csv&id[gt]=x': '"id"',
      'format=xml': '"format"',
      'id[like]=1': 'gt, gte',
      'price[prefix]=1': 'price[prefix]',
      'id[gt]=1&id[gt]=2': 'id[in]',
    };
    for (const [query, expectedMessage] of Object.entries(invalidQueries)) {
      const { status, json } = await api.list(query);
      expect([status, json.error.message], query).toEqual([400, expect.stringContaining(expectedMessage)]);
    }
  });

  it('treats sort, fields and format as filters if the Type has such a property', async () => {
    const api = await fixture.open(createTable('shadowed', 'id Integer, sort String, format String'));
    await api.post([1, 2, 3].map((id) => ({ id, sort: id < 3 ? 'id' : 'other', format: 'csv' })));
    expect(getIds(await api.all('sort=id&format=csv&$sort=-id'))).toEqual([2, 1]);
  });

  it('searches with conditions, msg.sort and msg.fields in a flow', async () => {
    const api = await fixture.open(
      createTable('queried', 'id Integer, age Integer indexed, more Json'),
      createStoreNode('queried', 'queried', { operation: 'search', limit: 2 }),
    );
    await api.post([
      { id: 1, age: 20 },
      { id: 2, age: 40 },
      { id: 3, age: 30 },
      { id: 4, more: { gte: 1 } },
    ]);
    const search = (payload, msg?) => sendAndReceive(fixture.red, 'queried', { payload, ...msg });
    const sorted = await search({ age: { gte: '20', lt: 50 } }, { sort: '-age', fields: ['id'] });
    expect([sorted.payload, sorted.truncated]).toEqual([[{ id: 2 }, { id: 3 }], true]);
    expect(getIds((await search({ age: { in: [30, null] } })).payload)).toEqual([3, 4]);
    expect(getIds((await search({ more: { gte: 1 } })).payload)).toEqual([4]);
    for (const age of [{}, { gte: undefined }, { gte: null }, { above: 1 }])
      expect((await search({ age })).error.code).toBe('invalid_query');
  });
}
