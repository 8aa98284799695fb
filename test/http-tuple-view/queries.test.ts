import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startNodeRed } from '../support/node-red';
import { createFixture, toMessages, TUPLES, createViewNode } from './helpers';

let red;
beforeAll(async () => (red = await startNodeRed()));
afterAll(() => red.stop());

async function deployWithTuples(options, ...payloads) {
  await red.deploy([createViewNode(options)]);
  await red.send('view', ...toMessages(...payloads));
}
const get = (search = '', options?) => red.request(TUPLES + search, options);
const getIndexes = async (search?) => (await get(search)).json.map(({ i }) => i);
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, i) => from + i);
const SCHEMA = 'i int32, c int32, e boolean';

async function expectBadRequest(search, expectedError) {
  const { status, json } = await get(search);
  expect([status, json.error.message]).toEqual([400, expect.stringMatching(expectedError)]);
}

describe.each([SCHEMA, undefined])("the original's fixture, with schema %s", (schema) => {
  const window = 'sliding, count(16)';
  test.each([
    [{ window }, 20, '', range(4, 19)],
    [{ window }, 4, '', range(0, 3)],
    [{ window: 'tumbling, count(16)' }, 20, '', range(0, 15)],
    [{ window: 'tumbling, count(16)' }, 4, '', []],
    [{ window, partitionKey: 'c' }, 20, '?partition=1', [1, 5, 9, 13, 17]],
    [{ window, partitionBy: 'c, e' }, 20, '?partition=1&partition=false', [9]],
    [{ window, partitionKey: ['c', 'e'] }, 20, '?partition=01&partition=FALSE', [9]],
    [{ window, partitionKey: 'c,e', namedPartitionQuery: true }, 20, '?e=false', [0, 12, 3, 15, 6, 18, 9]],
  ])('%j after %i tuples, asked %j', async (options, count, search, expected) => {
    await deployWithTuples({ ...options, schema }, ...createFixture(count));
    expect(await getIndexes(search)).toEqual(expected);
  });
});

describe('the response', () => {
  test('is compact JSON with a final newline, by GET and by POST', async () => {
    await deployWithTuples({ partitionKey: 'c' });
    expect((await get()).text).toBe('[]\n');
    await red.send('view', { payload: createFixture(2) });
    const response = await get();
    expect(response.text).toBe('[{"i":0,"c":0,"e":false},{"i":1,"c":1,"e":true}]\n');
    expect(response.headers).toMatchObject({
      'content-type': 'application/json; charset=utf-8',
      'cache-control': 'no-cache, no-store, must-revalidate',
    });
    expect(response.headers['access-control-allow-origin']).toBeUndefined();
    expect((await get('', { method: 'POST' })).text).toBe(response.text);
    const body = new URLSearchParams({ partition: '1' });
    expect((await get('?attribute=i', { method: 'POST', body })).text).toBe('[{"i":1}]\n');
    expect((await get('', { method: 'DELETE' })).status).toBe(405);
  });

  test('describes a port in SPL types, and lists every port', async () => {
    const schema = 'a int32, b rstring, c list<uint64>, d map<string,double>, e tuple<float32 x>, f blob';
    const ports = [{ name: 'In', schema }, { partitionBy: 'k' }];
    await red.deploy([createViewNode({ name: 'Air quality', context: 'city', ports })]);
    const prefix = '/city/Air%20quality/ports/input';
    const types = ['int32', 'rstring', 'list<uint64>', 'map<rstring,float64>', 'tuple<float32 x>', 'blob'];
    expect((await red.request(`${prefix}/0/info`)).json).toEqual({
      operatorName: 'Air quality',
      portName: 'In',
      attributes: types.map((type, index) => ({ name: 'abcdef'[index], type })),
    });
    expect((await red.request('/ports/info')).json.exposedPorts).toMatchObject([
      {
        operatorName: 'Air quality',
        operatorKind: 'com.ibm.streamsx.inet.rest::HTTPTupleView',
        portName: 'In',
        contextPaths: { info: `${prefix}/0/info`, tuples: `${prefix}/0/tuples` },
        https: 0,
        serverPort: red.port,
      },
      { portName: 'port1', window: 'sliding, count(100), partitioned', partitionBy: ['k'] },
    ]);
  });

  test('writes each type exactly, in schema order', async () => {
    const schema =
      'u uint64, d decimal(30,2), f double, t timestamp, l list<long>, m map<int,boolean>, b blob, o int';
    const payload = {
      b: Buffer.from('hi'),
      u: '18446744073709551615',
      d: '12345678901234567890.50',
      f: NaN,
      t: '2024-03-09T10:00:00.123456789+01:00',
      l: [-9007199254740993n],
      m: { 7: true },
      extra: 1,
    };
    await deployWithTuples({ schema }, payload);
    const text =
      '[{"u":18446744073709551615,"d":12345678901234567890.50,"f":"NaN","t":"2024-03-09T10:00:00.123456789+01:00",' +
      '"l":[-9007199254740993],"m":{"7":true},"b":"aGk=","o":null}]\n';
    expect((await get()).text).toBe(text);
    expect((await get('?suppress=none')).text).toBe(text);
  });

  test('keeps the digits of a BigInt without a schema', async () => {
    await deployWithTuples({}, { n: 9007199254740993n }, { n: 1 });
    expect((await get()).text).toBe('[{"n":9007199254740993},{"n":1}]\n');
  });

  test('does not guess a type from the first tuple', async () => {
    await deployWithTuples(
      {},
      { v: 1, t: new Date(0), w: null },
      { v: 2.5, t: '2024-03-09T10:00:00Z', w: 'x', o: [1] },
    );
    expect((await get('?attribute=v')).json).toEqual([{ v: 1 }, { v: 2.5 }]);
    const { attributes } = (await red.request('/view/ports/input/0/info')).json;
    expect(attributes.map(({ name, type }) => `${type} ${name}`).join()).toBe(
      'float64 v,timestamp t,rstring w,json o',
    );
  });

  test('treats __proto__ as an ordinary attribute and key', async () => {
    await deployWithTuples({ partitionKey: '__proto__' }, JSON.parse('{"__proto__":"constructor","x":1}'));
    const { text } = await get('?partition=constructor&attribute=__proto__&attribute=toString');
    expect(text).toBe('[{"__proto__":"constructor"}]\n');
  });
});

