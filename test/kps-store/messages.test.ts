import { afterAll, beforeAll, expect, it } from 'vitest';
import { loadFlow } from '../support/node-test-helper';
import { sendAndReceive, range, createStoreNode, createTable } from './support';

let red;
beforeAll(async () => (red = await loadFlow({ coreNodes: ['function'] })));
afterAll(() => red?.stop());

it('reports an invalid table on the nodes that use it', async () => {
  const invalidTables = [
    [createTable('a/b', 'id String'), 'not a store name'],
    [createTable('digits', 'id String', { aliases: 'a1' }), 'not an alias'],
    [createTable('iterator', 'id String'), 'belongs to the REST API'],
    [createTable('first', 'id String, 2x String'), 'not a property name'],
    [createTable('twice', 'id String, id Long'), 'twice'],
    [createTable('typo', 'id Strng'), 'not a type'],
    [createTable('keyless', 'name String'), 'not one of the properties'],
    [createTable('double', 'id Double'), 'must be String, Integer or Long'],
    [createTable('index', 'id String, on Boolean indexed'), 'The index "on"'],
    [createTable('secret', 'id String encrypted'), 'The key "id" cannot be encrypted'],
    [createTable('lookup', 'id String, pin String indexed encrypted'), 'The index "pin" cannot be encrypted'],
    [createTable('option', [{ name: 'id', encrypt: true }]), '"properties[0].encrypt" is unknown'],
    [createTable('version', 'id String', { versionProperty: 'n' }), 'The version property "n" is not one'],
    [createTable('swap', 'id String, a String from:b, b String from:a'), 'rename one at a time'],
    [createTable('other', 'id String', { aliases: 'staff' }), 'belongs to the table "HR Staff"'],
    [createTable('hr staff', 'id String'), 'Another table is named'],
  ];
  await red.deploy([
    createTable('HR Staff', 'id String', { aliases: 'staff' }),
    ...invalidTables.flatMap(([item]: any, n) => [
      { ...item, id: `t${n}` },
      createStoreNode(`n${n}`, '', { table: `t${n}` }),
    ]),
  ]);
  for (const [n, [, expectedMessage]] of invalidTables.entries())
    await expect.poll(() => red.status(`n${n}`).text).toContain(expectedMessage);
});

it('stores a copy, so that changing a message afterwards changes nothing', async () => {
  const change = {
    id: 'change',
    type: 'function',
    func: 'msg.payload.more.n = 2; return msg;',
    wires: [['copy-out']],
  };
  await red.deploy([
    createTable('copied', 'id String, more Json'),
    createStoreNode('copy', 'copied', { wires: [['change']] }),
    change,
    createStoreNode('read', 'copied', { operation: 'get' }),
  ]);
  await sendAndReceive(red, 'copy', { payload: { id: 'a', more: { n: 1 } } });
  expect((await sendAndReceive(red, 'read', { key: 'a' })).payload.more).toEqual({ n: 1 });
  expect(
    (await sendAndReceive(red, 'copy', { payload: range(100_001, () => ({})) })).error.message,
  ).toContain('at most 100000');
});

it('never stores an NGSI deletion: put deletes the object, and create passes the message on', async () => {
  await red.deploy([
    createTable('entities', 'id String, type String, level Double'),
    createTable('generated', 'uid String, id String, type String, level Double', {
      key: 'uid',
      readKey: 'id',
    }),
    createStoreNode('entities', 'entities'),
    createStoreNode('generated', 'generated'),
  ]);
  const createDeletion = (id) => ({
    payload: { id, type: 'Tank', deletedAt: '2026-03-01T10:00:00Z' },
    ngsi: { deleted: true },
  });
  for (const node of ['entities', 'generated']) {
    await sendAndReceive(red, node, { payload: ['a', 'b'].map((id) => ({ id, level: 1 })) });
    for (const msg of [
      createDeletion('a'),
      createDeletion('unknown'),
      { ...createDeletion('b'), operation: 'create' },
    ])
      expect(await sendAndReceive(red, node, msg)).not.toHaveProperty('error');
    expect((await sendAndReceive(red, node, { operation: 'search' })).payload).toMatchObject([
      { id: 'b', level: 1 },
    ]);
  }
});
