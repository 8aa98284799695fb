import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const JOHN = { firstName: 'John', lastName: 'Smith', city: 'Vigo' };
const ANA = { firstName: 'Ana', lastName: 'Smith', city: 'Lugo' };

export default async function (red, text, check) {
  const [pureJsonSchema] = /tuple<rstring \w+>/.exec(text)!;
  const [, jsonAttribute] = /attribute that is (rstring \w+)/.exec(text)!;
  const partitionKey = /partitionKey: (.*?);/.exec(text)![1].match(/\w+/g);
  const [, context, resourcePath] = /context: “(\w+)”\s+contextResourceBase: .*“\/(.*)”/.exec(text)!;
  mkdirSync(join(red.userDir, resourcePath), { recursive: true });
  writeFileSync(join(red.userDir, resourcePath, 'index.html'), 'A map');
  const defineView = (id, options) => ({ id, type: 'http-tuple-view', name: id, ...options });
  await red.deploy([
    defineView('people', { partitionKey }),
    defineView('named', {
      partitionKey,
      namedPartitionQuery: true,
      forceEmpty: true,
      headers: ['X-Source:test'],
    }),
    defineView('pure', {
      ports: [{ schema: pureJsonSchema }, { schema: jsonAttribute }, { schema: `int32 n, ${jsonAttribute}` }],
    }),
    defineView('map', { context, contextResourceBase: resourcePath }),
  ]);
  for (const id of ['people', 'named', 'map']) await red.send(id, { payload: [JOHN, ANA] });
  for (const inputPort of [0, 1, 2])
    await red.send('pure', { inputPort, payload: { n: 1, jsonString: '{"a":1,"b":2}' } });
  const getTuples = async (prefix, query = '', port = 0) =>
    (await red.request(`/${prefix}/ports/input/${port}/tuples${query}`)).json;

  await check('the example queries', async () => {
    const [byPartition, byAttribute, suppressed] = text.match(/\?\w+=[\w=&]+/g);
    assert.deepEqual(await getTuples('people', byPartition), [JOHN]);
    assert.equal(
      JSON.stringify(await getTuples('people', byAttribute)),
      '[{"lastName":"Smith","city":"Vigo"},{"lastName":"Smith","city":"Lugo"}]',
    );
    assert.deepEqual(await getTuples('people', suppressed), [{ city: 'Vigo' }, { city: 'Lugo' }]);
    const { text: script } = await red.request(`/people/ports/input/0/tuples${byPartition}&callback=show`);
    assert.deepEqual(JSON.parse(/show\((.*)\);/s.exec(script)![1]), [JOHN]);
  });

  await check('namedPartitionQuery, forceEmpty and headers', async () => {
    assert.deepEqual(await getTuples('named', '?lastName=Smith&firstName=Ana'), [ANA]);
    const { json, headers } = await red.request('/named/ports/input/0/tuples');
    assert.deepEqual([json, headers['x-source']], [[], 'test']);
  });

  await check(`the schemas ${pureJsonSchema} and ${jsonAttribute}`, async () => {
    for (const port of [0, 1])
      assert.deepEqual(await getTuples('pure', '?suppress=a', port), [{ a: 1, b: 2 }]);
    assert.deepEqual(await getTuples('pure', '', 2), [{ n: 1, jsonString: { a: 1, b: 2 } }]);
    assert.match((await red.request('/pure/ports/input/0/info')).text, /rstring/);
  });

  await check('a context and its resources, the default resources and /ports/info', async () => {
    assert.equal((await red.request(`/${context}/index.html`)).text, 'A map');
    assert.deepEqual(await getTuples(`${context}/map`), [JOHN, ANA]);
    assert.equal((await fetch(`${red.url}/streamsx.inet.resources`)).status, 200);
    assert.equal((await red.request('/ports/info')).json.exposedPorts.length, 6);
  });
}