describe('attribute, suppress and callback', () => {
  beforeAll(() => deployWithTuples({}, { a: 1, b: 2, c: 3 }));

  test.each([
    ['?attribute=c&attribute=a', '[{"c":3,"a":1}]\n'],
    ['?format=json&attribute=c&attribute=nope&attribute=c', '[{"c":3}]\n'],
    ['?attribute=a,b', '[{}]\n'],
    ['?suppress=a&suppress=nope', '[{"b":2,"c":3}]\n'],
    ['?suppress=a&attribute=b&attribute=a', '[{"b":2}]\n'],
    ['?partition=ignored&_=1', '[{"a":1,"b":2,"c":3}]\n'],
    ['?callback=app.show&attribute=a', 'app.show([{"a":1}]\n);\n'],
  ])('%s', async (search, text) => expect((await get(search)).text).toBe(text));

  test.each([
    ['?callback=alert(1)//', /"callback" must be the name/],
    ['?callback=f&format=csv', /cannot wrap/],
    ['?limit=-1', /"limit" must be a whole number/],
    ['?offset=two', /"offset" must be a whole number/],
    ['?format=xml', /json or csv/],
  ])('%s is refused', expectBadRequest);
});

describe('partitions', () => {
  test('name what is wrong with a value', async () => {
    await deployWithTuples({ partitionKey: 'c,e', schema: SCHEMA }, createFixture());
    await expectBadRequest('?partition=1', /one "partition" value for each key.*c, e.*has 1/);
    await expectBadRequest('?partition=1&partition=true&partition=2', /has 3/);
    await expectBadRequest('?partition=one&partition=true', /Field "c": "one" does not fit type int/);
    await expectBadRequest('?partition=4294967297&partition=true', /range/);
    await expectBadRequest('?partition=1&partition=maybe', /Field "e"/);
    expect(await getIndexes('?partition=9&partition=true')).toEqual([]);
  });

  test.each([
    ['string', '01', '01', '1'],
    ['double', 1.5, '1.50', '2'],
    ['decimal', '1.50', '1.5', '15'],
    ['uint64', 18446744073709551615n, '18446744073709551615', '18446744073709551614'],
    ['enum{A,B}', 'A', 'A', 'B'],
    ['timestamp', new Date(0), '1970-01-01T00:00:00.000Z', '1971-01-01T00:00:00Z'],
    ['int', null, 'null', '0'],
  ])('can be found by a key of type %s', async (type, k, hit, miss) => {
    await deployWithTuples({ partitionKey: 'k', schema: `i int, k ${type}` }, { i: 1, k });
    expect([await getIndexes(`?partition=${hit}`), await getIndexes(`?partition=${miss}`)]).toEqual([
      [1],
      [],
    ]);
  });

  test('keep their order of first arrival', async () => {
    await deployWithTuples(
      { partitionKey: 'k', window: 'sliding, count(1)' },
      ...'bacab'.split('').map((k, i) => ({ i, k })),
    );
    expect(await getIndexes()).toEqual([4, 3, 2]);
  });

  test('are named in any order, the first of a repeated name counting', async () => {
    await deployWithTuples({ partitionKey: 'c,e', namedPartitionQuery: true }, createFixture());
    expect(await getIndexes('?e=false&c=3&c=1&partition=2')).toEqual([3, 15]);
    expect(await getIndexes('?other=1')).toHaveLength(20);
  });

  test.each(['attribute', 'suppress', 'callback', 'limit', 'offset', 'format'])(
    'take over the parameter %s when named so',
    async (key) => {
      await deployWithTuples(
        { partitionKey: key, namedPartitionQuery: true },
        { [key]: 'i', i: 1 },
        { [key]: 'x', i: 2 },
      );
      expect((await get(`?${key}=i`)).json).toEqual([{ [key]: 'i', i: 1 }]);
    },
  );

  test('must be selected under forceEmpty, regardless of other parameters', async () => {
    await deployWithTuples(
      { partitionKey: 'c,e', namedPartitionQuery: true, forceEmpty: true },
      createFixture(),
    );
    expect([await getIndexes(), await getIndexes('?_=1'), await getIndexes('?c=1&e=false')]).toEqual([
      [],
      [],
      [9],
    ]);
    await deployWithTuples({ forceEmpty: true }, createFixture(1));
    expect(await getIndexes()).toEqual([0]);
  });
});

