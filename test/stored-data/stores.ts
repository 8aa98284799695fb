/** The keyed stores and the store backup in the fixture. */
import { join } from 'node:path';
import { requestJson } from './responses';

const TYPED_PROPERTIES = [
  'id String, mail String, site Integer, town String indexed, rank Integer indexed, serial Long indexed',
  'ok Boolean, tiny Byte, small Short, ratio Double, free Decimal, price Decimal(12,2), seen Timestamp',
  'document Json, mixed List, counters List<Long>, limits Map<String,Decimal>',
].join(', ');

const TYPED_OBJECTS = [
  '{"id":"a/é 😀","mail":"a@example.org","site":1,"town":"A Coruña","rank":-2147483648,"serial":-9223372036854775808,' +
    '"ok":true,"tiny":-128,"small":32767,"ratio":1.7976931348623157e308,"free":12345678901234567890.123456789012345678,' +
    '"price":1.50,"seen":"2024-02-03T04:05:06.123456789+01:00","document":{"n":18446744073709551617,"a":[null,"\\u2028"]},' +
    '"mixed":[1,"two",{"three":3}],"counters":[9007199254740993,0],"limits":{"low":0.10,"high":99.999}}',
  '{"id":"b","mail":"a@example.org","site":2,"town":"Vigo","rank":7,"serial":9007199254740993,"ok":false,"seen":"2024-02-03T04:05:06"}',
  '{"id":"c","mail":"c@example.org","site":1,"town":"Vigo","rank":7,"counters":[],"limits":{},"document":"text"}',
  '{"id":"deleted","mail":"deleted@example.org","site":1,"town":"Vigo"}',
];

function defineTable(name, properties, options = {}) {
  return {
    id: `table-${name}`,
    type: 'kps-table',
    name,
    properties: properties.split(', ').map((property) => {
      const [propertyName, type, indexed] = property.split(' ');
      return { name: propertyName, type, indexed: indexed !== undefined };
    }),
    ...options,
  };
}

/** `hasNote` says whether the Type of `Meter readings` has the property that the fixture removed. */
export function createStoreFlow(hasNote = false) {
  return [
    defineTable('typed', TYPED_PROPERTIES, { readKey: 'mail, site' }),
    defineTable('restored', TYPED_PROPERTIES, { readKey: 'mail, site' }),
    defineTable('Meter readings', `id Long, kwh Decimal${hasNote ? ', note String' : ''}`, {
      aliases: 'readings',
    }),
    defineTable('orders', 'id Integer, updated Timestamp'),
  ];
}

/** Deploy `createStoreFlow(true)` first. */
export async function writeStores(red, runCli) {
  await requestJson(red, '/api/kps/typed', { json: `[${TYPED_OBJECTS.join()}]` });
  await requestJson(red, '/api/kps/typed/deleted', { method: 'DELETE' });
  await requestJson(red, '/api/kps/readings', {
    json: '[{"kwh":1.50,"note":"estimated"},{"kwh":2},{"kwh":3}]',
  });
  await requestJson(red, '/api/kps/readings/3', { method: 'DELETE' });
  await runCli(red, ['kps', 'backup', 'typed', join(red.userDir, 'backups/typed.jsonl')]);
}

export async function readStores(red) {
  const paths = [
    'typed',
    'typed/by/a@example.org/2',
    'typed?town=Vigo',
    'typed?rank=7',
    'typed?serial=9007199254740993',
    'readings',
  ];
  const results = {};
  for (const path of paths) results[path] = await requestJson(red, `/api/kps/${path}`);
  results['generated key'] = await requestJson(red, '/api/kps/readings', { json: { kwh: 4 } });
  const duplicate = await red.request('/api/kps/typed', {
    json: { id: 'd', mail: 'c@example.org', site: 1 },
  });
  return { ...results, 'status for a duplicate secondary key': duplicate.status };
}

export async function restoreBackup(red, runCli) {
  await runCli(red, ['kps', 'restore', 'restored', join(red.userDir, 'backups/typed.jsonl')]);
  return requestJson(red, '/api/kps/restored');
}

export async function readRemovedProperty(red) {
  await red.deploy(createStoreFlow(true));
  return requestJson(red, '/api/kps/readings/1');
}
