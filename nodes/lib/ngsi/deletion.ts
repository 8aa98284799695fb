import { type Fields, isRecord } from '../json/objects';
import { type Entity, isAttribute, type Notification } from './model';
import { isWrapped } from './attribute-style';

/** Whether `entity` is a deletion notice rather than an update. */
export function isDeletedEntity({ dialect }: Notification, { properties }: Entity): boolean {
  const { deletedAt, alterationType } = properties;
  // Orion-LD sends `{id, type, deletedAt}` in its NGSIv2 formats too, where `deletedAt` is not reserved.
  if (typeof deletedAt === 'string')
    return dialect === 'ld' || Object.keys(properties).filter(isAttribute).length === 1;
  return (
    dialect === 'v2' && (isWrapped(alterationType) ? alterationType.value : alterationType) === 'entityDelete'
  );
}

/**
 * Whether `msg` is an `ngsi-listen` message that reports a deleted entity. Its payload identifies the entity
 * and is not a reading. A `deletedAt` property in a payload from another source is ordinary data.
 */
export function isDeletionMessage(msg: Fields): boolean {
  return isRecord(msg.ngsi) && msg.ngsi.deleted === true;
}
