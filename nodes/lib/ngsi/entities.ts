import { GatewayError } from '../errors';
import { type Fields, isRecord } from '../json/objects';
import { type Entity, isAttribute } from './model';

export function createNotificationError(reason: string): GatewayError {
  return new GatewayError('invalid_notification', `Not an NGSI notification: ${reason}.`);
}

function createEntity(
  original: unknown,
  properties: Fields,
  id: unknown,
  type: unknown,
  index: number,
): Entity {
  if (typeof id !== 'number' && (typeof id !== 'string' || id === ''))
    throw createNotificationError(`entity ${index + 1} has no "id"`);
  const isTypeList = Array.isArray(type) && type.every((name) => typeof name === 'string');
  if (type !== undefined && type !== null && typeof type !== 'string' && !isTypeList)
    throw createNotificationError(`the "type" of entity ${index + 1} is not text`);
  return { id: String(id), type: (type ?? null) as Entity['type'], properties, original };
}

function toRecord(item: unknown, index: number): Fields {
  if (!isRecord(item)) throw createNotificationError(`entity ${index + 1} is not an object`);
  return item;
}

/** An NGSIv2 or NGSI-LD entity. */
export function readEntity(item: unknown, index: number): Entity {
  const entity = toRecord(item, index);
  return createEntity(entity, entity, entity.id ?? entity['@id'], entity.type ?? entity['@type'], index);
}

export function readValues(values: unknown): Entity {
  return { id: null, type: null, properties: { values }, original: values };
}

export function readFeature(item: unknown, index: number): Entity {
  const feature = toRecord(item, index);
  const properties = isRecord(feature.properties) ? feature.properties : {};
  const attributes = { ...properties };
  if (attributes.location === undefined && isRecord(feature.geometry)) attributes.location = feature.geometry;
  return createEntity(feature, attributes, feature.id ?? properties.id, properties.type, index);
}

export type LegacyAttribute = Fields & { name: string };

/** Reads an NGSIv1 `contextResponses` item. Attributes with the same name are merged into a list of values. */
export function readContextResponse(item: unknown, index: number): Entity {
  const element = toRecord(toRecord(item, index).contextElement, index);
  const attributes = element.attributes ?? [];
  if (!Array.isArray(attributes) || !attributes.every(isLegacyAttribute))
    throw createNotificationError(
      `the "attributes" of entity ${index + 1} are not a list of objects with a "name"`,
    );

  const byName = new Map<string, { type: unknown; values: unknown[] }>();
  for (const { name, type, value = null } of attributes) {
    // Only NGSIv1 lets an attribute be called `id` or `type`.
    const key = isAttribute(name) ? name : `attribute_${name}`;
    const existing = byName.get(key);
    if (existing) existing.values.push(value);
    else byName.set(key, { type, values: [value] });
  }
  const properties = Object.fromEntries(
    Array.from(byName, ([name, { type, values }]) => [
      name,
      { type, value: values.length === 1 ? values[0] : values },
    ]),
  );
  return createEntity(element, properties, element.id, element.type, index);
}

function isLegacyAttribute(attribute: unknown): attribute is LegacyAttribute {
  return isRecord(attribute) && typeof attribute.name === 'string';
}
