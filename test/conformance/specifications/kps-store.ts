import assert from 'node:assert/strict';

const ANA = { id: 'e1', name: 'Ana', age: 41 };

export default async function (red, text, check) {
  const [, names, types] = /properties, \((.*?)\), with types \((.*?)\)/.exec(text)!;
  const properties = names.split(', ').map((name, index) => ({ name, type: types.split(', ')[index] }));
  const javaTypes = [...new Set(text.match(/java\.util\.Map<java\S+>|java\.(?:lang\.\w+|util\.List)/g))];
  await red.deploy([
    { id: 'employees', type: 'kps-table', name: 'Employee', properties },
    {
      id: 'types',
      type: 'kps-table',
      name: 'Every type',
      properties: [{ name: 'id' }, ...javaTypes.map((type, index) => ({ name: `p${index}`, type }))],
    },
  ]);
  const resources = Array.from(
    text.matchAll(/^\| (GET|POST|PUT|DELETE) (\S+)/gm),
    ([, method, path]) => `${method} ${path}`,
  );
  const requested = new Set();
  const callResource = async (resource, json?) => {
    requested.add(resource);
    const [method, template] = resource.split(' ');
    const path = template
      .replace('{storeAlias}', 'Employee')
      .replace('{objectId}', 'e1')
      .replace('{batchSize}', '1');
    const response = await red.request(path, { method, json });
    assert.ok(response.status < 300, response.text);
    return response.json;
  };

  await check('every property type is in the schema', async () => {
    const schema = JSON.stringify(await callResource('GET /api/kps'));
    assert.equal(javaTypes.length, 8);
    for (const type of javaTypes) assert.ok(schema.includes(JSON.stringify(type)), type);
  });

  await check('every REST method, on the Employee type', async () => {
    const object = '/api/kps/{storeAlias}/{objectId}';
    await callResource(`PUT ${object}`, ANA);
    assert.deepEqual(await callResource('GET /api/kps/{storeAlias}'), [ANA]);
    assert.deepEqual(await callResource('GET /api/kps/iterator/start/{storeAlias}/{batchSize}'), [ANA]);
    assert.deepEqual(await callResource('GET /api/kps/iterator/next/{storeAlias}/{batchSize}'), []);
    await callResource(`PUT ${object}`, { id: 'e1', name: 'Eva', age: null });
    assert.deepEqual(await callResource(`GET ${object}`), { id: 'e1', name: 'Eva' });
    await callResource(`DELETE ${object}`);
    const created = await callResource('POST /api/kps/{storeAlias}', { name: 'Bo' });
    assert.deepEqual(await callResource('GET /api/kps/{storeAlias}'), [{ id: created.id, name: 'Bo' }]);
    assert.deepEqual(requested, new Set(resources));
  });
}
