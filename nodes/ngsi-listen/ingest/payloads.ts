import { type Fields, isRecord, setOwn } from '../../lib/json/objects';
import { toMessageValue } from '../../lib/json/copy';
import type { MappedNames } from '../mapping/apply';
import type { LegacyAttribute } from '../../lib/ngsi/entities';
import { getAttributeValue } from '../../lib/ngsi/attribute-value';
import { type Entity, isAttribute, type Notification } from '../../lib/ngsi/model';

/** Returns a deep copy, so that a flow cannot modify `msg.ngsi.original` through the payload. */
export type PayloadFactory = (notification: Notification, entity: Entity, names: MappedNames) => Fields;

const createFlatRecord: PayloadFactory = (notification, { properties }, names) => {
  const record: Fields = { id: names.id, type: toMessageValue(names.type) };
  for (const name in properties) {
    if (!isAttribute(name)) continue;
    const value = toMessageValue(getAttributeValue(notification, properties[name]));
    setOwn(record, names.attributes?.get(name)?.name ?? name, value);
  }
  if (record.service === undefined) record.service = names.service;
  if (record.servicePath === undefined) record.servicePath = names.servicePath;
  return record;
};

const createReceivedEntity: PayloadFactory = ({ dialect, style }, { properties, original }, names) => {
  if (dialect === 'v1') return createContextElement(original as Fields, names);
  const entity: Fields = { id: names.id, type: toMessageValue(names.type) };
  for (const name in properties) {
    if (!isAttribute(name) && name !== '@context') continue;
    const attribute = toMessageValue(properties[name]);
    const change = names.attributes?.get(name);
    // In NGSI-LD, `type` determines how the attribute is parsed, so it is not mapped.
    if (change?.type && dialect === 'v2' && style === 'normalized' && isRecord(attribute))
      attribute.type = change.type;
    setOwn(entity, change?.name ?? name, attribute);
  }
  return entity;
};

function createContextElement(original: Fields, { id, type, attributes }: MappedNames): Fields {
  const element = toMessageValue({ ...original, id, type }) as Fields;
  for (const attribute of (element.attributes ?? []) as LegacyAttribute[]) {
    const change = attributes?.get(attribute.name);
    if (change) attribute.name = change.name;
    if (change?.type) attribute.type = change.type;
  }
  return element;
}

export const PAYLOAD_FACTORIES = { received: createReceivedEntity, keyValues: createFlatRecord };