describe('jsonString', () => {
  test.each(['jsonString rstring', undefined])('alone is the tuple, with schema %s', async (schema) => {
    await deployWithTuples(
      { schema },
      { jsonString: '{"a":\n 9007199254740993, "b": 1.50}' },
      { jsonString: '7' },
    );
    expect((await get('?attribute=b&callback=f')).text).toBe('f([{"a":9007199254740993,"b":1.50},7]\n);\n');
  });

  test('takes a text payload, or an object as it is, where the schema has nothing else', async () => {
    await deployWithTuples({ schema: 'jsonString rstring' }, '{"a":1}', { b: 2 });
    expect((await get()).json).toEqual([{ a: 1 }, { b: 2 }]);
  });

  test.each(['i int, jsonString rstring', undefined])(
    'is parsed in place, with schema %s',
    async (schema) => {
      await deployWithTuples({ schema }, { i: 1, jsonString: '{"a":[1]}' }, { i: 2, jsonString: '{oops' });
      expect((await get()).json).toEqual([{ i: 1, jsonString: { a: [1] } }]);
      await expect.poll(() => red.caught.pop()?.error.message).toMatch(/Field "jsonString": Malformed JSON/);
    },
  );
});

describe('paging, CSV and ETag', () => {
  test('pages across partitions, and gives the total', async () => {
    await deployWithTuples({ partitionKey: 'c' }, createFixture());
    const all = await getIndexes();
    expect(await getIndexes('?offset=3&limit=9')).toEqual(all.slice(3, 12));
    expect([await getIndexes('?limit=0'), await getIndexes('?offset=20')]).toEqual([[], []]);
    expect((await get('?partition=2&limit=1')).headers['x-total-count']).toBe('5');
  });

  test('writes CSV that a spreadsheet reads as text', async () => {
    await deployWithTuples({}, { a: '=1+1', n: 9007199254740993n }, { a: 'x,"y"', o: { p: -1 } });
    const response = await get('?format=csv');
    expect(response.headers['content-type']).toBe('text/csv; charset=utf-8');
    expect(response.text).toBe('a,n,o\r\n\'=1+1,9007199254740993,\r\n"x,""y""",,"{""p"":-1}"\r\n');
    expect((await get('?format=csv&escapeFormulas=false')).text).toBe(response.text.replace("'=", '='));
    expect((await get('?format=csv&attribute=n&attribute=a&suppress=a&limit=1')).text).toBe(
      'n\r\n9007199254740993\r\n',
    );
  });

  test('answers 304 until the partition asked for changes', async () => {
    await deployWithTuples({ partitionKey: 'c' }, createFixture(4));
    const createRevalidation = async (search) => {
      const headers = { 'if-none-match': (await get(search)).headers.etag };
      return async () => (await get(search, { headers })).status;
    };
    const [all, one] = [await createRevalidation(''), await createRevalidation('?partition=1')];
    expect([await all(), await one()]).toEqual([304, 304]);
    await red.send('view', { payload: { c: 2 } });
    expect([await all(), await one()]).toEqual([200, 304]);
    await red.send('view', { payload: { c: 1 } });
    expect(await one()).toBe(200);
  });

  test('keeps a projection up to date as the window slides', async () => {
    await deployWithTuples({ window: 'sliding, count(3)' }, createFixture(3));
    expect(await getIndexes('?attribute=i')).toEqual([0, 1, 2]);
    await red.send('view', { payload: { i: 3 } });
    expect(await getIndexes('?attribute=i')).toEqual([1, 2, 3]);
  });

  test('streams a large window as it was at the time of the request', async () => {
    const rows = range(0, 29_999).map((i) => ({ i, text: 'é'.repeat(200) }));
    await deployWithTuples({ window: 'sliding, count(30000)' }, rows);
    await expect.poll(async () => (await get('?limit=0')).headers['x-total-count']).toBe('30000');
    expect((await get('?format=csv&attribute=i')).text).toBe(`i\r\n${range(0, 29_999).join('\r\n')}\r\n`);
    const response = await fetch(red.url + TUPLES);
    await red.send('view', { reset: true });
    expect(response.headers.get('transfer-encoding')).toBe('chunked');
    expect(await response.json()).toEqual(rows);
  });
});

