import { GatewayError } from '../errors';
import { type Fields, isRecord } from '../json/objects';
import {
  createNotificationError,
  readContextResponse,
  readEntity,
  readFeature,
  readValues,
} from './entities';
import { isTyped } from './linked-data';
import type { Entity, Notification } from './model';
import { someAttribute, detectLdStyle, detectV2Style } from './attribute-style';

const MAX_ENTITIES = 100_000;

/** The `Ngsiv2-AttrsFormat` and `Ngsild-Attribute-Format` headers. */
export interface FormatHeaders {
  v2?: string | undefined;
  ld?: string | undefined;
}

/** Normalizes a parsed body of any dialect. Throws `invalid_notification` with the reason. */
export function readNotification(body: unknown, formatHeaders: FormatHeaders): Notification {
  if (Array.isArray(body) && body.length > 0) return readData({}, body, formatHeaders);
  if (!isRecord(body)) throw createNotificationError('the body is neither an object nor a list of entities');
  if (isGeoJson(body)) return readData({}, body, formatHeaders);
  if (isBareEntity(body)) return readBareEntity(body, formatHeaders);
  if (body.data !== undefined) return readData(body, body.data, formatHeaders);
  if (body.contextResponses !== undefined) return readLegacy(body);
  throw createNotificationError('the body has no "data", no "contextResponses", and no "id" with a "type"');
}

function isGeoJson({ type, features, properties, geometry }: Fields): boolean {
  if (type === 'FeatureCollection') return Array.isArray(features);
  return type === 'Feature' && isRecord(properties) && geometry !== undefined;
}

/** An entity may itself have an attribute called `data`. */
function isBareEntity(body: Fields): boolean {
  const type = body.type ?? body['@type'];
  if (type === undefined || (body.id ?? body['@id']) === undefined) return false;
  return type !== 'Notification' || (body.subscriptionId === undefined && !Array.isArray(body.data));
}

function readBareEntity(body: Fields, formatHeaders: FormatHeaders): Notification {
  const notification = readData({}, [body], formatHeaders);
  if (notification.dialect === 'v2')
    notification.format =
      notification.style === 'normalized' ? 'simplifiedNormalized' : 'simplifiedKeyValues';
  return notification;
}

function getSubscriptionId({ subscriptionId }: Fields): string | null {
  return typeof subscriptionId === 'string' ? subscriptionId : null;
}

function readEntities(items: unknown[], read: (item: unknown, index: number) => Entity): Entity[] {
  if (items.length > MAX_ENTITIES)
    throw new GatewayError(
      'too_large',
      `A notification can contain at most ${MAX_ENTITIES} entities, and this one has ${items.length}.`,
    );
  return items.map(read);
}

function readLegacy(body: Fields): Notification {
  if (!Array.isArray(body.contextResponses))
    throw createNotificationError('"contextResponses" is not a list');
  const entities = readEntities(body.contextResponses, readContextResponse);
  const subscriptionId = getSubscriptionId(body);
  return { dialect: 'v1', format: 'legacy', style: 'normalized', subscriptionId, entities };
}

function readData(envelope: Fields, data: unknown, formatHeaders: FormatHeaders): Notification {
  const subscriptionId = getSubscriptionId(envelope);
  if (!Array.isArray(data) && !isRecord(data))
    throw createNotificationError('"data" is not a list of entities');
  const items: unknown[] = Array.isArray(data) ? data : [data];
  if (items.length > 0 && items.every(Array.isArray)) {
    const entities = readEntities(items, readValues);
    return { dialect: 'v2', format: 'values', style: 'keyValues', subscriptionId, entities };
  }

  const [first] = items;
  const hasFeatures = isRecord(first) && isGeoJson(first);
  const entities = hasFeatures
    ? readEntities(items.flatMap(getFeatures), readFeature)
    : readEntities(items, readEntity);
  const isLinkedData = hasFeatures || isLinked(envelope, entities, formatHeaders);
  const v2Format = formatHeaders.v2?.toLowerCase() ?? '';
  const style = isLinkedData
    ? detectLdStyle(entities, formatHeaders.ld?.toLowerCase() ?? '', v2Format)
    : detectV2Style(entities, v2Format);
  return { dialect: isLinkedData ? 'ld' : 'v2', format: style, style, subscriptionId, entities };
}

function getFeatures(item: unknown): unknown {
  return isRecord(item) && item.type === 'FeatureCollection' ? item.features : item;
}

/** Orion-LD sends NGSIv2 headers with NGSI-LD bodies, so the envelope is checked first. */
function isLinked(envelope: Fields, entities: Entity[], formatHeaders: FormatHeaders): boolean {
  if (envelope.type === 'Notification' || '@context' in envelope) return true;
  if (formatHeaders.v2 !== undefined) return false;
  if (formatHeaders.ld !== undefined || entities.some(({ properties }) => '@context' in properties))
    return true;
  // NGSIv2 has relationships too, but always with `metadata`.
  return someAttribute(entities, (attribute) => isTyped(attribute) && !('metadata' in (attribute as object)));
}