test('sends headers whole, the last of a name winning, and keeps its own', async () => {
  const origin = 'https://a.example:8443';
  const headers = [`Access-Control-Allow-Origin:${origin}`, 'X-A:1', 'x-a: 2', 'Content-Type:text/html'];
  await deployWithTuples({ headers }, { a: 1 });
  expect((await get('', { headers: { origin } })).headers).toMatchObject({
    'access-control-allow-origin': origin,
    'x-a': '2',
    'content-type': 'application/json; charset=utf-8',
  });
  expect((await red.request('/view/ports/input/0/info')).headers['x-a']).toBeUndefined();
});

describe('limits', () => {
  test('takes a callback of 200 characters', async () => {
    await red.deploy([createViewNode()]);
    const requestWithCallback = (length) => red.request(`${TUPLES}?callback=${'f'.repeat(length)}`);
    expect((await requestWithCallback(200)).text).toMatch(/^f{200}\(/);
    for (const length of [201, 15_000])
      expect((await requestWithCallback(length)).json.error.message).toContain('"callback"');
  });

  test('takes 1,000 characters of window text', async () => {
    const deploy = (length) =>
      red.deploy([createViewNode({ window: `sliding,${'count(1)'.padStart(length - 8)}` })]);
    await deploy(1000);
    expect((await red.request(TUPLES)).status).toBe(200);
    await deploy(1001);
    await expect.poll(() => red.status('view').text).toContain('1000 characters');
    expect((await red.request(TUPLES)).status).toBe(404);
  });

  test.each([2000, 2001, 50_000])('lists 2,000 of %i inferred attributes', async (count) => {
    await red.deploy([createViewNode()]);
    const payload = Object.fromEntries(Array.from({ length: count }, (_, n) => [`k${n}`, n]));
    await red.send('view', { payload });
    expect((await red.request('/view/ports/input/0/info')).json.attributes).toHaveLength(2000);
    expect((await red.request(`${TUPLES}?attribute=k${count - 1}`)).json).toEqual([
      { [`k${count - 1}`]: count - 1 },
    ]);
  });
});
